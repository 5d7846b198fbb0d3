"""The arrays of a MATLAB, NumPy or HDF5 file as one flat list of plain vectors and matrices."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks.stored import is_sparse
from viewfuse.errors import InputError, Message, Option, warn
from viewfuse.limits import check_shape
from viewfuse.reading.formats.array_values import all_rows, is_whole
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.views.kinds import dense

# Telling variables apart compares them in pairs.
MAX_VARIABLES = 500
# An axis longer than this is a side of an image, not a pile of views.
_MAX_STACKED_VIEWS = 12
_MIN_ENTRIES = 10
# The last samples may have no entries, so a list may end at this share of the samples.
_MIN_LISTED_SHARE = 0.9
_MAX_LISTED_NAMES = 12


class Unusable(NamedTuple):
    """Stands in for a value that is not read. `what` is like "a MATLAB object"."""

    what: str


@dataclass(frozen=True, eq=False)
class Variable:
    """One array, loaded or on disk.

    Its `name` is "X2" for the second member of the `cell` X, and "s.a" for a field of a struct.
    `observed` is set if the file held rows only for the samples that have this view.
    """

    name: str
    value: Any
    cell: str | None = None
    observed: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def is_text(self) -> bool:
        return bool(self.value.dtype.kind == "U")

    @property
    def is_matrix(self) -> bool:
        return len(self.shape) == 2 and not self.is_text

    @property
    def is_vector(self) -> bool:
        return len(self.shape) == 1 or (len(self.shape) == 2 and 1 in self.shape)

    @cached_property
    def is_whole(self) -> bool:
        return is_whole(self.value)

    @property
    def word(self) -> str:
        """The name that its author gave it, without the structs or groups around it."""
        return re.split("[./]", self.cell or self.name)[-1]

    @property
    def series(self) -> str:
        """The name that it shares with the others of its cell, or of a series such as X1, X2."""
        return self.cell or self.name.rstrip("0123456789")

    def rows(self, n_samples: int) -> Any:
        """The values as a matrix with a row per sample. A square one stays as it is."""
        value = self.value[:, None] if len(self.shape) == 1 else self.value
        return value if value.shape[0] == n_samples else value.T

    def __str__(self) -> str:
        return f"{self.name!r} ({' × '.join(f'{size:,}' for size in self.shape)})"


@dataclass
class ArrayFile:
    """The file being read, the customs of its format, the user's options and the notes so far.

    In a `matlab` file, indices count from 1 and samples are as often columns as rows. An
    `annotated` one, as is usual in HDF5, has facts about samples and features beside its matrices.
    """

    path: Path
    options: ReadOptions
    matlab: bool
    annotated: bool
    notes: list[str] = field(default_factory=list)

    def note(self, *parts: str | Option, doubtful: bool = False) -> None:
        """Record a decision. A doubtful one is also a warning."""
        self.notes.append(Message(f"{self.path.name}: ", *parts))
        if doubtful:
            warn(self.notes[-1])

    def error(self, *parts: str | Option) -> InputError:
        return InputError(f"{self.path}: ", *parts)

    def named(self, name: str, variables: Sequence[Variable]) -> list[Variable]:
        """The variable of that name, or the members of the cell or struct of that name."""
        found = [v for v in variables if v.name == name]
        found = found or [v for v in variables if v.cell == name or v.name.startswith(f"{name}.")]
        if not found:
            raise self.error(f"there is no variable {name!r}. Choose from: {listed(variables)}.")
        return found

    def stated_side(self, variable: Variable) -> str | None:
        """Where the user says its samples are, by its own name or by its cell's."""
        option = self.options.samples_in
        return for_view(option, variable.name) or for_view(option, variable.cell or variable.name)


