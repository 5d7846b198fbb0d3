import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from support import planted

import viewfuse as vf
from viewfuse.metrics import accuracy

ROOT = Path(__file__).parents[2]


@pytest.fixture
def papers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    # A fit in this process must not limit the threads of later tests.
    monkeypatch.setattr("reproduction.scores.threadpool_limits", lambda _: None)
    return importlib.import_module("papers")


def supply(path, seed=0):
    views, truth = planted(90, 3, (12, 8), separation=0.5, seed=seed)
    cell = np.empty((1, 2), dtype=object)
    cell[0, 0], cell[0, 1] = views
    savemat(path, {"X": cell, "Y": truth[:, None] + 1})
    return views, truth


@pytest.fixture
def run(papers, tmp_path, capsys):
    """Run the command on a generated stand-in for ALOI-100; return its status and its output."""
    supply(tmp_path / "mine.mat")
    fixed = ["--data", "ALOI-100", str(tmp_path / "mine.mat"), "--cache", str(tmp_path / "cache")]
    fixed += ["--sets", "ALOI-100", "VGGFace"]
    return lambda line: (papers.main([*fixed, *line.split()]), capsys.readouterr())


def test_a_supplied_set_gets_its_scores_and_an_absent_one_is_listed(run, tmp_path):
    views, truth = supply(tmp_path / "mine.mat")
    status, printed = run("--methods MAGIC AIMC")
    tuned, published = re.search(r"\| ACC \| AIMC \| (\S+) \((\S+)\)", printed.out).groups()
    defaults = re.search(r"(?m)^\| AIMC \| (\S+)", printed.out.partition("## Defaults")[2])[1]
    tuned, published, defaults = map(float, (tuned, published, defaults))

    def score(model):
        return 100 * accuracy(truth, model.fit_predict(views))

    assert (status, published) == (0, 31.60)
    assert tuned == pytest.approx(score(vf.AIMC.as_published(3, random_state=0)), abs=0.05)
    by_seed = [score(vf.AIMC(3, random_state=seed)) for seed in range(3)]
    assert defaults == pytest.approx(np.mean(by_seed), abs=0.05)
    assert "| VGGFace | Not available" in printed.out
    assert len(list((tmp_path / "cache").glob("*.svg"))) == 2


@pytest.mark.usefixtures("fit_here")
def test_a_run_resumes_and_repeats_only_what_is_asked_for_or_has_changed(run, papers, tmp_path):
    def n_fits(line):
        return run(f"--methods JoinedKMeans {line}")[1].err.count("ACC")

    assert run("--methods JoinedKMeans --max-seconds 0")[0] == papers.UNFINISHED
    assert [n_fits("--columns tuned"), n_fits(""), n_fits("")] == [1, 3, 0]
    assert n_fits("--redo --columns defaults") == 3
    supply(tmp_path / "mine.mat", seed=1)
    assert n_fits("") == 4


@pytest.mark.usefixtures("fit_here")
def test_half_a_search_is_not_shown(run, papers, tmp_path):
    assert "| ACC | OMSC | – (35.0) |" not in run("--methods OMSC --columns tuned")[1].out
    sets = papers.Sets(["ALOI-100"], {"ALOI-100": tmp_path / "mine.mat"}, tmp_path / "cache")
    cell = next(x for x in papers.plan.plan(sets.shapes) if x[:2] == ("tuned", "OMSC"))
    sets.kept["ALOI-100"].path(sets.fit(cell)).unlink()
    assert "| ACC | OMSC | – (35.0) |" in run("--methods OMSC --max-seconds 0")[1].out


def test_a_reference_range_is_missed_only_outside_it(papers):
    from reproduction.tables import gap

    assert [gap(50, 46), gap(50, (45, 55)), gap(40, (45, 55))] == [4, 0, -5]
