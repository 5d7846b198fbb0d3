"""Numbers, categories and prose in one table: what counts, and that new samples are read alike."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import viewfuse as vf
from viewfuse.cli import main
from viewfuse.metrics import ari
from viewfuse.preprocessing.discrete import fit_scalers
from viewfuse.preprocessing.scaler import fit_scaler
from viewfuse.preprocessing.schema import ViewSchema, match_schema
from viewfuse.scaling import RECIPES

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")

COLOURS = np.array(["red", "green", "blue"], dtype=object)


def numbers(rng, groups, width, shift=0):
    values = (
        rng.normal(size=(len(groups), width)) + shift * np.eye(3)[groups][:, np.arange(width) % 3]
    )
    return pd.DataFrame(values * rng.lognormal(0, 2, width)).add_prefix("m")


def categories(rng, groups, width, reliability=0.9):
    shape = len(groups), width
    codes = np.where(rng.random(shape) < reliability, groups[:, None], rng.integers(3, size=shape))
    return pd.DataFrame(COLOURS[codes]).add_prefix("trait")


def answers(rng, groups, width):
    says_yes = (
        rng.random((len(groups), width)) < 0.05 + 0.9 * np.eye(3)[groups][:, np.arange(width) % 3]
    )
    return pd.DataFrame(np.where(says_yes, "yes", "no")).add_prefix("q")


def prose(rng, groups, on_topic=0.6):
    def word(group):
        topic = COLOURS[group] if rng.random() < on_topic else "any"
        return f"{topic}{rng.integers(20)}"

    return pd.DataFrame({"notes": [" ".join(word(g) for _ in range(15)) for g in groups]})


def table(*parts):
    return pd.concat(parts, axis=1)


def headers(data):
    return [column.header for column in data.views[0].encoding]


def auto():
    return vf.AutoCluster(3, n_resamples=0, random_state=0)


@pytest.fixture
def groups():
    return np.arange(120) % 3


@pytest.fixture
def mixed(rng, groups):
    return table(numbers(rng, groups, 3, 3), categories(rng, groups, 3), prose(rng, groups))


TABLES = {
    "categories": lambda rng, g: table(numbers(rng, g, 2), categories(rng, g, 6)),
    "answers": lambda rng, g: table(answers(rng, g, 12), numbers(rng, g, 2)),
    "prose": lambda rng, g: table(prose(rng, g), numbers(rng, g, 3)),
    "numbers": lambda rng, g: table(
        numbers(rng, g, 6, 5), categories(rng, g, 4, 0), prose(rng, g, 0)
    ),
    "only categories": lambda rng, g: categories(rng, g, 6),
    "only prose": prose,
}


@pytest.mark.parametrize("n_samples", [60, 300])
@pytest.mark.parametrize("telling", TABLES)
def test_groups_are_found_in_whichever_columns_hold_them(rng, telling, n_samples):
    groups = np.arange(n_samples + 30) % 3
    frame = TABLES[telling](rng, groups)
    model = auto().fit(frame[:n_samples])
    assert len(model.view_weights_) == 1
    new = model.predict(frame[n_samples:].reset_index(drop=True))
    assert ari(groups, np.r_[model.labels_, new]) > 0.85


@pytest.mark.parametrize(("telling", "mark"), [("categories", "="), ("prose", ": ")])
def test_markers_name_the_category_or_the_word(rng, groups, telling, mark):
    model = auto().fit(TABLES[telling](rng, groups))
    rising = model.markers_[model.markers_.effect > 0].groupby("cluster").feature.first()
    for colour, cluster in zip(COLOURS, model.labels_[:3], strict=True):
        assert f"{mark}{colour}" in rising[cluster]


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_a_category_counts_as_one_measurement_at_most_and_only_if_related(rng, groups, share):
    frame = numbers(rng, groups, 4).assign(q=np.where(np.arange(120) < 120 * share, "yes", "no"))
    view = vf.Views([frame], text_columns="q").views[0]
    variance = (view.values * fit_scaler(view)[0].column_scale).var(axis=0)
    assert 0 < variance[4:].sum() < 1.01 * variance[:4].min()
    assert not fit_scalers([view], ["auto"])[0][0].column_scale[4:].any()


@pytest.mark.parametrize("width", [60, 3000])
def test_annotation_beside_an_assay_is_set_aside_unless_asked_for(rng, groups, width):
    frame = table(numbers(rng, groups, width), categories(rng, groups, 3), prose(rng, groups))
    with pytest.warns(vf.DataWarning, match="set aside 4 text column.*--text-columns"):
        assert vf.Views([frame]).shape[1] == width
    assert len(headers(vf.Views([frame], text_columns="all"))) == 4
    assert headers(vf.Views([frame], text_columns=["trait1"])) == ["trait1"]


@pytest.mark.parametrize("wanted", ["all", "none", ["trait1"]])
def test_whoever_chose_the_text_columns_is_not_told_to_choose(mixed, wanted):
    assert "--text-columns" in " ".join(vf.Views([mixed]).views[0].notes)
    assert "--text-columns" not in " ".join(vf.Views([mixed], text_columns=wanted).views[0].notes)


def test_text_can_be_turned_off_and_a_misspelled_column_is_named(mixed):
    np.testing.assert_array_equal(
        vf.Views([mixed], text_columns="none")["view1"], mixed.iloc[:, :3]
    )
    with pytest.warns(vf.DataWarning, match="No view counts the text column.*'trate0'"):
        vf.Views([mixed], text_columns="trate0")


@pytest.mark.parametrize("header", ["label", "diagnosis", "true_class", "seq_batch", "subject"])
def test_classes_and_batches_stay_out(mixed, groups, header, tmp_path):
    frame = mixed.assign(**{header: COLOURS[groups]}, seen=["2024-01-05", "2024-02-06"] * 60)
    frame.to_csv(tmp_path / "t.csv", index=False)
    for data in (vf.Views([frame]), vf.read(tmp_path / "t.csv")):
        assert headers(data) == ["trait0", "trait1", "trait2", "notes"]


def test_known_labels_stay_out_even_if_all_text_is_asked_for(mixed, groups, tmp_path):
    mixed.assign(answer=COLOURS[groups]).to_csv(tmp_path / "t.csv", index=False)
    data = vf.read(tmp_path / "t.csv", label_column="answer", text_columns="all")
    assert headers(data) == ["trait0", "trait1", "trait2", "notes"]


def test_a_lone_column_of_prose_keeps_its_header_and_all_its_rows(rng, groups, tmp_path):
    pd.Series(
        [text[: 20 + n % 60] for n, text in enumerate(prose(rng, groups).notes)], name="notes"
    ).to_csv(tmp_path / "t.csv", index=False)
    data = vf.read(tmp_path / "t.csv")
    assert (len(data), headers(data)) == (120, ["notes"])


def test_many_short_values_that_recur_are_categories(rng):
    frame = pd.DataFrame({"country": [f"land {n % 80}" for n in range(400)]})
    assert vf.Views([frame])["view1"].sum(axis=0).tolist() == [5] * 80


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("rows", [[5], [7, 3, 3], list(range(12))], ids=len)
def test_a_few_new_samples_are_scaled_as_in_the_fit(mixed, recipe, rows):
    mixed[["m0", "m1", "m2"]] = mixed[["m0", "m1", "m2"]].abs()
    mixed.loc[3, "trait1"] = mixed.loc[7, "notes"] = None
    view = vf.Views([mixed]).views[0]
    scaler, fitted = fit_scaler(view, recipe)
    new = vf.Views([mixed.iloc[rows, ::-1].reset_index(drop=True)])
    (matched,) = match_schema(new, [ViewSchema.of(view)], "Model").views
    np.testing.assert_allclose(
        scaler.transform(matched).toarray(), fitted[rows].toarray(), atol=1e-9
    )


def test_unseen_categories_words_and_absent_columns_leave_the_rest_to_decide(mixed):
    model = auto().fit(mixed)
    with pytest.warns(vf.DataWarning, match="'trait0' has value.*'pink'"):
        labels = model.predict(mixed.assign(trait0="pink", notes=mixed.notes + " unheard of"))
    assert ari(labels, model.labels_) > 0.9
    with pytest.warns(vf.DataWarning, match="lacks 2 of the 7 fitted columns"):
        labels = model.predict(mixed.drop(columns=["m0", "trait2"]))
    assert ari(labels, model.labels_) > 0.9


def test_text_follows_its_rows_when_views_are_matched(mixed, rng, groups):
    ids = [f"s{n}" for n in range(120)]
    views = {"n": numbers(rng, groups, 5, 4).set_axis(ids), "t": mixed.set_axis(ids)[::-1][:100]}
    data = vf.Views(views)
    (_, matched) = match_schema(data, list(map(ViewSchema.of, data.views)), "Model").views
    np.testing.assert_array_equal(matched.observed, np.arange(120) >= 20)
    np.testing.assert_array_equal(matched.values.toarray(), data["t"].toarray())


@pytest.mark.parametrize("n_new", [1, 3, 30])
@pytest.mark.parametrize("telling", TABLES)
def test_the_command_predicts_from_a_saved_model(rng, groups, telling, n_new, tmp_path):
    frame = TABLES[telling](rng, groups)
    if telling.startswith("only"):  # a few lines of nothing but words show no header
        frame.insert(0, "id", [f"s{n}" for n in range(120)])
    frame.to_csv(tmp_path / "old.csv", index=False)
    frame[:n_new].to_csv(tmp_path / "new.csv", index=False)
    model = auto().fit(vf.read(tmp_path / "old.csv"))
    vf.save(model, tmp_path / "model.vf")
    main(
        [
            "predict",
            *(str(tmp_path / name) for name in ("model.vf", "new.csv")),
            "-o",
            str(tmp_path / "out"),
        ]
    )
    found = pd.read_csv(tmp_path / "out" / "labels.csv").cluster
    np.testing.assert_array_equal(found, model.labels_[:n_new])


def test_a_streamed_table_has_the_values_of_the_loaded_one(mixed, tmp_path):
    pytest.importorskip("pyarrow")
    mixed.to_parquet(tmp_path / "t.parquet")
    streamed, loaded = (vf.read(tmp_path / "t.parquet", stream=way) for way in (True, False))
    np.testing.assert_array_equal(streamed["t"][:].toarray(), loaded["t"].toarray())
    model = vf.MAGIC(3, random_state=0).fit(streamed)
    assert ari(model.predict(streamed), model.predict(loaded)) == 1


def test_a_model_without_an_encoding_sees_the_numbers_or_else_the_categories(mixed):
    def seen(fitted, new):
        schema = replace(ViewSchema.of(vf.Views([fitted]).views[0]), encoding=None)
        return match_schema(vf.Views([new]), [schema], "Model")["view1"]

    np.testing.assert_array_equal(seen(mixed.iloc[:, :3], mixed), mixed.iloc[:, :3])
    flags = pd.get_dummies(mixed.iloc[:, 3:6], prefix_sep="=", dtype=float)
    np.testing.assert_array_equal(seen(flags, mixed.iloc[:, 3:]), flags)
