import numpy as np
from sklearn.neighbors import NearestNeighbors

from viewfuse.datasets import load_digits


def test_each_view_is_named_and_puts_like_digits_together():
    data = load_digits()
    assert (data.n_samples, len(data.views), len(set(data.labels))) == (1_797, 3, 10)
    for view in data.views:
        assert len(set(view.feature_names)) == view.n_features
        nearest = NearestNeighbors(n_neighbors=1).fit(view.values).kneighbors()[1].ravel()
        assert np.mean(data.labels[nearest] == data.labels) > 0.8


def test_feature_names_say_what_is_measured():
    data = load_digits()
    outline = data.views[2]
    gap = outline.values[:, list(outline.feature_names).index("gap at left of row 5")]
    # A one stands in the middle of its image, and a zero reaches out to the sides.
    assert gap[data.labels == 1].mean() > gap[data.labels == 0].mean()
