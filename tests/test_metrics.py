from itertools import combinations, permutations
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewfuse import InputError, metrics

pairs_of_labels = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=25)


def test_scores_of_a_worked_example():
    # Three clusters holding (5, 1, 0), (1, 4, 1) and (2, 0, 3) samples of three classes.
    true = list("xxxxxo") + list("xooood") + list("xxddd")
    found = [0] * 6 + [1] * 6 + [2] * 5
    table = np.array([[5, 1, 0], [1, 4, 1], [2, 0, 3]]) / 17
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    information = sum(p * log(p / rows[i] / columns[j]) for (i, j), p in np.ndenumerate(table) if p)
    entropies = -sum(p * log(p) for p in [*rows, *columns])
    # Of 136 pairs, 40 share a cluster, 44 a class, and 20 both.
    chance = 40 * 44 / 136
    assert metrics.evaluate(true, found) == pytest.approx(
        {
            "accuracy": 12 / 17,
            "nmi": 2 * information / entropies,
            "ari": (20 - chance) / (42 - chance),
            "purity": 12 / 17,
            "f_score": 40 / 84,
            "precision": 20 / 40,
            "recall": 20 / 44,
        }
    )


@given(pairs_of_labels)
def test_accuracy_is_the_best_of_all_pairings(pairs):
    best = max(
        sum(true == names[found] for true, found in pairs) for names in permutations(range(4))
    )
    assert metrics.accuracy(*zip(*pairs, strict=True)) == pytest.approx(best / len(pairs))


@given(pairs_of_labels)
def test_pairwise_scores_equal_a_count_of_the_pairs(pairs):
    same = np.array([(a[0] == b[0], a[1] == b[1]) for a, b in combinations(pairs, 2)])
    labels = list(zip(*pairs, strict=True))
    if same[:, 1].any():
        assert metrics.precision(*labels) == pytest.approx(same[same[:, 1], 0].mean())
    if same[:, 0].any():
        assert metrics.recall(*labels) == pytest.approx(same[same[:, 0], 1].mean())


def test_splitting_classes_keeps_purity_but_costs_accuracy():
    assert metrics.purity([0, 0, 1, 1], [0, 1, 2, 3]) == 1
    assert metrics.accuracy([0, 0, 1, 1], [0, 1, 2, 3]) == 0.5


def test_samples_without_a_true_label_are_left_out():
    assert set(metrics.evaluate(["a", None, "b", np.nan, "a"], [1, 0, 0, 1, 1]).values()) == {1}


@pytest.mark.parametrize(
    ("true", "message"),
    [([0, 1], "2 true labels but 3"), ([None] * 3, "No sample"), (np.eye(3), "one value per")],
)
def test_unusable_labels_are_refused(true, message):
    with pytest.raises(InputError, match=message):
        metrics.accuracy(true, [0, 1, 1])
