"""The results directory: which files are ours to replace, and writing all of them or none."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from viewfuse.atomic import atomic_files, check_writable, stranded
from viewfuse.errors import InputError, examples
from viewfuse.store.csv_json import to_json

SUMMARY = "summary.json"
CLUSTER_NAMES = "cluster_names.csv"
COMPARISON_FILES = (
    *("comparison.csv", "comparison.md", "comparison.tex"),
    *("runs.csv", "method_agreement.csv", "method_labels.csv"),
)
# With the figures, every name that a run may write. Nothing else is ever replaced or removed.
FILE_NAMES = (
    *("labels.csv", "embedding.csv", "embedding.npy", "model.vf", "report.html", SUMMARY),
    *("separation.csv", "agreement.csv", "markers.csv", "profiles.csv", "candidates.csv"),
    *("survival.csv", "survival_curves.csv", "validation.csv", CLUSTER_NAMES),
    *COMPARISON_FILES,
    *("benchmark.csv", "benchmark.tex", "ranks.csv"),
)
FIGURE_FORMATS = ("svg", "pdf")
FIGURE = re.compile(rf"figure-\w+-\d+\.({'|'.join(FIGURE_FORMATS)})")
_FORMAT = "viewfuse-results"


def unused_directory() -> Path:
    """The first of viewfuse-results, viewfuse-results-2, … that the working directory lacks."""
    names = ("viewfuse-results" + (f"-{number}" if number > 1 else "") for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def model_path(results: Path) -> Path:
    """The model file of a results folder. Any other path is taken for the file itself."""
    return results / "model.vf" if results.is_dir() else results


def check_directory(directory: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> list[str]:
    """Refuse a directory that cannot take results; return the earlier files that would go."""
    if os.path.lexists(directory) and not directory.is_dir():
        raise InputError(f"{directory} is a file, but results need a folder. Choose another name.")
    needed = {path.resolve() for path in inputs}
    if directory.resolve() in needed:
        raise InputError(
            f"{directory} is an input folder, where a later run would read the results as views. "
            "Choose another folder."
        )
    check_writable(directory)
    present = [name for name in FILE_NAMES if os.path.lexists(directory / name)]
    present += sorted(x.name for x in directory.glob("figure-*") if FIGURE.fullmatch(x.name))
    # A run that was killed while it moved its files left their lists in hidden folders.
    listed = _files_in(directory / SUMMARY) or [
        name for summary in stranded(directory, SUMMARY).values() for name in _files_in(summary)
    ]
    if foreign := [name for name in present if name not in listed or (directory / name).is_dir()]:
        raise InputError(
            f"{directory} already holds {examples(foreign)}, which no {SUMMARY} of viewfuse lists "
            "as a result, so it is never overwritten. Move it away, or choose another folder."
        )
    if present and not overwrite:
        raise InputError(
            f"{directory} already holds a result. Choose another folder, or say `--overwrite` / "
            "overwrite=True."
        )
    if used := [name for name in present if (directory / name).resolve() in needed]:
        raise InputError(
            f"{directory / used[0]} is an input of this run, and would be lost with the earlier "
            "result. Choose another folder."
        )
    return present


def write_results(
    directory: Path,
    summary: Mapping[str, Any],
    writers: Mapping[str, Callable[[Path], object]],
    *,
    overwrite: bool,
) -> dict[str, Any]:
    """Write each file with its writer, then the summary that lists them; return that summary."""
    earlier = check_directory(directory, overwrite=overwrite)
    leftovers = stranded(directory, SUMMARY) if overwrite else {}
    summary = {"format": _FORMAT, **summary, "files": [*writers, SUMMARY]}
    with atomic_files(directory, replacing=earlier, last=SUMMARY) as drafts:
        for name, write in writers.items():
            write(drafts / name)
        (drafts / SUMMARY).write_text(to_json(summary) + "\n", encoding="ascii")
    for folder in leftovers:
        shutil.rmtree(folder, ignore_errors=True)
    return summary


def read_summary(path: Path) -> dict[str, Any]:
    """The summary in a file, or an empty one if that is missing, damaged or not ours."""
    try:
        summary = json.loads(path.read_bytes())
        return summary if summary["format"] == _FORMAT and list(summary["files"]) else {}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}


def _files_in(path: Path) -> list[str]:
    return list(read_summary(path).get("files", []))
