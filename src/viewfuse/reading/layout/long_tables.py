"""Recognise and pivot a long ("tidy") table, whose lines are single values and not samples."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.errors import InputError, Message, Option, examples
from viewfuse.limits import ALWAYS_ALLOWED_BYTES
from viewfuse.reading.options import ReadOptions, for_view
from viewfuse.reading.parts import Contents, RawMatrix
from viewfuse.tables.labels import has_fractions
from viewfuse.tables.parsing import columns_as_facts, numbers_of
from viewfuse.tables.table import CELLS_JUDGED, Table, as_text, composed
from viewfuse.tables.vocabulary import CUSTOMER, ID_HEADER, ROW_NUMBER_HEADER

_VIEW = re.compile(r"(?i)(view|assay|modality|omics?|block|layer|data.?type)(.?name)?")
_FEATURE = re.compile(
    r"(?i)\.?(feature|gene|transcript|probe|protein|peptide|metabolite|compound|analyte|marker"
    r"|taxon|otu|asv|question)(.?(id|name|symbol))?"
)
# What pandas and tidyr call the former headers, be they features or samples.
_MELTED = re.compile(r"(?i)variable|name|key")
_COUNT = re.compile(r"(?i)(.*[ _.-])?(counts?|reads|umis?)")
_VALUE = re.compile(rf"{_COUNT.pattern}|values?|expr(ession)?|abundance|intensity|concentration")
_AMOUNT = re.compile(
    rf"{_COUNT.pattern}|n|(.*[ _.-])?(quantity|qty|units|amount|total|spen[dt]|sales|revenue"
    r"|purchases|orders|visits|clicks|plays|freq(uency)?)([ _.(-].*)?"
)
_PRODUCT = re.compile(r"(?i)(product|item|article|sku|stock|category|brand).?(id|name|code|no)?")
# Where one of these has no line, it was not measured.
_MEASURED = re.compile(r"(?i)analyte|test|\blab|question|marker|metabol|compound|protein|peptide")
_LINE = re.compile(r"(?i)id|unnamed: 0")
# Replicates are averaged with `duplicates`, and are no features.
_REPLICATE = re.compile(r"(?i)(.*[ _.-])?rep(licate)?([ _.-].*)?")

_LINES_JUDGED = 200_000
# These bound the search where the headers do not show the layout.
_MAX_COLUMNS = 12
_MIN_LINES = 12
# A value and its error. With more numbers, a line is more likely one visit of one subject.
_MAX_VALUES = 2
# The same where the headers show the layout.
_MAX_NUMBERS = 5
# Two columns of categories that are this crowded would repeat a pair, were it left to chance.
_CROWDED = 0.7
# A table with a smaller share of its cells filled is nearly empty.
_MIN_FILLED = 0.05


class _Layout(NamedTuple):
    """The places of a long table's columns."""

    sample: int
    feature: int
    values: list[int]


def pivot_long(table: Table, options: ReadOptions) -> Contents | None:
    """The views and the facts about samples in a long table. None for any other table."""
    given = for_view(options.id_column, table.name)
    sample = None if given is None else table.find(given)
    if table.samples_in or table.ids is not None or (given is not None and sample is None):
        return None
    layout = _by_headers(table, sample) or _purchases(table, sample) or _by_structure(table, sample)
    return None if layout is None else _pivot(table, layout, options.duplicates)


def _headed(table: Table, pattern: re.Pattern[str]) -> list[int]:
    names = enumerate(table.names or ())
    return [at for at, name in names if pattern.fullmatch(name) and at in table.frame]


def _sample_headed(table: Table) -> list[int]:
    return [at for at in _headed(table, ID_HEADER) if not _FEATURE.fullmatch(table.header(at))]


def _by_headers(table: Table, sample: int | None) -> _Layout | None:
    """The layout of a table with headers such as MOFA's: sample, feature and value."""
    values = _headed(table, _VALUE)
    if not values or not (features := _headed(table, _FEATURE) or _headed(table, _MELTED)):
        return None
    head, values = table.frame.iloc[:_LINES_JUDGED], [v for v in values if not table.is_text(v)]
    samples = _sample_headed(table) if sample is None else [sample]
    # A database numbers its lines in a column "id".
    samples = [
        at for at in samples if not (_LINE.fullmatch(table.header(at)) and head[at].is_unique)
    ]
    features = [at for at in features if at not in samples]
    if not (values and samples and features):
        return None
    # The finest column names the sample, and coarser ones, such as its patient, are facts.
    sample = max(samples, key=lambda at: head[at].nunique())
    if head[sample].is_unique and len(head) < _LINES_JUDGED:
        return None
    if not all(_follows(head[at], head[sample]) for at in samples):
        return None
    feature = max(features, key=lambda at: (head[at].nunique(), "id" not in table.header(at)))
    if _follows(head[feature], head[sample]) and len(head) < _LINES_JUDGED:
        return None
    # A wide table may have a "compound" and its "concentration" among its measurements.
    columns = _varied(head.select_dtypes("number"), (head[sample], head[feature]))
    if len(varied := list(islice(columns, _MAX_NUMBERS + 1))) > _MAX_NUMBERS:
        return None
    value = max(values, key=lambda at: (table.header(at).lower() == "value", at in varied))
    return _Layout(sample, feature, [value])


