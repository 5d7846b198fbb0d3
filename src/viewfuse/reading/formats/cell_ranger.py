"""The folders and the .h5 matrices that 10x Genomics' Cell Ranger writes."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.errors import InputError, examples
from viewfuse.limits import check_shape, check_sparse, open_unpacked, reading
from viewfuse.reading.formats.array_values import compact_rows
from viewfuse.reading.formats.hdf5_guard import Guard
from viewfuse.reading.formats.matrix_market import load_matrix_market
from viewfuse.reading.layout.assays import infer_libraries
from viewfuse.reading.layout.libraries import Library
from viewfuse.reading.options import ReadOptions
from viewfuse.reading.parts import Contents

# Archives such as GEO put the sample's name before each file's, and now and then after it.
_MATRIX = re.compile(r"(.*)matrix(.*)\.mtx|(GSM\d.*)()\.mtx")
_BARCODES = re.compile(r"(.*)barcodes(.*)\.tsv")
_FEATURES = [
    re.compile(rf"(.*){name}(.*)\.{suffix}")
    for name, suffix in (("features", "tsv"), ("genes", "tsv"), ("peaks", "bed"))
]
_GEO_H5 = re.compile(r"(GSM\d.*?)((?:raw|filtered)?_?(?:feature|gene|peak)_bc_matri\w+)?\.h5")

_SPLICING = re.compile(r"(?i)(un)?spliced|ambiguous")


def is_10x_folder(path: Path) -> bool:
    """Whether a folder holds the counts of one or more libraries, with barcodes and features."""
    return bool(find_libraries(path))


def libraries_among(files: Sequence[Path]) -> list[str] | None:
    """What to select in their folder, if the files are whole triplets and nothing else."""
    found, given = find_libraries(files[0].parent), set(files)
    names = [name for name, some in found.items() if given.issuperset(some)]
    if given != {file for name in names for file in found[name]}:
        return None
    return names if len(found) > 1 else []


def read_10x(path: Path, options: ReadOptions) -> Contents:
    """Read a 10x folder as one set of cells, with a view for each feature type."""
    if not (found := find_libraries(path)):
        raise InputError(
            f"{path} is not a 10x folder. It needs a matrix.mtx with its barcodes.tsv and "
            "features.tsv, which may be gzipped."
        )
    found, options = asked_for(found, options)
    # Spliced and unspliced counts have the same genes, but are assays of the same cells.
    kinds = {name: match[0].lower() for name in found if (match := _SPLICING.search(name))}
    kinds = kinds if len(set(kinds.values())) > 1 else {}
    libraries = {name: _load(files, kinds.get(name)) for name, files in found.items()}
    contents = infer_libraries(path.resolve().name, libraries, path, options)
    used = {p for files in found.values() for file in files for p in (file, file.parent)}
    if others := [file.name for file in entries_in(path) if file not in used]:
        contents.notes.append(f"{path}: set aside {examples(others, 8)}.")
    return contents


def asked_for(
    found: dict[str, Sequence[Path]], options: ReadOptions
) -> tuple[dict[str, Sequence[Path]], ReadOptions]:
    """The libraries that `select` names, and the options with the feature types that it names."""
    asked = {
        word: name
        for word in options.select or ()
        for name, files in found.items()
        if len(found) > 1 and word in (name, files[0].name, files[0].name.partition(".mtx")[0])
    }
    options = replace(options, select=[w for w in options.select or () if w not in asked])
    return {name: found[name] for name in asked.values()} or found, options


def entries_in(folder: Path) -> list[Path]:
    """What is not hidden, sorted. It is empty for anything but a folder."""
    return sorted(folder.glob("[!.]*"))


def find_libraries(folder: Path) -> dict[str, Sequence[Path]]:
    """The matrix, barcodes and features, or else the .h5 file, of each library by its name."""
    files = entries_in(folder)
    matrices, barcodes = _by_library(files, _MATRIX), _by_library(files, _BARCODES)
    features = {k: v for form in _FEATURES[::-1] for k, v in _by_library(files, form).items()}
    # A series may list its features once for all of its samples.
    common = [file for name, file in features.items() if name not in matrices]
    found: dict[str, Sequence[Path]] = {}
    for name, matrix in matrices.items():
        if name in barcodes and (name in features or len(common) == 1):
            found[name] = matrix, barcodes[name], features.get(name) or common[0]
    if not found:
        named = ((_GEO_H5.fullmatch(file.name), file) for file in files)
        h5 = [(match[1].strip("_-."), file) for match, file in named if match]
        if len(h5) > 1 and all(is_cell_ranger(file) for _, file in h5):
            # "filtered" sorts before "raw".
            found = {name: [file] for name, file in reversed(h5)}
        else:
            found = _in_subfolders(files)
    elif len(found) > 1 and (lone := [f for name, f in matrices.items() if name not in found]):
        raise InputError(
            f"{lone[0]} lacks its barcodes.tsv or features.tsv, which the other samples in that "
            "folder have. Add the file, or move the matrix away."
        )
    # A raw matrix holds the filtered one's cells again, among the empty droplets.
    twice = [name for name in found if "raw" in name and name.replace("raw", "filtered") in found]
    return {name: found[name] for name in sorted(found) if name not in twice}


def _in_subfolders(entries: Sequence[Path]) -> dict[str, Sequence[Path]]:
    """A folder for each sample. Folders with other features, or the same cells, are assays."""
    folders = (entry for entry in entries if any(entry.glob("*.mtx*")))
    within = {folder.name: list(find_libraries(folder).values()) for folder in folders}
    found = {name: some[0] for name, some in within.items() if len(some) == 1}
    barcodes, features = ({_content(files[at]) for files in found.values()} for at in (1, 2))
    return found if len(features) == 1 < len(barcodes) else {}


def _content(path: Path) -> int:
    with reading(path, "a list of names"), open_unpacked(path) as file:
        return hash(file.read())


def by_sample(entries: Sequence[Path], form: str | re.Pattern[str]) -> dict[str, list[Path]]:
    """The entries whose names have this form, by the sample's name that its groups match."""
    found: dict[str, list[Path]] = {}
    for entry in entries:
        if match := re.fullmatch(form, entry.name.removesuffix(".gz")):
            name = "_".join(filter(None, (part.strip("_-. ") for part in match.groups(""))))
            found.setdefault(name, []).append(entry)
    return found


