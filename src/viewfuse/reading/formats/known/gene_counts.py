"""Reads per gene, as featureCounts, HTSeq and STAR count them and others estimate them."""

from viewfuse.reading.formats.known.declared import Declared, Head, of_facts
from viewfuse.tables.table import Table

POSITION = ("Chr", "Start", "End", "Strand", "Length")
ESTIMATES = {
    ("Name", "EffectiveLength", "NumReads", "TPM"): "Salmon",
    ("target_id", "eff_length", "est_counts", "tpm"): "kallisto",
    ("gene_id", "effective_length", "expected_count", "TPM"): "RSEM",
}


def feature_counts(head: Head) -> Declared:
    """Six columns about the gene, and one for each file of reads."""
    # Columns from --extraAttributes follow the six. They hold words, which are set aside later.
    names = head.named("gene_name", "Geneid")
    values = head.all_but(*names, *head.named(*POSITION), *([] if head.header[0] else [0]))
    return Declared("featureCounts' table", head, names, values, assay="counts")


def star(head: Head) -> Declared | None:
    """The counts of both strands and then of each. The GDC adds a header, symbols and TPM."""
    if head.line == 0 and len(head.header) == 4 and len(set(head.header[1:])) == 1:
        head = head.at(-1, ["gene", "unstranded", "first", "second"])
        return Declared("STAR's unstranded counts", head, [0], [1], assay="counts")
    head = head.at(head.line - 1)
    if len(strands := head.named("unstranded", "stranded_first", "stranded_second")) < 3:
        return None
    names = [*head.places("gene_name"), 0]
    return Declared("the GDC's unstranded counts", head, names, strands[:1], assay="counts")


def htseq(head: Head, table: Table) -> Declared | None:
    """Names and one column of numbers, in a table that has lost its rows of unassigned reads."""
    *about, last = table.frame.columns
    if not set(about) <= set(table.text_columns()):
        return None
    # With --additional-attr, the symbol comes second.
    names = about[1::-1] if table.names is None else about[:1]
    return Declared("HTSeq's counts", head, names, [last], assay="counts")


def estimates(head: Head) -> Declared | None:
    """One sample's transcripts or genes, with their lengths beside several measures of level."""
    if head.places("sample.*"):
        return None
    tool = next(tool for cells, tool in ESTIMATES.items() if len(head.named(*cells)) == len(cells))
    assay = "isoforms" if head.header[0] == "transcript_id" else "tpm"
    return Declared(f"{tool}'s TPM", head, [0], head.named("TPM"), assay=assay)


def gdc_sample_sheet(head: Head) -> Declared:
    """It says which sample each downloaded file holds."""
    keys = head.named("Sample ID", "Case ID", "File Name", "File ID")
    return of_facts("a sample sheet of the GDC", head, keys)
