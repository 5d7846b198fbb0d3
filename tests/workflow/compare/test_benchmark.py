import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.io import savemat
from sklearn.cluster import KMeans
from support import planted

import viewfuse as vf
from viewfuse.cli import main
from viewfuse.metrics import accuracy
from viewfuse.workflow.compare import worker
from viewfuse.workflow.compare.masks import draw_mask, masked, mean_filled
from viewfuse.workflow.compare.ranks import ranking

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def labelled(k=3, seed=0):
    views, truth = planted(60, k, (6, 5, 4), separation=1, seed=seed)
    return vf.Views(views, labels=truth)


def test_the_rate_is_the_share_of_incomplete_samples_and_each_keeps_a_view():
    observed = np.ones((200, 3), dtype=bool)
    observed[:20, 0] = False
    masks = [draw_mask(observed, rate, 0) for rate in (0, 0.3, 1)]
    assert [np.mean(~mask.all(axis=1)) for mask in masks] == [0.1, 0.3, 1]
    assert set(masks[2].sum(axis=1)) == {1, 2}
    assert (masks[2] <= masks[1]).all() and (masks[1] <= observed).all()
    assert (draw_mask(observed, 0.3, 1) != masks[1]).any()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_nothing_of_a_hidden_view_is_left_and_filling_gives_the_mean(form):
    rng = np.random.default_rng(0)
    table, links = rng.random((30, 4)), rng.random((30, 30))
    data = vf.Views({"t": form(table), "g": form(links + links.T)}, kinds={"g": "graph"})
    hidden = masked(data, 0.5, 0)
    in_table, in_graph = hidden.observed.T
    assert abs(hidden["g"][in_graph][:, ~in_graph]).sum() == 0
    filled = mean_filled(hidden)
    values, graph = (sparse.csr_array(filled[name]).toarray() for name in "tg")
    assert filled.observed.all() and data.observed.all()
    assert np.allclose(values, np.where(in_table[:, None], table, table[in_table].mean(axis=0)))
    assert np.allclose(graph, graph.T)


def test_filling_a_sparse_view_is_refused_if_it_would_not_fit_in_memory(monkeypatch):
    monkeypatch.setattr("viewfuse.core.memory_limit.available_memory", lambda _: 10**6)
    words = sparse.csr_array(1.0 * (np.random.default_rng(0).random((400, 500)) < 0.02))
    data = vf.Views({"words": words, "other": np.arange(400.0)[:, None]})
    assert mean_filled(masked(data, 0.05, 0)).observed.all()
    with pytest.raises(vf.InputError, match=r"227 rows of the sparse view 'words'.*5 MB"):
        mean_filled(masked(data, 1, 0))


def test_each_cell_is_a_plain_fit_of_its_seeds_mask_and_every_output_is_marked(fit_here, tmp_path):
    sets, odd = {"a_&%λ": labelled(3), "<b>": labelled(4, seed=1)}, "[my] $KMeans$ #1"
    methods = {"MAGIC": "magic", "LMVSC": "lmvsc", odd: KMeans(8)}
    grid = {"MAGIC": {"penalty": [1, 1e4]}}
    result = vf.benchmark(sets, methods=methods, missing=[0, 0.5], seeds=2, grid=grid)

    def score(model, fill=lambda x: x):
        data = sets["<b>"]
        fits = (model.set_params(random_state=s).fit(fill(masked(data, 0.5, s))) for s in (0, 1))
        return np.mean([accuracy(data.labels, fit.labels_) for fit in fits])

    cells = result.table.xs(("<b>", 0.5), level=["dataset", "missing"])
    assert len(result.table) == 12 and len(result.runs) == 24
    assert cells.loc["LMVSC", "accuracy"] == score(vf.LMVSC(4), mean_filled)
    assert cells.loc["MAGIC", "accuracy"] == max(score(vf.MAGIC(4, penalty=x)) for x in (1, 1e4))
    assert cells["n_clusters"].tolist() == [4, 4, 4]
    assert cells["mean_filled"].tolist() == [False, True, True]
    assert not result.table.xs(0, level="missing")["mean_filled"].any()

    assert not result.summary["warnings"]
    result.write(tmp_path)
    for name in ("benchmark", "runs", "ranks"):
        table = pd.read_csv(tmp_path / f"{name}.csv")
        assert {"mean_filled", "tuned_on_labels"} <= set(table)
    page, tex = ((tmp_path / x).read_text("utf-8") for x in ("report.html", "benchmark.tex"))
    assert all(x in page for x in ("‡", "†", "<mark>", "(mean-filled)", "Friedman", "&lt;b&gt;"))
    assert all(x in tex for x in (r"\ddag", r"\dag", r"\textbf", r"a\_\&\%$\lambda$"))
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "benchmark.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def test_a_failure_ends_only_its_cell():
    class Fragile:
        takes_missing_views = True

        def fit_predict(self, X):
            return X[:, 0] > 1 / int(np.isnan(X).sum())

    with pytest.warns(vf.DataWarning, match="Fragile on d did not finish.*rate 0: ZeroDivision"):
        result = vf.benchmark({"d": labelled()}, methods=[Fragile()], missing=[0, 0.4], seeds=2)
    assert result.table["status"].tolist() == ["failed", "ok"]
    assert result.runs["seed"].tolist() == [0, 0, 1]
    assert "failed" in result.to_latex()


