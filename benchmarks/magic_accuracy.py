"""MAGIC's ACC (%) beyond its paper's tables, which papers.py rebuilds. Data: see VIEWFUSE_DATA.

python benchmarks/magic_accuracy.py [further] [ablation] [luck]
"""

import sys
import warnings
from functools import cache, partial

import numpy as np
from common import print_table
from protocols.magic import PENALTIES
from reproduction.scores import best_of_kmeans

from viewfuse import MAGIC, DataWarning, datasets
from viewfuse.metrics import accuracy

TABLE_2 = ["BBC", "Wikipedia", "Reuters", "100Leaves", "Cora-directed", "Wiki_fea"]
# None of these was looked at while the defaults were chosen.
FURTHER = ["Scene-15", "ALOI_1079", "CiteSeer", "Dermatology", "Hdigit", "Movies", "ProteinFold"]

load = cache(datasets.load)


def score(name, make=MAGIC, **settings):
    """The mean over three seeds of a fit that sees no labels."""
    data = load(name)
    models = (make(len(set(data.labels)), random_state=seed, **settings) for seed in range(3))
    return 100 * np.mean([accuracy(data.labels, model.fit_predict(data)) for model in models])


def further():
    return FURTHER, {
        "`as_published`, λ = 10": lambda name: score(name, MAGIC.as_published),
        "Defaults": score,
    }


def ablation():
    """The defaults with one setting at a time put back to the paper's."""
    published = MAGIC.as_published().get_params()
    keys = ("scaling", "init", "anchor_length", "adapt_views", "assign_labels")
    return TABLE_2, {
        f"`{key}={published[key]!r}`": lambda name, key=key: score(name, **{key: published[key]})
        for key in keys
    }


def luck():
    """The paper's protocol, tuned on labels, with other k-means starts than those of papers.py."""

    def tuned(name, first):
        data = load(name)
        k = len(set(data.labels))
        fits = (MAGIC.as_published(k, penalty=penalty).fit(data) for penalty in PENALTIES)
        seeds = range(first, first + 50)
        return max(best_of_kmeans(fit.embedding_, data.labels, k, seeds)["ACC"] for fit in fits)

    return TABLE_2, {
        f"Seeds {first}–{first + 49}": partial(tuned, first=first) for first in range(50, 300, 50)
    }


def rows(names, methods):
    for title, method in methods.items():
        scores = [method(name) for name in names]
        yield title, *scores, np.mean(scores)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    parts = {part.__name__: part for part in (further, ablation, luck)}
    for part in sys.argv[1:] or parts:
        names, methods = parts[part]()
        print_table(["", *names, "Mean"], rows(names, methods))
