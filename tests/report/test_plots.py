import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from support import planted

import viewfuse as vf
from viewfuse import report
from viewfuse.report.map_layout import lay_out
from viewfuse.study.relations import relations


@pytest.fixture
def ax():
    return Figure().subplots()


def rows_of(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return pd.DataFrame(ax.images[0].get_array(), names)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_each_plot_returns_the_axes_given_and_draws_names_literally(study):
    model, data, odd = study.model, study.data, study.odd
    plots = [
        lambda ax: report.plot_map(model, data, view=odd["view"], ax=ax),
        lambda ax: report.plot_clusters(model, "confidence", ax=ax),
        lambda ax: report.plot_candidates(model, ax=ax),
        lambda ax: report.plot_views(model, ax=ax),
        lambda ax: report.plot_views(model, by_cluster=True, ax=ax),
        lambda ax: report.plot_markers(model, data, view="rna", ax=ax),
        lambda ax: report.plot_missing(model, data, ax=ax),
        lambda ax: report.plot_metadata(model, study.metadata[odd["column"]], ax=ax),
    ]
    figure = Figure()
    for plot, ax in zip(plots, figure.subplots(2, 4).flat, strict=True):
        assert plot(ax) is ax
        assert ax.has_data()
    figure.savefig(io.BytesIO(), format="svg")  # as formulas, the names would raise


def test_without_axes_a_plot_opens_a_pyplot_figure(study):
    from matplotlib import pyplot

    ax = report.plot_clusters(study.model)
    assert pyplot.gca() is ax
    assert [bar.get_height() for bar in ax.patches] == [50, 50, 50]
    pyplot.close(ax.figure)


def test_a_plot_that_a_method_has_no_findings_for_says_so(study, ax):
    model = vf.MAGIC(3, random_state=0).fit(study.data)
    line = report.plot_convergence(model, ax=ax).lines[0]
    np.testing.assert_array_equal(line.get_ydata(), model.objective_history_)
    for plot, message in [
        (lambda: report.plot_candidates(model), "MAGIC has no candidates_"),
        (lambda: report.plot_clusters(model, "stability"), "no stability_"),
        (lambda: report.plot_views(model, by_cluster=True), "does not weigh"),
        (lambda: report.plot_convergence(study.model), "Only iterative"),
        (lambda: report.plot_map(model, view="rna"), "needs the data"),
        (lambda: report.plot_map(model, study.data, view="atac"), "Choose from: rna"),
    ]:
        with pytest.raises(vf.InputError, match=message):
            plot()


def test_missing_shares_count_whole_rows_and_single_cells(ax):
    views, _ = planted(60, 2, (4, 10), separation=4)
    model = vf.JoinedKMeans(2, random_state=0).fit(views)
    first = np.flatnonzero(model.labels_ == 0)
    views[1][first[:15]] = np.nan
    views[1][first[15:], :2] = np.nan
    shares = rows_of(report.plot_missing(model, views, ax=ax))
    np.testing.assert_allclose(shares, [[0, 0], [0.5 + 0.5 * 0.2, 0]])


def test_metadata_is_matched_by_id_and_never_by_luck(study, ax):
    shares = rows_of(report.plot_metadata(study.model, study.metadata["Batch"][:-9], ax=ax))
    cluster = study.model.labels_[study.truth == 1][0]
    assert shares.loc["May"].tolist() == [float(c == cluster) for c in range(3)]
    for values, message in [
        (["a", "b"], "2 rows but there are 150"),
        (pd.Series(["a"], ["stranger"]), "no sample ID in common"),
        (pd.Series(["a", "b"], ["p001", "p001"]), "repeats"),
    ]:
        with pytest.raises(vf.InputError, match=message):
            report.plot_metadata(study.model, values)


def test_chance_gives_no_link_however_many_columns_and_categories(study, rng):
    columns = {f"c{i}": rng.integers(2 + i, size=150).astype(str) for i in range(30)}
    columns |= {f"n{i}": rng.normal(size=150) for i in range(30)}
    columns |= {"dose": study.truth + rng.normal(size=150) / 4, "name": study.data.sample_ids}
    columns["plate"] = 10 * study.truth + rng.integers(8, size=150)
    found = {r.name: r for r in relations(study.model, pd.DataFrame(columns))}
    assert not found["plate"].is_number
    verdicts = [found.pop(name).verdict for name in ("dose", "plate", "name")]
    assert verdicts == ["strong", "strong", "not tested"]
    assert {r.verdict for r in found.values()} == {"no evidence"}


def test_dates_and_columns_with_gaps_are_measured(study, rng):
    days = pd.to_timedelta(90 * study.truth + rng.integers(80, size=150), "D")
    columns = {
        "drawn": pd.Timestamp("2020-01-01") + days,
        "flag": pd.array([None, *(study.truth[1:] > 0)], dtype="boolean"),
        "tags": [["tag", int(group)] for group in study.truth],
    }
    assert [r.verdict for r in relations(study.model, pd.DataFrame(columns))] == ["strong"] * 3


def test_the_map_keeps_neighbours_and_a_hundred_groups_apart():
    (points,), truth = planted(1000, 100, (20,), separation=3)
    xy = lay_out(points)
    assert trustworthiness(points, xy) > 0.97
    assert KNeighborsClassifier(3).fit(xy[::2], truth[::2]).score(xy[1::2], truth[1::2]) > 0.9
    np.testing.assert_array_equal(xy, lay_out(points))


def test_copies_of_a_point_can_each_be_pointed_at():
    xy = lay_out(np.eye(3)[np.arange(300) % 3])
    assert np.median(NearestNeighbors(n_neighbors=1).fit(xy).kneighbors()[0]) > 0.008
    assert xy.min() >= -1e-9 and xy.max() <= 1 + 1e-9


@pytest.mark.parametrize("max_splits", [1, 3, 99])
def test_the_tree_has_a_dot_for_each_split_and_its_tips_hold_all_samples(max_splits, study, ax):
    tree = study.model.tree_[:max_splits]
    report.plot_tree(study.model, max_splits=max_splits, ax=ax)
    dots = [line for line in ax.lines if line.get_marker() == "o"][::-1]
    assert [dot.get_markerfacecolor() != "w" for dot in dots] == tree["distinct"].tolist()
    sizes = [int(tip.get_text().rpartition("(")[2][:-1]) for tip in ax.get_yticklabels()]
    assert sorted(sizes) == sorted(np.bincount(study.model.cut(len(tree) + 1)))


def test_a_map_can_show_another_level(study, ax):
    report.plot_map(study.model, level=study.model.levels_.shape[1] - 1, ax=ax)
    assert len(ax.texts) == study.model.levels_[:, -1].max() + 1 > 3


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
def test_the_share_of_a_batch_is_shown_before_and_after(ax, rng, tmp_path, parse):
    views, _ = planted(240, 3, (6, 5), separation=2)
    batch = rng.integers(2, size=240)
    views[0] += 6 * batch[:, None]
    views[1][:20] = np.nan
    facts = pd.DataFrame({"batch": np.array(["$a_$", "b"])[batch], "age": rng.random(240)})
    model = vf.AutoCluster(3, random_state=0)
    model.fit(views, covariates=facts)
    report.plot_adjustment(model, views, facts, ax=ax)
    before, after = ([bar.get_width() for bar in bars] for bars in ax.containers)
    assert ax.get_yticklabels()[0].get_text() == "batch in view1"
    assert before[0] > 0.5 > 0.02 > max(before[1], *after)
    with pytest.raises(vf.InputError, match="lack 'batch'"):
        report.plot_adjustment(model, views, facts[["age"]], ax=ax)
    report.write_report(model, views, tmp_path / "report.html", metadata=facts)
    text = parse((tmp_path / "report.html").read_text("utf-8")).text["adjustment"]
    assert "After, coloured by batch $a_$ b" in text
    assert "none was found" in text
