"""How far the discrete columns of tables count: flags, categories, ordered answers and codes.

Such a column has gaps by construction, so they are no evidence of groups. It counts as far as the
other columns, of any view, predict it. Beside measurements, its step is also kept shorter than the
distance between neighbours, so that it cannot cut a group in two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from viewfuse.core.linalg import inverse
from viewfuse.core.neighbors import nearest_neighbors
from viewfuse.core.reduction import principal_components
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.errors import collected_warnings, examples, warn
from viewfuse.preprocessing.cells import arcsinh_cells, dense_rows
from viewfuse.preprocessing.columns import (
    CATEGORY_STEP,
    DISCRETE,
    MAX_TABLE_COLUMNS,
    Columns,
    column_headers,
    judge_columns,
    rows_to_judge,
)
from viewfuse.preprocessing.scaler import Scaler, fit_scaler, recipe_for
from viewfuse.tables.text import n_terms
from viewfuse.views import View

# A column counts fully if the others explain this share of its variance.
_FULL_SHARE = 0.3
# Among n samples, chance alone explains a share of up to this over n.
_CHANCE = 5
# A step on a scale is no longer than this, even if most samples give the same answer.
_ORDERED_STEP = 1.0
# Beside measurements, a step is at most this share of the radius of a neighbourhood.
_MAX_STEP_SHARE = 0.5
_N_NEIGHBORS = 10
# Among fewer samples, no regression can tell whether the other columns bear a column out.
_MIN_SAMPLES = 20
# An assay or prose stands beside the tables as this many components.
_N_COMPONENTS = 10


class _Column(NamedTuple):
    """A discrete column: its features, the widest gap between its values, and the gap allowed."""

    features: np.ndarray
    step: float
    max_step: float


def fit_scalers(views: Sequence[View], recipes: Sequence[str]) -> list[tuple[Scaler, ScaledMatrix]]:
    """`fit_scaler` for each view, with the discrete columns weighed against all views."""
    columns = table_columns(views, recipes)
    for v, judged in columns.items():
        _warn_of_unrelated(views[v], judged)
    return [fit_scaler(view, recipes[v], columns.get(v)) for v, view in enumerate(views)]


def table_columns(views: Sequence[View], recipes: Sequence[str]) -> dict[int, Columns]:
    """The kinds, cofactors and weights of the features of each table, by its place."""
    places = [v for v, view in enumerate(views) if recipe_for(view, recipes[v]) == "table"]
    columns = {v: judge_columns(views[v]) for v in places}
    narrow = [
        v for v in places if views[v].n_features - n_terms(views[v].encoding) <= MAX_TABLE_COLUMNS
    ]
    if not any(np.isin(columns[v].kinds, DISCRETE).any() for v in narrow):
        return columns
    rows = rows_to_judge([views[v] for v in narrow])
    parts = {v: view.take(rows, load=True) for v, view in enumerate(views) if view.kind != "graph"}
    others = [_components(parts[v], recipes[v]) for v in parts if v not in narrow]
    weights = _discrete_weights([(parts[v], columns[v]) for v in narrow], others)
    return columns | {
        v: columns[v]._replace(weights=w) for v, w in zip(narrow, weights, strict=True)
    }


def _warn_of_unrelated(view: View, columns: Columns) -> None:
    headers = column_headers(view)[columns.weights == 0]
    if len(headers):
        warn(
            f"{view.title}: no other column bears out {examples(dict.fromkeys(headers), 6)}, so "
            "their few values do not shape the clusters."
        )


def _components(view: View, recipe: str) -> np.ndarray:
    if view.observed.sum() <= _N_COMPONENTS:
        return np.zeros((len(view.observed), 0))
    with collected_warnings():
        matrix = fit_scaler(view, recipe)[1]
    axes = principal_components(matrix, _N_COMPONENTS, rng=np.random.default_rng(0)).axes
    scores = matrix.dot(axes).astype(np.float64)
    scores[view.observed] -= scores[view.observed].mean(axis=0)
    return scores / (scores[view.observed].std() or 1.0)


def _discrete_weights(
    tables: Sequence[tuple[View, Columns]], others: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The weight of each feature of the tables, which are some rows of the same samples.

    `others` are the leading components of the other views, in standard deviations of a measurement.
    """
    kinds = np.concatenate([columns.kinds for _, columns in tables])
    widths = [width for view, _ in tables for width in _column_widths(view)]
    used = kinds != "prose"
    values = np.hstack([_changed(view, columns) for view, columns in tables])
    points, columns = _standardised(
        values, kinds[used], np.repeat(range(len(widths)), widths)[used]
    )
    points = np.hstack([points, *others])

    steps = np.array([column.step for column in columns])
    weights = np.minimum(np.array([column.max_step for column in columns]) / steps, 1)
    n_measured = np.count_nonzero(points.any(axis=0)) - sum(len(c.features) for c in columns)
    if columns and len(points) >= _MIN_SAMPLES:
        shares = _explained_shares(points, ~np.isnan(values), [c.features for c in columns])
        borne_out = np.minimum(shares / _FULL_SHARE, 1)
        # If there is nothing else, columns that say nothing of each other count alike.
        weights *= np.sqrt(borne_out) if n_measured or shares.any() else 1
        if n_measured >= borne_out.sum() > 0:
            weighted = points * _by_feature(columns, weights, points.shape[1])
            found = nearest_neighbors(weighted.astype(np.float32), _N_NEIGHBORS)
            reach = np.sqrt(np.median(found.squared_distances[:, -1]))
            weights = np.minimum(weights, _MAX_STEP_SHARE * reach / steps)
    every = np.ones(len(kinds))
    every[used] = _by_feature(columns, weights, values.shape[1])
    return np.split(every, np.cumsum([view.n_features for view, _ in tables])[:-1])


