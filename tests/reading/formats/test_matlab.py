import io
import struct
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matlab_files import save_v5, save_v7, save_v73
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat
from support import checked, planted, real_data

from viewfuse import DataWarning, InputError
from viewfuse.reading.formats.matlab import read_matlab
from viewfuse.reading.options import ReadOptions

(A, B), Y = planted(30, 3, widths=(4, 6))


def read(path, **options):
    return checked(read_matlab(path, ReadOptions(**options)))


every_version = pytest.mark.parametrize("save", [save_v5, save_v7, save_v73])


@every_version
@given(
    seed=st.integers(0, 999),
    forms=st.lists(
        st.tuples(
            st.sampled_from([1, 2, 3, 9, 70]),
            st.sampled_from(["float64", "float32", "uint8", "int16", "sparse"]),
            st.booleans(),
        ),
        min_size=2,
        max_size=4,
    ),
    in_struct=st.booleans(),
)
def test_cells_and_structs_keep_the_type_of_each_view(
    tmp_path_factory, save, seed, forms, in_struct
):
    rng = np.random.default_rng(seed)
    truth, stored = [], []
    for width, form, turned in forms:
        values = rng.uniform(0, 255, (30, width)).astype("float64" if form == "sparse" else form)
        truth.append(values)
        values = sparse.csc_array(values) if form == "sparse" else values
        stored.append(values.T if turned else values)
    tree = {"things": stored, "classes": Y}
    path = tmp_path_factory.mktemp("mat") / "a.mat"
    contents = read(save(path, {"all": tree} if in_struct else tree))

    assert_array_equal(contents.labels, Y)
    for view, values, (_, form, _) in zip(contents.views, truth, forms, strict=True):
        assert sparse.issparse(view.values) == (form == "sparse")
        assert view.values.dtype == (np.float32 if form == "float32" else np.float64)
        assert_array_equal(view.values.toarray() if form == "sparse" else view.values, values)


@every_version
def test_a_cell_of_words_is_read_as_labels(tmp_path, save):
    words = [("ant", "bée", "cicada")[label] for label in Y]
    contents = read(save(tmp_path / "a.mat", {"a": A, "q": words, "title": "insects"}))
    assert list(contents.labels) == words


def test_version_4_is_read(tmp_path):
    savemat(tmp_path / "a.mat", {"a": A, "b": sparse.csc_array(B), "q": Y * 1.0}, format="4")
    assert_array_equal(read(tmp_path / "a.mat").views[1].values.toarray(), B)


def test_bytes_after_the_last_variable_are_ignored_and_noted(tmp_path):
    path = save_v7(tmp_path / "a.mat", {"X": [A, B], "y": Y})
    path.write_bytes(path.read_bytes() + b"left over" * 20)
    with pytest.warns(DataWarning, match="ignored 180 bytes"):
        assert_array_equal(read(path).labels, Y)


@pytest.mark.filterwarnings("ignore")
def test_a_changed_byte_gives_a_result_or_a_clear_error(tmp_path):
    tree = {"X": [A[:6, :2], sparse.csc_array(B[:6, :2])], "s": {"t": "text"}, "y": Y[:6]}
    path = save_v5(tmp_path / "a.mat", tree)
    intact, refused = path.read_bytes(), 0
    for position in range(124, len(intact)):
        path.write_bytes(intact[:position] + b"\x7f" + intact[position + 1 :])
        try:
            read(path)
        except InputError as error:
            assert "a.mat" in str(error)
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("value", [A, [A, B], {"a": A}, sparse.csc_array(A), "text"])
def test_an_enormous_shape_in_a_v5_header_is_refused(tmp_path, value):
    path = save_v5(tmp_path / "a.mat", {"X": value})
    content = bytearray(path.read_bytes())
    content[160:168] = struct.pack("<ii", 2_000_000_000, 6)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mat.*limit"):
        read(path)


