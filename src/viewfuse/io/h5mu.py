"""MuData's .h5mu files."""

from pathlib import Path

from viewfuse.errors import examples
from viewfuse.io.contents import Contents
from viewfuse.io.feature_types import keep_selected
from viewfuse.io.h5ad import cell_view, labels_from_obs, load_checked, matrices_of, pick_layer
from viewfuse.io.options import ReadOptions, for_view, spelled


def read_h5mu(path: Path, options: ReadOptions) -> Contents:
    """Read a view for each modality, with its own cells in its own order, and labels from `obs`."""
    data = load_checked(path, "mudata", "read_h5mu")
    notes: list[str] = []
    views = []
    for name in keep_selected(list(data.mod), list(data.mod), path, options, notes):
        matrices = matrices_of(data.mod[name], path)
        layer = for_view(options.layer, name) or "X"
        values, features = pick_layer(matrices, layer, f"Modality {name!r} of {path}")
        views.append(cell_view(name, values, features, data.mod[name].obs_names, path))
        if others := [key for key in matrices if key != layer]:
            notes.append(
                f"{path.name}: read {layer!r} of {name!r} and set aside {examples(others, 12)}. "
                f"To read one of those: {spelled('layer', 'NAME')}."
            )
    columns = dict(data.obs.items())
    for name, modality in data.mod.items():
        for key, column in modality.obs.items():
            columns.setdefault(f"{name}:{key}", column)
    return Contents(views, labels_from_obs(columns, path, options, notes), notes)
