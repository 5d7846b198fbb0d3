"""MAGIC's accuracy (ACC, %) on real data. See VIEWFUSE_DATA for where the data is found.

python benchmarks/magic_accuracy.py [paper] [further] [ablation]
"""

import sys
import warnings
from functools import cache
from itertools import count, islice

import numpy as np
from common import print_table
from sklearn.cluster import KMeans

from viewfuse import MAGIC, DataWarning, datasets
from viewfuse.metrics import accuracy

TABLE_2 = {
    "BBC": 83.80,
    "Wikipedia": 60.90,
    "Reuters": 55.50,
    "100Leaves": 78.13,
    "Cora": 66.84,
    "Wiki_fea": 61.51,
}
# None of these was looked at while the defaults were chosen.
FURTHER = ["Scene-15", "ALOI_1079", "CiteSeer", "Dermatology", "Hdigit", "Movies", "ProteinFold"]
PENALTIES = (0.01, 1, 10, 100, 1000)
N_KMEANS_RUNS = 50

load = cache(datasets.load)


def score(name, make=MAGIC, **settings):
    """The mean over three seeds of a fit that sees no labels."""
    data = load(name)
    models = (make(len(set(data.labels)), random_state=seed, **settings) for seed in range(3))
    return 100 * np.mean([accuracy(data.labels, model.fit_predict(data)) for model in models])


def tuned_on_labels(name, **settings):
    """The paper's protocol: the true labels pick the best penalty and the best k-means run."""
    data = load(name)
    k, seeds, scores = len(set(data.labels)), count(), []
    for penalty in PENALTIES:
        model = MAGIC.as_published(k, penalty=penalty, random_state=0, **settings).fit(data)
        for seed in islice(seeds, N_KMEANS_RUNS):
            kmeans = KMeans(k, init="random", n_init=1, random_state=seed)
            scores.append(accuracy(data.labels, kmeans.fit_predict(model.embedding_)))
    return 100 * max(scores)


def paper():
    return TABLE_2, {
        "The paper's Table 2, tuned on labels": TABLE_2.get,
        "`as_published`, tuned on labels": tuned_on_labels,
        "`as_published(tol=0)`, tuned on labels": lambda name: tuned_on_labels(name, tol=0),
        "`as_published`, λ = 10, no labels": lambda name: score(name, MAGIC.as_published),
        "Defaults, no labels": score,
    }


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
    parts = {part.__name__: part for part in (paper, further, ablation)}
    for part in sys.argv[1:] or parts:
        names, methods = parts[part]()
        print_table(["", *names, "Mean"], rows(names, methods))
