"""Write a fit's results into a MuData or AnnData, where scanpy and muon plot from.

The graph links each sample to at most 16 nearest in the weighted views side by side, with weights
by rank.
"""

import json
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse import __version__
from viewfuse.auto.sample_graph import SampleGraph, fused_coordinates, new_coordinates, sample_graph
from viewfuse.base import check_choice
from viewfuse.base.results import clustered, fitted_table, in_cluster
from viewfuse.errors import InputError, warn
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.store.csv_json import json_ready
from viewfuse.store.query import Query, match_samples

_GRAPHS = ("connectivities", "distances")


def annotate(
    data: Any,
    model: Any,
    *,
    key_added: str = "viewfuse",
    neighbors: str = "auto",
    X: Any = None,
    covariates: Any = None,
) -> None:
    """Add a fitted model's results to a MuData or an AnnData, in place, matched by sample ID.

    Parameters
    ----------
    data : MuData or AnnData
        Samples that were not in the fit are placed by `predict` and `transform`, and marked in
        ``obs[key_added + "_mapped"]``. Where that is not possible they get missing values, with a
        warning. If the model was fitted on as many samples without IDs, rows are matched by
        position.
    model : a fitted viewfuse estimator
    key_added : str, default="viewfuse"
        The clusters go to ``obs[key_added]``, the embedding to ``obsm["X_" + key_added]``, the
        settings and view weights to ``uns[key_added]``, and each sample's confidence, if the
        method has one, to ``obs[key_added + "_confidence"]``. The clusters' names end in ``_name``,
        and AutoCluster's levels and flags in ``_level_0``, …, ``_outlier`` and ``_conflict``.
    neighbors : {"auto", "replace", "none"}, default="auto"
        AutoCluster's fused neighbour graph is stored for scanpy's ``neighbors_key=key_added``.
        With "auto" it is also made scanpy's default graph unless `data` has another, and with
        "replace" in any case. With "none" no graph is built. In a MuData, the default graph is
        for ``muon.tl.umap``, which needs a copy of the embedding in the largest modality, as
        ``obsm["X_" + key_added + "_joint"]``.
    X, covariates : optional
        The samples' views as the fit had them, and their covariates: by default `data` and its
        ``obs``. New samples need them, and so does the graph of a fit on more than `max_samples`
        samples. If `data` does not hold them, that graph is built from `embedding_`, with a
        warning.
    """
    if not all(hasattr(data, slot) for slot in ("obs_names", "obsm", "uns")):
        raise InputError(f"annotate takes a MuData or an AnnData first, not {type(data).__name__}.")
    if not hasattr(model, "sample_ids_"):
        raise InputError("annotate needs a fitted viewfuse estimator. Call fit first.")
    # HDF5 reads a slash as a folder, and MuData a colon as the name of a modality.
    if not isinstance(key_added, str) or not re.fullmatch(r"[^\W_][\w .+-]*", key_added):
        raise InputError(f"key_added={key_added!r} cannot be stored. Use letters, digits and _.")
    check_choice("neighbors", neighbors, ["auto", "replace", "none"])
    if neighbors == "replace" and not hasattr(model, "levels_"):
        raise InputError(
            f"This {type(model).__name__} has no fused graph. Fit an AutoCluster, or run "
            f'scanpy.pp.neighbors(data, use_rep="X_{key_added}") after annotate.'
        )

    if covariates is None and model.preprocessor_.removed_names:
        covariates = data.obs
    rows, query = match_samples(data.obs_names, model, data if X is None else X, covariates)
    table, embedding, graph = fitted_table(model), _take(model.embedding_, rows), None
    if neighbors != "none" and hasattr(model, "levels_"):
        graph = _graph(data, model, X, covariates, rows, query)
    if query is not None:
        embedding[query.rows] = query.embedding
        # The new samples' results follow those of the fit, in one table.
        rows[query.rows] = len(table) + np.arange(len(query.rows))
        flags = dict.fromkeys(query.table.columns.difference(table.columns), False)
        parts = table.assign(**flags, mapped=False), query.table.assign(mapped=True)
        table = pd.concat(parts)

    if key_added in data.uns:
        _remove_earlier(data, key_added)
    for name, values in table.items():
        column = key_added if name == "cluster" else f"{key_added}_{name}"
        if name == "name":
            labels = np.where(rows >= 0, table["cluster"].to_numpy()[rows], NO_CLUSTER)
            data.obs[column] = pd.Categorical.from_codes(labels, _texts(model.cluster_names_))
        else:
            take = {"f": _take, "b": _flags}.get(values.dtype.kind, _categories)
            data.obs[column] = take(values.to_numpy(), rows)
        # Colours that scanpy chose for an earlier clustering may be too few for this one.
        data.uns.pop(f"{column}_colors", None)
    data.obsm[f"X_{key_added}"] = embedding
    data.uns[key_added] = {
        "method": type(model).__name__,
        "version": __version__,
        # As JSON, because None, tuples and mixed lists do not survive HDF5.
        "parameters": json.dumps(json_ready(model.get_params())),
        "view_names": np.array(model.view_names_, dtype=object),
        "view_weights": np.array(model.view_weights_),
    }
    if graph is not None:
        data.uns[key_added] |= _write_graph(data, graph, key_added, prefix=f"{key_added}_")
        is_taken = "neighbors" in data.uns or any(name in data.obsp for name in _GRAPHS)
        if neighbors == "replace" or not is_taken:
            data.uns["neighbors"] = _write_graph(data, graph, key_added, prefix="")
            if hasattr(data, "mod"):
                data.uns["neighbors"]["params"] |= _params_for_muon(data, key_added)


