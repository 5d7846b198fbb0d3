"""A module for each format, which turns its bytes into raw tables or matrices, loaded or lazy.

To add a format, write its function and give it a line in `FORMATS`. What the tables and matrices
mean is decided in `viewfuse.reading.layout`.
"""

import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Format(NamedTuple):
    """The functions of a format, as "module:function". They are imported on first use.

    Attributes
    ----------
    load : str
        For tables it takes a path, a view's name, `ReadOptions` and a list for notes, and returns
        a list of them. For arrays it takes a path and `ReadOptions`, and returns `Contents`.
    stream : str or None
        Leaves the values on disk, or returns None if the file has to be loaded after all.
    holds_tables : bool
        Whether it holds tables, or else arrays.
    """

    load: str
    stream: str | None = None
    holds_tables: bool = True


TEXT = Format("delimited:read_delimited")
WORKBOOK = Format("excel:read_excel")
PARQUET = Format("parquet:read_parquet", "parquet:stream_parquet")
FOLDER_10X = Format("cell_ranger:read_10x", holds_tables=False)
_EXTENSIONS = {
    TEXT: ".csv .tsv .txt .tab .dat .gct .cct .maf .shared .counts .count .sf .results",
    WORKBOOK: ".xlsx .xlsm .xls .ods",
    PARQUET: ".parquet .pq",
    Format("r_files:read_r"): ".rds .rda .rdata",
    Format("data_frames:read_spss"): ".sav .zsav",
    Format("data_frames:read_stata"): ".dta",
    Format("data_frames:read_json_lines"): ".jsonl .ndjson",
    Format("fcs:read_fcs"): ".fcs",
    Format("matlab:read_matlab", holds_tables=False): ".mat",
    Format("numpy_files:read_numpy", "numpy_files:stream_npy", holds_tables=False): ".npy",
    Format("numpy_files:read_numpy", holds_tables=False): ".npz",
    Format("matrix_market:read_matrix_market", holds_tables=False): ".mtx",
    Format("hdf5:read_hdf5", "hdf5:stream_hdf5", holds_tables=False): ".h5 .hdf5 .zarr",
    Format(
        "anndata_files:read_anndata", "anndata_files:stream_anndata", holds_tables=False
    ): ".h5ad .h5mu",
}
FORMATS = {suffix: found for found, some in _EXTENSIONS.items() for suffix in some.split()}
# The functions that tell whether a folder, or a list of files, is the output of 10x.
IS_10X, AMONG_10X = "cell_ranger:is_10x_folder", "cell_ranger:libraries_among"
# Spatial output is known by the files that lie together, and several runs are read as one.
RUNS_IN, READ_RUNS = "spatial:runs_in", "spatial:read_runs"


def function(name: str) -> Callable[..., Any]:
    """Import a function that a `Format` names."""
    return resolve_name(f"{__name__}.{name}")


def natural_order(path: Path) -> str:
    """A key that sorts the numbers in names by value, so that view10 follows view9."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)


def suffix_of(path: Path) -> str:
    """The extension that names the format, in lower case and without ".gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
