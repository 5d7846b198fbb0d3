import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite
from support import checked

from viewfuse import InputError
from viewfuse.reading.formats.cell_ranger import is_10x_folder, read_10x
from viewfuse.reading.formats.matrix_market import read_matrix_market
from viewfuse.reading.options import ReadOptions

COUNTS = np.random.default_rng(0).poisson(1.0, (6, 4))
BARCODES = [f"{letter}-1" for letter in "ABCDEF"]
FEATURES = [
    "E1\tCD4\tGene Expression",
    "P1\tCD4_prot\tAntibody Capture",
    "E2\tNA\tGene Expression",
    "E3\tCD4\tGene Expression",
]
BANNER = b"%%MatrixMarket matrix coordinate real general\n"


def write(path, content):
    if isinstance(content, list):
        content = "".join(f"{line}\n" for line in content).encode()
    elif not isinstance(content, bytes):
        mmwrite(buffer := io.BytesIO(), content)
        content = buffer.getvalue()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def write_10x(folder, features=FEATURES, name="features.tsv", prefix="", suffix=""):
    write(folder / f"{prefix}matrix.mtx{suffix}", sparse.coo_array(COUNTS.T))
    write(folder / f"{prefix}barcodes.tsv{suffix}", BARCODES)
    write(folder / f"{prefix}{name}{suffix}", features)
    return folder


@pytest.mark.parametrize("name", ["bad.mtx", "bad.mtx.gz"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"1,2\n3,4\n",
        BANNER,
        BANNER + b"3 3 2\n1 1 1\n",
        BANNER + b"3 3 2\n1 1 1\n2 2",
        BANNER + b"3 3 2\n1 1 1\n2 2 1.5e",
        BANNER + b"3 3 1\n1 1 1\0\n",
        BANNER + b"3 3 1\n1 1 1,5\n",
        BANNER + b"3 3 1\n9 1 1\n",
        BANNER + b"3 3 900000000000\n1 1 1\n",
        BANNER + b"2000000000 2000000000 1\n1 1 1\n",
        BANNER + b"15000000 15000000 1\n1 1 1\n",
        BANNER + b"15000000 3 1\n1 1 1\n",
        BANNER.replace(b"coordinate", b"array") + b"900000 900000\n1\n",
        BANNER.replace(b"coordinate", b"array") + b"0 3\n",
    ],
)
def test_a_damaged_or_lying_file_is_named(tmp_path, name, content):
    with pytest.raises(InputError, match=name):
        read_matrix_market(write(tmp_path / name, content), ReadOptions())


@pytest.mark.parametrize("end", [b"", b" ", b"\r", b"\r\n\r\n"])
def test_the_last_line_may_end_in_any_way(tmp_path, end):
    path = write(tmp_path / "a.mtx", BANNER + b"% made by hand, today\n3 2 1\n3 2 1.5" + end)
    assert read_matrix_market(path, ReadOptions()).views[0].values[2, 1] == 1.5


def test_a_file_declared_as_integers_keeps_its_values(tmp_path):
    content = BANNER.replace(b"real", b"integer") + b"3 2 2\n1 1 1e+05\n3 2 1.5\n"
    (view,) = read_matrix_market(write(tmp_path / "a.mtx", content), ReadOptions()).views
    assert list(view.values.data) == [100_000, 1.5]


@pytest.mark.parametrize(("prefix", "suffix"), [("", ""), ("GSM1_", ".gz")])
def test_a_10x_folder_has_a_view_per_feature_type(tmp_path, prefix, suffix):
    assert is_10x_folder(write_10x(tmp_path, prefix=prefix, suffix=suffix))
    genes, proteins = checked(read_10x(tmp_path, ReadOptions())).views
    assert (genes.name, proteins.name) == ("Gene Expression", "Antibody Capture")
    assert list(genes.sample_ids) == BARCODES
    assert list(genes.feature_names) == ["CD4 (E1)", "NA", "CD4 (E3)"]
    assert_array_equal(genes.values.toarray(), COUNTS[:, [0, 2, 3]])
    assert_array_equal(proteins.values.toarray(), COUNTS[:, [1]])


@pytest.mark.parametrize(
    ("name", "line", "feature"),
    [("genes.tsv", "E{0}\tG{0}", "G0"), ("peaks.bed", "chr1\t{0}\t9", "chr1:0-9")],
)
def test_older_and_atac_folders_are_one_view(tmp_path, name, line, feature):
    write_10x(tmp_path, [line.format(i) for i in range(4)], name)
    (view,) = checked(read_10x(tmp_path, ReadOptions())).views
    assert (view.name, view.feature_names[0]) == (tmp_path.name, feature)


def test_feature_types_can_be_selected(tmp_path):
    contents = read_10x(write_10x(tmp_path), ReadOptions(select=["Antibody Capture"]))
    assert [view.name for view in contents.views] == ["Antibody Capture"]
    assert "set aside 'Gene Expression'" in contents.notes[0]
    with pytest.raises(InputError, match=r"no 'Peaks'.*'Gene Expression'"):
        read_10x(tmp_path, ReadOptions(select=["Peaks"]))


def test_lists_that_do_not_fit_the_matrix_are_an_error(tmp_path):
    with pytest.raises(InputError, match=r"4 × 6, but features\.tsv lists 3"):
        read_10x(write_10x(tmp_path, FEATURES[:3]), ReadOptions())


def test_a_matrix_without_its_lists_is_not_a_10x_folder(tmp_path):
    assert not is_10x_folder(write(tmp_path / "matrix.mtx", COUNTS))
    assert not is_10x_folder(tmp_path)


def test_unsigned_counts_are_read(tmp_path):
    path = write(tmp_path / "a.mtx", sparse.coo_array(COUNTS.astype(np.uint32)))
    assert_array_equal(read_matrix_market(path, ReadOptions()).views[0].values.toarray(), COUNTS)
