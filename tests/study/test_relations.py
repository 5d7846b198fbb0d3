"""Links between clusters and metadata: what is tested, at which level, and how it is worded."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import viewfuse as vf
from viewfuse.study.answer import what_they_match
from viewfuse.study.causes import technical_cautions
from viewfuse.study.contingency import cramers_v, independence_p
from viewfuse.study.relations import relations


@pytest.fixture(scope="module")
def fitted():
    return vf.JoinedKMeans(2, random_state=0).fit([np.random.default_rng(0).normal(size=(30, 3))])


def related(fitted, labels, **columns):
    model = copy(fitted)
    model.labels_, model.sample_ids_ = labels, np.arange(len(labels))
    return relations(model, pd.DataFrame(columns))


def test_a_sparse_table_gives_no_more_links_than_the_level_allows(rng):
    p_values = []
    for _ in range(300):
        sides = [rng.choice(n, 300, p=rng.dirichlet(np.full(n, 0.3))) for n in (40, 8)]
        p_values.append(independence_p(stats.contingency.crosstab(*sides).count))
    assert 0.01 < np.mean(np.less(p_values, 0.05)) < 0.08
    assert np.mean(np.less(p_values, 0.005)) < 0.02


def test_one_coincidence_of_rare_values_has_its_exact_p_value():
    table = np.array([[1, 0], [1, 38]])
    assert independence_p(table) == pytest.approx(stats.fisher_exact(table).pvalue, abs=0.02)


def test_strength_is_1_if_the_column_determines_the_clusters_and_0_by_chance(rng):
    pairs = np.repeat(np.arange(2000), 2)
    assert cramers_v(stats.contingency.crosstab(pairs, pairs % 3).count) == pytest.approx(1)
    assert cramers_v(stats.contingency.crosstab(pairs, rng.permutation(pairs % 3)).count) < 0.2


@pytest.mark.parametrize(("n_samples", "n_values"), [(90, 60), (4000, 1500)])
def test_a_hospital_that_determines_the_clusters_is_a_batch(fitted, rng, n_samples, n_values):
    hospital = rng.integers(n_values, size=n_samples)
    found = related(fitted, hospital % 3, hospital=[f"H{x}" for x in hospital])
    assert what_they_match(found) == "The clusters go strongly with hospital."
    assert "add --adjust hospital" in technical_cautions(fitted, found, [])[0]


def test_numbers_that_name_places_are_tested_as_names_and_ages_as_amounts(fitted, rng):
    ward, labels = rng.integers(60, size=600), rng.integers(3, size=600)
    assert related(fitted, ward % 3, ward=ward)[0].verdict == "strong"
    (age,) = related(fitted, labels, age=10 * labels + rng.integers(30, size=600))
    assert age.is_number and age.verdict == "strong"


def test_no_link_is_said_only_of_columns_that_were_tested(fitted):
    labels, names = np.arange(60) % 3, [f"p{i}" for i in range(60)]
    found = related(fitted, labels, name=names, sex=np.arange(60) % 2, species="mouse")
    assert what_they_match(found) == (
        "No link shows between the clusters and sex. "
        "Not tested: name (no value recurs) and species (only one value)."
    )
    assert what_they_match(related(fitted, labels, name=names)).startswith("Not tested")


def test_a_batch_that_makes_one_of_many_clusters_is_named(fitted, rng):
    labels = rng.integers(20, size=4000)
    plate = np.where(labels == 7, 99, rng.integers(30, size=4000))
    model = copy(fitted)
    model.labels_ = labels
    (caution,) = technical_cautions(model, related(fitted, labels, plate=plate), [])
    assert caution.startswith("Cluster 7 follows 'plate' (strength 1.00 of 1)")
