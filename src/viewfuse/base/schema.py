"""Line new samples up with the views and columns that a model was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.base.screening import take_columns
from viewfuse.errors import InputError, examples, warn
from viewfuse.views import View, Views
from viewfuse.views.container import default_names

# With more of its columns absent than this, a view is more likely the wrong file than incomplete.
_MAX_ABSENT_COLUMNS = 0.5


@dataclass(frozen=True, eq=False)
class ViewSchema:
    """What a fit remembers of a view. A graph's feature names are the fitted samples' IDs."""

    name: str
    kind: str
    n_features: int
    feature_names: np.ndarray | None

    @classmethod
    def of(cls, view: View) -> "ViewSchema":
        return cls(view.name, view.kind, view.n_features, view.feature_names)


def match_schema(data: Views, schemas: Sequence[ViewSchema], model: str) -> Views:
    """The fitted views and columns, in the fitted order. An absent view is all blank."""
    given = _pair_views(data, schemas)
    return data.with_views(
        _blank_view(schema, len(data)) if view is None else _match_columns(view, schema, model)
        for view, schema in zip(given, schemas, strict=True)
    )


def _pair_views(data: Views, schemas: Sequence[ViewSchema]) -> list[View | None]:
    names = [schema.name for schema in schemas]
    nameless = data.names == default_names(len(data.views))
    if nameless and len(data.views) == len(schemas) and not any(map(_has_columns, data.views)):
        return list(data.views)

    paired: dict[str, View] = {}
    for position, view in enumerate(data.views):
        # Files of new samples rarely keep the old names, but their columns tell them apart.
        fitting = [schema.name for schema in schemas if _resembles(view, schema)]
        if view.name in names and not nameless:
            name = view.name
        elif len(fitting) == 1:
            name = fitting[0]
        elif len(data.views) == len(schemas) and (nameless or len(schemas) == 1):
            name = names[position]
        else:
            raise InputError(
                f"{view.title} cannot be told to be one of the fitted views ({', '.join(names)}). "
                "Give each view the name that it had in the fit."
            )
        if name in paired:
            raise InputError(
                f"Views {paired[name].name!r} and {view.name!r} both look like the fitted view "
                f"{name!r}. Give each view the name that it had in the fit ({', '.join(names)})."
            )
        paired[name] = view
    return [paired.get(name) for name in names]


def _has_columns(view: View) -> bool:
    return view.feature_names is not None and view.feature_names.dtype == object


def _resembles(view: View, schema: ViewSchema) -> bool:
    if schema.feature_names is None or not _has_columns(view):
        return view.n_features == schema.n_features
    found = pd.Index(schema.feature_names).isin(view.feature_names)
    return bool(found.mean() >= 1 - _MAX_ABSENT_COLUMNS)


def _blank_view(schema: ViewSchema, n_samples: int) -> View:
    values = sparse.csr_array((n_samples, schema.n_features), dtype=np.float32)
    absent = np.zeros(n_samples, dtype=bool)
    return View(schema.name, values, absent, schema.kind, feature_names=schema.feature_names)


def _match_columns(view: View, schema: ViewSchema, model: str) -> View:
    fitted = replace(view, name=schema.name, kind=schema.kind, feature_names=schema.feature_names)
    have, want = view.feature_names, schema.feature_names
    if have is not None and want is not None and have.dtype == want.dtype:
        if np.array_equal(have, want):
            return fitted
        columns = _occurrences(have).get_indexer(_occurrences(want))
        if schema.kind != "graph":
            fill = _absent_column_values(view, have, want, columns < 0)
            return replace(fitted, values=take_columns(view, columns, fill))
        # Row numbers name the same samples only if both graphs were cut from one larger graph.
        if have.dtype == object or (len(have) > len(view.observed) and (columns >= 0).all()):
            return replace(fitted, values=take_columns(view, columns, 0.0))
    if view.n_features != schema.n_features:
        hint = " A graph needs a column for each fitted sample." if schema.kind == "graph" else ""
        raise InputError(
            f"{view.title} of X has {view.n_features} features, but {model} is expecting "
            f"{schema.n_features} features as input. Give the columns that the fit had.{hint}"
        )
    return fitted


def _occurrences(names: np.ndarray) -> pd.MultiIndex:
    """Pair repeated names by their order of appearance."""
    return pd.MultiIndex.from_arrays([names, pd.Series(names).groupby(names).cumcount()])


def _absent_column_values(
    view: View, have: np.ndarray, want: np.ndarray, absent: np.ndarray
) -> np.ndarray:
    """0 for a category ("stage=IV") that no new sample has, and NaN for any other absent column."""
    categories = {name.partition("=")[0] for name in have if "=" in name}
    unseen = np.array(["=" in name and name.partition("=")[0] in categories for name in want])
    lost = want[absent & ~unseen]
    lacks = (
        f"{view.title} lacks {len(lost):,} of the {len(want):,} fitted columns: {examples(lost)}"
    )
    if len(lost) > _MAX_ABSENT_COLUMNS * len(want):
        raise InputError(f"{lacks}. It has {examples(have)}. Name the columns as in the fit.")
    if len(lost):
        warn(f"{lacks}. They count as {'zeros' if sparse.issparse(view.values) else 'missing'}.")
    return np.where(unseen, 0.0, np.nan)
