import subprocess
import sys
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import planted

import viewfuse as vf
from viewfuse.base.results import level_of
from viewfuse.methods import METHODS
from viewfuse.report import write_report
from viewfuse.report.excerpt import MAX_ROWS
from viewfuse.report.methods_text import methods_paragraph
from viewfuse.study import answer

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def changed(model, **findings):
    other = copy(model)
    vars(other).update(findings)
    return other


def test_the_page_opens_with_the_answer_and_then_gives_the_evidence(study):
    sections = ["map", "clusters", "profiles", "levels", "candidates", "views", "markers"]
    assert study.page.ids[:11] == ["answer", *sections, "metadata", "missing", "methods"]
    answer = study.page.text["answer"]
    assert "3 clusters of 50 samples. AutoCluster chose that number" in answer
    assert "Stable. All 3 clusters come back" in answer
    assert "p140, p141" in study.page.text["missing"]
    assert "absent for 10 samples" in study.page.text["methods"]


def test_a_batch_effect_and_a_column_that_the_fit_saw_are_called_out(study):
    answer = study.page.text["answer"]
    assert "The clusters follow 'Batch' (strength 1.00 of 1)" in answer
    assert "the views hold gene3 too" in answer
    assert "age no evidence" in study.page.text["metadata"]


def test_the_page_needs_no_other_file(study):
    assert all(link.startswith(("#", "data:image/png")) for link in study.page.links)
    assert "default-src 'none'" in study.page.source


def test_names_from_files_stay_text(study):
    page, odd = study.page, study.odd
    assert not page.tags & {"img", "i", "u", "em"}
    assert page.maps["ids"][0] == odd["id"]
    assert odd["view"] in page.text["views"]
    assert odd["feature"] in page.text["markers"]
    assert page.text["metadata"].count(odd["column"]) == 2  # in the table and in a chart
    assert odd["value"] in page.text["metadata"]


def test_the_printed_settings_rebuild_the_estimator(study):
    call = study.page.text["methods"].partition("settings:")[2].partition("What the method")[0]
    assert eval(call, {"viewfuse": vf}).get_params() == study.model.get_params()


def test_a_sample_is_absent_from_the_map_of_a_view_that_it_lacks(study):
    panels = {panel["title"]: np.array(panel["xy"]) for panel in study.page.maps["panels"]}
    assert (panels["All views, fused"] >= 0).all()
    absent = panels[f"{study.odd['view']} alone"][0] < 0
    np.testing.assert_array_equal(absent, np.arange(150) >= 140)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gets_the_sections_that_it_has_findings_for(method, report, no_figures):
    if method == "o2mac":
        pytest.importorskip("torch")
    views, _ = planted(60, 3, (6, 5), separation=2)
    model = METHODS[method].load()(3, random_state=0).fit(views)
    found = report(model, views)
    shown = [x["clusters"] for x in found.maps["levels"] if x["is_main"]]
    assert shown == [model.labels_.tolist()]
    assert ("convergence" in found.ids) == (len(getattr(model, "objective_history_", [])) > 1)
    assert ("Not measured" in found.text["answer"]) == (method != "auto")
    assert not {"candidates", "metadata", "missing"} & set(found.ids)
    noun = "groups" if isinstance(model, vf.AutoCluster) else "clusters"
    assert f"3 {noun} in 60 samples" in model._repr_mimebundle_()["text/html"]


def test_no_structure_is_the_headline(report, rng):
    noise = rng.normal(size=(100, 6))
    found = report(vf.AutoCluster(random_state=0).fit(noise), noise)
    assert "<h1>No separate groups in 100 samples" in found.source
    assert not {"clusters", "views", "markers"} & set(found.ids)


@pytest.mark.parametrize("n_samples", [3, 5])
def test_a_handful_of_samples_with_one_column_is_enough(n_samples, report, no_figures):
    values = np.arange(n_samples, dtype=float)[:, None] ** 2
    metadata = pd.DataFrame({"site": list("aabbc")[:n_samples], "empty": np.nan})
    found = report(vf.JoinedKMeans(2, random_state=0).fit(values), values, metadata=metadata)
    assert "fewer than 5 samples" in found.text["answer"]


def test_graphs_and_sparse_views_get_maps_and_a_constant_view_none(report, no_figures, rng):
    (features,), truth = planted(90, 3, (6,), separation=2)
    links = np.triu((truth[:, None] == truth) & (rng.random((90, 90)) < 0.2), 1)
    counts = sparse.csr_array(rng.poisson(0.02 + (np.arange(300) % 30 == truth[:, None])))
    views = {"x": features, "net": sparse.csr_array(links + links.T + 0.0), "words": counts}
    data = vf.Views(views | {"flat": np.ones((90, 2))}, kinds={"net": "graph"})
    found = report(vf.AutoCluster(3, random_state=0).fit(data), data)
    titles = {panel["title"] for panel in found.maps["panels"]}
    assert titles == {"All views, fused", "x alone", "net alone", "words alone"}
    assert "does not rest on flat" in found.text["answer"]


