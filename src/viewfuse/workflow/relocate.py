"""Find the input files of an earlier run again, and make sure that they are unchanged."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from viewfuse.errors import InputError, examples
from viewfuse.reading.listing import spatial_files
from viewfuse.reading.opening import is_data_file
from viewfuse.workflow.checksums import checksums, media_checksum


def relocate(given: Path, results: Path, summary: Mapping[str, Any]) -> Path:
    """Where the file or folder lies now that the run in `results` was `given`."""
    recorded = files_of(given, summary)
    then = Path(summary.get("working_directory", ""), given)
    fault = None
    for place, is_whole_path in dict(_places(given, then, results)).items():
        if not place.exists() or not (recorded or is_whole_path):
            continue
        if not (difference := _difference(place, given, recorded)):
            return place
        # What has only the end of the path in common is likely some other file.
        fault = fault or (difference if is_whole_path else None)
    raise InputError(
        fault
        or f"{results} was made from {then}, which is no longer there. Put it back, or run this "
        "command in the folder that now holds it, unchanged and under the same name."
    )


def files_of(given: Path, summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The records of a given file, or of the files in a given folder and in its views' folders."""
    sources = (Path(view["source"]) for view in summary["views"] if view["source"])
    owners = {given, *(source for source in sources if source.parent == given)}
    return [
        x
        for x in summary["inputs"]
        if owners & {Path(x["path"]), Path(x.get("folder", Path(x["path"]).parent))}
    ]


def _places(given: Path, then: Path, results: Path) -> Iterator[tuple[Path, bool]]:
    """Where to look, and whether that place has the whole of the given path.

    Files that moved with the results lie under a folder above those, at the end of their old path.
    """
    above = [x for folder in (results.resolve(), results.absolute()) for x in folder.parents]
    folders = [results.resolve(), *above, Path.cwd()]
    parts = then.parts[bool(then.anchor) :]
    whole = [_tidy(x) for x in (then, *(folder / given for folder in folders))]
    yield from ((place, True) for place in whole)
    for start in range(len(parts)):
        ends = (_tidy(folder.joinpath(*parts[start:])) for folder in folders)
        yield from ((place, False) for place in ends if place not in whole)


def _tidy(path: Path) -> Path:
    """A short form of the path. Its last name stays, even if it is a link, as it names a view."""
    path = Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _difference(place: Path, given: Path, recorded: list[dict[str, Any]]) -> str | None:
    """How what lies in this place differs from what was read, with the way out."""
    files = {place / Path(x["path"]).relative_to(given): x for x in recorded}
    if "n_files" in (media := files.get(place, {})):
        if not place.is_dir() or media_checksum(place)["sha256"] != media["sha256"]:
            return (
                f"The files in {place} have changed since the run. Put them back, or cluster again."
            )
        del files[place]
    for file, record in files.items():
        if not file.is_file():
            return f"{file} was an input of the run, and is gone. Put it back, or cluster again."
        is_same = file.stat().st_size == record["bytes"]
        if not is_same or checksums([file])[0]["sha256"] != record["sha256"]:
            return (
                f"{file} has changed since the run, so the clusters may not fit it. Put the "
                "earlier file back, or cluster again."
            )
    entries = (
        (spatial_files(place) or sorted(place.glob("[!.]*")))
        if place.is_dir() and not media
        else []
    )
    if added := [x.name for x in entries if x not in files and is_data_file(x)]:
        return (
            f"{place} has gained {examples(added)} since the run, which would be read as data. "
            "Move that out of the folder."
        )
    return None
