"""MAGIC's speed and memory, each beside its baseline in the same run.

python benchmarks/magic_speed.py [iteration] [memory] [transcription] [growth]

`transcription` needs the Cora data (see VIEWFUSE_DATA) and `pip install quadprog`.
"""

import sys
from contextlib import contextmanager
from itertools import pairwise
from time import perf_counter, sleep

import numpy as np
from common import best_times, hardware, peak_memory, print_table, timed
from scipy import sparse
from scipy.optimize import minimize
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize, scale

from viewfuse import MAGIC, datasets
from viewfuse.anchor import max_mahalanobis_anchors
from viewfuse.metrics import ari
from viewfuse.progress import listening

WIDE = {"n_samples": 50_000, "n_clusters": 100, "widths": (512, 2048, 1024), "separation": 0.2}
NARROW = {"n_clusters": 20, "widths": (64, 64, 64), "separation": 0.4}


def planted(**shape):
    return datasets.make_planted(**shape, dtype=np.float32, random_state=0)


def iteration():
    """Whole iterations of real fits, taking turns with their two products on the whole arrays."""
    data, rng = planted(**WIDE), np.random.default_rng(0)
    views, k = [view.values for view in data.views], WIDE["n_clusters"]
    maps = [rng.random((k, view.shape[1]), dtype=np.float32) for view in views]
    codes = rng.random((len(data), k), dtype=np.float32)

    def products():
        for view, mapping in zip(views, maps, strict=True):
            view @ mapping.T, codes.T @ view

    for name, make in [("defaults", MAGIC), ("as published", MAGIC.as_published)]:
        model = make(k, max_iter=7, random_state=0)
        ours, floor = np.median(_time_iterations(model, data, products), axis=0)
        yield f"One iteration, {name}", _s(ours), f"its two products: {_s(floor)}", ours / floor


def _time_iterations(model, data, baseline):
    """Pairs of seconds: an iteration, and `baseline` run right before it."""
    marks = []

    def after_iteration():
        ended, seconds = perf_counter(), timed(baseline)[0]
        # BLAS's idle threads spin for a moment, which is no part of an iteration.
        sleep(0.2)
        marks.append((ended, seconds, perf_counter()))

    @contextmanager
    def listener(description, _):
        yield after_iteration if description == "Fitting anchors" else lambda: None

    with listening(listener):
        model.fit(data)
    return [(later[0] - earlier[2], earlier[1]) for earlier, later in pairwise(marks)]


def memory():
    """The peak of a process that makes the data and fits it with the defaults."""
    before, peak, (size, seconds, score) = peak_memory(_wide_fit)
    baseline = f"the input: {size / 1e6:.0f} MB"
    work = f"Peak memory of a whole fit ({_s(seconds)}, ARI {score:.2f})"
    yield work, f"{(peak - before) / 1e6:.0f} MB", baseline, (peak - before) / size
    yield "The same, with Python and its libraries", f"{peak / 1e6:.0f} MB", baseline, peak / size


def _wide_fit():
    data = planted(**WIDE)
    seconds, model = timed(lambda: MAGIC(WIDE["n_clusters"], random_state=0).fit(data))
    return sum(view.values.nbytes for view in data.views), seconds, ari(data.labels, model.labels_)


def transcription():
    """Whole fits of Cora, with the same steps and the same number of them."""
    data = datasets.load("Cora")
    views, k = [view.values for view in data.views], len(set(data.labels))
    model = MAGIC.as_published(k, random_state=0)
    (ours,) = best_times(lambda: model.fit(views), repeats=5)
    for name, solve in [("SciPy's SLSQP", _slsqp), ("quadprog", _quadprog)]:
        seconds, labels = timed(lambda solve=solve: _transcribed(views, k, model.n_iter_, solve))
        work = f"Cora as published (ARI {ari(labels, model.labels_):.2f} with the baseline)"
        yield work, _s(ours), f"one QP per row by {name}: {_s(seconds)}", ours / seconds


def _transcribed(views, k, n_iter, solve, penalty=10):
    """Algorithm 1, line by line."""
    views = [scale(view.toarray() if sparse.issparse(view) else view) for view in views]
    mu, b = max_mahalanobis_anchors(k), np.eye(len(views[0]), k)
    gamma = np.full(len(views), 1 / len(views))
    for _ in range(n_iter):
        svds = [np.linalg.svd(mu.T @ b.T @ x, full_matrices=False) for x in views]
        maps = [u @ vt for u, _, vt in svds]
        hessian = gamma @ gamma * mu @ mu.T + penalty * np.eye(k)
        scores = sum(g**2 * (x @ p.T @ mu.T) for g, x, p in zip(gamma, views, maps, strict=True))
        b = np.array([solve(hessian, row) for row in scores])
        beta = np.array([np.sum((x - b @ mu @ p) ** 2) for x, p in zip(views, maps, strict=True)])
        gamma = 1 / beta / np.sum(1 / beta)
    embedding = normalize(np.linalg.svd(b, full_matrices=False)[0])
    return KMeans(k, n_init=10, random_state=0).fit_predict(embedding)


def _slsqp(hessian, scores):
    k = len(scores)
    return minimize(
        lambda b: (0.5 * b @ hessian @ b - scores @ b, hessian @ b - scores),
        np.full(k, 1 / k),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * k,
        constraints={"type": "eq", "fun": lambda b: b.sum() - 1, "jac": np.ones_like},
    ).x


def _quadprog(hessian, scores):
    from quadprog import solve_qp

    k = len(scores)
    return solve_qp(hessian, scores, np.c_[np.ones(k), np.eye(k)], np.eye(k + 1)[0], meq=1)[0]


def growth():
    """Whole default fits of 100,000 and 1,000,000 samples."""
    sets = [planted(n_samples=n, **NARROW) for n in (100_000, 1_000_000)]
    model = MAGIC(NARROW["n_clusters"], random_state=0)
    small, large = best_times(*(lambda data=data: model.fit(data) for data in sets), repeats=2)
    work = f"1,000,000 samples (ARI {ari(sets[1].labels, model.labels_):.2f})"
    yield work, _s(large), f"100,000 samples: {_s(small)}", large / small


def _s(seconds):
    return f"{seconds:.3g} s"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (iteration, memory, transcription, growth)}
    print(hardware(), end="\n\n")
    rows = (row for name in sys.argv[1:] or parts for row in parts[name]())
    print_table(["Work", "MAGIC", "Baseline", "Ratio"], rows, digits=3)
