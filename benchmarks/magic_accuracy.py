"""MAGIC's ACC (%) beyond its paper's tables, which papers.py rebuilds. Data: see VIEWFUSE_DATA.

python benchmarks/magic_accuracy.py [further] [ablation]
"""

import sys
import warnings
from functools import cache

import numpy as np
from common import print_table

from viewfuse import MAGIC, DataWarning, datasets
from viewfuse.metrics import accuracy

TABLE_2 = ["BBC", "Wikipedia", "Reuters", "100Leaves", "Cora", "Wiki_fea"]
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


def rows(names, methods):
    for title, method in methods.items():
        scores = [method(name) for name in names]
        yield title, *scores, np.mean(scores)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    parts = {part.__name__: part for part in (further, ablation)}
    for part in sys.argv[1:] or parts:
        names, methods = parts[part]()
        print_table(["", *names, "Mean"], rows(names, methods))
