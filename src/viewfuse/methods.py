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
}


def find_method(name: str) -> Method:
    """Look a method up by its command-line name or its class name, in any letter case."""
    for key, method in METHODS.items():
        if name.lower() in (key, method.class_name.lower()):
            return method
    raise InputError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
