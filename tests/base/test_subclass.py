"""An estimator written outside the package, on the base class alone."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from support import planted

from viewfuse.base.estimator import MultiViewClusterer


@dataclass(frozen=True)
class SignPredictor:
    def labels(self, data, preprocessor):
        return (preprocessor.scale(data)[0].toarray()[:, 0] > 0).astype(int)


class Signs(MultiViewClusterer):
    def __init__(self, n_clusters=2, *, scaling="auto", views=None, random_state=None):
        self.n_clusters, self.scaling = n_clusters, scaling
        self.views, self.random_state = views, random_state

    def _check_settings(self):
        pass

    def _fit(self, data, weights, rng):
        self.embedding_ = self._scale(data)[0].toarray()
        self.labels_ = (self.embedding_[:, 0] > 0).astype(int)
        self._predictor = SignPredictor()
        if len(data) < 10:
            raise RuntimeError("halfway")
        return np.ones(len(data.views))

    def predict(self, X):
        return self._predict(X, "labels")


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
def test_a_subclass_predicts_samples_in_memory_and_on_disk():
    views, _ = planted(60, 2)
    with pytest.raises(NotFittedError):
        Signs().predict(views)
    model = Signs().fit(views)
    np.testing.assert_array_equal(model.predict(views), model.labels_)
    dask = pytest.importorskip("dask.array")
    lazy = [dask.from_array(view, chunks=(25, -1)) for view in views]
    np.testing.assert_array_equal(model.predict(lazy), model.labels_)


def test_a_failed_fit_leaves_the_earlier_one_whole():
    views, _ = planted(60, 2)
    model = Signs().fit(views)
    labels = model.labels_
    with pytest.raises(RuntimeError, match="halfway"):
        model.fit([view[:5] + 3 for view in views])
    assert model.labels_ is labels
    np.testing.assert_array_equal(model.predict(views), labels)


def test_a_refit_forgets_how_the_files_of_the_earlier_fit_were_read():
    views, _ = planted(60, 2)
    model = Signs().fit(views)
    model.read_options_ = {"id_column": "patient"}
    assert model.fit(views).read_options_ == {}


def test_parameters_given_as_numpy_scalars_come_back_plain():
    model = Signs(np.uint8(3)).set_params(random_state=np.int64(1))
    assert json.loads(json.dumps(model.get_params()))["n_clusters"] == 3
    assert repr(model) == "Signs(n_clusters=3, random_state=1)"
