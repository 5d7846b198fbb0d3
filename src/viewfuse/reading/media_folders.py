"""Folders in which each file is a sample: a picture, or a text."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples
from viewfuse.reading.formats.text.dialect import read_text
from viewfuse.reading.found import Found
from viewfuse.reading.layout.media_columns import EmbedRequest, pending_view
from viewfuse.reading.options import for_view
from viewfuse.tables.table import composed
from viewfuse.views.embedding import FILE_NAME, IMAGE, TEXT, TEXT_SUFFIXES, Encoder
from viewfuse.views.pictures import SUFFIXES
from viewfuse.views.view import make_view

MAX_TEXT_BYTES = 20 * 2**20
# Fewer texts than this are tables or notes. Beside files of data, so few pictures are figures.
_FEWEST_FILES = 10
_FILES_JUDGED = 9
_CHARACTERS_JUDGED = 4096
_UNREAD_PICTURES = (".heic", ".heif", ".cr2", ".cr3", ".nef", ".arw", ".dng")
_ABOUT = re.compile(r"(?i)(read.?me|licen[cs]e|changelog|citation)\b.*")


def files_within(folder: Path) -> list[Path]:
    """The visible files at any depth, and the links to folders, which are not followed."""
    paths = []
    for place, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if not name.startswith((".", "__MACOSX"))]
        paths += [Path(place, name) for name in names if not name.startswith((".", "~$"))]
        paths += [Path(place, name) for name in inner if Path(place, name).is_symlink()]
    return sorted(paths)


def pictures_and_texts(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files at any depth that could be samples."""
    paths = files_within(folder)
    pictures = [p for p in paths if p.suffix.lower() in (*SUFFIXES, *_UNREAD_PICTURES)]
    texts = [p for p in paths if p.suffix.lower() in TEXT_SUFFIXES and not _ABOUT.fullmatch(p.name)]
    return pictures, texts


def media_in(
    folder: Path, n_data_files: int, skip: Path | None, *, expected: bool
) -> dict[str, list[Path]]:
    """By medium, the files but `skip` that are samples. If `expected` by a model, a few will do."""
    pictures, texts = pictures_and_texts(folder)
    texts = [p for p in texts if not (skip and p.name == skip.name and p.samefile(skip))]
    judged = texts[:: max(len(texts) // _FILES_JUDGED, 1)]
    is_prose = [*map(_holds_prose, judged)] if expected or len(texts) >= _FEWEST_FILES else []
    if sum(is_prose) <= (0 if expected else len(judged) / 2):
        texts = []
    # Beside tables, it takes more: a report may have several figures for each.
    n_tables = n_data_files - sum(p.parent == folder and p.suffix.lower() == ".txt" for p in texts)
    fewest = max(_FEWEST_FILES, _FEWEST_FILES * n_tables // 2) if n_tables > 0 else 1
    found = {IMAGE: pictures, TEXT: texts}
    return {medium: files for medium, files in found.items() if len(files) >= fewest}


def _holds_prose(path: Path) -> bool:
    """Whether a file starts with running text, and not with a table or a list of names."""
    try:
        lines = [x for x in read_text(path, size=_CHARACTERS_JUDGED).splitlines() if x.strip()]
    except InputError:
        return False
    text = " ".join(lines)
    # The header may be a cell short, and the last line may be cut off. In fewer lines, prose may
    # have as many commas in each by chance.
    has_columns = len(lines) > 4 and any(
        len({line.count(mark) for line in lines[1:-1]}) == 1 and all(mark in x for x in lines[:-1])
        for mark in "\t;|,"
    )
    has_words = not text.isascii() or sum(line.count(" ") for line in lines) > len(lines)
    return has_words and not has_columns and sum(map(str.isdigit, text)) < 0.25 * len(text)


def read_folder(
    folder: Path, name: str, medium: str, files: list[Path], request: EmbedRequest
) -> Found:
    """The view of the files of one medium, with their subfolders as metadata."""
    places = [path.relative_to(folder) for path in files]
    ids, notes = composed([place.stem for place in places]), []
    if len(set(ids)) < len(ids):
        ids = composed([place.with_suffix("").as_posix() for place in places])
        notes.append(f"{folder}: names repeat in its subfolders, so those are part of the IDs.")
    if twice := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"{folder} has several files, of different types, for {examples(twice)}. Keep one each."
        )
    if unread := [place for place in places if place.suffix.lower() in _UNREAD_PICTURES]:
        raise InputError(f"{folder}: {examples(unread)} cannot be read. Export them as JPEG.")
    encoding = for_view(request.options.encoding, name)
    if request.takes(medium, None):
        content = [str(path) if medium == IMAGE else _text_of(path, encoding) for path in files]
        view = pending_view(name, Encoder(medium), np.array(content, object), ids, str(folder))
    elif medium == TEXT:
        text = pd.DataFrame({TEXT: [_text_of(path, encoding) or None for path in files]})
        # A few new texts may share no word, and a model brings its own.
        kinds = {TEXT: "prose"} if request.fitted is None else {}
        view = make_view(
            name,
            np.empty((len(ids), 0)),
            sample_ids=ids,
            source=str(folder),
            text=text,
            text_columns=[TEXT],
            column_kinds=kinds,
        )
    else:
        raise InputError(
            f"{folder} is a folder of {len(files):,} pictures, which only a pretrained encoder can "
            "compare. Say `--embed` / embed=True, which downloads one the first time."
        )
    parents = [place.parent.as_posix() if place.parent.name else None for place in places]
    facts = [(str(folder), pd.DataFrame({"folder": parents}, ids))] if any(parents) else []
    return Found((replace(view, id_column=FILE_NAME),), facts=tuple(facts), notes=tuple(notes))


def _text_of(path: Path, encoding: str | None) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} has over {MAX_TEXT_BYTES >> 20} MB. Split it, or leave it out.")
    return read_text(path, encoding).strip()
