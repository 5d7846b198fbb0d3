"""What the page's script needs to draw the maps."""

import io
import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.base.results import IN_CONFLICT, has_names
from viewfuse.blocks import map_blocks
from viewfuse.preprocessing.blanks import NO_CLUSTER, without_blanks
from viewfuse.report import maps
from viewfuse.report.cluster_tables import shown_ids
from viewfuse.report.excerpt import Excerpt, finest_labels
from viewfuse.report.html import WIDTH, svg
from viewfuse.report.media import hover_contents
from viewfuse.report.sample_heat_map import z_scores
from viewfuse.report.style import GLYPHS, N_COLORS, category_codes, cluster_colors
from viewfuse.report.tissue import draw_tissue
from viewfuse.report.tissue_pieces import Piece, n_columns, pieces
from viewfuse.study.domains import are_domains, category_features
from viewfuse.study.fitted import choose_rows, finding, has_levels
from viewfuse.study.relations import Relation, value_name
from viewfuse.study.wording import short
from viewfuse.tables.text import is_category
from viewfuse.views import Views

_MAX_VIEWS, _MAX_COLORINGS, _MAX_MARKERS = 8, 20, 60
# A tissue shows as many samples as fit into these bytes, and as a browser draws without a lag.
_MAX_BYTES, _MAX_IN_TISSUE = 6_000_000, 100_000
# Up to this many pieces of tissue have room for the domains' numbers.
_MAX_NUMBERED = 6
# In the page, a z-score is a byte of tenths.
_NO_SCORE = -128


def map_section(
    excerpt: Excerpt, levels: Mapping[str, Any], related: Sequence[Relation], markers: pd.DataFrame
) -> dict[str, Any]:
    """The script's data, and the same maps as files. `levels` has a model for each level.

    A tissue shows more samples than the maps of similarity, and can be coloured by the `markers`.
    """
    model, data, rows = excerpt.model, excerpt.whole, excerpt.rows
    heaviest = np.argsort(-model.view_weights_, kind="stable")
    names = [model.view_names_[v] for v in heaviest if len(heaviest) > 1]
    mapped = ((f"{short(name)} alone", name) for name in names if maps.has_map(excerpt, name))
    titles, views = zip((maps.FUSED, None), *islice(mapped, _MAX_VIEWS), strict=True)
    places = list(zip(titles, map_blocks(partial(maps.sample_map, excerpt), views), strict=True))
    has_tissue = data.positions is not None
    columns = [
        (r.name, r.values, r.is_number)
        for r in related[:_MAX_COLORINGS]
        if r.is_number or not np.isnan(r.strength) or (has_tissue and is_category(r.values))
    ]
    if has_levels(model):
        if (model.conflict_ > IN_CONFLICT).any():
            columns.append(("conflict", pd.Series(model.conflict_).round(2), True))
        if model.outliers_.any():
            columns.append(("outlier", pd.Series(model.outliers_), False))
    scores, contents = [], hover_contents(excerpt.part)
    if has_tissue:
        features = list(category_features(data).items())[:_MAX_COLORINGS]
        columns += [(name, x, False) for name, x in features if all(name != y[0] for y in columns)]
        markers = markers.drop_duplicates(["view", "column"]).iloc[:_MAX_MARKERS]
        n_bytes = 7.5 * len(levels) + sum(10 if x[2] else 4 for x in columns) + 1.4 * len(markers)
        room = _MAX_BYTES - len(json.dumps(contents))
        rows = np.union1d(rows, _tissue_rows(data, finest_labels(model), n_bytes, room))
        scores = _marker_colorings(excerpt, markers, rows) if len(markers) else []
    found = [
        _level(name, x, x.labels_, rows) | {"is_main": x is model, "colorings": _own(x, rows)}
        for name, x in levels.items()
    ]
    for_script, drawn = _script_data(data, rows, found, columns, numbered=are_domains(model))
    for_script["colorings"] += scores
    for_script |= contents
    for_script["panels"] = [
        {
            "title": title,
            "members": np.searchsorted(rows, excerpt.rows).tolist(),
            # Thousandths of the side, with -1 for a sample that lacks the view.
            "xy": np.nan_to_num(1000 * xy, nan=-1).round().astype(int).T.tolist(),
            "centers": [maps.centers(xy, x.labels_[excerpt.rows]) for x in levels.values()],
        }
        for title, xy in places
    ]
    draw = partial(maps.draw_map, labels=excerpt.labels, names=model.cluster_names_)
    files = [svg(partial(draw, xy=xy, title=x), 6, 6, in_page=False) for x, xy in places]
    files += _tissue_files(drawn, model.labels_[rows], model)
    return {"maps": for_script, "map_files": files}


