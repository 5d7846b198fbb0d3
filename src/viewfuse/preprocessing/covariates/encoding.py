"""The user's frame of covariates as a table of numbers, with a row for each sample."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples, warn
from viewfuse.views.facts import matched_facts

_TECHNICAL = re.compile(
    r"batch|(?<!tem)plate(?!let)|(?<![a-z])(lane|run|site|cent(er|re)|lab|date|chip|slide|machine|instrument"
    r"|platform|operator|flowcell|chemistry)(?![a-z])"
    # Where many cells share a value, these name the library that they were sequenced in.
    r"|(^|:)(sample|library|channel)([ _.]?id)?$|orig.ident",
    re.IGNORECASE,
)
_INDIVIDUAL = re.compile(
    r"donor|patient|subject|participant|individual|person|mouse|animal|family|pair|litter"
    r"|(?<![a-z])id$",
    re.IGNORECASE,
)
_AMOUNT = re.compile(
    r"(?<![a-z])(age|dos(e|age)|time|hours?|days?|weeks?|months?|years?|count|score|weight|height"
    r"|bmi|size|n)(?![a-z])",
    re.IGNORECASE,
)
# At least this share of the samples must repeat a level that another has.
_MIN_REPEATED_SHARE = 0.1


class Covariate(NamedTuple):
    """A category with its `levels`, or without them a number with its `mean` and `spread`."""

    name: str
    levels: list[str] | None = None
    mean: float = 0.0
    spread: float = 1.0


def sounds_technical(name: str) -> bool:
    """Whether a column's name suggests how a sample was measured, rather than what it is."""
    return bool(_TECHNICAL.search(name))


def numbers_batches(name: str, column: pd.Series) -> bool:
    """Whether a column of numbers names batches, so that 12 is no more than 3."""
    known = column.dropna()
    return sounds_technical(name) and (known % 1 == 0).all() and known.nunique() <= len(known) / 2


def value_name(value: Any) -> str:
    """A category as it was written: 1, not the 1.0 that a gap in its column makes of it."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def matched_frame(covariates: Any, sample_ids: np.ndarray) -> pd.DataFrame:
    """The covariates in the samples' order: by ID if both sides have IDs, else by position."""
    return matched_facts(covariates, sample_ids, "covariates")


def describe(frame: pd.DataFrame) -> list[Covariate]:
    """What each column of a fit's `matched_frame` is."""
    known = pd.DataFrame({name: _is_known(column) for name, column in frame.items()}, frame.index)
    if (lacking := ~known.all(axis=1)).mean() > 0.5:
        raise InputError(
            f"The covariates ({examples(frame.columns[~known.all()])}) have no value for "
            f"{lacking.sum():,} of {len(frame):,} samples: {examples(frame.index[lacking])}. Give "
            "most a row and a value, spell their IDs as the views do, or leave these samples out."
        )
    return [_describe(str(name), column[_is_known(column)]) for name, column in frame.items()]


def warn_of_gaps(frame: pd.DataFrame) -> None:
    """Name the samples that lack a covariate."""
    for name, column in frame.items():
        if (lacking := ~_is_known(column)).any():
            warn(
                f"The covariate {name!r} has no value for {lacking.sum():,} sample(s): "
                f"{examples(column.index[lacking])}. Its effect is estimated from their data."
            )


def encode(frame: pd.DataFrame, covariates: Sequence[Covariate]) -> np.ndarray:
    """`encode_known`, with the gaps `filled`."""
    return filled(encode_known(frame, covariates), covariates)


def filled(table: np.ndarray, covariates: Sequence[Covariate]) -> np.ndarray:
    """The table with a number's mean, or a category's commonest level, in each gap."""
    usual = [
        np.bincount(x[x >= 0].astype(int), minlength=1).argmax() if covariate.levels else 0
        for covariate, x in zip(covariates, table.T, strict=True)
    ]
    return np.where(np.isnan(table), np.array(usual), table)


def encode_known(frame: pd.DataFrame, covariates: Sequence[Covariate]) -> np.ndarray:
    """A column for each covariate: the sample's level, or its standardised value, or NaN."""
    table = np.full((len(frame), len(covariates)), np.nan)
    for at, covariate in enumerate(covariates):
        known = _is_known(frame[covariate.name])
        column = frame[covariate.name][known]
        if covariate.levels is not None:
            codes, names = _factorize(column)
            table[known, at] = pd.Index(covariate.levels).get_indexer(names)[codes]
        elif column.dtype.kind in "iuf" or column.empty:
            table[known, at] = (column.to_numpy(float) - covariate.mean) / covariate.spread
        else:
            raise InputError(
                f"The covariate {covariate.name!r} held numbers in the fit, but here it holds "
                f"{examples(column.unique())}. Give numbers."
            )
    return table


def with_new_levels(covariate: Covariate, column: pd.Series) -> Covariate:
    """The covariate with the levels that only `column` has, after its own."""
    if covariate.levels is None:
        return covariate
    unseen = set(_factorize(column[_is_known(column)])[1]) - set(covariate.levels)
    return covariate._replace(levels=[*covariate.levels, *sorted(unseen)])


def _describe(name: str, column: pd.Series) -> Covariate:
    if column.dtype.kind in "iuf":
        if not _are_codes(name, column):
            values = column.to_numpy(float)
            spread = float(values.std()) if np.ptp(values) else 1.0
            return Covariate(name, None, float(values.mean()), spread)
        if column.nunique() > 2:
            warn(
                f"The covariate {name!r} holds whole numbers, which are taken for the names of "
                "batches. If they measure an amount, add a word such as 'score' to its name."
            )
    # Sorted, so that the order of the rows does not matter.
    levels = sorted(set(_factorize(column)[1]))
    if len(levels) > max(len(column) * (1 - _MIN_REPEATED_SHARE), 1):
        raise InputError(
            f"The covariate {name!r} has {len(levels):,} different values among {len(column):,} "
            f"samples ({examples(levels)}), so removing it would remove most of the data. Group "
            "its values, or if they measure an amount, give them as numbers."
        )
    return Covariate(name, levels)


def _are_codes(name: str, column: pd.Series) -> bool:
    """Whether numbers name batches or individuals: by the column's name, or as they run 1, 2, 3."""
    values, words = column.unique(), re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    if _AMOUNT.search(words) or (values % 1).any():
        return False
    if _INDIVIDUAL.search(words) or sounds_technical(name):
        return len(values) <= len(column) * (1 - _MIN_REPEATED_SHARE)
    return values.min() in (0, 1) and 2 < len(values) == np.ptp(values) + 1 <= len(column) / 2


def _factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, values = pd.factorize(column)
    return codes, [value_name(value) for value in values]


def _is_known(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.isfinite(column.to_numpy(float, na_value=np.nan))
    return column.notna().to_numpy()
