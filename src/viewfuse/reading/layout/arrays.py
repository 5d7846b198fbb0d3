"""Find the samples and the views among the arrays of a MATLAB, NumPy, HDF5 or Zarr file.

The samples lie along the length that the matrices and the labels share. The views are the members
of a cell, or else every matrix of that length. Where two readings fit, the error names the option
that decides. Values are looked at a block of rows at a time, so matrices may stay on disk.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.blocks.stored import is_sparse
from viewfuse.errors import Message, Option
from viewfuse.reading.formats.array_values import (
    FIRST_ROWS,
    are_distinct,
    are_equal,
    blank_rows,
    bytes_to_load,
    raw_matrix,
)
from viewfuse.reading.layout import array_roles as roles
from viewfuse.reading.layout.array_roles import is_named_like_labels
from viewfuse.reading.layout.variables import (
    MAX_VARIABLES,
    ArrayFile,
    Variable,
    by_cell,
    fill_entries,
    flatten,
    join_samples,
    listed,
    names_of,
    split_stack,
)
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.reading.parts import Contents
from viewfuse.tables.vocabulary import names_ids, names_labels
from viewfuse.views.kinds import dense

_VIEWS_NAME = re.compile(r"(?i)xs?|data|fea(t|tures?)?s?|views?")
_SAMPLES_NAME = re.compile(r"(?i)(sample|cell|obs|patient|subject|barcode)s?_?(ids?|names?)?")
# Without labels, the views must hold this share of the numbers in the file's matrices.
_MIN_SHARE_IN_VIEWS = 0.9
# A loose matrix whose side is this close to the number of samples is a view that lost some.
_NEAR_MISS = 0.05
# In a shorter column, consecutive numbers may be chance.
_MIN_NUMBERED = 10
_SELECT = Option("select", "NAME")


def infer_layout(
    tree: Mapping[str, Any],
    path: Path,
    options: ReadOptions,
    *,
    matlab: bool = False,
    annotated: bool = False,
) -> Contents:
    """Find the views and labels among named arrays, lists (cells) and dicts (structs) of them.

    `matlab` and `annotated` are the customs of the format, which `ArrayFile` describes.
    """
    file = ArrayFile(path, options, matlab, annotated)
    variables = _unpack(flatten(tree, file), file)
    selected = [v for name in options.select or () for v in file.named(name, variables)]
    if unusable := [v for v in selected if v.is_text or len(v.shape) > 2]:
        raise file.error(f"{listed(unusable)} is not a table of numbers. Select another.")
    selected = list(dict.fromkeys(selected))
    choice = options.label_column
    stated = [] if choice is None or choice == "none" else file.named(choice, variables)
    free = [v for v in variables if v not in selected]
    classes = roles.possible_labels(free, file)
    n = _count_samples(selected or variables, variables, stated or classes, file)

    ids = roles.find_ids([v for v in free if v not in stated], n, file)
    groupings = {v: c for v, c in classes.items() if len(c) == n and v != ids}
    classes = _outside_views(groupings, free)
    for v in list(groupings)[:1] if not (classes or selected or choice) else ():
        doubt = f"{v} is taken for a view, but may hold known classes. If so, say "
        file.note(doubt, Option("label_column", v.name), ".", doubtful=True)
    rest = [v for v in variables if v not in (*classes, *stated, ids)]

    def views_without(mask: Collection[Variable]) -> list[Variable]:
        labelled = bool(classes or stated)
        return _choose_views([v for v in rest if v not in mask], n, file, labelled=labelled)

    masks = [m for m in roles.possible_masks(variables, n, file) if set(m.variables) <= set(free)]
    mask, observed = _find_mask(masks, views_without, selected, n, file)
    if options.mask not in (None, "none") and not mask and all(v.observed is None for v in rest):
        raise file.error(
            Option("mask", options.mask),
            " does not name a mask for its views. Name a 0/1 matrix of samples × views, or a "
            "cell with a 0/1 vector or a list of samples per view.",
        )
    own = views_without(mask)
    views = selected or own
    rest = [v for v in rest if v not in (*views, *mask)]
    _check_sizes(views, [] if selected else rest, n, file)

    labels: Any = roles.stated_labels(stated, n, file) if stated else None
    if choice is None:
        labels = roles.pick_labels({v: c for v, c in classes.items() if v not in mask}, views, file)
    # Views that were not selected still show which way round a square one lies.
    turned = _stored_in_columns([*own, *views], n, file)
    if guessed := [v for v in views if v in turned and file.stated_side(v) is None]:
        file.note(
            f"the samples are the columns of {names_of(guessed)}. ",
            Message("To change that: ", Option("samples_in", "rows"), "."),
            doubtful=not (classes or stated or ids),
        )
    features = roles.find_feature_names(views, rest, n, file)
    _note_strays([v for v in rest if v not in features.values()], views, n, file)
    # A matrix with nothing to lean on may yet be turned to fit the other files.
    is_alone = len(views) == 1 and labels is None and ids is None and not features and not mask
    matrices = [
        raw_matrix(
            view.name,
            view.value.T if view in turned else view.rows(n),
            path,
            row_names=ids and ids.value,
            column_names=features[view].value if view in features else None,
            observed=observed.get(view, view.observed),
            settled=not is_alone or view.observed is not None or bool(file.stated_side(view)),
        )
        for view in views
    ]
    if labels is not None and ids is not None:
        labels = pd.Series(labels, ids.value)
    return Contents(matrices, labels, file.notes, sum(bytes_to_load(v.value) for v in views))


def _unpack(variables: list[Variable], file: ArrayFile) -> list[Variable]:
    """Turn the other ways of storing views into plain matrices with every sample in them."""
    n_labels = {len(values) for values in roles.possible_labels(variables, file).values()}
    variables, options = join_samples(variables, n_labels, file), file.options
    if file.annotated and len(variables) > MAX_VARIABLES:
        names = {*(options.select or ()), options.label_column, options.mask}
        names.add(for_view(options.id_column, file.path.stem))
        wanted = [
            v
            for v in variables
            if v.name in names
            or (v.is_matrix and not options.select)
            or is_named_like_labels(v)
            or names_ids(v.word)
        ]
        file.note(f"set aside {len(variables) - len(wanted):,} arrays that no name points to.")
        variables = wanted
    if len(variables) > MAX_VARIABLES:
        raise file.error(
            f"it holds {len(variables):,} separate arrays, beyond the limit of {MAX_VARIABLES}. "
            "Save each view as one matrix with a row per sample."
        )
    sizes = n_labels or {size for v in variables if v.is_matrix for size in v.shape}
    variables = fill_entries([p for v in variables for p in split_stack(v, sizes, file)], file)
    return roles.spread_rows(variables, max(n_labels, default=None), file)


def _lengths(variable: Variable, file: ArrayFile) -> set[int]:
    """The numbers of samples that it may have."""
    side = file.stated_side(variable) if variable.is_matrix else None
    return set(variable.shape) - {1} if side is None else {variable.shape[side == "columns"]}


def _count_samples(
    candidates: Sequence[Variable],
    variables: Sequence[Variable],
    labels: Collection[Variable],
    file: ArrayFile,
) -> int:
    """The length that the `candidates` for views share with each other and with the labels."""
    tables = [v for v in candidates if v.is_matrix]
    # A one-hot matrix is no evidence for itself, nor for its number of classes.
    tables = [v for v in tables if v not in labels] or tables
    tables = tables or [v for v in candidates if len(v.shape) == 1]
    if not tables:
        holds = [f"It holds {listed(variables)}."] if variables else []
        advice = "there is no view in it. Save each as a matrix of numbers with a row per sample."
        raise file.error(" ".join([advice, *holds, *file.notes]))
    sizes = {size for v in tables for size in _lengths(v, file)}
    fitting = {size: {v for v in tables if size in _lengths(v, file)} for size in sizes}
    labelled = sizes & {max(v.shape) for v in labels}
    named = [v for v in labels if is_named_like_labels(v) or v.name == file.options.label_column]
    widest = {s for s in sizes if not any(fitting[s] < other for other in fitting.values())}
    cells = [set(members) for members in by_cell(tables).values()]
    enough = _MIN_SHARE_IN_VIEWS * sum(v.value.size for v in tables)
    # From the plainest evidence down. Each narrows the choice, unless it would leave nothing.
    for preferred in (
        {max(v.shape) for v in named},
        {max(v.shape) for v in named if names_labels(v.word, "plain")},
        {v.shape[0] for v in variables if len(v.shape) == 1 and _SAMPLES_NAME.fullmatch(v.word)},
        {s for s in sizes if any(cell <= fitting[s] for cell in cells)},
        widest | labelled,
        widest & labelled,
        {s for s in sizes if not labelled and sum(v.value.size for v in fitting[s]) >= enough},
    ):
        sizes = sizes & preferred or sizes

    involved = [v for v in tables if any(v in fitting[size] for size in sizes)]
    if any(fitting[size] != set(involved) for size in sizes):
        raise file.error(
            f"its matrices do not agree on the number of samples: {listed(involved)}. ",
            Message("Name the views of one set of samples with ", _SELECT),
            ", or correct the sizes.",
        )
    heights = {v.shape[0] for v in involved}
    if len(sizes) == 1:
        (n,) = sizes
        # Loose, tall tables of one width may be a training and a test set.
        is_plain = labelled or len(heights) == 1 or n >= min(heights) or len(cells) > 0
        if is_plain or any(file.stated_side(v) for v in involved):
            return n
    elif len(heights) == 1 and not labelled & sizes:
        n, width = involved[0].shape
        if len(involved) == 1:
            return n
        if not file.matlab or n > width:
            file.note(
                f"took the {n:,} rows of {names_of(involved)} as the samples, though the columns ",
                Message("would fit too. To change that: ", Option("samples_in", "columns"), "."),
                doubtful=file.matlab,
            )
            return n
    raise file.error(
        f"nothing shows whether the samples are the rows or the columns of {listed(involved)}. ",
        Message("Say which with ", Option("samples_in", "rows"), " or "),
        Message(Option("samples_in", "columns"), ", and name the views with ", _SELECT),
        " if some are none.",
    )


def _outside_views(
    classes: dict[Variable, np.ndarray], variables: Sequence[Variable]
) -> dict[Variable, np.ndarray]:
    """Without the groupings in a cell or series of views, which are views like the others.

    A vector there counts if the file has no other labels: to cluster on labels is the worse fault.
    """
    series = {v.series for v in variables if v.is_matrix and v not in classes}
    outside = [v for v in classes if v.series not in series or is_named_like_labels(v)]
    return {v: classes[v] for v in outside or [v for v in classes if v.is_vector]}


def _choose_views(
    variables: Sequence[Variable], n: int, file: ArrayFile, *, labelled: bool
) -> list[Variable]:
    """The views among the variables that are neither labels nor masks, in the file's order."""
    numeric = [v for v in variables if not v.is_text and len(v.shape) <= 2]
    fitting = [v for v in numeric if n in v.shape and not _numbers_samples(v, n)]
    if not labelled:
        # Several labels per sample look like any table of whole numbers, but must not be a view.
        fitting = [v for v in fitting if not (is_named_like_labels(v) and v.is_whole)] or fitting
    cells = by_cell(fitting).values()
    # Whatever lies beside a cell of views is something else; features may lie beside graphs.
    if tables := [c for c in cells if any(v.is_matrix and v.shape != (n, n) for v in c)]:
        distinct: list[list[Variable]] = []
        for cell in sorted(tables, key=len, reverse=True):
            if not all(_is_copy(v, [w for kept in distinct for w in kept], n) for v in cell):
                distinct.append(cell)
        best = [cell for cell in distinct if _VIEWS_NAME.fullmatch(cell[0].word)] or distinct
        if len(best) > 1 and not file.options.select:
            raise file.error(
                f"the cells {listed(repr(cell[0].cell) for cell in best)} could each hold the ",
                Message("views. Name one or more with ", Option("select", best[0][0].cell), "."),
            )
        return best[0]

    series = {v.series for v in fitting if v.is_matrix}
    views = [v for v in fitting if v.is_matrix or v.series in series] or fitting
    for view in [v for v in reversed(views) if v.cell is None]:
        others = [v for v in views if v is not view]
        # A matrix and its transpose can both be meant, as the links into and out of each sample.
        twins = [v for v in others if v.cell is not None or v.shape == view.shape]
        views = others if _is_copy(view, twins, n) else views
    return [v for v in views if not _is_concatenation(v, views, n)]


