"""Write a small model file for each method, with new samples and what it predicts for them.

    python tests/workflow/make_golden.py [METHOD]...

Files that exist are kept unless their method is named. Those of a released format must never be
written again: they stand for the files on users' disks, which test_golden.py keeps opening.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import viewfuse as vf
from viewfuse.io.model_file import VERSION
from viewfuse.methods import METHODS

FOLDER = Path(__file__).parent / "golden" / f"v{VERSION}"
N_FITTED, N_NEW = 60, 24


def make_table():
    """Three groups in a view of measurements and a view of mostly zero counts."""
    rng = np.random.default_rng(0)
    groups = np.arange(N_FITTED + N_NEW) % 3
    size = 1.5 * rng.normal(size=(3, 5))[groups] + rng.normal(size=(len(groups), 5))
    words = rng.poisson(np.where(np.arange(24) // 8 == groups[:, None], 0.9, 0.03))
    words[np.arange(len(groups)), 8 * groups] += 1
    columns = [f"size:{i}" for i in range(5)] + [f"words:{i}" for i in range(24)]
    ids = pd.Index([f"s{i}" for i in range(len(groups))], name="sample")
    return pd.DataFrame(np.hstack([size.round(2), words]), index=ids, columns=columns)


def main(again):
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not (FOLDER / "samples.csv").exists():
        make_table().to_csv(FOLDER / "samples.csv", float_format="%g")
    table = pd.read_csv(FOLDER / "samples.csv", index_col=0)
    data = vf.Views({name: table.filter(like=f"{name}:") for name in ("size", "words")})
    for name, method in METHODS.items():
        path = FOLDER / f"{name}.vf"
        if path.exists() and name not in again:
            continue
        model = method.load()(3, random_state=0).fit(data[:N_FITTED])
        vf.save(model, path)
        expected = pd.DataFrame({"fitted": pd.Series(model.labels_, table.index[:N_FITTED])})
        expected = expected.reindex(table.index).astype("Int64")
        if hasattr(model, "predict"):
            expected["predicted"] = model.predict(data)
        if hasattr(model, "predict") and model._takes_missing_views:
            expected["from_size_alone"] = model.predict({"size": table.filter(like="size:")})
        expected.to_csv(path.with_suffix(".csv"))
        sys.stdout.write(f"{path}: {path.stat().st_size:,} bytes\n")


if __name__ == "__main__":
    main(sys.argv[1:])
