"""Several views of the same samples."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.blocks.stored import any_stored
from viewfuse.errors import InputError, examples, warn
from viewfuse.tables.column_kinds import counted
from viewfuse.tables.frame import has_default_index, has_row_numbers, id_strings
from viewfuse.tables.frame_ids import split_frames
from viewfuse.tables.labels import Labels, merged
from viewfuse.tables.text import n_terms
from viewfuse.views.align import align
from viewfuse.views.declared_kinds import check_kinds, split_kinds
from viewfuse.views.positions import SECTION, TissueImage, matched_positions, overlap_of_sections
from viewfuse.views.view import View, as_pandas, make_view, title_of, with_column_kinds


class Views:
    """Several views of the same samples, with their rows matched.

    Parameters
    ----------
    views : list or dict of arrays, sparse matrices, data frames or AnnData
        Samples are rows. Views with sample IDs (a frame's index) are matched by ID, others by
        position. A row of NaN means that the sample lacks that view.
    labels : array-like or Series, optional
        Known classes, for scoring only: no method looks at them. A Series is matched by ID.
        By default, a column of the frames that is headed `label`, `class` or the like.
    join : {"union", "intersection"}, default="union"
        Whether to keep the samples that are in any view, or only those in every view.
    kinds : dict, optional
        Overrides the inferred kind of the named views or columns, for example
        ``{"cites": "graph", "postcode": "categorical"}``. See docs/tables.md.
    text_columns : "all", "none" or list of str, optional
        The text columns of frames that count beside their numbers. By default, categories and
        prose count unless they seem to annotate the measurements. See docs/tables.md.

    Attributes
    ----------
    names : list of str
    sample_ids : ndarray of shape (n_samples,)
        Text, or the row numbers if no view had IDs.
    n_samples : int
    labels : ndarray of shape (n_samples,) or None
        An unknown label is None or NaN.
    metadata : DataFrame or None
        Facts about the samples that `read` found inside the files, a row for each sample. No
        method looks at them.
    positions : DataFrame or None
        Where each sample lies: `x`, `y`, perhaps `z`, and any `section`. They shape the clusters
        only if they are given to `fit`.
    images : dict
        The picture that `read` found of each section, by its name, or by None if there is only one.
    observed : ndarray of bool, shape (n_samples, n_views)
    notes : list of str
        What was guessed, set aside or left unmatched on the way in.

    Examples
    --------
    ``data["a"]`` is one view's matrix, and ``data[rows]`` selects samples:

    >>> data = Views({"a": np.ones((6, 2)), "b": np.ones((6, 3))})
    >>> data["b"].shape, data[:4].n_samples
    ((6, 3), 4)
    """

    # Whether the views came as a bare list, so that their names say nothing.
    _is_list = False
    metadata: pd.DataFrame | None = None
    positions: pd.DataFrame | None = None

    def __init__(
        self,
        views: Mapping[Any, Any] | Sequence[Any],
        *,
        labels: Any = None,
        join: str = "union",
        kinds: Mapping[str, str] | None = None,
        text_columns: str | Sequence[str] | None = None,
    ) -> None:
        wanted = [text_columns] if isinstance(text_columns, str) else text_columns or None
        self._build(views, labels, join, kinds or {}, text_columns=wanted)
        check_text_columns(self.views, wanted)

    @classmethod
    def for_fitted(cls, views: Any, features: Collection[str]) -> "Views":
        """New samples for a model. The columns that it has as `features` stay features."""
        data = cls.__new__(cls)
        data._build(views, None, "union", {}, features, features or None)
        return data

    def _build(
        self,
        views: Any,
        labels: Any,
        join: str,
        kinds: Mapping[str, str],
        features: Collection[str] = (),
        text_columns: Collection[str] | None = None,
    ) -> None:
        made, classes = _make_views(views, kinds, features, text_columns)
        self._is_list = not isinstance(views, Mapping) and not isinstance(views[0], View)
        try:
            aligned, self.sample_ids, overlap = align(made, join)
        except InputError as error:
            # For files, `read` adds the options that help.
            columns = dict.fromkeys(v.id_column for v in made if v.id_column and not v.source)
            if not columns:
                raise
            raise InputError(
                error.message,
                f" The IDs were taken from the column(s) {examples(columns)}. If these hold "
                "no IDs, drop them, or store their numbers as floats.",
            ) from None
        self.views: tuple[View, ...] = tuple(aligned)
        self.notes: list[str] = [*(note for view in made for note in view.notes), *overlap]
        self.labels: np.ndarray | None = None
        self.images: dict[str | None, TissueImage] = {}
        if labels is not None:
            items = views.values() if isinstance(views, Mapping) else views
            self.labels = self._match_labels(self._keyed_labels(labels, list(items), made))
        elif classes is not None:
            # As with files, labels that were not asked for are left out if they do not fit.
            with suppress(InputError):
                self.labels = self._match_labels(classes.values)
        for note in self.notes:
            warn(note)

    @property
    def names(self) -> list[str]:
        return [view.name for view in self.views]

    @property
    def n_samples(self) -> int:
        return len(self.sample_ids)

    @property
    def has_ids(self) -> bool:
        """Whether `sample_ids` came with the data, rather than being row numbers."""
        return self.sample_ids.dtype == object

    @property
    def is_stored(self) -> bool:
        """Whether some view is on disk or on a cluster. ``data[rows]`` then loads those rows."""
        return any_stored([view.values for view in self.views])

    @property
    def has_names(self) -> bool:
        """Whether `names` came with the data, rather than numbering a list."""
        return not self._is_list

    @property
    def observed(self) -> np.ndarray:
        # With each column in one piece, questions about whole rows are many times faster.
        return np.array([view.observed for view in self.views]).T

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the views side by side."""
        return self.n_samples, sum(view.n_features for view in self.views)

    def with_labels(self, labels: Any) -> "Views":
        """The same views with other labels."""
        other = copy(self)
        other.labels = None if labels is None else self._match_labels(labels)
        return other

    def with_positions(self, positions: Any) -> "Views":
        """The same views at other positions, which are matched as covariates are."""
        other = copy(self)
        other.positions = None
        if positions is None:
            return other
        places, known = matched_positions(positions, self.sample_ids), self.positions
        # The bare array of `obsm` leaves out the sections that `obs` names.
        if known is not None and places.equals(known.drop(columns=SECTION, errors="ignore")):
            places = known
        facts = [] if self.metadata is None else [self.metadata]
        if overlap := overlap_of_sections(places, facts):
            warn(f"{overlap.sign} Give the positions a column {SECTION!r}.")
        other.positions = places
        return other

    def with_views(self, views: Iterable[View]) -> "Views":
        """The same samples with other views, whose rows are already in this order."""
        other = copy(self)
        other.views = tuple(replace(view, sample_ids=self.sample_ids) for view in views)
        return other

    def take(self, rows: np.ndarray, *, load: bool = False) -> "Views":
        """The samples in these rows. Stored views stay where they are, unless `load` is set."""
        part = copy(self)
        part.sample_ids = self.sample_ids[rows]
        part.views = tuple(view.take(rows, load=load) for view in self.views)
        part.labels = None if self.labels is None else self.labels[rows]
        part.metadata = None if self.metadata is None else self.metadata.iloc[rows]
        part.positions = None if self.positions is None else self.positions.iloc[rows]
        return part

    def __len__(self) -> int:
        return self.n_samples

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self.names:
                raise KeyError(f"There is no view {key!r}. Choose from: {', '.join(self.names)}.")
            return self.views[self.names.index(key)].values
        # scikit-learn's splitters ask for data[rows, ...].
        if isinstance(key, tuple):
            if len(key) != 2 or not (key[1] is Ellipsis or key[1] == slice(None)):
                raise IndexError("Views selects samples only: use data[rows] or data['name'].")
            key = key[0]
        return self.take(np.atleast_1d(np.arange(self.n_samples)[key]), load=True)

    def __repr__(self) -> str:
        views = ", ".join(f"{view.name}: {view.n_features:,} {view.kind}" for view in self.views)
        return f"Views({self.n_samples:,} samples; {views})"

    def _keyed_labels(self, labels: Any, items: list[Any], made: list[View]) -> Any:
        """Give labels without IDs those of the view whose rows they follow."""
        is_series = isinstance(labels, pd.Series)
        if np.ndim(labels) != 1 or (is_series and not has_row_numbers(labels)):
            return labels
        for item, view in zip(items, made, strict=True):
            if is_series and isinstance(item, pd.DataFrame) and has_row_numbers(item):
                follows = item.index.equals(labels.index)
            else:
                follows = not is_series and len(labels) == len(view.observed) == self.n_samples
            if follows and view.sample_ids is not None:
                orders = (v.sample_ids for v in made if v.sample_ids is not None)
                if not all(np.array_equal(ids, view.sample_ids) for ids in orders):
                    self.notes.append(
                        f"The labels have no sample IDs, so they follow the rows of {view.name!r}."
                    )
                return pd.Series(np.asarray(labels), view.sample_ids)
        return labels

    def _match_labels(self, labels: Any) -> np.ndarray:
        if isinstance(labels, pd.Series) and self.has_ids:
            ids = pd.Index(id_strings(labels.index, "The labels"), dtype=object)
            rows = ids.get_indexer(self.sample_ids) if ids.is_unique else None
            if rows is None:
                repeated = examples(ids[ids.duplicated()])
                raise InputError(f"The labels repeat sample IDs: {repeated}. Keep one row each.")
            # Row numbers from 0 overlap IDs from 1, but only by accident.
            if (rows >= 0).all() or ((rows >= 0).any() and not has_default_index(labels)):
                values = labels.to_numpy()[rows]
                return values if (rows >= 0).all() else np.where(rows >= 0, values, np.array(None))
            if not has_default_index(labels):
                raise InputError(
                    f"The labels have no sample ID in common with the views: {examples(ids)} "
                    f"against {examples(self.sample_ids)}. Spell the IDs the same way."
                )
        elif isinstance(labels, pd.Series) and not np.array_equal(labels.index, self.sample_ids):
            warn("The views have no sample IDs, so the labels are matched by position.")
        values = np.asarray(labels)
        if values.shape != (self.n_samples,):
            raise InputError(
                f"The labels have shape {values.shape} but there are {self.n_samples:,} samples. "
                "Give one label per sample, or give them sample IDs to be matched by."
            )
        return values


def check_text_columns(views: Sequence[View], wanted: Collection[str] | None) -> None:
    """Warn of columns that were asked for in vain, as happens if one is misspelled."""
    used = {column.header for view in views for column in view.encoding}
    if unused := sorted(set(wanted or ()) - {"all", "none", *used}):
        warn(
            f"No view counts the text column(s) {examples(unused)}. Check the spelling, and that "
            "they hold text and are not taken for IDs or labels."
        )


def default_names(count: int) -> list[str]:
    """The names of views that came without any."""
    return [f"view{number}" for number in range(1, count + 1)]


def _headers(table: Any) -> list[str]:
    """The names of the columns of a view, a frame or an AnnData."""
    if not isinstance(table, View):
        return list(map(str, getattr(table, "columns", getattr(table, "var_names", ()))))
    names = () if table.feature_names is None else table.feature_names
    n_numbers = table.n_features - n_terms(table.encoding)
    return [*map(str, names[:n_numbers]), *(() if table.text is None else table.text)]


def _make_views(
    views: Any,
    kinds: Mapping[str, str],
    features: Collection[str],
    text_columns: Collection[str] | None,
) -> tuple[list[View], Labels | None]:
    """The views, and the labels that came in a column of the frames among them."""
    if isinstance(views, Mapping):
        names, items = [str(name) for name in views], list(views.values())
    elif isinstance(views, list | tuple):
        items = list(views)
        pairs = zip(items, default_names(len(items)), strict=True)
        names = [item.name if isinstance(item, View) else name for item, name in pairs]
    else:
        raise InputError(f"Views takes a list or dict of tables, not a {type(views).__name__}.")
    if not items:
        raise InputError("There are no views. Give at least one table.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two views are called {repeated[0]!r}. Give them different names.")

    tables = dict(zip(names, map(as_pandas, items), strict=True))
    frames = {name: item for name, item in tables.items() if isinstance(item, pd.DataFrame)}
    if kinds:
        check_kinds(kinds, names, dict.fromkeys(chain(*map(_headers, tables.values()))))
    kinds, column_kinds = split_kinds(kinds, names)
    made = {}
    for name, item in tables.items():
        if isinstance(item, View):
            view = with_column_kinds(item, column_kinds)
            made[name] = replace(view, name=name, kind=kinds.get(name, view.kind))
        elif name not in frames:
            made[name] = make_view(name, item, kind=kinds.get(name), column_kinds=column_kinds)
    known = [view.sample_ids for view in made.values() if view.sample_ids is not None]
    titled = {title_of(name): frames[name] for name in frames}
    split = split_frames(titled, known, features, counted(column_kinds))
    made |= {
        name: make_view(
            name,
            split[title_of(name)],
            kind=kinds.get(name),
            text_columns=text_columns,
            column_kinds=column_kinds,
        )
        for name in frames
    }
    # The same column in every frame is one set of labels; different columns are rivals.
    headers = {header.casefold() for part in split.values() for header in part.labels}
    columns = [(title, values) for title in split for values in split[title].labels.values()]
    classes = merged(columns, asked_for=False) if len(headers) == 1 else None
    return [made[name] for name in names], classes