def _graph(
    data: Any, model: Any, X: Any, covariates: Any, rows: np.ndarray, query: Query | None
) -> SampleGraph | None:
    """The graph of the container's samples that are in a cluster, whether fitted or new."""
    has_data = in_cluster(model)
    is_fitted = (rows >= 0) & has_data[rows]
    among_clustered = np.cumsum(has_data)[rows[is_fitted]] - 1
    places, parts, model = [np.flatnonzero(is_fitted)], [], clustered(model)
    if query is not None:
        is_placed = query.table["cluster"].to_numpy() != NO_CLUSTER
        places.append(query.rows[is_placed])
    if len(linked := np.concatenate(places)) < 2:
        return None
    try:
        if is_fitted.any():
            parts = [
                fused_coordinates(model, data if X is None else X, covariates, among_clustered)
            ]
        if query is not None and is_placed.any():
            parts.append(new_coordinates(*query.cohort))
    except InputError as error:
        if X is not None:
            raise
        warn(
            "The neighbour graph was built from the embedding, which shows little within a "
            "cluster. For the fused graph, give annotate the data of the fit as X=, and any "
            f"covariates=. The container would not do: {error}"
        )
        parts = [np.asarray(model.embedding_[among_clustered])]
        parts += [] if query is None else [query.embedding[is_placed]]
    present = np.bincount(linked, minlength=len(rows)) > 0
    return sample_graph(np.vstack(parts)[np.argsort(linked)], present, model.neighbor_search)


def _write_graph(data: Any, graph: SampleGraph, key: str, *, prefix: str) -> dict[str, Any]:
    """Store the graph in ``obsp``, and return the entry of ``uns`` by which scanpy finds it."""
    for name in _GRAPHS:
        data.obsp[prefix + name] = sparse.csr_matrix(getattr(graph, name), copy=True)
    return {f"{name}_key": prefix + name for name in _GRAPHS} | {
        # scanpy counts a sample among its own neighbours, and lays out by `use_rep` the parts of a
        # graph that no link joins.
        "params": {
            "n_neighbors": graph.n_neighbors + 1,
            "method": "viewfuse",
            "metric": "euclidean",
            "use_rep": f"X_{key}",
        }
    }


def _params_for_muon(data: Any, key: str) -> dict[str, Any]:
    """muon looks for the coordinates behind a graph in the modalities, never in the MuData."""
    name = max(data.mod, key=lambda name: data.mod[name].n_obs)
    rows = data.obs_names.get_indexer(data.mod[name].obs_names)
    data.mod[name].obsm[f"X_{key}_joint"] = np.nan_to_num(data.obsm[f"X_{key}"][rows])
    # -1 is how muon stores "all components".
    return {"use_rep": {name: f"X_{key}_joint"}, "n_pcs": {name: -1}}


def _remove_earlier(data: Any, key: str) -> None:
    """Remove what an earlier call wrote under this key and the present one may not replace."""
    ours = re.compile(re.escape(key) + r"_(name|mapped|confidence|level_\d|outlier|conflict)")
    for column in [name for name in data.obs if ours.fullmatch(str(name))]:
        del data.obs[column]
    pairs = [(data.obsp.pop(f"{key}_{name}", None), data.obsp.get(name)) for name in _GRAPHS]
    # The default graph is ours only as long as it equals the one under our key.
    if all(sparse.issparse(a) and sparse.issparse(b) and (a != b).nnz == 0 for a, b in pairs):
        data.uns.pop("neighbors", None)
        for modality in getattr(data, "mod", {}).values():
            modality.obsm.pop(f"X_{key}_joint", None)
        for name in _GRAPHS:
            del data.obsp[name]


def _categories(values: np.ndarray, rows: np.ndarray) -> pd.Categorical:
    """Labels as the categories that scanpy colours by."""
    clusters, codes = np.unique(values, return_inverse=True)
    return pd.Categorical.from_codes(np.where(rows >= 0, codes[rows], -1), _texts(clusters))


def _texts(values: Any) -> pd.Index:
    # anndata cannot write the string type that pandas 3 would infer.
    return pd.Index([str(value) for value in values], dtype=object)


def _flags(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """False for a sample without a result, so that the column can serve as a mask."""
    return values[rows] & (rows >= 0)


def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = values[rows].astype(np.result_type(values.dtype, np.float32), copy=False)
    taken[rows < 0] = np.nan
    return taken
