"""SDSNE's accuracy: the poster's table, and the defaults on those and on other data sets.

    python benchmarks/sdsne_accuracy.py [published|defaults|other ...] [--sets A,B] [--seeds 3]

Each cell is the mean ACC over the seeds, with the lowest and the highest. The published settings
were chosen by the authors for each set. Training the full W on Scene-15 takes a minute per fit.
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

SETTINGS = ("n_neighbors", "fusion_weight", "penalty", "learning_rate")
# For each way to assign labels: the authors' settings, and the poster's ACC.
POSTER = {
    "BBCSport": {
        "spectral": ((14, 2 / 3, 0.769, 1e-4), 0.985),
        "kmeans": ((59, 2 / 3, 0.1, 1e-4), 0.969),
    },
    "MSRC-v1": {
        "spectral": ((16, 1 / 1.769, 0.769, 1e-4), 0.933),
        "kmeans": ((15, 1.0, 0.769, 1e-5), 0.943),
    },
    "100Leaves": {
        "spectral": ((12, 1 / 1.3, 0.3, 1e-4), 0.957),
        "kmeans": ((14, 1 / 1.2, 0.769, 1e-4), 0.962),
    },
    "3Sources": {
        "spectral": ((16, 1 / 1.769, 0.769, 1e-4), 0.935),
        "kmeans": ((40, 2 / 3, 0.1, 1e-4), 0.828),
    },
    "Scene-15": {
        "spectral": ((7, 1 / 1.769, 0.769, 1e-5), 0.436),
        "kmeans": ((12, 1 / 4, 0.769, 1e-5), 0.443),
    },
}
# No default was chosen with a look at these.
OTHER = ("ALOI_1079", "CiteSeer", "Dermatology", "Movies", "Prokaryotic", "ProteinFold", "WebKB")


def scores(model: Any, data: vf.Views, seeds: int) -> list[float]:
    model.set_params(n_clusters=len(np.unique(data.labels)))
    fits = (model.set_params(random_state=seed).fit(data) for seed in range(seeds))
    return [accuracy(data.labels, fit.labels_) for fit in fits]


def spread(values: list[float]) -> str:
    return f"{np.mean(values):.3f} ({min(values):.3f}–{max(values):.3f})"


def published(names: list[str], seeds: int) -> Iterator[tuple[Any, ...]]:
    for name in names:
        data = vf.datasets.load(name)
        for labels, (values, theirs) in POSTER[name].items():
            settings = dict(zip(SETTINGS, values, strict=True))
            model = vf.SDSNE.as_published(assign_labels=labels, **settings)
            full = spread(scores(model, data, seeds))
            kept = int(np.argmin(model.objective_history_))
            implicit = spread(scores(model.set_params(solver="implicit"), data, seeds))
            yield name, labels, theirs, full, kept, implicit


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
    parser.add_argument("tables", nargs="*", default=["published", "defaults", "other"])
    parser.add_argument("--sets", type=lambda text: text.split(","), help="only these data sets")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if "published" in args.tables:
        header = ["Data", "Labels", "Poster", "adam", "Step kept", "implicit"]
        print_table(header, published(args.sets or list(POSTER), args.seeds), digits=3)
    for table, names in (("defaults", POSTER), ("other", OTHER)):
        if table in args.tables:
            header = ["Data", "Defaults", "With W = I", "scikit-learn"]
            print_table(header, defaults(args.sets or list(names), args.seeds), digits=3)


if __name__ == "__main__":
    main()
