"""A torch device against the CPU of the same machine: time, and whether the results agree.

All data is float32. NumPy runs on the number of threads at which a short trial is fastest. The
largest views take 8 GB, in the main memory and again on the device.
"""

import argparse
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from common import best_times, print_table, run_parts, timed
from PIL import Image
from threadpoolctl import threadpool_limits

import viewfuse as vf
from viewfuse.core.neighbors import nearest_neighbors
from viewfuse.metrics import ari
from viewfuse.reading import embed

make_planted = partial(vf.datasets.make_planted, dtype=np.float32, random_state=0)


def compare(options, jobs):
    """Each job is a title, a function of the device, and what to say of two of its results."""

    def row(title, work, agreement):
        found = {}

        def run(device):
            found[device] = work(device)

        ways = (partial(run, device) for device in (None, options.device))
        here, there = best_times(*ways, repeats=options.repeats)
        return [title, here, there, here / there, agreement(*found.values())]

    header = ["Seconds", "CPU", options.device, "Ratio", "Agreement"]
    print_table(header, (row(*job) for job in jobs), 2)


def fits(title, make, data):
    def labels(device):
        return make(device=device, random_state=0).fit_predict(data)

    return title, labels, lambda a, b: f"ARI {ari(a, b):.3f}"


def narrow_part(options):
    points = make_planted(100_000, 20, widths=(64,))["view1"]
    search = (
        "Exact neighbours, 100,000 × 64, k = 20",
        lambda device: np.sort(nearest_neighbors(points, 20, device=device).indices),
        lambda a, b: f"{np.mean((a == b).all(axis=1)):.2%} of the lists equal",
    )
    many = make_planted(10_000_000, 20, widths=(64, 64, 64))
    faint = make_planted(50_000, 20, widths=(64, 64, 64), separation=0.4)
    whole = partial(vf.AutoCluster, 20, max_samples=50_000, neighbor_search="exact")
    jobs = [
        search,
        fits("AutoCluster, 1,000,000 × 3 × 64", vf.AutoCluster, many[:1_000_000]),
        fits("AutoCluster, 10,000,000 × 3 × 64", vf.AutoCluster, many),
        fits("AutoCluster, all of 50,000 samples, exact", whole, faint),
    ]
    compare(options, jobs)


def wide_part(options):
    wide = make_planted(100_000, 100, widths=(512, 2048, 1024), separation=0.2)
    jobs = [
        fits("MAGIC as published, 100,000 × 3,584", partial(vf.MAGIC.as_published, 100), wide),
        fits("MAGIC with defaults, the same data", partial(vf.MAGIC, 100), wide),
        fits("AutoCluster, the same data", vf.AutoCluster, wide),
    ]
    compare(options, jobs)


def graphs_part(options):
    data = make_planted(4485, 15, widths=(20, 59, 40), separation=1.0)
    adam = partial(vf.SDSNE.as_published, 15, n_neighbors=7, learning_rate=1e-6, max_iter=20)
    jobs = [
        fits("SDSNE adam, 4,485 samples, 20 steps", adam, data),
        fits("O2MAC, the same data", partial(vf.O2MAC, 15), data),
    ]
    compare(options, jobs)


def encoders_part(options):
    """From the files to the embeddings, with the loading of the model, and with an empty cache."""

    def job(title, path, model):
        def embeddings(device):
            with (
                tempfile.TemporaryDirectory() as empty,
                patch.dict(os.environ, HF_ASSETS_CACHE=empty),
            ):
                return vf.read(path, embed=model, device=device).views[0].values

        return title, embeddings, lambda a, b: f"least cosine {np.vecdot(a, b).min():.5f}"

    rng = np.random.default_rng(0)
    words = ["the", "parcel", "came", "late", "and", "it", "was", "not", "what", "we", "ordered"]
    texts = [" ".join(rng.choice(words, 40)) for _ in range(20_000)]
    with tempfile.TemporaryDirectory() as name:
        table, folder = Path(name, "texts.csv"), Path(name, "pictures")
        pd.DataFrame({"text": texts}).rename("s{}".format).to_csv(table, index_label="id")
        folder.mkdir()
        for at, pixels in enumerate(rng.integers(256, size=(2000, 7, 7, 3), dtype=np.uint8)):
            Image.fromarray(pixels).resize((224, 224)).save(folder / f"p{at}.jpg")
        jobs = [
            job("Encoding 20,000 texts of 40 words", table, options.encoders[0]),
            job("Encoding 2,000 pictures of 224 pixels", folder, options.encoders[1]),
        ]
        compare(options, jobs)


def best_thread_count():
    data = make_planted(20_000, 100, widths=(512, 2048, 1024))

    def seconds(n_threads):
        with threadpool_limits(n_threads):
            return timed(partial(vf.MAGIC.as_published(100, max_iter=5).fit, data))[0]

    return min({max(os.cpu_count() // part, 1) for part in (1, 2, 4)}, key=seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    flags = argparse.ArgumentParser()
    flags.add_argument("--device", default="cuda")
    flags.add_argument("--repeats", type=int, default=2, help="the shortest time counts")
    flags.add_argument("--encoders", nargs=2, default=[embed.ENGLISH, embed.PICTURES])
    device = flags.parse_known_args()[0].device
    print(torch.cuda.get_device_name(device) if device.startswith("cuda") else device)
    # The first call on a device loads its libraries, which is no part of any fit.
    for method in (vf.AutoCluster, vf.MAGIC, vf.SDSNE.as_published):
        for place in (None, device):
            method(3, device=place).fit(make_planted(300, 3))
    threadpool_limits(best_thread_count())
    run_parts(globals(), __doc__, flags)