def test_large_data_is_sampled_and_a_rare_cluster_stays_on_the_map(report, no_figures, monkeypatch):
    (values,), _ = planted(100_000, 2, (3,), separation=3)
    model = vf.JoinedKMeans(2, random_state=0).fit(values[:100])
    labels = np.where(np.arange(100_000) < 3, 1, 0)
    model = changed(model, labels_=labels, embedding_=values, sample_ids_=np.arange(100_000))
    model.covariate_codes_ = np.empty((100_000, 0))
    select, asked = vf.Views.__getitem__, []
    monkeypatch.setattr(vf.Views, "__getitem__", lambda *a: asked.append(a[1]) or select(*a))
    found = report(model, values)
    assert [len(rows) for rows in asked] == [MAX_ROWS]
    assert sum(found.maps["levels"][0]["clusters"]) == 3
    assert "5,000 of the 100,000 samples" in found.text["map"]
    assert len(found.source) < 500_000


def test_doubts_are_put_in_words(study):
    shaky = changed(study.model, stability_=np.array([0.9, 0.7, 0.3]))
    assert answer.first_answers(shaky)["How sure"].startswith("Partly stable. 1 of the 3 clusters")
    assert answer.first_answers(shaky)["How sure"].endswith("cluster 1 shift. Cluster 2 dissolves.")
    assert "from cluster 2 " in answer.cautions(shaky)[0]
    assert "max_samples" in answer.cautions(changed(study.model, choices_={"max_samples": 99}))[0]
    assert answer.cautions(study.model) == []
    cut_short = changed(study.model, objective_history_=np.array([9, 5]), n_iter_=2, max_iter=2)
    assert "still improving" in answer.cautions(cut_short)[0]


@pytest.mark.parametrize(
    ("score", "support", "ending"),
    [
        ([1, 0.9, 0.1], [0.9, 0.09, 0.01], "no other number comes close in support."),
        ([1, 0.9, 0.1], [0.6, 0.3, 0.1], "but 7 clusters are plausible too."),
        ([1, 0.3, 0.1], [0.5, 0.25, 0.25], "but 2 or 7 clusters are plausible too."),
        ([0.6, 0.3, 0.4], [0.02, 0.32, 0.66], "but 2 clusters have more support."),
        ([0.6, 0.9, 0.4], [0, 0.7, 0.3], "although 7 clusters have the best score."),
        ([1, 0.9, 0.1], None, "but 7 clusters are plausible too."),
        ([1, 0.5, 0.1], None, "no other number comes close in score."),
    ],
)
def test_what_is_said_of_other_numbers_is_true_of_the_table(study, score, support, ending):
    table = pd.DataFrame({"n_clusters": [3, 7, 2], "score": score})
    tables = [table if support is None else table.assign(support=support)]
    # The chosen cut may have had a cluster to which no sample was assigned in the end.
    tables.append(tables[0].assign(n_clusters=[4, 7, 2], chosen=[True, False, False]))
    for table in tables:
        model = changed(study.model, candidates_=table)
        assert answer.first_answers(model)["How many groups"].endswith(ending)


def test_a_cluster_that_mostly_lacks_a_view_is_called_out(report, no_figures):
    views, truth = planted(90, 3, (8, 6), separation=3)
    views[1][np.flatnonzero(truth == 0)[:24]] = np.nan
    found = report(vf.AutoCluster(3, random_state=0).fit(views), views)
    assert "lacks 80% of its values in view2" in found.text["answer"]


def test_one_wide_matrix_is_split_as_in_the_fit(report, no_figures):
    wide = np.hstack(planted(40, 2, (4, 3))[0])
    found = report(vf.JoinedKMeans(2).fit(wide, views={"a": 4, "b": 3}), wide)
    assert "b (3 features" in found.text["methods"]


def test_other_data_than_the_fitted_is_refused(study, tmp_path):
    with pytest.raises(vf.InputError, match="in the same order"):
        write_report(study.model, study.data[::-1], tmp_path / "report.html")
    with pytest.raises(vf.InputError, match="must be a data frame"):
        write_report(study.model, study.data, tmp_path / "report.html", metadata="facts.csv")


def test_a_notebook_gets_a_summary_only_after_the_fit(study, parse):
    summary = parse(changed(study.model)._repr_mimebundle_()["text/html"])
    assert study.odd["view"] in summary.text[None]
    assert not summary.tags & {"script", "style"}
    assert "How sure" not in vf.AutoCluster()._repr_mimebundle_()["text/html"]


