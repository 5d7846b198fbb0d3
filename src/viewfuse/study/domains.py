"""What the domains of a tissue are made of, and which of them touch."""

import re
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.preprocessing.tissue.adjacency import Layout
from viewfuse.tables.text import is_category
from viewfuse.views import Views

# What columns of cell types are called. Other categories, such as a donor, make up no domain.
_CELL_TYPE = re.compile(r"cell.?(type|class|label)|(sub|pheno)type|subclass|lineage", re.IGNORECASE)


def are_domains(model: Any) -> bool:
    """Whether the samples' positions shaped the clusters."""
    return model.preprocessor_.tissue is not None


def patch_size(model: Any) -> int:
    """How many samples count as one in a test, since they are neighbours."""
    tissue = model.preprocessor_.tissue if hasattr(model, "preprocessor_") else None
    return 1 if tissue is None else tissue.patch_size


def category_features(data: Views) -> dict[str, pd.Series]:
    """The columns of categories that are features of the views, with NaN for a missing cell."""
    cells = {
        how.header: np.where(view.observed, how.cells(view.text[how.header]), "")
        for view in data.views
        for how in view.encoding
        if view.text is not None and not how.is_prose and how.ranks is None
    }
    return {name: pd.Series(x, dtype=object).mask(x == "") for name, x in cells.items()}


def cell_types(data: Views, metadata: pd.DataFrame | None) -> dict[str, pd.Series]:
    """The `category_features`, and the categories of the metadata that are named as cell types."""
    facts = {} if metadata is None else {str(name): x for name, x in metadata.items()}
    named = {name: x for name, x in facts.items() if _CELL_TYPE.search(name)}
    found = {name: x for name, x in named.items() if x.dtype.kind != "f" and is_category(x)}
    return {name: x for name, x in (category_features(data) | found).items() if x.nunique() > 1}


def contacts(labels: np.ndarray, layout: Layout) -> np.ndarray:
    """For each two clusters, the number of pairs of neighbours with one sample in each."""
    links, labels, width = layout.links.tocoo(), labels[layout.order], int(labels.max()) + 1
    cells = labels[links.row].astype(np.intp) * width + labels[links.col]
    counts = np.bincount(cells, minlength=width**2).reshape(width, width)
    np.fill_diagonal(counts, 0)
    return counts


def border_shares(counts: np.ndarray) -> pd.DataFrame:
    """From `contacts`, the share of each column's border that it has with each row."""
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    return pd.DataFrame(shares).mask(np.eye(len(counts), dtype=bool))
