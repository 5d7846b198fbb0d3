"""What a benchmark found, and the files that it becomes."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from viewfuse.store.csv_json import write_csv
from viewfuse.store.markup import latex_document
from viewfuse.study.wording import counted
from viewfuse.workflow.compare.ranks import ranking
from viewfuse.workflow.compare.result import SHOWN, cell_text, is_best, write_files, write_text

KEYS = ["dataset", "method", "missing"]
_FILLED, _TUNED = "‡", "†"


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark:
    """The result of `viewfuse.benchmark`.

    Attributes
    ----------
    table : DataFrame
        The columns of `Comparison.table`, indexed by dataset, method and missing. `mean_filled`
        marks mean filling, and `tuned_on_labels` has the settings that a grid picked.
    runs : DataFrame
        A row for each of those and each seed.
    summary : dict
        The data sets with their numbers of clusters, the seeds, the versions and the warnings.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    summary: dict[str, Any]

    @property
    def measures(self) -> list[str]:
        """The columns that are shown. The first is known for every set, and decides the ranks."""
        labelled = [bool(facts["n_classes"]) for facts in self.summary["datasets"].values()]
        scores = [name for name in ("accuracy", "nmi", "ari") if name in self.table]
        return scores if scores and all(labelled) else ["silhouette", *scores]

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Mean ranks at each rate, over the `sets` on which all methods finished.

        `friedman_p` tests whether any methods differ. `p` is Wilcoxon's test against the first
        method, and `holm` the same after Holm's correction.
        """
        parts, first = {}, self.table.index[0][1]
        for rate in self.summary["missing"]:
            cells = self.table.xs(rate, level="missing")
            marks = (cells[["mean_filled", "tuned_on_labels"]].map(bool)).groupby("method").any()
            found = ranking(100 * _wide(_finished(cells, self.measures[0])), first)
            parts[rate] = found.assign(mean=found["mean"] / 100).join(marks)
        return pd.concat(parts, names=["missing", "method"])

    def formatted(self, measure: str, missing: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Methods by data sets as text, such as "0.912 ± 0.004", and which cells are the best."""
        cells = self.table.xs(missing, level="missing")
        texts = [
            cell_text(row, measure, SHOWN[measure][1])
            + f" {_TUNED}" * bool(row["tuned_on_labels"])
            + f" {_FILLED}" * row["mean_filled"]
            if row["status"] == "ok"
            else row["status"]
            for _, row in cells.iterrows()
        ]
        table = _wide(pd.Series(texts, cells.index))
        best = table.apply(is_best)
        ranks = self.ranks.reset_index("missing").query("missing == @missing and sets > 1")
        if measure == self.measures[0] and len(ranks) > 1:
            shown = ranks["rank"].map("{:.2f}".format).reindex(table.index, fill_value="-")
            table.insert(table.shape[1], "Mean rank", shown, allow_duplicates=True)
            best.insert(best.shape[1], "Mean rank", is_best(shown, lowest=True), True)
        table.insert(0, "Method", table.index, allow_duplicates=True)
        best.insert(0, "Method", False, allow_duplicates=True)
        return table, best

    def sections(self, measures: list[str] | None = None) -> dict[str, Any]:
        """`formatted` for each measure and rate, by its title."""
        return {
            f"{SHOWN[name][0]} at the missing rate {rate:g}": self.formatted(name, rate)
            for name in measures or self.measures
            for rate in self.summary["missing"]
        }

    def describe(self) -> str:
        """A few sentences on what was run, and on what the marks mean."""
        facts, n_seeds = self.summary, len(self.summary["seeds"])
        counts = ", ".join(f"{name}: {x['n_clusters']:,}" for name, x in facts["datasets"].items())
        sentences = [
            f"Mean ± standard deviation of {n_seeds} seeds." if n_seeds > 1 else "One seed.",
            f"The number of clusters is {facts['n_clusters']:,}."
            if facts["n_clusters"]
            else f"The number of clusters is that of each set's known classes ({counts}).",
        ]
        if facts["missing"][-1] > 0:
            sentences.append(
                "The missing rate is the share of samples that lack at least one view."
            )
        if names := facts["as_published"]:
            sentences.append(f"As published: {', '.join(names)}.")
        if facts["grids"]:
            sentences.append(f"{_TUNED} Tuned on the labels, which flatters a method.")
        if self.table["mean_filled"].any():
            sentences.append(f"{_FILLED} Missing views were filled with their means.")
        return " ".join(sentences)

    def verdicts(self) -> dict[str, str]:
        """For each rate, who ranks first and what the test says."""
        found = {}
        for rate, ranks in self.ranks.droplevel(0).groupby(self.ranks.index.get_level_values(0)):
            if len(ranks) < 2 or (n_sets := ranks["sets"].iloc[0]) < 1:
                continue
            first = ranks[ranks["rank"] == ranks["rank"].min()]
            names = ", ".join(
                name + f" {_TUNED}" * row["tuned_on_labels"] + f" {_FILLED}" * row["mean_filled"]
                for name, row in first.iterrows()
            )
            test, p = ("Friedman", "friedman_p") if len(ranks) > 2 else ("Wilcoxon", "p")
            if pd.isna(p := ranks[p].min()):
                outcome = "No test was possible."
            else:
                differ = "The methods differ" if p < 0.05 else "The differences could be chance"
                outcome = f"{differ} ({test} test, p = {p:.2g})."
            found[f"At the missing rate {rate:g}"] = (
                f"The best mean rank by {SHOWN[self.measures[0]][0]} on "
                f"{counted(n_sets, 'data set')} is {first['rank'].iloc[0]:.2f}: {names}. {outcome}"
            )
        return found

    def to_latex(self) -> str:
        """A document with every table, the best in bold."""
        verdicts = map(". ".join, self.verdicts().items())
        return latex_document([self.describe(), *verdicts], self.sections())

    def write(
        self,
        directory: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        figures: str | None = None,
    ) -> dict[str, Any]:
        """Write every file or none, as `Comparison.write` does."""
        writers = {
            "benchmark.csv": partial(write_csv, self.table.reset_index()),
            "benchmark.tex": partial(write_text, self.to_latex()),
            "ranks.csv": partial(write_csv, self.ranks.reset_index()),
            "runs.csv": partial(write_csv, self.runs),
        }
        return write_files(Path(directory), self.summary, writers, self._page, overwrite, figures)

    def _page(self) -> str:
        from viewfuse.report.benchmark import benchmark_page

        return benchmark_page(self)

    def __repr__(self) -> str:
        sections = self.sections(self.measures[:1]).items()
        shown = [f"{title}\n{table.to_string(index=False)}" for title, (table, _) in sections]
        return "\n\n".join([*shown, self.describe()])


def _finished(cells: pd.DataFrame, measure: str) -> pd.Series:
    return cells[measure].where(cells["status"] == "ok")


def _wide(cells: pd.Series) -> pd.DataFrame:
    """Methods by data sets, in the order that they were given."""
    names = cells.index.unique
    return cells.unstack("dataset").reindex(index=names("method"), columns=names("dataset"))
