"""What a comparison found, and the files that it becomes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from viewfuse.progress import stage
from viewfuse.store.csv_json import write_csv
from viewfuse.store.folders import write_results
from viewfuse.store.markup import latex_table, markdown_table
from viewfuse.study.answer import unknown_samples
from viewfuse.study.wording import counted
from viewfuse.workflow.describe import counted_samples
from viewfuse.workflow.result import with_report

# The columns that people are shown, with their headings and decimals.
SHOWN = {
    "n_clusters": ("Clusters", 1),
    "accuracy": ("ACC", 3),
    "accuracy_without_unknown": ("ACC known", 3),
    "nmi": ("NMI", 3),
    "ari": ("ARI", 3),
    "purity": ("Purity", 3),
    "f_score": ("F-score", 3),
    "silhouette": ("Silhouette", 3),
    "neighbor_agreement": ("Neighbours", 3),
    "stability": ("Stability", 2),
    "consensus": ("Consensus", 2),
    "seconds": ("Seconds", 2),
    "peak_mb": ("Peak MB", 0),
}
_LOWER_IS_BETTER = ("seconds", "peak_mb")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `viewfuse.compare`. docs/compare.md describes each column.

    Attributes
    ----------
    table : DataFrame
        A row for each method: its status, and means over seeds with standard deviations (``_std``).
    runs : DataFrame
        A row for each method and seed.
    agreement : DataFrame
        Mean ARI between methods, and on the diagonal between the seeds of one.
    labels : DataFrame
        The sample IDs, and each method's clusters from its first seed.
    summary : dict
        The number of clusters and whether it was chosen, the seeds, the data and the warnings.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    agreement: pd.DataFrame
    labels: pd.DataFrame
    summary: dict[str, Any]

    def formatted(self) -> pd.DataFrame:
        """The main columns of `table` as text, such as "0.912 ± 0.004"."""
        rows = [row for _, row in self.table.iterrows()]
        columns = {
            heading: [cell_text(row, name, decimals) for row in rows]
            for name, (heading, decimals) in SHOWN.items()
            if name in self.table
        }
        if (self.table["status"] != "ok").any():
            columns = {"Status": [_status(row) for row in rows], **columns}
        return pd.DataFrame(columns, self.table.index.rename("Method"))

    def starred(self) -> pd.DataFrame:
        """`formatted`, with a star before the best of each measure's values as they are shown."""
        table, finished = self.formatted(), (self.table["status"] == "ok").to_numpy()
        for name, (heading, _) in SHOWN.items():
            if name in self.table and name != "n_clusters":
                best = is_best(table[heading].where(finished, "-"), lowest=name in _LOWER_IS_BETTER)
                table[heading] = table[heading].mask(best, "*" + table[heading])
        return table

    def to_markdown(self) -> str:
        """`formatted` as a Markdown table."""
        return markdown_table(self.formatted().reset_index())

    def to_latex(self) -> str:
        """`formatted` as a LaTeX ``tabular``, which needs no package."""
        return latex_table(self.formatted().reset_index())

    def write(
        self,
        directory: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        figures: str | None = None,
    ) -> dict[str, Any]:
        """Write every file or none, and return the summary as it was written.

        With `figures`, "svg" or "pdf", each figure of the report becomes a file too.
        """
        writers: dict[str, Callable[[Path], object]] = {
            "comparison.csv": partial(write_csv, self.table.reset_index()),
            "comparison.md": partial(write_text, self.to_markdown()),
            "comparison.tex": partial(write_text, self.to_latex()),
            "runs.csv": partial(write_csv, self.runs),
            "method_agreement.csv": partial(write_csv, self.agreement.reset_index()),
            "method_labels.csv": partial(write_csv, self.labels),
        }
        return write_files(Path(directory), self.summary, writers, self._page, overwrite, figures)

    def _page(self) -> str:
        from viewfuse.report.comparison import comparison_page

        return comparison_page(self)

    def describe(self) -> str:
        """A few sentences on what was compared."""
        facts = self.summary
        k, n_seeds = facts["n_clusters"], len(facts["seeds"])
        text = f"{counted(len(self.table), 'method')} on {counted_samples(facts)}"
        if k is not None:
            text += f" in {counted(k, 'cluster')}"
        if facts["n_clusters_chosen"]:
            text += ", a number that AutoCluster chose"
        if names := facts["chose_for_themselves"]:
            text += f". Left to choose their own number: {', '.join(names)}"
        if names := facts["as_published"]:
            text += f". As published: {', '.join(names)}"
        if facts["unknown_labels"]:
            text += f". ACC known leaves out the {unknown_samples(facts)}, but no other score does"
        seeds = f"Mean ± standard deviation of {n_seeds} seeds" if n_seeds > 1 else "One seed"
        if names := facts["adjusted_for"]:
            text += (
                f". Adjusted for {', '.join(names)}, but Silhouette and Neighbours are measured in "
                "the unadjusted views"
            )
        return f"{text}. {seeds}."

    def __repr__(self) -> str:
        return f"{self.describe()}\n{self.formatted().to_string()}"


def write_files(
    folder: Path,
    summary: dict[str, Any],
    writers: Mapping[str, Callable[[Path], object]],
    page: Callable[[], str],
    overwrite: bool,
    figures: str | None,
) -> dict[str, Any]:
    """Write the files, the report and the summary."""
    summary, writers = with_report(summary, dict(writers), page, figures)
    with stage("Writing the results"):
        return write_results(folder.expanduser(), summary, writers, overwrite=overwrite)


def is_best(texts: pd.Series, *, lowest: bool = False) -> pd.Series:
    """Which of two or more figures are the best as they are shown."""
    means = pd.to_numeric(texts.str.partition(" ")[0], errors="coerce")
    return (means == (means.min() if lowest else means.max())) & (means.count() > 1)


def cell_text(row: pd.Series, name: str, decimals: int) -> str:
    """A measure's mean and standard deviation."""
    mean, spread = row[name], row.get(f"{name}_std", float("nan"))
    if pd.isna(mean):
        return "-"
    if name == "n_clusters" and not spread > 0:
        return f"{mean:.0f}"
    if pd.isna(spread):
        return f"{mean:z.{decimals}f}"
    return f"{mean:z.{decimals}f} ± {spread:.{decimals}f}"


def _status(row: pd.Series) -> str:
    status, done = str(row["status"]), row["n_runs"]
    return f"{status} after {counted(done, 'seed')}" if done and status != "ok" else status


def write_text(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
