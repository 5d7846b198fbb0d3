"""Which column holds the known classes, and one set of labels from several tables."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Message, Option, examples, warn
from viewfuse.tables.frame import has_default_index
from viewfuse.tables.notation import UNKNOWN
from viewfuse.tables.parsing import categories_of
from viewfuse.tables.table import Table
from viewfuse.tables.vocabulary import Place, names_labels


def are_classes(values: pd.Series) -> bool:
    """Whether these are words or whole numbers that recur."""
    return not has_fractions(values) and 0 < values.nunique() <= max(2, values.count() // 2)


def has_fractions(values: pd.Series) -> bool:
    """Whether some of these are numbers that are not whole."""
    return values.dtype.kind == "f" and bool((values.dropna().to_numpy() % 1 != 0).any())


class LabelChoice(NamedTuple):
    """The column of known classes, if one is clear, and all the columns that group the samples."""

    name: str | None
    groupings: list[str]


def label_among(columns: Mapping[str, pd.Series], place: Place = "obs") -> LabelChoice:
    """Choose among facts about samples, such as the `obs` of an AnnData.

    Batches and donors group samples too, so only a name can tell, and several such names must
    hold the same values. A name like "rna:celltype" counts only if none is without a prefix.

    >>> obs = {"batch": pd.Series([1, 1, 2, 2]), "cell_type": pd.Series(list("abab"))}
    >>> label_among(obs)
    LabelChoice(name='cell_type', groupings=['batch', 'cell_type'])
    """
    groupings = [
        name
        for name, column in columns.items()
        if column.dtype.kind != "f" and 1 < column.nunique() <= len(column) // 2
    ]
    usual = [name for name in groupings if names_labels(name, place)]
    usual = [name for name in usual if ":" not in name] or usual
    values = [columns[name].astype(object).sort_index() for name in usual]
    agree = bool(values) and all(values[0].equals(other) for other in values[1:])
    return LabelChoice(usual[0] if agree else None, groupings)


def label_columns(table: Table, *, loosely: bool = False) -> list[int]:
    """The columns whose name and few values mark them as known classes."""
    place: Place = "annotation" if loosely else "view"
    named = [at for at, name in enumerate(table.names or ()) if names_labels(name, place)]
    named = [at for at in named if table.header(at) not in table.kept]
    return [at for at in named if at in table.frame and holds_classes(table, at)]


def holds_classes(table: Table, column: int) -> bool:
    """Whether a column has words or whole numbers that recur."""
    return are_classes(pd.Series(categories_of(table, column)))


def column_as_labels(table: Table, column: int) -> Any:
    """A Series indexed by sample ID, or an array if the table has no IDs."""
    values = categories_of(table, column)
    if values.dtype == object:
        values[values == UNKNOWN] = None
    return values if table.ids is None else pd.Series(values, table.ids, dtype=values.dtype)


def labels_in(table: Table, wanted: str | None) -> Any:
    """The labels in a table that was given as labels."""
    columns = list(table.frame.columns)
    names = examples(map(table.called, columns), 12)
    if wanted is not None:
        if (column := table.find(wanted)) is None:
            raise InputError(f"{table.source} has no column {wanted!r}. Choose from: {names}.")
        return column_as_labels(table, column)
    if len(columns) == 1:
        return column_as_labels(table, columns[0])
    if len(table.frame) == 1 and table.names is None:
        return np.concatenate([categories_of(table, column) for column in columns])
    if not table.written_columns():
        flags = table.frame.to_numpy()
        if np.isin(flags, (0, 1)).all() and (flags.sum(axis=1) == 1).all():
            classes = np.array([table.called(column) for column in columns], dtype=object)
            values = classes[flags.argmax(axis=1)]
            return values if table.ids is None else pd.Series(values, table.ids, dtype=object)
    likely = label_columns(table) or label_columns(table, loosely=True)
    if len(likely) != 1:
        raise InputError(
            f"{table.source} has several columns that could be the labels: {names}. Choose one "
            "with ",
            Option("label_column", "NAME"),
            ".",
        )
    warn(guess_note(table, likely[0]))
    return column_as_labels(table, likely[0])


def guess_note(table: Table, column: int) -> str:
    """Say which column was taken for the labels."""
    return Message(
        f"{table.source}: took column {table.called(column)!r} for the known labels, which "
        "only score the result. To choose, say ",
        Option("label_column", "NAME"),
        ", or none.",
    )


class Labels(NamedTuple):
    """A Series indexed by sample ID, or an array in the order of the rows, and its file."""

    values: Any
    source: str | None = None
    asked_for: bool = True

    @property
    def ids(self) -> np.ndarray | None:
        if not isinstance(self.values, pd.Series) or has_default_index(self.values):
            return None
        return np.asarray(self.values.index.map(str), dtype=object)


def merged(stored: Sequence[tuple[str, Any]], *, asked_for: bool) -> Labels | None:
    """The labels that came with the views. Those with IDs fill each other's gaps."""
    if not stored:
        return None
    source, values = stored[0]
    for other, more in stored[1:]:
        if _disagree(values, more):
            warn(
                f"{source} and {other} hold different labels, so their rows may not be the same "
                "samples. Check their order and IDs. The labels of the first are used."
            )
        if isinstance(values, pd.Series) and isinstance(more, pd.Series):
            extra = more[~more.index.isin(values.index)]
            values = pd.concat([values, extra]) if len(extra) else values
    return Labels(values, source, asked_for)


def _disagree(first: Any, second: Any) -> bool:
    """Whether two sets of labels group the samples that both know in different ways."""
    one, other = pd.Series(first), pd.Series(second)
    if type(first) is not type(second) or not (one.index.is_unique and other.index.is_unique):
        return False
    both = pd.concat([one, other], axis=1, ignore_index=True).dropna()
    return not np.array_equal(pd.factorize(both[0])[0], pd.factorize(both[1])[0])
