"""Time `viewfuse.read` on clean CSV files against `pandas.read_csv` in the same run.

    python benchmarks/read_speed.py [SHAPE ...] [--megabytes 200] [--repeats 3] [--folder DIR]

Each shape is also read at a tenth of the size, to show how the time grows. `viewfuse.read` does
more than pandas: it finds the layout, checks every cell and returns one matrix in row order.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_times, hardware, print_table

import viewfuse as vf

BYTES_PER_CELL = 9.5
# The number of columns, or for a wide table of rows, and the share of empty cells.
SHAPES = {"tall": (100, 0), "narrow": (10, 0), "gaps": (100, 0.05), "wide": (500, 0)}


def write_table(path: Path, shape: str, megabytes: float) -> None:
    """Normal numbers to six decimals, with a header and a column of IDs."""
    fixed, gaps = SHAPES[shape]
    grown = int(megabytes * 1e6 / BYTES_PER_CELL / (fixed + 1))
    n_rows, n_columns = (fixed, grown) if shape == "wide" else (grown, fixed)
    rng = np.random.default_rng(0)
    # Cells are drawn from a pool, because formatting them all would take longer than the timings.
    pool = np.array([f"{value:.6f}" for value in rng.normal(size=100_000)], dtype=object)
    pool[: int(gaps * len(pool))] = ""
    step = max(1, 1_000_000 // n_columns)
    with path.open("w") as file:
        file.write(",".join(["sample", *(f"x{at}" for at in range(n_columns))]) + "\n")
        for start in range(0, n_rows, step):
            block = rng.choice(pool, (min(step, n_rows - start), n_columns)).tolist()
            file.writelines(f"s{at},{','.join(row)}\n" for at, row in enumerate(block, start))


def measure(folder: Path, shape: str, megabytes: float, repeats: int) -> list[str]:
    small, large = (folder / f"{shape}-{size:g}.csv" for size in (megabytes / 10, megabytes))
    for path, size in ((small, megabytes / 10), (large, megabytes)):
        if not path.exists():
            write_table(path, shape, size)
    n_rows, n_columns = vf.read(small).shape
    theirs, ours, their_tenth, tenth = best_times(
        lambda: pd.read_csv(large, index_col=0),
        lambda: vf.read(large),
        lambda: pd.read_csv(small, index_col=0),
        lambda: vf.read(small),
        repeats=repeats,
    )
    return [
        f"{shape}, {n_rows:,} rows" if shape == "wide" else f"{shape}, {n_columns} columns",
        f"{large.stat().st_size / 1e6:.0f}",
        f"{theirs:.2f}",
        f"{ours:.2f}",
        f"{ours / theirs:.2f}×",
        f"{ours / tenth:.1f}×",
        f"{theirs / their_tenth:.1f}×",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--megabytes", type=float, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    args = parser.parse_args()
    if unknown := set(args.shapes) - set(SHAPES):
        parser.error(f"unknown shape {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        rows = [measure(folder, s, args.megabytes, args.repeats) for s in args.shapes or SHAPES]
    print(f"{hardware()}; pandas {pd.__version__}")
    print_table(["Table", "MB", "pandas, s", "read, s", "Ratio", "Growth", "pandas' growth"], rows)


if __name__ == "__main__":
    main()
