import datetime
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewfuse import InputError
from viewfuse.reading import read

openpyxl = pytest.importorskip("openpyxl")
xlwt = pytest.importorskip("xlwt")
pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def test_each_sheet_of_numbers_is_a_view_and_the_rest_is_set_aside(tmp_path):
    book = workbook(
        About=[["Exported from the lab"], ["Do not edit this"]],
        rna=[[], [None, "Counts"], [None, "id", "a", "b"]]
        + [[None, name, at, 0.5] for at, name in enumerate("wxyz")],
        protein=[["id", "c", "when"]]
        + [[name, at, datetime.date(2024, 1, 2)] for at, name in enumerate("zyxw")]
        + [["Total", 6]],
        old=[["id", "d"], ["w", 1]],
        groups=[["id", "class"], *zip("xwzy", "ABAB", strict=True)],
    )
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "b.xlsx")
    with pytest.warns(match="totals"):
        data = read(tmp_path / "b.xlsx")
    assert data.names == ["rna", "protein"]
    assert data["protein"].tolist() == [[3], [2], [1], [0]]
    assert list(data.labels) == list("BABA")
    assert all(word in " ".join(data.notes) for word in ("About", "hidden", "'when'"))
    assert read(tmp_path / "b.xlsx", select=["protein", "old"]).names == ["protein", "old"]


def test_numbers_keep_their_value_beside_text_with_decimal_commas(tmp_path):
    book = workbook(Sheet1=[["id", "a", "b"], [7, 1.234, "1,5"], [8, 5, "2,25"]])
    book["Sheet1"]["A2"].number_format = "000"
    book.save(tmp_path / "b.xlsx")
    data = read(tmp_path / "b.xlsx")
    assert data["b"].tolist() == [[1.234, 1.5], [5, 2.25]]
    assert list(data.sample_ids) == ["007", "8"]


def test_a_formula_without_a_result_is_not_read_as_missing(tmp_path):
    workbook(S=[["a", "b"], [1.5, "=A2*2"], [2.5, 5]]).save(tmp_path / "b.xlsx")
    with pytest.raises(InputError, match="formula in B2"):
        read(tmp_path / "b.xlsx")


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), digits=st.integers(0, 6), offset=st.integers(0, 3))
def test_shuffled_sheets_are_matched_wherever_their_tables_start(
    tmp_path_factory, seed, digits, offset
):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("book") / "b.xlsx"
    ids = [f"{number:03}" for number in range(9)]
    frames = {
        name: pd.DataFrame(rng.uniform(1, 900, (9, 4)).round(digits), ids).add_prefix(name)
        for name in "uv"
    }
    frames["v"].iloc[2, 1] = np.nan
    with pd.ExcelWriter(path) as writer:
        for name, frame in frames.items():
            rows = frame.iloc[rng.permutation(9)]
            rows.to_excel(writer, sheet_name=name, startrow=offset, startcol=offset)
    data = read(path)
    for name, frame in frames.items():
        np.testing.assert_allclose(data[name], frame.loc[data.sample_ids])


@pytest.mark.parametrize("cell", ["A40000", "XFD3000"])
def test_a_formatted_empty_cell_is_no_part_of_the_table(tmp_path, cell):
    book = workbook(S=np.arange(0.5, 3000).reshape(3, 1000).tolist())
    book["S"][cell].number_format = "0.00"
    book.save(tmp_path / "b.xlsx")
    assert read(tmp_path / "b.xlsx", samples_in="rows").shape == (3, 1000)


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("blood")
    day = datetime.date(2024, 1, 2)
    rows = [["id", "a", "b", "ill", "when"], [7, 1.234, 1.234, True, day], [8, 5, None, False, day]]
    for row, values in enumerate(rows):
        for at, pattern in enumerate(["000", "0.0", "General", "General", "YYYY-MM-DD"]):
            if values[at] is not None:
                sheet.write(row, at, values[at], xlwt.easyxf(num_format_str=pattern))
    sheet.row(2).set_cell_error(2, "#DIV/0!")
    sheet.write(9000, 255, None, xlwt.easyxf(num_format_str="0.00"))
    old = book.add_sheet("old")
    old.visibility = 1
    for row, value in enumerate(["x", 1.5, 2.5]):
        old.write(row, 0, value)
    book.save(path)


