"""What a run found, and the files that it becomes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.io.plain import write_csv
from viewfuse.io.results import write_results
from viewfuse.progress import stage
from viewfuse.workflow.models import save

# Beyond this, writing text would take longer than many fits, and no spreadsheet would open it.
_MAX_CSV_CELLS = 2_000_000
# Tables that a model may have, with the heading of their index where that always means something.
_TABLES = {"separation": "cluster", "agreement": "view", "markers": None, "candidates": None}


@dataclass(frozen=True)
class Result:
    """The summary, the table of labels, and the model if this run fitted one."""

    summary: dict[str, Any]
    labels: pd.DataFrame
    model: Any = None

    def write(self, directory: Path, *, overwrite: bool = False) -> dict[str, Any]:
        """Write every file or none, and return the summary as it was written."""
        writers: dict[str, Callable[[Path], object]] = {
            "labels.csv": partial(write_csv, self.labels)
        }
        if self.model is not None:
            writers |= _embedding_writer(self.model) | _table_writers(self.model)
            writers["model.vf"] = partial(save, self.model)
        with stage("Writing the results"):
            return write_results(directory, self.summary, writers, overwrite=overwrite)


def _embedding_writer(model: Any) -> dict[str, Callable[[Path], object]]:
    embedding = model.embedding_
    if embedding.size > _MAX_CSV_CELLS:
        return {"embedding.npy": lambda path: np.save(path, embedding)}
    table = pd.DataFrame(embedding, columns=[f"dim{i + 1}" for i in range(embedding.shape[1])])
    table.insert(0, "sample", model.sample_ids_)
    return {"embedding.csv": partial(write_csv, table)}


def _table_writers(model: Any) -> dict[str, Callable[[Path], object]]:
    writers: dict[str, Callable[[Path], object]] = {}
    for name, heading in _TABLES.items():
        table = getattr(model, f"{name}_", None)
        if table is None:
            continue
        if index_name := table.index.name or heading:
            # A view may well be called "cluster" or "view".
            table = table.reset_index(names=index_name, allow_duplicates=True)
        writers[f"{name}.csv"] = partial(write_csv, table)
    return writers
