"""Which covariates go with the views' components more than chance would have it."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse, stats

from viewfuse.preprocessing.covariates.encoding import Covariate

# Keeps a direction without variance from counting as a finding.
_JITTER = 1e-9


def cross_products(
    covariates: Sequence[Covariate], table: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """The sums that `association` needs from some rows of one view.

    The columns are a 1 and the scores. The rows are the same, and then each level of a category,
    or a number and its square.
    """
    right = np.column_stack([np.ones(len(scores)), scores])
    parts = [right.T @ right]
    for covariate, column in zip(covariates, table.T, strict=True):
        if covariate.levels is None:
            parts.append(np.array([column, column**2]) @ right)
        else:
            parts.append(indicators(column.astype(int), len(covariate.levels)).T @ right)
    return np.vstack(parts)


def indicators(codes: np.ndarray, n_levels: int) -> sparse.csr_array:
    """A row for each code, with a 1 in its column unless the code is negative."""
    known = codes >= 0
    cells = np.ones(known.sum()), codes[known], np.r_[0, np.cumsum(known)]
    return sparse.csr_array(cells, (len(codes), n_levels))


def association(covariates: Sequence[Covariate], sums: np.ndarray) -> np.ndarray:
    """For each covariate a p-value, and the largest share of a component that it explains."""
    width = sums.shape[1]
    n, mean = sums[0, 0], sums[0, 1:] / sums[0, 0]
    scatter = sums[1:width, 1:] - n * np.outer(mean, mean)
    root = linalg.cholesky(scatter + _JITTER * np.trace(sums[1:width, 1:]) * np.eye(width - 1))
    sizes = [2 if c.levels is None else len(c.levels) for c in covariates]
    found = []
    for covariate, part in zip(covariates, np.split(sums[width:], np.cumsum(sizes)), strict=False):
        if covariate.levels is None:
            squares = part[1, 0] - part[0, 0] ** 2 / n
            part, n_terms = part[:1], int(squares > _JITTER * n)
        else:
            part = part[part[:, 0] > 0]
            squares, n_terms = part[:, 0], len(part) - 1
        if not 0 < n_terms < n - 1:
            found.append((1.0, 0.0))
            continue
        contrasts = (part[:, 1:] - part[:, :1] * mean).T / np.sqrt(squares)
        shares = np.sum(linalg.solve_triangular(root, contrasts, trans="T") ** 2, axis=1)
        found.append((_p_value(shares, n_terms, n), shares.max()))
    return np.array(found)


def _p_value(shares: np.ndarray, n_terms: int, n: float) -> float:
    """Pillai's test on the first 1, 2, 4, ... components, with Bonferroni's correction.

    An effect may lie in one leading component, or be spread thinly over many.
    """
    most = int(np.clip((n - 1 - n_terms) // 2, 1, len(shares)))
    ranks = np.unique(np.minimum(2 ** np.arange(most.bit_length() + 1), most))
    largest, freedom = np.minimum(ranks, n_terms), ranks * n_terms
    traces = np.cumsum(shares)[ranks - 1] / largest
    p_values = stats.beta.sf(traces, freedom / 2, (largest * (n - 1) - freedom) / 2)
    return float(min(p_values.min() * len(ranks), 1))
