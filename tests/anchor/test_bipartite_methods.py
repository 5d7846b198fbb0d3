"""What RCAGL, LMVSC, SFMC and BMVC promise beyond the common contract."""

import numpy as np
import pytest
from support import planted

import viewfuse as vf
from viewfuse.metrics import accuracy

pytestmark = pytest.mark.parametrize("method", [vf.RCAGL, vf.LMVSC, vf.SFMC, vf.BMVC])


def test_groups_in_a_view_narrower_than_k_are_told_apart(method, rng):
    truth = np.arange(300) % 5
    centres = np.array([[0, 0], [8, 0], [16, 0], [0, 8], [8, 8]])
    labels = method(5, random_state=0).fit_predict(centres[truth] + rng.normal(size=(300, 2)))
    assert accuracy(truth, labels) > 0.95


def test_anchors_that_cannot_fit_in_memory_are_refused(method, rng, monkeypatch):
    monkeypatch.setattr("viewfuse.core.memory_limit.available_memory", lambda device: 1e9)
    with pytest.raises(vf.InputError, match=rf"{method.__name__} .* needs about .* GB.*anchors"):
        method(3, n_anchors=10_000).fit(rng.normal(size=(20_000, 2)))


def test_published_model_predicts_new_samples_after_saving(method, tmp_path):
    views, truth = planted(240, 3, (20, 90), separation=1.2)
    model = method.as_published(3, n_anchors=12, random_state=0)
    vf.save(model.fit([x[:160] for x in views]), tmp_path / "model.vf")
    predicted = vf.load(tmp_path / "model.vf").predict([x[160:] for x in views])
    np.testing.assert_array_equal(predicted, model.predict([x[160:] for x in views]))
    fitted = accuracy(truth[:160], model.labels_)
    assert accuracy(truth, np.r_[model.labels_, predicted]) > fitted - 0.05


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
@pytest.mark.parametrize("n_samples", [5, 6, 12, 54])
def test_published_model_labels_few_samples(method, n_samples):
    views, _ = planted(n_samples, 5)
    assert len(method.as_published(5, random_state=0).fit_predict(views)) == n_samples
