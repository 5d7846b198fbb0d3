"""Ten times the samples must take every anchor method at most 13 times as long.

    python benchmarks/anchor_scaling.py [METHOD ...] [--samples N]

Each method is timed over a whole fit with its defaults, on the first tenth of a planted data set
and on all of it. Starts that look at a subset of fixed size cost the same on both, and bring a
ratio below 10; raise --samples to shrink their share. The exit status is 1 if a method misses the
target.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from common import best_times, hardware, print_table

from viewfuse import InputError
from viewfuse.datasets import make_planted
from viewfuse.methods import METHODS, Method, find_method
from viewfuse.metrics import accuracy

TARGET = 13
N_CLUSTERS, WIDTHS, SEPARATION = 10, (64, 128, 32), 0.4
HEADER = ["Method", "Small, s", "Large, s", "Ratio", f"At most {TARGET}", "Iterations", "ACC, %"]


def measure(methods: list[Method], n_samples: int, missed: list[str]) -> Iterator[list[Any]]:
    large = make_planted(
        10 * n_samples,
        N_CLUSTERS,
        widths=WIDTHS,
        separation=SEPARATION,
        dtype=np.float32,
        random_state=0,
    )
    sets = large[np.arange(n_samples)], large
    for method in methods:
        models = [method.load()(N_CLUSTERS, random_state=0) for _ in sets]
        pairs = list(zip(models, sets, strict=True))
        # The best of three leaves out first-call costs, which would flatter the ratio.
        short, long = best_times(*(partial(model.fit, data) for model, data in pairs), repeats=3)
        if long > TARGET * short:
            missed.append(method.class_name)
        yield [
            method.class_name,
            short,
            long,
            long / short,
            "no" if method.class_name in missed else "yes",
            " / ".join(str(getattr(model, "n_iter_", "–")) for model in models),
            " / ".join(f"{100 * accuracy(data.labels, m.labels_):.1f}" for m, data in pairs),
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("methods", nargs="*", help="default: every anchor method")
    parser.add_argument("--samples", type=int, default=10_000, help="size of the smaller set")
    arguments = parser.parse_args()
    anchored = [x for x in METHODS.values() if x.module.startswith("viewfuse.anchor.")]
    missed: list[str] = []
    try:
        methods = [find_method(name) for name in arguments.methods] or anchored
        print(
            f"{arguments.samples:,} and {10 * arguments.samples:,} samples × {WIDTHS} float32, "
            f"K = {N_CLUSTERS}. {hardware()}\n"
        )
        print_table(HEADER, measure(methods, arguments.samples, missed), digits=2)
    except InputError as error:
        parser.error(str(error))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
