"""Methods that work on a graph of the samples."""
