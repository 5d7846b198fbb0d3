"""The sizes and hashes by which a result records its input files."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from viewfuse.progress import stage
from viewfuse.reading.listing import spatial_files
from viewfuse.reading.media_folders import pictures_and_texts
from viewfuse.reading.opening import file_digest
from viewfuse.views import Views
from viewfuse.views.embedding import FILE_NAME
from viewfuse.workflow.inputs import Source


def input_checksums(
    source: Source, data: Views, metadata: Path | None = None
) -> list[dict[str, Any]]:
    """The checksum of every file that was read."""
    with stage("Checksumming the input"):
        sources = {Path(view.source): view.id_column for view in data.views if view.source}
        media = [path for path, ids in sources.items() if ids == FILE_NAME and path.is_dir()]
        files = [path for path in (*source.files, *sources) if path not in media]
        found = [*map(media_checksum, media), *checksums(files)]
        return found + [x for x in checksums([metadata] if metadata else []) if x not in found]


def checksums(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """The size and SHA-256 of each file, and of the files directly inside each folder.

    Of a spatial run, those count that are read, each with the `folder` that it was found in.
    """
    files: dict[Path, dict[str, str]] = {}
    for path in paths:
        if read := spatial_files(path):
            files |= {x: {"folder": str(path)} if path in x.parents else {} for x in read}
        else:
            files |= {x: {} for x in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])}
    return [_checksum(file) | more for file, more in files.items() if file.is_file()]


def media_checksum(folder: Path) -> dict[str, Any]:
    """One record for the names and contents of all the pictures and texts in a folder."""
    records = [_checksum(path) for some in pictures_and_texts(folder) for path in some]
    lines = (f"{Path(x['path']).relative_to(folder).as_posix()} {x['sha256']}\n" for x in records)
    digest = hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
    size = sum(record["bytes"] for record in records)
    return {"path": str(folder), "bytes": size, "sha256": digest, "n_files": len(records)}


def _checksum(path: Path) -> dict[str, Any]:
    try:
        digest = file_digest(path).hex()
    except PermissionError:  # it lies in an input folder, but cannot have been read either
        digest = None
    return {"path": str(path), "bytes": path.stat().st_size, "sha256": digest}
