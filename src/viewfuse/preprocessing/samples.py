"""Views that carry their samples' covariates and niches through any selection of rows."""

import numpy as np

from viewfuse.views import Views


class Samples(Views):
    """Views with encoded `covariates` and, in a tissue, with `niches` and `patches`."""

    def __init__(
        self,
        data: Views,
        covariates: np.ndarray,
        niches: np.ndarray | None = None,
        patches: np.ndarray | None = None,
    ) -> None:
        vars(self).update(vars(data))
        self.covariates, self.patches = covariates, patches
        self.niches = covariates[:, :0] if niches is None else niches

    def take(self, rows: np.ndarray, *, load: bool = False) -> "Samples":
        part, patches = super().take(rows, load=load), self.patches
        patches = None if patches is None else patches[rows]
        return Samples(part, self.covariates[rows], self.niches[rows], patches)


def covariates_of(data: Views) -> np.ndarray:
    """A row for each sample, which is empty if the samples carry no covariates."""
    return data.covariates if isinstance(data, Samples) else np.empty((len(data), 0))


def niches_of(data: Views) -> np.ndarray:
    """A row for each sample, which is empty outside a tissue."""
    return data.niches if isinstance(data, Samples) else np.empty((len(data), 0))


def patches_of(data: Views) -> np.ndarray | None:
    """For the samples of a fit of domains, a number that those with much the same niche share."""
    return data.patches if isinstance(data, Samples) else None
