"""Names for clusters, and the mergers that equal names make."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples
from viewfuse.preprocessing.blanks import NO_CLUSTER


def renamed(current: Sequence[str], names: Any) -> list[str]:
    """Each cluster's name after `names`, whose keys are numbers or current names."""
    if not isinstance(names, Mapping | pd.Series):
        raise InputError(
            f"Give the names as a dict, such as {{0: 'T', 1: 'B'}}, not a {type(names).__name__}."
        )
    result, numbers = list(current), {name: at for at, name in enumerate(current)}
    for key, name in names.items():
        number = key if isinstance(key, Integral) else numbers.get(key)
        if number is None or not 0 <= int(number) < len(current):
            raise InputError(
                f"There is no cluster {key!r}. The {len(current)} clusters are numbered from 0, "
                f"and called {examples(current, 10)}."
            )
        if not pd.isna(name) and str(name).strip():
            result[int(number)] = str(name).strip()
    return result


def merge_equal(names: Sequence[str], sizes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each cluster's number after equal names have merged, the largest first, and their names."""
    groups, distinct = pd.factorize(np.array(names, dtype=object))
    order = np.argsort(-np.bincount(groups, sizes), kind="stable")
    return np.argsort(order)[groups], distinct[order].tolist()


def renumbered(labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each label's entry in `numbers`. A sample that is in no cluster stays so."""
    return np.where(labels == NO_CLUSTER, NO_CLUSTER, numbers[labels]).astype(np.intp)
