"""A file from which an interrupted fit can go on. It holds arrays and JSON, and no pickle."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.atomic import atomic_file, check_writable
from viewfuse.blocks.stored import sum_rows
from viewfuse.core.duplicates import sample_hashes
from viewfuse.errors import InputError, warn
from viewfuse.preprocessing.samples import covariates_of
from viewfuse.views import Views
from viewfuse.views.positions import coordinates

_FORMAT = "viewfuse-checkpoint"
# These say where a fit runs and when it ends, and leave its steps as they are.
_FREE_SETTINGS = ("checkpoint", "device", "max_iter", "tol", "views")
_WAY_OUT = "Delete it to start anew, or name another file."

Arrays = Sequence[np.ndarray]


def check_checkpoint(path: Any, random_state: Any) -> None:
    """Refuse a setting with which no fit could be resumed."""
    if path is None:
        return
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"checkpoint must be the name of a file, not {path!r}.")
    if not isinstance(random_state, Integral):
        raise InputError(
            "A resumed fit must find the same start again, so with a checkpoint, random_state "
            "must be a number. Give one, such as 0."
        )


class Checkpoint:
    """The file that the estimator's `settings` name, for one fit of `data`."""

    def __init__(self, settings: Mapping[str, Any], data: Views) -> None:
        self._path = Path(settings["checkpoint"]).expanduser()
        header, self._saved = self._read() if self._path.exists() else (None, {})
        check_writable(self._path.parent)
        facts = {name: value for name, value in settings.items() if name not in _FREE_SETTINGS}
        self._facts = json.loads(json.dumps(facts, default=lambda x: np.asarray(x).tolist()))
        for name, value in self._facts.items():
            if header is not None and header.get(name) != value:
                raise self.refusal(f"was made with {name}={header.get(name)!r}, not {value!r}")
        tables = [table for view in data.views for table in (view.values, view.observed)]
        if (covariates := covariates_of(data)).size:
            tables += [covariates, np.ones(len(data), dtype=bool)]
        if data.positions is not None:
            tables += [np.column_stack(coordinates(data.positions)), np.ones(len(data), dtype=bool)]
        digest = sum_rows(_digest, range(len(data)), *tables) % 2**64
        self._facts["data"] = [digest, *([v.kind, *v.values.shape] for v in data.views)]
        if header is not None and header.get("data") != self._facts["data"]:
            raise self.refusal("was made from other data")

    def refusal(self, reason: str) -> InputError:
        """The error for a file that does not suit this fit. `reason` follows the file's name."""
        return InputError(f"The checkpoint {self._path} {reason}. {_WAY_OUT}")

    def load(self, start: Arrays) -> dict[str, list[np.ndarray]]:
        """What was last saved, or nothing. The fit must have come to the same `start`."""
        if not self._saved:
            return {}
        for now, then in zip(start, self._saved["start"], strict=True):
            if now.shape != then.shape or np.linalg.norm(now - then) > 0.01 * np.linalg.norm(now):
                raise self.refusal(
                    "was made from another start, as may happen with other libraries or hardware"
                )
        return self._saved

    def announce(self, done: str) -> None:
        """Tell the user after which work the fit goes on."""
        warn(f"The fit goes on after {done}, from the checkpoint {self._path}.")

    def save(self, **state: Arrays) -> None:
        """Replace the file in one step. The `state` includes the `start`."""
        arrays = {f"{name}.{i}": x for name, some in state.items() for i, x in enumerate(some)}
        contents: dict[str, Any] = arrays | {_FORMAT: np.array(json.dumps(self._facts))}
        try:
            with atomic_file(self._path) as draft, draft.open("wb") as file:
                np.savez(file, **contents)
        except OSError as error:
            raise InputError(
                f"The checkpoint {self._path} cannot be written ({error.strerror}). Name a file "
                "in a folder that has room."
            ) from error

    def _read(self) -> tuple[dict[str, Any], dict[str, list[np.ndarray]]]:
        state: dict[str, list[np.ndarray]] = {}
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                header = json.loads(archive[_FORMAT].item())
                for key in archive.files:
                    if key != _FORMAT:
                        state.setdefault(key.partition(".")[0], []).append(archive[key])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self._path} is no checkpoint, or is damaged, and is left as it is. {_WAY_OUT}"
            ) from error
        return header, state


class Steps:
    """A fit as a chain of named steps, each of which is saved when it ends."""

    def __init__(self, checkpoint: Checkpoint, start: Arrays) -> None:
        self._checkpoint = checkpoint
        self._state: dict[str, Arrays] = {"start": start, **checkpoint.load(start)}
        if len(self._state) > 1:
            checkpoint.announce(f"the {list(self._state)[-1]}")

    def __call__(self, name: str, work: Callable[[], Arrays]) -> Arrays:
        """The result of `work`, which is called only if the checkpoint lacks it."""
        if name not in self._state:
            self._state[name] = work()
            self._checkpoint.save(**self._state)
        return self._state[name]


def unsaved(name: str, work: Callable[[], Arrays]) -> Arrays:
    """Stands in for `Steps` in a fit without a checkpoint."""
    return work()


def _digest(span: range, *tables: Any) -> int:
    """A hash of the values and their places that does not depend on how the rows are chunked."""
    hashes = sample_hashes(zip(tables[::2], tables[1::2], strict=True))
    places = pd.util.hash_array(np.arange(span.start, span.stop))
    return int(pd.util.hash_array(hashes ^ places).sum())
