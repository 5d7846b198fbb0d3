"""Which declared format a text has, by a table of what its first rows hold."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from viewfuse.errors import InputError
from viewfuse.reading.formats.known import (
    cbioportal,
    exports,
    expression,
    gene_counts,
    maxquant,
    ms_dial,
    mutations,
    taxa,
)
from viewfuse.reading.formats.known.declared import CELLS_SEARCHED, Declared, Head
from viewfuse.reading.formats.text.dialect import Row, Text
from viewfuse.tables.notation import bare

# A signature is sought in this many rows, apart from comments.
_ROWS_SEARCHED = 10
# A signature is a pattern for the first cell of a row, or the cells that a row holds. Its function
# gets that row as the header, and may still return None. The first declaration counts.
_SIGNATURES: dict[str | tuple[str, ...], Callable[[Head], Declared | None]] = {
    r"#1\.[23]": expression.gct,
    r"!(Series|Sample)_\w+": expression.geo_series,
    r"(Hybridization|Sample)[ .]REF": expression.firehose,
    r"admin\.[a-z_]+|patient\.bcr_patient_barcode": expression.firehose_clinical,
    r"sample(ID)?": expression.xena_clinical,
    ("SAMPLE_ID",): cbioportal.clinical,
    ("PATIENT_ID",): cbioportal.clinical,
    ("Hugo_Symbol", "Tumor_Sample_Barcode"): mutations.maf,
    r"(?i)Hugo_Symbol|Entrez_Gene_Id|Composite\.Element\.REF|ENTITY_STABLE_ID": cbioportal.matrix,
    ("Gene Symbol", "Cytoband"): cbioportal.matrix,
    **dict.fromkeys(cbioportal.EVENTS, cbioportal.events),
    ("Geneid", *gene_counts.POSITION): gene_counts.feature_counts,
    r"N_unmapped": gene_counts.star,
    **dict.fromkeys(gene_counts.ESTIMATES, gene_counts.estimates),
    ("File ID", "File Name", "Case ID", "Sample ID"): gene_counts.gdc_sample_sheet,
    r"(?i)# ?(OTU|ASV|Feature)[ _]?ID": taxa.biom,
    r"#?clade_name|(?i:unclassified)|[kd]__[^|;]+\|\w__.*": taxa.metaphlan,
    ("label", "Group"): taxa.mothur,
    r"#q2:types": taxa.qiime_metadata,
    ("Protein IDs",): maxquant.protein_groups,
    ("Majority protein IDs",): maxquant.protein_groups,
    ("Alignment ID", "Metabolite name"): ms_dial.alignment,
    ("ResponseId",): exports.qualtrics,
    r"Olink ?ID": exports.olink,
}


def recognise(text: Text, separator: str, rows: list[Row], header: str | None) -> Declared | None:
    """The file's format, unless the user's `header` option puts the column names elsewhere."""
    found = (
        declared
        for declare, line in _matches(rows)
        if (declared := declare(Head(text, separator, rows, line, rows[line])))
    )
    if header is None:
        return next(found, None)
    with suppress(InputError):
        if declared := next(found, None):
            return declared if header.lower() == str(declared.head.line + 1 or "none") else None
    return None


def _matches(rows: list[Row]) -> Iterator[tuple[Callable[[Head], Declared | None], int]]:
    """The functions whose signatures are found, with the place of the row."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    plain = [at for at in filled if not rows[at][0].startswith("#")][:_ROWS_SEARCHED]
    top = {at: rows[at][:CELLS_SEARCHED] for at in filled if not plain or at <= plain[-1]}
    words = {at: {bare(cell) for cell in row if cell[:1].isalpha()} for at, row in top.items()}
    for signature, declare in _SIGNATURES.items():
        if isinstance(signature, str):
            lines = [at for at, row in top.items() if re.fullmatch(signature, row[0])]
        else:
            wanted = set(map(bare, signature))
            lines = [at for at in top if wanted <= words[at]]
        if lines:
            yield declare, lines[0]
