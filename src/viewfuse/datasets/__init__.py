"""Data to try the methods on: public benchmarks, handwritten digits and planted clusters."""

from viewfuse.datasets.digits import load_digits
from viewfuse.datasets.planted import make_planted, make_tissue
from viewfuse.datasets.public import load

__all__ = ["load", "load_digits", "make_planted", "make_tissue"]
