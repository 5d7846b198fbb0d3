import numpy as np
import pandas as pd
import pytest

from viewfuse import InputError
from viewfuse.base.settings import check_choice, check_number, fixed_weights, make_rng


@pytest.mark.parametrize("value", [0, 11, 2.0, True, np.nan, "3", None, [3]])
def test_whole_number_in_range_is_required(value):
    with pytest.raises(InputError, match="k must be a whole number of at least 1 and at most 10"):
        check_number("k", value, low=1, high=10, integer=True, also=["auto"])


def test_unknown_choice_lists_the_known_ones():
    with pytest.raises(InputError, match="Choose from: 'a', 'b'"):
        check_choice("mode", np.array(["a"]), ["a", "b"])


@pytest.mark.parametrize(
    "weights", [[1, 3], np.array([1, 3]), {"b": 3, "a": 1}, pd.Series({"b": 3, "a": 1})]
)
def test_weights_follow_their_names_or_else_their_order(weights):
    assert list(fixed_weights(weights, ["a", "b"])) == [1, 3]


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1], "1 values but there are 2 views"),
        ({"a": 1}, "view 'b'"),
        ({"a": 1, "c": 1}, "'c', which is no view"),
        ([1, -1], "at least 0"),
        ([0, 0], "all zero"),
    ],
)
def test_bad_weights_name_the_cause(weights, cause):
    with pytest.raises(InputError, match=cause):
        fixed_weights(weights, ["a", "b"])


@pytest.mark.parametrize("seeded", [int, np.random.default_rng, np.random.RandomState])
def test_every_form_of_seed_repeats(seeded):
    first, again, other = (make_rng(seeded(seed)).random() for seed in (1, 1, 2))
    assert first == again != other
