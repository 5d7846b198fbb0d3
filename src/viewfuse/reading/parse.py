"""Stage 1: turn the files into raw tables and matrices, loaded or streamed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from viewfuse import progress
from viewfuse.errors import InputError, errors_for_one_view, examples
from viewfuse.reading.cohort import with_facts_apart, with_samples_joined
from viewfuse.reading.formats import AMONG_10X, READ_RUNS, function, suffix_of
from viewfuse.reading.formats.fcs import stack_events
from viewfuse.reading.found import Found, Part
from viewfuse.reading.layout.edge_lists import graph_of
from viewfuse.reading.layout.fitted_layout import FittedLayout
from viewfuse.reading.layout.known_labels import LabelRequest
from viewfuse.reading.layout.long_tables import pivot_long
from viewfuse.reading.listing import distinct_names, files_in, is_spatial, spatial_files
from viewfuse.reading.media_folders import read_folder
from viewfuse.reading.opening import (
    can_stream,
    holds_tables,
    name_of,
    open_stored,
    read_arrays,
    read_parts,
)
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.reading.parts import Contents, RawMatrix
from viewfuse.reading.when_to_stream import reason_to_stream
from viewfuse.tables.vocabulary import ANNOTATION, lists_edges
from viewfuse.views.embedding import FILE_NAME, IMAGE

# That a smaller file, such as a list of labels, is loaded and not streamed surprises no one.
_LARGE_BYTES = 100 * 2**20


def parse(
    paths: Sequence[Path],
    options: ReadOptions,
    request: LabelRequest,
    stream: bool | str | None,
    fit: FittedLayout,
) -> Found:
    """Read files and folders, apart from the file of labels."""
    options = options if request.is_among_data else replace(options, label_column=None)
    # The files of 10x triplets, as a wildcard lists them, stand for their folder.
    may_be_10x = len(paths) > 2 and any(suffix_of(path) == ".mtx" for path in paths)
    if may_be_10x and (runs := function(AMONG_10X)(paths)) is not None:
        paths = [paths[0].parent]
        options = replace(options, select=[*runs, *(options.select or ())])
    found, media = Found(on_workers=stream == "dask"), fit.request(options)
    files: list[Path] = []
    expected = FILE_NAME in fit.id_columns or bool(media.fitted)
    for path in paths:
        skipped, embeds = None if request.is_among_data else request.file, media.takes(IMAGE, None)
        listing = files_in(path, skipped, options.select, embeds=embeds, expected=expected)
        found, files = found.noting(listing.note).alerting(listing.alert), files + listing.files
        for medium, samples in listing.media.items():
            name = path.resolve().name + (f"_{medium}s" if len(listing.media) > 1 else "")
            found += read_folder(path, name, medium, samples, media)
    has_media = bool(found.parts)
    # A run's table of positions is read with its counts.
    beside = {x for file in files for x in spatial_files(file) if x != file}
    files = [file for file in files if file not in beside]
    names = distinct_names(files)
    if stream is None and (reason := reason_to_stream(files, options)):
        found, stream = found.alerting(reason), True
    if stream and not any(map(can_stream, files)):
        raise InputError(
            f"{examples(files or paths)} cannot be streamed. Save the views as .npy, HDF5, Zarr, "
            "Parquet, .h5ad or .h5mu, not gzipped, or load them into memory."
        )

    contents = _read_files(names, paths, options, stream, has_media=has_media)
    counts = Counter(part.name for some in (found, *contents.values()) for part in some.parts)
    for file, name in names.items():
        parts = [
            replace(part, name=f"{name}_{part.name}")
            if counts[part.name] > 1 and part.name != name
            else part
            for part in contents[file].parts
        ]
        came_along = file not in paths or len(parts) > 1
        unasked = frozenset(part.name for part in parts if came_along)
        found += _with_graphs(replace(contents[file], parts=tuple(parts), unasked=unasked))
    stacked = stack_events(list(found.parts)) if len(files) > 1 else found.parts
    found = replace(found, parts=tuple(with_samples_joined(stacked, [v.name for v in fit.views])))
    found = with_facts_apart(found, options)

    sources = Counter(part.source for part in found.parts)
    separate = (part.name for part in found.parts if len(found.parts) > 1 == sources[part.source])
    # The reader of a lone file of arrays, or of spatial runs, has applied `select` itself.
    selectable = has_media or (
        not all(map(is_spatial, files)) and (len(files) > 1 or holds_tables(files[0]))
    )
    return replace(
        found,
        separate=frozenset(separate),
        names=tuple(part.name for part in found.parts) if selectable else None,
    )


def _read_files(
    names: dict[Path, str],
    given: Sequence[Path],
    options: ReadOptions,
    stream: bool | str | None,
    *,
    has_media: bool,
) -> dict[Path, Found]:
    contents = {}
    with progress.stage("Reading", len(names)) as advance:
        if runs := [file for file in names if is_spatial(file)]:
            names = {file: name for file, name in names.items() if file not in runs}
            settings = replace(options, select=None) if names or has_media else options
            contents = dict.fromkeys(runs, Found())
            sections = function(READ_RUNS)(runs, settings)
            contents[runs[0]] = _adding(Found(), sections, str(runs[0]), settings)
        # Tables come first: if one has the label column, the other files need not have it.
        for file in sorted(names, key=lambda file: not holds_tables(file)):
            # `select` reaches into a file of arrays only if that is the only file.
            alone = len(names) + len(runs) + has_media == 1 or holds_tables(file)
            settings = options if alone else replace(options, select=None)
            try:
                with errors_for_one_view(names[file] if len(names) > 1 else None):
                    contents[file] = _read_file(file, names[file], settings, stream)
            except InputError:
                if (
                    file in given
                    or not options.select
                    or {name_of(file), file.name} & {*options.select}
                ):
                    raise
                note = f"Set aside {file}, which is not selected and cannot be read."
                contents[file] = Found(notes=(note,))
            if options.label_column and _has_column(contents[file], options.label_column):
                options = replace(options, label_column=None)
            advance()
    return contents


def _has_column(found: Found, name: str) -> bool:
    in_facts = any(name in facts for _, facts in found.all_facts)
    return in_facts or any(table.find(name) is not None for table in found.tables)


def _read_file(path: Path, name: str, options: ReadOptions, stream: bool | str | None) -> Found:
    found = Found(on_workers=stream == "dask")
    opened = open_stored(path, name, options) if stream else None
    if stream and opened is None:
        told = f"{path.name} cannot be streamed, and was loaded into memory."
        is_large = path.is_file() and path.stat().st_size > _LARGE_BYTES
        found = found.alerting(told) if is_large else found.noting(told)
    if not holds_tables(path):
        contents = opened or read_arrays(path, options)
        views = [replace(m, name=name) if m.name == name_of(path) else m for m in contents.views]
        return _adding(found, replace(contents, views=views), str(path), options)
    notes: list[str] = []
    for part in read_parts(path, name, options, notes) if opened is None else [opened]:
        if isinstance(part, RawMatrix):
            found = _adding(found, Contents([part]), str(path), options)
        elif not ANNOTATION.fullmatch(part.name) and (wide := pivot_long(part, options)):
            found = _adding(found, wide, part.source, options)
        else:
            found += Found((part,))
    return found.noting(*notes)


def _adding(found: Found, contents: Contents, source: str, options: ReadOptions) -> Found:
    return found + Found(
        tuple(_settled(matrix, options, found) for matrix in contents.views),
        stored_labels=() if contents.labels is None else ((source, contents.labels),),
        facts=() if contents.facts is None else ((source, contents.facts),),
        positions=() if contents.positions is None else ((source, contents.positions),),
        images=tuple(contents.images.items()),
        notes=tuple(contents.notes),
    )


def _settled(matrix: RawMatrix, options: ReadOptions, found: Found) -> Part:
    """A view if the format, the user or its being a graph shows where the samples are."""
    given = None if matrix.settled else for_view(options.samples_in, matrix.name)
    if matrix.settled or given:
        return found.view_of(matrix.turned() if given == "columns" else matrix)
    n_rows, n_columns = matrix.values.shape
    if n_rows == n_columns and (view := found.view_of(matrix)).kind == "graph":
        return view
    return matrix


def _with_graphs(found: Found) -> Found:
    edges = [table for table in found.tables if lists_edges(table.names)]
    found = found.noting(*(f"{table.source} was read as the edges of a graph." for table in edges))
    found = found.replacing({table: graph_of(table) for table in edges})
    return replace(found, edge_lists=frozenset(table.name for table in edges))
