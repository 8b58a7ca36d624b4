"""A file gives the cells that were written to it, or an error that says where it is unclear."""

import csv
import io
import re
from datetime import date, datetime
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopipe.cli import sheets
from autopipe.cli.sheets import read_sheet

HEADER = ["größe", "code", "town", "Sold Out"]
ROWS = [["1,5", "007", "Köln", "yes"], ["NA", "042", "Saint-Étienne, Loire", "no"], ["12", "100", None, "no"]]


def written(rows=(HEADER, *ROWS), **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def cells(sheet):
    return sheet.table.astype(object).where(sheet.table.notna(), None).to_numpy().tolist()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "data.csv"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(path, [" sold  out", "y"], **options)

    return read


FORMS = {
    "clean": (written(), 0),
    "tabs": (written(delimiter="\t"), 0),
    "bars and quotes": (written(delimiter="|", quoting=csv.QUOTE_ALL), 0),
    "byte-order mark": (written(lineterminator="\r\n").encode("utf-8-sig"), 0),
    "old Mac line ends": (written(lineterminator="\r"), 0),
    "no last line end": (written().rstrip(), 0),
    "Windows code page": (written(delimiter=";").encode("cp1252"), 0),
    "UTF-16": (written(delimiter="\t").encode("utf-16"), 0),
    "title": ("Sold out, by town\n\nSold out\n" + written(delimiter=";"), 0),
    "title with a stray quote": ('"Report\n' + written(), 0),
    "padded title": ("Report,,,\n,,,\n" + written(), 0),
    "Excel's hint": ("sep=:\n" + written(delimiter=":"), 0),
    "empty rows": (written().replace("\n", "\n\n,,,\n , \n"), 8),
    "trailing delimiters": (written().replace("\n", ",\n"), 0),
    "trailing delimiter in the header": (written().replace("\n", ",\n", 1), 0),
    "trailing delimiters in the rows": (written([HEADER, *([*row, ""] for row in ROWS)]), 0),
    "spaces around quotes": (written(quoting=csv.QUOTE_ALL).replace('","', '" , "'), 0),
    "repeated header": (written([HEADER, ROWS[0]]) + "\ufeff" + written([HEADER, *ROWS[1:]]), 1),
    "notes below": (written() + '\nSource: the shop\n"Prices, in euros"\n\n', 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_text_file_in_any_form_gives_its_cells_as_text(form, read):
    content, skipped = FORMS[form]
    sheet = read(content)
    assert (list(sheet.table), cells(sheet), sheet.skipped) == (HEADER, ROWS, skipped)
    assert all(dtype == pd.StringDtype("pyarrow") for dtype in sheet.table.dtypes)
    assert isinstance(sheet.table.index, pd.RangeIndex)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (written([HEADER]), "no rows below its header"),
        (written().replace("code", "town"), "more than one column is named 'town'"),
        (written().replace("no\n", "no,maybe\n"), "line 3 has more cells than the header's 4; .* holds 'maybe'"),
        ("x,y\n1,2,\n3,4,\n5,6,7\n", "line 4 has more cells than the header's 2"),
        ("x,town,y\n1,Ulm,0\n2,Ulm,1\n3,Paris, Texas,\n", "line 4 has more cells than a row should: 4, not 3"),
        ('Title\nx,note,y\n1,"a\nb",0\n\n2,1\n3,c,0\n', "line 6 has fewer cells than a row should: 2, not 3"),
        ("x,y\n1,2\nNorth\n3,4\n", "line 3 has fewer"),
        ("x,y\n1,2\n3,4\n5", "line 4 has fewer"),
        ("x,y\n" + "1,2\n" * 20_000 + "1,2,3\n4,5\n", "line 20002 has more"),
        ('x\tnote\ty\n1\ta\t0\n2\t"nice\t1\n3\t15"\t0\n', "a quote opens on line 3 and closes on line 4"),
        (bytes(range(256)) * 9, "it is not text"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_with_no_clear_table_is_refused(content, message, read):
    with pytest.raises(ValueError, match=rf"data\.csv .*{message}"):
        read(content)


def test_a_missing_or_oversized_file_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="is not there"):
        read_sheet(tmp_path / "gone.csv", [])
    monkeypatch.setattr(sheets, "MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match="Pass a sample"):
        read(written())


@pytest.mark.parametrize("padding", [0, 50, 100])
def test_cells_of_several_lines_wherever_the_sample_ends(padding, read):
    note = "\n".join(["late; box broken; thanks again, never quick"] * 3)
    rows = [[str(i), note + "z" * padding * (i == 0), "1"] for i in range(300)]
    assert cells(read(written([["x", "note", "y"], *rows]))) == rows


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(
    "notes",
    [
        {5000: '"nice', 5900: 'a screen of 15"'},
        {2: '"nice', 20: '15"', 30: '"again', 5000: '17"'},
        {5000: '"never closed'},
        {5000: '"nice', 5100: '"', 5200: '15"'},
        {1: '"Best" film', 2: '"Best film', 4: 'a 12" disc'},
        {1: "~5", 9: "6~", 20: "'tis", 30: "the dogs'"},
    ],
)
def test_a_stray_quote_is_part_of_its_cell(notes, delimiter, read):
    rows = [[str(i), notes.get(i, "fine"), "1"] for i in range(6000)]
    assert cells(read("".join(delimiter.join(row) + "\n" for row in [["x", "note", "y"], *rows]))) == rows


def test_a_last_row_with_a_stray_quote_is_not_a_note(read):
    assert cells(read('x\ty\n1\t2\n"nice\ta"b\n')) == [["1", "2"], ['"nice', 'a"b']]


def test_stray_quotes_among_real_ones_are_named(read):
    lines = ["x,note,y", '0,"a, b",1', '1,"nice,1', *["2,fine,1"] * 50, '3,15",1']
    with pytest.raises(ValueError, match="opens on line 3 and closes on line 54"):
        read("\n".join(lines))


@given(
    st.lists(st.lists(st.text("a1,;\t\"\n '~é", min_size=1).filter(str.strip), min_size=3, max_size=3), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_reads_back(read, rows, delimiter):
    rows = [["0", "two\nlines", "1"], *rows]
    assert cells(read(written([["x", "note", "y"], *rows], delimiter=delimiter), delimiter=delimiter)) == rows


def test_backslashes_escape_quotes_only_in_a_file_that_uses_them_so(read):
    assert cells(read('x,note,y\n1,"say \\"hi\\", ok",0\n2,"b",1\n'))[0] == ["1", 'say "hi", ok', "0"]
    assert cells(read("x,path,y\n1,C:\\a\\,0\n2,D:\\b,1\n"))[0] == ["1", "C:\\a\\", "0"]


def test_one_column_unnamed_columns_and_an_unusual_delimiter(read):
    assert cells(read('y\n1\n""\n\nlast\n\n')) == [["1"], [None], [None], ["last"]]
    assert list(read(",x,,y\n0,1,,2\n").table) == ["Unnamed: 0", "x", "y"]
    sheet = read('x§y\n"a§b"§2\n', delimiter="§")
    assert (cells(sheet), sheet.delimiter) == ([["a§b", "2"]], "§")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("word", ["München", "à pied", "£ 5 off", "ÅÄÖ"])
def test_a_few_accents_are_read_right(word, encoding, read):
    sheet = read(f"x,town,y\n1,{word},0\n2,Ulm,1\n".encode(encoding))
    assert (sheet.table["town"][0], word.encode(sheet.encoding), sheet.delimiter) == (word, word.encode(encoding), ",")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_accents_that_begin_far_down_a_long_file(encoding, read):
    content = "town,y\n" + "Rome,no\n" * 300_000 + "Köln,no\n"
    assert read(content.encode(encoding)).table["town"].iloc[-1] == "Köln"


def test_another_code_page_must_be_named(read):
    content = "town,y\nМосква,1\n".encode("cp1251")  # noqa: RUF001
    assert cells(read(content, encoding="cp1251")) == [["Москва", "1"]]
    for encoding in ("utf-8", "nonsense"):
        with pytest.raises(ValueError, match="--encoding can name"):
            read(content, encoding=encoding)


def test_parquet_keeps_its_types_and_a_named_index(tmp_path):
    path = tmp_path / "data.parquet"
    pq.write_table(pa.table({"id": [2**62 + 1, None], "count": [1, 2], "code": ["007", None]}), path)
    sheet = read_sheet(path, [])
    assert cells(sheet) == [[2**62 + 1, 1, "007"], [None, 2, None]]
    assert list(map(str, sheet.table.dtypes[:2])) == ["Int64", "int64"]
    pd.DataFrame({"kind": pd.Categorical(["a", "b"])}, pd.Index([7, 9], name="id")).to_parquet(path)
    sheet = read_sheet(path, [])
    assert (cells(sheet), sheet.table["kind"].dtype) == ([[7, "a"], [9, "b"]], "category")


def workbook(folder, hidden=(), merged=(), **rows_by_sheet):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in rows_by_sheet.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cell_range in merged:
        sheet.merge_cells(cell_range)
    book.save(folder / "book.XLSX")
    return folder / "book.XLSX"


def test_the_first_visible_sheet_with_the_columns_is_read_unless_one_is_named(tmp_path):
    old, now = [["x", "y"], [1, 2]], [["Sales"], [], [None, "x", "y"], [None, 3, 4]]
    path = workbook(tmp_path, hidden=["old"], empty=[], cover=[["About"]], old=old, now=now, later=old)
    assert cells(read_sheet(path, ["Y"])) == [[3, 4]]
    assert cells(read_sheet(path, ["y"], sheet="OLD")) == [[1, 2]]
    with pytest.raises(ValueError, match="it has no sheet 'new', only"):
        read_sheet(path, ["y"], sheet="new")


def test_a_workbooks_cells_keep_their_types(tmp_path):
    header = ["mixed", "count", "size", "day", "code"]
    rows = [[1.351, 1, 0.5, date(2024, 1, 13), "007"], header, [], ["2,5", 2, None, datetime(2024, 2, 1, 9), "NA"]]
    sheet = read_sheet(workbook(tmp_path, data=[header, *rows]), [])
    assert cells(sheet) == [
        [1.351, 1, 0.5, datetime(2024, 1, 13), "007"],
        ["2,5", 2, None, datetime(2024, 2, 1, 9), "NA"],
    ]
    assert ([dtype.kind for dtype in sheet.table.dtypes], sheet.skipped) == (list("OifMO"), 2)


def test_a_merged_range_fills_its_cells_but_a_title_or_a_note_does_not(tmp_path):
    rows = [["y"], ["region", "a", "y"], ["North", 1, 2], [None, 3], ["South", 5, 6], ["Source: the shop"]]
    sheet = read_sheet(workbook(tmp_path, merged=["A1:C1", "A3:A4", "B4:C4", "A6:C6"], data=rows), ["y"])
    assert (list(sheet.table), sheet.skipped) == (["region", "a", "y"], 1)
    assert cells(sheet) == [["North", 1, 2], ["North", 3, 3], ["South", 5, 6]]


def open_document(folder, **rows_by_sheet):
    """Each row and each cell is a pair: its content, and its attributes."""

    def element(tag, content, attributes):
        counts = "".join(f' table:number-{name}="{count}"' for name, count in attributes.items())
        kind = ' office:value-type="string"' if tag == "table-cell" and content else ""
        return f"<table:{tag}{counts}{kind}>{content}</table:{tag}>"

    def row(cells, attributes):
        content = "".join(element("table-cell", text and f"<text:p>{text}</text:p>", more) for text, more in cells)
        return element("table-row", content, attributes)

    tables = "".join(
        f'<table:table table:name="{name}">{"".join(row(*each) for each in rows)}</table:table>'
        for name, rows in rows_by_sheet.items()
    )
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with ZipFile(folder / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    return folder / "book.ods"


def test_a_merged_range_fills_its_cells_in_open_document_too(tmp_path):
    cover = [([("About", {"rows-spanned": 9})], {})]
    data = [
        ([("a", {}), ("b", {}), ("y", {})], {}),
        ([("p", {}), ("q", {"columns-spanned": 2}), ("", {})], {"rows-repeated": 2}),
        ([("r", {"columns-repeated": 2}), ("North", {"rows-spanned": 2})], {}),
        ([("s", {}), ("t", {}), ("", {})], {}),
    ]
    sheet = read_sheet(open_document(tmp_path, cover=cover, data=data), ["y"])
    assert cells(sheet) == [["p", "q", "q"], ["p", "q", "q"], ["r", "r", "North"], ["s", "t", "North"]]


def test_a_merged_range_that_is_too_long_covers_no_other_value(tmp_path):
    as_pandas_writes = {"rows-spanned": 4, "columns-spanned": 0}
    firsts = [("region", {}), ("North", as_pandas_writes), ("", {}), ("South", as_pandas_writes), ("", {})]
    data = [([first, (y, {})], {}) for first, y in zip(firsts, "yabcd", strict=True)]
    assert list(read_sheet(open_document(tmp_path, data=data), ["y"]).table["region"]) == ["North"] * 2 + ["South"] * 2


def test_a_column_merged_with_its_neighbour_is_one_column(tmp_path):
    path = workbook(tmp_path, merged=["A1:B1", "A2:B2"], data=[["y", None, "x"], [1, None, 2]])
    assert read_sheet(path, ["y"]).table.to_dict("list") == {"y": [1], "x": [2]}


def test_a_formula_needs_a_stored_value(tmp_path):
    path = workbook(tmp_path, data=[["=TODAY()"], ["x", "y"], [1, 2], [2, "=A4*2"]])
    with pytest.raises(ValueError, match="cell B4 of sheet 'data' holds a formula with no stored value"):
        read_sheet(path, ["y"])
    with ZipFile(path) as source, ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in source.namelist():
            saved.writestr(name, re.sub(rb"A4\*2</f>(<v ?/>|<v></v>)", b"A4*2</f><v>4</v>", source.read(name)))
    assert cells(read_sheet(tmp_path / "saved.xlsx", ["y"])) == [[1, 2], [2, 4]]