def _is_copy(variable: Variable, others: Sequence[Variable], n: int) -> bool:
    return any(are_equal(variable.rows(n), other.rows(n)) for other in others)


def _is_concatenation(view: Variable, views: Sequence[Variable], n: int) -> bool:
    """Whether it is the other views side by side in some order, as far as the first rows show."""
    parts = [v.rows(n) for v in views if v is not view]
    if len(parts) < 2 or view.rows(n).shape[1] != sum(part.shape[1] for part in parts):
        return False
    whole, *starts = (dense(values[:FIRST_ROWS]) for values in (view.rows(n), *parts))
    return bool((whole > 0).any()) and are_equal(np.sort(whole), np.sort(np.hstack(starts)))


def _numbers_samples(variable: Variable, n: int) -> bool:
    """Whether each column just numbers the samples, as stored random orders do."""
    rows = variable.rows(n)
    # A number that recurs at the start saves a pass over a table of counts.
    if is_sparse(rows) or n < _MIN_NUMBERED or not are_distinct(rows[:FIRST_ROWS][:, 0]):
        return False
    columns = (dense(rows[:, at : at + 1]).ravel() for at in range(rows.shape[1]))
    return variable.is_whole and all((np.diff(np.sort(column)) == 1).all() for column in columns)


def _find_mask(
    masks: Sequence[roles.Mask],
    views_without: Callable[[Collection[Variable]], list[Variable]],
    selected: list[Variable],
    n: int,
    file: ArrayFile,
) -> tuple[list[Variable], dict[Variable, np.ndarray]]:
    """The variables of the mask, and who has each view. A mask has a column for each view.

    It counts if the views' blank rows bear it out, or else if its name or the user says so.
    """
    choice = file.options.mask
    sure, unsure = [], []
    for mask in (m for m in masks if choice in (None, "none", m.name)):
        both = (views_without(mask.variables), selected)
        if views := next((some for some in both if len(some) == mask.marks.shape[1] > 1), None):
            blank = np.column_stack([blank_rows(view.rows(n)) for view in views])
            if (observed := mask.as_shown_by(blank)) is not None or choice == mask.name:
                sure.append((mask, views, mask.as_named if observed is None else observed))
            elif mask.could_hide_values(blank):
                unsure.append((mask, views, mask.as_named))
    if not sure and not unsure:
        return [], {}
    if choice == "none":
        return [v for mask, _, _ in sure + unsure for v in mask.variables], {}
    mask, views, observed = (sure or unsure)[0]
    if not sure and (len(unsure) > 1 or not mask.has_usual_name):
        raise file.error(
            f"{mask.name!r} may say which sample has which view, though the views have no gaps. ",
            Message("Apply it with ", Option("mask", mask.name), ", set it aside with "),
            Message(Option("mask", "none"), ", or name it among the views with ", _SELECT, "."),
        )
    file.note(
        f"{mask.name!r} says which sample has which view: {listed((~observed).sum(axis=0))} ",
        Message(f"samples lack {names_of(views)}. To ignore it: ", Option("mask", "none"), "."),
        doubtful=not sure,
    )
    return mask.variables, dict(zip(views, observed.T, strict=True))


