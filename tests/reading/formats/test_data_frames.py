import gzip
import json

import numpy as np
import pandas as pd
import pytest

from viewfuse import InputError
from viewfuse.reading import read

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")

AGREE = dict(enumerate(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], 1))
REGIONS = {1: "1. North", 2: "2. South", 3: "3. West"}
STEPS = np.arange(30) % 5 + 1


def survey(**more):
    income = np.random.default_rng(0).normal(3000, 500, 30)
    return pd.DataFrame({"id": np.arange(101, 131), "income": income, "q": STEPS, **more})


def save(path, frame, labels, **options):
    pyreadstat = pytest.importorskip("pyreadstat")
    if path.suffix == ".dta":
        pyreadstat.write_dta(frame, str(path), variable_value_labels=labels, **options)
    else:
        compress = path.suffix == ".zsav"
        pyreadstat.write_sav(
            frame, str(path), variable_value_labels=labels, compress=compress, **options
        )
    return path


@pytest.mark.parametrize("suffix", [".sav", ".zsav", ".dta"])
def test_categories_get_their_labels_and_scales_keep_their_order(tmp_path, suffix):
    frame = survey(
        age=np.arange(30) * 7 % 30 + 60,
        region=np.arange(30) % 3 + 1,
        shop=np.arange(30) % 2 + 1,
        unsure=np.arange(30) % 6 + 1,
        label=np.arange(30) % 2,
        seen=pd.date_range("2024-01-01", periods=30),
    )
    labels = {
        "q": AGREE,
        "age": {89: "89 or older"},
        "region": REGIONS,
        "shop": {1: "web", 2: "store"},
        "unsure": AGREE | {6: "Don't know"},
        "label": {0: "well", 1: "ill"},
    }
    save(tmp_path / f"a{suffix}", frame, labels)
    data = read(tmp_path)
    names = list(data.views[0].feature_names)
    assert names[:3] == ["income", "q", "age"]
    assert {"region=2. South", "shop=web"} < set(names)
    assert len(names) == 3 + 3 + 2 + 1
    np.testing.assert_array_equal(data["a"][:6, names.index("unsure")], [1, 2, 3, 4, 5, np.nan])
    np.testing.assert_array_equal(data["a"][:, :3], frame[names[:3]])
    assert (data.sample_ids[0], list(data.labels[:2])) == ("101", ["well", "ill"])


def test_an_ordinal_variable_with_uneven_codes_keeps_its_order(tmp_path):
    labels = {"t": {10: "tin", 20: "bronze", 50: "gold", 99: "Don't know"}}
    frame = survey(t=np.resize([50, 10, 99, 20], 30))
    data = read(save(tmp_path / "a.sav", frame, labels, variable_measure={"t": "ordinal"}))
    np.testing.assert_array_equal(data["a"][:4, -1], [3, 1, np.nan, 2])


def test_a_scale_is_known_by_its_level_or_its_battery_in_any_language(tmp_path):
    frame = survey(r=STEPS[::-1], s=np.roll(STEPS, 1), t=np.roll(STEPS, 2))
    labels = {name: dict(enumerate("vwxyz" if name == "t" else "abcde", 1)) for name in "qrst"}
    data = read(save(tmp_path / "a.sav", frame, labels, variable_measure={"t": "ordinal"}))
    np.testing.assert_array_equal(data["a"], frame.iloc[:, 1:])


@pytest.mark.parametrize(
    ("name", "code", "declared"),
    [
        ("a.sav", 9, {"missing_ranges": {"q": [{"lo": 8, "hi": 9}]}}),
        ("a.dta", "a", {"missing_user_values": {"q": ["a"]}}),
    ],
)
def test_declared_missing_values_are_missing(tmp_path, name, code, declared):
    frame = survey(q=[code, *STEPS[1:].tolist()])
    data = read(save(tmp_path / name, frame, {"q": AGREE | {code: "Refused"}}, **declared))
    np.testing.assert_array_equal(data["a"][:, 1], [np.nan, *STEPS[1:]])


def test_a_header_that_crashes_the_library_is_an_error(tmp_path):
    path = save(tmp_path / "a.sav", survey(), {"q": AGREE})
    # The first variable, a number, now claims to be 200 characters wide.
    content = path.read_bytes()
    path.write_bytes(content[:180] + bytes([200]) + content[181:])
    with pytest.raises(InputError, match=r"a\.sav.*list of variables is broken"):
        read(path)


@pytest.mark.parametrize(("name", "pack"), [("a.jsonl", bytes), ("a.ndjson.gz", gzip.compress)])
def test_json_lines_are_rows_with_nested_keys_and_lists_spread_out(tmp_path, name, pack):
    values = np.random.default_rng(0).normal(size=(12, 4))
    records = [
        {"id": f"{at:03}", "age": a, "blood": {"crp": b}, "vector": rest, "tags": ["x", "y"]}
        for at, (a, b, *rest) in enumerate(values.tolist())
    ]
    del records[1]["age"]
    records[2]["vector"] = None
    values[1, 0] = values[2, 2:] = np.nan
    (tmp_path / name).write_bytes(pack(("\r\n".join(map(json.dumps, records)) + "\n\n").encode()))
    data = read(tmp_path)
    got = pd.DataFrame(data["a"], data.sample_ids, data.views[0].feature_names)
    np.testing.assert_array_equal(got[["age", "blood.crp", "vector:0", "vector:1"]], values)
    assert (got.shape[1], got.index[7]) == (4, "007")


@pytest.mark.parametrize(
    ("line", "cause"), [('{"a": [1', "line 2"), ("[1, 2]", "line 2"), ('{"a": [1]}', "same length")]
)
def test_a_faulty_json_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_text('{"a": [1, 2]}\n' + line)
    with pytest.raises(InputError, match=rf"a\.jsonl.*{cause}"):
        read(tmp_path / "a.jsonl")
