"""How the clusters relate to facts about the samples that the fit never saw."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from pandas.api.types import infer_dtype
from scipy import stats

from viewfuse.errors import InputError, examples, warn
from viewfuse.report.fitted import cluster_sizes
from viewfuse.report.style import LITERAL, axes, cluster_heat_map, cluster_ranges, short
from viewfuse.views import Views

_MAX_ROWS = 50_000
_MAX_SHOWN_VALUES = 30
# A column of numbers with no more different values than this is read as categories.
_MAX_CODES = 10
_TECHNICAL = re.compile(
    r"batch|plate|(?<![a-z])(lane|run|site|cent(er|re)|lab|date|chip|slide|machine|instrument"
    r"|platform|operator|flowcell)(?![a-z])",
    re.IGNORECASE,
)


class Relation(NamedTuple):
    """One column against the clusters. `strength` is from 0 to 1, or NaN if it has no measure."""

    name: str
    values: pd.Series
    is_number: bool
    strength: float
    p_value: float
    # The view that has a feature of the same name, which makes the column no independent check.
    feature_of: str | None = None

    @property
    def is_technical(self) -> bool:
        """Whether the name suggests how a sample was measured, rather than what it is."""
        return bool(_TECHNICAL.search(self.name))

    @property
    def verdict(self) -> str:
        if np.isnan(self.strength):
            return "not measured"
        if self.p_value >= 0.05:
            return "no evidence"
        return "strong" if self.strength >= 0.5 else "moderate" if self.strength >= 0.3 else "weak"


def plot_metadata(model: Any, values: Any, *, ax: Axes | None = None) -> Axes:
    """One fact about the samples, cluster by cluster.

    Categories give a heat map of each cluster's make-up. Numbers give each cluster's median,
    middle half and middle 90%.

    Parameters
    ----------
    model : a fitted viewfuse estimator
    values : Series or array-like of shape (n_samples,)
        A Series is matched by sample ID. None or NaN is unknown.
    ax : Axes, optional
    """
    column = values if isinstance(values, pd.Series) else pd.Series(values)
    table = column.to_frame("" if column.name is None else column.name)
    (relation,) = relations(model, keyed(model, table) if column is values else table)
    if relation.values.isna().all():
        raise InputError("No sample has a known value, so there is nothing to plot.")
    return draw_relation(axes(ax), model, relation)


def draw_relation(ax: Axes, model: Any, relation: Relation) -> Axes:
    values, n_clusters = relation.values, len(cluster_sizes(model))
    if relation.is_number:
        cluster_ranges(axes(ax), values.to_numpy(), model.labels_, n_clusters)
    else:
        counts = _counts(values, model.labels_).reindex(columns=range(n_clusters))
        shares = counts / counts.sum()
        # Beside the cluster that holds most of them, matching categories form a diagonal.
        if len(counts) > 4:
            shares = shares.iloc[np.argsort(shares.idxmax(axis=1).to_numpy(), kind="stable")]
        cluster_heat_map(ax, shares, "Share of the cluster", style="{:.0%}")
        if len(shares) > _MAX_SHOWN_VALUES:
            ax.set_yticks([])
            ax.set_ylabel(f"{len(shares):,} values, ordered by cluster")
    ax.set_title(short(relation.name), loc="left", weight="bold", **LITERAL)
    return ax


def relations(model: Any, table: pd.DataFrame) -> list[Relation]:
    """Every column against the clusters, the strongest first. P-values allow for their number."""
    table, labels = _aligned(model, table), model.labels_
    rows = np.random.default_rng(0).choice(len(labels), min(len(labels), _MAX_ROWS), replace=False)
    found = []
    for name, column in table.items():
        column = _comparable(column)
        is_number = _is_number(str(name), column.iloc[rows])
        if is_number:
            column = column.astype(float).replace([np.inf, -np.inf], np.nan)
        known = rows[column.iloc[rows].notna().to_numpy()]
        strength, p_value = _measure(column.iloc[known], labels[known], is_number)
        p_value = min(p_value * table.shape[1], 1.0)
        found.append(Relation(str(name), column, is_number, strength, p_value))
    return sorted(found, key=lambda r: (not r.p_value < 0.05, -np.nan_to_num(r.strength, nan=-1)))


def mark_features(related: list[Relation], data: Views) -> list[Relation]:
    """Fill in `feature_of`."""
    names = {r.name for r in related}
    owners = {
        name: view.name
        for view in data.views
        if view.feature_names is not None and view.kind != "graph"
        for name in names.intersection(view.feature_names)
    }
    return [r._replace(feature_of=owners.get(r.name)) for r in related]


def value_name(value: Any) -> str:
    """A category as it was written: 1, not the 1.0 that a gap in its column makes of it."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def keyed(model: Any, table: pd.DataFrame) -> pd.DataFrame:
    """A user's table, indexed by its column of sample IDs if its own index only counts the rows."""
    n_samples, ids = cluster_sizes(model).sum(), model.sample_ids_
    if ids.dtype != object or not table.index.equals(pd.RangeIndex(len(table))):
        return table
    found = [
        (column.astype(str).drop_duplicates().isin(ids).sum(), name)
        for name, column in table.items()
    ]
    count, name = max(found, key=lambda pair: pair[0], default=(0, None))
    if count > min(len(table), n_samples) / 2 and table.shape[1] > 1:
        return table.dropna(subset=[name]).set_index(name)
    if len(table) == n_samples:
        warn(
            "The metadata has no sample IDs, so its rows are matched by position. If their order "
            "may differ from the samples', index it by sample ID."
        )
    return table