def predicted_section(model: Any, data: Views, table: pd.DataFrame) -> dict[str, Any]:
    """As `map_section`, for the tissue of new samples with the `table` of ``labels.csv``."""
    has_cluster = (table["cluster"] != NO_CLUSTER).to_numpy()
    data, table = without_blanks(data, has_cluster), table[has_cluster]
    if data.positions is None or data.positions["x"].isna().all():
        return {"maps": None}
    labels = table["cluster"].to_numpy()
    columns = [
        (name, table[name].round(2) if name != "outlier" else table[name], name != "outlier")
        for name in ("confidence", "conflict", "outlier")
        if name in table and table[name].nunique() > 1
    ]
    rows = _tissue_rows(data, labels, 30)
    level = _level("", model, labels, rows) | {"is_main": True}
    for_script, drawn = _script_data(data, rows, [level], columns, numbered=are_domains(model))
    return {"maps": for_script, "map_files": _tissue_files(drawn, labels[rows], model)}


def _tissue_rows(
    data: Views, labels: np.ndarray, n_bytes: float, room: int = _MAX_BYTES
) -> np.ndarray:
    """The rows to draw in a tissue, if each takes so many bytes beside its ID and its place."""
    ids = shown_ids(data, np.arange(0, len(data), 1 + len(data) // 200))
    n_bytes += 18 + np.mean([len(ascii(name)) for name in ids])
    return choose_rows(labels, min(_MAX_IN_TISSUE, int(room / n_bytes)))


def _script_data(
    data: Views,
    rows: np.ndarray,
    levels: list[dict[str, Any]],
    columns: Sequence[tuple[str, pd.Series, bool]],
    *,
    numbered: bool,
) -> tuple[dict[str, Any], list[Piece]]:
    """All but the maps of similarity, and the pieces of any tissue."""
    found: list[Piece] = []
    n_sections = 0
    if data.positions is not None:
        found, n_sections = pieces(data.positions.iloc[rows], data.images)
    numbered &= len(found) <= _MAX_NUMBERED
    clusters = [np.array(level["clusters"]) for level in levels]
    return {
        "ids": shown_ids(data, rows),
        "levels": levels,
        "colors": cluster_colors(N_COLORS),
        "shapes": list(GLYPHS),
        "colorings": [_coloring(name, x.iloc[rows], is_number) for name, x, is_number in columns],
        "panels": [],
        "texts": [],
        "pictures": {},
        "sections": [_section(piece, clusters, numbered) for piece in found],
        "n_sections": n_sections,
        "n_columns": n_columns(found) if found else 0,
        "n_samples": len(data),
        "n_placed": sum(len(piece.rows) for piece in found),
    }, found


def _tissue_files(found: list[Piece], labels: np.ndarray, model: Any) -> list[Any]:
    if not found:
        return []
    width = n_columns(found)
    # This height leaves the legend two inches beside the tissue.
    height = 0.2 + (WIDTH - 2) / width * found[0].aspect * -(-len(found) // width)
    draw = partial(draw_tissue, found=found, values=labels, names=model.cluster_names_)
    return [svg(draw, height, WIDTH, in_page=False)]


def _section(piece: Piece, levels: list[np.ndarray], numbered: bool) -> dict[str, Any]:
    image = None
    if piece.image is not None:
        piece.image.save(file := io.BytesIO(), "JPEG", quality=70)
        image = f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"
    return {
        "title": piece.title,
        "members": piece.rows.tolist(),
        "xy": (1000 * piece.xy).round().astype(int).T.tolist(),
        "centers": [maps.centers(piece.xy, x[piece.rows]) if numbered else {} for x in levels],
        "aspect": round(piece.aspect, 4),
        "radius": piece.radius,
        "image": image,
    }


def _marker_colorings(
    excerpt: Excerpt, markers: pd.DataFrame, rows: np.ndarray
) -> list[dict[str, Any]]:
    tenths = np.clip(np.round(10 * z_scores(excerpt, markers, rows)), -127, 127)
    tenths = np.nan_to_num(tenths, nan=_NO_SCORE).astype(np.int8)
    views = [f"{short(x, 16)}, " * (markers["view"].nunique() > 1) for x in markers["view"]]
    found = [
        {"name": f"{short(name)} ({view}z-score)", "tenths": b64encode(own.tobytes()).decode()}
        for name, view, own in zip(markers["feature"], views, tenths, strict=True)
    ]
    return sorted(found, key=lambda x: x["name"])


def _level(name: str, model: Any, labels: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    return {
        "name": name,
        "sizes": np.bincount(labels, minlength=model.n_clusters_).tolist(),
        "names": [short(x, 60) for x in model.cluster_names_] if has_names(model) else None,
        "clusters": labels[rows].tolist(),
        "colorings": [],
    }


def _own(model: Any, rows: np.ndarray) -> list[dict[str, Any]]:
    """The colourings that differ between the levels."""
    confidence = finding(model, "confidence_") if model.n_clusters_ > 1 else None
    own = [] if confidence is None else [pd.Series(confidence[rows]).round(2)]
    return [_coloring("confidence", values, True) for values in own]


def _coloring(name: str, values: pd.Series, is_number: bool) -> dict[str, Any]:
    if is_number:
        numbers = [None if np.isnan(x) else float(f"{x:.6g}") for x in values]
        return {"name": short(name), "values": numbers}
    codes, names = category_codes(values)
    return {
        "name": short(name),
        "values": [None if code < 0 else code for code in codes.tolist()],
        "categories": [short(value_name(value)) for value in names],
    }
