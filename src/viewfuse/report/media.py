"""The samples' own texts and pictures: in contact sheets, and under the pointer on a map."""

import io
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from matplotlib.axes import Axes
from PIL import Image, ImageOps

from viewfuse.base.results import clustered_samples
from viewfuse.base.settings import check_number
from viewfuse.blocks import map_blocks
from viewfuse.errors import InputError
from viewfuse.report.style import ABSENT, axes, name_rows
from viewfuse.study.labelling import as_model
from viewfuse.study.profiles import describe_clusters
from viewfuse.study.wording import first_words
from viewfuse.study.words import texts_of
from viewfuse.views import Views
from viewfuse.views.embedding import IMAGE
from viewfuse.views.pictures import DAMAGE, open_picture

# These bounds keep a page below 10 MB, whatever its pictures and texts are like.
_MAX_THUMBNAILS, _THUMBNAIL_BYTES = 2000, 1200
_MAX_TEXT_COLUMNS, _TEXT_LENGTH, _TEXT_BYTES = 2, 240, 500
# The sides and qualities that are tried in turn, until a thumbnail is small enough.
_THUMBNAILS = (88, 60), (80, 35), (60, 30), (36, 20)
# The side of a picture in a figure, and the gap around it, in pixels.
_TILE, _GAP = 128, 4
_MAX_SHEET_ROWS = 100
_UNREADABLE = (*DAMAGE, Image.DecompressionBombError)


def pictures_of(data: Views) -> dict[str, np.ndarray]:
    """The paths of each view of pictures, with "" for a sample that has none."""
    return {
        view.name: np.where(view.observed, view.content, "")
        for view in data.views
        if view.encoder and view.encoder.medium == IMAGE and view.content is not None
    }


def shown_texts(data: Views) -> list[np.ndarray]:
    """The columns of prose that a page quotes."""
    return [cells for view in data.views for cells in texts_of(view).values()][:_MAX_TEXT_COLUMNS]


def first_distinct(cells: np.ndarray, count: int) -> list[str]:
    return list(dict.fromkeys(filter(None, cells)))[:count]


def typical_texts(columns: Sequence[np.ndarray], rows: np.ndarray, count: int) -> list[str]:
    """The openings of the first different texts in these rows."""
    found = (text for cells in columns for text in first_distinct(cells[rows], count))
    return [first_words(text, _TEXT_LENGTH) for text in found]


def hover_contents(part: Views) -> dict[str, Any]:
    """For the script: the texts and pictures of the samples on the maps, by their places."""
    columns = shown_texts(part)
    texts = [[_fitted(text, _TEXT_BYTES // len(columns)) for text in cells] for cells in columns]
    paths = next(iter(pictures_of(part).values()), np.full(len(part), ""))
    present = np.flatnonzero(paths != "")
    chosen = np.random.default_rng(0).permutation(present)[:_MAX_THUMBNAILS]
    found = zip(chosen.tolist(), thumbnails(paths[chosen]), strict=True)
    pictures = {at: source for at, source in found if source}
    return {"texts": texts, "pictures": pictures, "n_unpictured": len(present) - len(pictures)}


def _fitted(text: str, n_bytes: int) -> str:
    """In the script's data, a character of most scripts takes six bytes."""
    text = first_words(text, _TEXT_LENGTH)
    while len(htmlsafe_json_dumps(text)) > n_bytes:
        text = first_words(text, 4 * len(text) // 5)
    return text


def thumbnails(paths: Sequence[str] | np.ndarray) -> list[str]:
    """Small pictures as data URLs, with "" for one that can no longer be opened."""

    def thumbnail(path: str) -> str:
        with suppress(*_UNREADABLE):
            return _thumbnail(Path(path).resolve(), Path(path).stat().st_mtime_ns)
        return ""

    return map_blocks(thumbnail, list(paths))


@lru_cache(2 * _MAX_THUMBNAILS)
def _thumbnail(path: Path, _changed: int) -> str:
    """The levels and the maps of a page show many of the same pictures."""
    image = open_picture(path, _THUMBNAILS[0][0])
    for side, quality in _THUMBNAILS:
        image.thumbnail((side, side))
        image.save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
        if file.tell() <= _THUMBNAIL_BYTES:
            break
    return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"


def plot_pictures(
    model: Any, data: Any, *, view: str | None = None, n_pictures: int = 8, ax: Axes | None = None
) -> Axes:
    """A contact sheet: a row for each of the first 100 clusters, with its most typical pictures.

    The most typical is on the left. A picture that can no longer be opened is grey.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or labels as in `viewfuse.markers`
    data : what the model was fitted on, or what the labels belong to
        It must have been read with ``embed=True``.
    view : str, optional
        By default the first view of pictures.
    n_pictures : int, default=8
        For each cluster, up to 50.
    ax : Axes, optional
    """
    check_number("n_pictures", n_pictures, low=1, integer=True)
    model, data = clustered_samples(*as_model(model, data))
    if not (views := pictures_of(data)):
        raise InputError("The data has no pictures. Read them with viewfuse.read(..., embed=True).")
    if view is not None and view not in views:
        raise InputError(f"No view {view!r} has pictures. Choose from: {', '.join(views)}.")
    paths, ranked = views[view or next(iter(views))], describe_clusters(model, data, None).ranked
    sheet = [first_distinct(paths[rows], n_pictures) for rows in ranked[:_MAX_SHEET_ROWS]]
    return draw_pictures(axes(ax), sheet, model.cluster_names_)


def draw_pictures(ax: Axes, sheet: Sequence[Sequence[str]], names: Sequence[str]) -> Axes:
    """`sheet` has the paths of each cluster."""
    step, width = _TILE + 2 * _GAP, max(1, *map(len, sheet))
    whole = Image.new("RGB", (step * width, step * len(sheet)), "white")
    for row, paths in enumerate(sheet):
        for column, tile in enumerate(map_blocks(_tile, list(paths))):
            whole.paste(tile, (step * column + _GAP, step * row + _GAP))
    ax.imshow(whole, extent=(0, width, len(sheet) - 0.5, -0.5), interpolation="none")
    name_rows(ax, names[: len(sheet)])
    ax.set(xticks=[], ylabel="Cluster")
    ax.spines[:].set_visible(False)
    return ax


def _tile(path: str) -> Image.Image:
    with suppress(*_UNREADABLE):
        return ImageOps.pad(open_picture(path, _TILE), (_TILE, _TILE), color="white")
    return Image.new("RGB", (_TILE, _TILE), ABSENT)
