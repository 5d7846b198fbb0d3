"""The mathematics of the subspace methods' defaults, and their behaviour on awkward data."""

import numpy as np
import pytest
from scipy import linalg
from sklearn.base import clone
from support import planted

import viewfuse as vf
from viewfuse.anchor import sweep
from viewfuse.anchor.aimc import AIMC
from viewfuse.anchor.awmvc import AWMVC
from viewfuse.anchor.fpmvs import FPMVS
from viewfuse.anchor.omsc import OMSC
from viewfuse.anchor.smvsc import SMVSC
from viewfuse.core.linalg import unit_rows
from viewfuse.metrics import accuracy
from viewfuse.workflow.configure import make_estimator

MMA = {"anchors": "max-mahalanobis"}
WITH_ANCHORS = [SMVSC, FPMVS, OMSC, AIMC]
each_method = pytest.mark.parametrize("method", [*WITH_ANCHORS, AWMVC])


@pytest.fixture
def easy():
    return planted(200, 4, separation=1.0)


@pytest.fixture
def blurred():
    """Groups that overlap, so that the start leaves something to do, and a view narrower than K."""
    return planted(150, 4, (12, 20, 2), separation=0.4)[0]


@pytest.mark.parametrize("init", [{}, {"init": "identity"}], ids=["default start", "identity"])
@pytest.mark.parametrize(
    "model",
    [
        SMVSC(4),
        SMVSC(4, n_anchors=9, adapt_views=False),
        SMVSC(4, **MMA),
        FPMVS(4, adapt_views=False),
        OMSC(4, penalty=0.3),
        OMSC(4, n_anchors=9, penalty=0.3, adapt_views=False),
        OMSC(4, **MMA),
        AIMC(4, adapt_views=False),
        AIMC(4, **MMA),
        AWMVC(4),
    ],
    ids=repr,
)
def test_exact_steps_never_raise_the_objective(model, init, blurred):
    if not isinstance(model, AWMVC):
        blurred[0][:30] = np.nan
    model = clone(model).set_params(max_iter=12, tol=0, random_state=0, **init)
    history = model.fit(blurred).objective_history_
    assert np.diff(history).max() <= 1e-9 * abs(history[0])
    # AWMVC's own start is already optimal for so few samples.
    assert history[-1] < history[0] or model.init == "components"


@pytest.mark.parametrize("method", [SMVSC, OMSC])
def test_memberships_lie_on_the_simplex_and_anchors_are_orthonormal(method, blurred):
    model = method(4, n_anchors=8, random_state=0).fit(blurred)
    assert model.memberships_.shape == (150, 8)
    assert model.memberships_.min() >= 0
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    np.testing.assert_allclose(model.anchors_.T @ model.anchors_, np.eye(4), atol=1e-10)


@pytest.mark.parametrize("method", [SMVSC, OMSC, AIMC])
def test_reported_objective_is_the_papers(method):
    views, _ = planted(90, 3, (8, 11))
    model = method(3, scaling="none", adapt_views=False, tol=1e-14, random_state=0).fit(views)
    clusters = np.eye(3)[model.labels_]
    z = clusters if method is AIMC else model.memberships_
    squares = np.array([np.sum((x - z @ linalg.polar(z.T @ x)[0]) ** 2) for x in views])
    if method is AIMC:
        expected = np.sqrt(squares).sum()
    else:
        pulled = z - clusters @ linalg.polar(clusters.T @ z)[0] if method is OMSC else z
        expected = model.view_weights_**2 @ squares + model.penalty * np.sum(pulled**2)
    assert model.objective_history_[-1] == pytest.approx(expected)


def test_nearly_even_memberships_in_float32_still_give_the_clusters(easy):
    views, truth = easy
    model = SMVSC(4, penalty=1e4, random_state=0).fit([x.astype(np.float32) for x in views])
    assert np.ptp(model.memberships_) < 1e-3
    assert accuracy(truth, model.labels_) > 0.95


def test_awmvc_finds_the_leading_singular_vectors_of_the_joined_views(easy):
    model = AWMVC(3, scaling="none", init="identity", tol=0, max_iter=60).fit(easy[0])
    expected = unit_rows(np.linalg.svd(np.hstack(easy[0]), full_matrices=False)[0][:, :3])
    found = model.embedding_
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


@each_method
@pytest.mark.parametrize("published", [False, True])
def test_many_blocks_give_the_result_of_one(method, published, blurred, monkeypatch):
    model = (method.as_published if published else method)(4, max_iter=4, random_state=0)
    whole = clone(model).fit(blurred)
    # Blocks of 3 rows, so that even the first K samples lie in several.
    for name in ("_SCORES_PER_BLOCK", "_MIN_CELLS_PER_COLUMN"):
        monkeypatch.setattr(sweep, name, 1)
    monkeypatch.setattr(sweep, "_MIN_DENSE_ROWS", 3)
    np.testing.assert_allclose(model.fit(blurred).objective_history_, whole.objective_history_)


@pytest.mark.parametrize("method", [OMSC, AIMC])
def test_a_cluster_that_empties_is_restored_only_by_the_default(method):
    line = np.linspace(-1, 1, 60)[:, None]
    with pytest.warns(UserWarning, match="Only . of the 6"):
        method.as_published(6).fit([line])
    model = method.as_published(6, updates="exact", random_state=0).fit([line])
    assert model.n_clusters_ == 6
    assert set(model.predict([line])) == set(range(6))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SMVSC(4, n_anchors=3), "n_anchors.*at least 4"),
        (OMSC(4, n_anchors=8, **MMA), "one Max-Mahalanobis anchor for each of the 4"),
        (OMSC(4, anchors="max-mahalanobis-transposed"), "no exact step"),
        (SMVSC(4, penalty=-1), "penalty must be"),
        (AIMC(4, anchors="random"), "Choose from: 'orthogonal'"),
        (FPMVS(4, updates="fast"), "Choose from: 'exact'"),
        (AWMVC(4, init="graph"), "Choose from: 'components'"),
    ],
)
def test_bad_settings_name_the_way_out(model, message, easy):
    with pytest.raises(vf.InputError, match=message):
        model.fit(easy[0])


@each_method
def test_a_device_is_refused_and_not_ignored(method):
    with pytest.raises(vf.InputError, match=r"CPU only\. Leave out --device"):
        make_estimator(method.__name__, 4, device="cuda")