def ods_cell(shown, attributes=""):
    return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"


def ods_row(*cells, repeats=1):
    rest = '<table:table-cell table:number-columns-repeated="16000"/>'
    start = f'<table:table-row table:number-rows-repeated="{repeats}">'
    return f"{start}{''.join(cells)}{rest}</table:table-row>"


def write_ods(path, *more_rows):
    when = ods_cell("Jan 2", 'office:date-value="2024-01-02"')
    rows = [
        ods_row(*map(ods_cell, ["id", "a", "b", "ill", "when"])),
        ods_row(
            ods_cell("007", 'office:value="7"'),
            ods_cell("1,2", 'office:value="1.234" table:number-columns-repeated="2"'),
            ods_cell("WAHR", 'office:boolean-value="true"'),
            when,
        ),
        ods_row(
            ods_cell("008", 'office:value="8"'),
            ods_cell("5,0", 'office:value="5"'),
            ods_cell("#DIV/0!", 'office:value="0"'),
            ods_cell("FALSCH", 'office:boolean-value="false"'),
            when,
        ),
        ods_row(repeats=1_048_000),
        *more_rows,
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "table", "text")
    )
    content = f"""<office:document-content {spaces}><office:automatic-styles>
        <style:style style:name="ta2"><style:table-properties table:display="false"/></style:style>
        </office:automatic-styles><office:body><office:spreadsheet>
        <table:table table:name="old" table:style-name="ta2">
        {"".join(ods_row(ods_cell(text)) for text in ("x", "1.5", "2.5"))}</table:table>
        <table:table table:name="blood">{"".join(rows)}</table:table>
        </office:spreadsheet></office:body></office:document-content>"""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", content)


@pytest.mark.parametrize(("name", "write"), [("b.xls", write_xls), ("b.ods", write_ods)])
def test_other_workbooks_read_alike_and_are_named_when_truncated(tmp_path, name, write):
    write(path := tmp_path / name)
    data = read(tmp_path)
    assert data.names == ["blood"]
    assert list(data.sample_ids) == ["007", "008"]
    np.testing.assert_array_equal(data["blood"], [[1.234, 1.234, 1], [5, np.nan, 0]])
    assert read(path, select="old")["old"].tolist() == [[1.5], [2.5]]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match=f"{name}.*damaged"):
        read(path)


@pytest.mark.parametrize(
    ("text", "across", "down"), [("1", 2 * 10**9, 1), ("1", 1, 2 * 10**9), ("x" * 9999, 9, 9999)]
)
def test_a_small_ods_file_cannot_claim_a_huge_sheet(tmp_path, text, across, down):
    cell = ods_cell(text, f'table:number-columns-repeated="{across}"')
    write_ods(tmp_path / "b.ods", ods_row(cell, repeats=down))
    with pytest.raises(InputError, match=r"b\.ods claims"):
        read(tmp_path / "b.ods")


def test_text_and_new_workbooks_may_be_named_xls(tmp_path):
    (tmp_path / "a.xls").write_text("id\tg\nx\t1.5\ny\t2.5\n")
    workbook(Sheet1=[["id", "h"], ["y", 3.5], ["x", 4.5]]).save(tmp_path / "b.xls")
    data = read(tmp_path)
    assert (data["a"].tolist(), data["b"].tolist()) == ([[1.5], [2.5]], [[4.5], [3.5]])


def test_an_xls_file_with_a_wiped_sector_is_never_read_short(tmp_path, rng):
    values, book, path = rng.normal(size=(60, 6)), xlwt.Workbook(), tmp_path / "b.xls"
    sheet = book.add_sheet("data")
    for row, cells in enumerate([list("abcdef"), *values.tolist()]):
        for at, cell in enumerate(cells):
            sheet.write(row, at, cell)
    book.save(path)
    whole, n_refused = path.read_bytes(), 0
    for at in range(0, len(whole), 512):
        path.write_bytes(whole[:at] + bytes(512) + whole[at + 512 :])
        try:
            np.testing.assert_allclose(read(path)["data"], values)
        except InputError:
            n_refused += 1
    assert n_refused > 10
