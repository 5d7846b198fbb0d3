"""The flat pieces in which a tissue is drawn: its sections, or slabs of a thick one."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial import KDTree

from viewfuse.errors import warn
from viewfuse.study.wording import short
from viewfuse.views.positions import SECTION, TissueImage

_MAX_PIECES = 100
# A volume is cut along z into slabs of this share of its width, or into this many thicker ones.
_SLAB, _MAX_SLABS = 0.05, 9
_ASPECTS = 0.25, 1.4
# A dot's radius, as a share of the distance to its fourth neighbour, at which spots nearly touch.
_RADIUS, _MAX_RADIUS = 0.45, 0.03
# Smaller dots let an image show between them.
_OVER_IMAGE = 0.8
# Around the samples lies this share of the frame's width.
_MARGIN = 0.04
# The pixels across the image of one piece, and across the images of all as a square.
_PIXELS, _ALL_PIXELS = 1400, 2200


class Piece(NamedTuple):
    """Some `rows` of the positions, at `xy` in a frame of width 1 and height `aspect`.

    As in the `image`, which fills the frame, y points down.
    """

    title: str
    rows: np.ndarray
    xy: np.ndarray
    aspect: float
    radius: float
    image: Image.Image | None


def pieces(
    positions: pd.DataFrame, images: Mapping[str | None, TissueImage]
) -> tuple[list[Piece], int]:
    """The first pieces, in true proportions within frames of one shape, and the number of all."""
    cuts = list(_cuts(positions.reset_index(drop=True).dropna()))
    shown, found = cuts[:_MAX_PIECES], []
    spans = np.array([high - low for *_, (low, high) in shown]).reshape(-1, 2)
    spans = np.maximum(spans, 1e-12)
    aspect = float(np.clip(np.median(spans[:, 1] / spans[:, 0]), *_ASPECTS)) if shown else 1.0
    frame = np.array([1, aspect])
    n_pixels = min(_PIXELS, int(_ALL_PIXELS / math.sqrt(aspect * len(shown) or 1)))
    for (section, title, part, (low, high)), span in zip(shown, spans, strict=True):
        width = np.max(span / (frame - 2 * _MARGIN))
        corner = (low + high - width * frame) / 2
        xy = (part[["x", "y"]].to_numpy() - corner) / width
        apart = KDTree(xy).query(xy[:: 1 + len(xy) // 500], [5])[0]
        radius = float(np.clip(_RADIUS * np.median(apart), 0.001, _MAX_RADIUS))
        radius *= _OVER_IMAGE if section in images else 1
        box = np.r_[corner, corner + width * frame]
        image = _cropped(images[section], box, n_pixels) if section in images else None
        found.append(Piece(title, part.index.to_numpy(), xy, aspect, radius, image))
    return found, len(cuts)


def n_columns(found: list[Piece]) -> int:
    """How many stand side by side, so that together they are about square."""
    if len(found) <= 3 and found[0].aspect > 0.6:
        return len(found)
    return min(len(found), round(math.sqrt(len(found) * found[0].aspect)) or 1, 6)


def _cuts(positions: pd.DataFrame) -> Iterator[tuple[str | None, str, pd.DataFrame, np.ndarray]]:
    """The section, title and samples of each piece, and the corners of its section."""
    sections = positions.groupby(SECTION) if SECTION in positions else [(None, positions)]
    # Section 2 comes before section 10.
    for name, section in sorted(sections, key=lambda x: (len(str(x[0])), str(x[0]))):
        key, title = (None, "") if name is None else (str(name), short(name))
        corners = section[["x", "y"]].agg(["min", "max"]).to_numpy()
        depth = np.ptp(section["z"]) if "z" in section else 0
        count = math.ceil(min(depth / (_SLAB * np.ptp(corners, axis=0).max() or 1), _MAX_SLABS))
        if count <= 1:
            yield key, title, section, corners
            continue
        is_stack = section["z"].nunique() <= _MAX_SLABS
        slabs = section["z"] if is_stack else pd.cut(section["z"], count, labels=False)
        digits = 2 - math.floor(math.log10(depth))
        for _, slab in section.groupby(slabs):
            ends = dict.fromkeys(f"{z:g}" for z in slab["z"].agg(["min", "max"]).round(digits))
            yield key, f"{title}{', ' * bool(title)}z {' to '.join(ends)}", slab, corners


def _cropped(image: TissueImage, box: np.ndarray, width: int) -> Image.Image | None:
    """The part of the image under a box of positions, which is white beyond the image's edges."""
    left, top, right, bottom = box * image.scale
    try:
        with Image.open(image.path) as file:
            whole = file.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        warn(f"The image {str(image.path)!r} cannot be read, and is not drawn: {error}")
        return None
    # Twice the wanted size is sampled and then averaged, which keeps fine detail from flickering.
    width = int(np.clip(right - left, 8, width))
    size = 2 * width, 2 * math.ceil(width * (box[3] - box[1]) / (box[2] - box[0]))
    # A pixel's number is that of its middle.
    extent = [x + 0.5 for x in (left, top, right, bottom)]
    return whole.transform(
        size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR, fillcolor="white"
    ).reduce(2)
