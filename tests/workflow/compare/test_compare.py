import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import planted

from viewfuse import MAGIC, DataWarning, InputError, Views, metrics, read
from viewfuse.report.comparison import comparison_page
from viewfuse.workflow.compare import compare
from viewfuse.workflow.compare.entrants import data_for, name_entrants, set_seed
from viewfuse.workflow.compare.quality import quality

VIEWS, TRUTH = planted(120, 3, (12, 8), separation=1.5)
ODD_NAME = "=dice_50% | a&b"


def estimator(function):
    """An estimator that no other process can import, like one from a notebook."""

    class Mine:
        random_state = None

        def fit_predict(self, X):
            return function(self, X)

    return Mine()


def one(function, **options):
    with pytest.warns(DataWarning, match="Mine did not finish"):
        return compare(VIEWS, methods=estimator(function), **options).table.loc["Mine"]


@pytest.fixture(scope="module")
def result():
    def dice(self, X):
        os.write(1, b"chatter on standard output")
        warnings.warn("This is only a guess.", stacklevel=1)
        ballast = np.ones(25_000_000)
        time.sleep(0.2)
        return np.random.default_rng(self.random_state).integers(3, size=len(X)) * int(ballast[0])

    def second_seed_fails(self, X):
        return np.arange(len(X)) % 3 if self.random_state == 5 else 1 / 0

    methods = {
        "broken": estimator(second_seed_fails),
        "MAGIC": "magic",
        "k-means": KMeans,
        ODD_NAME: estimator(dice),
    }
    with pytest.warns(DataWarning):
        return compare(VIEWS, 3, methods=methods, labels=TRUTH, n_seeds=2, random_state=5)


def test_a_method_gives_what_it_gives_when_fitted_directly(result):
    direct = MAGIC(3, random_state=5).fit_predict(VIEWS)
    np.testing.assert_array_equal(result.labels["MAGIC"], direct)
    assert result.table.loc["MAGIC", "accuracy"] > 0.95


def test_scores_are_mean_and_spread_over_the_seeds(result):
    throws = [np.random.default_rng(seed).integers(3, size=120) for seed in (5, 6)]
    scores = [metrics.accuracy(TRUTH, labels) for labels in throws]
    row = result.table.loc[ODD_NAME]
    assert row["accuracy"] == pytest.approx(np.mean(scores))
    assert row["accuracy_std"] == pytest.approx(np.std(scores, ddof=1))
    assert row["stability"] == pytest.approx(adjusted_rand_score(*throws))


def test_agreement_and_quality_tell_clusters_from_chance(result):
    assert result.agreement.loc["MAGIC", "k-means"] > 0.9
    assert abs(result.agreement.loc["MAGIC", ODD_NAME]) < 0.1
    good, chance = result.table.loc["MAGIC"], result.table.loc[ODD_NAME]
    for measure in ("silhouette", "neighbor_agreement", "consensus"):
        assert good[measure] > 0.2 > 0.1 > abs(chance[measure])


@pytest.mark.skipif(sys.platform == "win32", reason="memory is not measured there")
def test_time_and_memory_are_each_methods_own(result):
    assert result.table.loc[ODD_NAME, "seconds"] >= 0.2
    extra = result.table.loc[ODD_NAME, "peak_mb"] - result.table.loc["broken", "peak_mb"]
    assert extra == pytest.approx(200, abs=30)


def test_a_method_that_did_not_finish_is_never_the_best(result):
    table = result.table.copy()
    table.loc["broken", ["accuracy", "silhouette", "seconds"]] = 2, 2, 0
    changed = replace(result, table=table)
    assert not changed.starred().loc["broken"].str.startswith("*").any()
    assert "broken matches" not in comparison_page(changed)


def test_a_failure_keeps_earlier_seeds_and_later_methods(result):
    assert result.table["status"].tolist() == ["failed", "ok", "ok", "ok"]
    assert result.formatted().loc["broken", "Status"] == "failed after 1 seed"
    assert result.summary["warnings"] == [
        f"{ODD_NAME}: This is only a guess.",
        "broken did not finish (failed). ZeroDivisionError: division by zero",
    ]


def test_files_hold_the_table_with_names_made_harmless(result, tmp_path):
    result.write(tmp_path)
    table = pd.read_csv(tmp_path / "comparison.csv", index_col="method")
    np.testing.assert_allclose(table["nmi"], result.table["nmi"])
    assert table.index[-1] == f"'{ODD_NAME}"
    assert r"| =dice\_50% \| a&amp;b | ok |" in (tmp_path / "comparison.md").read_text("utf-8")
    assert r"=dice\_50\% \textbar{} a\&b & ok &" in (tmp_path / "comparison.tex").read_text()


