"""Where the samples lie in their tissue."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from viewfuse.errors import InputError, examples
from viewfuse.views.facts import matched_facts

AXES = ("x", "y", "z")
SECTION = "section"
# In place of a column's name, this says that all samples are of one section.
NO_SECTIONS = "none"
_SURE_SECTION_HEADER = re.compile(r"(?i)(library|section)([ _.]?id)?")
SECTION_HEADER = re.compile(
    r"(?i)(.*[ _.:])?(section|slice|slide|library|sample|batch|image|fov|roi|core|run|replicate"
    r"|donor|patient|subject|animal|mouse|bregma|orig.ident)[ _.]?(id|name|key|number)?"
)
# Sections overlap if this share of one has its nearest neighbour in another, or at its very place.
_MIN_OVERLAP = 0.2
# In a smaller tile, that share may lie on the border to the next one.
_MIN_SECTION_SAMPLES = 30


class TissueImage(NamedTuple):
    """A picture of a section. A position times `scale` is a pixel: x its column, and y its row."""

    path: Path
    scale: float


def matched_positions(positions: Any, sample_ids: np.ndarray) -> pd.DataFrame:
    """A row for each sample: `x`, `y`, perhaps `z`, and a `section` of text if there is one.

    A sample whose place or section is unknown has NaN throughout.
    """
    if isinstance(positions, np.ndarray) and positions.shape[:1] == sample_ids.shape:
        # An array, as of `obsm`, is in the order of the rows by its nature.
        positions = pd.DataFrame(positions.reshape(len(positions), -1), sample_ids)
    frame = matched_facts(positions, sample_ids, "positions")
    is_axis = [x.dtype.kind in "iuf" and name.lower() != SECTION for name, x in frame.items()]
    numbers, texts = frame.loc[:, is_axis], frame.loc[:, np.logical_not(is_axis)]
    if numbers.shape[1] not in (2, 3) or texts.shape[1] > 1:
        raise InputError(
            "positions needs two or three columns of numbers, and at most one that names the "
            f"sections. It has {numbers.shape[1]} of numbers ({examples(numbers.columns)}) and "
            f"{texts.shape[1]} other(s). Keep only those, and head numbered sections {SECTION!r}."
        )
    if sorted(numbers.columns.str.lower()) == list(AXES[: numbers.shape[1]]):
        numbers = numbers[sorted(numbers.columns, key=str.lower)]
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    result = pd.DataFrame(values, frame.index, AXES[: values.shape[1]])
    is_known = np.isfinite(values).all(axis=1) & texts.notna().all(axis=1).to_numpy()
    if not is_known.any():
        raise InputError("positions holds no sample's place. Give numbers in all of its columns.")
    for _, column in texts.items():
        codes, names = pd.factorize(column)
        result[SECTION] = np.array([*map(str, names), None], object)[codes]
    return result if is_known.all() else result.where(pd.Series(is_known, result.index), axis=0)


def coordinates(positions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The points of `matched_positions`, and a number for each one's section."""
    points = positions.drop(columns=SECTION, errors="ignore").to_numpy(np.float64)
    if SECTION not in positions:
        return points, np.zeros(len(points), np.intp)
    return points, pd.factorize(positions[SECTION], sort=True)[0]


def positions_in_obsm(
    obs: pd.DataFrame, spatial: Any, libraries: Collection[str] = ()
) -> pd.DataFrame | None:
    """By cell name, the positions in an AnnData's ``obsm["spatial"]``, if that holds any.

    The sections are the column of `obs` that names the `libraries` of ``uns["spatial"]``, or else
    one that is headed `library_id` or `section`.
    """
    values = np.asarray(spatial)
    if values.shape not in ((len(obs), 2), (len(obs), 3)) or values.dtype.kind not in "iuf":
        return None
    if not np.isfinite(values).all(axis=1).any():
        return None
    places = pd.DataFrame(values, obs.index.astype(object), AXES[: values.shape[1]])
    columns = obs.items() if len(libraries) > 1 else ()
    names = [name for name, column in columns if column.isin(libraries).all()]
    names += [name for name in obs if _SURE_SECTION_HEADER.fullmatch(str(name))]
    name = next((name for name in names if obs[name].nunique() > 1), None)
    return places if name is None else places.assign(**{SECTION: obs[name].to_numpy()})


def of_modalities(places: Iterable[pd.DataFrame | None]) -> pd.DataFrame | None:
    """Each cell's first place among those of a MuData and its modalities. Sections go first."""
    found = sorted((x for x in places if x is not None), key=lambda x: SECTION not in x)
    if not found:
        return None
    joined = pd.concat([x for x in found if x.columns.equals(found[0].columns)])
    joined = joined[joined["x"].notna()]
    return joined[~joined.index.duplicated()]


class Overlap(NamedTuple):
    """What shows that sections lie on top of each other, and any `column` that names them."""

    sign: str
    column: str | None


def overlap_of_sections(
    positions: pd.DataFrame, tables: Sequence[pd.DataFrame], batches: Collection[str] = ()
) -> Overlap | None:
    """Check positions that name no sections against `tables` of facts, which have the same rows."""
    if SECTION in positions:
        return None
    placed = positions["x"].notna().to_numpy()
    points = positions.to_numpy(np.float64)[placed]
    suspects = {
        str(name): pd.factorize(column)[0][placed]
        for table in tables
        for name, column in table.items()
        if (name in batches or SECTION_HEADER.fullmatch(str(name))) and column.nunique() > 1
    }
    if suspects and len(points) > 1:
        pairs = KDTree(points).query(points, 2)[1]
        for name, codes in suspects.items():
            apart = pd.Series(codes[pairs[:, 0]] != codes[pairs[:, 1]]).groupby(codes)
            shares = apart.mean()[apart.size() >= _MIN_SECTION_SAMPLES].drop(-1, errors="ignore")
            if shares.max() > _MIN_OVERLAP:
                sign = f"The samples of different values of {name!r} overlap in their positions"
                return Overlap(f"{sign}, and would count as neighbours.", name)
    n_shared = pd.DataFrame(points).duplicated(keep=False).sum()
    if _MIN_OVERLAP * len(points) < n_shared and np.ptp(points, axis=0).any():
        sign = f"{n_shared:,} samples have the very position of another, as if of several sections."
        return Overlap(sign, None)
    return None
