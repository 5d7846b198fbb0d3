"""The public benchmark sets, by name."""

import hashlib
import os
from pathlib import Path

from viewfuse.datasets import catalog
from viewfuse.errors import InputError, require
from viewfuse.progress import stage
from viewfuse.reading.formats.matlab import read_matlab
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.notation import bare
from viewfuse.views import Views

_TIMEOUT_SECONDS = 30


def load(name: str) -> Views:
    """Load a public benchmark set with its labels.

    The file is taken from the folder named by the environment variable ``VIEWFUSE_DATA`` if it is
    there. Otherwise it is downloaded once from its pinned source, checked against its SHA-256
    and kept in the user's cache folder; that needs ``pip install "viewfuse[datasets]"``.

    Parameters
    ----------
    name : str
        The name that the papers use, such as "BBC", "100Leaves" or "Scene-15". Case and
        punctuation do not matter. An unknown name gets an error that lists them all.
    """
    source = _find_source(name)
    contents = read_matlab(_local_copy(source) or _download(source), ReadOptions())
    data = Views([matrix.to_view() for matrix in contents.views], labels=contents.labels)
    # These layouts are known to be read correctly, so the notes are kept but raise no warning.
    data.notes.extend(contents.notes)
    return data


def _find_source(name: str) -> catalog.Source:
    # The papers' names come last and so win: their Wikipedia is not the file of that name.
    known = {bare(Path(source.file).stem): source for source in catalog.SOURCES.values()}
    known |= {bare(title): source for title, source in catalog.SOURCES.items()}
    if (source := known.get(bare(str(name)))) is None:
        raise InputError(
            f"There is no data set {name!r}. Choose from: {', '.join(catalog.SOURCES)}."
        )
    return source


def _local_copy(source: catalog.Source) -> Path | None:
    if not (folder := os.environ.get("VIEWFUSE_DATA")):
        return None
    root = Path(folder).expanduser()
    places = (root / source.file, root / Path(source.file).name)
    path = next((place for place in places if place.is_file()), None)
    # Several different files go by names such as Cora.mat.
    if path is not None and hashlib.sha256(path.read_bytes()).hexdigest() != source.sha256:
        raise InputError(
            f"{path} is not the published file of that name: its checksum differs. Move it away "
            "to have the right one downloaded, or open it with viewfuse.read."
        )
    return path


def _download(source: catalog.Source) -> Path:
    file = Path(source.file).name
    url = f"{catalog.HOST}/{source.address}"
    pooch = require("pooch", extra="datasets", purpose=f"Downloading {file}")
    cache = pooch.os_cache("viewfuse")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        with stage(f"Fetching {file}"):
            return Path(
                pooch.retrieve(url, source.sha256, fname=file, path=cache, downloader=downloader)
            )
    except (OSError, ValueError) as error:
        raise InputError(
            f"{file} could not be fetched from {url} ({error}). Try again, or put the file in a "
            "folder and name that folder in the environment variable VIEWFUSE_DATA."
        ) from error
