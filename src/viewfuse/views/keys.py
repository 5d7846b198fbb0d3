"""Find the sample IDs that show only when several data frames are seen together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from viewfuse.errors import InputError
from viewfuse.views.columns import (
    has_default_index,
    has_row_numbers,
    id_position,
    out_of_step,
    shared_key,
)
from viewfuse.views.frames import id_strings
from viewfuse.views.view import View, make_view


def make_keyed_views(items: Mapping[str, Any], kinds: Mapping[str, str]) -> list[View]:
    """A view of each table, with the IDs by which it is to be matched."""
    frames = {name: item for name, item in items.items() if isinstance(item, pd.DataFrame)}
    keyless = {
        name: frame
        for name, frame in frames.items()
        if len(frames) > 1 and has_row_numbers(frame) and _lacks_id_column(frame)
    }
    keyed, notes = _index_by_key(frames, keyless)
    made = {}
    for name, item in {**items, **keyed}.items():
        if isinstance(item, View):
            made[name] = replace(item, name=name, kind=kinds.get(name, item.kind))
        else:
            view = make_view(name, item, kind=kinds.get(name))
            made[name] = replace(view, notes=(*notes.get(name, ()), *view.notes))

    counted = {n: frame for n, frame in frames.items() if made[n].sample_ids is None}
    moved = [f for name, f in keyless.items() if name not in keyed and not has_default_index(f)]
    for name, frame in counted.items():
        # Once one frame's row numbers were shuffled or filtered, the others' are IDs too.
        if moved and all(other.index.isin(frame.index).all() for other in moved):
            view = made[name]
            note = (
                f"{view.title} is matched with the other frames by the row numbers in their "
                "index. To match by position, give them all reset_index(drop=True)."
            )
            ids = id_strings(frame.index, view.title)
            made[name] = replace(view, sample_ids=ids, notes=(*view.notes, note))
    _check_in_step({name: f for name, f in counted.items() if made[name].sample_ids is None})
    return list(made.values())


def _lacks_id_column(frame: pd.DataFrame) -> bool:
    at = id_position(frame)
    return at is None or frame.columns[at] == "Unnamed: 0"


def _index_by_key(
    frames: Mapping[str, pd.DataFrame], keyless: Mapping[str, pd.DataFrame]
) -> tuple[dict[str, pd.DataFrame], dict[str, tuple[str]]]:
    """Index frames by a column that they share, or that is named like another's index."""
    shared = shared_key(list(keyless.values())) if len(keyless) > 1 else None
    headers = [shared, *(frame.index.name for frame in frames.values())]
    keyed, notes = {}, {}
    for name, frame in keyless.items():
        for header in headers:
            if header is not None and frame.shape[1] > 1 and list(frame.columns).count(header) == 1:
                keyed[name] = frame.set_index(header)
                notes[name] = (f"View {name!r}: column {header!r} holds the sample IDs.",)
                break
    return keyed, notes


def _check_in_step(frames: Mapping[str, pd.DataFrame]) -> None:
    if found := out_of_step(list(frames.values())):
        first, second = (list(frames)[at] for at in found[:2])
        raise InputError(
            f"Views {first!r} and {second!r} have no sample IDs, and their column {found[2]!r} "
            "shows that their rows are in different orders. Index both by what tells the samples "
            "apart, or drop that column if the order is right."
        )
