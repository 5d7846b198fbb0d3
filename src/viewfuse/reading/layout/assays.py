"""Which matrices of a single-cell file are the views, and which column of `obs` the labels.

Such files keep several assays in one matrix, and more matrices beside it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.blocks.storage import Picked
from viewfuse.blocks.stored import Stored
from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.reading.formats.array_values import bytes_to_load, compact_rows
from viewfuse.reading.layout.droplets import call_cells
from viewfuse.reading.layout.libraries import Library, stack_libraries
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.reading.parts import Contents, RawMatrix
from viewfuse.tables.controls import Assay, assays_in, measured
from viewfuse.tables.labels import label_among
from viewfuse.tables.obs import facts_in_obs


class Layer(NamedTuple):
    """A matrix with a row per cell, and the names and types of its columns if it has any.

    `read` gives an array, a sparse matrix, a data frame or `OnDisk`, and is called only for views.
    """

    read: Callable[[], Any]
    features: pd.Index | None = None
    types: pd.Series | None = None


class Annotated(NamedTuple):
    """An AnnData. `layers` has `X`, `raw` and the entries of `layers`, `obsm` and `obsp`."""

    obs: pd.DataFrame
    layers: dict[str, Layer]
    positions: pd.DataFrame | None = None


def infer_libraries(
    title: str, libraries: Mapping[str, Library], path: Path, options: ReadOptions
) -> Contents:
    """A view for each selected assay of 10x libraries. That of a lone one is called `title`."""
    contents, parts, wholes = Contents([]), {}, {}
    if len(libraries) == 1:
        ((name, only),) = libraries.items()
        matrices = [(RawMatrix(title, None, only.values, only.barcodes, only.names), only.types)]
        if options._fitted:  # the model may have been adjusted for its samples
            contents.facts = pd.DataFrame({"sample": name or title}, only.barcodes.to_numpy())
    else:
        matrices, contents.facts, contents.notes = stack_libraries(libraries, path)
    for m, types in matrices:
        whole = _cell_matrix(m.name, m.values, m.row_names, m.column_names, path)
        for name, assay in assays_in(m.name, m.column_names, types, options._fitted).items():
            parts[name], wholes[name] = assay, whole
    chosen = _keep_selected(list(parts), parts, path, options, contents.notes)
    contents.views = [_part(wholes[name], name, parts[name]) for name in chosen]
    return contents


def infer_anndata(data: Annotated, path: Path, options: ReadOptions) -> Contents:
    """`X` or a layer, with a view for each feature type, and labels from `obs`."""
    layers, main = dict(data.layers), for_view(options.layer, path.stem) or "X"
    parts: dict[str, Assay] = {}
    if main != "X" or "X" in layers:
        layer = _pick_layer(data, main, str(path))
        parts = assays_in(path.stem, layer.features, layer.types, options._fitted)
        if main not in (options.select or ()):
            del layers[main]
    for name in parts:
        if for_view(options.layer, name) not in (None, main):
            raise InputError(
                f"{path}: {name!r} is part of one matrix, so it cannot have a layer of its own. "
                "Give one for the whole file, with ",
                Option("layer", "NAME"),
                ".",
            )
    contents, obs = Contents([]), data.obs
    if data.positions is not None and "spatial" not in (options.select or ()):
        layers.pop("spatial", None)
    chosen = _keep_selected([*(layers | parts)], parts, path, options, contents.notes)
    sources = {name: main if name in parts else name for name in chosen}
    wholes = {
        key: _read_layer(key, data.layers[key], data, path, contents)
        for key in dict.fromkeys(sources.values())
    }
    if main in wholes and data.layers[main].features is not None:
        cells = call_cells(wholes[main].values, obs.index, data.layers[main].types, path.name)
        if cells is not None:
            obs, wholes = obs.iloc[cells], {key: _rows(m, cells) for key, m in wholes.items()}
    contents.views = [_part(wholes[key], name, parts.get(name)) for name, key in sources.items()]
    contents.facts, contents.positions = facts_in_obs(obs, {}), data.positions
    contents.labels = _labels_in_obs(dict(obs.items()), path, options, contents.notes)
    return contents


def infer_mudata(
    obs: pd.DataFrame, modalities: Mapping[str, Annotated], path: Path, options: ReadOptions
) -> Contents:
    """A view for each modality, with its own cells in its own order, and labels from `obs`."""
    contents = Contents([], facts=facts_in_obs(obs, {n: m.obs for n, m in modalities.items()}))
    parts, owners, wholes = {}, {}, {}
    for name, data in modalities.items():
        layer = data.layers.get(for_view(options.layer, name) or "X")
        about = (layer.features, layer.types) if layer else (None, None)
        for part, assay in assays_in(name, *about, options._fitted, by_type=False).items():
            parts[part], owners[part] = assay, name
    for part in _keep_selected(list(parts), parts, path, options, contents.notes):
        name = owners[part]
        data, key = modalities[name], for_view(options.layer, name) or "X"
        layer = _pick_layer(data, key, f"Modality {name!r} of {path}")
        wholes[part] = _read_layer(name, layer, data, path, contents), layer.types
        if others := [other for other in data.layers if other != key]:
            contents.notes.append(
                Message(
                    f"{path.name}: read {key!r} of {name!r} and set aside {examples(others, 12)}. "
                    "To read one of those: ",
                    Option("layer", "NAME", name),
                    ".",
                )
            )
    empty = _empty_droplets(wholes, path)
    for part, (whole, _) in wholes.items():
        if len(empty):
            whole = _rows(whole, np.flatnonzero(~pd.Index(whole.row_names).isin(empty)))
        contents.views.append(_part(whole, part, parts[part]))
    columns = dict(obs.items())
    for name, modality in modalities.items():
        for key, column in modality.obs.items():
            columns.setdefault(f"{name}:{key}", column)
    if len(empty):
        columns = {key: column[~column.index.isin(empty)] for key, column in columns.items()}
    contents.labels = _labels_in_obs(columns, path, options, contents.notes)
    return contents


def _empty_droplets(modalities: Mapping[str, tuple[RawMatrix, Any]], path: Path) -> pd.Index:
    """The barcodes without a cell, by the RNA or else by the modality with the most features."""
    counted = [pair for pair in modalities.values() if pair[0].column_names is not None]
    if not counted:
        return pd.Index([])
    matrix, types = max(
        counted, key=lambda pair: (pair[0].name.lower() in ("rna", "gex"), pair[0].values.shape[1])
    )
    cells = call_cells(matrix.values, matrix.row_names, types, path.name)
    return pd.Index([]) if cells is None else pd.Index(matrix.row_names).delete(cells)


def _pick_layer(data: Annotated, key: str, title: str) -> Layer:
    if key not in data.layers:
        raise InputError(
            f"{title} has no matrix {key!r}. Name one with ",
            Option("layer", "NAME"),
            f", from: {examples(data.layers, 30) or 'nothing'}.",
        )
    return data.layers[key]


def _read_layer(
    name: str, layer: Layer, data: Annotated, path: Path, contents: Contents
) -> RawMatrix:
    """Read a layer, and add to `contents` the bytes that it leaves on disk."""
    values = layer.read()
    contents.n_bytes += bytes_to_load(values)
    return _cell_matrix(name, values, data.obs.index, layer.features, path)


def _cell_matrix(name: str, values: Any, cells: Any, features: Any, path: Path) -> RawMatrix:
    if features is not None and values.shape != (len(cells), len(features)):
        raise InputError(
            f"{name!r} of {path} has the shape {values.shape}, but the file lists {len(cells):,} "
            f"cells and {len(features):,} features. Save or download it again."
        )
    if not isinstance(values, pd.DataFrame):
        values = compact_rows(values, f"{name!r} of {path}")
    return RawMatrix(name, str(path), values, cells, features)


def _rows(matrix: RawMatrix, cells: np.ndarray) -> RawMatrix:
    values = matrix.values
    if isinstance(values, Stored):
        values = Picked(values, cells, np.unique(np.searchsorted(cells, values.edges)))
    else:
        values = values.iloc[cells] if isinstance(values, pd.DataFrame) else values[cells]
    return replace(matrix, values=values, row_names=matrix.row_names[cells])


def _part(whole: RawMatrix, name: str, assay: Assay | None) -> RawMatrix:
    if assay is None or (columns := assay.columns) is None:
        return replace(whole, name=name)
    values, names = whole.values[:, columns], np.asarray(whole.column_names)[columns]
    # Picking columns leaves a dense array in column order.
    values = np.ascontiguousarray(values) if isinstance(values, np.ndarray) else values
    return replace(whole, name=name, values=values, column_names=names)


def _keep_selected(
    available: Sequence[str],
    assays: dict[str, Assay],
    path: Path,
    options: ReadOptions,
    notes: list[str],
) -> list[str]:
    """The names to read as views. The others are noted."""
    chosen = list(dict.fromkeys(options.select or measured(assays)))
    if unknown := [name for name in chosen if name not in available]:
        raise InputError(
            f"{path} has no {examples(unknown)}. Choose from: {examples(available, 30)}."
        )
    if rest := [name for name in available if name not in chosen]:
        has_controls = any(assays[name].is_control for name in rest if name in assays)
        reason = "Tags, guides and controls are no assays. " if has_controls else ""
        notes.append(
            Message(
                f"{path.name}: set aside {examples(rest, 12)}. {reason}To choose the views: ",
                Option("select", "NAME"),
                ".",
            )
        )
    if not chosen:
        raise InputError(
            f"{path} has no main matrix. Name its views with ",
            Option("select", "NAME"),
            f", from: {examples(available, 30) or 'nothing'}.",
        )
    return chosen


def _labels_in_obs(
    columns: dict[str, pd.Series], path: Path, options: ReadOptions, notes: list[str]
) -> pd.Series | None:
    """The column that the user named, or else the only one that is named like known classes."""
    choice = options.label_column
    if choice == "none":
        return None
    if choice is not None:
        found = [name for name in columns if choice in (name, name.partition(":")[2])]
        if not found:
            raise InputError(
                f"{path} has no column {choice!r} in obs. "
                f"Choose from: {examples(columns, 30) or 'nothing'}."
            )
        return columns[choice if choice in found else found[0]].astype(object)

    usual, groupings = label_among(columns)
    option = Option("label_column", "NAME")
    if usual is not None:
        notes.append(
            f"{path.name}: obs column {usual!r} holds the known classes. "
            + Message("To change that: ", option, ", or 'none'.")
        )
        return columns[usual].astype(object)
    if groupings:
        notes.append(
            f"{path.name}: no labels were taken from obs. To score against one of "
            + Message(f"{examples(groupings, 12)}: ", option, ".")
        )
    return None
