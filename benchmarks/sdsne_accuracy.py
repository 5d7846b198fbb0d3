"""SDSNE's defaults on data that is not in its poster's table, which papers.py rebuilds.

    python benchmarks/sdsne_accuracy.py [--sets A,B] [--seeds 3]

Each cell is the mean ACC over the seeds, with the lowest and the highest.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from common import print_table
from sklearn.cluster import SpectralClustering
from sklearn.preprocessing import normalize

import viewfuse as vf
from viewfuse.metrics import accuracy

# No default was chosen with a look at these.
OTHER = ("ALOI_1079", "CiteSeer", "Dermatology", "Movies", "Prokaryotic", "ProteinFold", "WebKB")


def scores(model: Any, data: vf.Views, seeds: int) -> list[float]:
    model.set_params(n_clusters=len(np.unique(data.labels)))
    fits = (model.set_params(random_state=seed).fit(data) for seed in range(seeds))
    return [accuracy(data.labels, fit.labels_) for fit in fits]


def spread(values: list[float]) -> str:
    return f"{np.mean(values):.3f} ({min(values):.3f}–{max(values):.3f})"


def baseline(data: vf.Views) -> float:
    """scikit-learn's neighbour spectral clustering of the unit-length views side by side."""
    parts = [normalize(view.values) for view in data.views]
    joined = np.hstack([part if isinstance(part, np.ndarray) else part.toarray() for part in parts])
    n_clusters = len(np.unique(data.labels))
    model = SpectralClustering(n_clusters, affinity="nearest_neighbors", random_state=0)
    return accuracy(data.labels, model.fit_predict(joined))


def defaults(names: list[str], seeds: int) -> Iterator[tuple[Any, ...]]:
    means = []
    for name in names:
        data = vf.datasets.load(name)
        trained = scores(vf.SDSNE(), data, seeds)
        untrained = np.mean(scores(vf.SDSNE(degree_floor=1), data, seeds))
        means.append((np.mean(trained), untrained, baseline(data)))
        yield name, spread(trained), *means[-1][1:]
    yield "mean", *np.mean(means, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=lambda text: text.split(","), help="only these data sets")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    header = ["Data", "Defaults", "With W = I", "scikit-learn"]
    print_table(header, defaults(args.sets or list(OTHER), args.seeds), digits=3)


if __name__ == "__main__":
    main()
