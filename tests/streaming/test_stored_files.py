"""Files that stay on disk give the views that loading them gives."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import import_mudata, planted

import viewfuse as vf
from viewfuse.blocks.stored import Stored
from viewfuse.cli import main
from viewfuse.reading import when_to_stream

N = 2500


def dense(values):
    values = values[:]
    return values.toarray() if sparse.issparse(values) else values


def assert_streams_as_it_loads(*paths, **options):
    loaded, stored = (vf.read(*paths, stream=stream, **options) for stream in (False, True))
    assert not loaded.is_stored
    assert stored.names == loaded.names
    np.testing.assert_array_equal(stored.sample_ids, loaded.sample_ids)
    np.testing.assert_array_equal(stored.observed, loaded.observed)
    np.testing.assert_array_equal(stored.labels, loaded.labels)
    rows = np.random.default_rng(0).integers(len(loaded), size=200)
    for got, wanted in zip(stored.views, loaded.views, strict=True):
        assert isinstance(got.values, Stored)
        assert len(got.values.edges) > 2
        assert got.kind == wanted.kind
        np.testing.assert_array_equal(got.feature_names, wanted.feature_names)
        np.testing.assert_array_equal(dense(got.values), dense(wanted.values))
        np.testing.assert_array_equal(dense(got.values[rows]), dense(wanted.values[rows]))
    return stored


@pytest.fixture
def views():
    views, _ = planted(N, 4)
    views[1][::7] = np.nan
    return views


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_type_and_order(saved, dtype, order):
    assert_streams_as_it_loads(*saved([x.astype(dtype, order=order) for x in planted(N)[0]]))


def test_npy_with_samples_in_columns(saved, views):
    assert_streams_as_it_loads(*saved([x.T.copy() for x in views]), samples_in="columns")


@pytest.mark.parametrize("suffix", [".h5", ".zarr"])
def test_plain_hdf5_and_zarr_with_ids_and_labels(tmp_path, views, suffix):
    path, ids, labels = tmp_path / f"data{suffix}", np.arange(N) + 10, np.arange(N) % 3
    arrays = {"a": views[0], "b": views[1], "sample_ids": ids, "y": labels}
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=values, compression="gzip")
    else:
        root = pytest.importorskip("zarr").open_group(str(path), mode="w")
        for name, values in arrays.items():
            root.create_array(name, data=values, chunks=(300, *values.shape[1:]))
    data = assert_streams_as_it_loads(path)
    assert (data.names, data.sample_ids[0]) == (["a", "b"], "10")
    np.testing.assert_array_equal(data.labels, labels)
    np.testing.assert_array_equal(dense(data["b"]), views[1])


@pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
def test_parquet_is_matched_by_id_and_its_labels_are_no_feature(tmp_path, views):
    pytest.importorskip("pyarrow")
    ids = np.array([f"s{i}" for i in range(N)])
    first = pd.DataFrame(views[0]).add_prefix("a").assign(label=np.arange(N) % 3)
    first.insert(0, "sample", ids)
    second = pd.DataFrame({"vector": list(views[2])}, ids).sample(frac=0.9, random_state=0)
    first.to_parquet(tmp_path / "a.parquet", row_group_size=700)
    second.to_parquet(tmp_path / "b.parquet")
    data = assert_streams_as_it_loads(tmp_path / "a.parquet", tmp_path / "b.parquet")
    assert data.shape == (N, 30)
    assert data.observed.sum(axis=0).tolist() == [N, 0.9 * N]


@pytest.fixture
def h5mu(tmp_path, views, rng):
    mudata, anndata = import_mudata(), pytest.importorskip("anndata")

    def write(layout=sparse.csr_matrix):
        cells = pd.DataFrame(index=[f"c{i}" for i in range(N)])
        counts = layout(rng.poisson(0.1, (N, 200)).astype(np.float32))
        rna = anndata.AnnData(counts, cells.assign(cell_type=rng.choice(["a", "b"], N)))
        protein = anndata.AnnData(views[0], cells)[rng.permutation(N)[: N - 100]].copy()
        protein.var_names = [f"p{i}" for i in range(20)]
        mudata.MuData({"rna": rna, "protein": protein}).write(tmp_path / "cells.h5mu")
        rna.write(tmp_path / "rna.h5ad")
        return tmp_path / "cells.h5mu"

    return write


@pytest.mark.filterwarnings("ignore")
def test_sparse_modalities_in_different_orders(h5mu):
    path = h5mu()
    assert assert_streams_as_it_loads(path)["rna"].is_sparse
    assert_streams_as_it_loads(path.with_name("rna.h5ad"))


@pytest.mark.filterwarnings("ignore")
def test_a_backed_mudata_is_fitted_where_it_lies(h5mu):
    import mudata

    path = h5mu()
    backed, loaded = (
        vf.MAGIC(4, random_state=0).fit(mudata.read_h5mu(path, backed=flag))
        for flag in (True, False)
    )
    assert isinstance(backed.embedding_, Stored)
    assert np.mean(backed.labels_ == loaded.labels_) > 0.995


def test_a_slice_of_an_anndata_in_memory_is_not_taken_for_stored(views):
    anndata = pytest.importorskip("anndata")
    parts = [anndata.AnnData(x)[:50] for x in (views[0], sparse.csr_matrix(views[2]))]
    assert not vf.Views(parts).is_stored


@pytest.mark.filterwarnings("ignore")
def test_a_sparse_matrix_stored_by_columns_is_refused(h5mu):
    with pytest.raises(vf.InputError, match=r"'rna'.*CSC.*tocsr"):
        vf.read(h5mu(sparse.csc_matrix), stream=True)


def test_an_infinity_is_located(saved, views):
    views[2][2100, 3] = np.inf
    with pytest.raises(vf.InputError, match=r"v2\.npy.*row 2101, column 4"):
        vf.read(*saved(views), stream=True)


def test_row_counts_must_agree(saved, views):
    with pytest.raises(vf.InputError, match="2,499 rows"):
        vf.read(*saved([views[0], views[2][1:]]), stream=True)


def test_a_truncated_or_changed_file_is_named(saved, views):
    path = saved(views)[0]
    data = vf.read(path, stream=True)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(vf.InputError, match=r"v0\.npy changed"):
        vf.MAGIC(4).fit(data)
    with pytest.raises(vf.InputError, match=r"v0\.npy.*truncated"):
        vf.read(path, stream=True)


def test_text_cannot_be_streamed_but_may_come_along(tmp_path, saved, views):
    np.savetxt(tmp_path / "small.csv", views[2], delimiter=",")
    with pytest.raises(vf.InputError, match=r"small\.csv.*cannot be streamed"):
        vf.read(tmp_path / "small.csv", stream=True)
    data = vf.read(saved(views)[0], tmp_path / "small.csv", stream=True)
    assert [isinstance(view.values, Stored) for view in data.views] == [True, False]
    assert vf.MAGIC(4, random_state=0).fit(data).n_clusters_ == 4


def test_files_too_large_for_memory_are_streamed_with_a_note(saved, views, monkeypatch):
    paths = saved(views)
    assert not vf.read(*paths).is_stored
    monkeypatch.setattr(when_to_stream, "available_memory", lambda: sum(x.nbytes for x in views))
    with pytest.warns(UserWarning, match="stay on disk.*--no-stream"):
        assert vf.read(*paths).is_stored
    assert not vf.read(*paths, stream=False).is_stored


def test_the_command_line_streams_a_fit_and_a_prediction(saved, views, tmp_path, monkeypatch):
    monkeypatch.setattr("viewfuse.workflow.result._MAX_CSV_CELLS", 100)
    files = [str(path) for path in saved(views)]
    fit, again = tmp_path / "fit", tmp_path / "again"
    for command in (
        ["cluster", *files, "-k", "4", "--method", "magic", "-o", str(fit)],
        ["predict", str(fit), *files, "-o", str(again)],
    ):
        assert not main([*command, "--stream", "-q"])
    wanted = vf.MAGIC(4, random_state=0).fit(views)
    for folder in (fit, again):
        np.testing.assert_array_equal(pd.read_csv(folder / "labels.csv").cluster, wanted.labels_)
    np.testing.assert_allclose(
        abs(np.load(fit / "embedding.npy")), abs(wanted.embedding_), atol=1e-6
    )
    summary = json.loads((fit / "summary.json").read_text())
    assert summary["views"][1]["n_missing"] == len(range(0, N, 7))
    assert not summary["warnings"]
