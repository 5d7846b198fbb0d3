"""The finished cells, boiled down to one figure for each row and data set."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd
from scipy import stats

from reproduction.fit import METRICS
from reproduction.plan import SHORTCUTS, Cell
from reproduction.store import Store

_VALUES = [*METRICS, "own ACC", "seconds", "objective"]
_KEYS = ["column", "row", "dataset"]


class Results:
    """`points` has a line for each grid point, with means over its seeds.

    A row and data set is left out while any of its cells is undone, so that half a search is never
    shown as the whole. `failures` has the fits that were refused, and `shortened` the searches that
    were cut down.
    """

    def __init__(self, cells: Iterable[Cell], store: Store, *, full: bool = False) -> None:
        lines = [
            {**cell._asdict(), "point": str(cell.settings), **(store.get(cell) or {"undone": True})}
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
    def _best(self) -> pd.DataFrame:
        return self.points.sort_values("ACC", ascending=False, kind="stable").drop_duplicates(_KEYS)

    def table(self, column: str, value: str = "ACC") -> pd.DataFrame:
        """Rows by data sets, each at its grid point of the highest ACC."""
        lines = self._best[self._best["column"] == column]
        return lines.pivot(index="row", columns="dataset", values=value).astype(float)

    def curve(self, column: str, row: str, dataset: str, setting: str) -> pd.DataFrame:
        """The grid points of one row and data set, by the value of one setting."""
        lines = self.points[(self.points[_KEYS] == [column, row, dataset]).all(axis=1)]
        return lines.set_axis([settings[setting] for settings in lines["settings"]]).sort_index()


def ranking(table: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Mean ACC, mean rank, and a two-sided Wilcoxon signed-rank test against `reference`.

    Only the data sets (columns) on which every method has a figure count.
    """
    table = table.dropna(how="all").dropna(axis=1).round(2)
    found = pd.DataFrame({"mean": table.mean(axis=1)})
    found["rank"] = table.rank(ascending=False).mean(axis=1)
    found["sets"] = table.shape[1]
    found["wins"] = found["p"] = found["holm"] = float("nan")
    if reference in table.index and table.shape[1] > 1:
        gaps = (table - table.loc[reference]).drop(reference).round(2)
        p = pd.Series(
            {name: stats.wilcoxon(x).pvalue if x.any() else 1.0 for name, x in gaps.iterrows()},
            dtype=float,
        ).sort_values()
        holm = (p * list(range(len(p), 0, -1))).cummax().clip(upper=1)
        found = found.assign(wins=(gaps > 0).sum(axis=1), p=p, holm=holm)
    return found