def _aligned(model: Any, table: pd.DataFrame) -> pd.DataFrame:
    n_samples, ids = cluster_sizes(model).sum(), model.sample_ids_
    if np.array_equal(table.index.to_numpy(), ids):
        return table.reset_index(drop=True)
    unnamed = table.index.equals(pd.RangeIndex(len(table)))
    if unnamed or ids.dtype != object:
        if len(table) != n_samples:
            raise InputError(
                f"The metadata has {len(table):,} rows but there are {n_samples:,} samples. Give "
                "one row per sample, or index both the table and the views by sample ID."
            )
        if unnamed or not table.index.isin(ids).all():
            return table.reset_index(drop=True)
    else:
        table = table.set_axis(table.index.astype(str))
    if not table.index.is_unique:
        repeated = examples(table.index[table.index.duplicated()])
        raise InputError(f"The metadata repeats sample IDs: {repeated}. Keep one row each.")
    if not table.index.isin(ids).any():
        raise InputError(
            f"The metadata has no sample ID in common with the model: {examples(table.index)} "
            f"against {examples(ids)}. Index it by sample ID."
        )
    return table.reindex(ids).reset_index(drop=True)


def _comparable(column: pd.Series) -> pd.Series:
    """A few dates as text and many as years with a fraction; objects such as lists as text."""
    if column.dtype.kind == "M":
        if column.nunique() > _MAX_SHOWN_VALUES:
            return column.dt.year + (column.dt.day_of_year - 0.5) / 366
    elif column.dtype != object or infer_dtype(column) != "mixed":
        return column
    return column.astype(str).where(column.notna())


def _is_number(name: str, column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    known = column.dropna()
    if (known % 1 != 0).any():
        return known.nunique() > 2
    # Batch 12 is no more than batch 3.
    is_code = _TECHNICAL.search(name) and known.nunique() <= len(known) / 2
    return known.nunique() > _MAX_CODES and not is_code


def _counts(values: pd.Series, labels: np.ndarray) -> pd.DataFrame:
    """Categories by clusters."""
    codes, names = pd.factorize(values, sort=values.dtype.kind != "O")
    known, width = codes >= 0, labels.max() + 1
    cells = np.bincount(codes[known] * width + labels[known], minlength=len(names) * width)
    table = pd.DataFrame(cells.reshape(-1, width), [value_name(name) for name in names])
    return table.sort_index() if values.dtype.kind == "O" else table


def _measure(values: pd.Series, labels: np.ndarray, is_number: bool) -> tuple[float, float]:
    """A strength from which the part that chance gives was taken, and a p-value."""
    labels = np.unique(labels, return_inverse=True)[1]
    n, n_values, n_clusters = len(values), values.nunique(), len(np.unique(labels))
    if n_values < 2 or not 2 <= n_clusters < n - 1:
        return np.nan, np.nan
    if is_number:
        # The correlation ratio of the ranks, with Kruskal and Wallis's test.
        test = stats.kruskal(*(group for _, group in values.groupby(labels)))
        explained = (test.statistic - n_clusters + 1) / (n - n_clusters)
        return float(np.sqrt(np.clip(explained, 0, 1))), float(test.pvalue)
    if n_values > min(n / 2, 1000):
        return np.nan, np.nan
    # Cramér's V with Bergsma's correction, and the chi-squared test.
    test = stats.chi2_contingency(_counts(values, labels), correction=False)
    excess = max(test.statistic / n - test.dof / (n - 1), 0)
    most = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in (n_values, n_clusters))
    return float(np.sqrt(min(excess / most, 1))), float(test.pvalue)