def _column_widths(view: View) -> list[int]:
    encoded = [column.width for column in view.encoding]
    return [1] * (view.n_features - sum(encoded)) + encoded


def _changed(view: View, columns: Columns) -> np.ndarray:
    """A table without its prose, after the transforms, with NaN for all that is unknown."""
    used = np.flatnonzero(columns.kinds != "prose")
    values = dense_rows(view.values[:, used]).astype(np.float64)
    return np.where(view.observed[:, None], arcsinh_cells(values, columns.cofactors[used]), np.nan)


def _standardised(
    values: np.ndarray, kinds: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, list[_Column]]:
    """The values as a scaler would leave them, and the discrete columns among their `sources`."""
    known = ~np.isnan(values)
    counts, values = np.maximum(known.sum(axis=0), 1), np.where(known, values, 0)
    points = (values - values.sum(axis=0) / counts) * known
    spread = np.sqrt(np.sum(points**2, axis=0) / counts)
    spread[spread < 1e-9 * np.abs(values).max(axis=0)] = 0
    points *= np.where(kinds == "categorical", CATEGORY_STEP / np.sqrt(2), inverse(spread))
    for run in _dummies(values, kinds):
        sources[run] = sources[run[0]]
    discrete, columns = np.isin(kinds, DISCRETE) & (spread > 0), []
    for source in np.unique(sources[discrete]):
        at = np.flatnonzero(discrete & (sources == source))
        gaps = [np.diff(np.unique(points[known[:, j], j])).max() for j in at]
        max_step = _ORDERED_STEP if kinds[at[0]] == "ordered" else CATEGORY_STEP
        # Between two categories, two features change.
        columns.append(_Column(at, float(np.linalg.norm(np.sort(gaps)[-2:])), max_step))
    return points, columns


def _by_feature(columns: list[_Column], weights: np.ndarray, width: int) -> np.ndarray:
    every = np.ones(width)
    for column, weight in zip(columns, weights, strict=True):
        every[column.features] = weight
    return every


def _dummies(values: np.ndarray, kinds: np.ndarray) -> list[list[int]]:
    """Runs of flags of which no sample has two. They spell one category, and predict each other."""
    runs: list[list[int]] = []
    for at in np.flatnonzero((kinds == "flag") & np.isin(values, (0, 1)).all(axis=0)):
        if runs and runs[-1][-1] == at - 1 and not values[values[:, at] > 0][:, runs[-1]].any():
            runs[-1].append(int(at))
        else:
            runs.append([int(at)])
    return runs


def _explained_shares(
    points: np.ndarray, known: np.ndarray, columns: list[np.ndarray]
) -> np.ndarray:
    """The share of each column's variance that a ridge regression on all others predicts.

    Each sample is predicted without itself. One inverse serves all columns and all samples.
    """
    n_rows, n_features = points.shape
    precision = linalg.inv(points.T @ points + n_features * np.eye(n_features))
    mixed = points @ precision
    leverages = np.sum(mixed * points, axis=1) + 1 / n_rows
    shares = np.zeros(len(columns))
    for j, at in enumerate(columns):
        errors = linalg.solve(precision[np.ix_(at, at)], mixed[:, at].T, assume_a="pos").T
        free = 1 - leverages + np.sum(errors * mixed[:, at], axis=1)
        rows = known[:, at[0]]
        unexplained = np.sum((errors / free[:, None])[rows] ** 2) / np.sum(points[:, at] ** 2)
        shares[j] = max(1 - unexplained - _CHANCE / rows.sum(), 0)
    return shares
