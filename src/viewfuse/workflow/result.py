"""What a run found, and the files that it becomes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.base.results import with_name_column
from viewfuse.blocks.stored import Stored, chunks_of
from viewfuse.errors import InputError, warn
from viewfuse.progress import stage
from viewfuse.store.csv_json import write_csv
from viewfuse.store.folders import CLUSTER_NAMES, FIGURE_FORMATS, write_results
from viewfuse.store.models import save
from viewfuse.study.markers import MAX_ROWS, marker_table
from viewfuse.study.profiles import profile_table
from viewfuse.study.survival import Survival
from viewfuse.study.validation import Cohort
from viewfuse.study.words import with_words
from viewfuse.views import Views

# Beyond this, writing text would take longer than many fits, and no spreadsheet would open it.
_MAX_CSV_CELLS = 2_000_000
# Tables that a model may have, with the heading of their index where that always means something.
_TABLES = {"separation": "cluster", "agreement": "view", "candidates": None}


@dataclass(frozen=True)
class Result:
    """The summary, the table of labels, and the model and its data if this run fitted one."""

    summary: dict[str, Any]
    labels: pd.DataFrame
    model: Any = None
    data: Views | None = None
    metadata: pd.DataFrame | None = None
    survival: Survival | None = None
    validation: pd.DataFrame | None = None
    names: pd.DataFrame | None = None
    cohort: Cohort | None = None

    def write(
        self, directory: Path, *, overwrite: bool = False, figures: str | None = None
    ) -> dict[str, Any]:
        """Write every file or none, and return the summary as it was written."""
        writers: dict[str, Callable[[Path], object]] = {
            "labels.csv": partial(write_csv, self.labels)
        }
        if self.names is not None:
            writers[CLUSTER_NAMES] = partial(write_csv, self.names)
        if self.model is not None:
            writers |= _embedding_writer(self.model) | self._table_writers()
            writers["model.vf"] = partial(save, self.model)
        if self.survival is not None:
            writers["survival.csv"] = self._named(self.survival.hazard_ratios.reset_index())
            writers["survival_curves.csv"] = self._named(self.survival.curves)
        summary = self.summary
        if self.data is not None:
            with stage("Finding the markers"):
                data = with_words(self.data)
                markers = marker_table(self.model, data, MAX_ROWS)
                profiles = profile_table(self.model, data, self.metadata)
            writers["profiles.csv"] = partial(write_csv, profiles)
            writers["markers.csv"] = partial(write_csv, markers)
            summary = summary | {"markers_note": markers.attrs["note"]}
            page = partial(
                _report_page, self.model, data, self.metadata, summary, self.survival, markers
            )
            summary, writers = with_report(summary, writers, page, figures)
        if self.validation is not None:
            writers["validation.csv"] = self._named(self.validation.reset_index())
            page = partial(
                _validation_page, self.validation, self.labels, summary, self.survival, self.cohort
            )
            summary, writers = with_report(summary, writers, page, figures)
        with stage("Writing the results"):
            return write_results(directory, summary, writers, overwrite=overwrite)

    def _named(self, table: pd.DataFrame) -> Callable[[Path], object]:
        """The writer of a table about clusters, which adds their names if it lacks them."""
        names = None if "name" in table else self.summary.get("cluster_names")
        return partial(write_csv, with_name_column(table, names))

    def _table_writers(self) -> dict[str, Callable[[Path], object]]:
        writers: dict[str, Callable[[Path], object]] = {}
        for name, heading in _TABLES.items():
            table = getattr(self.model, f"{name}_", None)
            if table is None:
                continue
            if index_name := table.index.name or heading:
                # A view may well be called "cluster" or "view".
                table = table.reset_index(names=index_name, allow_duplicates=True)
            if heading == "cluster":
                table = with_name_column(table, self.summary.get("cluster_names"))
            writers[f"{name}.csv"] = partial(write_csv, table)
        return writers


def with_report(
    summary: dict[str, Any],
    writers: dict[str, Callable[[Path], object]],
    draw: Callable[[], str],
    figures: str | None = None,
) -> tuple[dict[str, Any], dict[str, Callable[[Path], object]]]:
    """Add report.html and its `figures` to the writers or, if `draw` fails, a warning.

    Whatever goes wrong in a picture, it must not cost the results of a long fit.
    """
    if figures not in (None, *FIGURE_FORMATS):
        raise InputError(f"figures={figures!r} is not known. Choose from: svg, pdf.")
    try:
        with stage("Drawing the report"):
            from viewfuse.report.html import page_files

            files = page_files(draw, figures)
    except Exception as error:
        fault = (
            f"report.html could not be drawn ({type(error).__name__}: {error}). All other results "
            "are complete."
        )
        warn(fault)
        return summary | {"warnings": [*summary["warnings"], fault]}, writers
    return summary, {name: partial(Path.write_bytes, data=x) for name, x in files.items()} | writers


def _report_page(*parts: Any) -> str:
    # Matplotlib takes half a second to load, which a run without files should not pay.
    from viewfuse.report.page import report_page

    return report_page(*parts)


def _validation_page(*parts: Any) -> str:
    from viewfuse.report.validation import validation_page

    return validation_page(*parts)


def _embedding_writer(model: Any) -> dict[str, Callable[[Path], object]]:
    embedding = model.embedding_
    if embedding.size > _MAX_CSV_CELLS:
        return {"embedding.npy": partial(_save_rows, embedding)}
    embedding = np.asarray(embedding)
    table = pd.DataFrame(embedding, columns=[f"dim{i + 1}" for i in range(embedding.shape[1])])
    table.insert(0, "sample", model.sample_ids_)
    return {"embedding.csv": partial(write_csv, table)}


def _save_rows(table: Any, path: Path) -> None:
    if not isinstance(table, Stored):
        np.save(path, table)
        return
    with path.open("wb") as file:
        header = {"descr": table.dtype.str, "fortran_order": False, "shape": table.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks_of(table):
            chunk.tofile(file)
