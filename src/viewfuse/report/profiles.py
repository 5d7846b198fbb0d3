"""The section that describes each cluster in the data's own units."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.report.html import WIDTH, svg
from viewfuse.report.media import (
    draw_pictures,
    first_distinct,
    pictures_of,
    shown_texts,
    thumbnails,
    typical_texts,
)
from viewfuse.report.style import GLYPHS, cluster_color, cluster_shapes
from viewfuse.study.fitted import cluster_sizes
from viewfuse.study.profiles import describe_clusters
from viewfuse.study.sentences import stands_out
from viewfuse.study.wording import amount_text, share_text
from viewfuse.views import Views

# The page has the columns that differ most, and profiles.csv has the rest.
_MAX_COLUMNS, _MAX_FACTS, _MAX_VALUES = 16, 6, 8
_MAX_DESCRIBED, _MAX_TABULATED = 100, 20
# This many clusters fit side by side, also on paper.
_PER_TABLE = 6
# A cluster shows so many texts and pictures. If there are many, they share the last number.
_N_TEXTS, _N_PICTURES, _MAX_PICTURES = 3, 10, 240


def profile_section(
    model: Any, data: Views, metadata: pd.DataFrame | None = None, max_rows: int | None = None
) -> dict[str, Any] | None:
    """What the template profiles.html shows as `profiles`, or None if there are no features."""
    found, sizes = describe_clusters(model, data, metadata, max_rows=max_rows), cluster_sizes(model)
    ranked, pictures, texts = found.ranked[:_MAX_DESCRIBED], pictures_of(data), shown_texts(data)
    if (found.table.empty and not pictures and not texts) or len(sizes) < 2:
        return None
    paths = next(iter(pictures.values()), np.full(len(data), ""))
    count = min(_N_PICTURES, _MAX_PICTURES // len(ranked))
    sheet = [first_distinct(paths[rows], count) for rows in ranked]
    draw = partial(draw_pictures, sheet=sheet, names=model.cluster_names_)
    clusters = [
        {
            "number": at,
            "name": model.cluster_names_[at],
            "color": cluster_color(at),
            "shape": GLYPHS[cluster_shapes(at)],
            "size": int(size),
            "share": share_text(size / sizes.sum()),
            "sentence": found.sentences[at],
            "typical": found.typical[at],
            "texts": typical_texts(texts, ranked[at], _N_TEXTS),
            "pictures": [
                (Path(path).name, source)
                for path, source in zip(sheet[at], thumbnails(sheet[at]), strict=True)
                if source
            ],
        }
        for at, size in enumerate(sizes[:_MAX_DESCRIBED])
    ]
    table = found.table[found.table["cluster"] < _MAX_TABULATED]
    table = table.assign(stands_out=stands_out(table))
    is_constant = (table["effect"] == 0) & table["z"].isna()
    shown = table[table["place"].isin(_shown_places(table[~is_constant]))]
    rows = [_row(own) for _, own in shown.groupby("place")]
    n_tabulated = min(len(sizes), _MAX_TABULATED)
    parts = np.array_split(np.arange(n_tabulated), -(-n_tabulated // _PER_TABLE))
    return {
        "clusters": clusters,
        "sheet_file": svg(draw, 0.4 + 0.9 * len(sheet), WIDTH, in_page=False) if pictures else "",
        "n_samples": int(sizes.sum()),
        "n_clusters": len(sizes),
        "n_tabulated": n_tabulated,
        "tables": [part.tolist() for part in parts],
        "rows": rows,
        "kinds": {row["kind"] for row in rows},
        "n_views": len({(row["is_fact"], row["view"]) for row in rows}),
        "has_facts": any(row["is_fact"] for row in rows),
        "is_cut": len(shown) < len(table),
        "note": found.note,
    }


def _shown_places(table: pd.DataFrame) -> np.ndarray:
    """The features of the columns that differ most. The clusters choose in turns."""
    strength = table["effect"].where(table["kind"] == "word", table["effect"].abs()).fillna(0)
    turns = strength.groupby([table["cluster"], table["view"]]).rank(
        method="first", ascending=False
    )
    best = table.assign(turn=turns).sort_values("turn", kind="stable").drop_duplicates("place")
    by_column = best.groupby(["is_fact", "view", "header"], sort=False)
    is_fact, order = best["is_fact"], by_column.ngroup()
    order = order.groupby(is_fact).rank(method="dense")
    has_room = order <= np.where(is_fact, _MAX_FACTS, _MAX_COLUMNS)
    return best["place"][has_room & (by_column.cumcount() < _MAX_VALUES)].to_numpy()


def _row(own: pd.DataFrame) -> dict[str, Any]:
    """One feature in the whole and in each cluster."""
    first = own.iloc[0]
    spread = first["q3_all"] - first["q1_all"]
    # Of a flag, and where most samples have none, a share says more than a median.
    is_flag = first["mean_all"] == first["share_all"]
    is_rare = first["median_all"] == 0 and first["share_all"] > 0
    is_share = first["kind"] != "amount" or is_flag or is_rare

    def cell(row: Any, suffix: str = "") -> dict[str, str]:
        if is_share:
            median = row[f"median{suffix}"]
            more = f"typically {amount_text(median, spread)}" if median > 0 and not is_flag else ""
            return {"value": share_text(row[f"share{suffix}"]), "range": more}
        middle, low, high = (amount_text(row[x + suffix], spread) for x in ("median", "q1", "q3"))
        return {"value": middle, "range": "" if low == high else f"{low} to {high}"}

    cells = [
        cell(row) | {"mark": ("higher" if row["effect"] > 0 else "lower") * row["stands_out"]}
        for row in own.to_dict("records")
    ]
    whole = cell(first, "_all")
    # The medians of ratings often tie, and an arrow beside the overall number would be a riddle.
    if not is_share and any(x["mark"] and x["value"] == whole["value"] for x in cells):
        for shown, mean in zip([whole, *cells], [first["mean_all"], *own["mean"]], strict=True):
            shown["average"] = amount_text(mean, spread)
    value = {"amount": "above\N{NO-BREAK SPACE}0" * bool(is_share), "word": f"“{first['value']}”"}
    return {
        "view": first["view"],
        "is_fact": bool(first["is_fact"]),
        "header": first["header"],
        "kind": first["kind"],
        "value": value.get(first["kind"], first["value"]),
        "p_value": first["p_value"],
        "whole": whole,
        "cells": cells,
    }
