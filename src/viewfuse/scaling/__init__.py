"""Bring views of any kind and unit onto a common footing."""

from viewfuse.scaling.recipes import RECIPES
from viewfuse.scaling.scaler import Scaler, fit_scaler

__all__ = ["RECIPES", "Scaler", "fit_scaler"]
