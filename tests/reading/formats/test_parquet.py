import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewfuse import InputError
from viewfuse.reading import read
from viewfuse.reading.formats.parquet_parts import Parts

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


@given(
    seed=st.integers(0, 1000),
    dtype=st.sampled_from(["float32", "float64", "Float64"]),
    ids=st.sampled_from([None, "text", "numbers", "range", "column"]),
)
def test_what_pandas_writes_is_read_back_exactly(tmp_path_factory, seed, dtype, ids):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("table") / "t.parquet"
    values = rng.normal(size=(7, 3)).astype(dtype.lower())
    values[2, 1] = np.nan
    frame = pd.DataFrame(values, columns=list("abc")).astype(dtype)
    numbers = rng.choice(10**6, 7, replace=False)
    index = {"text": [f"{n:07}" for n in numbers], "range": range(5, 12)}.get(ids, numbers)
    if ids is not None:
        frame.index = pd.Index(index, name="patient_id" if ids == "column" else "key")
    (frame.reset_index() if ids == "column" else frame).to_parquet(path)
    data = read(path)
    np.testing.assert_array_equal(data["t"], values, strict=True)
    assert list(data.sample_ids) == (list(range(7)) if ids is None else list(map(str, index)))


def test_columns_of_lists_become_views(tmp_path, rng):
    image, text = rng.normal(size=(6, 4)), rng.normal(size=(6, 3))
    label = pd.Categorical(["a", "b", None, "a", "b", "a"])
    when = pd.date_range("2024-01-01", periods=6)
    frame = pd.DataFrame({"image": list(image), "text": list(text), "label": label, "when": when})
    frame.to_parquet(tmp_path / "t.parquet")
    data = read(tmp_path / "t.parquet")
    np.testing.assert_array_equal(data["image"], image)
    np.testing.assert_array_equal(data["text"], text)
    assert list(data.labels) == ["a", "b", None, "a", "b", "a"]


def test_a_missing_extra_is_named_with_its_install_command(tmp_path, monkeypatch):
    (tmp_path / "t.parquet").write_text("x")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r'pip install "viewfuse\[parquet\]"'):
        read(tmp_path / "t.parquet")


def measurements(n_rows=60):
    values = np.random.default_rng(0).normal(size=(n_rows, 4))
    return pd.DataFrame(values, [f"s{i}" for i in range(n_rows)], list("abcd"))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("index", ["text", "restarting", "range"])
@pytest.mark.parametrize("name", ["t/part.{}", "t.parquet/chunk{}", "t/train-{:05}-of-00012"])
def test_partitions_are_rows_of_one_table(tmp_path, stream, index, name):
    frame = measurements()
    frame.iloc[:5, 0] = 1
    if index == "range":
        frame.index = pd.RangeIndex(100, 160, name="key")
    (folder := (tmp_path / name).parent).mkdir()
    for at in range(13):  # the last is empty
        part = frame.iloc[5 * at : 5 * at + 5].astype({"a": float if at else int})
        part = part.set_axis(np.arange(len(part))) if index == "restarting" else part
        part.to_parquet(tmp_path / f"{name.format(at)}.parquet")
    for path in (folder, tmp_path):
        data = read(path, stream=stream)
        assert (data.names, data.is_stored) == (["t"], stream)
        np.testing.assert_array_equal(data["t"][:], frame)
        np.testing.assert_array_equal(data["t"][33:47], frame[33:47])
        ids = range(60) if index == "restarting" else map(str, frame.index)
        assert list(data.sample_ids) == list(ids)


@pytest.mark.parametrize("stream", [False, True])
def test_partition_keys_are_no_features_and_may_be_labels(tmp_path, stream):
    frame = measurements()
    whole = frame.assign(year=2020 + np.arange(60) % 2, label=["a b", "c", "d/e"] * 20)
    whole.to_parquet(tmp_path / "t", partition_cols=["year", "label"])
    data = read(tmp_path / "t", stream=stream)
    np.testing.assert_array_equal(data["t"][:], frame.loc[data.sample_ids])
    assert list(data.labels) == list(whole["label"][data.sample_ids])


@pytest.mark.parametrize("names", [("view1", "view2"), ("part-1", "part-2")])
def test_files_with_names_or_columns_of_their_own_stay_views(tmp_path, names):
    for name in names:
        frame = measurements().add_prefix(name if "part" in name else "")
        frame.to_parquet(tmp_path / f"{name}.parquet")
    assert read(tmp_path).names == list(names)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", ["cut", "column"])
def test_a_faulty_partition_is_named(tmp_path, stream, fault):
    for at in range(3):
        frame = measurements().add_prefix(str(at), axis=0)
        frame = frame.assign(e=1.0) if (fault, at) == ("column", 1) else frame
        frame.to_parquet(tmp_path / f"part-{at}.parquet")
    if fault == "cut":
        (tmp_path / "part-1.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"part-1\.parquet"):
        read(tmp_path, stream=stream)


@pytest.mark.parametrize("stream", [False, True])
def test_decimals_are_features_and_index_levels_are_not(tmp_path, stream):
    frame = measurements().round(3)
    stored = frame.map(lambda value: Decimal(f"{value:.3f}"))
    stored.set_index(np.arange(60) ** 2, append=True).to_parquet(tmp_path / "t.parquet")
    data = read(tmp_path / "t.parquet", stream=stream)
    assert (data.is_stored, list(data.sample_ids)) == (stream, list(frame.index))
    np.testing.assert_array_equal(data["t"][:], frame)


@pytest.mark.parametrize("stream", [False, True])
def test_an_index_that_was_dropped_or_outdated_since_gives_no_ids(tmp_path, stream):
    frame, keep = measurements(), np.arange(60) % 3 > 0
    numbered = frame.set_axis(pd.RangeIndex(101, 161, name="id"))
    for table, values in (
        (pa.table(frame).select(list("abc")), frame[list("abc")]),
        (pa.table(numbered).filter(keep), frame[keep]),
    ):
        pq.write_table(table, tmp_path / "t.parquet")
        data = read(tmp_path / "t.parquet", stream=stream)
        assert not data.has_ids
        np.testing.assert_array_equal(data["t"][:], values)


def test_a_large_row_group_is_streamed_in_little_memory(tmp_path, rng):
    table = pa.table(dict(zip("abcd", rng.normal(size=(4, 500_000)), strict=True)))
    pq.write_table(table, tmp_path / "t.parquet", use_dictionary=False, data_page_size=2**16)
    before, batches = pa.total_allocated_bytes(), Parts(tmp_path / "t.parquet").batches(1000)
    assert len(next(batches)) == 1000
    assert pa.total_allocated_bytes() - before < table.nbytes / 4
