import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import viewfuse as vf
from viewfuse.report import plot_heat_map, plot_markers
from viewfuse.report.cluster_tables import cluster_rows
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.markers import Marked
from viewfuse.report.sample_heat_map import best_tracks, z_scores
from viewfuse.study.relations import relations

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_a_cluster_is_named_only_by_features_that_pass_the_rule(rng):
    """Cluster 1 has one feature and lacks one. It differs slightly in a third, as do a few."""
    groups = np.repeat([0, 1, 2], [3000, 3000, 2])
    frame = pd.DataFrame(rng.normal(size=(6002, 4)), columns=["has", "lacks", "slight", "unsure"])
    frame[groups == 1] += [1, -4, 0.3, 0]
    frame[groups == 2] = [[0, 0, 0, 0.5], [0, 0, 0, 4]]
    frame.loc[groups == 2, "lacks"] = -2
    model = vf.JoinedKMeans(3, random_state=0).fit([frame])
    model.labels_ = groups
    rows = cluster_rows(model, Marked.of(model, vf.Views([frame])).best)
    named = [[mark["feature"] for mark in row["markers"]] for row in rows]
    assert named == [["lacks", "has"], ["has", "lacks"], []]
    ax = plot_markers(model, [frame], ax=Figure().subplots())
    effects = vf.markers(model, [frame]).pivot(index="feature", columns="cluster", values="effect")
    assert row_names(ax) == ["lacks", "has"]
    np.testing.assert_allclose(ax.images[0].get_array(), effects.loc[row_names(ax)])

    ax = plot_heat_map(model, [frame], ax=Figure().subplots())
    assert ax.images[0].get_array().shape[1] == 1000
    assert ax.get_xlabel() == "1,000 of 6,002 samples"


def test_the_heat_map_lines_up_clusters_tracks_and_cells(study):
    odd, model = study.odd, study.model
    ax = plot_heat_map(model, study.data, metadata=study.metadata, ax=Figure().subplots())
    picture = dict(zip(row_names(ax), ax.images[0].get_array(), strict=True))
    truth = study.truth[np.argsort(model.labels_, kind="stable")]

    def same_color(row, at):
        return (row == row[at.argmax()]).all(axis=1)

    np.testing.assert_array_equal(same_color(picture["cluster"], truth == 2), truth == 2)
    np.testing.assert_array_equal(same_color(picture["Batch"], truth == 1), truth == 1)
    red, _, blue, _ = picture[f"{odd['feature']} (rna)"].T
    np.testing.assert_array_equal(red > blue, truth == 0)
    assert {"May", "June", odd["value"]} <= {x.get_text() for x in ax.get_legend().get_texts()}
    with pytest.warns(UserWarning, match="Glyph"):
        for format in ("svg", "pdf"):  # as formulas, the names would raise
            ax.figure.savefig(io.BytesIO(), format=format)


def test_the_heat_map_shows_the_values_that_the_markers_compare(rng):
    """A batch shifts every feature far more than the groups do, and one cell is a typing error."""
    groups, batch = np.repeat([0, 1, 2], 100), rng.random(300) < np.repeat([0.3, 0.5, 0.7], 100)
    values = rng.normal(size=(300, 12)) + 5 * (groups[:, None] == np.arange(12) % 3)
    values[7, 0], values[200:220, 1] = 1e6, np.nan
    frame = pd.DataFrame(values + 20 * batch[:, None]).add_prefix("gene")
    covariates = pd.DataFrame({"batch": np.where(batch, "May", "June")})
    model = vf.AutoCluster(3, random_state=0).fit([frame], covariates=covariates)
    data = vf.Views([frame])
    marked = Marked.of(model, data)
    features = marked.features(None)
    scores = pd.DataFrame(z_scores(Excerpt(model, data), features).T, columns=features["feature"])
    assert np.flatnonzero(scores["gene0"].isna()).tolist() == [7]
    for row in marked.table.itertuples():
        own, column = model.labels_ == row.cluster, scores[row.feature]
        assert column[own].mean() - column[~own].mean() == pytest.approx(row.effect, abs=0.01)


def test_a_column_under_two_names_gets_one_track(study):
    facts = study.metadata[["Batch", "age"]].assign(again=study.metadata["Batch"])
    assert [r.name for r in best_tracks(relations(study.model, facts))] == ["again", "age"]


def test_the_page_states_the_rule_and_the_caution(study):
    text = study.page.text["markers"]
    assert "q below 0.05 and a difference of at least 0.5" in text
    assert "from the same data" in text
    assert "150 samples" in text
