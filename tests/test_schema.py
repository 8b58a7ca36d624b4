"""What each column is taken for, and how its cells are read, in `fit` and afterwards."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_export_agrees, beside_noise, problem_of
from hypothesis import given
from hypothesis import strategies as st

from autopipe.data.hints import Hints
from autopipe.data.schema import infer_schema
from autopipe.steps.frames import as_frame
from autopipe.steps.reading import KINDS, kind_of, reader_for

N = np.arange(1, 61)
MOMENTS = pd.Series(pd.Timestamp("2020-01-05 00:05") + pd.to_timedelta(N * 5 * 1511, "min"))


def fitted(values, **hints):
    table = pd.DataFrame({"c": values})
    schema, _ = infer_schema(table, None, Hints(**hints))
    return schema.kinds["c"], schema.reader().fit(table)


def read(reader, values):
    return reader.transform(pd.DataFrame({"c": values}))["c"].tolist()


@pytest.mark.parametrize("dtype", [object, "string[pyarrow]"])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([f"{n} km" for n in N], N),
        ([f"{n}m²" for n in N], N),
        (["1 day", *(f"{n} days" for n in N[1:])], N),
        ([f"₹{n},00,000" for n in N], N * 1e5),
        ([f"${n},200" for n in N], N * 1000 + 200),
        ([f"R$ {n},50" for n in N], N + 0.5),
        ([f"{n},5 zł" for n in N], N + 0.5),
        ([f"CHF {n}'000.50" for n in N], N * 1000 + 0.5),
        ([f"(£{n})" for n in N], -N),
        ([f"{n}%" for n in N], N / 100),
        ([f"{n + 0.5:06.2f}" for n in N], N + 0.5),
        ([f"{n % 24:02}:{n - 1:02}" for n in N], N % 24 * 3600 + (N - 1) * 60),
        (["12:30 AM", "12:30 pm", "3:05:10 p.m."] * 20, [1800, 45000, 54310] * 20),
        ([f"{n}:30" if n < 60 else "1:00:30" for n in N], N * 60 + 30),
        ([f"1:{n - 1:02}.25" for n in N], N + 59.25),
        ([f"USD {n},092" for n in N], N * 1000 + 92),
        (["TRUE", "false"] * 30, [1, 0] * 30),
    ],
)
def test_numbers_as_people_write_them(cells, numbers, dtype):
    kind, reader = fitted(column := pd.Series(cells, dtype=dtype))
    assert kind == "number"
    np.testing.assert_allclose(read(reader, column), numbers)


@pytest.mark.parametrize(
    ("values", "seconds"),
    [
        ([datetime.time(n % 24, 30) for n in N], N % 24 * 3600 + 1800),
        ([datetime.timedelta(hours=int(n)) for n in N], N * 3600),
        (pd.Series(pd.to_timedelta(N, "h")).astype(str), N * 3600),
        ([Decimal(int(n)) / 8 for n in N], N / 8),
    ],
)
def test_times_durations_and_decimals_are_numbers(values, seconds):
    np.testing.assert_allclose(read(fitted(values)[1], values), seconds)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, max_size=5, unique=True),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
)
def test_amounts_read_back_in_any_style(cents, marks):
    written = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert read(fitted(written)[1], written) == [n / 100 for n in cents]


@pytest.mark.parametrize(
    "cells",
    [
        [f"room {n % 30}" for n in N],
        [f"{n % 30:05}" for n in N],
        [f"{n % 10}{'ABC'[n % 3]}" for n in N],
        [f"PC {n % 50}" if n % 4 == 0 else str(1000 + n % 50) for n in N],
        ["0", "1", "2", "3+"] * 15,
        ["2WD", "4WD", "AWD"] * 20,
        ["480p", "720p", "1080p"] * 20,
        ["1", "1-", "2", "2-"] * 15,
        ["1", "2", "1,2", "2,3"] * 15,
        [f"{n % 25} {['Oak', 'Elm'][n % 2]} Avenue" for n in N[:25]] * 2,
        [f"V{n}" if n < 4 else str(250 + n % 30 / 2) for n in N],
        [f"1000{n}-2345" if n < 4 else str(10000 + n % 30) for n in N],
        ["1,000", "5,000", "25,000"] * 20,
        pd.Categorical([str(n % 9) for n in N]),
        [2**60 + int(n) % 9 for n in N],
    ],
)
def test_codes_with_digits_are_categories_that_stay_apart(cells):
    kind, reader = fitted(cells)
    assert (kind, read(reader, cells)) == ("category", list(map(str, cells)))


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (N / 4, "12.5 kg"),
        (N, "1O"),
        ([f"{n} km" for n in N], "7 mi"),
        ([f"${n}" for n in N], "€7"),
        ([f"{n}%" for n in N], "37.9"),
        (N / 4, "33.2%"),
        ([f"{n % 24}:15" for n in N], "7:75"),
        (MOMENTS.dt.date, "2023-02-30"),
        (MOMENTS.dt.strftime("%d/%m/%Y"), "31/13/2020"),
    ],
)
@pytest.mark.parametrize("place", [0, 59])
def test_one_stray_cell_is_named(cells, stray, place):
    cells = list(map(str, cells))
    cells[place] = stray
    with pytest.raises(ValueError, match=f"Column 'c' holds .*'{stray.replace('$', '.')}'"):
        fitted(cells)


def test_two_units_in_one_column_are_refused():
    with pytest.raises(ValueError, match=r"holds numbers, but also '\d+ (kg|g)'"):
        fitted([f"{n} {'kg' if n % 2 else 'g'}" for n in N])


def test_a_columns_own_currency_decides_its_mark_and_a_few_levels_decide_no_others():
    thousands, commas = [f"{n},375" for n in N], [f"{n},5" for n in N]
    with pytest.raises(ValueError, match="'1,375', and nothing in the table shows"):
        problem_of(pd.DataFrame({"a": thousands, "answers": ["1", "1,2", "2,3"] * 20}), N)
    problem = problem_of(pd.DataFrame({"a": [f"${text}" for text in thousands], "b": commas, "typed": N / 4}), N)
    assert problem.X.iloc[0].tolist() == [1375, 1.5, 0.25]
    assert problem.reader.transform({"a": "$5", "b": "1.200", "typed": "2.125"}).iloc[0].tolist() == [5, 1200, 2.125]


def test_points_before_three_digits_and_a_unit_need_the_tables_mark():
    amounts = [f"{n}.200 €" for n in N]
    with pytest.raises(ValueError, match="and nothing in the table shows"):
        fitted(amounts)
    assert problem_of(beside_noise([f"{n % 30},5" for n in N]), amounts).y[0] == 1200


def test_lists_are_tags_unless_they_are_vectors():
    assert fitted([""] * 6 + [["a", "b"], ["c"]] * 30)[0] == "text"
    with pytest.raises(ValueError, match="holds lists of numbers"):
        fitted([[n / 7, 2.5] for n in N])


def test_a_long_integer_in_a_record_is_read_alike_beside_a_missing_value():
    reader = fitted([2**60 + int(n) % 9 for n in N])[1]
    assert reader.transform([{"c": 2**60 + 4}, {"c": None}])["c"][0] == str(2**60 + 4)


def test_a_time_column_keeps_its_kind_under_any_name():
    assert problem_of(pd.DataFrame({"step_id": N}), N % 7 / 2, time_column="step_id").kinds == {"step_id": "number"}
    padded = beside_noise([f"{n:04}" for n in N[::-1]])
    assert problem_of(padded, N / 2, time_column="c", column_kinds={"c": "number"}).y[0] == 30


def test_a_hint_settles_what_is_ambiguous():
    assert read(fitted(["1,234", "2,500"], decimal=",")[1], ["1,234"]) == [1.234]
    assert read(fitted(["01/02/24", "03/04/24"], date_format="%d/%m/%y")[1], ["01/02/24"])[0].month == 2
    with pytest.raises(ValueError, match="Did you mean 'decimal'"):
        problem_of(beside_noise(N), N, spelling={"decimals": ","})


@pytest.mark.parametrize(
    "form",
    [
        *("%m/%d/%y %I:%M %p", "%d/%m/%Y %I:%M:%S %p", "%d-%b-%y %H:%M", "%Y-%m-%d %H:%M", "%y/%m/%d %H:%M"),
        *("%d/%m/%y %H:%M", "%d%b%Y:%H:%M:%S", "%d/%b/%Y:%H:%M:%S +0000", "%Y-%m-%d %H:%M:%S EST"),
    ],
)
def test_dates_with_a_time_of_day(form):
    cells = MOMENTS.dt.strftime(form).str.replace(r"^0(\d/)", r"\1", regex=True)
    assert read(fitted(cells)[1], cells) == MOMENTS.tolist()


def test_midnight_may_leave_its_time_out():
    cells = [*MOMENTS.dt.strftime("%m/%d/%Y %H:%M"), "05/26/2021", "0000-00-00"]
    assert read(fitted(cells)[1], cells)[-2:] == [pd.Timestamp("2021-05-26"), pd.NaT]


def test_today_and_now_are_missing_values():
    cells = [*MOMENTS.astype(str), "today", "now"]
    assert read(fitted(cells)[1], cells)[-3:] == [MOMENTS.iloc[-1], pd.NaT, pd.NaT]


def test_a_date_in_one_zone_keeps_its_hour_through_summer_time():
    zoned = MOMENTS.dt.tz_localize("America/New_York")
    for trained_on in (zoned, zoned.astype(str)):
        reader = fitted(trained_on)[1]
        for values in (zoned, zoned.astype(str), MOMENTS):
            assert read(reader, values) == MOMENTS.tolist()
    assert read(fitted(zoned[:5].astype(str))[1], zoned.astype(str)) == MOMENTS.tolist()
    assert read(fitted(zoned)[1], zoned.dt.tz_convert("UTC")) == MOMENTS.tolist()


def test_dates_in_several_zones_are_in_utc():
    cells = ["2024-01-01T12:00+09:00", "2024-01-01T12:00-05:00"]
    assert [date.hour for date in read(fitted(cells)[1], cells)] == [3, 17]


@pytest.mark.parametrize(
    ("levels", "new", "expected"),
    [
        (["Lyon", "New York"], ["LYON", " new  york"], ["Lyon", "New York"]),
        (["AA", "Aa", "b"], ["AA", "Aa", "aa", "B"], ["AA", "Aa", "aa", "b"]),
        (["01234", "00007"], [1234, 7.0], ["01234", "00007"]),
        (["yes", "no"], [1, 0], ["yes", "no"]),
        (["None", "Brick"], [np.nan, "Brick"], ["None", "Brick"]),
    ],
)
def test_a_new_spelling_takes_its_only_match(levels, new, expected):
    assert read(fitted(levels * 5)[1], new) == expected


@pytest.mark.parametrize(
    ("trained", "now"),
    [
        (N, [np.nan] * 30),
        (N, ["tall"]),
        ([f"{n}%" for n in N], [12.0]),
        (["a", "b"] * 30, ["x", "y", "z", "a"] * 5),
        (MOMENTS, [None] * 30),
    ],
)
def test_a_column_that_is_now_mostly_unknown_is_named(trained, now):
    with pytest.warns(UserWarning, match=r"most values of the columns \['c'\]"):
        read(fitted(trained)[1], now)


@pytest.mark.filterwarnings("error")
def test_what_training_had_too_and_a_single_missing_value_are_not():
    seldom = np.where(N % 5, np.nan, N)
    assert len(read(fitted(seldom)[1], [np.nan] * 30)) == 30
    assert len(read(fitted(N)[1], [np.nan])) == len(read(fitted(["a", "b"] * 30)[1], ["c"])) == 1


def test_arrow_and_polars_types_read_as_pandas_types_do():
    table = pa.table(
        {
            "long": [None, *(2**60 + int(n) % 3 for n in N[1:])],
            "decimal": [Decimal(int(n)) / 4 for n in N],
            "code": pa.array([str(n % 4) for n in N]).dictionary_encode(),
            "day": MOMENTS.dt.date,
            "time": [datetime.time(n % 24) for n in N],
            "tags": [["b", "a"][: n % 3] for n in N],
        }
    )
    first, *others = (
        problem_of(container, N % 7 / 2)
        for container in (table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype))
    )
    assert list(first.kinds.values()) == ["category", "number", "category", "date", "number", "text"]
    assert (first.X["long"].nunique(), first.X["tags"][1]) == (3, "a, b")
    for other in others:
        pd.testing.assert_frame_equal(other.X, first.X)


def test_predict_takes_a_dict_and_a_list_of_dicts(searcher, raw):
    rows = raw[0][:3]
    expected = searcher.fit(*raw).predict(rows)
    for container in (rows.to_dict("records"), rows.to_dict("list"), pa.Table.from_pandas(rows)):
        np.testing.assert_array_equal(searcher.predict(container), expected)
    np.testing.assert_allclose(searcher.predict(rows.iloc[0].to_dict()), expected[:1])
    assert as_frame({"tags": ["a", "b"], "n": 1}).shape == (1, 2)


@pytest.mark.parametrize(
    ("y", "numbers"),
    [
        ([Decimal(int(n) % 5) for n in N], N % 5),
        (pd.Series(pd.to_timedelta(N, "min")), N * 60),
        ([f"₹{n},000" for n in N], N * 1000),
        (pd.Series(N / 2, dtype="float64[pyarrow]"), N / 2),
        (pa.array([Decimal(int(n)) / 4 for n in N]), N / 4),
    ],
)
def test_amounts_as_a_target_are_a_regression(y, numbers):
    problem = problem_of(beside_noise(N % 7), y)
    assert (problem.task.name, problem.y.tolist()) == ("regression", numbers.tolist())


def test_a_few_labels_with_a_unit_stay_labels():
    assert problem_of(beside_noise(N), ["36 months", "60 months"] * 30).task.classes.tolist() == [
        "36 months",
        "60 months",
    ]
    assert (
        problem_of(beside_noise(np.arange(300)), [f"{250 + n % 30}.1" for n in range(300)]).task.classes[0] == "250.1"
    )
    assert problem_of(beside_noise(N), [Decimal(0), Decimal(1)] * 30).task.classes.tolist() == [0, 1]


def test_a_word_among_a_targets_numbers_is_named():
    with pytest.raises(ValueError, match="The target 'y' holds numbers, but also 'pending'"):
        problem_of(beside_noise(N), ["pending", *(f"{n % 40}.5" for n in N[1:])])


def test_a_target_of_amounts_is_read_by_score_and_the_export_too(searcher, tmp_path):
    size = np.random.default_rng(0).integers(1, 99, 200)
    X, y = beside_noise([f"{n} m²" for n in size]), [f"${n},000" for n in size + np.arange(200) % 5]
    assert searcher.fit(X, y).score(X, y) > 0.95
    assert_export_agrees(searcher, tmp_path, (X, y), X)


def test_each_kind_is_read_as_a_dtype_that_tells_it():
    table = pd.DataFrame({kind.name: ["20240101", "20240102"] for kind in KINDS})
    reader = reader_for({name: name for name in table}, {"date": "%Y%m%d"})
    assert tuple(map(kind_of, reader.fit_transform(table).dtypes)) == KINDS
    for kind in KINDS:
        assert reader.only([kind.name]).needed_columns() == [kind.name]


@pytest.mark.parametrize("name", ["rownames", "RowNumber", "row_no", "Index", "Unnamed: 0"])
def test_a_row_counter_is_left_out(name):
    X = pd.DataFrame({name: np.arange(1, 41), "rows": np.arange(40) * 3})
    assert problem_of(X, np.sin(np.arange(40))).kinds == {name: "identifier", "rows": "number"}