def _purchases(table: Table, sample: int | None) -> _Layout | None:
    """The layout of a list of what customers bought, in which a pair may recur."""
    if table.frame.shape[1] > _MAX_COLUMNS or table.n_rows < _MIN_LINES:
        return None
    amounts = [at for at in _headed(table, _AMOUNT) if not table.is_text(at)]
    customers, products = _headed(table, CUSTOMER), _headed(table, _PRODUCT)
    if not (amounts and customers and products) or sample not in (None, customers[0]):
        return None
    head = table.frame.iloc[:_LINES_JUDGED]
    # With an ID of its own, such as that of an order, each line is a sample.
    ids = {*_sample_headed(table), *table.text_columns()[:1]}
    if any(head[at].is_unique for at in ids) or head[customers[0]].nunique() > len(head) // 2:
        return None
    return _Layout(customers[0], max(products, key=lambda at: head[at].nunique()), amounts[:1])


def _by_structure(table: Table, sample: int | None) -> _Layout | None:
    """The layout if two columns of recurring names together tell the lines apart."""
    if table.frame.shape[1] > _MAX_COLUMNS or table.n_rows < _MIN_LINES:
        return None
    keys = [at for at in table.frame if not has_fractions(table.frame[at].iloc[:CELLS_JUDGED])]
    if len(keys) < 2 or not (text := set(table.text_columns())):
        return None
    head = table.frame.iloc[:_LINES_JUDGED].drop(table.blank, errors="ignore")
    numbers, named = set(head) - text, _sample_headed(table) if sample is None else [sample]
    counts = {at: head[at].nunique() for at in keys}
    for at in {*named, *text, head.columns[0]}:
        if counts.get(at, 0) > 0.9 * len(head):
            header = table.header(at)
            if at in text or (header and not ROW_NUMBER_HEADER.fullmatch(header)):
                return None  # each line has an ID of its own
            numbers.discard(at)
    replicates = _headed(table, _REPLICATE)
    keys = [at for at in keys if at not in replicates and counts[at] <= len(head) // 2]
    for pair in combinations(sorted(keys, key=lambda at: at not in named), 2):
        if numbers.issuperset(pair) or sample not in (None, *pair):
            continue
        crowded = len(head) >= _CROWDED * counts[pair[0]] * counts[pair[1]]
        if not crowded and (pair[0] not in named or pair[1] in numbers):
            continue
        apart = list({*pair, *replicates, *_headed(table, _VIEW)})
        needed = len(head) * (0.9 if pair[0] in named else 1)
        if math.prod(counts.get(at, 1) for at in apart) < needed:
            continue
        if (~head.duplicated(apart)).sum() < needed:
            continue
        others = head[sorted(numbers.difference(pair, replicates))]
        values = list(_varied(others, [head[at] for at in pair]))
        if 0 < len(values) <= _MAX_VALUES:
            values = [at for at in _headed(table, _VALUE) if at in values][:1] or values
            return _Layout(*_sample_first(table, pair, named), values)
    return None


def _varied(columns: pd.DataFrame, keys: Sequence[pd.Series]) -> Iterator[int]:
    """The columns that describe neither the samples nor the features."""
    return (at for at in columns if not any(_follows(columns[at], key) for key in keys))


def _sample_first(table: Table, pair: tuple[int, int], named: list[int]) -> tuple[int, int]:
    samples = [at for at in pair if at in named]
    samples = samples or [at for at in pair if not _FEATURE.fullmatch(table.header(at))]
    if len(samples) == 1:
        return pair if samples[0] == pair[0] else (pair[1], pair[0])
    first, second = map(table.called, pair)
    raise InputError(
        f"{table.source} is a long table, with a line for each pair of {first!r} and {second!r}. "
        "Say which names the samples: ",
        Option("id_column", first),
        " or ",
        Option("id_column", second),
        ". If each line is a sample, say ",
        Option("id_column", "none"),
        ".",
    )


def _follows(cells: pd.Series, key: Any) -> bool:
    """Whether lines with the same key agree in these cells."""
    return bool(cells.groupby(key, observed=True).nunique().max() <= 1)


def _pivot(table: Table, layout: _Layout, duplicates: str | None) -> Contents:
    table = table.without_lines(table.blank)
    samples, features = _names(table, layout.sample), _names(table, layout.feature)
    others = [at for at in table.frame if at not in (layout.sample, layout.feature, *layout.values)]
    view = next((at for at in _headed(table, _VIEW) if at in others and table.is_text(at)), None)
    views = np.full(table.n_rows, table.name, object) if view is None else _names(table, view)
    lines = pd.DataFrame({"view": views, "sample": samples, "feature": features})
    matrices = []
    for at in layout.values:
        valued = lines.assign(value=numbers_of(table, at))
        for name, part in valued.groupby("view", sort=False, observed=True):
            name = name if len(layout.values) == 1 else f"{name}_{table.called(at)}"
            matrices.append(_matrix(table, name, part, layout._replace(values=[at]), duplicates))

    others = [at for at in others if at != view]
    own = [at for at in others if _follows(table.column(at), samples)]
    facts = columns_as_facts(table, own, lines.index)
    facts = facts.groupby(np.asarray(samples), sort=False).first()
    note = (
        f"{table.source} is a long table, and was pivoted: {table.called(layout.sample)!r} names "
        f"the samples, {table.called(layout.feature)!r} the features, and the values are in "
        f"{examples(map(table.called, layout.values))}."
    )
    if aside := [table.called(at) for at in others if at not in own]:
        note += f" Set aside {examples(aside, 6)}."
    note += Message(
        " To choose the samples' column, say ", Option("id_column", "NAME"), ", or none."
    )
    matrices[0].notes = (note, *table.alerts, *matrices[0].notes)
    return Contents(matrices, notes=table.notes, facts=facts if own else None)


def _names(table: Table, column: int) -> pd.Categorical:
    codes, cells = pd.factorize(table.column(column), use_na_sentinel=False)
    merged, names = pd.factorize(composed([as_text(cell).strip() for cell in cells]))
    named = pd.Categorical.from_codes(merged[codes], names)
    for row in np.flatnonzero(named == "")[:1]:
        raise InputError(
            f"{table.source} is a long table, but {table.row_called(row)} has no name in column "
            f"{table.called(column)!r}. Fill it in, or remove the line."
        )
    return named


def _is_trade(table: Table, layout: _Layout) -> bool:
    """Whether the values are amounts that customers bought."""
    sample, feature, value = map(table.header, (layout.sample, layout.feature, *layout.values))
    traded = CUSTOMER.fullmatch(sample) or _PRODUCT.fullmatch(feature)
    return bool(traded and _AMOUNT.fullmatch(value) and not _MEASURED.search(feature))


def _omits_zeros(table: Table, layout: _Layout, cells: np.ndarray, nearly_empty: bool) -> bool:
    """Whether an absent line means none, as with purchases and reads, or else not measured."""
    header, cells = table.header(layout.values[0]), cells[~np.isnan(cells)]
    tallied = (cells > 0).all() and (cells % 1 == 0).all()
    if _is_trade(table, layout) or (tallied and _COUNT.fullmatch(header)):
        return True
    if _MEASURED.search(table.header(layout.feature)):
        return False
    # This is how a sparse matrix is written as text.
    triplets = nearly_empty and header.lower() in ("value", "values") and (cells >= 0).all()
    return bool(triplets or (tallied and _AMOUNT.fullmatch(header)))


def _matrix(
    table: Table, name: str, lines: pd.DataFrame, layout: _Layout, duplicates: str | None
) -> RawMatrix:
    """One view, from its lines of sample, feature and value."""
    pair, notes = ["sample", "feature"], []
    if len(repeats := lines[lines.duplicated(pair)]):
        found = (
            f"{len(repeats):,} line(s) of {name!r} repeat a pair of sample and feature, such as "
            f"{examples(repeats[pair].iloc[0])} in {table.row_called(repeats.index[0])}"
        )
        if duplicates is None and not _is_trade(table, layout):
            raise InputError(
                f"{table.source}: {found}. If they are replicates, say ",
                Option("duplicates", "mean"),
                ", or first. If not, give them different names.",
            )
        notes.append(f"{table.source}: {found}. The {duplicates or 'sum'} of their values counts.")
        groups = lines.groupby(pair, sort=False, observed=True)["value"]
        lines = (groups.agg(duplicates) if duplicates else groups.sum(min_count=1)).reset_index()
    (rows, ids), (columns, features) = (pd.factorize(lines[key]) for key in pair)
    cells, shape = lines["value"].to_numpy(), (len(ids), len(features))
    absent = shape[0] * shape[1] - len(cells)
    values: Any
    nearly_empty = len(cells) < _MIN_FILLED * shape[0] * shape[1]
    if absent and _omits_zeros(table, layout, cells, nearly_empty):
        values = sparse.csr_array((cells, (rows, columns)), shape=shape)
        notes.append(
            f"{table.source}: the {absent:,} values that {name!r} leaves out are zeros. If they "
            "were not measured, head the columns 'sample', 'feature' and 'intensity'."
        )
    elif nearly_empty and 8 * absent > ALWAYS_ALLOWED_BYTES:
        raise InputError(
            f"{table.source}: the {len(cells):,} values of {name!r} would leave a table of "
            f"{shape[0]:,} × {shape[1]:,} nearly empty. If the others are zeros, save it as a "
            "sparse matrix. If they were not measured, keep the features that most samples have."
        )
    else:
        values = np.full(shape, np.nan)
        values[rows, columns] = cells
    ids, features = np.asarray(ids, dtype=object), np.asarray(features, dtype=object)
    matrix = RawMatrix(name, table.source, values, ids, features, notes=tuple(notes))
    return replace(matrix, has_depth=False) if _is_trade(table, layout) else matrix
