"""Recognise the arrays that are not views: known classes, masks, and lists of names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks.stored import gather_rows, is_sparse
from viewfuse.errors import Message, Option
from viewfuse.reading.formats.array_values import all_rows, are_distinct, stored_cells
from viewfuse.reading.layout.variables import ArrayFile, Variable, by_cell, listed, names_of
from viewfuse.reading.options import for_view
from viewfuse.tables.vocabulary import names_ids, names_labels
from viewfuse.views.kinds import dense

# A matrix of more columns than this is not expanded to see whether it holds labels.
_MAX_CLASSES = 5_000
_MAX_MASKED_VIEWS = 100
_ABSENT_NAME = re.compile(r"(?i)miss|absent|lack")
_MASK_NAME = re.compile(
    rf"{_ABSENT_NAME.pattern}|mask|present|observed|avail|exist|index|indicator|^(ind|w|m|sn)\d*$"
)
# Complete data have fewer rows of zeros than this share.
_MAX_NATURAL_BLANKS = 0.02


def is_named_like_labels(variable: Variable) -> bool:
    return names_labels(variable.word, "array")


def possible_labels(variables: Sequence[Variable], file: ArrayFile) -> dict[Variable, np.ndarray]:
    """The variables that put samples into groups, with the group of each sample."""
    found = {}
    for v in variables:
        named, n = is_named_like_labels(v), max(v.shape)
        # Among the facts of an annotated file, a batch or a site forms groups just as classes do.
        if (named or not file.annotated) and (values := _decode(v, n)) is not None:
            if v.is_text or v.is_whole:
                most_classes = n - 1 if named else n // 2
            else:
                most_classes = int(n**0.5) if named else 0
            if 1 < pd.Series(values).nunique() <= most_classes:
                found[v] = values
    return found


def stated_labels(chosen: Sequence[Variable], n_samples: int, file: ArrayFile) -> np.ndarray:
    """The classes in the variable, or the cell of copies, that the user named."""
    decoded = [values for v in chosen if (values := _decode(v, n_samples)) is not None]
    if len(decoded) < len(chosen) or not _all_agree(decoded):
        raise file.error(
            f"{listed(chosen)} does not give one class to each of the {n_samples:,} samples. "
            "Name one vector or one-hot matrix with ",
            Option("label_column", "NAME"),
            ".",
        )
    return decoded[0]


def pick_labels(
    classes: Mapping[Variable, np.ndarray], views: Sequence[Variable], file: ArrayFile
) -> np.ndarray | None:
    """The known classes among several groupings: by their name, and else the only one."""
    if not classes:
        return None
    # A vector of 0 and 1 may just mark a training set.
    flags = [v for v, values in classes.items() if pd.Series(values).isin((0, 1)).all()]
    best = sorted(classes, key=lambda v: not v.is_vector)
    best = [v for v in best if is_named_like_labels(v)] or best
    best = [v for v in best if names_labels(v.word, "plain")] or best
    best = [v for v in best if v not in flags] or best
    first, option = best[0], Option("label_column", "NAME")
    if not _all_agree([classes[v] for v in best]):
        if file.annotated and all(len(v.shape) == 1 for v in best):
            file.note(f"none of {names_of(best)} was taken for the labels. To name one: ", option)
            return None
        raise file.error(
            f"{names_of(best)} could each be the known classes, and they differ. Choose one with ",
            Option("label_column", first.name),
            ", or give 'none' for no labels.",
        )
    rivals = [v for v in classes if not _all_agree([classes[first], classes[v]])]
    is_unsure = bool(rivals) or first in flags or any(v.series == first.series for v in views)
    file.note(
        f"{first} holds the known classes",
        f", and {names_of(rivals)} was set aside" if rivals else "",
        Message(". To change that: ", option, ", or 'none'."),
        doubtful=any(v.is_matrix for v in rivals)
        or (is_unsure and not is_named_like_labels(first)),
    )
    return classes[first]


def _decode(variable: Variable, n_samples: int) -> np.ndarray | None:
    """One value per sample, from a vector, copies of one side by side, or a one-hot matrix."""
    if n_samples not in variable.shape or len(variable.shape) > 2:
        return None
    rows = variable.rows(n_samples)
    if rows.shape[1] > min(n_samples - 1, _MAX_CLASSES):
        return None
    if is_sparse(rows) and rows.size > n_samples:
        return None
    if variable.is_vector or (all_rows(_columns_agree, rows) and variable.is_whole):
        vector = dense(rows[:, :1]).ravel()
        if variable.is_text:
            return np.array([word.strip() or None for word in vector.tolist()], dtype=object)
        # Widened, because arithmetic on 8-bit labels overflows.
        is_complete = variable.is_whole and (np.abs(vector) < 2.0**63).all()
        return vector.astype(np.int64 if is_complete else np.float64)
    if not any(all_rows(partial(_is_one_hot, off=off), rows) for off in (0, -1)):
        return None
    classes = gather_rows(lambda block: (block == 1) @ np.arange(1, block.shape[1] + 1), rows)
    if classes.all():
        return classes
    # With unmarked rows it could as well be a table of rare events.
    return np.where(classes, classes, np.nan) if is_named_like_labels(variable) else None


def _columns_agree(rows: Any) -> bool:
    return not sparse.issparse(rows) and bool((rows == rows[:, :1]).all())


def _is_one_hot(rows: Any, off: int) -> bool:
    """Whether each row has a 1 in one column at most, and `off` in the others."""
    return bool(np.isin(stored_cells(rows), (off, 1)).all() and (rows == 1).sum(axis=1).max() <= 1)


def _all_agree(labellings: Sequence[np.ndarray]) -> bool:
    """Whether they make the same groups, whatever the groups are called."""
    codes = [pd.factorize(values)[0] for values in labellings]
    return all(np.array_equal(codes[0], other) for other in codes[1:])


class Mask(NamedTuple):
    """A table of samples × views, and the variables that it was read from."""

    name: str
    marks: np.ndarray
    variables: list[Variable]

    @property
    def has_usual_name(self) -> bool:
        return bool(_MASK_NAME.search(self.variables[0].word))

    @property
    def as_named(self) -> np.ndarray:
        """A mark means present, unless the name says absent and that leaves every sample a view."""
        means_absent = _ABSENT_NAME.search(self.name) and not self.marks.all(axis=1).any()
        return ~self.marks if means_absent else self.marks

    def as_shown_by(self, blank: np.ndarray) -> np.ndarray | None:
        """Who has which view, if the rows that it marks, or those that it does not, are blank."""
        fitting = (m for m in (self.marks, ~self.marks) if m.any(axis=0).all() and blank[~m].all())
        return next(fitting, None)

    def could_hide_values(self, blank: np.ndarray) -> bool:
        """Benchmarks hide views of complete data. Every sample keeps one, and some keep all."""
        kept = self.as_named.mean(axis=1)
        return bool(0 < kept.min() < kept.max() == 1 and blank.mean() < _MAX_NATURAL_BLANKS)


def possible_masks(variables: Sequence[Variable], n: int, file: ArrayFile) -> Iterator[Mask]:
    """Every narrow 0/1 matrix, and every cell or series of 0/1 vectors or of lists of samples."""
    most_views = min(len(variables), _MAX_MASKED_VIEWS)
    series: dict[str, list[Variable]] = {}
    for v in variables:
        series.setdefault(v.series, []).append(v)
        # The masks in a cell are alternatives, such as folds, of which the user may name one.
        is_eligible = v.is_matrix and (v.cell is None or v.name == file.options.mask)
        if is_eligible and _is_binary(v, n, most_views):
            yield Mask(v.name, dense(v.rows(n)[:] == 1), [v])
    for name, members in series.items():
        if 1 < len(members) <= most_views and all(v.is_vector for v in members):
            if all(_is_binary(v, n, 1) for v in members):
                yield Mask(name, np.hstack([dense(v.rows(n)) == 1 for v in members]), members)
            elif positions := _positions(members, n, file):
                marks = np.column_stack([np.isin(np.arange(n), rows) for rows in positions])
                yield Mask(name, marks, members)


def _is_binary(variable: Variable, n_samples: int, most_columns: int) -> bool:
    if variable.is_text or n_samples not in variable.shape:
        return False
    rows = variable.rows(n_samples)
    return rows.shape[1] <= most_columns and all_rows(
        lambda block: np.isin(stored_cells(block), (0, 1)).all(), rows
    )


def _positions(lists: Sequence[Variable], n: int | None, file: ArrayFile) -> list[np.ndarray]:
    """Lists of sample numbers, counted from 0; nothing if that is not what they are."""
    vectors = [dense(v.value).ravel() for v in lists if v.is_vector and v.is_whole]
    if len(vectors) < len(lists) or not all(map(are_distinct, vectors)):
        return []
    numbers = np.concatenate(vectors)
    first = int(numbers.min() > 0 and (file.matlab or numbers.max() == n))
    fits = numbers.min() >= 0 and numbers.max() - first < (n or len(numbers))
    return [vector.astype(np.int64) - first for vector in vectors] if fits else []


def spread_rows(variables: list[Variable], n_labels: int | None, file: ArrayFile) -> list[Variable]:
    """Give every sample a row, in views of different lengths beside lists of their samples."""
    for views, lists in permutations(by_cell(variables).values(), 2):
        if len(views) != len(lists) or file.options.mask not in (None, lists[0].cell):
            continue
        if not (positions := _positions(lists, n_labels, file)):
            continue
        n_samples = n_labels or max(int(rows.max()) + 1 for rows in positions)
        pairs = list(zip(views, positions, strict=True))
        fit = all(view.is_matrix and len(rows) in view.shape for view, rows in pairs)
        if fit and any(len(rows) < n_samples for rows in positions):
            file.note(
                f"{lists[0].cell!r} lists the samples that each view of {views[0].cell!r} holds. ",
                Message("To ignore it: ", Option("mask", "none"), "."),
            )
            spread = {view: _spread(view, rows, n_samples) for view, rows in pairs}
            return [spread.get(v, v) for v in variables if v not in lists]
    return variables


def _spread(view: Variable, rows: np.ndarray, n_samples: int) -> Variable:
    source = np.full(n_samples, -1)
    source[rows] = np.arange(len(rows))
    values = view.rows(len(rows))
    values = sparse.csr_array(values) if sparse.issparse(values) else values
    return replace(view, value=values[source], observed=source >= 0)


def find_ids(variables: Sequence[Variable], n_samples: int, file: ArrayFile) -> Variable | None:
    """The list that the user names, or the one of distinct words or of numbers named like IDs."""
    choice = for_view(file.options.id_column, file.path.stem)
    lists = [v for v in variables if v.shape == (n_samples,)]
    if choice == "none" or not lists:
        return None
    if stated := [v for v in lists if v.name == choice]:
        return stated[0]
    if choice is not None:
        # It is no error, because the option may be meant for a table that is read with this file.
        file.note(f"there is no list of IDs called {choice!r}.", doubtful=True)
    named = [v for v in lists if names_ids(v.word) and not is_named_like_labels(v)]
    distinct = [v for v in lists if (v.is_text or v.is_whole) and are_distinct(v.value)]
    if file.annotated and len(named) == 1 and not are_distinct(named[0].value):
        if file.options.duplicates is not None:
            return named[0]
        file.note(
            f"{named[0]} repeats values, so it is not taken for the sample IDs. ",
            Message("To take it: ", Option("duplicates", "first"), "."),
            doubtful=True,
        )
    found = [v for v in distinct if v in named] or [v for v in distinct if v.is_text]
    if len(found) != 1:
        return None
    option = Option("id_column", "NAME")
    file.note(f"{found[0]} holds the sample IDs. To change that: ", option, ", or 'none'.")
    return found[0]


def find_feature_names(
    views: Sequence[Variable], others: Sequence[Variable], n_samples: int, file: ArrayFile
) -> dict[Variable, Variable]:
    """Lists of words that are as long as exactly one view is wide."""
    widths = [view.rows(n_samples).shape[1] for view in views]
    lists = [v for v in others if v.is_text and not names_labels(v.name, "part")]
    found = {}
    for view, width in zip(views, widths, strict=True):
        words = [v for v in lists if v.shape == (width,) and len(set(v.value)) == width]
        if len(words) == 1 and widths.count(width) == 1 and width not in (n_samples, len(views)):
            found[view] = words[0]
            file.note(f"{words[0].name!r} names the features of {view.name!r}.")
    return found
