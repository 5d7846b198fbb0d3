"""How well a clustering agrees with known classes.

Every function takes the true labels first. Labels may be numbers or text, and samples whose true
label is None or NaN are left out. All scores are fractions, with 1 for perfect agreement.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as _sklearn

from viewfuse.errors import InputError

__all__ = ["accuracy", "ari", "evaluate", "f_score", "nmi", "precision", "purity", "recall"]


def accuracy(labels_true: Any, labels_pred: Any) -> float:
    """ACC: the share of samples right under the best one-to-one pairing of clusters and classes.

    >>> accuracy(["a", "a", "b", "b"], [1, 1, 0, 1])
    0.75
    """
    table = _contingency(labels_true, labels_pred)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def nmi(labels_true: Any, labels_pred: Any) -> float:
    """Mutual information over the arithmetic mean of the two entropies."""
    return float(_sklearn.normalized_mutual_info_score(*_codes(labels_true, labels_pred)))


def ari(labels_true: Any, labels_pred: Any) -> float:
    """The adjusted Rand index: 0 on average for a random clustering."""
    return float(_sklearn.adjusted_rand_score(*_codes(labels_true, labels_pred)))


def purity(labels_true: Any, labels_pred: Any) -> float:
    """The share of samples that belong to their cluster's most common class."""
    table = _contingency(labels_true, labels_pred)
    return float(table.max(axis=0).sum() / table.sum())


def precision(labels_true: Any, labels_pred: Any) -> float:
    """Of the pairs of samples in one cluster, the share that are in one class."""
    both, _, same_cluster = _pairs(labels_true, labels_pred)
    return both / same_cluster if same_cluster else 1.0


def recall(labels_true: Any, labels_pred: Any) -> float:
    """Of the pairs of samples in one class, the share that are in one cluster."""
    both, same_class, _ = _pairs(labels_true, labels_pred)
    return both / same_class if same_class else 1.0


def f_score(labels_true: Any, labels_pred: Any) -> float:
    """The harmonic mean of pairwise `precision` and `recall`."""
    both, same_class, same_cluster = _pairs(labels_true, labels_pred)
    return 2 * both / (same_class + same_cluster) if same_class + same_cluster else 1.0


def evaluate(labels_true: Any, labels_pred: Any) -> dict[str, float]:
    """Every score of this module, by the name of its function."""
    codes = _codes(labels_true, labels_pred)
    scores = (accuracy, nmi, ari, purity, f_score, precision, recall)
    return {score.__name__: score(*codes) for score in scores}


def _codes(labels_true: Any, labels_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    true, pred = (_flat(labels) for labels in (labels_true, labels_pred))
    if len(true) != len(pred):
        raise InputError(
            f"There are {len(true):,} true labels but {len(pred):,} predicted ones. "
            "Give one of each per sample."
        )
    true, pred = pd.factorize(true)[0], pd.factorize(pred, use_na_sentinel=False)[0]
    known = true >= 0
    if not known.any():
        raise InputError("No sample has a true label, so there is nothing to compare with.")
    return true[known], pred[known]


def _flat(labels: Any) -> np.ndarray:
    # A list such as ["a", nan] would otherwise become the text "nan".
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.ndim == 0 or values.size != max(values.shape):
        raise InputError(f"Labels must be one value per sample, not of shape {values.shape}.")
    return values.ravel()


def _contingency(labels_true: Any, labels_pred: Any) -> np.ndarray:
    return _sklearn.cluster.contingency_matrix(*_codes(labels_true, labels_pred))


def _pairs(labels_true: Any, labels_pred: Any) -> tuple[float, float, float]:
    """Numbers of pairs in the same class and cluster, in the same class, in the same cluster."""
    counts = _sklearn.pair_confusion_matrix(*_codes(labels_true, labels_pred))
    return float(counts[1, 1]), float(counts[1].sum()), float(counts[:, 1].sum())
