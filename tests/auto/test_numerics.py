"""The fast steps of AutoCluster against slow, obvious solutions."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from viewfuse.auto import gaps
from viewfuse.auto.discriminant import Lda
from viewfuse.auto.labellings import pairwise_ari
from viewfuse.core.kmeans import ward_levels
from viewfuse.core.reduction import count_above_noise


@pytest.mark.parametrize(("n_points", "width"), [(1, 2), (2, 1), (9, 1), (16, 5)])
def test_ward_makes_the_merger_that_adds_least_to_the_weighted_scatter(rng, n_points, width):
    points, weights = rng.normal(size=(n_points, width)), rng.lognormal(0, 1.5, n_points)

    def scatter(labels):
        means = [np.average(points, 0, weights * (labels == own)) for own in labels]
        return weights @ np.sum((points - means) ** 2, axis=1)

    labels = np.arange(n_points)
    for level in ward_levels(points, weights)[::-1]:
        np.testing.assert_array_equal(level, labels)
        mergers = (np.where(labels == b, a, labels) for a, b in combinations(np.unique(labels), 2))
        labels = min(mergers, key=scatter, default=None)


@pytest.mark.parametrize(("n_first", "n_second"), [(1, 1), (1, 4), (2, 2), (3, 7), (40, 25)])
@pytest.mark.parametrize("share_copied", [0, 0.7, 1])
def test_adjusted_rand_is_that_of_scikit_learn(rng, n_first, n_second, share_copied):
    first = rng.integers(n_first, size=90)
    second = np.where(
        rng.random(90) < share_copied, first % n_second, rng.integers(0, n_second, 90)
    )
    assert pairwise_ari([first, second])[0, 1] == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize(("n_clusters", "width"), [(2, 1), (3, 5), (6, 10)])
def test_scores_of_many_samples_are_gaussian_log_densities(rng, n_clusters, width):
    labels, mass = rng.integers(n_clusters, size=20_000), rng.integers(1, 4, 20_000) * 1.0
    points = rng.normal(size=(n_clusters, width))[labels] + rng.normal(size=(len(labels), width))
    lda = Lda(points, mass, 1.0)
    means = np.array([np.average(points, 0, mass * (labels == c)) for c in range(n_clusters)])
    within = np.cov((points - means[labels]).T, aweights=mass, bias=True)
    precision = np.linalg.inv(within + lda.ridge * np.eye(width))
    expected = -(cdist(points, means, "mahalanobis", VI=precision) ** 2) / 2
    np.testing.assert_allclose(np.diff(lda.scores(labels)), np.diff(expected), atol=0.1)


@pytest.mark.parametrize(("n_samples", "width"), [(20, 3), (30, 25), (24, 60)])
def test_scores_are_those_of_a_regression_refitted_without_each_sample(rng, n_samples, width):
    labels = np.minimum(np.arange(n_samples) % 4, 2)
    points = rng.normal(size=(3, width))[labels] + rng.normal(size=(n_samples, width))
    lda, priors = Lda(points, np.ones(n_samples), 1.0), np.bincount(labels) / n_samples
    design = np.column_stack([np.ones(n_samples), points - points.mean(axis=0)])
    targets, penalty = np.eye(3)[labels] / priors, np.diag([0, *[n_samples * lda.ridge] * width])

    def fitted(rows):
        x = design[rows]
        return design @ np.linalg.solve(x.T @ x + penalty, x.T @ targets[rows])

    everyone = np.arange(n_samples)
    left_out = np.array([fitted(everyone != row)[row] for row in everyone])
    # LDA's scores are an affine function of the regression's fitted values.
    means = targets.T @ design[:, 1:] / n_samples
    within = np.cov((design[:, 1:] - means[labels]).T, bias=True) + lda.ridge * np.eye(width)
    rule = np.linalg.solve(within, means.T)
    scores = design[:, 1:] @ rule - np.diag(means @ rule) / 2
    affine = np.linalg.lstsq(fitted(everyone), scores, rcond=1e-8)[0]
    np.testing.assert_allclose(lda.scores(labels), left_out @ affine, atol=1e-4)


def test_scores_do_not_confirm_random_labels_in_wide_noise(rng):
    labels = np.arange(60) % 2
    scores = Lda(rng.normal(size=(60, 100)), np.ones(60), 1.0).scores(labels)
    assert np.mean(scores.argmax(axis=1) == labels) < 0.7


@pytest.mark.parametrize("shape", [(40, 400), (100, 100), (600, 30)])
@pytest.mark.parametrize("rank", [0, 1, 6])
def test_components_above_the_noise_are_those_that_were_planted(rng, shape, rank):
    counts = []
    for _ in range(10):
        left, right = (np.linalg.qr(rng.normal(size=(size, rank)))[0] for size in shape)
        # The strong components hide the weak ones until their variance is taken off the noise.
        strengths = np.sqrt(shape).sum() * np.geomspace(1.2, 30, rank)
        table = rng.uniform(0.1, 10) * (left * strengths @ right.T + rng.normal(size=shape))
        squares = np.linalg.svd(table - table.mean(axis=0), compute_uv=False) ** 2
        counts.append(count_above_noise(squares[:20], squares.sum(), *shape))
    assert min(counts) == np.median(counts) == rank
    assert max(counts) <= rank + 2


def halved(positions):
    return gaps.gap_between(*np.split(np.sort(positions), 2), np.ones(len(positions)))


@pytest.mark.parametrize("n_per_side", [15, 40, 150, 600])
def test_one_in_a_hundred_halved_gaussians_is_wider_than_the_bound(rng, n_per_side):
    widths = [halved(rng.normal(size=2 * n_per_side)).width for _ in range(600)]
    bound = gaps._GAUSSIAN_WIDTH + gaps._GAUSSIAN_SPREAD / n_per_side
    # The bound leaves room for cuts that seek out a dip.
    assert 0.92 * bound < np.quantile(widths, 0.99) < 1.03 * bound


@pytest.mark.parametrize("n_per_side", [10, 50, 400])
def test_gap_test_holds_its_level_on_a_flat_density(rng, n_per_side):
    evidence = np.array([halved(rng.random(2 * n_per_side)).evidence for _ in range(300)])
    assert np.mean(evidence > -np.log10(0.05)) <= 0.05


def test_two_gaussians_six_apart_have_a_clear_gap_of_width_three(rng):
    gap = halved(rng.normal(size=4000) + 6 * (np.arange(4000) % 2))
    assert gap.is_clear
    assert gap.width == pytest.approx(3, rel=0.06)
