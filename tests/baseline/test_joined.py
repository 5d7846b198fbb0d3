import numpy as np
import pytest
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.preprocessing import normalize
from support import planted

import viewfuse as vf
from viewfuse.metrics import ari


@pytest.fixture
def hard():
    """Groups that overlap, so that any change of recipe shows in the labels."""
    return planted(200, 4, separation=0.3)[0]


@pytest.mark.parametrize(
    ("method", "plain"),
    [
        (vf.JoinedKMeans, KMeans(4, n_init=10, random_state=5)),
        (vf.JoinedSpectral, SpectralClustering(4, affinity="nearest_neighbors", random_state=5)),
    ],
)
def test_as_published_is_scikit_learn_on_unit_views(method, plain, hard):
    expected = plain.fit_predict(np.hstack([normalize(view) for view in hard]))
    assert ari(expected, method.as_published(4, random_state=5).fit_predict(hard)) == 1


def test_weights_are_the_views_shares_of_the_squared_distances(hard):
    model = vf.JoinedKMeans(4, view_weights=[6, 3, 1], random_state=0).fit(hard)
    squares = [np.sum(part**2) for part in np.split(model.embedding_, [20, 50], axis=1)]
    np.testing.assert_allclose(squares / np.sum(squares), [0.6, 0.3, 0.1], atol=0.01)