def test_writing_leaves_matplotlib_as_it_was_and_ignores_its_settings(tmp_path):
    script = """
import sys, matplotlib, viewfuse as vf
from viewfuse.report import write_report
matplotlib.rcParams["text.usetex"] = True
settings = lambda: {k: matplotlib.rcParams[k] for k in matplotlib.rcParams if k != "backend"}
before, data = settings(), vf.datasets.make_planted(40, 2)
write_report(vf.MAGIC(2).fit(data), data, "report.html")
assert "matplotlib.pyplot" not in sys.modules
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("n_samples", "too_few"), [(19, True), (20, False)])
def test_too_few_samples_are_said_when_the_fit_says_so(n_samples, too_few, report, no_figures, rng):
    values = rng.normal(size=(n_samples, 5))
    with pytest.warns(vf.DataWarning, match="too few" if too_few else "no structure"):
        model = vf.AutoCluster(random_state=0).fit(values)
    found = report(model, values)
    assert ("<h1>Too little data" in found.source) == too_few
    assert ("too few distinct samples" in found.text["answer"]) == too_few
    assert ("candidates" in found.ids) != too_few


def test_metadata_as_read_csv_gives_it_is_matched_by_its_id_column(study, report, no_figures):
    found = report(study.model, study.data, metadata=study.metadata.reset_index(names="who"))
    assert found.maps["colorings"] == study.page.maps["colorings"]
    with pytest.warns(vf.DataWarning, match="matched by position"):
        report(study.model, study.data, metadata=study.metadata.reset_index(drop=True))


def test_the_page_tells_of_gaps_levels_and_doubtful_samples(study, report, no_figures):
    model = changed(
        study.model,
        distinct_=np.array([True, False, False]),
        levels_=np.column_stack([study.model.labels_ // 2, study.model.labels_]),
        outliers_=np.arange(150) < 2,
        conflict_=np.r_[0.9, np.full(149, 0.3)],
        max_clusters=3,
        choices_=study.model.choices_ | {"max_samples": 100},
    )
    page = report(model, study.data)
    for phrase in (
        "Cluster 0 is distinct; clusters 1 and 2 are part of a continuum.",
        "2 clusters in level_0 and 3 in level_1",
        "all that max_clusters allows",
        "2 samples like no cluster",
        "1 sample whose views point to different clusters",
        "the graph was built on 100 landmarks",
    ):
        assert phrase in page.text["answer"]
    assert "level_1 the result 3 0 → 0 (50) , 1 (50) ; 1 → 2 (50)" in page.text["levels"]
    assert "nested levels of 2 and 3 clusters" in page.text["methods"]
    assert [level["sizes"] for level in page.maps["levels"]] == [[100, 50], [50, 50, 50]]
    assert f"Conflicts 1 {study.odd['id']} ({model.labels_[0]})" in page.text["doubtful"]
    assert f"p001 ({model.labels_[1]})" in page.text["doubtful"]
    assert "p002" not in page.text["doubtful"]


def test_a_stability_just_under_a_limit_is_not_shown_as_that_limit(study, report, no_figures):
    found = report(changed(study.model, stability_=np.array([0.8, 0.797, 0.599])), study.data)
    assert all(
        x in found.text["clusters"] for x in ("0.80 stable", "0.79 shifts", "0.59 dissolves")
    )
    assert "ranged from 0.59 to 0.80" in found.text["methods"]


def test_the_methods_name_both_the_level_and_the_merge(study, tmp_path):
    def told(model):
        vf.save(model, tmp_path / "model.vf")
        return methods_paragraph(vf.load(tmp_path / "model.vf"), study.data, {})

    last, own, merge = study.model.levels_.shape[1] - 1, level_of(study.model), {0: "A", 1: "A"}
    fine = study.model.at_level(last)
    assert f"took level {last} (from 0) and merged clusters by hand," in told(fine.relabel(merge))
    how_many = answer.first_answers(fine.relabel(merge))["How many groups"]
    assert how_many.endswith(f"after some of level_{last} were merged by hand.")
    assert f"we took level {last} (from 0), which" in told(fine.relabel({0: "A"}))
    assert f"we took level {own} (from 0), which" in told(fine.at_level(own))
    assert "we merged clusters by hand, which gave 2" in told(study.model.relabel(merge))


def test_the_methods_say_which_earlier_cluster_the_samples_came_from(study):
    text = methods_paragraph(
        study.model, study.data, {"within": {"model": "all/model.vf", "cluster": 2}}
    )
    assert "those of cluster 2 of an earlier clustering (all/model.vf)" in text
