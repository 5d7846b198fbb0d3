"""How the clusters relate to facts about the samples that the fit never saw."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import stats

from viewfuse.base.results import in_cluster
from viewfuse.preprocessing.covariates.encoding import numbers_batches, sounds_technical, value_name
from viewfuse.study.contingency import cramers_v, independence_p
from viewfuse.study.domains import patch_size
from viewfuse.study.survival_input import follow_up_columns
from viewfuse.study.words import has_features
from viewfuse.views import Views
from viewfuse.views.facts import in_sample_order

MAX_ROWS = 50_000
MAX_SHOWN_VALUES = 30
# A column of numbers with no more different values than this is read as categories.
_MAX_CODES = 10
# Up to this many recurring numbers may be names, as of hospitals or of the days of a run ...
_MAX_NAMING_NUMBERS = 1000
# ... and are taken so if that makes the link stronger by this much.
_GAIN_AS_NAMES = 0.2
STRONG, MODERATE = 0.5, 0.3
# Where a sample came from. Beside the technical names, these are what batches are called.
_ORIGIN = re.compile(
    r"(?<![a-z])(hospital|clinic|institut(e|ion)|cohort|study|data_?set|donor|panel|assay|protocol"
    r"|kit|sequencer|scanner|tech(nology)?|file)([ _.]?(id|name|code))?$",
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
    # Censored times and their events are not measured: unequal follow-up would pass for a link.
    is_follow_up: bool = False
    # Why the column has no strength and no p value.
    untested: str | None = None
    # The cluster that goes most with the categories, and the strength for it against the rest.
    closest: tuple[int, float] | None = None
    # In a fit of domains, so many neighbouring samples count as one in the p value.
    patch_size: int = 1

    @property
    def is_technical(self) -> bool:
        """Whether the name suggests how a sample was measured, rather than what it is."""
        return sounds_technical(self.name) or bool(_ORIGIN.search(self.name))

    @property
    def verdict(self) -> str:
        if self.untested:
            return "not tested"
        # A section has few patches, so a plain link may fail the test. It is there all the same.
        if self.p_value >= 0.05 and (self.patch_size == 1 or self.strength < MODERATE):
            return "no evidence"
        if self.strength >= STRONG:
            return "strong"
        return "moderate" if self.strength >= MODERATE else "weak"

    @property
    def is_linked(self) -> bool:
        return self.verdict not in ("not tested", "no evidence")

    def record(self) -> dict[str, Any]:
        """The entry in a summary."""
        measures = {"strength": self.strength, "p_value": self.p_value, "verdict": self.verdict}
        return {"column": self.name, **measures, "untested": self.untested}


def relations(model: Any, table: pd.DataFrame) -> list[Relation]:
    """Every column against the clusters, the strongest first. P-values allow for their number.

    The relations hold the values of only those samples that are in a cluster.
    """
    has_data = in_cluster(model)
    table = in_sample_order(table, model.sample_ids_)[has_data].reset_index(drop=True)
    labels = model.labels_[has_data]
    rows = np.random.default_rng(0).choice(len(labels), min(len(labels), MAX_ROWS), replace=False)
    patch = patch_size(model)
    found, follow_up = [], follow_up_columns(table.iloc[rows])
    for name, column in table.items():
        column = _comparable(column)
        is_number = _is_number(str(name), column.iloc[rows])
        if is_number:
            column = column.astype(float).replace([np.inf, -np.inf], np.nan)
        relation = Relation(str(name), column, is_number, np.nan, np.nan, patch_size=patch)
        known = rows[column.iloc[rows].notna().to_numpy()]
        if name in follow_up:
            relation = relation._replace(is_follow_up=True, untested="follow-up needs --survival")
        elif reason := _why_untested(column.iloc[known], labels[known], is_number):
            relation = relation._replace(untested=reason)
        else:
            # Of a patch's samples, only a part may be among the rows.
            as_one = max(patch * len(rows) / len(labels), 1)
            relation = _measured(relation, column.iloc[known], labels[known], as_one)
        found.append(relation)
    n_tests = sum(not r.untested for r in found)
    found = [r._replace(p_value=min(r.p_value * n_tests, 1.0)) for r in found]
    return sorted(found, key=lambda r: (not r.is_linked, -np.nan_to_num(r.strength, nan=-1)))


def mark_features(related: list[Relation], data: Views) -> list[Relation]:
    """Fill in `feature_of`."""
    names = {r.name for r in related}
    owners = {
        name: view.name
        for view in data.views
        if view.feature_names is not None and has_features(view)
        for name in names.intersection(view.feature_names)
    }
    return [r._replace(feature_of=owners.get(r.name)) for r in related]


def _comparable(column: pd.Series) -> pd.Series:
    """A few dates as text and many as years with a fraction; objects such as lists as text."""
    if column.dtype.kind == "M":
        if column.nunique() > MAX_SHOWN_VALUES:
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
    return known.nunique() > _MAX_CODES and not numbers_batches(name, known)


def counts_by_cluster(values: pd.Series, labels: np.ndarray) -> pd.DataFrame:
    """Categories by clusters."""
    codes, names = pd.factorize(values, sort=values.dtype.kind != "O")
    known, width = codes >= 0, labels.max() + 1
    cells = np.bincount(codes[known] * width + labels[known], minlength=len(names) * width)
    table = pd.DataFrame(cells.reshape(-1, width), [value_name(name) for name in names])
    return table.sort_index() if values.dtype.kind == "O" else table


def _why_untested(values: pd.Series, labels: np.ndarray, is_number: bool) -> str | None:
    n_values, n_clusters = values.nunique(), len(np.unique(labels))
    if n_values < 2:
        return "only one value" if n_values else "no values"
    if n_clusters < 2:
        return "known in only one cluster"
    if n_clusters >= len(values) - 1:
        return "known for too few samples"
    return "no value recurs" if n_values == len(values) and not is_number else None


def _measured(relation: Relation, values: pd.Series, labels: np.ndarray, as_one: float) -> Relation:
    """With a strength from which the part that chance gives was taken, and a p-value.

    If `as_one` samples count as one, that divides the statistic (Rao and Scott's design effect).
    """
    clusters, labels = np.unique(labels, return_inverse=True)
    n, n_readings = len(values), 1
    if relation.is_number:
        # The correlation ratio of the ranks, with Kruskal and Wallis's test.
        test = stats.kruskal(*(group for _, group in values.groupby(labels)))
        explained = (test.statistic - len(clusters) + 1) / (n - len(clusters))
        strength = float(np.sqrt(np.clip(explained, 0, 1)))
        p_value = float(stats.chi2.sf(test.statistic / as_one, len(clusters) - 1))
        if values.nunique() > min(n / 2, _MAX_NAMING_NUMBERS):
            return relation._replace(strength=strength, p_value=p_value)
        n_readings = 2
        relation = relation._replace(strength=strength, p_value=n_readings * p_value)
    table = counts_by_cluster(values, labels).to_numpy()
    strength = cramers_v(table)
    if relation.is_number and strength < relation.strength + _GAIN_AS_NAMES:
        return relation
    if as_one > 1:
        test = stats.chi2_contingency(table, correction=False)
        p_value = n_readings * float(stats.chi2.sf(test.statistic / as_one, test.dof))
    else:
        p_value = n_readings * independence_p(table)
    # Few samples for each value give a large V by chance.
    if relation.is_number and p_value > relation.p_value:
        return relation
    totals = table.sum(axis=1)
    alone = [cramers_v(np.column_stack([own, totals - own])) for own in table.T]
    closest = int(clusters[np.argmax(alone)]), max(alone)
    return relation._replace(is_number=False, strength=strength, p_value=p_value, closest=closest)
