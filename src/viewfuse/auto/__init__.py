"""AutoCluster: the default method, one module per stage."""

from viewfuse.auto.estimator import AutoCluster

__all__ = ["AutoCluster"]
