"""The files of one Parquet table: a single one, or the partitions of a data set.

`pyarrow.dataset` does the same, but holds a whole row group in memory however small its batches
are, and a row group may be the whole file.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from viewfuse.errors import InputError, examples, require
from viewfuse.limits import check_nesting, check_shape, check_unpacked, reading
from viewfuse.reading.formats import natural_order

WHAT = "a Parquet file"
SUFFIXES = (".parquet", ".pq")
_BUFFER_BYTES = 1 << 16
# How Spark, Dask, Arrow, Hugging Face and Redshift name their partitions.
_PARTITION = re.compile(r"part[-._]\d.*|[\da-f]{32}-\d+|.*-\d+-of-\d+.*|\d+_part_\d+")
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata")
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Path) -> bool:
    """Whether a path is one table. Files with other names or other columns are separate views."""
    if not path.is_dir():
        return path.name.lower().removesuffix(".gz").endswith(SUFFIXES)
    if not (files := _files(path)):
        return False
    if files[0].parent != path:
        return files[-1].parent != path
    is_marked = path.suffix.lower() in SUFFIXES or any((path / m).exists() for m in _MARKERS)
    if not is_marked and not all(_PARTITION.fullmatch(file.stem) for file in files):
        return False
    if len({re.sub(r"-\d+-of-.*", "", f.stem) for f in files if "-of-" in f.stem}) > 1:
        return False  # the shards of several tables
    first, last = (set(_footer(file)[0].names) for file in (files[0], files[-1]))
    return 2 * len(first & last) > len(first | last)


def is_partition(entry: Path) -> bool:
    """Whether an entry of a data set's folder belongs to the data set."""
    is_file = entry.suffix.lower() in SUFFIXES
    return is_file or entry.name.startswith("_") or ("=" in entry.name and entry.is_dir())


def _files(folder: Path, depth: int = 0) -> list[Path]:
    """The Parquet files in a folder and its "key=value" folders, with 10 after 9."""
    check_nesting(folder, depth)
    entries = sorted(folder.glob("[!._]*"), key=natural_order)
    keyed = [entry for entry in entries if "=" in entry.name and entry.is_dir()]
    return [file for entry in keyed for file in _files(entry, depth + 1)] + [
        entry for entry in entries if entry.suffix.lower() in SUFFIXES and entry.is_file()
    ]


def _open(path: Path) -> Any:
    parquet = require("pyarrow.parquet", extra="parquet", purpose=f"Reading {path}")
    # Without these, a whole row group is read ahead.
    return parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def _footer(path: Path) -> tuple[Any, Any]:
    with reading(path, WHAT), _open(path) as file:
        return file.schema_arrow, file.metadata


class Parts:
    """Reads the files as one. The keys in their folders' names are the last columns, as text.

    Attributes
    ----------
    files : list of Path
    keys : list of dict
        The keys of each file.
    schema : pyarrow.Schema
    starts : ndarray
        The first row of each row group, and then the number of rows.
    """

    def __init__(self, path: Path) -> None:
        files = _files(path) if path.is_dir() else [path]
        self._path, self.files = path, [file.resolve() for file in files]
        self.keys, schemas, self._groups, sizes = [], [], [], [0]
        self._n_bytes = self._n_columns = 0
        for number, file in enumerate(files):
            schema, about = _footer(file)
            pairs = (map(unquote, name.split("=", 1)) for name in file.relative_to(path).parts[:-1])
            self.keys.append({key: value for key, value in pairs if key not in schema.names})
            schemas.append(schema)
            if odd := {*schema.names, *self.keys[-1]} ^ {*schemas[0].names, *self.keys[0]}:
                raise InputError(
                    f"{file} and {files[0]} are partitions of one table, but only one has "
                    f"{examples(sorted(odd))}. Write the data set again, or give the files one by "
                    "one."
                )
            for at, group in enumerate(map(about.row_group, range(about.num_row_groups))):
                if group.num_rows:
                    self._groups.append((number, at))
                    sizes.append(group.num_rows)
                    self._n_bytes += group.total_byte_size
            self._n_columns = about.num_columns
        self.starts, self.n_rows, self.schema = np.cumsum(sizes), sum(sizes), schemas[0]
        if path.is_dir():
            import pyarrow

            # A column that is all missing, or all whole, in one partition may have another type.
            schemas.append(pyarrow.schema(dict.fromkeys(self.keys[0], "string")))
            self.schema = pyarrow.unify_schemas(schemas, promote_options="permissive")

    def check_size(self) -> None:
        """Refuse a table that is too large to be loaded."""
        check_shape(self._path, (self.n_rows, self._n_columns), itemsize=4)
        check_unpacked(self._path, self._n_bytes)

    def continues(self, index: dict[str, Any]) -> bool:
        """Whether the range that pandas stored as the first file's index numbers all rows."""
        if self.keys[0]:  # the rows were regrouped
            return False
        if len(_range(index)) == self.n_rows:
            return True
        ranges = [_range(_footer(f)[0].pandas_metadata["index_columns"][0]) for f in self.files]
        adjoin = all(one.stop == two.start for one, two in pairwise(ranges))
        return adjoin and sum(map(len, ranges)) == self.n_rows

    def restarts(self, name: str) -> bool:
        """Whether a column of whole numbers repeats them from partition to partition."""
        if len(self.files) == 1 or not str(self.schema.field(name).type).startswith("int"):
            return False
        return len(self.read([name])[name].unique()) < self.n_rows

    def read(self, names: Sequence[str] | None = None, n_rows: int | None = None) -> Any:
        """Some columns or all, in the first rows or in all."""
        from pyarrow import concat_tables

        found, count, n_rows = [], 0, n_rows or self.n_rows
        for batch in self.batches(n_rows, names):
            found.append(batch)
            if (count := count + len(batch)) >= n_rows:
                break
        return concat_tables(found).slice(0, n_rows)

    def batches(
        self, size: int, names: Sequence[str] | None = None, first_group: int = 0
    ) -> Iterator[Any]:
        """Tables of up to `size` rows from a row group on, in the types of the whole table."""
        import pyarrow

        schema = self.schema if names is None else pyarrow.schema(map(self.schema.field, names))
        for number, groups in groupby(self._groups[first_group:], lambda group: group[0]):
            path, keys = self.files[number], self.keys[number]
            stored = None if names is None else [name for name in names if name not in keys]
            with reading(path, WHAT), _open(path) as file:
                for _, at in groups:
                    for batch in file.iter_batches(size, [at], stored, size >= self.n_rows):
                        rows = pyarrow.table(batch)
                        for key, value in keys.items():
                            cell = pyarrow.scalar(None if value == _NULL_KEY else value, "string")
                            rows = rows.append_column(key, pyarrow.repeat(cell, len(batch)))
                        is_alone = len(self.files) == 1 and not keys
                        yield rows if is_alone else rows.select(schema.names).cast(schema)


def _range(index: dict[str, Any]) -> range:
    return range(index["start"], index["stop"], index["step"])
