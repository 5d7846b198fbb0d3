"""SMVSC, FPMVS, OMSC, AIMC and AWMVC, as in Tables 2 and 3 of MAGIC's paper."""

from collections.abc import Callable
from itertools import product
from typing import Any

from protocols import Protocol

_SETS = ("BBC", "Wikipedia", "Reuters", "100Leaves", "Cora-4view", "Wiki_fea")
_MAGIC_PENALTIES = (0.01, 1, 10, 100, 1000)
_OMSC_PENALTIES = (1, 0.1, 0.01, 0.001)


def _by_set(*figures: Any) -> dict[str, Any]:
    return dict(zip(_SETS, figures, strict=True))


def _grid(
    multiples: tuple[int, ...], penalties: tuple[float, ...], **fixed: Any
) -> Callable[[str, int], list[dict[str, Any]]]:
    """Every pair of a number of anchors for each cluster and a penalty."""
    return lambda dataset, k: [
        {"n_anchors": multiple * k, "penalty": penalty, **fixed}
        for multiple, penalty in product(multiples, penalties)
    ]


PROTOCOLS = {
    "SMVSC": Protocol(
        grid=_grid((1, 2, 3), (1,)),
        kmeans_runs=50,
        noted=_by_set(36.93, 32.18, 49.58, 35.94, 53.29, 32.73),
    ),
    "SMVSC-MMA": Protocol(
        method="SMVSC",
        grid=_grid((1,), _MAGIC_PENALTIES, anchors="max-mahalanobis"),
        kmeans_runs=50,
    ),
    # The control that Table 3 lacks: all that SMVSC-MMA changes, except the anchors.
    "SMVSC-orthogonal": Protocol(
        method="SMVSC",
        grid=_grid((1,), _MAGIC_PENALTIES, updates="exact", max_iter=50, tol=0),
        kmeans_runs=50,
    ),
    # The ranges are those of five orders of the rows and the stored one. On these two sets the
    # first iteration lacks rank, so the SVD library has as much say as the order has.
    "FPMVS": Protocol(
        grid=lambda dataset, k: [{}],
        kmeans_runs=50,
        noted=_by_set(32.26, 31.89, (33.5, 48.2), 33.19, (39.5, 56.2), 31.51),
    ),
    "OMSC": Protocol(
        grid=_grid((1, 2, 3), _OMSC_PENALTIES),
        noted=_by_set(35.91, 37.95, 49.17, 36.38, 51.77, 37.12),
    ),
    "OMSC(K)": Protocol(
        method="OMSC",
        grid=_grid((1,), _OMSC_PENALTIES),
        noted=_by_set(32.41, 37.95, (34.0, 47.8), 34.31, (38.0, 54.2), 34.86),
    ),
    "OMSC(K)-MMA": Protocol(
        method="OMSC",
        grid=_grid((1,), _OMSC_PENALTIES, anchors="max-mahalanobis-transposed"),
        noted=_by_set(35.91, 30.30, 42.42, 34.94, 29.36, 34.23),
    ),
    "AIMC": Protocol(
        grid=lambda dataset, k: [{}],
        noted=_by_set(27.59, 56.28, 42.17, 32.88, 30.17, 54.95),
    ),
    "AIMC-MMA": Protocol(
        method="AIMC",
        grid=lambda dataset, k: [{"anchors": "max-mahalanobis"}],
        noted=_by_set(28.91, 56.71, 41.83, 33.25, 30.91, 54.33),
    ),
    "AWMVC": Protocol(
        grid=lambda dataset, k: [{}],
        kmeans_runs=50,
        noted=_by_set(64.96, 23.95, 44.25, 69.19, 35.56, 21.70),
    ),
}
