"""The file of cluster names: the one that a result suggests, and the one that comes back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.base.results import has_names, in_cluster
from viewfuse.errors import InputError, examples, warn
from viewfuse.preprocessing.covariates.encoding import value_name
from viewfuse.reading.cluster_names import Named, read_cluster_names
from viewfuse.store.folders import CLUSTER_NAMES
from viewfuse.study.fitted import cluster_sizes
from viewfuse.study.relations import Relation
from viewfuse.study.scores import unknown_labels
from viewfuse.tables.notation import is_number
from viewfuse.tables.vocabulary import names_labels
from viewfuse.views import Views

_ANSWERS = ("true", "false", "yes", "no")
# With no more labels than this for each cluster, a test may miss even a perfect link.
_FEW_PER_CLUSTER = 3
# Up to this share of a cluster may be strays from its labelled neighbours.
_MIN_LABELLED = 0.1


def naming_column(model: Any, data: Views, related: Sequence[Relation]) -> pd.Series | None:
    """What suggests names for the samples that are in a cluster, if anything does.

    That is the known labels, or else the column of the metadata that is most like labels.
    """
    if data.labels is not None and not pd.isna(data.labels).all():
        return pd.Series(data.labels[in_cluster(model)], dtype=object, name="the known labels")
    signs = [_signs_of_labels(relation, model.n_clusters_) for relation in related]
    if not any(signs):
        return None
    best = related[int(np.argmax(signs))]
    header, values = best.name, best.values.astype(object)
    # A code or a yes says nothing without its column.
    names = {
        x: f"{header} {text}" if is_number(text) or text.lower() in _ANSWERS else text
        for x in values.dropna().unique()
        for text in [value_name(x)]
    }
    return values.map(names).rename(f"the column {header!r}")


def _signs_of_labels(column: Relation, n_clusters: int) -> int:
    """How many of these it has: a strong link, a header such as "subtype", and mostly blanks."""
    n_known = int(column.values.notna().sum())
    is_unlinked = column.verdict not in ("strong", "moderate")
    if column.is_number or column.is_technical or column.is_follow_up or not n_known:
        return 0
    if is_unlinked and n_known > _FEW_PER_CLUSTER * n_clusters:
        return 0
    is_headed = names_labels(column.name, "annotation")
    is_partial = 2 * n_known < len(column.values)
    return (column.verdict == "strong") + is_headed + is_partial


def names_table(model: Any, naming: pd.Series | None) -> pd.DataFrame:
    """The table of ``cluster_names.csv``. A label is suggested if most labelled members have it."""
    sizes = cluster_sizes(model)
    table = pd.DataFrame({"cluster": np.arange(len(sizes)), "name": "", "n_samples": sizes})
    if naming is not None:
        known = (naming.notna() & ~naming.isin(unknown_labels(naming))).to_numpy()
        members = naming[known].groupby(model.labels_[in_cluster(model)][known])
        counts = {cluster: values.value_counts() for cluster, values in members}
        rows = {
            cluster: (value_name(found.index[0]), found.iloc[0] / found.sum(), found.sum())
            for cluster, found in counts.items()
        }
        table[["commonest_label", "share", "n_labelled"]] = pd.DataFrame(
            [rows.get(cluster, ("", np.nan, 0)) for cluster in table["cluster"]]
        )
        # Where most samples have a label, a cluster with hardly any is of a kind that has none.
        is_covered = (table["n_labelled"] >= _MIN_LABELLED * sizes) | (known.mean() <= 0.5)
        table["name"] = table["commonest_label"].where((table["share"] > 0.5) & is_covered, "")
    if has_names(model):
        table["name"] = model.cluster_names_
    return table.round({"share": 3})


def read_names(path: Path, model: Any) -> dict[int, str]:
    """The names that a file gives to the model's clusters, once it is sure to be meant for them."""
    rows, sizes = read_cluster_names(path), cluster_sizes(model)
    if misfit := _misfit(rows, sizes):
        levels = model.levels_[in_cluster(model)].T if hasattr(model, "levels_") else []
        fitting = [at for at, x in enumerate(levels) if not _misfit(rows, np.bincount(x))]
        way_out = f"Start from the {CLUSTER_NAMES} of a result that has these clusters."
        if fitting:
            way_out = f"It fits level_{fitting[0]}; to name that, say --level {fitting[0]}."
        raise InputError(f"{path} was made for other clusters: {misfit}. {way_out}")
    names: dict[int, str] = {}
    for row in rows:
        if row.name and names.setdefault(row.cluster, row.name) != row.name:
            raise InputError(
                f"{path}, line {row.line}: cluster {row.cluster} is named both "
                f"{names[row.cluster]!r} and {row.name!r}. Give each cluster one row."
            )
    if not names:
        raise InputError(f"{path} names no cluster. Fill in its column name.")
    if absent := sorted(set(range(len(sizes))) - {row.cluster for row in rows}):
        if all(row.size is None for row in rows):
            raise InputError(
                f"{path} has no row for the cluster(s) {examples(absent, 10)}, so it may be meant "
                "for another level. Check --level, or add those rows with a blank name."
            )
        warn(
            f"{path} has no row for the cluster(s) {examples(absent, 10)}, which stay as they are."
        )
    return names


def _misfit(rows: Sequence[Named], sizes: np.ndarray) -> str | None:
    """How the rows show that they describe other clusters than those of these sizes."""
    for row in rows:
        if row.cluster >= len(sizes):
            return f"it has a cluster {row.cluster}, and these go from 0 to {len(sizes) - 1}"
        if row.size not in (None, sizes[row.cluster]):
            return (
                f"its cluster {row.cluster} has {row.size:,} samples, and this one has "
                f"{sizes[row.cluster]:,}"
            )
    return None
