"""A killed fit goes on from its checkpoint."""

import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from support import planted

import viewfuse as vf
from viewfuse.auto import reduce
from viewfuse.cli import main
from viewfuse.progress import listening

SETTINGS = {"n_clusters": 5, "max_iter": 12, "tol": 0, "random_state": 0}
# The child stops after its fourth iteration and waits to be killed.
CHILD = f"""
import contextlib, itertools, sys
import viewfuse as vf
from viewfuse.progress import listening

def listener(name, total):
    steps = itertools.count(1)
    def advance():
        if name == "Fitting anchors" and next(steps) == 4:
            print("waiting", flush=True)
            sys.stdin.read()
    return contextlib.nullcontext(advance)

with listening(listener):
    vf.MAGIC(**{SETTINGS}, checkpoint=sys.argv[1]).fit(vf.read(*sys.argv[2:], stream=True))
"""


@pytest.fixture
def views():
    return planted(1200, 5, separation=0.3)[0]


@pytest.fixture
def finished(views, tmp_path):
    return vf.MAGIC(**SETTINGS, checkpoint=tmp_path / "state.npz").fit(views)


def test_a_killed_fit_resumes_and_ends_as_it_would_have(views, saved, tmp_path, monkeypatch):
    paths, state = saved(views), tmp_path / "state.npz"
    command = [sys.executable, "-c", CHILD, state, *paths]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline().strip() == b"waiting"
        finally:
            child.kill()
    wanted = vf.MAGIC(**SETTINGS).fit(views)

    from viewfuse.anchor import magic

    passes, sweep = [], magic.sweep
    monkeypatch.setattr(magic, "sweep", lambda *args: passes.append(1) or sweep(*args))
    with pytest.warns(UserWarning, match="goes on after iteration 4"):
        got = vf.MAGIC(**SETTINGS, checkpoint=state).fit(vf.read(*paths, stream=True))
    assert len(passes) == 8
    np.testing.assert_array_equal(got.labels_, wanted.labels_)
    np.testing.assert_allclose(got.objective_history_, wanted.objective_history_, rtol=1e-10)


def test_a_finished_fit_needs_no_further_iteration(finished, views, tmp_path):
    with pytest.warns(UserWarning, match="after iteration 12"):
        again = vf.MAGIC(**finished.get_params()).fit(views)
    np.testing.assert_array_equal(again.memberships_, finished.memberships_)
    vf.save(again, tmp_path / "model.vf")
    with np.load(finished.checkpoint, allow_pickle=False) as archive:
        assert all(archive[name].dtype.kind in "fU" for name in archive.files)


@pytest.mark.parametrize("change", [{"penalty": 1}, {"random_state": 1}, {"max_iter": 3}])
def test_other_settings_are_refused(finished, views, change):
    with pytest.raises(vf.InputError, match=f"checkpoint.*{next(iter(change))}="):
        finished.set_params(**change).fit(views)


def test_another_cell_or_order_is_refused(finished, views):
    with pytest.raises(vf.InputError, match="other data"):
        finished.fit([x[::-1] for x in views])
    views[1][700, 3] += 1e-9
    with pytest.raises(vf.InputError, match="other data"):
        finished.fit(views)


def test_a_failed_write_leaves_the_last_checkpoint(finished, views, monkeypatch):
    before = finished.checkpoint.read_bytes()

    def full_disk(file, **arrays):
        file.write(b"PK")
        if arrays:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.warns(UserWarning), pytest.raises(vf.InputError, match="No space left"):
        finished.set_params(max_iter=13).fit(views)
    assert finished.checkpoint.read_bytes() == before