def test_only_fits_of_the_same_data_settings_and_version_are_reused(
    fit_here, tmp_path, monkeypatch
):
    def n_fits(data=None, method=KMeans, **options):
        fit_here.clear()
        vf.benchmark({"d": data or labelled()}, methods=method, seeds=2, cache=tmp_path, **options)
        return len(fit_here)

    assert [n_fits(), n_fits(), n_fits(missing=[0, 0.5]), n_fits(random_state=1)] == [2, 0, 2, 1]
    assert [n_fits(method=KMeans(n_init=x)) for x in (1, 2, 1)] == [2, 2, 0]
    assert [n_fits(labelled(seed=1)), n_fits(n_clusters=2)] == [2, 2]
    local = type("<local>", (KMeans,), {"__module__": __name__})
    assert [n_fits(method=local), n_fits(method=local)] == [2, 2]
    monkeypatch.setattr("viewfuse.workflow.describe.__version__", "9")
    assert [n_fits(), n_fits()] == [2, 0]
    # Other code under the same version number, as from two commits.
    (other := tmp_path / "other").mkdir()
    monkeypatch.setattr(vf, "__file__", str(other / "__init__.py"))
    for code in ("x = 1", "x = 2"):
        (other / "step.py").write_text(code)
        assert [n_fits(), n_fits()] == [2, 0]


def test_the_command_resumes_after_an_interruption(fit_here, tmp_path, monkeypatch, capsys):
    data = labelled()
    cell = np.empty((1, 2), dtype=object)
    cell[0, 0], cell[0, 1] = data["view1"], data["view2"]
    savemat(tmp_path / "mine.mat", {"X": cell, "Y": data.labels[:, None] + 1})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("viewfuse.report.benchmark.benchmark_page", lambda _: "")
    line = "benchmark mine.mat --methods magic,lmvsc --incomplete 0,0.5 --seeds 1 -o out"

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(worker, "mean_filled", interrupt)
        assert main(line.split()) == 130
    fit_here.clear()
    assert (main(line.split()), len(fit_here)) == (0, 1)
    assert "known classes (mine: 3)" in capsys.readouterr().out
    assert pd.read_csv("out/benchmark.csv")["status"].tolist() == ["ok"] * 4


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (labelled().with_labels(None), {}, "no known classes.*-k"),
        (vf.Views([labelled()["view1"]]), {"n_clusters": 3, "missing": 0.5}, "one view"),
        (labelled(), {"missing": [30]}, "missing rate"),
        (labelled(), {"grid": {"magic": {"penalty": [1]}}}, "the methods are"),
        ("Nowhere", {}, "no data set 'Nowhere'"),
    ],
)
def test_a_bad_request_is_refused_before_any_fit(fit_here, data, options, message):
    with pytest.raises(vf.InputError, match=message):
        vf.benchmark({"good": labelled(), "bad": data}, **options)
    assert not fit_here


def test_ranks_and_tests_use_only_the_sets_that_all_methods_have():
    best = np.arange(60.0, 67)
    table = pd.DataFrame([best, best - np.arange(1, 8), best - 20], ["a", "b", "c"])
    table.loc["c", 6] = np.nan
    found = ranking(table, "a")
    assert found["rank"].tolist() == [1, 2, 3]
    # Six losses out of six: twice one half to the sixth, doubled again for two tests.
    assert found.loc["b", ["sets", "wins", "p", "holm"]].tolist() == [6, 0, 1 / 32, 1 / 16]
    # The same order in all n sets gives a statistic of n (k - 1).
    assert found.loc["a", "friedman_p"] == pytest.approx(stats.chi2.sf(12, 2))
