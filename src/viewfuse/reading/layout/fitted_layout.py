"""Read new samples as the fitted ones were read, on evidence that a few samples do not give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from viewfuse.errors import InputError
from viewfuse.reading.found import Found
from viewfuse.reading.layout.feature_names import feature_names
from viewfuse.reading.layout.media_columns import EmbedRequest
from viewfuse.reading.layout.sample_columns import sample_columns
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.tables.table import Table
from viewfuse.views import View, Views
from viewfuse.views.declared_kinds import split_kinds
from viewfuse.views.embedding import Encoder
from viewfuse.views.kinds import ASSAY_COLUMNS
from viewfuse.views.view import join_columns

# An axis holds the features if it has this share of the names of a fitted view.
_COVERED = 0.5


class FittedView(Protocol):
    """What a fit remembers of a view."""

    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def n_features(self) -> int: ...
    @property
    def feature_names(self) -> np.ndarray | None: ...
    @property
    def encoder(self) -> Encoder | None: ...


def inferred_in(data: Views, kinds: Mapping[str, str] | None = None) -> dict[str, Any]:
    """What a model keeps of a reading with these `kinds`, as the keywords of `FittedLayout`."""
    # The model's own encoding stands for the kinds of text, which a few samples may not bear out.
    encoded = {column.header for view in data.views for column in view.encoding}
    declared = {
        h: kind for h, kind in split_kinds(kinds, data.names)[1].items() if h not in encoded
    }
    return ({"column_kinds": declared} if declared else {}) | {
        "turned": {view.name: view.turned for view in data.views if view.turned is not None},
        "id_columns": sorted({view.id_column for view in data.views if view.id_column}),
    }


@dataclass(frozen=True)
class FittedLayout:
    """The fitted views, which files had samples in columns, the IDs' headers and declared kinds."""

    views: Sequence[FittedView] = ()
    turned: Mapping[str, bool] = field(default_factory=dict)
    id_columns: Sequence[str] = ()
    column_kinds: Mapping[str, str] = field(default_factory=dict)

    def request(self, options: ReadOptions) -> EmbedRequest:
        """Which texts and pictures are to be encoded."""
        encoders = [view.encoder for view in self.views if view.encoder]
        return EmbedRequest(options, encoders if self.views else None)

    def id_column(self, table: Table) -> str | None:
        """The column of a table that held the IDs in the fit."""
        names = (table.names or ()) if table.ids is None else ()
        return next((name for name in self.id_columns if name in names), None)

    def with_zeros(self, view: View) -> View:
        """Add the fitted features that a table of mutations or taxa omits, since they are zeros."""
        have = pd.Index(view.feature_names)
        named = [fitted for fitted in self.views if fitted.feature_names is not None]
        alike = [fitted for fitted in named if have.isin(fitted.feature_names).mean() >= _COVERED]
        # A table of expression has the genes of a list of mutations too, but is not sparse. The
        # kind of a small panel does not tell.
        own = (
            [fitted for fitted in named if fitted.name == view.name]
            or [fitted for fitted in alike if view.turned or fitted.kind == "sparse"]
            or [fitted for fitted in alike if fitted.n_features < ASSAY_COLUMNS]
        )
        if len(own) != 1:
            return view
        absent = pd.Index(own[0].feature_names).difference(have)
        zeros = np.zeros((len(view.observed), len(absent)), view.values.dtype)
        zeros[~view.observed] = np.nan
        names = have.append(absent).to_numpy(dtype=object)
        return replace(view, values=join_columns(view.values, zeros), feature_names=names)

    def recognise(self, found: Found, options: ReadOptions) -> Found:
        """Say where the samples are in each part that can be told to be a fitted view."""
        if not self.views:
            return found
        parts, unasked = [], set(found.unasked)
        for part in found.parts:
            if isinstance(part, Table):
                part, is_fitted = self._recognised(part)
                unasked -= {part.name} if is_fitted else set()
            elif not isinstance(part, View) and not for_view(options.samples_in, part.name):
                names = part.row_names, part.column_names
                if (turn := self._turn(part.name, *names, part.values.shape)) is not None:
                    part = found.view_of(part.turned() if turn else part, turned=turn)
            parts.append(part)
        return replace(found, parts=tuple(parts), unasked=frozenset(unasked))

    def _recognised(self, table: Table) -> tuple[Table, bool]:
        """The table with its orientation, and whether it has the features of a fitted view."""
        rows = feature_names(table)
        # The fit may have named the features by their accessions.
        for names in (table.ids, *table.aliases):
            if self._covered(names) > max(self._covered(rows), _COVERED):
                rows, table = names, replace(table, ids=names, ids_are_final=True)
        shape = table.n_rows, int(sample_columns(table).keep.sum())
        if (turn := self._turn(table.name, rows, table.headers(), shape)) is None:
            return table, False
        table = replace(table, samples_in=table.samples_in or ("columns" if turn else "rows"))
        return table, self._covered(rows if turn else table.headers()) >= _COVERED

    def _covered(self, names: Any) -> float:
        """The largest share of a fitted table's features that these names include."""
        have = set(() if names is None else names)
        lists = [v.feature_names for v in self.views if v.kind != "graph"]
        wanted = [set(some) for some in lists if some is not None]
        return max((len(have & some) / len(some) for some in wanted), default=0.0)

    def _turn(self, name: str, rows: Any, columns: Any, shape: tuple[int, int]) -> bool | None:
        down, across = (self._covered(names) >= _COVERED for names in (rows, columns))
        if down != across:
            return down
        own = [view for view in self.views if view.name == name] or self.views
        # As in the fit, if the features are then as many as they were.
        fitting = {
            turn
            for view in own
            if (turn := self.turned.get(view.name)) is not None
            if shape[not turn] == view.n_features
        }
        return fitting.pop() if len(fitting) == 1 else None

    def check(self, data: Views, samples_in: str | Mapping[str, str] | None) -> None:
        """Without the fitted features' names, only its shape shows how a view lies."""
        tables = [view for view in self.views if view.kind != "graph"]
        known = {name for t in tables if t.feature_names is not None for name in t.feature_names}
        side_by_side = sum(view.n_features for view in self.views)
        for view in data.views:
            named = view.feature_names is not None and not known.isdisjoint(view.feature_names)
            if named or view.encoder or for_view(samples_in, view.name):
                continue
            own = [other for other in self.views if other.name == view.name] or self.views
            widths = {other.n_features for other in own if other.kind != "graph"}
            if not (heights := widths & {len(data), int(view.observed.sum())}):
                continue
            if view.n_features not in {side_by_side, *(other.n_features for other in own)}:
                side = "rows" if view.turned else "columns"
                raise InputError(
                    f"{view.title} was read as {max(heights):,} samples of {view.n_features:,} "
                    f"features, but the fit had {max(heights):,} features. If samples are {side}, "
                    f"say `--samples-in {side}`. Otherwise give the features that the fit had."
                )
            as_before = {self.turned.get(v.name) for v in own if v.n_features == view.n_features}
            if view.n_features in heights - {1} and as_before != {bool(view.turned)}:
                raise InputError(
                    f"{view.title} has {view.n_features:,} rows and as many columns, and no names "
                    "show which are the fitted features. Say where the samples are with "
                    "`--samples-in rows` or `--samples-in columns`."
                )
