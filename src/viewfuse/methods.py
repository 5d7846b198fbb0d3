"""The list of clustering methods, readable without importing any of them."""

from importlib import import_module
from typing import Any, NamedTuple

from viewfuse.errors import InputError


class Method(NamedTuple):
    """Where an estimator lives, and one line on when to choose it."""

    class_name: str
    module: str
    summary: str

    def load(self) -> Any:
        """Import the estimator class."""
        return getattr(import_module(self.module), self.class_name)


METHODS = {
    "auto": Method(
        "AutoCluster",
        "viewfuse.auto",
        "The default. Chooses scaling, graph, view weights and the number of clusters itself.",
    ),
    "magic": Method(
        "MAGIC",
        "viewfuse.anchor.magic",
        "Fixed, maximally separated anchors. Linear in the samples: for the largest data.",
    ),
    "sdsne": Method(
        "SDSNE",
        "viewfuse.graph.sdsne",
        "Diffusion over neighbour graphs, shared between views. For groups of any shape.",
    ),
    "smvsc": Method(
        "SMVSC",
        "viewfuse.anchor.subspace",
        "Soft memberships in learned anchors that all views share. Linear in the samples.",
    ),
    "fpmvs": Method(
        "FPMVS",
        "viewfuse.anchor.subspace",
        "SMVSC with one anchor for each cluster and nothing to tune. Linear in the samples.",
    ),
    "omsc": Method(
        "OMSC",
        "viewfuse.anchor.subspace",
        "Anchor memberships and the partition, fitted together. Linear in the samples.",
    ),
    "aimc": Method(
        "AIMC",
        "viewfuse.anchor.subspace",
        "Weighted multi-view k-means with orthonormal centres. Linear in the samples.",
    ),
    "awmvc": Method(
        "AWMVC",
        "viewfuse.anchor.subspace",
        "Consensus of embeddings of three sizes, much like PCA. Linear in the samples.",
    ),
}


def find_method(name: str) -> Method:
    """Look a method up by its command-line name or its class name, in any letter case."""
    for key, method in METHODS.items():
        if name.lower() in (key, method.class_name.lower()):
            return method
    raise InputError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
