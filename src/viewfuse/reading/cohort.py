"""Join the files that only make sense together: one for each sample, or facts beside views."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.reading.formats.known.declared import FactTable, OneSample, facts_by, without_ending
from viewfuse.reading.found import Found, Part
from viewfuse.reading.matching import ANY_PATTERN, pattern_advice
from viewfuse.reading.opening import read_tables
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.frame import table_of
from viewfuse.tables.name_styles import are_features, some
from viewfuse.tables.parsing import columns_as_facts, numbers_of
from viewfuse.tables.shared_names import overlap
from viewfuse.tables.table import Table
from viewfuse.views import View

_COUNTS = "counts"
# Fewer files of one column each are as likely views of genes.
_MIN_SAMPLES = 3


def with_samples_joined(parts: Sequence[Part], fitted: Sequence[str]) -> list[Part]:
    """Replace the files of one sample each by a table for each assay."""
    parts = list(parts)
    if not any(isinstance(part, OneSample) for part in parts):
        lone = [p for p in parts if isinstance(p, Table) and _is_lone_column(p)]
        if len(lone) >= (1 if _COUNTS in fitted else _MIN_SAMPLES):
            parts = [_as_one_sample(p) if isinstance(p, Table) and p in lone else p for p in parts]
    tables = [part for part in parts if isinstance(part, Table)]
    singles = [part for part in parts if isinstance(part, OneSample)]
    for assay in dict.fromkeys(single.assay for single in singles):
        files = [single for single in singles if single.assay == assay]
        _check_none_cut_short(files[0], tables)
        parts[parts.index(files[0])] = _joined(files, _names_in_sheets(tables))
        parts = [part for part in parts if part not in files]
    return parts


def _as_one_sample(table: Table) -> OneSample:
    names, values = table.frame.columns[[0, -1]]
    table = table.without_lines(table.blank)
    table = replace(table, ids=table.text(names), frame=table.frame[[values]])
    return OneSample(**vars(table), assay=_COUNTS, sample=without_ending(table.name) or table.name)


def _is_lone_column(table: Table) -> bool:
    """GEO's archives have a file for each sample, with genes beside one column of numbers."""
    columns = list(table.frame.columns)
    if table.samples_in is not None:
        return False
    if table.disk is not None or not 1 < len(columns) < 5 or table.text_columns() != columns[:-1]:
        return False
    return table.name != _COUNTS and are_features(some(table.text(columns[0])))


def _check_none_cut_short(single: OneSample, tables: Sequence[Table]) -> None:
    """Without its summary rows, which come last, a file of HTSeq passes for any table."""
    for table in tables:
        is_plain = table.samples_in is None and table.names is None
        if (
            is_plain
            and overlap(table.text(table.frame.columns[0]), single.ids) > 0.9
            and table.frame.shape[1] > 1
        ):
            raise InputError(
                f"{table.source} lists the features of {single.source}, but lacks its last "
                "rows, so it is truncated. Save or download it again."
            )


def _names_in_sheets(tables: Sequence[Table]) -> dict[str, str]:
    """The GDC's files have random names, and its sample sheet says whose they are."""
    names: dict[str, str] = {}
    for sheet in (table for table in tables if isinstance(table, FactTable)):
        if (column := sheet.find("File Name")) is not None:
            names |= dict(zip(sheet.text(column), sheet.text(sheet.keys[0]), strict=True))
    return names


def _joined(files: list[OneSample], in_sheets: dict[str, str]) -> Table:
    first = files[0]
    columns = [pd.Series(numbers_of(file, file.frame.columns[0]), file.ids) for file in files]
    if not first.omits_zeros:
        order = columns[0].index
        for file, column in zip(files, columns, strict=True):
            if not column.index.equals(order) and not _is_shuffle(column.index, order):
                raise InputError(
                    f"{file.source} lists {len(column):,} features and {first.source} lists "
                    f"{len(columns[0]):,}, and they are not the same. One is truncated, or was "
                    "counted with another annotation. Download or count it again."
                )
        frame = pd.DataFrame(np.column_stack([column.reindex(order) for column in columns]), order)
    else:
        summed = [column.groupby(level=0).sum() for column in columns]
        frame = pd.concat(summed, axis=1, ignore_index=True).fillna(0.0).sort_index()
    samples = [in_sheets.get(Path(file.source).name, file.sample) for file in files]
    source = first.source if len(files) == 1 else f"{first.source} and {len(files) - 1:,} more"
    table = Table(first.assay, source, frame.reset_index(drop=True), samples, samples_in="columns")
    table.ids, table.measured = frame.index.to_numpy(dtype=object), set(frame.columns)
    table.omits_zeros = first.omits_zeros
    table.notes = [
        *first.notes,
        f"Joined {len(files):,} file(s) of one sample each into the view {first.assay!r}: "
        f"{examples(samples)}.",
    ]
    return table


