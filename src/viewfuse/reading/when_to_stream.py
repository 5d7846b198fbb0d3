"""Whether files are so large that they should stay on disk."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from viewfuse.core.memory_limit import available_memory
from viewfuse.reading.opening import can_stream, name_of, open_stored
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.table import Table

# Reading and scaling make copies, and a fit needs room of its own.
_SHARE_OF_MEMORY = 1 / 3
# Files are not even looked into unless packing this tight would make them too large.
_TIGHTEST_PACKING = 100


def reason_to_stream(files: Sequence[Path], options: ReadOptions) -> str | None:
    """Why the files should be streamed, if they should."""
    if not (files := [file for file in files if can_stream(file)]):
        return None
    available = available_memory()
    room = _SHARE_OF_MEMORY * available
    on_disk = sum(room if file.is_dir() else file.stat().st_size for file in files)
    if on_disk * _TIGHTEST_PACKING < room:
        return None
    select = options.select if len(files) == 1 else None
    settings = ReadOptions(
        select=select, layer=options.layer, samples_in=options.samples_in, label_column="none"
    )
    n_bytes = 0
    for file in files:
        size = file.stat().st_size
        # The file's reader has the last word on whatever is wrong with it.
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = _bytes_once_loaded(open_stored(file, name_of(file), settings)) or size
        n_bytes += size
    if n_bytes <= room:
        return None
    return (
        f"The views take {n_bytes / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB of memory is "
        "available, so they stay on disk and are streamed. To load them: `--no-stream` / "
        "stream=False."
    )


def _bytes_once_loaded(opened: Any) -> int:
    if isinstance(opened, Table):
        dtypes = [dtype for dtype in opened.frame.dtypes if dtype.kind in "biuf"]
        return opened.n_rows * len(dtypes) * (4 if all(d == "float32" for d in dtypes) else 8)
    return 0 if opened is None else opened.n_bytes
