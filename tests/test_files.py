"""Files as people save them give the table of the clean file, or a message that names the cause."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from autopipe.cli.options import parser
from autopipe.cli.tables import new_rows, training_table
from autopipe.data.schema import infer_schema

TABLE = pd.DataFrame(
    {
        "größe": [1234.5, np.nan, -0.25, 12.0],
        "code": ["007", "042", "007", "100"],
        "town": ["Köln", "Saint-Étienne, Loire", None, "Köln"],
        "day": pd.to_datetime(["2024-01-13", "2024-02-01", None, "2023-12-31"]),
        "Sold Out": ["yes", "no", "no", "yes"],
    }
)


def csv(table=TABLE, **settings):
    return table.to_csv(**{"index": False} | settings)


def with_sizes(*sizes, **settings):
    return csv(TABLE.assign(größe=sizes), **settings)


def options_for(path, *flags, command=("fit",)):
    return parser().parse_args(
        [*command, str(path), *(("--target", " sold  out") if command == ("fit",) else ()), *flags]
    )


def read(content, folder, *flags, name="data.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_file(folder / name, *flags)


def read_file(path, *flags):
    """The table and the target as the search gets them, and the reader that the model keeps."""
    data = training_table(options_for(path, *flags))
    schema, cells = infer_schema(data.X, {k: v for k, v in data.kinds.items() if k in data.X}, data.hints)
    reader = schema.reader()
    return SimpleNamespace(X=reader.fit_transform(cells), y=data.y.reset_index(drop=True), reader=reader)


def assert_is_the_table(data):
    found = data.X.assign(**{"Sold Out": data.y}).reset_index(drop=True)
    assert (
        found.astype(object).where(found.notna(), None).to_dict()
        == TABLE.astype(object).where(TABLE.notna(), None).to_dict()
    )
    assert [dtype.kind for dtype in found.dtypes] == list("fOOMO")


FORMS = {
    "clean": csv(),
    "tabs": csv(sep="\t"),
    "bars and quotes": csv(sep="|", quoting=1),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "thousands": with_sizes("1,234.5", "", "-0.25", "12"),
    "continental thousands": with_sizes("1.234,5", "", "\u22120,25", "12", sep=";"),
    "a trailing minus and wide digits": with_sizes("\uff11234\uff0e5", "", "0.25-", "12"),
    "money": with_sizes("$1,234.50", "-", "($0.25)", "$12.00"),
    "byte-order mark": csv(lineterminator="\r\n").encode("utf-8-sig"),
    "old Mac line ends": csv(lineterminator="\r"),
    "Windows code page": csv(sep=";").encode("cp1252"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "title": "Sold out, by town\n\nSold out\n" + csv(sep=";", decimal=","),
    "padded title": "Report,,,,\n,,,,\n" + csv(),
    "Excel's hint": "sep=;\n" + csv(sep=";"),
    "empty rows": csv().replace("\n", "\n\n,,,,\n , , , , \n"),
    "trailing delimiters": csv().replace("\n", ",\n"),
    "stray spaces": csv(sep=";").replace(";", " ; "),
    "repeated header": csv(TABLE[:2]) + csv(TABLE[2:]),
    "dashes below the header": csv().replace("\n", "\n-,---,,-,-\n", 1),
    "a note below": csv() + "\nSource: the shop\n",
    "a word among continental numbers": with_sizes("1.234,5", "k.A.", "-0,25", "12", sep=";"),
    **{f"gaps as {gap}": csv(na_rep=gap) for gap in ("NA", "n/a", "NULL", "#N/A", "?", "-", " ")},
    **{
        f"dates as {form}": csv(date_format=form)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y")
    },
    **{
        f"dates as {form}": csv(date_format=form) for form in ("%m/%d/%y", "%d-%b-%y", "%Y/%m/%d", "%Y-%m-%dT%H:%M:%SZ")
    },
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", FORMS)
def test_a_text_file_in_any_form_is_the_clean_table(form, tmp_path):
    assert_is_the_table(read(FORMS[form], tmp_path))


def test_parquet_and_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    TABLE.to_parquet(tmp_path / "data.parquet")
    with pd.ExcelWriter(tmp_path / "data.XLSX", engine="openpyxl") as book:
        pd.DataFrame([["About these figures"]]).to_excel(book, sheet_name="Cover")
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1, na_rep="n/a")
        book.sheets["Data"]["A1"] = "Sales"
    for name in ("data.parquet", "data.XLSX"):
        assert_is_the_table(read_file(tmp_path / name))


@pytest.mark.parametrize(
    ("content", "message", "flags"),
    [
        (with_sizes("1,234", "", "2,500", "12"), "'1,234', and nothing in the table shows", ["--decimal", "."]),
        (with_sizes("1.234", "", "2.500", "12", sep=";"), "'1.234', and nothing in the table", ["--decimal", ","]),
        (
            csv(TABLE.assign(größe=[1234, 1] * 2, day="01/02/2024")),
            "both '%m/%d/%Y' and .*date_format",
            ["--date-format", "%d/%m/%Y"],
        ),
        (
            csv(TABLE.assign(größe=[1234, 1] * 2, day=["13/01/2024", "Feb 3, 2024"] * 2)),
            "not all in one",
            ["--kind", "day=category"],
        ),
    ],
)
def test_what_is_ambiguous_is_refused_until_a_flag_settles_it(content, message, flags, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(content, tmp_path)
    assert read(content, tmp_path, *flags).X["größe"][0] == 1234


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (csv(TABLE[:0]), "no rows below its header"),
        (csv().replace("Sold Out", "sold_outs"), "no column ' sold  out'. The nearest are 'sold_outs'"),
        (csv().replace("code", "town"), "more than one column is named 'town'"),
        (
            csv(lineterminator="\n").replace("no\n", "no,maybe\n"),
            "more cells than the header's 5; the extra one holds 'maybe'",
        ),
        (csv(TABLE.assign(**{"Sold Out": ""})), "empty in every row"),
        (bytes(range(256)) * 9, "cannot be read"),
    ],
)
def test_a_file_that_holds_no_such_table_is_refused(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(content, tmp_path)


def test_labels_that_look_like_gaps_or_differ_only_in_case(tmp_path):
    def target(*labels):
        return read(csv(TABLE.assign(**{"Sold Out": labels})), tmp_path).y.tolist()

    for labels in (
        ["+", "-", "+", "-"],
        ["NA", "EU", "NA", "EU"],
        ["None", "Some"] * 2,
        ["a", "A"] * 2,
        ["01", "02"] * 2,
    ):
        assert target(*labels) == labels
    with pytest.warns(UserWarning, match="2 of 4 rows have no 'Sold Out'"):
        assert target("NA", 1, "", 0) == [1, 0]
    with pytest.warns(UserWarning, match="'YES' and 'yes' are taken to be one"):
        assert target("yes", "YES", "no", "yes") == ["yes", "yes", "no", "yes"]


def rows_for(content, folder, reader, encoding="utf-8"):
    (path := folder / "new.csv").write_text(content, encoding=encoding)
    return reader.transform(new_rows(options_for(path, command=("predict", "run")), [reader], ())[0])


def reader_of(folder, delimiter=",", **columns):
    return read(csv(pd.DataFrame(columns).assign(**{"sold out": ["yes", "no"]}), sep=delimiter), folder).reader


@pytest.mark.parametrize("day", ["01/02/2024", "Feb 1, 2024"])
def test_a_column_keeps_its_kind_and_spelling_in_a_file_of_another_dialect(day, tmp_path):
    reader = read(csv(date_format="%d/%m/%Y"), tmp_path).reader
    rows = rows_for(f"DAY;Town;Code;Größe\n{day};KÖLN;100;1,5\n;;7;007\n", tmp_path, reader, "utf-16")
    assert rows.iloc[0].tolist() == [1.5, "100", "Köln", pd.Timestamp("2024-02-01")]
    assert rows.iloc[1, :2].tolist() == [7, "007"]


def test_every_row_that_holds_anything_is_predicted(tmp_path):
    numbers = reader_of(tmp_path, a=[1, 2], b=[3, 4])
    with pytest.warns(UserWarning, match="1 rows are empty"):
        assert rows_for("a,b\n1,2\nNA,NA\n,\n\n3,4\n", tmp_path, numbers)["a"].fillna(0).tolist() == [1, 0, 3]
    assert len(rows_for('a\n1\n""\n3\n', tmp_path, reader_of(tmp_path, a=[1, 2]))) == 3


def test_a_row_of_units_gets_no_prediction(tmp_path):
    with pytest.warns(UserWarning, match="The row below the header holds words"):
        assert rows_for("a,b\nkg,cm\n1,2\n", tmp_path, reader_of(tmp_path, a=[1, 2], b=[3, 4]))["a"].tolist() == [1]


def test_dashes_below_the_header_get_no_prediction(tmp_path):
    with pytest.warns(UserWarning, match="1 rows are empty"):
        assert rows_for("a,b\n-,-\n1,2\n", tmp_path, reader_of(tmp_path, a=[1, 2], b=[3, 4]))["a"].tolist() == [1]


def test_predict_does_not_silently_read_numbers_in_another_way(tmp_path):
    with pytest.warns(UserWarning, match=r"most values of the columns \['a'\] are missing"):
        rows_for("a,b\nja,1\nnein,2\n", tmp_path, reader_of(tmp_path, a=[1, 2]))
    with pytest.raises(ValueError, match=r"'1\.200', and nothing in the table shows"):
        rows_for("a\tb\n1.200\t1\n", tmp_path, reader_of(tmp_path, ";", a=["1,5", "2,5"]))
    with pytest.raises(ValueError, match="holds '3 mi', which is not a number of 'km'"):
        rows_for("a,b\n3 mi,1\n", tmp_path, reader_of(tmp_path, a=["1 km", "2 km"]))
    assert rows_for("a;b\n1.200;1\n", tmp_path, reader_of(tmp_path, ";", a=["1,5", "2,5"]))["a"][0] == 1200
    assert rows_for("a,b\nTRUE,1\nfalse,2\n", tmp_path, reader_of(tmp_path, a=[1, 2]))["a"].tolist() == [1, 0]


def test_a_workbooks_numbers_are_never_read_as_text(tmp_path):
    TABLE.assign(größe=["1.234,5", "2,5", 1.351, 12]).to_excel(tmp_path / "data.xlsx", index=False)
    assert read_file(tmp_path / "data.xlsx").X["größe"].tolist() == [1234.5, 2.5, 1.351, 12]


def test_totals_old_two_digit_years_and_codes_beside_a_date_format(tmp_path):
    with pytest.warns(UserWarning, match="the total of the others"):
        assert len(read("x,sold out\n" + "".join(f"{i % 3},{i}\n" for i in range(9)) + "Total,36\n", tmp_path).y) == 9
    with pytest.raises(ValueError, match="'3/15/62', whose century is unclear"):
        read(csv(TABLE.assign(day=["3/15/62", "3/15/75"] * 2)), tmp_path)
    data = read(csv(TABLE.assign(code=["0800", "2000"] * 2)), tmp_path, "--date-format", "%d/%m/%Y")
    assert data.X["code"].tolist() == ["0800", "2000"] * 2


def test_one_stray_cell_among_numbers_is_named(tmp_path):
    content = "x,sold out\nabout 7,1\n" + "".join(f"{i}.5,{i % 2}\n" for i in range(30))
    with pytest.raises(ValueError, match="Column 'x' holds numbers, but also 'about 7'"):
        read(content, tmp_path)
    assert read(content, tmp_path, "--kind", "x=category").X["x"][1] == "0.5"


def test_a_column_that_changes_its_look_far_down_a_long_file(tmp_path):
    rows = ["A1;1,5;yes"] * 2000 + ["007;2,5;no"] * 60_000 + ["007;1.234,5;no"]
    X = read("\n".join(["code;size;sold out", *rows]), tmp_path).X
    assert X["code"].value_counts().to_dict() == {"007": 60_001, "A1": 2000}
    assert X["size"].unique().tolist() == [1.5, 2.5, 1234.5]


def test_a_word_among_a_targets_numbers_is_named_unless_it_marks_a_missing_value(tmp_path):
    rows = "".join(f"{i},{i % 40}\n" for i in range(99))
    with pytest.raises(ValueError, match="holds numbers, but also 'pending'"):
        read(f"x,sold out\n1,pending\n{rows}", tmp_path)
    with pytest.warns(UserWarning, match="1 of 100 rows have no"):
        assert read(f"x,sold out\n1,unknown\n{rows}", tmp_path).y.tolist() == [i % 40 for i in range(99)]


def test_leading_zeros_that_begin_far_down_a_long_file_make_codes(tmp_path):
    X = read("\n".join(["code,sold out", *["700,yes"] * 5000, "007,no", "7,no"]), tmp_path).X
    assert X["code"].value_counts().to_dict() == {"700": 5000, "007": 1, "7": 1}


def test_a_code_page_is_named_with_the_way_to_another(tmp_path):
    with pytest.warns(UserWarning, match="is read as Windows-1252.*cp1251 Cyrillic"):
        read(csv().encode("cp1252"), tmp_path)


@pytest.mark.parametrize(
    ("other", "task", "ratings"),
    [(["a", "b"], None, [3.5, 4.5]), (["0,5", "1,5"], "regression", ["3,5", "4,5"])],
)
def test_a_few_decimals_stay_numbers_beside_any_other_target(other, task, ratings, tmp_path):
    table = pd.DataFrame({"x": np.arange(20) / 8, "sold out": other * 10, "rating": ["3,5", "4,5"] * 10})
    table.to_csv(tmp_path / "data.csv", sep=";", decimal=",", index=False)
    data = training_table(options_for(tmp_path / "data.csv", "--target", "rating"))
    assert (list(data.X), data.task, data.y["rating"].tolist()) == (["x"], task, ratings * 10)


@pytest.mark.filterwarnings("ignore:.*are left out")
def test_targets_that_share_no_row_are_refused(tmp_path):
    with pytest.raises(ValueError, match="No row has all of the targets"):
        read("x,sold out,b\n1,yes,\n2,,no\n", tmp_path, "--target", "b")
