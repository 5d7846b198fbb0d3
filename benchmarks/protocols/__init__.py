"""How each paper arrived at its figures. One module per group of methods holds `PROTOCOLS`.

Where our figure is over 3 points from a `noted` one, chance is the usual cause. The references of
SDSNE-km and CGD have only random k-means starts, and lack our start from Ward's clusters;
SMSC's is met if k-means++ seeds the runs. RCAGL, LMVSC and O2MAC vary that
much with the seed, and WNN's reference on 3Sources with the seed of its randomised PCA. On Cora the
subspace methods' start lacks rank, and our exact steps leave the undetermined directions out.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Protocol:
    """A paper's search for its best figure, which uses the true labels.

    Attributes
    ----------
    grid : function of the data set's name and its number of classes
        The keyword arguments of `as_published` to try.
    kmeans_runs : int
        How many k-means runs on `embedding_` the best is picked from; 0 to take `labels_`.
    noted : ACC in per cent by data set, or a range, from an independent trial of the same recipe
    method : the estimator's class name, if it is not the protocol's own name
    """

    grid: Callable[[str, int], list[dict[str, Any]]]
    kmeans_runs: int = 0
    noted: Mapping[str, float | tuple[float, float]] = field(default_factory=dict)
    method: str | None = None