def listed(items: Iterable[object]) -> str:
    """The first few items, for a message."""
    words = [str(item) for item in items]
    more = len(words) - _MAX_LISTED_NAMES
    return ", ".join(words[:_MAX_LISTED_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def names_of(variables: Iterable[Variable]) -> str:
    return listed(repr(variable.name) for variable in variables)


def by_cell(variables: Iterable[Variable]) -> dict[str, list[Variable]]:
    """The members of each cell."""
    cells = defaultdict(list)
    for variable in variables:
        if variable.cell is not None:
            cells[variable.cell].append(variable)
    return dict(cells)


def flatten(tree: Mapping[str, Any], file: ArrayFile) -> list[Variable]:
    """List the arrays in nested dicts (structs) and lists (cells), and note what is left out."""
    variables: dict[str, Variable] = {}
    single = []
    for name, cell, value in (leaf for key in tree for leaf in _leaves(tree[key], key, None)):
        if isinstance(value, Unusable):
            file.note(f"set aside {name!r}: it is {value.what}.", doubtful=True)
        elif 0 in value.shape or max(value.shape, default=1) == 1:
            single.append(repr(name))
        elif value.dtype.kind not in "biufU":
            file.note(f"set aside {name!r}: it is not real numbers or text.", doubtful=True)
        else:
            # The first member of a cell X must not hide a variable that is itself called X1.
            while name in variables or (cell is not None and name in tree):
                name += "_"
            variables[name] = Variable(name, value, cell)
    if single:
        file.note(f"set aside as empty or a single value: {listed(single)}.")
    return list(variables.values())


def _leaves(value: Any, name: str, cell: str | None) -> Iterator[tuple[str, str | None, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}", cell and f"{cell}.{key}")
    elif not isinstance(value, list):
        yield name, cell, value
    elif len(value) == 1:
        yield from _leaves(value[0], name, cell)
    elif (vector := _as_vector(value)) is not None:
        yield name, cell, vector
    else:
        stem = f"{name}_" if name[-1].isdigit() else name
        for number, item in enumerate(value, 1):
            yield from _leaves(item, f"{stem}{number}", name)


def _as_vector(items: list[Any]) -> np.ndarray | None:
    """A cell of single words, or of single numbers, as one vector."""
    if not all(isinstance(item, np.ndarray) and item.size <= 1 for item in items):
        return None
    kinds = {item.dtype.kind for item in items if item.size}
    if kinds != {"U"} and not kinds <= set("biuf"):
        return None
    blank = "" if "U" in kinds else np.nan
    return np.array([item.item() if item.size else blank for item in items])


def join_samples(
    variables: list[Variable], n_labels: Collection[int], file: ArrayFile
) -> list[Variable]:
    """A cell with one vector or image for each label is one view; other long cells are none."""
    for name, members in by_cell(variables).items():
        shape = members[0].shape
        alike = all(v.shape == shape and not v.is_text for v in members)
        if alike and len(members) in n_labels and not any(size in n_labels for size in shape):
            whole = Variable(name, np.stack([dense(v.value).ravel() for v in members]))
            file.note(f"joined the cell {name!r} into one view, with a member per sample.")
            variables = [whole, *(v for v in variables if v.cell != name)]
        elif len(members) > MAX_VARIABLES / 2:
            file.note(f"set aside the {len(members):,} members of {name!r}.", doubtful=True)
            variables = [v for v in variables if v.cell != name]
    return variables


def split_stack(variable: Variable, sizes: Collection[int], file: ArrayFile) -> list[Variable]:
    """A pile of views or graphs as a cell, and images as rows. One of `sizes` counts samples."""
    if len(variable.shape) > 2 and not variable.is_text:
        variable = replace(variable, value=variable.value.squeeze())
    if len(shape := variable.shape) < 3 or variable.is_text:
        return [variable]
    axes = [axis for axis, size in enumerate(shape) if size in sizes]
    short, middle, *_ = sorted(shape)
    are_graphs = middle == max(shape) and (middle in sizes or not sizes)
    are_views = axes and short <= _MAX_STACKED_VIEWS and short not in sizes
    if len(shape) == 3 and short < middle and (are_graphs or are_views):
        file.note(f"split {variable} into {short} views along its shortest axis.")
        layers = enumerate(np.moveaxis(variable.value, shape.index(short), 0), 1)
        return [Variable(f"{variable.name}{i}", layer, variable.name) for i, layer in layers]
    if len(axes) != 1:
        return [variable]
    file.note(f"flattened {variable} to one row for each of {shape[axes[0]]:,} samples.")
    rows = np.moveaxis(variable.value, axes[0], 0).reshape(shape[axes[0]], -1)
    return [replace(variable, value=rows)]


def fill_entries(variables: list[Variable], file: ArrayFile) -> list[Variable]:
    """Lists of (row, column, value), and of linked pairs, become sparse matrices."""
    stated = file.options.samples_in if isinstance(file.options.samples_in, Mapping) else ()
    lists = {v: e for v in variables if v.name not in stated and (e := _entries(v)) is not None}
    sizes = {size for v in variables if v not in lists for size in v.shape}
    # With as many rows as something else, it is an ordinary table of few columns.
    lists = {v: entries for v, entries in lists.items() if len(entries) not in sizes}
    # With nothing to compare with, only their order tells entries from small whole numbers.
    ordered = ((np.diff(e[:, :2], axis=0) >= 0).all(axis=0).any() for e in lists.values())
    if not lists or not (sizes or all(ordered)):
        return variables
    last_rows = {int(entries[:, 0].max()) for entries in lists.values()}
    first = int(
        all(e[:, :2].min() > 0 for e in lists.values()) and (file.matlab or bool(sizes & last_rows))
    )
    filled = {}
    for variable, entries in lists.items():
        rows, columns = entries[:, :2].astype(np.int64).T - first
        are_links = entries.shape[1] == 2
        known = sizes or ([] if are_links else [max(last_rows) + 1 - first])
        shape = _shape_among(known, int(rows.max()) + 1, int(columns.max()) + 1)
        if shape is not None and (shape[0] == shape[1] or not are_links):
            check_shape(file.path, shape, n_stored=len(entries))
            values = np.ones(len(rows)) if are_links else entries[:, 2]
            matrix = sparse.csr_array((values, (rows, columns)), shape=shape)
            filled[variable] = replace(variable, value=matrix)
    if filled:
        file.note(
            f"read {names_of(filled)} as the rows, columns and any values of sparse matrices, "
            f"counted from {first}. To read one as it is stored: ",
            Option("samples_in", "rows", view="NAME"),
            ".",
            doubtful=not sizes or any(2 in v.shape for v in filled),
        )
    return [filled.get(v, v) for v in variables]


def _entries(variable: Variable) -> np.ndarray | None:
    """The table with a row per entry, if its first two columns name distinct cells."""
    if not variable.is_matrix or is_sparse(variable.value) or min(variable.shape) not in (2, 3):
        return None
    entries = variable.rows(max(variable.shape))
    if len(entries) < _MIN_ENTRIES or not all_rows(_starts_with_indices, entries):
        return None
    entries = dense(entries)
    places = pd.DataFrame(entries[:, :2])
    # Nearly every sample has entries, and some have several.
    is_listing = places.nunique().between(places.max() / 2, len(places) - 1).any()
    if not is_listing or places.duplicated().any():
        return None
    return entries.astype(np.result_type(entries.dtype, np.float32), copy=False)


def _starts_with_indices(rows: np.ndarray) -> bool:
    places = rows[:, :2]
    return bool(((places >= 0) & (places < 2.0**53) & (places == np.floor(places))).all())


def _shape_among(sizes: Iterable[int], n_rows: int, n_columns: int) -> tuple[int, int] | None:
    """The shape that gives a list of entries a side in common with the rest of the file."""
    for size in sorted(sizes, key=lambda size: (size not in (n_rows, n_columns), size)):
        rows_fit, columns_fit = (_MIN_LISTED_SHARE * size <= n <= size for n in (n_rows, n_columns))
        if rows_fit or columns_fit:
            return size if rows_fit else n_rows, size if columns_fit else n_columns
    return None
