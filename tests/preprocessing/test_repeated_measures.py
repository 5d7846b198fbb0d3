import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

import viewfuse as vf
from viewfuse.preprocessing.covariates.encoding import describe


def levels_of(sizes, n):
    return np.repeat(np.arange(n), np.resize(sizes, n))[:n]


def measured(rng, levels, groups, shift=1.5, spread=1.0):
    return [
        spread * rng.normal(size=(3, 30))[groups]
        + shift * rng.normal(size=(levels.max() + 1, 30))[levels]
        + rng.normal(size=(len(levels), 30))
        for _ in range(2)
    ]


def fitted(views, **covariates):
    model = vf.AutoCluster(n_resamples=0, random_state=0)
    return model.fit(views, covariates=pd.DataFrame(covariates))


@pytest.mark.parametrize("sizes", [[2], [3], [1, 1, 2, 5], [25], [1, 90, 2]])
def test_noise_stays_one_cluster_at_any_size_of_batch(sizes, rng):
    patient = levels_of(sizes, 200)
    model = fitted(measured(rng, patient, 0 * patient), patient=patient)
    assert model.covariates_["removed"].all()
    assert model.n_clusters_ == 1


def test_skewed_effects_of_patients_make_no_clusters(rng):
    patient = levels_of([2], 400)
    effects = np.outer(rng.lognormal(sigma=0.7, size=200), rng.normal(size=30))[patient]
    assert fitted([effects + rng.normal(size=(400, 30))], patient=patient).n_clusters_ == 1


@pytest.mark.parametrize(
    ("design", "sizes", "shift"),
    [
        ("at random", [2], 1.5),
        ("at random", [1, 2, 6], 1.0),
        ("at random", [8], 10),
        ("in turn", [2], 10),
        ("by patient", [2], 1.0),
    ],
)
def test_groups_are_found_within_and_between_patients(design, sizes, shift, rng):
    patient, drawn = levels_of(sizes, 240), rng.integers(3, size=240)
    groups = {"at random": drawn, "in turn": np.arange(240) % 2, "by patient": drawn[patient]}
    model = fitted(measured(rng, patient, groups[design], shift), patient=patient)
    assert ari(groups[design], model.labels_) > 0.9


def test_a_thousand_pairs_give_a_small_model_that_takes_new_patients(rng, tmp_path):
    patient, groups = levels_of([2], 2200), rng.integers(3, size=2200)
    views = measured(rng, patient, groups)
    model = fitted([x[:2000] for x in views], patient=patient[:2000])
    assert model.n_clusters_ == 3
    vf.save(model, tmp_path / "model.vf")
    assert (tmp_path / "model.vf").stat().st_size < 4e6
    labels = vf.load(tmp_path / "model.vf").predict(views, covariates={"patient": patient})
    assert np.array_equal(labels[:2000], model.labels_)
    assert ari(groups[2000:], labels[2000:]) > 0.95


def test_patients_are_removed_beside_a_site_a_number_and_an_absent_view(rng):
    patient, groups = levels_of([3], 300), rng.integers(3, size=300)
    views, site, age = measured(rng, patient, groups, 1), patient % 2, rng.normal(size=300)
    views[0] += np.outer(site, 4 * rng.normal(size=30)) + np.outer(age, rng.normal(size=30))
    views[1][::7] = np.nan
    assert ari(groups, fitted(views, patient=patient, site=site, age=age).labels_) > 0.9


def test_names_of_patients_and_order_of_rows_do_not_matter(rng):
    patient, order = levels_of([2], 120), rng.permutation(120)
    views = measured(rng, patient, rng.integers(3, size=120))
    first = vf.MAGIC(3, random_state=0).fit(views, covariates={"patient": patient})
    second = vf.MAGIC(3, random_state=0)
    second.fit([x[order] for x in views], covariates={"patient": 999 - patient[order]})
    np.testing.assert_allclose(
        np.sort(first.memberships_[order]), np.sort(second.memberships_), atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "values", "is_category"),
    [
        ("donor", [1, 2, 3, 4, 5, 6], True),
        ("PatientID", [1007, 1012, 2040], True),
        ("Spender", [1, 2, 3, 4], True),
        ("age", [31, 45, 52, 60], False),
        ("patient_age", [1, 2, 3, 4], False),
        ("dose", [0, 1, 2, 3], False),
        ("mg", [0, 10, 20, 50], False),
    ],
)
def test_numbers_that_name_individuals_are_categories(name, values, is_category):
    (covariate,) = describe(pd.DataFrame({name: values * 5}))
    assert (covariate.levels is not None) == is_category


def test_a_few_missing_covariates_are_estimated_from_the_data(rng):
    donor, groups, age = levels_of([60], 240), rng.integers(3, size=240), rng.normal(size=240)
    views = measured(rng, donor, groups, shift=3)
    views[0] += np.outer(age, 3 * rng.normal(size=30))
    facts = pd.DataFrame({"donor": donor, "age": age}, dtype=float)
    facts.loc[::12, "donor"], facts.loc[::15, "age"] = np.nan, np.inf
    with pytest.warns(vf.DataWarning, match="'donor' has no value for 20 sample"):
        model = fitted(views, **facts)
    assert ari(groups, model.labels_) > 0.98
    assert np.array_equal(model.predict(views, covariates=facts), model.labels_)
    assert model.predict([x[:1] for x in views], covariates=facts[:1]) == model.labels_[0]
    assert len(vf.markers(model, views))


def test_a_call_with_one_group_of_a_new_batch_keeps_its_cluster(rng):
    donor, groups = levels_of([50], 300), rng.integers(3, size=300)
    views = measured(rng, donor, groups, shift=1, spread=0.7)
    model = fitted([x[:250] for x in views], donor=donor[:250])
    for group in range(3):
        rows = np.flatnonzero((donor == 5) & (groups == group))
        labels = model.predict([x[rows] for x in views], covariates={"donor": donor[rows]})
        assert set(labels) == set(model.labels_[groups[:250] == group])


def test_a_view_may_be_measured_once_for_each_patient(rng):
    patient, groups = levels_of([2], 200), rng.integers(3, size=200)
    views = measured(rng, patient, groups, shift=1)
    views[1][::2] = np.nan
    assert ari(groups, fitted(views, patient=patient).labels_) > 0.9


def test_a_lone_sample_may_stand_beside_large_batches(rng):
    batch, groups = levels_of([1, 1100, 1100], 2201), rng.integers(3, size=2201)
    model = vf.MAGIC(3, random_state=0)
    model.fit(measured(rng, batch, groups), covariates={"batch": batch})
    assert ari(groups, model.labels_) > 0.98
