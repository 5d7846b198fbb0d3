"""SDSNE: stationary diffusion state neural estimation."""

from viewfuse.graph.sdsne.estimator import SDSNE

__all__ = ["SDSNE"]
