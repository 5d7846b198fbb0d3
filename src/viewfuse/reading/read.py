"""Open any supported files as one `Views`, in six stages that each have a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

from viewfuse.blocks.plans import current_client
from viewfuse.errors import OPTIONS_BY_VIEW, InputError, examples
from viewfuse.reading.classify import classify
from viewfuse.reading.embed import with_embeddings
from viewfuse.reading.found import Found
from viewfuse.reading.identify import identify
from viewfuse.reading.join import join_views
from viewfuse.reading.layout.fitted_layout import FittedLayout
from viewfuse.reading.layout.known_labels import LabelRequest
from viewfuse.reading.opening import name_of
from viewfuse.reading.options import ReadOptions
from viewfuse.reading.orient import orient
from viewfuse.reading.parse import parse
from viewfuse.reading.position_columns import located
from viewfuse.tables.column_kinds import counted
from viewfuse.views import View, Views
from viewfuse.views.declared_kinds import split_kinds


def read(
    *paths: str | os.PathLike[str],
    labels: Any = None,
    join: str = "union",
    kinds: Mapping[str, str] | None = None,
    stream: bool | str | None = None,
    embed: Any = None,
    device: str | None = None,
    **options: Any,
) -> Views:
    """Read files into views of the same samples.

    The layout of each file is inferred from its structure. Every guess is listed in the result's
    `notes` with the option that overrides it, and where two readings remain, reading stops.

    Parameters
    ----------
    *paths : str or path
        Text tables (CSV, TSV, TXT, also gzipped), workbooks, Parquet, R, NumPy, Matrix Market,
        MATLAB, HDF5, AnnData or MuData files, Zarr or 10x folders, or folders of such files.
    labels : path, array-like or Series, optional
        Known classes, for scoring only. A file holds one column, IDs and one column, or a table
        of metadata with `label_column`. By default, any labels that are stored with the views.
    join : {"union", "intersection"}, default="union"
        Whether to keep the samples that are in any view, or only those in every view.
    kinds : dict, optional
        Overrides the inferred kind of the named views or columns, for example
        ``{"cites": "graph", "postcode": "categorical"}``. See docs/tables.md.
    stream : bool or "dask", optional
        True leaves .npy, HDF5, Zarr, Parquet, .h5ad and .h5mu files on disk, to be read in chunks.
        "dask" has the workers of the current Dask client read and hold them. By default they are
        streamed if they would take over a third of the free memory. See docs/large-data.md.
    embed : bool, str or fitted model, or a dict of str by view name, optional
        Encodes folders of pictures or texts, and columns of prose or of paths to pictures. True
        takes the default encoders, and downloads them the first time. A name on the Hugging Face
        Hub or a folder takes another, and a fitted model its own. See docs/embed.md.
    device : str, optional
        A torch device for the encoders, such as "cuda".
    **options
        `select`, `label_column`, `samples_in`, `id_column`, `id_pattern`, `duplicates`, `header`,
        `separator`, `decimal`, `encoding`, `missing`, `prefixes`, `text_columns`, `mask`,
        `layer`, `positions` and `section`. They are the reading flags of
        ``viewfuse inspect --help``; see docs/tables.md.

    Returns
    -------
    Views

    Raises
    ------
    InputError
        If a file cannot be read, or can be read in two ways.
    """
    fit = FittedLayout()
    if hasattr(embed, "preprocessor_"):
        fit, embed = FittedLayout(embed.preprocessor_.schemas), None
    options |= {"embed": embed, "device": device}
    data = read_like(fit, *paths, labels=labels, join=join, kinds=kinds, stream=stream, **options)
    settings = ReadOptions(**options)
    return located(data, data.metadata, settings.positions, settings.section)[0]


def read_like(
    fit: FittedLayout,
    *paths: str | os.PathLike[str],
    labels: Any = None,
    join: str = "union",
    kinds: Mapping[str, str] | None = None,
    stream: bool | str | None = None,
    **options: Any,
) -> Views:
    """`read`, with what an earlier fit inferred in place of new guesses.

    Named columns of positions are left in the metadata, since a further file may hold the others.
    """
    _check_stream(stream)
    files, settings = _paths(paths), _settings(options, fit)
    request = LabelRequest.of(labels, files, settings.label_column)

    parsed = parse(files, settings, request, stream, fit)
    _, column_kinds = split_kinds(kinds, [part.name for part in parsed.parts])
    settings = replace(settings, _column_kinds={**fit.column_kinds, **column_kinds})
    identified = identify(parsed, settings, request, fit)
    oriented = orient(identified, settings)
    classified = classify(oriented, settings, fit)
    _check_names(settings, request, parsed, classified)
    # A column that is to be set aside may have left the views already, as their IDs or labels.
    headers = {name for table in parsed.tables for name in table.names or ()}
    gone = headers.intersection(column_kinds) - counted(column_kinds)
    gone |= {x.encoder.column or "" for x in classified.parts if isinstance(x, View) and x.encoder}
    kinds = {name: kind for name, kind in (kinds or {}).items() if name not in gone}
    return with_embeddings(join_views(classified, settings, join, kinds), fit.request(settings))


def _check_stream(stream: Any) -> None:
    """Refuse a value of `stream` that `read` cannot follow."""
    if not (stream is None or isinstance(stream, bool) or stream == "dask"):
        raise InputError(f"stream={stream!r} is not known. Choose from: None, True, False, 'dask'.")
    if stream == "dask" and current_client() is None:
        raise InputError("stream='dask' needs a cluster. Connect to one with distributed.Client.")


def _paths(paths: Sequence[Any]) -> list[Path]:
    if len(paths) == 1 and isinstance(paths[0], list | tuple):
        paths = paths[0]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("read takes the names of files or folders. For data in memory, use Views.")
    return [Path(path).expanduser() for path in paths]


def _settings(options: Mapping[str, Any], fit: FittedLayout) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions) if not option.name.startswith("_")]
    if unknown := set(options) - set(known):
        raise InputError(
            f"There is no option {examples(unknown)}. Choose from: {', '.join(known)}."
        )
    features = (view.feature_names for view in fit.views if view.feature_names is not None)
    return ReadOptions(**options, _fitted=frozenset(chain(*features)))


def _check_names(settings: ReadOptions, request: LabelRequest, *stages: Found) -> None:
    """An option for a misspelled view would otherwise do nothing, silently."""
    names = [part.name for found in stages for part in found.parts]
    names += [] if request.file is None else [name_of(request.file)]
    for option in OPTIONS_BY_VIEW:
        value = getattr(settings, option)
        if isinstance(value, Mapping) and (
            unknown := set(value) - {*names, *(settings.select or ())}
        ):
            raise InputError(
                f"{option} is given for {examples(unknown)}, but there is no such view. "
                f"Choose from: {', '.join(dict.fromkeys(names))}."
            )
