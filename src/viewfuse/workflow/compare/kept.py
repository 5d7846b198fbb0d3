"""A folder of finished fits, from which an interrupted benchmark resumes."""

import hashlib
import io
import json
import pickle
import sys
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib
import numpy as np

import viewfuse
from viewfuse.atomic import atomic_file
from viewfuse.errors import warn
from viewfuse.store.csv_json import json_ready
from viewfuse.views import Views
from viewfuse.workflow.compare.worker import OK, Fit, Run
from viewfuse.workflow.describe import versions


class Kept:
    """A file for each fit of one data set, named by a hash of all that decides its result."""

    def __init__(self, folder: Path, data: Views) -> None:
        # Whether torch is listed depends on what has been imported.
        releases = {name: x for name, x in versions().items() if name != "torch"}
        self.folder = folder / str(joblib.hash([data, releases], "sha1"))

    def path(self, fit: Fit) -> Path | None:
        """None if a change to the fit's code could go unnoticed."""
        pickler = _Fingerprint(text := io.BytesIO())
        # Without its memo, a pickle does not depend on which equal objects are one.
        pickler.fast = True
        try:
            pickler.dump(fit)
        except Exception:
            return None
        return self.folder / f"{hashlib.sha256(text.getvalue()).hexdigest()[:32]}.json"

    def get(self, fit: Fit) -> Run | None:
        """How the fit ended, or None if there is no sound record of it."""
        if (path := self.path(fit)) is None:
            return None
        try:
            run = Run(**{k: v for k, v in json.loads(path.read_bytes()).items() if v is not None})
        except (OSError, ValueError, TypeError, AttributeError):
            return None
        return run._replace(labels=np.array(run.labels)) if run.status == OK else run

    def put(self, name: str, fit: Fit, run: Run) -> None:
        if (path := self.path(fit)) is None:
            warn(f"The fits of {name} are not kept. Define it at the top level of a Python file.")
            return
        with atomic_file(path) as draft:
            draft.write_text(json.dumps(json_ready(run._asdict())))


def source_digest() -> str:
    """A hash of viewfuse's own code, since two installs from git may share a version number."""
    files = sorted(Path(viewfuse.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]


class _Fingerprint(pickle.Pickler):
    """Writes a class or function as its name, its package's version and its file's hash."""

    def persistent_id(self, obj: Any) -> str | None:
        if not isinstance(obj, type | FunctionType):
            return None
        name, package = f"{obj.__module__}.{obj.__qualname__}", obj.__module__.partition(".")[0]
        if package in sys.stdlib_module_names:
            return name
        file = getattr(sys.modules[obj.__module__], "__file__", None)
        if file is None or "<" in name:
            raise pickle.PicklingError(f"{name} is from a notebook, or may hold values of its own.")
        digest = hashlib.sha256(Path(file).read_bytes()).hexdigest()
        return f"{name} {getattr(sys.modules[package], '__version__', '')} {digest}"
