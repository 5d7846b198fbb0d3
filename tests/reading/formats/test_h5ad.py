import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support import checked

from viewfuse import InputError
from viewfuse.reading.formats.anndata_files import read_anndata
from viewfuse.reading.options import ReadOptions

anndata = pytest.importorskip("anndata")

COUNTS = np.random.default_rng(0).poisson(2.0, (12, 5)).astype(np.float32)
CELLS = [f"c{i}" for i in range(12)]
TYPES = ["B", "T", "NK"] * 4


def write(folder, X=COUNTS, obs=None, var=None, **slots):
    path = folder / "cells.h5ad"
    obs = pd.DataFrame(obs, index=CELLS)
    var = pd.DataFrame(var, index=list("abcde"))
    anndata.AnnData(X, obs=obs, var=var, **slots).write_h5ad(path)
    return path


def read(path, **options):
    return checked(read_anndata(path, ReadOptions(**options)))


def test_feature_types_become_views(tmp_path):
    path = write(tmp_path, var={"feature_types": ["GEX", "ADT", "GEX", "GEX", "ADT"]})
    genes, proteins = read(path).views
    assert (genes.name, proteins.name, list(proteins.feature_names)) == ("GEX", "ADT", ["b", "e"])
    assert_array_equal(genes.values, COUNTS[:, [0, 2, 3]])
    assert_array_equal(read(path, select=["X"]).views[0].values, COUNTS)


def test_other_matrices_are_noted_and_can_be_chosen(tmp_path):
    protein = pd.DataFrame(COUNTS[:, :2], index=CELLS, columns=["CD4", "CD8"])
    path = write(tmp_path, layers={"double": 2 * COUNTS}, obsm={"protein": protein})
    assert "set aside 'protein', 'double'" in read(path).notes[0]
    assert_array_equal(read(path, layer="double").views[0].values, 2 * COUNTS)
    _, second = read(path, select=["X", "protein"]).views
    assert list(second.feature_names) == ["CD4", "CD8"]
    with pytest.raises(InputError, match=r"no matrix 'nope'.*'double'"):
        read(path, layer="nope")


def test_a_file_without_x_asks_which_matrices_are_views(tmp_path):
    with pytest.raises(InputError, match=r"--select.*'pca'"):
        read(write(tmp_path, None, obsm={"pca": COUNTS}))


def test_labels_come_from_a_column_named_like_them_or_by_the_user(tmp_path):
    path = write(tmp_path, obs={"batch": ["1", "2"] * 6, "CellType": TYPES})
    assert read(path).labels.to_dict() == dict(zip(CELLS, TYPES, strict=True))
    assert list(read(path, label_column="batch").labels) == ["1", "2"] * 6
    assert read(path, label_column="none").labels is None
    with pytest.raises(InputError, match=r"no column 'nope'.*'batch'"):
        read(path, label_column="nope")


def test_a_batch_column_is_not_taken_for_labels(tmp_path):
    contents = read(write(tmp_path, obs={"batch": ["1", "2"] * 6}))
    assert contents.labels is None
    assert "'batch': `--label-column" in contents.notes[0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("link", "links are not followed"), ("shape", "limit"), ("index", "sparse matrix")],
)
def test_files_stay_within_themselves_and_the_limits(tmp_path, fault, message):
    path = write(tmp_path, sparse.csr_matrix(COUNTS))
    with h5py.File(path, "r+") as file:
        if fault == "link":
            file["uns/other"] = h5py.ExternalLink(tmp_path / "other.h5", "/")
        elif fault == "shape":
            file["X"].attrs["shape"] = (12, 10**12)
        else:
            file["X/indices"][0] = 1_000_000
    with pytest.raises(InputError, match=rf"cells\.h5ad.*{message}"):
        read(path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    path = write(tmp_path)
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match=r'pip install "viewfuse\[omics\]"'):
        read(path)
