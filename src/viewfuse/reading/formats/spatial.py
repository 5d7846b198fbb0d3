"""The output of Visium, Xenium and MERSCOPE: counts, beside a table of where each spot or cell is.

A *run* is one section. Archives put a sample's name before the name of each file, or after it.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples, warn
from viewfuse.reading.formats.cell_ranger import (
    asked_for,
    by_sample,
    entries_in,
    find_libraries,
    load_library,
)
from viewfuse.reading.formats.text.dialect import read_text
from viewfuse.reading.layout.assays import infer_libraries
from viewfuse.reading.layout.features import to_matrix
from viewfuse.reading.layout.libraries import Library
from viewfuse.reading.opening import name_of, named_errors, read_tables
from viewfuse.reading.options import ReadOptions
from viewfuse.reading.parts import Contents
from viewfuse.tables.ids import choose_ids, with_ids
from viewfuse.tables.parsing import numbers_of
from viewfuse.tables.table import Table
from viewfuse.views.positions import SECTION, TissueImage

GENES = "Gene Expression"
_VISIUM_HEADER = (
    *("barcode", "in_tissue", "array_row", "array_col"),
    *("pxl_row_in_fullres", "pxl_col_in_fullres"),
)
_ID_HEADERS = ("barcode", "cell_id", "EntityID", "cell")
# Visium HD counts one section in bins of several sizes. 10x advises this one for a start.
_BINS = "square_008um"
_WITHIN = (".", "outs", _BINS, f"binned_outputs/{_BINS}", f"outs/binned_outputs/{_BINS}")
_INNER_FOLDER = re.compile("(binned_)?out(put)?s$|square_")


class _Maker(NamedTuple):
    """Patterns for the names of a run's two files, and the headers of x and y."""

    places: str
    counts: str
    axes: tuple[str, str]


_VISIUM = _Maker(
    r"(.*)tissue_positions(?:_list)?(.*)\.(?:csv|parquet)",
    r"(.*)(?:filtered|raw)_feature_bc_matrix([^.]*)(?:\.h5)?",
    ("pxl_col_in_fullres", "pxl_row_in_fullres"),
)
_XENIUM = _Maker(
    r"(.*)cells()\.(?:csv|parquet)",
    r"(.*)cell_feature_matrix()(?:\.h5)?",
    ("x_centroid", "y_centroid"),
)
_MERSCOPE = _Maker(
    r"(.*)cell_metadata(.*)\.csv", r"(.*)cell_by_gene(.*)\.csv", ("center_x", "center_y")
)
_MAKERS = (_VISIUM, _XENIUM, _MERSCOPE)


class Run(NamedTuple):
    """A section: the files of its `counts` in a `folder`, and its table of `places`.

    `sample` is what an archive has added to the names of the files, or else empty.
    """

    folder: Path
    sample: str
    maker: _Maker
    counts: Sequence[Path]
    places: Path

    @property
    def files(self) -> list[Path]:
        return [*self.counts, self.places]

    def name(self, n_parts: int = 1) -> str:
        """The end of its path, less the folders that every run has."""
        own = [x for x in self.folder.resolve().parts if not _INNER_FOLDER.match(x)]
        return "_".join([*filter(None, [*own, self.sample])][-n_parts:])


def runs_in(path: Path) -> list[Run]:
    """The run whose folder or counts these are, or else the runs in its folders."""
    if beside := [r for r in _runs_at(path.parent) if path in _forms_of(r, path.parent)]:
        return [beside[0]._replace(counts=_files_of(path))]
    return _runs_of(path) or [run for x in entries_in(path) if x.is_dir() for run in _runs_of(x)]


def _runs_of(folder: Path) -> list[Run]:
    runs = next(filter(None, (_runs_at(folder / inner) for inner in _WITHIN)), [])
    # Beside the instrument's own files, others are the same cells again, as Cellpose segments them.
    return [run for run in runs if not run.sample] or runs


def _forms_of(run: Run, folder: Path) -> list[Path]:
    """The run's matrix in all its forms: raw or filtered, as a file or a folder."""
    forms = by_sample(entries_in(folder), run.maker.counts).values()
    return next((x for x in forms if {run.counts[0], run.counts[0].parent} & {*x}), [])


