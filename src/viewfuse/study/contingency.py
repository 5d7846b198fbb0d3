"""How strongly two sets of categories go together, and a test that holds for sparse tables."""

import numpy as np
from scipy import special, stats

# The chi-squared distribution holds if every cell expects this many samples (Cochran's rule).
_MIN_EXPECTED = 5
_N_TABLES = 999
# The test may stop after this many random tables.
_FIRST_TABLES = 99
# It stops if this many of them are as extreme as the observed one (Besag and Clifford, 1991),
_HITS_TO_STOP = 10
# or if the observed one lies this many standard deviations above them.
_Z_TO_STOP = 20
_CELLS_AT_ONCE = 2_000_000


def cramers_v(table: np.ndarray) -> float:
    """Cramér's V, scaled so that chance gives 0 and a side that determines the other gives 1."""
    n, (n_rows, n_columns) = table.sum(), table.shape
    phi2 = np.sum(table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))) - 1
    chance = (n_rows - 1) * (n_columns - 1) / (n - 1)
    return float(np.sqrt(np.clip((phi2 - chance) / (min(table.shape) - 1 - chance), 0, 1)))


def independence_p(table: np.ndarray) -> float:
    """The likelihood-ratio (G) test. A sparse table is ranked among random ones with its margins.

    Beyond the most extreme of those, the tail is that of a gamma distribution with their moments.
    """
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    if rows.min() * columns.min() >= _MIN_EXPECTED * table.sum():
        test = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
        # Williams's correction, without which many small cells add up to a false link.
        spreads = [table.sum() * np.sum(1 / margin) - 1 for margin in (rows, columns)]
        excess = spreads[0] * spreads[1] / (6 * table.sum() * test.dof)
        return float(stats.chi2.sf(test.statistic / (1 + excess), test.dof))
    # With the margins fixed, G rises and falls with the sum of n log n over the cells.
    counts = np.arange(rows.max() + 1)
    terms = special.xlogy(counts, counts)
    observed = terms[table].sum() * (1 - 1e-12)
    tables, null = stats.random_table(rows, columns, seed=0), np.empty(0)
    at_once = np.clip(_CELLS_AT_ONCE // table.size, 1, _FIRST_TABLES + 1)
    for wanted in (_FIRST_TABLES, _N_TABLES):
        while size := min(at_once, wanted - len(null)):
            null = np.append(null, terms[tables.rvs(size)].sum(axis=(1, 2)))
        reached = np.sum(null >= observed)
        varies = np.ptp(null) > 1e-6
        is_far = varies and observed > null.mean() + _Z_TO_STOP * null.std()
        if reached >= _HITS_TO_STOP or is_far:
            break
    p_value = (reached + 1) / (len(null) + 1)
    if varies and not reached:
        tail = stats.pearson3.sf(observed, max(stats.skew(null), 0), null.mean(), null.std())
        p_value = min(p_value, tail)
    return float(p_value)
