"""The One2Multi graph autoencoder."""

from viewfuse.graph.o2mac.estimator import O2MAC

__all__ = ["O2MAC"]