def _runs_at(folder: Path) -> list[Run]:
    entries = entries_in(folder)
    for maker in _MAKERS:
        tables = by_sample([*entries, *entries_in(folder / "spatial")], maker.places)
        places = {sample: forms[0] for sample, forms in tables.items()}
        if not places or (maker is _MERSCOPE and not _has_centers(next(iter(places.values())))):
            continue
        # The first form that can be read counts, and "filtered" sorts before "raw".
        counts = {
            sample: files
            for sample, forms in by_sample(entries, maker.counts).items()
            if (files := next(filter(None, map(_files_of, forms)), None))
        }
        counts = counts or (find_libraries(folder) if maker is _VISIUM else {})
        if len(counts) == len(places) == 1:  # 10x's downloads name the sample in only one of them
            places = dict(zip(counts, places.values(), strict=True))
        if runs := [Run(folder, k, maker, counts[k], places[k]) for k in counts if k in places]:
            return runs
    return []


def _has_centers(table: Path) -> bool:
    """Other tools call their files as the MERSCOPE does, but have other columns."""
    with named_errors(table):
        return "center_x" in read_text(table, size=4096).lower()


def _files_of(matrix: Path) -> Sequence[Path]:
    return next(iter(find_libraries(matrix).values()), []) if matrix.is_dir() else [matrix]


def read_runs(paths: Sequence[Path], options: ReadOptions) -> Contents:
    """The spots or cells of all runs in these places, with their positions and images."""
    found = [run for path in paths for run in runs_in(path)]
    # Each experiment of a MERSCOPE has a "region_0".
    n_uses = Counter(run.name() for run in found)
    runs = {run.name(1 if n_uses[run.name()] == 1 else 2): run for run in found}
    if len(runs) < len(found):
        raise InputError(
            f"Two of the runs {examples((run.name() for run in found), 12)} have the same name. "
            "Give each section once, in a folder with a name of its own."
        )
    notes = [note for path in paths for note in _set_aside(path, found)]
    chosen, options = asked_for({name: run.counts for name, run in runs.items()}, options)
    libraries, places = {}, {}
    for name in chosen:
        libraries[name], places[name] = _load(runs[name], options, notes)
    path = paths[0]
    title = GENES if any(run.places.is_relative_to(path) for run in found) else name_of(path)
    contents = infer_libraries(title, libraries, path, options)
    contents.notes += notes
    images = {name: image for name in chosen if (image := _image(runs[name].places))}
    if len(chosen) == 1:
        ((name, contents.positions),) = places.items()
        contents.images = {None: images[name]} if images else {}
        return contents
    if contents.facts is None or contents.facts["sample"].nunique() < len(chosen):
        raise InputError(
            f"The sections {examples(chosen, 12)} share too few features. Cluster each on its own."
        )
    named = (x.add_prefix(f"{k}_", axis=0).assign(**{SECTION: k}) for k, x in places.items())
    contents.positions = pd.concat(named)
    contents.images.update(images.items())
    return contents


def _set_aside(path: Path, runs: Sequence[Run]) -> list[str]:
    """Notes on what else a folder holds. A matrix that is of no run gets a warning."""
    used = {x for run in runs for file in run.files for x in (file, *file.parents)}
    used.update(x for run in runs for x in _forms_of(run, path))
    others = [entry for entry in entries_in(path) if entry not in used]
    counts = "|".join([*(maker.counts for maker in _MAKERS), r".*\.mtx"])
    lone = [
        entry.name
        for entry in others
        for x in (entry, *entry.glob("*"), *entry.glob("outs/*"))
        if re.fullmatch(counts, x.name.removesuffix(".gz"))
    ]
    if lone:
        warn(
            f"{path}: set aside {examples(dict.fromkeys(lone))}, for want of their positions or as "
            "a second count of the same cells. To read one, give it on its own."
        )
    notes = [f"{path}: set aside {examples((x.name for x in others), 8)}."] if others else []
    if any(_BINS in x.places.relative_to(path).parts for x in runs if path in x.places.parents):
        notes.append(f"{path}: read the bins of 8 µm. For another size, give its folder.")
    return notes


