"""Reading and writing files. One module per format; nothing here imports a method."""

from viewfuse.io.read import read

__all__ = ["read"]
