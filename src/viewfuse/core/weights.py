"""View weights that follow from how well each view is explained."""

import numpy as np


def inverse_residual_weights(residuals: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The γ that minimises ``Σ γ_v² residuals_v`` subject to ``Σ shares_v γ_v = 1``.

    With shares of 1 this is the usual γ ∝ 1/residual. With shares proportional to the numbers of
    samples that have each view, γ is inverse to the residual *per sample*, so that a view gains
    nothing from having fewer rows to explain.
    """
    costs = residuals / shares
    # Views that are explained exactly share all the weight.
    inverse = costs.min() / costs if costs.all() else 1.0 * (costs == 0)
    return inverse / (inverse @ shares)
