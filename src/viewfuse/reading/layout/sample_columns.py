"""Which columns of a table are samples, if its rows are features.

They are the block of one quantity, if the headers name one for each run. Otherwise they are the
columns of numbers, less those that describe the features: by their header, or by how they differ
from the rest.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, Option, examples
from viewfuse.reading.layout.quantities import Block, blocks_in
from viewfuse.tables.name_styles import are_barcodes
from viewfuse.tables.notation import is_missing
from viewfuse.tables.table import CELLS_JUDGED, Table, as_text, composed
from viewfuse.tables.vocabulary import SUMMARY


def _headers(pattern: str) -> re.Pattern[str]:
    """A pattern in which a space stands for any punctuation, or for none, as do both ends."""
    return re.compile(f" (?:{pattern}) ".replace(" ", r"[\W_]*"), re.IGNORECASE)


# Headers that tell one feature from another, and further ones that only features have.
_IDENTITY = _headers(
    r"(pg )?((majority |leading )?protein|gene|transcript|probe( set)?|peptide|precursor|metabolite"
    r"|hugo|hgnc|entrez( gene)?|ensembl( gene)?|uniprot) (ids?|names?|symbols?|groups?|accessions?)"
    r"|pg genes|entry name|(row |average |med )?m z( med)?|biochemical|tax(onomy)? id"
)
_ANNOTATION = _headers(
    r"(row |average |med )?(rt|retention time)( (med|min))?|(gene |transcript )(bio)?type|biotype"
    r"|(gene|tx|transcript|exon|cds|protein|sequence|effective) length|gc( content)?"
    r"|(n|number( of)?|razor|combined( total)?)? (unique |proteotypic )?(peptides|psms?|sequences)"
    r"|(protein|top peptide) probability|max pep prob|reference intensity|mw kda |npeaks"
    r"|strand|base mean|ave expr|log cpm|lfc se|(first )?protein descriptions?"
    r"|(super|sub) pathway|taxonomy( lvl)?"
)
# Together, these place a feature on the genome.
_CHROMOSOME = _headers("chr(om(osome)?)?|seqnames")
_POSITION = _headers("(chrom )?start|pos(ition)?")
# Headers of numbers that are no sample's, though other tables have them too.
_FACT = _headers(
    rf"{SUMMARY.pattern.replace(' ', '')}|description|copies|(.*[\W_])gc content"
    r"|((gene|tx|transcript|exon|cds|chrom) )?(start|end|stop|length|width)( position)?|pos(ition)?"
    r"|(m z|rt) (min|max)|row (ion|ccs).*|entrez.*|(precursor )?charge|score|coverage"
    # The results of a test often stand beside the counts.
    r"|(.*[\W_])?(base mean|ave expr|log cpm|(log2? )?fold change|log2? fc"
    r"|[pq] val(ue)?|p adj|fdr)([\W_].*)?"
)
_GROUP_SUMMARY = _headers(r"(.*[\W_])?(mean|average|avg|median|stdev)([\W_].*)?")
# A cohort can have such columns too, so together they are one sign.
_CORNER = _headers(r"genes?|protein|transcript|peptide|accession|metabolite|compound")
_OF_SAMPLES = _headers(r"(sample|patient|subject|participant|donor|specimen|cell|mouse) (id|name)?")
# Samples are mostly numbered, and annotations are not.
_NUMBERED = re.compile(r"(?i)(?<!log)(?<!ms)(?<!\d)\d")

# Annotations stand within this many columns of either end.
_EDGE = 100
# With fewer rows, the values show no difference between columns. Fewer runs are no block.
_MIN_ROWS = 10
_MIN_RUNS = 3
# Runs of different depth differ less than this many times in their spread.
_MAX_SPREAD_RATIO = 20
# Where most runs correlate this well with their median, a column below half of it is unlike them.
_CORRELATED = 0.6


class SampleColumns(NamedTuple):
    """The columns that would be samples.

    Attributes
    ----------
    keep : ndarray of bool
        For each column of the table's frame, whether it is one.
    names : ndarray or None
        Their sample IDs.
    evidence : str or None
        A clause such as "its columns 'm/z', 'RT' describe features", if the other columns make it
        plain that the rows are features.
    """

    keep: np.ndarray
    names: np.ndarray | None
    evidence: str | None = None


def sample_columns(table: Table, layer: str | None = None) -> SampleColumns:
    """Find the samples among the columns. `layer` chooses the quantity, if there are several."""
    columns, text = table.frame.columns, table.text_columns()
    keep = ~columns.isin(text)
    if not keep.any() or (2 * len(text) > len(keep) and are_barcodes([*map(table.header, text)])):
        return SampleColumns(np.ones_like(keep), table.headers())  # a table of words
    if table.names is None:
        return SampleColumns(keep, None)
    numeric = _measured(table, text)
    if blocks := _quantities(table, numeric, layer):
        samples, alike = blocks[0].runs, True
    else:
        odd, alike = _odd_columns(table, numeric)
        samples = {at: name for at, name in numeric.items() if at not in odd}
    evidence = _evidence(table, blocks) if alike else None
    return SampleColumns(columns.isin(list(samples)), composed([*samples.values()]), evidence)


def quantities_of(table: Table, layer: str | None = None) -> list[Block]:
    """The quantities that a table gives for each run. The first has the `sample_columns`."""
    return _quantities(table, _measured(table, table.text_columns()), layer)


def _measured(table: Table, text: list[int]) -> dict[int, str]:
    """The headers of the columns of numbers, less those that are known to describe features."""
    numeric = table.frame.columns.difference(text).tolist()
    patterns = _IDENTITY, _ANNOTATION, _CHROMOSOME, _FACT
    facts = {at for at in _at_edges(numeric) for p in patterns if p.fullmatch(table.header(at))}
    return {at: table.called(at) for at in numeric if at not in facts or len(facts) == len(numeric)}


def _at_edges(columns: list[int]) -> list[int]:
    return columns[:_EDGE] + columns[_EDGE:][-_EDGE:]


def _quantities(table: Table, numeric: Mapping[int, str], layer: str | None) -> list[Block]:
    """The blocks, if they hold the samples: "read_count" beside S1, S2, … is an annotation."""
    blocks = blocks_in(numeric)
    if blocks and not _holds_samples(blocks, numeric):
        blocks = []
    # A tool writes the columns of a quantity even if it was not asked to compute it.
    blocks.sort(key=lambda block: not any(table.frame[at].dropna().any() for at in block.runs))
    if layer is None:
        return blocks
    chosen = [block for block in blocks if block.quantity.casefold() == layer.casefold()]
    chosen = chosen or [block for block in blocks_in(numeric, layer) if len(block.runs) > 1]
    if len(blocks) > 1 and not chosen:
        raise InputError(
            f"{table.source} has no columns of {layer!r}. Choose with ",
            Option("layer", "NAME"),
            f", from: {examples((block.quantity for block in blocks), 12)}.",
        )
    return [*chosen, *(block for block in blocks if block not in chosen)]


def _holds_samples(blocks: list[Block], numeric: Mapping[int, str]) -> bool:
    runs = blocks[0].runs
    if len(runs) == len(numeric):
        return len(runs) > 1 or blocks[0].zero_is_missing
    if len(runs) > 1 and blocks[0].is_of_runs:
        return True
    if len(blocks) > 1 and set(runs.values()) <= set(blocks[1].runs.values()):
        return True
    # Each run may have further columns, of quantities that no list knows.
    longest = max(runs.values(), key=len)
    per_run = 1 if longest.isdigit() else sum(longest in header for header in numeric.values())
    others = [header for at, header in numeric.items() if at not in runs]
    numbered = sum(_NUMBERED.search(header) is not None for header in others)
    # Samples may be called Area_1 and Area_2, beside Control_1.
    explained = numbered <= (per_run - 1) * len(runs) or 4 * numbered < per_run * len(runs)
    return len(runs) >= _MIN_RUNS and explained and 3 * per_run * len(runs) >= len(numeric)


def _odd_columns(table: Table, numeric: Mapping[int, str]) -> tuple[set[int], bool]:
    """The annotations that no list knows, and whether the other columns are alike, as runs are.

    An annotation has no number in its header, and differs from the runs in two ways or is empty.
    """
    edges = _at_edges(list(numeric))
    odd = {at for at in edges if _GROUP_SUMMARY.fullmatch(numeric[at])}
    odd = odd if 2 * len(odd) < len(edges) else set()
    edges = [at for at in edges if at not in odd]
    if len(edges) < _MIN_RUNS:
        return set(), False
    worded = np.array([not _NUMBERED.search(numeric[at]) for at in edges])
    if not worded.any() or table.n_rows < _MIN_ROWS:
        return odd, not worded.any()
    by_number = (~worded).sum() >= _MIN_RUNS
    runs = ~worded if by_number else np.ones_like(worded)
    cells = table.frame.iloc[:: 1 + len(table.frame) // CELLS_JUDGED][edges].to_numpy()
    values = pd.DataFrame(pd.to_numeric(cells.ravel(), errors="coerce").reshape(cells.shape))
    differences = _differences(values.astype(float), runs)
    if (differences[runs] > 0).mean() > 0.3:
        return odd, False
    # Known annotations divide the columns into stretches, and the runs lie in one of them.
    stretch = np.searchsorted(table.frame.columns.difference(list(numeric)), edges)
    differences += by_number + (stretch != np.median(stretch[runs]))
    empty = [all(is_missing(as_text(cell)) for cell in table.frame[at]) for at in edges]
    return odd | set(np.array(edges)[worded & ((differences > 1) | empty)].tolist()), True


def _differences(values: pd.DataFrame, runs: np.ndarray) -> np.ndarray:
    """In how many ways each column differs from most runs: whole numbers, spread and profile."""
    values = values.where(np.isfinite(values))
    whole = ~(values % 1 > 0).any()
    spread = values.std()
    usual = spread[runs].median()
    differences = (whole != (whole[runs].mean() > 0.5)).to_numpy(int)
    differences += (
        (spread > usual * _MAX_SPREAD_RATIO) | (spread < usual / _MAX_SPREAD_RATIO)
    ).to_numpy()
    ranks = values.rank(pct=True)
    ranks -= ranks.mean()
    profile = ranks.loc[:, runs].mean(axis=1)
    agreement = ranks.mul(profile, axis=0).mean() / (ranks.std() * profile.std())
    # In centred values, the samples of a small cluster disagree with the rest.
    if agreement[runs].quantile(0.25) > _CORRELATED and not (values.loc[:, runs] < 0).any(
        axis=None
    ):
        differences += (agreement < _CORRELATED / 2).to_numpy()
    return differences * values.notna().any().to_numpy()


def _evidence(table: Table, blocks: list[Block]) -> str | None:
    """It takes a column that names the features, and a second sign."""
    headers = dict(enumerate((table.names or [])[:_EDGE]))
    if any(map(_OF_SAMPLES.fullmatch, headers.values())):
        return None
    plain, vague = (
        [name for at, name in headers.items() if pattern.fullmatch(name) and _names_rows(table, at)]
        for pattern in (_IDENTITY, _CORNER)
    )
    place = [next(filter(p.fullmatch, headers.values()), "") for p in (_CHROMOSOME, _POSITION)]
    naming = [*plain, *vague[:1], *(place if all(place) else ())]
    signs = naming + list(filter(_ANNOTATION.fullmatch, headers.values()))
    if naming and len(blocks) > 1:
        return f"it has {examples((block.quantity for block in blocks), 2)} for each run"
    return f"its columns {examples(signs)} describe features" if naming and signs[1:] else None


def _names_rows(table: Table, column: int) -> bool:
    """Whether a column is the IDs, or holds words or masses that mostly differ."""
    if column not in table.frame:
        return True
    if _CORNER.fullmatch(table.header(column)) and not table.is_text(column):
        return False
    cells = table.frame[column].iloc[:: 1 + len(table.frame) // CELLS_JUDGED]
    return cells.nunique() > len(cells) / 2
