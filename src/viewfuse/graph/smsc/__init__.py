"""Symmetric multi-view clustering with automatic neighbour discovery."""

from viewfuse.graph.smsc.estimator import SMSC

__all__ = ["SMSC"]
