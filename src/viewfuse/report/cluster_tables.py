"""The page's tables: a row for each cluster and for each level, doubtful and incomplete samples."""

from typing import Any

import numpy as np
import pandas as pd

from viewfuse.base.results import IN_CONFLICT, has_names
from viewfuse.preprocessing.covariates.encoding import value_name
from viewfuse.report.style import GLYPHS, cluster_colors, cluster_shapes
from viewfuse.study.answer import DISTINCTNESS
from viewfuse.study.fitted import (
    DISSOLVED,
    STABLE,
    cluster_sizes,
    finding,
    has_levels,
    level_sizes,
    stability_text,
)
from viewfuse.study.relations import Relation
from viewfuse.study.wording import listed, share_text, short
from viewfuse.views import Views

_MAX_MARKERS, _MAX_PATTERNS, _MAX_IDS = 4, 20, 30
_MAX_DOUBTFUL = 200


def cluster_rows(
    model: Any, markers: pd.DataFrame | None = None, known: Relation | None = None
) -> list[dict[str, Any]]:
    """Each cluster's facts. A key is there only if the method has that fact."""
    sizes = cluster_sizes(model)
    table = pd.DataFrame({"size": sizes, "share": sizes / sizes.sum()})
    if has_names(model):
        table["name"] = model.cluster_names_
    table["color"] = cluster_colors(len(sizes))
    table["shape"] = [GLYPHS[shape] for shape in cluster_shapes(np.arange(len(sizes)))]
    if len(sizes) > 1 and (stability := finding(model, "stability_")) is not None:
        table["stability"] = [stability_text(x) for x in stability]
        grades = [stability >= STABLE, stability >= DISSOLVED, stability < DISSOLVED]
        table["grade"] = np.select(grades, ["stable", "shifts", "dissolves"], "")
    if len(sizes) > 1 and has_levels(model):
        table["border"] = [DISTINCTNESS[value] for value in model.distinct_[: len(sizes)]]
    if len(sizes) > 1 and (confidence := finding(model, "confidence_")) is not None:
        table["confidence"] = pd.Series(confidence).groupby(model.labels_).median()
    if markers is not None and len(markers):
        first = markers.groupby("cluster").head(_MAX_MARKERS)
        # The table names the view already, and a view of texts is called as their column.
        pairs = zip(first["feature"], first["view"], strict=True)
        first = first.assign(feature=[name.removeprefix(f"{view}: ") for name, view in pairs])
        table["markers"] = [first[first["cluster"] == c].to_dict("records") for c in table.index]
    if known is not None:
        table["known"] = known.values.groupby(model.labels_).agg(_commonest)
    return table.to_dict("records")


def level_rows(model: Any) -> list[dict[str, Any]]:
    """Each level's clusters as (number, size), grouped by their cluster in the level before."""
    rows, parents = [], np.zeros(len(model.labels_), np.intp)
    for at, sizes in enumerate(level_sizes(model)):
        labels, parent = model.levels_[:, at], np.zeros(len(sizes), np.intp)
        parent[labels] = parents
        families = {
            int(p): [(int(c), int(sizes[c])) for c in np.flatnonzero(parent == p)]
            for p in np.unique(parent)
        }
        rows.append({"n_clusters": len(sizes), "families": families})
        parents = labels
    return rows


def doubtful_rows(model: Any, data: Views) -> list[dict[str, Any]]:
    """The outliers and the samples in conflict, as far as there are any, the worst first."""
    if not has_levels(model):
        return []
    kinds = {
        "Outliers": (model.outliers_, model.confidence_),
        "Conflicts": (model.conflict_ > IN_CONFLICT, -model.conflict_),
    }
    found, called = [], model.cluster_names_
    for name, (flags, rank) in kinds.items():
        if count := int(flags.sum()):
            rows = np.flatnonzero(flags)[np.argsort(rank[flags], kind="stable")[:_MAX_DOUBTFUL]]
            names = [short(called[cluster]) for cluster in model.labels_[rows]]
            samples = list(zip(shown_ids(data, rows), names, strict=True))
            found.append({"name": name, "size": count, "samples": samples, "rows": rows})
    return found


def shown_ids(data: Views, rows: np.ndarray) -> list[str]:
    return [("" if data.has_ids else "row ") + short(name, 120) for name in data.sample_ids[rows]]


def lacking_rows(data: Views) -> list[dict[str, Any]]:
    """The commonest sets of views that samples lack, each with its count and first IDs."""
    observed = data.observed
    rows = np.flatnonzero(~observed.all(axis=1))
    if not rows.size:
        return []
    groups = pd.DataFrame(observed[rows]).groupby(list(range(observed.shape[1]))).indices
    found = []
    for members in sorted(groups.values(), key=len, reverse=True)[:_MAX_PATTERNS]:
        absent = np.flatnonzero(~observed[rows[members[0]]])
        ids = [short(name, 60) for name in data.sample_ids[rows[members[:_MAX_IDS]]]]
        found.append(
            {
                "views": listed(short(data.names[v]) for v in absent),
                "count": len(members),
                "ids": ", ".join(ids + ["…"] * (len(members) > _MAX_IDS)),
            }
        )
    return found


def _commonest(values: pd.Series) -> str:
    shares = values.value_counts(normalize=True)
    if not shares.any():
        return "–"
    return f"{short(value_name(shares.index[0]))} ({share_text(shares.iloc[0])})"
