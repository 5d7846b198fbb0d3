import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib import format as npy
from numpy.testing import assert_array_equal
from scipy import sparse
from support import checked, planted, real_data

from viewfuse import DataWarning, InputError
from viewfuse.reading.formats import numpy_files
from viewfuse.reading.options import ReadOptions

(A, B), Y = planted(30, 3, widths=(4, 6))


def read(path, **options):
    return checked(numpy_files.read_numpy(path, ReadOptions(**options)))


@pytest.mark.filterwarnings("ignore:.*holds the known classes")
@given(
    seed=st.integers(0, 999),
    n_samples=st.integers(12, 40),
    widths=st.lists(st.integers(1, 50), min_size=1, max_size=4),
    dtype=st.sampled_from(["<f8", "<f4", ">f4", "<f2"]),
    save=st.sampled_from([np.savez, np.savez_compressed]),
    labelled=st.booleans(),
)
def test_an_archive_is_read_back(tmp_path_factory, seed, n_samples, widths, dtype, save, labelled):
    views, truth = planted(n_samples, 3, widths, seed=seed)
    views = [view.astype(dtype) for view in views]
    path = tmp_path_factory.mktemp("npz") / "a.npz"
    save(path, *views, *[truth] * labelled)
    contents = read(path)
    assert_array_equal(contents.labels, truth if labelled else None)
    for view, values in zip(contents.views, views, strict=True):
        assert view.values.dtype == (np.float64 if dtype == "<f8" else np.float32)
        assert_array_equal(view.values, values)


@pytest.mark.parametrize("order", "CF")
def test_one_array_is_a_view_named_after_its_file(tmp_path, order):
    np.save(tmp_path / "rna.npy", np.asarray(A, order=order))
    (view,) = read(tmp_path / "rna.npy").views
    assert view.name == "rna"
    assert_array_equal(view.values, A)
    assert_array_equal(read(tmp_path / "rna.npy", samples_in="columns").views[0].values, A.T)


def test_a_large_array_stays_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(numpy_files, "_MAX_LOADED_BYTES", 100)
    np.save(tmp_path / "a.npy", A.astype(np.float32))
    values = read(tmp_path / "a.npy").views[0].values
    assert not values.flags.writeable
    assert_array_equal(values, A.astype(np.float32))


def test_a_vector_is_labels_if_it_makes_groups_and_else_a_view(tmp_path):
    np.save(tmp_path / "y.npy", np.array([b"a", b"b", b"c"])[Y])
    np.save(tmp_path / "age.npy", A[:, 0])
    assert list(read(tmp_path / "y.npy").labels) == ["abc"[label] for label in Y]
    assert_array_equal(read(tmp_path / "age.npy").views[0].values, A[:, :1])


def test_a_lone_one_hot_matrix_is_labels_when_named(tmp_path):
    np.save(tmp_path / "y.npy", np.eye(3)[Y])
    assert_array_equal(read(tmp_path / "y.npy", label_column="y").labels, Y + 1)


def test_a_record_array_is_a_table(tmp_path):
    np.save(tmp_path / "a.npy", np.rec.fromarrays(A.T, names="p,q,r,s"))
    (view,) = read(tmp_path / "a.npy").views
    assert list(view.feature_names) == list("pqrs")
    assert_array_equal(view.values, A)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_sparse_stays_sparse_and_single(tmp_path, layout):
    values = np.where(A > 0, A, 0).astype(np.float32)
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array(values).asformat(layout))
    found = read(tmp_path / "a.npz").views[0].values
    assert (found.format, found.dtype, found.indices.dtype) == ("csr", np.float32, np.int32)
    assert_array_equal(found.toarray(), values)


def test_repeated_8_bit_entries_do_not_overflow(tmp_path):
    entries = sparse.coo_array((np.uint8([200, 200]), ([0, 0], [1, 1])), shape=(3, 2))
    sparse.save_npz(tmp_path / "a.npz", entries)
    assert read(tmp_path / "a.npz").views[0].values[0, 1] == 400


def test_sparse_matrices_saved_in_parts_are_joined(tmp_path):
    matrix = sparse.csr_array(B)
    parts = {f"b_{key}": getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}
    np.savez(tmp_path / "a.npz", a=A, **parts, y=Y)
    views = read(tmp_path / "a.npz").views
    assert [view.name for view in views] == ["a", "b"]
    assert_array_equal(views[1].values.toarray(), B)


def test_indices_outside_the_matrix_are_refused(tmp_path):
    parts = {"data": [1.0], "indices": [99], "indptr": [0, 1, 1], "shape": [2, 2]}
    np.savez(tmp_path / "a.npz", format="csr", **parts)
    with pytest.raises(InputError, match=r"a\.npz.*sparse matrix"):
        read(tmp_path / "a.npz")


def test_pickles_are_never_loaded(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickled = np.array([Marker()])
    np.save(tmp_path / "a.npy", pickled)
    np.savez(tmp_path / "a.npz", a=A, extra=pickled)
    with pytest.raises(InputError, match=r"a\.npy.*pickled"):
        read(tmp_path / "a.npy")
    with pytest.warns(DataWarning, match="'extra'.*pickled"):
        assert len(read(tmp_path / "a.npz").views) == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("shape", [(10**6, 10**6), (10**12, 2), (-1, 2)])
def test_a_header_that_claims_too_much_is_refused(tmp_path, shape):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    (tmp_path / "a.npy").write_bytes(header.getvalue() + bytes(64))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match=rf"{name}.*shape"):
            read(tmp_path / name)


def test_an_enormous_sparse_shape_is_refused(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array((10**9, 10**9)))
    with pytest.raises(InputError, match=r"a\.npz.*limit"):
        read(tmp_path / "a.npz")


def test_published_counts_open_with_cells_in_columns():
    (view,) = read(real_data("singlecell/mop_multiome/GxC1.npz"), samples_in="columns").views
    assert view.values.shape == (10_309, 1_677)
