"""The ways to scale a view, and the one that suits each kind."""

from typing import Literal, NamedTuple


class Recipe(NamedTuple):
    """Steps in order: change each cell, centre and weight the columns, scale the rows.

    With ``rows="unit"`` every row gets length 1; with ``"mean"`` the rows get a mean squared length
    of 1. Either way neither a view's width nor its unit decides its influence.
    """

    cells: Literal["sqrt", "log", "log_ratio"] | None = None
    center: bool = False
    columns: Literal["std", "idf"] | None = None
    rows: Literal["unit", "mean"] | None = None


RECIPES = {
    # Plain recipes, as the papers use them.
    "none": Recipe(),
    "zscore": Recipe(center=True, columns="std"),
    "unit": Recipe(rows="unit"),
    # The recipes that "auto" chooses from.
    "standard": Recipe(center=True, columns="std", rows="unit"),
    "center": Recipe(center=True, rows="unit"),
    "sqrt": Recipe("sqrt", center=True, rows="unit"),
    "tfidf": Recipe("log", center=True, columns="idf", rows="unit"),
    "log_ratio": Recipe("log_ratio", center=True, rows="unit"),
}

RECIPE_OF_KIND = {
    "continuous": "standard",
    "components": "center",
    "histogram": "sqrt",
    "counts": "log_ratio",
    "sparse": "tfidf",
    "binary": "center",
    "graph": "center",
}
