"""Which files a reading takes from the paths and folders given, and the names of their views."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.reading.formats import IS_10X, RUNS_IN, function, natural_order, suffix_of
from viewfuse.reading.formats.known.cbioportal import study_files
from viewfuse.reading.formats.parquet_parts import is_parquet, is_partition
from viewfuse.reading.media_folders import files_within, media_in
from viewfuse.reading.opening import (
    ORIGINALS,
    OTHER_WORKBOOKS,
    SUFFIXES,
    WAYS_OUT,
    check_exists,
    is_data_file,
    is_zarr,
    name_of,
    named_errors,
)
from viewfuse.views.embedding import TEXT

_NO_DATA = re.compile(
    r"(?i:(read.?me|licen[cs]e|notes?|changelog|citation|description)\b.*)"
    r"|MANIFEST\.txt|gdc_manifest.*|.*SJ\.out\.tab"
)
# STAR, Salmon, kallisto and the GDC give each sample a folder.
_COUNTS = re.compile(
    r"(.*(ReadsPerGene\.out\.tab|star_gene_counts\.tsv|htseq[._]counts.*?|\.genes\.results)"
    r"|quant\.sf|abundance\.tsv)(\.gz)?"
)
_DOCUMENTS = (".pdf", ".doc", ".docx", ".odt", ".rtf")


def _is_10x(path: Path) -> bool:
    entries = chain(path.glob("*"), path.glob("*/*.mtx*"))
    has_matrix = any(suffix_of(entry) in (".mtx", ".h5") for entry in entries)
    return has_matrix and function(IS_10X)(path)


def is_spatial(path: Path) -> bool:
    """Whether this is the output of Visium, Xenium or MERSCOPE."""
    return bool(spatial_files(path))


def spatial_files(path: Path) -> list[Path]:
    """The files that are read of such output. Its images and transcripts are far larger."""
    may_be = path.is_dir() or re.search("feature_(bc_)?matrix|cell_by_gene", path.name)
    return [file for run in function(RUNS_IN)(path) for file in run.files] if may_be else []


class Listing(NamedTuple):
    """The files to read, and what to say of those that are passed over. An `alert` warns.

    `media` has, by their medium, the pictures and texts that are a sample each.
    """

    files: list[Path]
    note: str | None = None
    alert: str | None = None
    media: Mapping[str, list[Path]] = {}


def files_in(
    path: Path, skip: Path | None, select: Sequence[str] | None, *, embeds: bool, expected: bool
) -> Listing:
    """The path itself if it is one file or store, else the data files in that folder.

    Pictures beside such files count only if the reading `embeds`. For `expected`, see `media_in`.
    """
    check_exists(path)
    with named_errors(path):
        if not path.is_dir() or is_zarr(path) or is_spatial(path) or _is_10x(path):
            return Listing([path])
        if any(study := study_files(path, select or ())):
            return _of_study(path, *study)
        entries = sorted(path.iterdir(), key=natural_order)
        entries = [p for p in entries if not p.name.startswith((".", "~$"))]
        entries = [p for p in entries if skip is None or p.resolve() != skip.resolve()]
        if is_parquet(path):
            entries = [path, *(p for p in entries if not is_partition(p))]
        files = [
            p
            for p in entries
            if _is_10x(p)
            or is_zarr(p)
            or (is_data_file(p) and not _NO_DATA.fullmatch(p.name))
            or is_parquet(p)
        ]
        within = {p: _counts_in(p) for p in entries if p.is_dir() and p not in files}
        files += chain(*within.values())
        entries = [p for p in entries if not within.get(p)]
        # A store or a run holds pictures and notes of its own.
        has_store = any(p.is_dir() for p in files)
        media = {} if has_store else media_in(path, len(files), skip, expected=expected)
        samples = set(chain(*media.values()))
        rest = [p for p in files if p not in samples]
        if media and (embeds or not rest or TEXT in media):
            files, entries = rest, [p for p in files_within(path) if p not in samples]
            entries = [p for p in entries if skip is None or p.resolve() != skip.resolve()]
        else:
            media = {}
    converted = {name_of(file) for file in files if suffix_of(file) not in ORIGINALS}
    files = [p for p in files if suffix_of(p) not in ORIGINALS or name_of(p) not in converted]
    unread = [p for p in entries if suffix_of(p) in WAYS_OUT and p.stem not in converted]
    # A workbook is surely data, so it gets its error unless `select` leaves it out.
    files += [p for p in unread if suffix_of(p) in OTHER_WORKBOOKS and p.parent == path]
    if not files and not media:
        raise InputError(
            f"The folder {path} has no file of a supported format: {', '.join(SUFFIXES)}. Text "
            "tables with other extensions are read if you give the files themselves."
        )
    if not (others := [entry for entry in entries if entry not in files]):
        return Listing(files, media=media)
    told = f"{path}: set aside {examples((p.name for p in others), 8)}."
    may_be_data = any(p.suffix != ".json" and p not in files for p in unread)
    if media and any(p.is_dir() or (TEXT in media and suffix_of(p) in _DOCUMENTS) for p in others):
        told += " Linked folders are not followed, and documents count only as plain text."
        may_be_data = True
    return Listing(files, None, told, media) if may_be_data else Listing(files, told, None, media)


def _counts_in(folder: Path) -> list[Path]:
    files = folder.glob("[!.]*")
    return sorted(p for p in files if _COUNTS.fullmatch(p.name) and suffix_of(p) in SUFFIXES)


def _of_study(folder: Path, files: list[Path], others: list[Path]) -> Listing:
    """The files to read of a cBioPortal study."""
    if not files:
        raise InputError(
            f"{folder} is a cBioPortal study without a table of samples. Give the files themselves."
        )
    told = Message(
        f"{folder} is a cBioPortal study. Took one file for each assay, and set aside "
        f"{examples((p.name for p in others), 30)}. To choose, list the views: ",
        Option("select", "NAME"),
        ".",
    )
    return Listing(files, alert=told if others else None)


def distinct_names(files: list[Path]) -> dict[Path, str]:
    """Name views after their files, with the folder or the extension where two would clash."""
    resolved = Counter(file.resolve() for file in files)
    if twice := [file for file in files if resolved[file.resolve()] > 1]:
        raise InputError(f"{twice[0]} is given twice. Give each file once.")
    names = {file: name_of(file) for file in files}
    for longer in (lambda p: f"{p.resolve().parent.name}_{name_of(p)}", lambda p: p.name, str):
        counts = Counter(names.values())
        names = {file: longer(file) if counts[name] > 1 else name for file, name in names.items()}
    return names
