"""Peak memory of `viewfuse cluster --stream`, and agreement with the same fit in memory.

    python benchmarks/streaming.py FOLDER [--gigabytes 4] [--width 64] [--formats npy,h5]

The files are written to a temporary folder inside FOLDER, one format at a time, and then removed.
Each fit runs in a new process. The one in memory needs about twice the size of the views.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import hardware, peak_memory, print_table

N_VIEWS, N_CLUSTERS, BLOCK_CELLS = 3, 20, 1 << 22
FORMATS = ("npy", "h5", "zarr", "parquet", "h5mu")
# With centres of this length groups overlap, so two fits agree only by being the same fit.
SEPARATION = 2.4


def blocks(view: int, shape: tuple[int, int]) -> Iterator[tuple[slice, np.ndarray]]:
    """The rows of one view of planted groups."""
    (n_samples, width), step = shape, BLOCK_CELLS // shape[1]
    centers = np.random.default_rng(view).normal(0, SEPARATION / width**0.5, (N_CLUSTERS, width))
    groups = truth(n_samples)
    for start in range(0, n_samples, step):
        rows = slice(start, min(start + step, n_samples))
        noise = np.random.default_rng([view, start, 1]).standard_normal(
            (rows.stop - start, width), np.float32
        )
        yield rows, noise + centers[groups[rows]].astype(np.float32)


def truth(n_samples: int) -> np.ndarray:
    return np.random.default_rng(99).integers(N_CLUSTERS, size=n_samples)


def write(kind: str, folder: Path, shape: tuple[int, int]) -> list[Path]:
    """Write the views without holding them."""
    if kind == "h5mu":
        return [write_h5mu(folder / "views.h5mu", shape)]
    paths = [folder / f"view{view}.{kind}" for view in range(N_VIEWS)]
    for view, path in enumerate(paths):
        WRITERS[kind](path, shape, blocks(view, shape))
    return paths


def write_npy(path, shape, parts):
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _, block in parts:
            block.tofile(file)


def write_h5(path, shape, parts):
    import h5py

    with h5py.File(path, "w") as file:
        fill(file.create_dataset("X", shape, "f4"), parts)


def write_zarr(path, shape, parts):
    import zarr

    chunks = BLOCK_CELLS // shape[1], shape[1]
    fill(zarr.create_array(str(path), shape=shape, dtype="f4", chunks=chunks), parts)


def write_parquet(path, shape, parts):
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = pa.schema([(f"f{column}", pa.float32()) for column in range(shape[1])])
    with ParquetWriter(path, schema, use_dictionary=False) as file:
        for _, block in parts:
            file.write_table(pa.table(list(block.T.copy()), schema=schema))


def write_h5mu(path, shape):
    import h5py
    import pandas as pd
    from anndata.io import write_elem

    cells = pd.DataFrame(index=[f"cell{row}" for row in range(shape[0])])
    with h5py.File(path, "w") as file:
        write_elem(file, "obs", cells)
        for view in range(N_VIEWS):
            group = file.create_group(f"mod/view{view}")
            write_elem(group, "obs", cells)
            write_elem(group, "var", pd.DataFrame(index=[f"f{c}" for c in range(shape[1])]))
            fill(group.create_dataset("X", shape, "f4"), blocks(view, shape))
    return path


def fill(array, parts):
    for rows, block in parts:
        array[rows] = block


WRITERS = {"npy": write_npy, "h5": write_h5, "zarr": write_zarr, "parquet": write_parquet}


def command(*arguments: str) -> None:
    from viewfuse.cli import main

    if main([*arguments, "-q"]):
        raise RuntimeError(f"viewfuse {' '.join(arguments)} failed")


def measure(folder: Path, *arguments: object) -> tuple[float, np.ndarray]:
    """The peak resident gigabytes of a command, imports included, and its labels."""
    import pandas as pd

    peak = peak_memory(command, *map(str, arguments), "-o", str(folder)).peak
    return peak / 1e9, pd.read_csv(folder / "labels.csv", usecols=["cluster"]).cluster.to_numpy()


def rows(root: Path, shape: tuple[int, int], formats: list[str], method: str) -> Iterator[list]:
    from sklearn.metrics import adjusted_rand_score as ari

    fit = ["cluster", "-k", N_CLUSTERS, "--method", method]
    wanted, groups = None, truth(shape[0])
    for kind in ["npy", *(kind for kind in formats if kind != "npy")]:
        with tempfile.TemporaryDirectory(dir=root) as name:
            folder = Path(name)
            files = peak_memory(write, kind, folder, shape).result
            runs = {"fit, streamed": [*fit, *files, "--stream"]} if kind in formats else {}
            if wanted is None:
                peak, wanted = measure(folder / "loaded", *fit, *files, "--no-stream")
                yield [kind, "fit in memory", peak, 1.0, ari(groups, wanted)]
                if runs:
                    runs["predict, streamed"] = ["predict", folder / "0", *files, "--stream"]
            for number, (title, arguments) in enumerate(runs.items()):
                peak, labels = measure(folder / str(number), *arguments)
                yield [kind, title, peak, ari(wanted, labels), ari(groups, labels)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=4.0)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--formats", default=",".join(FORMATS))
    parser.add_argument("--method", default="magic")
    options = parser.parse_args()
    if shutil.disk_usage(options.folder).free < 2e9 * options.gigabytes:
        parser.error(f"{options.folder} needs {2 * options.gigabytes:g} GB of free space")
    shape = int(options.gigabytes * 1e9 / (4 * N_VIEWS * options.width)), options.width
    print(f"{hardware()}\n{options.method}, {N_VIEWS} views of {shape[0]:,} × {shape[1]} float32\n")
    header = ["Format", "Run", "Peak GB", "ARI with the fit in memory", "ARI with the truth"]
    results = rows(options.folder, shape, options.formats.split(","), options.method)
    print_table(header, results, digits=3)


if __name__ == "__main__":
    main()
