"""The tissue in the page and in plots, what domains are made of, and which touch."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import viewfuse as vf
from viewfuse.report import domains, map_data, plot_composition, plot_contacts, plot_tissue
from viewfuse.report.tissue_pieces import pieces
from viewfuse.report.validation import validation_page
from viewfuse.study.relations import relations
from viewfuse.study.validation import Cohort, assign
from viewfuse.views.positions import TissueImage


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def no_charts(no_figures, monkeypatch):
    monkeypatch.setattr(domains, "svg", lambda *_, **__: "")


def test_the_page_says_what_stripes_are_made_of_and_which_touch(stripes, parse):
    page = parse(stripes.path.read_text("utf-8"))
    assert "<h1>3 tissue domains in 600 samples" in page.source
    for name, kind, touched in [("left", "A", "middle"), ("right", "<i>C", "middle")]:
        row = page.text["domains"].split(f"{name} {kind} (")[1]
        assert row.split("●")[1].split()[:2] == [touched, "(100%)"]
    assert "i" not in page.tags
    assert (
        f"{stripes.model.preprocessor_.tissue.patch_size} neighbouring samples have"
        in page.text["methods"]
    )
    assert "positions=data.positions" in page.text["methods"]
    assert all("domains" in level.ids for level in page.levels.values())


def test_contacts_are_shares_of_each_border_and_never_cross_sections(ax):
    x, y = np.indices((12, 10)).reshape(2, -1)
    positions = pd.DataFrame({"x": x % 9, "y": y, "section": np.where(x < 9, "a", "b")})
    positions.loc[0, "x"] = np.nan
    shares = plot_contacts(x // 3, positions=positions, ax=ax).images[0].get_array()
    expected = [[0, 0.5, 0, 0], [1, 0, 1, 0], [0, 0.5, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(shares.filled(0), expected, atol=0.02)


def test_composition_has_each_domains_shares_or_else_its_markers(stripes, ax):
    shares = plot_composition(stripes.model, stripes.data, ax=ax).images[0].get_array()
    expected = pd.crosstab(stripes.types, stripes.model.labels_, normalize="columns")
    np.testing.assert_allclose(shares, expected)
    data = vf.datasets.make_tissue(200, 2, separation=2, random_state=0)
    other = plot_composition(data.labels, data, ax=Figure().subplots())
    assert "Difference" in other.get_title("right")


def test_a_section_keeps_its_proportions_and_lies_on_its_own_pixels(stripes):
    (piece,), _ = pieces(stripes.data.positions, stripes.data.images)
    np.testing.assert_allclose(np.divide(*np.ptp(piece.xy, axis=0)), 29 / 19)
    columns, rows = (piece.xy * piece.image.width).astype(int).T
    is_dark = np.asarray(piece.image)[rows, columns, 0] < 128
    np.testing.assert_array_equal(is_dark, stripes.data.positions["y"] < 8)


def test_an_image_that_cannot_be_read_is_left_out(stripes, tmp_path):
    with pytest.warns(vf.DataWarning, match="cannot be read"):
        (piece,), _ = pieces(stripes.data.positions, {None: TissueImage(tmp_path / "no.png", 1)})
    assert piece.image is None


@pytest.mark.parametrize(("depth", "n_pieces"), [(0.01, 2), (1, 18)])
def test_only_a_thick_section_is_cut_into_slabs(depth, n_pieces):
    points = np.random.default_rng(0).random((400, 3)) * [1, 1, depth]
    positions = pd.DataFrame(points, columns=list("xyz")).assign(section=["s10", "s2"] * 200)
    found, count = pieces(positions, {})
    assert count == n_pieces
    assert found[0].title.startswith("s2")
    assert sorted(np.concatenate([piece.rows for piece in found])) == list(range(400))


def test_the_tissue_is_coloured_by_a_feature_a_category_or_any_values(stripes, ax):
    model, data = stripes.model, stripes.data
    scores = plot_tissue(model, data, "gene0", ax=ax).collections[0].get_array()
    assert np.corrcoef(scores, data.views[0].values[:, 0])[0, 1] > 0.99
    assert ax.yaxis_inverted()
    for color in ("kind", stripes.types):
        legend = plot_tissue(model, data, color, ax=Figure().subplots()).get_legend()
        assert [text.get_text() for text in legend.get_texts()] == ["<i>C", "A", "B"]
    for options, message in [({"color": "nope"}, "neither"), ({"section": "s"}, "no section")]:
        with pytest.raises(vf.InputError, match=message):
            plot_tissue(model, data, **options)
    with pytest.raises(vf.InputError, match="positions="):
        plot_tissue(model)


def test_smooth_metadata_of_chance_is_not_significant_among_domains(stripes):
    rng, xy = np.random.default_rng(0), stripes.data.positions.to_numpy()
    patches = (xy // [4, 3]).astype(int) @ [10, 1]
    columns = [rng.normal(size=100)[patches] for _ in range(20)]
    tables = [pd.DataFrame({"a": x, "b": x > 0}) for x in columns]
    p_values = [r.p_value for table in tables for r in relations(stripes.model, table)]
    assert np.mean(np.less(p_values, 0.05)) <= 0.05
    (real,) = relations(stripes.model, pd.DataFrame({"x": xy[:, 0] // 10}))
    assert real.verdict == "strong"
    assert real.p_value < 0.05


def test_shuffled_positions_have_no_domains(stripes, report, no_charts):
    positions = np.random.default_rng(0).permutation(stripes.data.positions.to_numpy())
    with pytest.warns(vf.DataWarning):
        model = vf.AutoCluster(random_state=0).fit(stripes.data, positions=positions)
    page = report(model, stripes.data.with_positions(None), positions=positions)
    assert "<h1>No domains in 600 samples" in page.source
    assert "Neighbours are no more alike" in page.text["answer"]
    assert len(page.maps["sections"]) == 1


def test_cell_types_are_drawn_in_as_many_samples_as_fit(report, no_charts, monkeypatch):
    monkeypatch.setattr("viewfuse.report.excerpt.MAX_ROWS", 100)
    monkeypatch.setattr(map_data, "_MAX_BYTES", 30_000)
    data = vf.datasets.make_tissue(1000, 2, separation=2, random_state=0)
    page = report(vf.JoinedKMeans(2, random_state=0).fit(data), data)
    assert "domains" not in page.ids
    assert "The positions had no part" in page.text["map"]
    assert len(page.maps["panels"][0]["members"]) == 100
    assert 300 < len(page.maps["sections"][0]["members"]) < 1000
    assert len(page.text["map-data"]) < 1.5 * 30_000


def test_the_page_of_new_samples_draws_their_predicted_domains(stripes, parse, monkeypatch):
    monkeypatch.setattr("viewfuse.report.reference_map._MAX_NEW", 100)
    model, data = stripes.model, stripes.data
    labels = assign(model, data, None).assign(sample=data.sample_ids)
    with pytest.warns(vf.DataWarning, match="in the fit"):
        table = vf.validate(model, data)
    run = {"warnings": [], "notes": [], "method": "AutoCluster", "n_samples": 600}
    page = parse(validation_page(table, labels, run, None, Cohort(model, data, None)))
    assert page.maps["levels"][0]["clusters"] == model.predict(data).tolist()
    assert page.maps["sections"][0]["image"].startswith("data:image/jpeg")
