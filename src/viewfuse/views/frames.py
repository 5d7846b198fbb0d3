"""Turn a data frame into numbers, sample IDs and feature names."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.errors import InputError, examples
from viewfuse.views.columns import (
    annotation_positions,
    has_default_index,
    has_row_numbers,
    id_position,
)

# A text column with more values than this is a remark or a name, not a category.
_MAX_LEVELS = 50
# A handful of new samples may each have another value.
_FEW_LEVELS = 5


class Table(NamedTuple):
    """A frame taken apart, with notes on the columns that are not features as they stood."""

    values: Any
    sample_ids: np.ndarray | None
    feature_names: np.ndarray | None
    notes: tuple[str, ...]


def id_strings(ids: Any, title: str) -> np.ndarray:
    """Spell IDs as text, so that 7, 7.0 and "7" are the same sample."""
    index = pd.Index(ids).to_flat_index()
    if index.hasnans:
        row = int(np.flatnonzero(index.isna())[0]) + 1
        raise InputError(f"{title} has no sample ID in row {row}. Fill it in or remove the row.")
    if index.dtype.kind == "f" and (index == np.round(index)).all():
        index = index.astype(np.int64)
    return np.asarray(index if index.inferred_type == "string" else index.map(str), dtype=object)


def split_frame(frame: pd.DataFrame, title: str, *, find_ids: bool = True) -> Table:
    """Separate IDs, numeric columns and text. `title` names the view in messages.

    Text beside numbers is set aside: it is usually annotation, and may be the very label that the
    user wants to compare with. A table of nothing but text is encoded, one column per value.
    """
    notes = []
    ids = None if has_default_index(frame) else id_strings(frame.index, title)
    named = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    # Row numbers stay in the index when a frame is sorted or filtered, but they name no sample.
    if find_ids and has_row_numbers(frame) and (at := id_position(frame)) is not None:
        notes.append(f"{title}: column {str(frame.columns[at])!r} holds the sample IDs.")
        ids, frame = id_strings(frame.iloc[:, at], title), _without(frame, [at])
    if find_ids and named and (aside := annotation_positions(frame)):
        notes.append(
            f"{title}: set aside {len(aside)} column(s) of labels, IDs, dates or row numbers: "
            f"{examples(frame.columns[aside], 6)}. To cluster on them, rename them."
        )
        frame = _without(frame, aside)

    if frame.shape[1] and all(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        values = _sparse_values(frame)
    else:
        frame = _numeric_columns(frame, title, notes)
        single = all(dtype == np.float32 for dtype in frame.dtypes)
        values = frame.to_numpy(dtype=np.float32 if single else np.float64, na_value=np.nan)
    names = np.asarray(frame.columns.to_flat_index().map(str), dtype=object) if named else None
    return Table(values, ids, names, tuple(notes))


def _without(frame: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    if positions == [0]:  # a slice copies nothing
        return frame.iloc[:, 1:]
    return frame.iloc[:, np.setdiff1d(np.arange(frame.shape[1]), positions)]


def _sparse_values(frame: pd.DataFrame) -> Any:
    if all(dtype.fill_value == 0 for dtype in frame.dtypes):
        return sparse.csr_array(frame.sparse.to_coo())
    return frame.sparse.to_dense().to_numpy()


def _numeric_columns(frame: pd.DataFrame, title: str, notes: list[str]) -> pd.DataFrame:
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InputError(f"Complex data not supported: {title} must hold real numbers.")
    suspects = [i for i, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    if not suspects:
        return frame
    frame, text = frame.copy(deep=False), []
    for position in suspects:
        numbers = _as_numbers(frame.iloc[:, position], title)
        if numbers is None:
            text.append(position)
        else:
            frame.isetitem(position, numbers)
    if len(text) == frame.shape[1]:
        return _encode(frame, title, notes)
    if text:
        notes.append(
            f"{title}: set aside {len(text)} text column(s): {examples(frame.columns[text], 6)}. "
            "To cluster on them, give them as a view of their own."
        )
    return _without(frame, text)


def _as_numbers(column: pd.Series, title: str) -> pd.Series | None:
    """The column as numbers, or None if it is text."""
    if column.dtype.kind in "mM":
        return None
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    unreadable = numbers.isna() & column.notna()
    if not unreadable.any():
        return numbers.astype(np.float64)
    if unreadable.sum() >= numbers.notna().sum():
        return None
    row = int(np.flatnonzero(unreadable)[0])
    raise InputError(
        f"{title}: column {str(column.name)!r} holds numbers, but row {row + 1} has "
        f"{column.iloc[row]!r}. Replace it with a number, or leave the cell empty if it is missing."
    )


def _encode(frame: pd.DataFrame, title: str, notes: list[str]) -> pd.DataFrame:
    encoded, dropped = [], []
    for name, column in frame.items():
        if column.nunique() > min(_MAX_LEVELS, max(len(column) // 2, _FEW_LEVELS)):
            dropped.append(name)
            continue
        flags = pd.get_dummies(column, prefix=str(name), prefix_sep="=", dtype=np.float64)
        flags.loc[column.isna().to_numpy()] = np.nan
        encoded.append(flags)
    if not encoded:
        raise InputError(
            f"{title} has no numbers, and its text columns ({examples(dropped)}) have too many "
            "different values to be categories. Check that it is a table of measurements."
        )
    notes.append(f"{title}: encoded {len(encoded)} text column(s), one 0/1 column per value.")
    if dropped:
        notes.append(f"{title}: set aside free-text column(s): {examples(dropped, 6)}.")
    return pd.concat(encoded, axis=1)
