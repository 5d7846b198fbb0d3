"""The finished cells, boiled down to one figure for each row and data set."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from reproduction.plan import SHORTCUTS, Cell
from reproduction.scores import METRICS
from reproduction.sets import Sets

_VALUES = [*METRICS, "own ACC", "seconds", "objective"]
_KEYS = ["column", "row", "dataset"]


class Results:
    """`points` has a line for each grid point, with means over its seeds.

    A row and data set is left out while any of its cells is undone, so that half a search is never
    shown as the whole. `failures` has the fits that were refused, and `shortened` the searches that
    were cut down.
    """

    def __init__(self, cells: Iterable[Cell], sets: Sets, *, full: bool = False) -> None:
        lines = [
            {
                **cell._asdict(),
                "point": str(cell.settings),
                **(sets.record(cell) or {"undone": True}),
            }
            for cell in cells
        ]
        fits = pd.DataFrame(lines, columns=[*Cell._fields, "point", *_VALUES, "error", "undone"])
        fits = fits[fits.groupby(_KEYS)["undone"].transform("count") == 0]
        tuned = fits[fits["column"] == "tuned"]
        searched = set(zip(tuned["row"], tuned["dataset"], strict=True))
        self.shortened = set() if full else searched & set(SHORTCUTS)
        self.failures = fits[fits["error"].notna()]
        means = dict.fromkeys(_VALUES, "mean") | {"settings": "first"}
        groups = fits[fits["error"].isna()].groupby([*_KEYS, "point"], sort=False)
        self.points = groups.agg(means).reset_index()

    @cached_property
    def best(self) -> pd.DataFrame:
        return self.points.sort_values("ACC", ascending=False, kind="stable").drop_duplicates(_KEYS)

    def table(self, column: str, value: str = "ACC") -> pd.DataFrame:
        """Rows by data sets, each at its grid point of the highest ACC."""
        lines = self.best[self.best["column"] == column]
        return lines.pivot(index="row", columns="dataset", values=value).astype(float)

    def curve(self, column: str, row: str, dataset: str, setting: str) -> pd.DataFrame:
        """The grid points of one row and data set, by the value of one setting."""
        lines = self.points[(self.points[_KEYS] == [column, row, dataset]).all(axis=1)]
        return lines.set_axis([settings[setting] for settings in lines["settings"]]).sort_index()