def _load(run: Run, options: ReadOptions, notes: list[str]) -> tuple[Library, pd.DataFrame]:
    """The counts and the places of what lies on the tissue."""
    with named_errors(run.counts[0]):
        is_table = run.maker is _MERSCOPE
        library = _cell_by_gene(run.counts[0], options) if is_table else load_library(run.counts)
    places = _places(run, options)
    if not (is_listed := library.barcodes.isin(places.index)).any():
        raise InputError(
            f"{run.places} has no ID in common with {run.counts[0]}: {examples(places.index)} "
            f"against {examples(library.barcodes)}. Use the files of one run, as it wrote them."
        )
    if not is_listed.all():
        warn(f"{run.places} lacks {np.sum(~is_listed):,} of the samples of {run.counts[0].name}.")
    is_off = library.barcodes.isin(places.index[places.pop("in_tissue") == 0])
    if is_off.any():
        if any("filtered_feature" in part for part in run.counts[0].parts[-2:]):
            warn(
                f"{run.places} puts {is_off.sum():,} spots of a filtered matrix off the tissue. "
                "All slides have the same barcodes, so check that both files are of one section."
            )
        notes.append(f"{run.counts[0]}: set aside {is_off.sum():,} spots that are off the tissue.")
        library = library.rows(np.flatnonzero(~is_off))
    return library, places.reindex(library.barcodes.unique())


def _table(path: Path, options: ReadOptions, key: str = "1") -> Table:
    """A table with its IDs as written, however long they are. Unless headed, they come first."""
    (table,) = read_tables(path, name_of(path), replace(options, id_column=key, select=None), [])
    if key == "1" and (later := [name for name in _ID_HEADERS if table.find(name)]):
        return _table(path, options, later[0])
    table = table.without_lines(table.blank)
    if table.ragged:
        raise InputError(f"{path}: line {table.ragged[0]} has too few cells. Download it again.")
    return with_ids(table, choose_ids([table], [key], [])[0], guessed=False)


def _cell_by_gene(path: Path, options: ReadOptions) -> Library:
    table = replace(_table(path, options), samples_in="rows")
    matrix = to_matrix(table, options, None)
    genes = pd.Series(matrix.column_names, dtype=object)
    types = pd.Series(np.where(genes.str.match(r"(?i)blank[-_.]\d+$"), "Blank Codeword", GENES))
    return Library(matrix.values, pd.Series(matrix.row_names, dtype=object), genes, genes, types)


def _places(run: Run, options: ReadOptions) -> pd.DataFrame:
    table = _table(run.places, options)
    if table.names is None and run.maker is _VISIUM:  # before Space Ranger 2.0
        table = replace(table, names=[*_VISIUM_HEADER, *[""] * table.frame.shape[1]])
    x, y, flag = (table.find(name) for name in (*run.maker.axes, "in_tissue"))
    if x is None or y is None:
        raise InputError(
            f"{run.places} lacks the columns {examples(run.maker.axes)}. Use the file as the "
            "instrument's software wrote it, or move it out of the folder."
        )
    places = pd.DataFrame({"x": numbers_of(table, x), "y": numbers_of(table, y)}, table.ids)
    if not places.index.is_unique:
        repeated = examples(places.index[places.index.duplicated()])
        raise InputError(
            f"{run.places} repeats IDs: {repeated}. Use the file as the instrument's software "
            "wrote it, since spreadsheets round long IDs."
        )
    return places.assign(in_tissue=1 if flag is None else numbers_of(table, flag))


def _image(places: Path) -> TissueImage | None:
    """The sharper of Space Ranger's two pictures. Those of Visium HD may lie above its bins."""
    prefix = places.name.partition("tissue_positions")[0]
    factors = places.with_name(f"{prefix}scalefactors_json.json")
    folders = [places.parent, *(x / "spatial" for x in places.absolute().parents[3:4])]
    for size in ("hires", "lowres") if factors.is_file() else ():
        for folder in folders if places.parent.parent.name.startswith("square_") else folders[:1]:
            if (file := folder / f"{prefix}tissue_{size}_image.png").is_file():
                try:
                    scale = json.loads(factors.read_bytes())[f"tissue_{size}_scalef"]
                    return TissueImage(file, float(scale))
                except (ValueError, KeyError, TypeError):
                    warn(f"{factors} gives no scale for {file.name}, which is left out.")
    return None
