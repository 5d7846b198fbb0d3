"""The text formats of portals and tools, each written as its documentation describes it."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

from viewfuse import DataWarning, InputError
from viewfuse.reading import read
from viewfuse.reading.layout.fitted_layout import FittedLayout, inferred_in
from viewfuse.reading.metadata import read_metadata
from viewfuse.reading.read import read_like

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")

SAMPLES = ["k7", "b2", "x9", "d4", "m1", "c8"]
GENES = ["TP53", "EGFR", "KRAS", "MYC"]
COUNTS = np.random.default_rng(0).integers(1, 900, (4, 6))
VALUES = COUNTS / 8
ARMS = ["sham", "drug"] * 3


def lines(*rows, separator="\t"):
    cells = (row if isinstance(row, str) else separator.join(map(str, row)) for row in rows)
    return "".join(f"{row}\n" for row in cells)


def body(about, values=VALUES):
    return [[*about(at, gene), *values[at]] for at, gene in enumerate(GENES)]


def quoted(name, cells):
    return [name, *(f'"{cell}"' for cell in cells)]


def geo(rows, n_summaries=1):
    return lines(
        '!Series_title\t"Wounds, burns; and more"',
        *['!Series_summary\t"We measured 1,2,3; then 4;5;6."'] * n_summaries,
        "",
        quoted("!Sample_title", [f"mouse_{name}" for name in SAMPLES]),
        quoted("!Sample_geo_accession", SAMPLES),
        quoted("!Sample_source_name_ch1", ["skin"] * 6),
        quoted("!Sample_characteristics_ch1", ["age: 3", *(f"arm: {arm}" for arm in ARMS[1:])]),
        quoted("!Sample_characteristics_ch1", ["arm: sham", "age: 5", "", "", "", "time: 10:30"]),
        "!series_matrix_table_begin",
        quoted('"ID_REF"', SAMPLES),
        *rows,
        "!series_matrix_table_end",
    )


def clinical(header, rows):
    comments = [header, header, ["STRING"] * len(header), [1] * len(header)]
    return lines(*(["#" + str(first), *rest] for first, *rest in comments), header, *rows)


def mutations(*comments):
    header = ["Hugo_Symbol", "Start_Position", "Variant_Classification", "Tumor_Sample_Barcode"]
    return lines(
        *comments,
        header,
        ["TP53", 11, "Missense_Mutation", "k7"],
        ["TP53", 12, "Nonsense_Mutation", "k7"],
        ["KRAS", 13, "Silent", "x9"],
        ["KRAS", 14, "Frame_Shift_Del", "b2"],
        ["Unknown", 15, "IGR", "b2"],
        ["TERT", 16, "5'Flank", "b2"],
    )


HTSEQ = ["__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned"]
STAR = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
GEO = geo(body(lambda at, gene: [f'"{gene}"']))
GCT = lines(
    "#1.3",
    [4, 6, 2, 2],
    ["id", "length", "pr_gene_symbol", *SAMPLES],
    ["arm", "na", "na", *ARMS],
    ["dose", "na", "na", 1, 2, 4, 8, -666, 2],
    *body(lambda at, gene: [200 + at, 900 * at, gene]),
)
CBIO = lines(["Hugo_Symbol", "Entrez_Gene_Id", *SAMPLES], *body(lambda at, gene: [gene, 70 + at]))
PATIENTS = clinical(
    ["PATIENT_ID", "OS_MONTHS"], [["p0", 3.5], ["p1", "[Not Available]"], ["p2", 9], ["p9", 1]]
)
BIOPSIES = clinical(
    ["PATIENT_ID", "SAMPLE_ID", "SUBTYPE"],
    [[f"p{at // 2}", name, ARMS[at]] for at, name in enumerate(SAMPLES)][::-1],
)
MAXQUANT = lines(
    [
        *("Protein IDs", "Gene names", "Peptides", "Intensity"),
        *(f"{kind} {name}" for kind in ("Intensity", "LFQ intensity") for name in SAMPLES),
        *("Reverse", "Potential contaminant", "id", "MS/MS IDs"),
    ],
    ["P9;CON__P8", "KRT1", 2, 5, *[7] * 12, "", "+", 9, "1;2"],
    *(
        [
            f"P{at};Q{at}",
            f"{gene};X",
            3,
            9,
            *[5] * 6,
            *VALUES[at],
            "",
            "",
            at,
            ";".join(["1234"] * 30_000),
        ]
        for at, gene in enumerate(GENES)
    ),
    ["REV__P7", "", 2, 5, *[7] * 12, "+", "", 8, "3"],
)
SAME = {
    "GCT 1.2": lines(
        "#1.2", [4, 6], ["Name", "Description", *SAMPLES], *body(lambda at, g: [f"{at}_at", g])
    ),
    "GCT 1.2 without descriptions, from a spreadsheet": lines(
        ["#1.2", *[""] * 7],
        [4, 6, *[""] * 6],
        ["NAME", "Description", *SAMPLES],
        *body(lambda at, gene: [gene, "na"]),
    ),
    "GCT 1.3": GCT,
    "GEO": GEO,
    "GEO with a long preamble": geo(body(lambda at, gene: [gene]), 1200),
    "cBioPortal": CBIO,
    "cBioPortal with decimal commas": CBIO.replace("\t", ";").replace(".", ","),
    "GISTIC": lines(
        ["Gene Symbol", "Locus ID", "Cytoband", *SAMPLES], *body(lambda at, g: [g, at, "1p36.3"])
    ),
    "generic assay": lines(
        ["ENTITY_STABLE_ID", "NAME", "URL", *SAMPLES],
        *([g, g, "NA", f">{VALUES[at, 0]}", *VALUES[at, 1:]] for at, g in enumerate(GENES)),
    ),
    "Firehose": lines(
        ["Hybridization REF", *SAMPLES],
        ["gene_id", *["normalized_count"] * 6],
        *body(lambda at, gene: [f"{gene}|{at}"]),
    ),
    "Firehose methylation": lines(
        ["Hybridization REF", *np.repeat(SAMPLES, 3)],
        ["Composite Element REF", *["Beta_value", "Gene_Symbol", "Genomic_Coordinate"] * 6],
        *([g, *(c for v in VALUES[at] for c in (v, "A;B", 5000))] for at, g in enumerate(GENES)),
    ),
    "featureCounts": lines(
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"',
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", *SAMPLES],
        *body(
            lambda at, gene: [
                gene,
                "1;1",
                ";".join(["11869"] * (40 + at)),
                "12227;12721",
                "+;+",
                735,
            ]
        ),
    ),
    "HTSeq": lines(
        ["", *SAMPLES], *body(lambda at, gene: [gene]), *([name, *[9000] * 6] for name in HTSEQ)
    ),
    "STAR, merged": lines(
        ["id", *SAMPLES], *([name, *range(6)] for name in STAR), *body(lambda at, gene: [gene])
    ),
    "HTSeq, merged and turned": lines(
        ["id", *GENES, *HTSEQ],
        *([name, *VALUES[:, at], 5, 6, 7, 8] for at, name in enumerate(SAMPLES)),
    ),
    "MaxQuant": MAXQUANT,
    "MaxQuant, saved from R": MAXQUANT.replace(" ", "."),
    "BIOM": lines("# Constructed from biom file", ["#OTU ID", *SAMPLES], *body(lambda at, g: [g])),
    "mothur": lines(
        ["label", "Group", "numOtus", *GENES, ""],
        *([0.03, name, 4, *VALUES[:, at], ""] for at, name in enumerate(SAMPLES)),
        *([0.05, name, 2, 7, 8, ""] for name in SAMPLES),
    ),
}


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return path

    return save


def check(data, values=VALUES.T, samples=SAMPLES, features=GENES):
    (view,) = data.views
    assert list(data.sample_ids) == samples
    assert list(view.feature_names) == features
    np.testing.assert_array_equal(view.values, values)


@pytest.mark.parametrize("kind", SAME)
def test_every_format_gives_the_same_view(save, kind):
    check(read(save("t.txt.gz", SAME[kind])))


@pytest.mark.parametrize("kind", ["GCT 1.3", "GEO", "cBioPortal", "Firehose", "MaxQuant", "BIOM"])
def test_a_known_format_is_no_guess_and_so_does_not_warn(save, kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataWarning)
        read(save("t.txt", SAME[kind]))


@pytest.mark.parametrize("kind", SAME)
def test_a_file_that_stops_within_a_line_is_refused(save, kind):
    text = SAME[kind]
    cut = text[: text.replace(",", ".").rindex(str(VALUES[3, 3]))].rstrip("\t;")
    with pytest.raises(InputError, match=r"cut\.txt.*truncated"):
        read(save("cut.txt", cut))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GCT.rsplit("203", 1)[0], "states 4 rows, but it has 3"),
        (GCT.replace("4\t6\t2", "4\t7\t2"), "states 7 samples, but it has 6"),
        (GCT.replace("4\t6\t2\t2", "900000000\t900000\t2\t2"), "claims"),
        (GCT.replace("4\t6\t2\t2", "many"), "line 2"),
        (SAME["GCT 1.2"].replace("Description\tk7", "k7\tDescription"), "among the samples"),
        (lines("^DATABASE = Geo", "!Database_name = GEO"), "SOFT file"),
        (GEO.rsplit('"MYC', 1)[0], "lacks its last line"),
        (GEO.split("!series_matrix")[0], "ends before its table"),
        (geo([]), "supplementary files"),
        (CBIO.splitlines()[0], "no rows"),
        (mutations().replace("\tx9", "\t"), "line 4 names no sample"),
        (MAXQUANT.replace("ntensity ", "dentification "), "no intensities"),
        (lines(["ID", "loc.start", "seg.mean"], ["k7", 5, 0.1]), "no table of samples"),
    ],
    ids=range(13),
)
def test_damage_is_refused_by_name(save, text, cause):
    with pytest.raises(InputError, match=rf"bad\.txt.*{cause}"):
        read(save("bad.txt", text))


def test_options_override_a_declaration(save):
    path = save("t.txt", CBIO)
    check(read(path, header="1"))
    check(read(path, id_column="Entrez_Gene_Id"), features=["70", "71", "72", "73"])
    check(read(path, samples_in="rows"), VALUES, GENES, SAMPLES)
    firehose = save(
        "f.txt",
        SAME["Firehose"].replace("gene_id\t" + "normalized_count\t" * 5, "g\ta\tb\tc\td\te\t"),
    )
    assert list(read(firehose, header="2", samples_in="columns").sample_ids[:2]) == ["a", "b"]


def test_a_gene_without_a_symbol_is_named_by_its_number(save):
    text = CBIO.replace("TP53", "").replace("EGFR", "NA").replace("KRAS", "MYC")
    check(read(save("t.txt", text)), features=["70", "71", "MYC (72)", "MYC (73)"])


def test_facts_in_a_gct_file_are_metadata_and_labels(save):
    data = read(save("t.gct", GCT), label_column="arm")
    assert list(data.labels) == ARMS
    np.testing.assert_array_equal(data.metadata["dose"], [1, 2, 4, 8, np.nan, 2])


def test_geo_characteristics_go_by_their_keys_and_not_their_lines(save):
    facts = read(save("t.txt.gz", GEO)).metadata
    assert list(facts["arm"]) == ARMS
    np.testing.assert_array_equal(facts["age"], [3, 5, *[np.nan] * 4])
    assert facts.loc["c8", ["title", "source", "time"]].tolist() == ["mouse_c8", "skin", "10:30"]


@pytest.mark.parametrize("series", [geo([]), GEO], ids=["sequencing", "array"])
def test_a_geo_series_describes_counts_that_go_by_title(save, series):
    counts = save(
        "counts.txt", CBIO.replace("\t".join(SAMPLES), "mouse_" + "\tmouse_".join(SAMPLES))
    )
    series = save("series.txt", series)
    assert list(read_metadata(series, read(counts))["arm"]) == ARMS
    assert list(read(counts, labels=series, label_column="arm").labels) == ARMS


def test_a_geo_series_without_values_is_metadata_beside_a_view(save):
    data = read(save("series.txt", geo([])), save("counts.txt", CBIO), label_column="arm")
    check(data)
    assert list(data.labels) == ARMS


def test_clinical_data_serve_as_labels_and_metadata(save):
    view, biopsies = save("rna.txt", CBIO), save("clinical.txt", BIOPSIES)
    assert list(read(view, labels=biopsies).labels) == ARMS
    assert list(read(view, biopsies, labels=biopsies).labels) == ARMS
    assert list(read_metadata(biopsies, read(view))["SUBTYPE"]) == ARMS
    check(read(view, biopsies))
    assert read(view, biopsies, select=["rna", "clinical"]).names == ["rna", "clinical"]


def test_xena_and_firehose_clinical_tables_are_metadata(save):
    upper = [name.upper() for name in SAMPLES]
    view = save("rna.txt", CBIO.replace("\t".join(SAMPLES), "\t".join(upper)))
    xena = lines(["sampleID", "_PATIENT", "arm"], *zip(upper, "ppqqrr", ARMS, strict=True))
    firehose = lines(
        ["Hybridization REF", *SAMPLES],
        ["Composite Element REF", *["value"] * 6],
        ["years_to_birth", 40, 41, "NA", 43, 44, 45],
        ["arm", *ARMS],
    )
    for text in (xena, firehose):
        data = read(view, save("facts.txt", text))
        check(data, samples=upper)
        assert list(data.metadata["arm"]) == ARMS
    assert data.metadata["years_to_birth"].sum() == 213


def test_facts_that_match_no_sample_warn(save):
    with pytest.warns(DataWarning, match="None of its IDs"):
        read(save("rna.txt", CBIO), save("patients.txt", PATIENTS))


@pytest.mark.parametrize(
    ("comment", "more"), [("#version 2.4", []), ("#Sequenced_Samples: b2 m1\tk7", ["m1"])]
)
def test_mutations_become_a_table_of_samples_by_genes(save, comment, more):
    data = read(save("t.maf", mutations(comment)))
    flags = [[0, 0, 1], [0, 0, 0], [1, 1, 0], *[[0, 0, 0]] * len(more)]
    check(data, flags, ["k7", "x9", "b2", *more], ["KRAS", "TERT", "TP53"])
    assert data.views[0].observed.all()


def read_after(fitted, path):
    return read_like(FittedLayout(fitted.views, **inferred_in(fitted)), path)


@pytest.mark.parametrize("kind", SAME)
def test_new_samples_are_read_as_the_fitted_ones(save, kind):
    path = save("t.txt", SAME[kind])
    check(read_after(read(path), path))


@pytest.mark.parametrize("name", ["t.maf", "new.maf"])
def test_genes_that_no_new_sample_has_mutated_are_zeros(save, name):
    fitted = read(save("t.maf", mutations("#sequenced_samples: " + " ".join("ABCDEFGHIJKL"))))
    new = read_after(fitted, save(name, mutations().split("KRAS")[0]))
    check(new, [[1, 0, 0]], ["k7"], ["TP53", "KRAS", "TERT"])


@pytest.fixture
def study(save, tmp_path):
    for name, kind, datatype, text in [
        ("mrna_seq", "MRNA_EXPRESSION", "CONTINUOUS", CBIO),
        ("mrna_seq_zscores", "MRNA_EXPRESSION", "Z-SCORE", CBIO.replace(".", ".000")),
        ("rppa_zscores", "PROTEIN_LEVEL", "Z-SCORE", CBIO),
        ("mutations", "MUTATION_EXTENDED", "MAF", mutations()),
        (
            "cna_hg19",
            "COPY_NUMBER_ALTERATION",
            "SEG",
            "ID\tchrom\tseg.mean\nk7\t1\t.1\nk7\t2\t.2\n",
        ),
        ("timeline", "CLINICAL", "TIMELINE", "PATIENT_ID\tSTART_DATE\np0\t1\np0\t2\n"),
        ("clinical_patient", "CLINICAL", "PATIENT_ATTRIBUTES", PATIENTS),
        ("clinical_sample", "CLINICAL", "SAMPLE_ATTRIBUTES", BIOPSIES),
    ]:
        save(f"data_{name}.txt", text)
        save(
            f"meta_{name}.txt",
            f"cancer_study_identifier: s\ngenetic_alteration_type: {kind}\n"
            f"datatype: {datatype}\ndata_filename: data_{name}.txt\n",
        )
    save("case_lists/cases_sequenced.txt", "case_list_ids: k7\tb2\tx9\td4\n")
    return tmp_path


def test_a_study_has_a_view_for_each_assay_and_its_patients_as_metadata(study):
    with pytest.warns(DataWarning, match="set aside.*data_mrna_seq_zscores"):
        data = read(study, label_column="subtype")
    assert list(data.names) == ["data_mrna_seq", "data_mutations", "data_rppa_zscores"]
    assert list(data.labels) == ARMS
    assert list(data.views[1].observed) == [True] * 4 + [False] * 2
    months = [3.5, 3.5, np.nan, np.nan, 9, 9]
    np.testing.assert_array_equal(data.metadata["OS_MONTHS"], months)
    facts = read_metadata(study / "data_clinical_patient.txt", data)
    np.testing.assert_array_equal(facts["OS_MONTHS"], months)


def test_select_reaches_the_files_that_a_study_sets_aside(study):
    data = read(study, select="data_mrna_seq_zscores")
    assert list(data.names) == ["data_mrna_seq_zscores"]
    assert list(data.metadata["SUBTYPE"]) == ARMS


def htseq(at):
    return lines(*zip(GENES, COUNTS[:, at], strict=True), *([name, 5000] for name in HTSEQ))


def star(at):
    rows = ([gene, count, 0, count] for gene, count in zip(GENES, COUNTS[:, at], strict=True))
    return lines(*([name, 70, 70, 70] for name in STAR), *rows)


def gdc(at):
    return lines(
        "# gene-model: GENCODE v36",
        [
            "gene_id",
            "gene_name",
            "unstranded",
            "stranded_first",
            "stranded_second",
            "tpm_unstranded",
        ],
        *([name, "", 70, 70, 70, ""] for name in STAR),
        *([f"ENSG{row}.1", gene, COUNTS[row, at], 1, 2, 0.125] for row, gene in enumerate(GENES)),
    )


def feature_counts(at):
    rows = ([gene, 1, 1, 9, "+", 9, COUNTS[row, at]] for row, gene in enumerate(GENES))
    return lines(["Geneid", "Chr", "Start", "End", "Strand", "Length", "reads.bam"], *rows)


def estimated(*header):
    def write(at):
        cells = ([n if c.lower() == "tpm" else 7.5 for c in header[1:]] for n in COUNTS[:, at])
        return lines(header, *([gene, *row] for gene, row in zip(GENES, cells, strict=True)))

    return write


def lone_column(at):
    return lines(*zip(GENES, COUNTS[:, at], strict=True))


SALMON = estimated("Name", "Length", "EffectiveLength", "TPM", "NumReads")
KALLISTO = estimated("target_id", "length", "eff_length", "est_counts", "tpm")
RSEM = estimated("gene_id", "length", "effective_length", "expected_count", "TPM", "FPKM")
ORDER = np.argsort(SAMPLES)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("{}.htseq.counts.gz", htseq),
        ("{}_ReadsPerGene.out.tab", star),
        ("{}/ReadsPerGene.out.tab", star),
        ("{}.featureCounts.txt", feature_counts),
        ("{}/quant.sf", SALMON),
        ("{}/abundance.tsv", KALLISTO),
        ("{}.genes.results", RSEM),
        ("{}.txt.gz", lone_column),
        ("{}_counts.txt", lambda at: lines(["gene", "count"]) + lone_column(at)),
    ],
)
def test_a_folder_with_a_file_for_each_sample_is_one_view(save, tmp_path, name, write):
    for at, sample in enumerate(SAMPLES):
        save(name.format(sample), write(at))
    save("b2_SJ.out.tab", "chr1\t5\t9\nchr1\t6\t9\n")
    check(read(tmp_path), COUNTS.T[ORDER], sorted(SAMPLES))


def test_lists_of_genes_are_matched_by_name_and_one_is_enough_for_a_fitted_model(save, tmp_path):
    texts = [lone_column(at).splitlines(keepends=True)[:: (-1) ** at] for at in range(6)]
    paths = [save(f"{name}.txt", "".join(text)) for name, text in zip(SAMPLES, texts, strict=True)]
    check(fitted := read(*paths), COUNTS.T)
    check(read_after(fitted, paths[2]), COUNTS.T[2:3], SAMPLES[2:3])


def test_repeated_gene_names_stay_apart_in_files_of_one_sample(save):
    paths = [save(f"{at}.txt", htseq(at).replace("EGFR", "TP53")) for at in range(2)]
    np.testing.assert_array_equal(read(*paths).views[0].values, COUNTS.T[:2])


def test_the_gdc_sample_sheet_names_the_samples(save, tmp_path):
    sheet = [["File ID", "File Name", "Case ID", "Sample ID", "Sample Type"]]
    for at, sample in enumerate(SAMPLES):
        path = save(f"f{at}/u{at}.rna_seq.augmented_star_gene_counts.tsv", gdc(at))
        sheet.append([f"f{at}", path.name, f"p{at // 2}", sample, ARMS[at]])
    save("gdc_sample_sheet.tsv", lines(*sheet))
    data = read(tmp_path)
    check(data, COUNTS.T)
    assert list(data.metadata["Sample Type"]) == ARMS


@pytest.mark.parametrize("write", [htseq, star])
def test_a_truncated_file_among_the_samples_is_refused(save, tmp_path, write):
    save("a.txt", write(0))
    save("b.txt", write(1).split("MYC")[0])
    with pytest.raises(InputError, match=r"b\.txt.*truncated"):
        read(tmp_path)


def test_a_list_of_symbols_still_names_the_features_of_a_matrix(save, tmp_path):
    np.save(tmp_path / "values.npy", VALUES.T)
    save("genes.txt", lines("Hugo_Symbol", *GENES))
    assert list(read(tmp_path).views[0].feature_names) == GENES


def test_numbered_samples_of_a_mutation_list_keep_their_ids(save):
    text = (
        mutations()
        .replace("Tumor_Sample_Barcode", "tumor sample barcode")
        .replace("k7", "1")
        .replace("x9", "2")
        .replace("b2", "3")
    )
    assert list(read(save("t.maf", text)).sample_ids) == ["1", "2", "3"]


def test_a_very_wide_geo_series_ends_at_its_marker(save):
    ids = [f"GSM{at}" for at in range(1200)]
    values = np.arange(2400).reshape(2, 1200) / 4
    rows = [quoted('"ID_REF"', ids), ['"a"', *values[0]], ['"b"', *values[1]]]
    top = [quoted("!Sample_title", ['5 ft 2"', *ids[1:]]), "!series_matrix_table_begin"]
    data = read(save("t.txt", lines(*top, *rows, "!series_matrix_table_end")))
    check(data, values.T, ids, ["a", "b"])
    assert list(data.metadata["title"][2:]) == ids[2:]


def test_maxquant_zeros_are_missing(save):
    values = VALUES.T.copy()
    values[2, 1] = np.nan
    check(read(save("t.txt", MAXQUANT.replace(f"\t{VALUES[1, 2]}\t", "\t0\t"))), values)


def test_layer_chooses_another_of_maxquants_quantities(save):
    check(read(save("t.txt", MAXQUANT), layer="Intensity"), np.full((6, 4), 5))


def test_maxquant_saved_by_a_spreadsheet_loses_no_protein_and_gains_none(save):
    values = VALUES.copy()
    values[[0, 2], -1] = 0
    header = ["Protein IDs", *(f"LFQ intensity {name}" for name in SAMPLES), "Reverse"]
    first, *others = body(lambda at, gene: [gene], values)
    text = lines(header, first, "1701;1702;1703", *others, ["REV__P7", *[5] * 6, "+"])
    with warnings.catch_warnings(action="error"):
        check(read(save("t.txt", text)), np.where(values, values, np.nan).T)


CLADES = ["UNCLASSIFIED", "k__B", "k__B|p__F", "k__B|p__F|s__a", "k__B|p__F|s__a|t__1"]


@pytest.mark.parametrize(
    "top",
    [
        ["#mpa_vJan21", ["clade_name", "one", "two"]],
        [["ID", "one", "two"], ["#SampleID", "Metaphlan2_Analysis", "Metaphlan2_Analysis"]],
        [["#SampleID", "one", "two"]],
    ],
)
def test_metaphlan_keeps_one_rank(save, top):
    rows = [[clade, 60.5, 30] for clade in CLADES] + [["k__B|p__F|s__b", 39.5, 70]]
    data = read(save("t.txt", lines(*top, *rows)))
    check(data, [[60.5, 39.5], [30, 70]], ["one", "two"], ["s__a", "s__b"])


def test_taxa_that_a_profile_lacks_are_zeros(save, tmp_path):
    top = ["#mpa_v30", ["#SampleID", "Metaphlan_Analysis"]]
    top.append(["#clade_name", "NCBI_tax_id", "relative_abundance", "additional_species"])
    rows = [[clade, "2|1239", 60.5] for clade in CLADES]
    save("one_profile.txt", lines(*top, *rows))
    save(
        "two_profile.txt",
        lines(*top, *rows, ["k__B|p__F|s__b", "2|9", 39.5, "k__B|s__c,k__B|s__d"]),
    )
    check(read(tmp_path), [[60.5, 0], [60.5, 39.5]], ["one", "two"], ["s__a", "s__b"])
    new = read_after(read(tmp_path), tmp_path / "one_profile.txt")
    check(new, [[60.5, 0]], ["one"], ["s__a", "s__b"])


def test_a_lineage_names_the_taxa_and_qiime_metadata_match(save):
    rows = [[17, *COUNTS[0], "k__B; g__Vibrio; s__"], [4, *COUNTS[1], ""]]
    table = save("t.tsv", lines(["#OTU ID", *SAMPLES, "taxonomy"], *rows))
    facts = [["#SampleID", "arm"], ["#q2:types", "categorical"], *zip(SAMPLES, ARMS, strict=True)]
    data = read(table, labels=save("m.tsv", lines(*facts)))
    check(data, COUNTS[:2].T, features=["g__Vibrio (17)", "4"])
    assert list(data.labels) == ARMS


@pytest.mark.parametrize("n_header_rows", [3, 2, 1])
def test_only_the_answers_of_a_survey_are_features(save, n_header_rows):
    columns = {
        "IPAddress": ("IP Address", "ipAddress", ["10.0.0.1"] * 6),
        "Duration (in seconds)": ("Duration (in seconds)", "duration", COUNTS[0]),
        "ResponseId": ("Response ID", "_recordId", SAMPLES),
        "LocationLatitude": ("Location Latitude", "locationLatitude", VALUES[0]),
        "Q1": ("Do you agree,\nor not?", "QID1", COUNTS[1] % 5),
        "Q2": ("And now?", "QID2", COUNTS[2] % 5),
        "Q3_Page Submit": ("Timing", "QID3_PAGE_SUBMIT", VALUES[3]),
    }
    if n_header_rows == 3:
        columns["arm"] = ("arm", "arm", [1, 2] * 3)
    frame = pd.DataFrame(
        {
            name: [*[wording, f'{{"ImportId":"{key}"}}'][: n_header_rows - 1], *cells]
            for name, (wording, key, cells) in columns.items()
        }
    )
    path = save("survey.csv", frame.to_csv(index=False, lineterminator="\n"))
    data = read(path)
    check(data, COUNTS[1:3].T % 5, features=["Q1", "Q2"])
    assert list(data.metadata["Duration (in seconds)"]) == list(COUNTS[0])
    assert ("arm" in data.metadata) == (n_header_rows == 3)
    assert not {"IPAddress", "LocationLatitude"} & set(data.metadata)
    by_seconds = read(path, id_column="Duration (in seconds)")
    assert list(by_seconds.metadata["ResponseId"]) == SAMPLES
    assert list(read_metadata(path, data)["Q2"]) == list(COUNTS[2] % 5)


@pytest.mark.parametrize(("separator", "inner"), [("\t", ";"), ("\t", ","), (",", ";"), (";", "|")])
def test_lists_inside_cells_do_not_set_the_separator(save, separator, inner):
    rows = ([name, *VALUES[:, at], inner.join(["91285"] * 50)] for at, name in enumerate(SAMPLES))
    text = lines(["id", *GENES, "Evidence IDs"], *rows, separator=separator)
    check(read(save("t.txt", text), text_columns="none"))


@pytest.mark.parametrize("panels", [["Cardio"] * 4, ["Cardio"] * 2 + ["Neuro(v.3)"] * 2])
def test_only_the_assays_and_samples_of_an_olink_export_count(save, panels):
    text = lines(
        ["Project", "NPX Signature"],
        ["NPX data"],
        ["Panel", *panels, *panels[:1] * 3],
        ["Assay", *GENES, "Plate ID", "QC Warning", "QC Deviation from median"],
        ["Uniprot ID", *(f"P0{at}" for at in range(4)), "", "", "Inc Ctrl"],
        ["OlinkID", *(f"OID0{at}" for at in range(4)), "", "", ""],
        [""] * 8,
        *(
            [name, *row, "plate A", "Pass", row[0] / 9]
            for name, row in zip(SAMPLES, VALUES.T, strict=True)
        ),
        [""] * 8,
        ["LOD", 1, 1, 2, 2, "", "", ""],
        ["Missing Data freq.", *["2%"] * 4, "", "", ""],
        ["Normalization", *["Intensity"] * 4, "", "", ""],
    )
    data = read(save("data.txt", text))
    assert list(data.sample_ids) == SAMPLES
    assert len(data.views) == len(set(panels))
    np.testing.assert_allclose(np.hstack([view.values for view in data.views]), VALUES.T)
    assert set(data.metadata.filter(like="Plate ID").iloc[:, 0]) == {"plate A"}


@pytest.mark.parametrize("top", [[], [[f"V{at}" for at in range(1, 8)]]])
def test_merged_clinical_data_of_firehose_name_their_patients_far_down(save, top):
    fields = [[f"admin.field_{letter}", *"123456"] for letter in "abcdefghijklmn"]
    patients = [f"TCGA-AA-000{at}" for at in range(6)]
    barcodes = ["patient.bcr_patient_barcode", *map(str.lower, patients)]
    facts = save("clin.merged.txt", lines(*top, *fields, barcodes, ["patient.arm", *ARMS]))
    view = save("data.txt", lines(["Hugo_Symbol", *patients], *body(lambda at, gene: [gene])))
    assert list(read([view, facts]).metadata["patient.arm"]) == ARMS


@pytest.mark.parametrize("status", ["None\tValid", "LOH\tValid", "Somatic\tRedacted", "\tWildtype"])
def test_calls_that_cbioportal_rejects_do_not_count(save, status):
    header = "Hugo_Symbol\tTumor_Sample_Barcode\tMutation_Status\tValidation_Status"
    calls = ["TP53\ta\tSomatic\tValid", "KRAS\tb\tNA\tUntested", f"TP53\tc\t{status}"]
    check(
        read(save("data.txt", lines(header, *calls))),
        [[0, 1], [1, 0], [0, 0]],
        list("abc"),
        ["KRAS", "TP53"],
    )


@pytest.mark.parametrize(("listed", "egfr"), [("", np.nan), ("TP53\tEGFR", 0)])
def test_a_gene_outside_the_panel_of_a_sample_is_missing(save, listed, egfr):
    panels = ["a\tsmall", "b\tsmall", "c\tWXS", "d\tlarge"]
    save("data_gene_panel_matrix.txt", lines("SAMPLE_ID\tmutations", *panels))
    save("data_gene_panel_small.txt", f"stable_id: small\ngene_list: {listed}\n")
    calls = ["TP53\ta\tNonsense", "EGFR\tc\tNonsense", "MYC\td\tNonsense", "TP53\td\tSilent"]
    path = save(
        "data.txt", lines("Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification", *calls)
    )
    values = [[egfr, np.nan, 1], [1, 0, 0], [np.nan, 1, 0]]
    check(read(path), values, list("acd"), ["EGFR", "MYC", "TP53"])


@pytest.mark.parametrize("n_on_small_panel", [0, 100])
def test_signs_of_a_panel_that_no_file_names_get_a_warning(save, rng, n_on_small_panel):
    calls = rng.random((200, 250)) < np.append(np.full(30, 0.2), np.full(220, 0.06))
    calls[:n_on_small_panel, 30:] = False
    rows = ([f"G{gene}", f"T{sample}"] for sample, gene in np.argwhere(calls))
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        read(save("data.txt", lines("Hugo_Symbol\tTumor_Sample_Barcode", *rows)))
    assert any("smaller panel" in str(w.message) for w in seen) == bool(n_on_small_panel)


def test_metaphlan_with_the_names_of_gtdb_keeps_one_rank(save):
    species = body(lambda at, gene: [f"d__Bacteria;p__P;s__{gene}"])
    sums = [[name, *VALUES.sum(axis=0)] for name in ("d__Bacteria", "d__Bacteria;p__P")]
    data = read(save("data.txt", lines("#mpa_v4", ["clade_name", *SAMPLES], *sums, *species)))
    check(data, features=[f"s__{gene}" for gene in GENES])


def test_a_profile_without_any_hit_has_none_of_the_taxa(save, tmp_path):
    top = "#mpa_v4\n#clade_name\tNCBI_tax_id\trelative_abundance\n"
    save("a_profile.txt", top + "k__B\t2\t100\nk__B|s__x\t2|3\t60\nk__B|s__y\t2|4\t40\n")
    save("b_profile.txt", top + "UNCLASSIFIED\t-1\t100\n")
    check(read(tmp_path), [[60, 40], [0, 0]], ["a", "b"], ["s__x", "s__y"])


@pytest.mark.parametrize("form", ["meta_{}.txt", "{}_meta.txt", "{}.meta"])
def test_a_meta_file_has_that_word_anywhere_in_its_name(save, tmp_path, form):
    for name, kind in (("levels", "CONTINUOUS"), ("scores", "Z-SCORE")):
        save(f"{name}.txt", lines(["Hugo_Symbol", *SAMPLES], *body(lambda at, gene: [gene])))
        fields = f"genetic_alteration_type: MRNA_EXPRESSION\ndatatype: {kind}\n"
        save(form.format(name), f"cancer_study_identifier: s\n{fields}data_filename: {name}.txt\n")
    assert list(read(tmp_path).names) == ["levels"]
