"""Checks of an estimator's parameters."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples


def check_number(
    name: str,
    value: Any,
    *,
    low: float,
    high: float = np.inf,
    integer: bool = False,
    above: bool = False,
    also: Sequence[Any] = (),
) -> None:
    """Require a finite number from `low` (or `above` it) to `high`, or one of the values `also`."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    valid = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if valid and np.isfinite(value) and (value > low if above else value >= low) and value <= high:
        return
    wanted = f"{'a whole' if integer else 'a'} number {'above' if above else 'of at least'} {low:g}"
    wanted += f" and at most {high:g}" if np.isfinite(high) else ""
    raise InputError(f"{name} must be {' or '.join([wanted, *map(repr, also)])}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Require one of the listed values."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name}={value!r} is not known. Choose from: {listed}.")


def per_view(name: str, value: Any, views: Sequence[str], default: Any) -> list[Any]:
    """Spread a setting that is one value for all views, a list of one each, or a dict by name."""
    if isinstance(value, pd.Series) and value.index.dtype.kind not in "iu":
        value = value.to_dict()
    if isinstance(value, Mapping):
        if unknown := set(value) - set(views):
            raise InputError(
                f"{name} names {examples(unknown)}, which is no view. "
                f"Choose from: {', '.join(views)}."
            )
        return [value.get(view, default) for view in views]
    if np.ndim(value) == 0:
        return [value] * len(views)
    if len(value) != len(views):
        raise InputError(
            f"{name} has {len(value)} values but there are {len(views)} views "
            f"({', '.join(views)}). Give one for each."
        )
    return list(value)


def fixed_weights(view_weights: Any, views: Sequence[str]) -> np.ndarray | None:
    """The user's view weights, not yet normalised, or None if they are to be learned."""
    if view_weights is None:
        return None
    weights = per_view("view_weights", view_weights, views, default=None)
    for view, weight in zip(views, weights, strict=True):
        check_number(f"The weight of view {view!r} in view_weights", weight, low=0)
    if not any(weights):
        raise InputError("view_weights are all zero. Give at least one view a positive weight.")
    return np.array(weights, dtype=np.float64)


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator of our own, which leaves NumPy's global state alone."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1))
    if not isinstance(random_state, np.random.Generator):
        check_number("random_state", random_state, low=0, integer=True, also=[None])
    return np.random.default_rng(random_state)