def test_another_file_is_never_overwritten(views, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(vf.InputError, match="no checkpoint"):
        vf.MAGIC(**SETTINGS, checkpoint=tmp_path / "notes.txt").fit(views)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_checkpoint_needs_a_seed(views, tmp_path):
    with pytest.raises(vf.InputError, match="random_state must be a number"):
        vf.MAGIC(5, checkpoint=tmp_path / "state.npz").fit(views)


def test_other_covariates_are_refused(views, tmp_path):
    model = vf.MAGIC(**SETTINGS, checkpoint=tmp_path / "state.npz")
    model.fit(views, covariates=pd.DataFrame({"age": np.arange(1200.0)}))
    with pytest.raises(vf.InputError, match="other data"):
        model.fit(views, covariates=pd.DataFrame({"age": np.arange(1200.0) % 7}))


def test_other_positions_are_refused(tmp_path):
    data = vf.datasets.make_tissue(300, 2, random_state=0)
    model = vf.MAGIC(2, random_state=0, checkpoint=tmp_path / "state.npz")
    model.fit(data, positions=data.positions)
    for positions in (None, data.positions**2):
        with pytest.raises(vf.InputError, match="other data"):
            model.fit(data, positions=positions)


def default(path, **settings):
    return vf.AutoCluster(
        **{"max_samples": 300, "n_resamples": 1, "random_state": 0} | settings, checkpoint=path
    )


def interrupt_after_one_view(name, total):
    def advance():
        if name == "Reducing the views":
            raise KeyboardInterrupt

    return nullcontext(advance)


def test_the_default_resumes_and_ends_as_it_would_have(default_case, saved, tmp_path, monkeypatch):
    data, facts = vf.read(*saved(default_case.views), stream=True), default_case.covariates
    wanted, model = default(None).fit(data, covariates=facts), default(tmp_path / "state.npz")
    with listening(interrupt_after_one_view), pytest.raises(KeyboardInterrupt):
        model.fit(data, covariates=facts)

    learned, learn = [], reduce.table_map
    monkeypatch.setattr(reduce, "table_map", lambda *a, **k: learned.append(1) or learn(*a, **k))
    monkeypatch.delattr("viewfuse.auto.pipeline.choose_landmarks")
    with pytest.warns(UserWarning, match="goes on after the components of 1 view"):
        model.fit(data, covariates=facts)
    assert len(learned) == len(data.views) - 1
    for name in ("levels_", "confidence_", "embedding_", "stability_"):
        np.testing.assert_array_equal(getattr(model, name)[:], getattr(wanted, name)[:])


@pytest.fixture
def small():
    return planted(200, 3)[0]


def test_the_default_refuses_the_checkpoint_of_another_fit(small, tmp_path):
    path = default(tmp_path / "state.npz", n_components=[2, 3, 4]).fit(small).checkpoint
    before = path.read_bytes()
    for model, views, reason in [
        (default(path, n_components=[2, 3, 4], max_samples=100), small, "max_samples=300, not 100"),
        (default(path, n_components=[2, 3, 4]), [x[::-1] for x in small], "other data"),
        (default(path, n_components=[2, 3, 4]), small[::-1], "n_components="),
        (default(path, random_state=None), small, "random_state must be a number"),
        (vf.MAGIC(3, random_state=0, checkpoint=path), small, "was made with"),
    ]:
        with pytest.raises(vf.InputError, match=reason):
            model.fit(views)
    assert path.read_bytes() == before


def test_components_are_not_reused_under_another_scaling(small, tmp_path):
    model = default(tmp_path / "state.npz", scaling=["none", "auto", "auto"]).fit(small)
    with pytest.raises(vf.InputError, match="another start"):
        model.fit(small[::-1])


def test_a_pickle_in_the_file_is_never_run(small, tmp_path):
    class Trace:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    model = default(tmp_path / "state.npz").fit(small)
    with np.load(model.checkpoint) as archive:
        arrays = dict(archive)
    np.savez(model.checkpoint, **arrays | {"landmarks.0": np.array([Trace()])})
    with pytest.raises(vf.InputError, match="damaged"):
        model.fit(small)
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
def test_a_subcluster_leaves_the_checkpoint_alone(small, tmp_path):
    assert default(tmp_path / "state.npz").fit(small).subcluster(small, 0).checkpoint is None


def test_the_command_resumes_the_default(small, saved, tmp_path, capsys):
    flags = [*map(str, saved(small)), "--set", f"checkpoint={tmp_path / 'state.npz'}"]
    for folder in ("first", "again"):
        assert not main(["cluster", *flags, "-o", str(tmp_path / folder)])
        assert ("goes on after" in "".join(capsys.readouterr())) == (folder == "again")
    assert (tmp_path / "first/labels.csv").read_text() == (
        tmp_path / "again/labels.csv"
    ).read_text()
