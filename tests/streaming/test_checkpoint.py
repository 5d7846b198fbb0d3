"""A killed fit goes on from its checkpoint."""

import subprocess
import sys

import numpy as np
import pytest
from support import planted

import viewfuse as vf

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
