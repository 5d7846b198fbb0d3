"""Single-view methods on the views side by side: what a multi-view method has to beat."""

from viewfuse.baseline.kmeans import JoinedKMeans
from viewfuse.baseline.spectral import JoinedSpectral

__all__ = ["JoinedKMeans", "JoinedSpectral"]
