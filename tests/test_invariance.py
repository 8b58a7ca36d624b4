"""What should not matter changes nothing but rounding, or a seed's luck."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import answers_of_export, problem_of
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import r2_score

from autopipe import AutoPipe
from autopipe.cli import main
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan
from autopipe.space import parse_space
from autopipe.steps.base import fit_rows
from operator_configs import PRESETS

few = settings(max_examples=2)
seeds = st.integers(0, 2**16)
scales = st.integers(-9, 12).map(lambda power: 10.0**power)


def table_of(seed, rows=450):
    """Its rows repeat an order, and its columns are spelled in many ways."""
    rng = np.random.default_rng(seed)
    size, price, days = (
        rng.normal(size=rows).round(4),
        rng.uniform(900, 3000, rows).round(2),
        rng.integers(0, 400, rows),
    )
    X = pd.DataFrame(
        {
            "male": np.arange(rows) % 2,
            "size": np.where(rng.random(rows) < 0.05, np.nan, size),
            "price": [f"${value:,.2f}" for value in price],
            "shop": rng.choice(["007", "042", "100"], rows),
            "town": rng.choice(["Lyon", "Graz", "None"], rows),
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"),
        }
    )
    y = 2 * X["male"] + size + price / 700 + 2 * (X["shop"] == "007") + (X["town"] == "Lyon") + days / 200
    return X, (y - 7 + rng.normal(0, 0.3, rows)).round(4)


def predictions(searcher, X, y, weights=None, new=None):
    return clone(searcher).fit(X, y, weights).predict(X if new is None else new)


@few
@given(seed=seeds)
def test_the_order_of_rows_and_columns(searcher, seed):
    (X, y), (new, new_y), rng = table_of(seed), table_of(seed + 1), np.random.default_rng(seed)
    orders = [np.arange(len(y)), rng.permutation(len(y)), np.argsort(y), np.argsort(X["male"], kind="stable")]
    scores = [
        r2_score(new_y, predictions(searcher, X.iloc[rows, rng.permutation(6)], y.iloc[rows], new=new))
        for rows in orders
    ]
    assert min(scores) > 0.85 and np.ptp(scores) < 0.03


@few
@given(seed=seeds, scale=scales, offset=st.sampled_from([-1e9, 0, 1013, 1e9]))
@example(seed=1, scale=1000.0, offset=1e9)
def test_the_targets_offset_and_scale(searcher, seed, scale, offset):
    X, y = table_of(seed)
    searcher = clone(searcher).set_params(target_bounds=None)
    moved = predictions(searcher, X, scale * (y + offset)) / scale - offset
    assert r2_score(predictions(searcher, X, y), moved) > 0.995


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_the_targets_offset_and_scale_for_every_starting_pipeline():
    X, y = table_of(0, 200)
    problem = problem_of(X, y)
    species, builder = (
        TreeSpecies(parse_space(None, None, problem.profile), problem.profile),
        Builder(problem.profile, 0),
    )
    for tree, _ in species.portfolio():
        pipeline = builder.build(tree, FitPlan(rounds=15))
        plain, far, tiny = (
            (fit_rows(clone(pipeline), problem.X, scale * (problem.y + offset)).predict(problem.X)) / scale - offset
            for scale, offset in [(1, 0), (1000, 1e9), (1e-12, 0)]
        )
        assert min(r2_score(plain, far), r2_score(plain, tiny)) > 0.99, str(tree)


@few
@given(seed=seeds, scale=scales)
@example(seed=1, scale=1 / 450)
def test_the_weights_scale(searcher, seed, scale):
    X, y = table_of(seed, 150)
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(y))
    np.testing.assert_allclose(predictions(searcher, X, y, scale * weights), predictions(searcher, X, y, weights))


@few
@given(seed=seeds)
def test_the_container(searcher, seed):
    X, y = table_of(seed)
    expected, arrow = predictions(searcher, X, y), pa.Table.from_pandas(X)
    for table, target in [
        (arrow, pa.array(y)),
        (pl.from_pandas(X), pl.from_pandas(y)),
        (arrow.to_pandas(types_mapper=pd.ArrowDtype), y.astype("float64[pyarrow]")),
    ]:
        np.testing.assert_array_equal(predictions(searcher, table, target), expected)


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_a_file_through_the_command_line_the_saved_model_and_the_export(inline, dialect, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(PRESETS, "default", PRESETS["light"])
    X, y = table_of(0, 150)
    expected = predictions(AutoPipe(generations=0, holdout=0.2, random_state=0), X, y)
    X.assign(town=X["town"].mask(X.index % 9 == 0, X["town"].str.upper()), y=y).to_csv("t.csv", index=False, **dialect)
    assert main(["fit", "t.csv", "--target", "y", "--generations", "0", "--seed", "0", "--out", "run"]) == 0
    assert main(["predict", "run", "t.csv", "--out", "said.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("said.csv")["y"], expected)

    # pandas makes the code 007 a number, and "None" a missing value.
    by_pandas = pd.read_csv("t.csv", sep=dialect.get("sep", ","))
    np.testing.assert_allclose(joblib.load("run/model.joblib").predict(by_pandas), expected)
    cells = pd.read_csv("t.csv", sep=dialect.get("sep", ","), dtype=str, keep_default_na=False)
    code = (tmp_path / "run" / "pipeline.py").read_text(encoding="utf-8")
    np.testing.assert_allclose(answers_of_export(code, tmp_path, (cells, cells["y"]), by_pandas)[0], expected)