def _check_sizes(
    views: Sequence[Variable], others: Sequence[Variable], n: int, file: ArrayFile
) -> None:
    """Refuse a view without the `n` samples, also one that was left among the `others` for it."""
    cells, series = {v.cell for v in views}, {v.series for v in views}
    meant = [
        v
        for v in others
        if v.is_matrix
        and v.cell in cells
        and (v.series in series or any(abs(s - n) <= max(1, _NEAR_MISS * n) for s in v.shape))
    ]
    for view in (v for v in (*views, *meant) if n not in _lengths(v, file)):
        side = file.stated_side(view)
        raise file.error(
            f"view {view} does not have the {n:,} samples of the others",
            f" in its {side}" if side else "",
            Message(". Correct it, or name the views to keep with ", _SELECT, "."),
        )


def _stored_in_columns(views: Sequence[Variable], n: int, file: ArrayFile) -> set[Variable]:
    """The views whose samples are columns. A square one lies the way that all the others do."""
    oblong = [v for v in views if v.is_matrix and v.shape != (n, n)]
    turned = {v for v in oblong if v.shape[0] != n}
    for square in (v for v in views if v.shape == (n, n)):
        peers = [v for v in oblong if v.cell == square.cell] or oblong
        side = file.stated_side(square)
        if side == "columns" or (side is None and peers and turned.issuperset(peers)):
            turned.add(square)
    return turned


def _note_strays(
    strays: Sequence[Variable], views: Sequence[Variable], n: int, file: ArrayFile
) -> None:
    fitting = [v for v in strays if v.is_matrix and n in v.shape]
    if copies := [v for v in fitting if _is_copy(v, views, n)]:
        file.note(f"set aside {names_of(copies)}: the same views are stored twice.")
    if strays := [v for v in strays if v not in copies]:
        # What could be a view, or labels of the wrong length, deserves a look.
        are_loose = all(view.cell is None for view in views)
        suspects = [v for v in strays if v in fitting or (are_loose and v.is_matrix)]
        suspects += [v for v in strays if is_named_like_labels(v) and not v.is_text]
        file.note(
            f"the views are {names_of(views) or 'not in this file'}; set aside {listed(strays)}. ",
            Message("To choose the views: ", _SELECT, "."),
            doubtful=bool(suspects) and not file.options.select,
        )