def _by_library(files: Sequence[Path], form: re.Pattern[str]) -> dict[str, Path]:
    return {name: some[-1] for name, some in by_sample(files, form).items()}


def _load(files: Sequence[Path], kind: str | None = None) -> Library:
    """The cells of a triplet or an .h5 file. `kind` replaces the types of its features."""
    library = load_library(files)
    if kind is not None:
        library = library._replace(types=pd.Series(kind, library.ids.index))
    # Cell Ranger 2 has a folder for each genome within the one that says "raw" or "filtered".
    named = (part for part in files[0].absolute().parts[-3:-1] if "_bc_matri" in part)
    folder = next(named, files[0].parent.name if len(files) > 1 else "")
    return library.without_empty_droplets(str(Path(folder, files[0].name)))


def load_library(files: Sequence[Path]) -> Library:
    """All barcodes of a triplet or an .h5 file."""
    return _load_triplet(*files) if len(files) > 1 else _load_h5(files[0])


def _load_triplet(matrix: Path, barcode_file: Path, feature_file: Path) -> Library:
    values = load_matrix_market(matrix)
    barcodes, features = _load_list(barcode_file), _load_list(feature_file)
    across = values.shape == (len(features), len(barcodes))
    if not across and values.shape != (len(barcodes), len(features)):
        raise InputError(
            f"{matrix} is {values.shape[0]:,} × {values.shape[1]:,}, but {feature_file.name} lists "
            f"{len(features):,} features and {barcode_file.name} {len(barcodes):,} barcodes. "
            "Use the three files of one run."
        )
    values = compact_rows(values.T if across else values, str(matrix))
    if ".bed" in feature_file.suffixes and features.shape[1] > 2:
        peaks = features[0] + ":" + features[1] + "-" + features[2]
        return Library(values, barcodes[0], peaks, peaks)
    return Library(values, barcodes[0], features[0], features.get(1, features[0]), features.get(2))