def test_an_enormous_size_in_a_compressed_variable_is_refused(tmp_path):
    header = save_v5(io.BytesIO(), {}).getvalue()
    packed = zlib.compress(struct.pack("<II", 14, 4_000_000_000) + bytes(100))
    (tmp_path / "a.mat").write_bytes(header + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(InputError, match="claims 4,000,000,000 bytes"):
        read(tmp_path / "a.mat")


@every_version
def test_deep_nesting_is_refused(tmp_path, save):
    nested = A
    for _ in range(40):
        nested = [nested]
    with pytest.raises(InputError, match="levels of nesting"):
        read(save(tmp_path / "a.mat", {"X": nested}))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("external link", "links are not followed"),
        ("external storage", "links are not followed"),
        ("virtual", "links are not followed"),
        ("enormous", "limit"),
        ("cycle", "nesting"),
        ("index", "sparse matrix"),
    ],
)
def test_v73_files_stay_within_themselves_and_the_limits(tmp_path, fault, message):
    other = save_v73(tmp_path / "other.mat", {"b": B})
    path = save_v73(tmp_path / "a.mat", {"a": sparse.csc_array(A)})
    with h5py.File(path, "r+") as file:
        if fault == "external link":
            file["b"] = h5py.ExternalLink(other, "b")
        elif fault == "external storage":
            file.create_dataset("b", (2, 30), "u1", external=[(other, 0, 60)])
        elif fault == "virtual":
            layout = h5py.VirtualLayout((6, 30), "f8")
            layout[:] = h5py.VirtualSource(other, "b", (6, 30))
            file.create_virtual_dataset("b", layout)
        elif fault == "enormous":
            file.create_dataset("b", (50_000, 50_000), "f8", chunks=True)
        elif fault == "cycle":
            cell = file.create_dataset("b", (1, 1), h5py.ref_dtype)
            cell[0, 0] = cell.ref
        else:
            file["a/ir"][0] = 1_000_000
    with pytest.raises(InputError, match=rf"a\.mat.*{message}"):
        read(path)


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
@pytest.mark.parametrize("folder", ["layouts", "more", "papers"])
def test_published_files_open_as_their_catalogue_says(folder):
    catalogue = pd.read_csv(real_data("CATALOG.tsv"), sep="\t", dtype=str)
    rows = catalogue[catalogue.file.str.startswith(folder) & (catalogue.samples != "-")]
    assert len(rows) > 10
    for row in rows.itertuples():
        contents = read(real_data(row.file))
        widths = row.view_widths.split()[0].split(",")
        shapes = [(int(row.samples), int(width)) for width in widths]
        assert [view.values.shape for view in contents.views] == shapes, row.file
        n_classes = "no labels" if contents.labels is None else str(len(set(contents.labels)))
        assert n_classes == row.classes, row.file


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
@pytest.mark.parametrize(
    ("file", "lacking"),
    [
        ("3Sources_416_incomplete", [64, 114, 122]),
        ("MSRC_v73_incomplete", [59, 51, 47]),
        ("ALOI_nan_rows", [236, 229, 257, 226]),
    ],
)
def test_published_files_keep_their_missing_views(file, lacking):
    views = read(real_data(f"layouts/{file}.mat")).views
    assert [(~view.observed).sum() for view in views] == lacking


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
def test_sparse_matrices_saved_by_matlab_as_v73_are_read():
    path = real_data("layouts/v73_sparse_fixture.mat")
    with pytest.raises(InputError, match="--select"):
        read(path)
    assert_array_equal(read(path, select=["sparse_eye"]).views[0].values.toarray(), np.eye(20))


def test_a_cell_of_views_by_classes_is_not_read_without_a_word(tmp_path):
    grid = np.empty((2, 3), dtype=object)
    for view, group in np.ndindex(grid.shape):
        grid[view, group] = (A, B)[view][group == Y]
    savemat(tmp_path / "grid.mat", {"data": grid})
    with pytest.warns(DataWarning, match="a cell of 2 × 3 matrices"):
        read(tmp_path / "grid.mat")
