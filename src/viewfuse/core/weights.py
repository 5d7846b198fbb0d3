"""View weights that follow from how well each view is explained."""

import numpy as np


def inverse_residual_weights(residuals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The γ that minimises ``Σ γ_v² residuals_v``, for views that `counts` samples have.

    The constraint is that γ averages 1/V over the observed rows of all V views. With no view
    missing, that is ``Σ γ_v = 1``. Otherwise it makes γ inverse to the residual *per sample*, so
    that a view gains nothing from having fewer rows to explain.
    """
    per_sample = np.maximum(residuals, 0) / counts
    # Views that are explained exactly share all the weight.
    inverse = per_sample.min() / per_sample if per_sample.all() else 1.0 * (per_sample == 0)
    return inverse * counts.mean() / (inverse @ counts)
