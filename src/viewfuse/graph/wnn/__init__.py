"""Weighted nearest neighbours."""

from viewfuse.graph.wnn.estimator import WNN

__all__ = ["WNN"]