def _load_list(path: Path) -> pd.DataFrame:
    with reading(path, "a list of names"), open_unpacked(path) as file:
        return pd.read_csv(
            file, sep="\t", header=None, dtype=str, na_filter=False, quoting=csv.QUOTE_NONE
        )


def is_cell_ranger(path: Path) -> bool:
    """Whether a file is HDF5 with groups of barcodes and their compressed counts."""
    if not path.is_file() or not h5py.is_hdf5(path):
        return False
    with reading(path, "HDF5"), h5py.File(path, "r") as file:
        return bool(_matrices(file, Guard(path)))


def _matrices(file: h5py.File, guard: Guard) -> list[h5py.Group]:
    # The group is "matrix" since version 3. Before, there was one for each genome.
    members = (guard.member(file, name) for name in file)
    return [m for m in members if isinstance(m, h5py.Group) and {"barcodes", "indptr"} <= set(m)]


def read_cell_ranger(path: Path, options: ReadOptions) -> Contents:
    """Read a feature-barcode matrix, with a view for each feature type."""
    return infer_libraries(path.stem, {path.stem: _load([path])}, path, options)


def _load_h5(path: Path) -> Library:
    with reading(path, "a Cell Ranger file"), h5py.File(path, "r") as file:
        guard = Guard(path)
        guard.check_tree(file)
        genomes = {g.name.strip("/"): _load_group(g, path) for g in _matrices(file, guard)}
        return _side_by_side(genomes) if len(genomes) > 1 else next(iter(genomes.values()))


def _load_group(group: h5py.Group, path: Path) -> Library:
    n_features, n_cells = map(int, group["shape"][:])
    check_shape(path, (n_cells, n_features), n_stored=0)
    # Compressed columns of features by cells are compressed rows of cells by features.
    parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
    values = check_sparse(sparse.csr_array(parts, shape=(n_cells, n_features)), path)
    is_new = "features" in group
    places = ["features/id", "features/name", "features/feature_type"]
    barcodes, *lists = (
        pd.Series(group[name].asstr()[:], dtype=object)
        for name in ("barcodes", *(places if is_new else ["genes", "gene_names"]))
    )
    if len(barcodes) != n_cells or any(len(names) != n_features for names in lists):
        raise ValueError(f"its barcodes and features do not fit the shape {n_features} × {n_cells}")
    return Library(values, barcodes, *lists)


def _side_by_side(genomes: dict[str, Library]) -> Library:
    """One matrix of all genes, each named after its genome, as Cell Ranger writes it today."""
    cells = pd.Index(pd.concat([part.barcodes for part in genomes.values()]).unique())
    blocks, ids, symbols = [], list[pd.Series](), list[pd.Series]()
    for genome, part in genomes.items():
        rows, n_rows = cells.get_indexer(part.barcodes), len(part.barcodes)
        places = np.ones(n_rows, part.values.dtype), (rows, np.arange(n_rows))
        blocks.append(sparse.csr_array(places, (len(cells), n_rows)) @ part.values)
        for names, found in ((ids, part.ids), (symbols, part.symbols)):
            names.append(found.where(found.str.startswith(genome), f"{genome}_" + found))
    lists = (pd.concat(names, ignore_index=True) for names in (ids, symbols))
    return Library(sparse.hstack(blocks, "csr"), pd.Series(cells), *lists)
