"""Make the columns that the options `positions` and `section` name the samples' positions."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import pandas as pd

from viewfuse.errors import InputError, Option, examples
from viewfuse.reading.found import Found
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.parsing import columns_as_facts
from viewfuse.tables.table import Table
from viewfuse.views import Views
from viewfuse.views.positions import AXES, NO_SECTIONS, SECTION, matched_positions


def place_columns(table: Table, options: ReadOptions) -> list[int]:
    """The columns of a table that say where its samples lie."""
    wanted = {*(options.positions or ()), options.section} - {None, NO_SECTIONS}
    return [at for at in table.frame.columns if table.header(at) in wanted] if wanted else []


def with_places_apart(found: Found, options: ReadOptions) -> Found:
    """Move those columns from the tables to the facts. A table of nothing else is no view."""
    for table in found.tables:
        if not (columns := place_columns(table, options)):
            continue
        facts = columns_as_facts(table, columns, table.ids)
        facts = facts if table.ids is None else facts[table.ids != ""]
        rest = table.without(columns)
        parts = [
            rest if x is table else x for x in found.parts if x is not table or rest.frame.size
        ]
        found = replace(found, parts=tuple(parts), facts=(*found.facts, (table.source, facts)))
    return found


def located(
    data: Views, facts: pd.DataFrame | None, axes: Sequence[str] | None, section: str | None
) -> tuple[Views, pd.DataFrame | None]:
    """The views at the positions that columns of `facts` give, and the facts less their `axes`."""
    if not axes and section is None:
        return data, facts
    facts = pd.DataFrame(index=data.sample_ids) if facts is None else facts
    names = [*(axes or ()), *([] if section in (None, NO_SECTIONS) else [section])]
    if unknown := [name for name in names if name not in facts]:
        known = f" The metadata has: {examples(facts.columns, 20)}." if facts.size else ""
        raise InputError(
            f"There is no column {examples(unknown)} for the positions or sections. Check its "
            f"spelling and case, or add the --metadata that has it.{known}"
        )
    if data.positions is None and not axes:
        raise InputError(
            "Sections need positions. Name them with ", Option("positions", "X,Y"), "."
        )
    places = pd.DataFrame(index=data.sample_ids) if data.positions is None else data.positions
    data = copy(data)
    if axes:
        numbers = {axis: _numbers(facts[name]) for axis, name in zip(AXES, axes, strict=False)}
        # A picture lies in the coordinates that came with it.
        places, data.images = places.filter([SECTION]).assign(**numbers), {}
    if section is not None:
        places = places.drop(columns=SECTION, errors="ignore")
        places = places if section == NO_SECTIONS else places.assign(**{SECTION: facts[section]})
    data.positions = matched_positions(places, data.sample_ids)
    data.metadata, facts = (_without(x, axes or ()) for x in (data.metadata, facts))
    return data, facts


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    if (is_text := numbers.isna() & column.notna()).any():
        raise InputError(
            f"The positions in column {column.name!r} must be numbers, not "
            f"{examples(column[is_text].unique())}. Leave a cell empty if it is unknown."
        )
    return numbers


def _without(facts: pd.DataFrame | None, names: Sequence[str]) -> pd.DataFrame | None:
    rest = None if facts is None else facts.drop(columns=list(names), errors="ignore")
    return rest if rest is not None and rest.shape[1] else None
