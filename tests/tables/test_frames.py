"""One data frame: which columns become features, and which name the samples."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from viewfuse import InputError, Views, read
from viewfuse.errors import DataWarning
from viewfuse.tables.text import TextColumn
from viewfuse.views import make_view

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
IDS = [f"s{i}" for i in range(30)]


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.normal(size=(30, 3)), columns=["a", "b", "c"])


@pytest.mark.parametrize("header", ["id", "patient", "SubjectID", "sample_id"])
@pytest.mark.parametrize("ids", [IDS, list(range(500, 530))])
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(5, 20)])
def test_id_column_is_found_after_sorting_and_filtering(frame, header, ids, rows):
    frame.insert(0, header, ids)
    view = make_view("v", frame.iloc[rows])
    assert list(view.sample_ids) == [str(name) for name in ids[rows]]
    np.testing.assert_array_equal(view.values, frame.iloc[rows, 1:])


def test_id_column_is_found_behind_saved_row_numbers_or_last(frame):
    table = frame.assign(patient_id=range(500, 530))
    table.insert(0, "Unnamed: 0", range(30))
    view = make_view("v", table)
    assert view.sample_ids[0] == "500"
    assert list(view.feature_names) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [("label", np.arange(30) % 3), ("batch_id", np.arange(30) % 2), ("index", np.arange(30))],
)
@pytest.mark.parametrize("position", [0, 3])
def test_labels_and_identifiers_are_never_features(frame, header, cells, position):
    table = frame.copy()
    table.insert(position, header, cells)
    with pytest.warns(DataWarning, match=f"set aside 1 column.*{header}"):
        data = Views({"v": table})
    np.testing.assert_array_equal(data["v"], frame)


def test_measurement_with_the_name_of_a_label_stays(frame):
    assert make_view("v", frame.rename(columns={"a": "target", "b": "X"})).n_features == 3


def test_text_beside_numbers_is_set_aside_and_said_so(frame):
    with pytest.warns(DataWarning, match=r"text column.*'sex'"):
        data = Views({"v": frame.assign(sex=["f", "m"] * 15)})
    np.testing.assert_array_equal(data["v"], frame)


def test_table_of_text_is_encoded_even_with_three_rows():
    view = make_view("v", pd.DataFrame({"stage": ["I", "II", "III"], "sex": ["f", None, "m"]}))
    assert view.sample_ids is None
    assert list(view.feature_names) == ["stage", "sex=f", "sex=m"]
    np.testing.assert_array_equal(view.values[1], [2, np.nan, np.nan])


def test_word_among_numbers_names_its_row_and_column(frame):
    frame = frame.astype(object)
    frame.loc[4, "b"] = "high"
    with pytest.raises(InputError, match="column 'b' holds numbers, but row 5 has 'high'"):
        make_view("v", frame)


@pytest.mark.parametrize("cell", ["?", "n.d.", "-", "1,200.5", "12%", -999])
def test_frame_reads_as_its_file_does(frame, tmp_path, cell):
    frame = frame.round(2).astype(object)
    frame.loc[[4, 9], "b"] = cell
    frame.to_csv(tmp_path / "v.csv", index=False)
    np.testing.assert_array_equal(Views({"v": frame})["v"], read(tmp_path / "v.csv")["v"])


def test_categories_that_differ_only_in_case_are_one_unless_they_are_genotypes():
    cells = {"channel": ["Web", "web", "web", "STORE"] * 3, "locus": ["AA", "Aa", "aa"] * 4}
    view = make_view("v", pd.DataFrame(cells))
    assert list(view.feature_names[:3]) == ["channel=STORE", "channel=web", "locus=AA"]
    np.testing.assert_array_equal(view.values.sum(axis=0), [3, 9, 4, 4, 4])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_infinite_cell_names_file_row_and_column(frame, store):
    frame.loc[6, "c"] = np.inf
    with pytest.raises(InputError, match=r"v\.csv.*row 7 \(sample 's6'\), column 3 \('c'\)"):
        make_view("v", store(frame), sample_ids=IDS, feature_names="abc", source="v.csv")


def test_row_of_nan_lacks_the_view_but_a_lone_nan_does_not(frame):
    frame.loc[2], frame.loc[3, "a"] = np.nan, np.nan
    assert list(np.flatnonzero(~make_view("v", frame).observed)) == [2]


def test_nullable_cells_are_missing_in_a_frame_and_in_its_array():
    table = pd.DataFrame({"a": [1, None, 3], "b": [True, False, None]}).convert_dtypes()
    for data in (table, table.to_numpy()):
        np.testing.assert_array_equal(
            make_view("v", data).values, [[1, 1], [np.nan, 0], [3, np.nan]]
        )


def test_arrow_table_keeps_its_ids(frame):
    table = pytest.importorskip("pyarrow").table({"id": range(500, 530), "a": frame["a"]})
    view = make_view("v", table)
    assert (view.sample_ids[0], view.n_features) == ("500", 1)


def test_float32_is_not_copied_and_sparse_stays_sparse(frame):
    values = frame.to_numpy(dtype=np.float32)
    assert make_view("v", values).values is values
    stored = pd.DataFrame(np.eye(30, 5)).astype(pd.SparseDtype(float, 0))
    assert make_view("v", stored).values.nnz == 5


def test_a_question_mark_is_missing_among_categories_and_labels_too(tmp_path):
    votes = pd.DataFrame({"a": [*"yn?"] * 10, "b": [*"uu?vv?"] * 5, "label": [*"?ABAB"] * 6}, IDS)
    votes.to_csv(tmp_path / "t.csv")
    for data in (Views({"t": votes}), read(tmp_path / "t.csv")):
        assert list(data.views[0].feature_names) == ["a=n", "a=y", "b=u", "b=v"]
        np.testing.assert_array_equal(data["t"][:3], [[0, 1, 1, 0], [1, 0, 1, 0], [np.nan] * 4])
        assert list(data.observed[:, 0]) == [True, True, False] * 10
        assert list(pd.isna(data.labels)) == [True, False, False, False, False] * 6
    # A model of release 0.1 had it as a category.
    released = TextColumn("a", np.array([*"?ny"], object))
    np.testing.assert_array_equal(released.encode(votes["a"][:3]), np.eye(3)[::-1])
