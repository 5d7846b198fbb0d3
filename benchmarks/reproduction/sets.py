"""The data sets that are at hand, and the fits of each that are finished."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import viewfuse as vf
from reproduction.plan import Cell, Shape
from reproduction.scores import as_fit
from viewfuse.datasets.catalog import SOURCES
from viewfuse.workflow.compare.kept import Kept
from viewfuse.workflow.compare.worker import OK, Fit, Run


class Sets:
    """`supplied` names the files of sets that users bring. `absent` says why others are not."""

    def __init__(self, names: Iterable[str], supplied: Mapping[str, Path], cache: Path) -> None:
        self.supplied = supplied
        self.shapes: dict[str, Shape] = {}
        self.absent: dict[str, str] = {}
        self.kept: dict[str, Kept] = {}
        self._labels: dict[str, np.ndarray] = {}
        for name in names:
            try:
                data = self.load(name)
            except vf.InputError as error:
                if name in supplied:
                    raise
                self.absent[name] = str(error)
                continue
            self.shapes[name] = Shape(len(data), pd.Series(data.labels).nunique())
            self.kept[name], self._labels[name] = Kept(cache, data.with_labels(None)), data.labels

    def load(self, name: str) -> vf.Views:
        """The set with its labels, read anew so that only one is in memory."""
        if name not in self.supplied:
            if name not in SOURCES:
                raise vf.InputError("supply each with --data SET FILE")
            return vf.datasets.load(name)
        if (data := vf.read(self.supplied[name], stream=False)).labels is None:
            raise vf.InputError(f"{self.supplied[name]} has no labels, which the tables need.")
        return data

    def fit(self, cell: Cell) -> Fit:
        return as_fit(cell, self._labels[cell.dataset], self.shapes[cell.dataset].n_classes)

    def record(self, cell: Cell) -> dict[str, Any] | None:
        """What is known of a cell, or None if it is still to do."""
        run = self.kept[cell.dataset].get(self.fit(cell))
        return None if run is None else as_record(run)


def as_record(run: Run) -> dict[str, Any]:
    """The scores in per cent and the fit's CPU seconds, or the reason that there are none."""
    if run.status != OK:
        return {"error": run.message}
    return {**run.measured, "seconds": run.cpu_seconds}