def _is_shuffle(names: pd.Index, order: pd.Index) -> bool:
    return len(names) == len(order) and names.is_unique and bool(names.isin(order).all())


def with_facts_apart(found: Found, options: ReadOptions) -> Found:
    """Move clinical tables and their like from the parts to the facts, unless they are selected."""
    sheets = [part for part in found.parts if isinstance(part, FactTable)]
    chosen = set(options.select or ())
    aside = [sheet for sheet in sheets if not {sheet.name, Path(sheet.source).name} & chosen]
    if len(aside) == len(found.parts):
        aside = []
    found = replace(found, parts=tuple(_as_view(p) for p in found.parts if p not in aside))
    known = [names for part in found.parts for names in _names_of(part)] if aside else []
    for sheet in aside:
        found += _facts_of(with_sample_ids(sheet, sheets), known, options)
    return found


def _as_view(part: Part) -> Part:
    if not isinstance(part, FactTable):
        return part
    if part.refusal:
        raise InputError(part.refusal)
    return replace(part, measured={*part.measured, *part.keys[1:]}, facts=None)


def _facts_of(sheet: FactTable, known: list[np.ndarray | None], options: ReadOptions) -> Found:
    """The facts by whichever column names the `known` samples best."""
    shares = {at: max(overlap(sheet.text(at), names) for names in known) for at in sheet.keys}
    key = max(shares, key=shares.__getitem__)
    found = Found(facts=((sheet.source, _undisputed(facts_by(sheet, key))),))
    told, ids = f"{sheet.source} is metadata, and no view. ", sheet.text(key)
    if shares[key] or options.id_pattern:
        way_out = "To cluster on it, list it with the views in "
        return found.noting(Message(told, way_out, Option("select", sheet.name), "."))
    patterns = (pattern_advice(names, ids, options) for names in known if names is not None)
    way_out = next(filter(None, patterns), ANY_PATTERN)
    return found.alerting(f"{told}None of its IDs ({examples(ids)}) names a sample. " + way_out)


def _undisputed(facts: pd.DataFrame) -> pd.DataFrame:
    """A row for each ID, with what all its rows agree on: a patient may have several samples."""
    if facts.index.is_unique:
        return facts
    groups = facts.groupby(level=0, sort=False)
    return groups.first().mask(groups.nunique() > 1)


def _names_of(part: Part) -> list[np.ndarray | None]:
    """The lists that may be its sample IDs, before its orientation is known."""
    if isinstance(part, View):
        return [part.sample_ids]
    if not isinstance(part, Table):
        return [part.row_names, part.column_names]
    return [part.headers(), part.ids, *map(part.text, part.frame.columns[:2])]


def with_sample_ids(patients: FactTable, others: Sequence[Table]) -> FactTable:
    """Repeat each row of a table of patients for their samples, if another table lists these."""
    if [patients.header(at) for at in patients.keys] != ["PATIENT_ID"]:
        return patients
    for other in others:
        patient, sample = other.find("PATIENT_ID"), other.find("SAMPLE_ID")
        if patient is not None and sample is not None and patients.names:
            place = {name: row for row, name in enumerate(patients.text(patients.keys[0]))}
            pairs = zip(other.text(sample), other.text(patient), strict=True)
            rows = {key: place[name] for key, name in pairs if name in place}
            frame = patients.frame.iloc[list(rows.values())].reset_index(drop=True)
            frame = frame.join(pd.Series(list(rows), dtype=object, name=len(patients.names)))
            names, keys = [*patients.names, "SAMPLE_ID"], [len(patients.names), *patients.keys]
            return replace(patients, frame=frame, names=names, keys=keys) if rows else patients
    return patients


def as_side_table(table: Table, path: Path, known: Sequence[np.ndarray]) -> Table:
    """What a file of labels or metadata says of its samples. `known` are the IDs of the views."""
    if isinstance(table, FactTable):
        beside = path.with_name("data_clinical_sample.txt")
        matches = any(overlap(table.text(table.keys[0]), ids) for ids in known)
        if known and not matches and beside.is_file():
            return with_sample_ids(table, read_tables(beside, beside.stem, ReadOptions(), []))
        return table
    if table.facts is None or table.samples_in is None:
        return table
    facts = table.facts.reset_index(names=table.id_name if table.samples_in == "rows" else "sample")
    if table.samples_in == "rows" and len(facts) == table.n_rows:
        facts = facts.assign(**columns_as_facts(table, table.frame.columns))
    return replace(table_of(facts, table.source), name=table.name, from_frame=False)
