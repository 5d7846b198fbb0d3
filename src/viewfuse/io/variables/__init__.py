"""Work out which of a file's variables are views, labels and masks, from their structure."""

from viewfuse.io.variables.bag import Unusable
from viewfuse.io.variables.infer import infer_layout

__all__ = ["Unusable", "infer_layout"]
