"""Handwritten digits in three views. The images ship with scikit-learn."""

from itertools import product

import numpy as np
from sklearn import datasets

from viewfuse.views import View, Views, make_view

_SIDE = 8
# A pixel with this share of the most ink is inside the stroke.
_FULL_STOP = 0.5
_DIRECTIONS = ("right", "down-right", "down", "down-left", "left", "up-left", "up", "up-right")
_QUARTERS = ("top left", "top right", "bottom left", "bottom right")


def load_digits() -> Views:
    """Load 1,797 handwritten digits of 8 × 8 pixels, with labels. Nothing is downloaded.

    The views are computed from the images: "pixels" is the ink in each cell, "edges" says how
    much the ink rises in each of eight directions in each quarter of the image, and "outline" is
    the distance from each side to the first ink. The images are by E. Alpaydin and C. Kaynak
    (UCI Machine Learning Repository).

    Examples
    --------
    >>> load_digits().names
    ['pixels', 'edges', 'outline']
    """
    digits = datasets.load_digits()
    images = digits.images / 16
    return Views([_pixels(images), _edges(images), _outline(images)], labels=digits.target)


def _pixels(images: np.ndarray) -> View:
    names = [f"row {i} column {j}" for i, j in product(range(1, _SIDE + 1), repeat=2)]
    return make_view("pixels", images.reshape(len(images), -1), feature_names=names)


def _edges(images: np.ndarray) -> View:
    down, right = np.gradient(np.pad(images, ((0, 0), (1, 1), (1, 1))), axis=(1, 2))
    gradient = (right + 1j * down)[:, 1:-1, 1:-1, None]
    step = 2 * np.pi / len(_DIRECTIONS)
    # Each gradient is shared between the two nearest directions, so small turns change little.
    turn = np.angle(gradient * np.exp(-1j * step * np.arange(len(_DIRECTIONS))))
    votes = np.abs(gradient) * np.maximum(1 - np.abs(turn) / step, 0)
    half = _SIDE // 2
    sums = votes.reshape(len(images), 2, half, 2, half, -1).sum(axis=(2, 4))
    names = [f"{quarter}: {direction}" for quarter, direction in product(_QUARTERS, _DIRECTIONS)]
    return make_view("edges", sums.reshape(len(images), -1), feature_names=names)


def _outline(images: np.ndarray) -> View:
    columns = images.transpose(0, 2, 1)
    sides = {
        "left of row": images,
        "right of row": images[:, :, ::-1],
        "top of column": columns,
        "bottom of column": columns[:, :, ::-1],
    }
    # Faint ink stops only part of the way, which gives distances finer than a pixel.
    stopped = [np.maximum.accumulate(lines, axis=2) / _FULL_STOP for lines in sides.values()]
    gaps = [np.maximum(1 - share, 0).sum(axis=2) for share in stopped]
    names = [f"gap at {side} {i}" for side, i in product(sides, range(1, _SIDE + 1))]
    return make_view("outline", np.hstack(gaps), feature_names=names)
