"""One view: a checked matrix with its names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks.storage import picked
from viewfuse.blocks.stored import Stored, gather_rows, is_sparse, map_rows
from viewfuse.errors import InputError
from viewfuse.tables import name_styles as styles
from viewfuse.tables.column_kinds import ASIDE_KINDS, NUMBER_KINDS, as_amounts, counted
from viewfuse.tables.frame import frame_values, id_strings, text_frame
from viewfuse.tables.frame_ids import SplitFrame, split_frames
from viewfuse.tables.text import TextColumn, n_terms
from viewfuse.tables.text_columns import choose_text
from viewfuse.tables.vocabulary import CUSTOMER
from viewfuse.views.embedding import Encoder
from viewfuse.views.kinds import KINDS, dense, infer_kind, looks_like_graph
from viewfuse.views.lazy import as_stored, is_lazy, load_square

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_CELLS_PER_CHECK = 1 << 20


@dataclass(frozen=True, eq=False)
class View:
    """One way of measuring the samples. Build it with `make_view`.

    Attributes
    ----------
    name : str
    values : ndarray or csr_array of shape (n_samples, n_features)
        float32 or float64, without infinities. NaN is a missing cell. The row of a sample that
        lacks the view is all NaN when dense and empty when sparse. The values of a view on disk or
        on a cluster are `Stored`, and give such a matrix when they are sliced by rows.
    observed : ndarray of bool, shape (n_samples,)
        False for the samples that lack the view.
    kind : str
        One of `KINDS`. It decides how the view is scaled.
    sample_ids, feature_names : ndarray or None
        The columns of a graph are samples, so inside `Views` its feature names are sample IDs.
    source : str or None
        The file that it came from.
    notes : tuple of str
        What was set aside or encoded on the way in.
    id_column : str or None
        The column of a table that the sample IDs were taken from.
    text : DataFrame or None
        The table's text columns as they were written, so that a model can encode them its own way.
    encoding : tuple of TextColumn
        The text columns that count. Their features are the last columns of `values`.
    turned : bool or None
        Whether the samples were the columns of its table or matrix. None if its format says so.
    column_kinds : dict
        What the user declared for columns of numbers, by feature name: "continuous", "skewed",
        "flag" or "ordered".
    content, encoder
        Of an embedding: each sample's text or the path of its picture, and what encoded them.
    """

    name: str
    values: Matrix
    observed: np.ndarray
    kind: str
    sample_ids: np.ndarray | None = None
    feature_names: np.ndarray | None = None
    source: str | None = None
    notes: tuple[str, ...] = ()
    id_column: str | None = None
    text: pd.DataFrame | None = None
    encoding: tuple[TextColumn, ...] = ()
    turned: bool | None = None
    column_kinds: Mapping[str, str] = field(default_factory=dict)
    content: np.ndarray | None = None
    encoder: Encoder | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(
                f"{self.title} cannot be of kind {self.kind!r}. Choose from: {', '.join(KINDS)}."
            )

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1])

    @property
    def title(self) -> str:
        """How messages name this view."""
        return title_of(self.name, self.source)

    def take(self, rows: np.ndarray, *, load: bool = False) -> "View":
        """The given rows, in that order. Row -1 stands for a sample that lacks the view.

        Stored values stay where they are, unless `load` is set.
        """
        present = rows >= 0
        if isinstance(self.values, Stored) and not load:
            values = _take_stored(self.values, rows)
        else:
            values = self.values[rows]
            if not present.all():
                values = _blank_rows(values, ~present)
        ids = None if self.sample_ids is None else self.sample_ids[rows]
        text = None if self.text is None else self.text.reindex(rows).reset_index(drop=True)
        observed = self.observed[rows] & present
        content = None if self.content is None else np.where(present, self.content[rows], "")
        return replace(
            self, values=values, observed=observed, sample_ids=ids, text=text, content=content
        )

    def numbers_only(self) -> "View":
        """The view without the features that encode text. It may have none left."""
        if not self.encoding:
            return self
        width = self.n_features - n_terms(self.encoding)
        values = map_rows(partial(_first_columns, width), self.values, self.observed)
        names = None if self.feature_names is None else self.feature_names[:width]
        observed = gather_rows(_any_known, values)
        return replace(self, values=values, observed=observed, feature_names=names, encoding=())

    def with_text(self, text: pd.DataFrame, encoding: Sequence[TextColumn]) -> "View":
        """A view of numbers, followed by the features of these text columns."""
        if not encoding:
            return replace(self, text=text)
        filled = [how.cells(text[how.header]) != "" for how in encoding]
        observed = self.observed | np.any(filled, axis=0)
        blocks = [how.encode(text[how.header]) for how in encoding]
        values = map_rows(_joined, observed, self.values, *blocks)
        own = range(self.n_features) if self.feature_names is None else self.feature_names
        names = [*map(str, own), *(name for how in encoding for name in how.feature_names)]
        return replace(
            self,
            values=values,
            observed=observed,
            feature_names=np.array(names, dtype=object),
            text=text,
            encoding=tuple(encoding),
        )


def make_view(
    name: str,
    data: Any,
    *,
    sample_ids: Any = None,
    feature_names: Any = None,
    observed: np.ndarray | None = None,
    kind: str | None = None,
    source: str | None = None,
    text: pd.DataFrame | None = None,
    text_columns: Collection[str] | None = None,
    column_kinds: Mapping[str, str] | None = None,
    id_column: str | None = None,
    has_depth: bool | None = None,
) -> View:
    """Check an array, sparse matrix, data frame or AnnData, and describe it as a `View`.

    Float arrays are neither copied nor changed. `observed` marks further samples as lacking the
    view, and `kind` overrides the inferred kind. `text` holds the text columns that stood beside
    a matrix, and `text_columns` overrides the guess of which of them, or of a frame's, count.
    `column_kinds` has the kinds that the user declared for columns, of this view or of others.
    `id_column` is the header of the IDs, and `has_depth` as in `infer_kind`.
    """
    title = title_of(name, source)
    notes: tuple[str, ...] = ()
    index_name, kinds, codes = None, column_kinds or {}, list[str]()
    if data is None:
        raise InputError(
            f"{title} is None. Leave it out. Only in predict can None stand for an absent view, "
            "in a dict or in a list with a place for every fitted view."
        )
    if hasattr(data, "obs_names") and hasattr(data, "X"):
        data, sample_ids, feature_names = data.X, data.obs_names, data.var_names
    data = as_pandas(data)
    if isinstance(data, pd.DataFrame):
        data = (
            split_frames({title: data}, kept=counted(kinds))[title]
            if sample_ids is None
            else SplitFrame(data, sample_ids)
        )
    if isinstance(data, SplitFrame):
        split, sample_ids, id_column = data, data.sample_ids, data.id_column
        data, columns, text = frame_values(split.features, title)
        notes, codes, index_name = tuple(split.notes), split.codes, split.features.index.name
        feature_names = columns if feature_names is None else feature_names

    if kinds or codes:
        data, feature_names, text = _sorted_columns(data, feature_names, text, kinds, codes, title)
    only_text = text is not None and len(text) and not data.shape[1]
    values = data if only_text else _as_float_matrix(data, title)
    if sample_ids is not None:
        sample_ids = _one_each(id_strings(sample_ids, title), values.shape[0], "row", title)
    if feature_names is not None:
        feature_names = np.array([str(feature) for feature in feature_names], dtype=object)
        _one_each(feature_names, values.shape[1], "column", title)

    # IDs would have to be sent to wherever stored rows are, only to word an error.
    ids = None if isinstance(values, Stored) else sample_ids
    check = partial(_rows_with_data, title=title, sample_ids=ids, feature_names=feature_names)
    filled = _any_known(values) if only_text else gather_rows(check, values, range(values.shape[0]))
    present = filled if observed is None else filled & np.asarray(observed, dtype=bool)
    if (present != filled).any() or (is_sparse(values) and not present.all()):
        values = map_rows(_blanked_copy, values, ~present)

    declared = kind
    if has_depth is None:
        has_depth = _named_as_assay(sample_ids, feature_names, id_column or index_name)
    if only_text:
        kind = kind or "categorical"
    if kind is None and isinstance(values, Stored):
        if values.shape[0] != values.shape[1]:
            kind = infer_kind(values, present, has_depth=has_depth)
        else:
            # Telling a graph from a table takes its columns as well as its rows.
            values = load_square(values, title)
    if kind is None:
        is_graph = _columns_are_samples(sample_ids, feature_names) or looks_like_graph(values)
        kind = "graph" if is_graph else infer_kind(values, present, has_depth=has_depth)
    view = View(name, values, present, kind, sample_ids, feature_names, source, notes, id_column)
    if kinds and feature_names is not None:
        view = replace(view, column_kinds={h: kinds[h] for h in feature_names if h in kinds})
    if text is None:
        return view
    if observed is not None:
        text = text[np.asarray(observed, dtype=bool)].reindex(text.index)
    wanted = () if kind == "graph" else text_columns
    encoding, more = choose_text(text, view.n_features, wanted, title, kinds)
    if only_text and any(column.is_prose for column in encoding):
        kind = declared or "sparse"
    return replace(view.with_text(text, encoding), kind=kind, notes=(*notes, *more))


def with_column_kinds(view: View, kinds: Mapping[str, str]) -> View:
    """The view with these kinds declared for whichever of the columns it has."""
    if not kinds or view.kind == "graph" or view.encoder:
        return view
    numbers = view.numbers_only() if view.encoding else view
    names = [] if numbers.feature_names is None else list(numbers.feature_names)
    encoded = {column.header: column.kind for column in view.encoding}
    # The kinds that each column has already, as far as its place in the view goes.
    held: dict[str, Collection[str]] = dict.fromkeys(names, NUMBER_KINDS)
    for header in () if view.text is None else view.text:
        held[header] = [encoded[header]] if header in encoded else ASIDE_KINDS
    if all(kind in held[header] for header, kind in kinds.items() if header in held):
        own = {name: kinds[name] for name in names if name in kinds}
        return replace(view, column_kinds={**view.column_kinds, **own})
    made = make_view(
        view.name,
        numbers.values,
        sample_ids=view.sample_ids,
        feature_names=numbers.feature_names,
        observed=view.observed,
        source=view.source,
        text=view.text,
        text_columns=["none"],
        column_kinds={**view.column_kinds, **encoded, **kinds},
    )
    return replace(made, notes=view.notes, id_column=view.id_column, turned=view.turned)


def _sorted_columns(
    data: Any,
    feature_names: Any,
    text: pd.DataFrame | None,
    kinds: Mapping[str, str],
    codes: Collection[str],
    title: str,
) -> tuple[Any, Any, pd.DataFrame | None]:
    """Move the numbers that are no amounts to the text, and dates that are to the numbers."""
    names = [] if feature_names is None else list(map(str, feature_names))
    leaving = [
        at
        for at, name in enumerate(names)
        if (kinds[name] not in NUMBER_KINDS if name in kinds else name in codes)
    ]
    amounts = {
        header: as_amounts(column, title)
        for header, column in (() if text is None else text.items())
        if kinds.get(str(header)) in ("continuous", "skewed")
    }
    if not leaving and not amounts:
        return data, feature_names, text
    values = _as_float_matrix(data, title) if np.shape(data)[1] else data
    columns = [(h, text[h]) for h in text if h not in amounts] if text is not None else []
    if leaving:
        cells = dense(gather_rows(partial(some_columns, leaving), values))
        columns += [(names[at], cells[:, place]) for place, at in enumerate(leaving)]
        staying = np.setdiff1d(np.arange(len(names)), leaving)
        names = [names[at] for at in staying]
        values = map_rows(partial(some_columns, staying), values) if names else cells[:, :0]
    if amounts:
        names = [*(names or map(str, range(values.shape[1]))), *map(str, amounts)]
        values = map_rows(join_columns, values, np.column_stack(list(amounts.values())))
    return values, names, text_frame(columns) if columns else None


def some_columns(places: Any, values: Any) -> Any:
    """These columns of a block of rows."""
    return values[:, places]


def join_columns(*blocks: Any) -> Any:
    """The columns of several matrices of the same rows. It is sparse if any of them is."""
    if not any(map(sparse.issparse, blocks)):
        return np.hstack(blocks)
    return sparse.hstack(list(map(sparse.csr_array, blocks)), "csr")


def _joined(observed: np.ndarray, *blocks: Any) -> Matrix:
    return _blank_rows(join_columns(*blocks), ~observed)


def _first_columns(width: int, values: Any, observed: np.ndarray) -> np.ndarray:
    part = values[:, :width]
    return _blank_rows(part.toarray() if sparse.issparse(part) else part.copy(), ~observed)


def _any_known(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values).all(axis=1)


def as_pandas(data: Any) -> Any:
    """A data frame for anything with named columns, and all else as it is."""
    if hasattr(data, "to_pandas"):  # Arrow, Polars and xarray: as an array they lose their names
        data = data.to_pandas()
    return data.to_frame() if isinstance(data, pd.Series) else data


def title_of(name: str, source: str | None = None) -> str:
    """How messages name a view."""
    return f"View {name!r}" + (f" ({source})" if source else "")


def _one_each(names: np.ndarray, count: int, what: str, title: str) -> np.ndarray:
    if len(names) != count:
        raise InputError(
            f"{title} has {count:,} {what}s but {len(names):,} {what} names. Give one for each."
        )
    return names


def _named_as_assay(
    ids: np.ndarray | None, features: np.ndarray | None, header: Any
) -> bool | None:
    """True for cells, genes or antibodies, False for customers, and None if names show nothing."""
    if CUSTOMER.fullmatch(str(header)):
        return False
    columns = styles.some(features)
    named = styles.are_features(columns) or styles.may_be_proteins(columns)
    named = named or (styles.stem_of(columns) or "").strip(" _.-").lower() in ("gene", "peak")
    return named or styles.are_barcodes(styles.some(ids)) or None


def _columns_are_samples(sample_ids: np.ndarray | None, columns: np.ndarray | None) -> bool:
    if sample_ids is None or columns is None or len(sample_ids) != len(columns):
        return False
    # Rows and columns that are both just numbered prove nothing.
    return set(sample_ids) == set(columns) and not all(name.isdigit() for name in columns)


def _as_float_matrix(data: Any, title: str) -> Any:
    # Several phrases below are the ones that scikit-learn's estimator checks look for.
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.result_type(data.dtype, np.float32)), np.nan)
    if not sparse.issparse(data) and not is_lazy(data):
        try:
            data = np.asarray(data)
        except ValueError as error:
            raise InputError(f"{title} has rows of unequal length. Give a table.") from error
    if data.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {title} must hold real numbers.")
    if len(data.shape) != 2:
        raise InputError(
            f"{title} has shape {data.shape}, but a view is a table with a row per sample. "
            "Reshape your data: array.reshape(-1, 1) makes one column."
        )
    for size, what in zip(data.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(
                f"{title} has 0 {what}(s) (shape={data.shape}) while a minimum of 1 is required."
            )
    if is_lazy(data):
        return map_rows(partial(_as_float_matrix, title=title), as_stored(data, title))
    dtype = np.float32 if data.dtype in (np.float32, np.float16) else np.float64
    if sparse.issparse(data):
        matrix = sparse.csr_array(data.astype(dtype, copy=False))
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    if data.dtype == object:
        data = np.where(pd.isna(data), np.nan, data)
    try:
        return data.astype(dtype, copy=False)
    except ValueError as error:
        raise InputError(
            f"{title} holds text ({error}). Give it as a data frame, or remove the text."
        ) from error


def _rows_with_data(
    values: Any,
    span: range,
    *,
    title: str,
    sample_ids: np.ndarray | None,
    feature_names: np.ndarray | None,
) -> np.ndarray:
    """Find the rows that are not all NaN, and refuse infinities on the way."""

    def refuse(row: int, column: int) -> InputError:
        sample = "" if sample_ids is None else f" (sample {sample_ids[row]!r})"
        feature = "" if feature_names is None else f" ({feature_names[column]!r})"
        return InputError(
            f"{title} has an infinite value in row {span[row] + 1}{sample}, column {column + 1}"
            f"{feature}, counting from 1. Replace it with a number, or with NaN if it is missing."
        )

    filled = np.ones(values.shape[0], dtype=bool)
    if sparse.issparse(values):
        odd = np.flatnonzero(~np.isfinite(values.data))
        rows = np.searchsorted(values.indptr, odd, side="right") - 1
        for at in np.flatnonzero(np.isinf(values.data[odd]))[:1]:
            raise refuse(rows[at], values.indices[odd[at]])
        n_nan = np.bincount(rows, minlength=len(filled))
        return n_nan < values.shape[1]

    step = max(1, _CELLS_PER_CHECK // values.shape[1])
    for start in range(0, len(filled), step):
        block = values[start : start + step]
        if np.isfinite(block).all():
            continue
        for row, column in np.argwhere(np.isinf(block))[:1]:
            raise refuse(start + row, column)
        filled[start : start + step] = ~np.isnan(block).all(axis=1)
    return filled


def _take_stored(values: Stored, rows: np.ndarray) -> Any:
    present = rows >= 0
    places = np.arange(len(rows))
    if len(rows) != len(values) or (rows != places)[present].any():
        # An absent row borrows its neighbour's place, which keeps the reading in order.
        nearest = np.maximum.accumulate(np.where(present, places, present.argmax()))
        values = picked(values, np.maximum(rows[nearest], 0))
    return values if present.all() else map_rows(_blanked_copy, values, ~present)


def _blanked_copy(values: Any, absent: np.ndarray) -> Matrix:
    return _blank_rows(values.copy(), absent) if absent.any() else values


def _blank_rows(values: Any, absent: np.ndarray) -> Matrix:
    """Mark rows as absent, in place."""
    if sparse.issparse(values):
        values.data[np.repeat(absent, np.diff(values.indptr))] = 0
        values.eliminate_zeros()
    else:
        values[absent] = np.nan
    return values
