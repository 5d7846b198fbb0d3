"""What every format promises: a table comes back as it was written, or its file is named."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import pytest
from matlab_files import save_v5, save_v7, save_v73
from scipy import sparse
from scipy.io import mmwrite

import viewfuse as vf
from viewfuse.reading.formats import FORMATS, suffix_of

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
need = pytest.importorskip


def write_h5ad(form, path, frame):
    obs, var = (pd.DataFrame(index=axis.astype(object)) for axis in frame.axes)
    need("anndata").AnnData(form(frame.to_numpy()), obs=obs, var=var).write_h5ad(path)


def write_hdf5(path, frame):
    with h5py.File(path, "w") as file:
        file["x"] = frame.to_numpy()


def write_fcs(path, frame):
    with path.open("wb") as file:
        need("flowio").create_fcs(file, frame.to_numpy().ravel().tolist(), list(frame))


def write_survey(function, path, frame, **options):
    getattr(need("pyreadstat"), function)(frame.reset_index(), str(path), **options)


class Format(NamedTuple):
    """Whether it keeps the names of rows and of columns, float32, and a sparse matrix."""

    write: Callable
    keeps: str = ""
    needs: str = "numpy"


WRITTEN = {
    "t.csv": Format(lambda path, x: x.to_csv(path), "ids names"),
    "t.tsv.gz": Format(lambda path, x: x.to_csv(path, sep="\t"), "ids names"),
    "t.xlsx": Format(lambda path, x: x.to_excel(path), "ids names", "openpyxl"),
    "t.parquet": Format(lambda path, x: x.to_parquet(path), "ids names float32", "pyarrow"),
    "t.jsonl": Format(
        lambda path, x: x.reset_index().to_json(path, orient="records", lines=True), "ids names"
    ),
    "t.sav": Format(partial(write_survey, "write_sav"), "ids names"),
    "t.zsav": Format(partial(write_survey, "write_sav", compress=True), "ids names"),
    "t.dta": Format(partial(write_survey, "write_dta"), "ids names"),
    "t.rds": Format(lambda path, x: need("rdata").write_rds(path, x.astype(float)), "ids names"),
    "t.fcs": Format(write_fcs, "names float32"),
    "t.npy": Format(np.save, "float32"),
    "t.npz": Format(np.savez, "float32"),
    "sparse.npz": Format(lambda p, x: sparse.save_npz(p, sparse.csr_array(x)), "float32 sparse"),
    "dense.mtx": Format(lambda path, x: mmwrite(path, x.to_numpy())),
    "sparse.mtx": Format(lambda path, x: mmwrite(path, sparse.coo_array(x)), "sparse"),
    "v5.mat": Format(lambda path, x: save_v5(path, {"x": x.to_numpy()}), "float32"),
    "v7.mat": Format(lambda path, x: save_v7(path, {"x": x.to_numpy()}), "float32"),
    "v73.mat": Format(lambda path, x: save_v73(path, {"x": x.to_numpy()}), "float32"),
    "t.h5": Format(write_hdf5, "float32"),
    "dense.h5ad": Format(partial(write_h5ad, np.asarray), "ids names float32"),
    "csr.h5ad": Format(partial(write_h5ad, sparse.csr_matrix), "ids names float32 sparse"),
    "csc.h5ad": Format(partial(write_h5ad, sparse.csc_matrix), "ids names float32 sparse"),
}
# Text that ends early may be a shorter table, unless it stops within a line.
CHECKED = [name for name in WRITTEN if not name.endswith((".csv", ".jsonl", ".mtx"))]


def written(folder, name, dtype=np.float64):
    """The path and the table. Its sixteenths are exact in every format and precision."""
    need(WRITTEN[name].needs)
    values = np.random.default_rng(0).integers(-400, 800, (30, 5)).clip(0) / 16
    ids = pd.Index([f"s{number}" for number in range(30)], name="id")
    frame = pd.DataFrame(values.astype(dtype), ids, list("abcde"))
    WRITTEN[name].write(folder / name, frame)
    return folder / name, frame


def test_every_reader_is_among_these(tmp_path):
    assert {FORMATS[suffix_of(tmp_path / name)] for name in WRITTEN} == set(FORMATS.values())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", WRITTEN)
def test_what_is_written_is_read_back(tmp_path, name, dtype):
    path, frame = written(tmp_path, name, dtype)
    (view,), keeps = vf.read(path).views, WRITTEN[name].keeps.split()
    assert sparse.issparse(view.values) == ("sparse" in keeps)
    np.testing.assert_array_equal(sparse.csr_array(view.values).toarray(), frame)
    assert list(view.sample_ids) == list(frame.index if "ids" in keeps else range(30))
    assert list(view.feature_names) == list(frame) if "names" in keeps else not view.feature_names
    if "float32" in keeps and name != "t.fcs":  # which has no other precision
        assert view.values.dtype == dtype


@pytest.mark.parametrize("name", CHECKED)
def test_a_truncated_file_is_named(tmp_path, name):
    path, _ = written(tmp_path, name)
    whole = path.read_bytes()
    for kept in (0, 3, 100, 131, len(whole) // 2, -200, -20, -1):
        path.write_bytes(whole[:kept])
        with pytest.raises(vf.InputError, match=rf"{name}.*(truncated|empty)"):
            vf.read(path)
