import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from viewfuse import InputError
from viewfuse.datasets import make_planted


def test_separated_views_show_the_clusters_and_noise_views_do_not():
    data = make_planted(300, 3, widths=(20, 20), separation=(2, 0), random_state=0)
    kmeans = KMeans(3, n_init=3, random_state=0)
    clear, noise = (
        adjusted_rand_score(data.labels, kmeans.fit_predict(data[n])) for n in data.names
    )
    assert (clear, list(np.bincount(data.labels))) == (1, [100, 100, 100])
    assert noise < 0.05


def test_the_seed_decides_the_data():
    first, again, other = (make_planted(random_state=seed)["view3"] for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_single_precision_needs_little_memory_beyond_the_result():
    tracemalloc.start()
    data = make_planted(200_000, widths=(100, 100), dtype=np.float32, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data["view1"].dtype == np.float32
    assert peak < 1.5 * 200_000 * 200 * 4


@pytest.mark.parametrize(
    "settings",
    [{"n_samples": 3}, {"n_clusters": 0}, {"widths": ()}, {"separation": (1, 2)}, {"dtype": int}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError):
        make_planted(**settings)