def test_a_failed_write_leaves_nothing(result, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("viewfuse.workflow.compare.result.write_text", full)
    with pytest.raises(OSError, match="No space"):
        result.write(tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_method_that_takes_too_long_is_stopped():
    row = one(lambda *_: time.sleep(600), timeout=0.1)
    assert (row["status"], row["n_runs"]) == ("timed out", 0)


def test_a_refused_allocation_counts_as_out_of_memory():
    assert one(lambda *_: np.ones(2**55))["status"] == "out of memory"


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_killed_process_counts_as_out_of_memory():
    assert one(lambda *_: signal.raise_signal(signal.SIGKILL))["status"] == "out of memory"


def test_a_crash_is_reported_with_its_last_words():
    row = one(lambda *_: (os.write(2, b"bad pointer\n"), os._exit(7)))
    assert row["message"] == "Its process ended early (exit status 7). bad pointer"


def test_labels_of_the_wrong_length_are_a_failure():
    assert "shape (2,) for 120 samples" in one(lambda *_: [0, 1])["message"]


def test_an_estimator_that_cannot_be_sent_is_a_failure():
    lock = threading.Lock()
    assert "cannot be sent" in one(lambda *_: lock)["message"]


def test_an_estimator_from_a_script_without_a_main_guard_joins_in(tmp_path):
    script = tmp_path / "study.py"
    script.write_text(
        "import numpy as np\n"
        "from viewfuse.workflow.compare import compare\n"
        "class Sign:\n"
        "    def fit(self, Xs):\n"
        "        self.labels_ = np.where(Xs[1][:, 0] > 0, 'up', 'down')\n"
        "x = np.arange(-1.5, 3)[:, None]\n"
        "print(compare([x**2, x], methods=[Sign()]).labels['Sign'].tolist())\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout == "[0, 0, 1, 1, 1]\n"


def test_a_fit_ends_when_the_program_that_asked_for_it_is_killed(tmp_path):
    program = (
        "import os, sys, time, numpy as np\n"
        "from viewfuse.workflow.compare import compare\n"
        "class Slow:\n"
        "    def fit(self, X):\n"
        "        os.mkdir(str(os.getpid())); time.sleep(120)\n"
        "compare(np.eye(4, 3), methods=[Slow()])"
    )
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as parent:
        while parent.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.1)
        worker = psutil.Process(int(next(tmp_path.iterdir()).name))
        parent.kill()
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_known_classes_reach_no_fit():
    class Peeks(MAGIC):
        def fit_predict(self, X, y=None):
            return X.labels

    with pytest.warns(DataWarning, match=r"labels of shape \(\)"):
        compare(Views(VIEWS, labels=TRUTH), methods=Peeks(3))


def test_covariates_reach_our_methods_and_another_says_that_it_cannot_use_them():
    rng = np.random.default_rng(0)
    batch = rng.integers(3, size=len(TRUTH))
    shifted = [view + 5 * rng.normal(size=(3, view.shape[1]))[batch] for view in VIEWS]
    options = {"labels": TRUTH, "covariates": {"group": batch.astype(str)}, "n_seeds": 1}
    with pytest.warns(DataWarning, match="KMeans did not finish"):
        table = compare(shifted, 3, methods=["magic", KMeans], **options).table
    assert adjusted_rand_score(TRUTH, MAGIC(3, random_state=0).fit_predict(shifted)) < 0.5
    assert table.loc["MAGIC", "ari"] > 0.9
    assert table.loc["KMeans", "status"] == "failed"
    assert "cannot adjust for covariates" in table.loc["KMeans", "message"]


def test_streamed_views_give_the_same_comparison(result, tmp_path):
    paths = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for path, view in zip(paths, VIEWS, strict=True):
        np.save(path, view)
    methods = {"MAGIC": "magic", "k-means": KMeans}
    with pytest.warns(DataWarning, match="KMeans cannot stream"):
        found = compare(read(paths, stream=True), 3, methods=methods, n_seeds=1, random_state=5)
    expected = result.runs.query("seed == 5 and method in @methods")
    np.testing.assert_allclose(found.runs["silhouette"], expected["silhouette"], atol=1e-4)


def test_an_estimator_keeps_its_own_number_of_clusters_with_a_warning():
    with pytest.warns(DataWarning, match="n_clusters=8 and keeps that"):
        found = compare(VIEWS, 3, methods=[KMeans()], n_seeds=1)
    assert found.table.loc["KMeans", "n_clusters"] == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["magik"]}, "no method 'magik'"),
        ({"methods": []}, "no methods"),
        ({"methods": [3]}, "neither the name"),
        ({"methods": StandardScaler}, "Give an instance"),
        ({"n_clusters": 121}, "only 120"),
        ({"n_seeds": 0}, "n_seeds"),
        ({"timeout": 0}, "timeout"),
        ({"labels": [1, 2]}, "one label per sample"),
        ({"covariates": {"age": [np.nan] * 119 + [1]}}, "no value for 119 of"),
    ],
)
def test_bad_options_are_refused_before_any_fit(options, message):
    with pytest.raises(InputError, match=message):
        compare(VIEWS, **options)


def test_methods_of_one_name_stay_apart():
    assert list(name_entrants(["magic", MAGIC(3)])) == ["MAGIC", "MAGIC (2)"]
    assert list(name_entrants({"sample": "magic"})) == ["sample (2)"]


def test_the_seed_reaches_the_steps_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), KMeans(3))
    set_seed(pipeline, 7)
    assert pipeline[-1].random_state == 7


def test_a_plain_estimator_gets_the_views_side_by_side():
    joined = data_for(KMeans(), Views([VIEWS[0], sparse.csr_array(VIEWS[1])]))
    np.testing.assert_array_equal(joined.toarray(), np.hstack(VIEWS))
    assert joined.indices.dtype == np.int32


def test_a_missing_sparse_view_is_not_passed_off_as_zeros():
    gappy = VIEWS[1].copy()
    gappy[0] = np.nan
    with pytest.raises(InputError, match="take for zeros"):
        data_for(KMeans(), Views([VIEWS[0], sparse.csr_array(gappy)]))


def test_quality_ignores_units_and_constant_views_and_is_undefined_for_one_cluster():
    plain = quality(Views(VIEWS), [TRUTH, np.zeros(120, int)])
    other = quality(Views([1000 * VIEWS[0], VIEWS[1], np.ones((120, 2))]), [TRUTH])
    np.testing.assert_allclose(other[0], plain[0], atol=1e-3)
    assert np.isnan(plain[1]).all()
