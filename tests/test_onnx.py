"""A pipeline's ONNX model predicts as the pipeline does, or is refused."""

import json
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import problem_of, trees_with_every_operator
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor

from autopipe import AutoPipe, steps
from autopipe.export.onnx import can_convert, converters, onnx_inputs, write_onnx
from autopipe.export.onnx.functions import interp, searchsorted
from autopipe.export.onnx.inputs import read_inputs
from autopipe.export.onnx.protobuf import build_model
from autopipe.export.onnx.tensors import hstack, placeholder
from autopipe.export.onnx.trees import threshold_before_rounding
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan, Summary
from autopipe.space import parse_space
from autopipe.steps import ReadTable, TableEncoder
from autopipe.steps.base import fit_rows
from autopipe.steps.guards import guarded
from autopipe.steps.keys import Calendar

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "price": rng.uniform(1, 9, n_rows),
            "floor": rng.integers(0, 6, n_rows),
            "colour": rng.choice(["red", "green", "blue", None], n_rows),
            "garage": rng.choice(["None", "attached", "apart"], n_rows),
            "town": [f"town {i}" for i in rng.integers(0, 45, n_rows)],
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 9000 + 3000 * seed, n_rows), "h"),
        }
    )
    signal = X["size"].fillna(0) * X["price"] / 3 + 2 * (X["colour"] == "red") + X["floor"] * (X["garage"] == "apart")
    return X, (signal + rng.normal(0, 0.3, n_rows) + 12).to_numpy()


X, Y = table(150, seed=0)
NEW = table(60, seed=1)[0]
NEW.loc[:9, "colour"], NEW.loc[5:14, "town"], NEW.loc[15:19, "garage"] = "mauve", None, None
NEW.loc[20:24, "price"], NEW.loc[25:29, "sold"], NEW.loc[30:34, "floor"] = 1e12, pd.NaT, 77
TARGETS = {"number": Y, "two classes": Y > 13, "three classes": np.array(["a", "b", "c"])[np.digitize(Y, [12, 14])]}
READER = ReadTable(["size", "price", "floor"], ["colour", "garage", "town"], {"sold": "ISO8601"})


def fitted(*chain, y=Y, **guards):
    named = [(f"step{i}", step) for i, step in enumerate([clone(READER), *chain])]
    return fit_rows(guarded(named, **guards), X, y)


def summary_of(pipeline):
    return Summary("classification" if is_classifier(pipeline) else "regression", "", 0.0, 0, 0, "")


def run(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def assert_agrees(pipeline, path, rows=X[:20], new_rows=NEW):
    write_onnx(pipeline, summary_of(pipeline), rows, path)
    onnx.checker.check_model(path, full_check=True)
    outputs = run(path, onnx_inputs(pipeline, new_rows))
    if not is_classifier(pipeline):
        np.testing.assert_allclose(outputs["prediction"], pipeline.predict(new_rows), rtol=1e-7, err_msg=repr(pipeline))
        return
    assert outputs["label"].tolist() == pipeline.predict(new_rows).tolist()
    assert ("probabilities" in outputs) == hasattr(pipeline, "predict_proba")
    if "probabilities" in outputs:
        expected = pipeline.predict_proba(new_rows)
        np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-7, err_msg=repr(pipeline))


@pytest.mark.parametrize(
    ("preset", "target", "time_column"),
    [
        ("default", "number", "sold"),
        ("default", "three classes", None),
        ("light", "number", None),
        ("light", "two classes", None),
    ],
)
def test_every_operator_of_the_presets(preset, target, time_column, path):
    y = TARGETS[target]
    problem = problem_of(X, y, time_column=time_column)
    species = TreeSpecies(parse_space(preset, None, problem.profile), problem.profile)
    builder = Builder(problem.profile, 0, timeline=problem.timeline)
    trees = trees_with_every_operator(species)
    members = [(f"m{i}", builder.build(tree, FitPlan(rounds=5, stop=True))) for i, tree in enumerate(trees)]
    assert_agrees(fitted(steps.Vote(members, [1 / len(members)] * len(members)), y=y), path)


def booster(kind=LGBMRegressor, **params):
    return kind(n_estimators=8, min_child_samples=3, n_jobs=1, verbose=-1, **params)


def raw_numbers(**params):
    return TableEncoder("raw", "codes", keep_missing=True, **params)


def members(*models):
    return [(f"m{i}", make_pipeline(TableEncoder(), model)) for i, model in enumerate(models)]


TIME = {"time_column": "sold", "entities": ["colour", "floor"], "random_state": 0}
REGRESSORS = {
    "objectives": [
        steps.Vote(members(*(booster(objective=name) for name in ("l1", "quantile", "poisson", "gamma"))), [0.25] * 4)
    ],
    "missing values in a booster": [raw_numbers(pairs=6, integer_codes=["floor"]), booster(objective="tweedie")],
    "missing values in a forest": [raw_numbers(), RandomForestRegressor(5, random_state=0)],
    "a booster with no split": [raw_numbers(), booster(min_split_gain=1e9)],
    "scales of the target": [
        steps.Vote(
            members(*(steps.ScaledTarget(Ridge(), s) for s in ("sqrt", "log", "log1p"))), [0.3] * 3, 0.2, "log1p"
        )
    ],
    "ranks and splines": [TableEncoder("normal", "target", knots=3), steps.QuantileShift(Ridge(), 0.9)],
    "cubic splines": [TableEncoder("unit"), SplineTransformer(), Ridge()],
    "kernels": [steps.Vote(members(*map(steps.KernelRegressor, ("matern", "laplace"))), [0.5, 0.5])],
    "neighbours": [steps.Vote(members(KNeighborsRegressor(p=1), KNeighborsRegressor(weights="distance")), [0.5, 0.5])],
    "pairs of curves": [steps.AdditiveRegressor(n_pairs=25)],
    "pairs of levels": [
        steps.SparseRidge(pairs=0.4, trend=1, entity_trend=1, rounds=5, integer_codes=["floor"], **TIME)
    ],
    "entities": [steps.Forecaster(horizon=60, rounds=5, **TIME)],
    "baseline": [DummyRegressor()],
}


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(name, path):
    assert_agrees(fitted(*REGRESSORS[name], bounds=(10, 17)), path)


@pytest.mark.parametrize(
    ("target", "chain", "guards"),
    [
        ("two classes", [raw_numbers(classify=True), booster(LGBMClassifier)], {"sharpness": 1.7}),
        ("two classes", [TableEncoder(classify=True), steps.Thresholded(LogisticRegression(), 0.2)], {}),
        ("two classes", [steps.AdditiveClassifier()], {}),
        ("two classes", [TableEncoder(classify=True), steps.Stacked(SVC()), KNeighborsClassifier()], {}),
        ("three classes", [TableEncoder(classify=True), SVC()], {}),
        ("three classes", [TableEncoder(classify=True), steps.CodedLabels(LinearSVC())], {}),
        ("three classes", [DummyClassifier()], {}),
    ],
)
def test_classifiers(target, chain, guards, path):
    assert_agrees(fitted(*chain, y=TARGETS[target], **guards), path)


def test_a_search_on_a_raw_table(searcher, raw, path):
    rows = raw[0].drop(columns=["note", "town"])
    model = searcher.fit(rows[:200], raw[1][:200] > 13)
    assert_agrees(model.fitted_pipeline_, path, rows[:20], rows[200:])


def test_seasons_of_a_numbered_time_behind_the_wrappers_of_rows(path):
    weeks = pd.DataFrame({"week": np.arange(120.0), "quarter": np.arange(120) % 4, "unused": 0})
    y = weeks["quarter"] + weeks["week"] / 30
    inner = Pipeline([("read", ReadTable(["week", "quarter"])), ("model", steps.Forecaster("week", horizon=9))])
    pipeline = make_pipeline(steps.RowSample(make_pipeline(steps.InTimeOrder(inner, ReadTable(["week"]))), 90))
    assert_agrees(pipeline.fit(weeks[:100], y[:100]), path, weeks[:20], weeks[100:])


def test_a_caller_needs_only_the_conventions(path):
    pipeline = fitted(TableEncoder(classify=True), LogisticRegression(), y=TARGETS["three classes"])
    write_onnx(pipeline, summary_of(pipeline), X, path)
    numbers = {"size": np.nan, "price": np.inf, "floor": 2.0}
    feed = {name: np.array([value]) for name, value in (numbers | {"sold": 1_700_000_000.0}).items()}
    feed |= {"colour": [""], "garage": [""], "town": ["Zürich"]}
    row = numbers | {"sold": "2023-11-14 22:13:20", "colour": None, "garage": "None", "town": "Zürich"}
    np.testing.assert_allclose(run(path, feed)["probabilities"], pipeline.predict_proba([row]))
    assert json.loads(onnx.load(path).metadata_props[0].value) == ["a", "b", "c"]


def test_a_batch_gives_what_its_rows_give_alone(path):
    pipeline = fitted(raw_numbers(), booster())
    write_onnx(pipeline, summary_of(pipeline), X[:1], path)
    feed = onnx_inputs(pipeline, NEW)
    together = run(path, feed)["prediction"]
    for rows in ([], [0], [7], [59]):
        alone = run(path, {name: values[rows] for name, values in feed.items()})["prediction"]
        np.testing.assert_allclose(alone, together[rows])


def test_inputs_are_named_after_any_columns(path):
    rows = X[["size", "price", "floor", "colour"]].set_axis(["prediction", 3, "00", ("é", 1)], axis=1)
    pipeline = make_pipeline(ReadTable(["prediction", 3, "00"], [("é", 1)]), TableEncoder(), Ridge()).fit(rows, Y)
    assert_agrees(pipeline, path, rows, rows)
    assert list(onnx_inputs(pipeline, rows)) == ["prediction_", "x3", "00", "('é', 1)"]

    array = X[["size", "price", "floor"]].to_numpy()
    pipeline = make_pipeline(ReadTable([0, 2]), TableEncoder(), Ridge()).fit(array, Y)
    assert_agrees(pipeline, path, array, array)
    assert list(onnx_inputs(pipeline, array)) == ["x0", "x2"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([0.5, 1.5], [0.5, 1.5]), (np.array([3, 70], dtype=object), [3, 70]), (["é", "ü"], ["é", "ü"])],
)
def test_labels_keep_their_type(labels, expected, path):
    y = np.asarray(labels)[(Y > 13).astype(int)]
    pipeline = fitted(TableEncoder(classify=True), steps.CodedLabels(LogisticRegression()), y=y)
    write_onnx(pipeline, summary_of(pipeline), X[:20], path)
    assert repr(sorted(set(run(path, onnx_inputs(pipeline, X))["label"].tolist()))) == repr(expected)


class Doubled(Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ([TableEncoder(spelled=["town"]), Ridge()], r"TextEncoder .*\['town'\].*onnx=True"),
        ([steps.SparseRidge(spelled=["town"])], r"SparseRidge .*\['town'\]"),
        ([TableEncoder(), GradientBoostingRegressor(n_estimators=1)], "GradientBoostingRegressor .*no converter"),
        ([TableEncoder(), Doubled()], "Doubled"),
        ([TableEncoder(), KNeighborsRegressor(metric="cosine")], "KNeighborsRegressor .*'cosine'"),
        ([raw_numbers(), booster(zero_as_missing=True)], "LGBMRegressor .*zero_as_missing"),
    ],
)
def test_a_step_that_does_not_convert_is_named(chain, message, path):
    pipeline = fitted(*chain)
    with pytest.raises(ValueError, match=message):
        write_onnx(pipeline, summary_of(pipeline), X, path)
    assert not path.exists()


def test_preprocessors_and_sparse_matrices_are_refused(inline, path):
    quick = {"config_dict": {Ridge: {}}, "generations": 0, "population_size": 1, "cv": 2}
    rows = X[["price", "floor"]]
    model = AutoPipe(preprocessor=StandardScaler(), **quick).fit(rows, Y)
    with pytest.raises(ValueError, match=r"StandardScaler .*your own"):
        write_onnx(model.fitted_pipeline_, model._summary, rows, path)
    model = AutoPipe(**quick).fit(matrix := sparse.csr_matrix(rows), Y)
    with pytest.raises(ValueError, match=r"ReadSparse .*no named columns"):
        write_onnx(model.fitted_pipeline_, model._summary, matrix, path)


@pytest.mark.parametrize("name", ["booster", "ensemble", "levels"])
def test_a_model_of_an_earlier_version_is_pointed_to_refit(name, path):
    stored = Path(__file__).parent / "stored" / "0.3.0"
    model = joblib.load(stored / f"{name}.joblib")
    with pytest.raises(ValueError, match=r"0\.3\.0 .*refit"):
        write_onnx(model.fitted_pipeline_, model._summary, pd.read_csv(stored / "sales.csv"), path)


def test_a_converter_that_errs_only_on_unusual_rows_is_caught_and_the_old_file_stays(monkeypatch, path):
    rows = X[["price", "floor"]]
    pipeline = make_pipeline(ReadTable(list(rows)), TableEncoder(), Ridge()).fit(rows, Y)
    monkeypatch.setitem(converters._TRANSFORMERS, steps.NumberRange, lambda step, X: converters.as_matrix(X))
    path.write_text("old")
    with pytest.raises(ValueError, match="differs from the pipeline"):
        write_onnx(pipeline, summary_of(pipeline), rows, path)
    assert path.read_text() == "old"


def test_tied_neighbours_get_a_warning_and_no_refusal(path):
    rows = X[["floor", "colour"]]
    pipeline = make_pipeline(ReadTable(["floor"], ["colour"]), TableEncoder(), KNeighborsRegressor(9)).fit(rows, Y)
    with pytest.warns(UserWarning, match="equally near neighbours"):
        write_onnx(pipeline, summary_of(pipeline), rows, path)
    assert path.exists()


WITHOUT_THE_EXTRA = """
import sys
sys.modules["onnx"] = sys.modules["onnxruntime"] = None
from sklearn.linear_model import Ridge
from autopipe.export.onnx import can_convert
print(can_convert(Ridge))
from autopipe.export.onnx import write_onnx
"""


def test_only_writing_needs_the_extra():
    result = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTRA], capture_output=True, text=True)
    assert result.stdout.strip() == "True"
    assert "pip install onnx onnxruntime" in result.stderr.splitlines()[-1]
    assert can_convert(DecisionTreeRegressor) and not can_convert(Doubled) and not can_convert(steps.TextEncoder)


def computed(inputs, result, **feed):
    return run(build_model(inputs, {"result": (result, [None, None])}).SerializeToString(), feed)["result"]


eighths = st.integers(-40, 40).map(lambda number: number / 8)


@given(st.sets(eighths, min_size=1, max_size=20), st.lists(eighths, min_size=1))
def test_searching_and_interpolating_agree_with_numpy(points, values):
    points, values, x = np.sort(list(points)), np.array(values), placeholder("x", float)
    column = x.with_axis(1)
    found = [searchsorted(points, column), searchsorted(points, column, "right"), interp(column, [points], [points**2])]
    expected = [points.searchsorted(values), points.searchsorted(values, "right"), np.interp(values, points, points**2)]
    np.testing.assert_allclose(computed([x], hstack(found), x=values).T, expected, atol=1e-12)


def test_the_calendar_agrees_with_pandas():
    hours = np.random.default_rng(0).integers(-5_000_000, 20_000_000, 20_000)  # from 1400 to 4250
    seconds = np.concatenate([hours * 3600, hours * 3600 - 1, hours // 24 * 86_400])
    inputs, dates = read_inputs(ReadTable(dates={"when": "ISO8601"}))
    moments = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    found = computed(inputs, hstack(dates.calendar("when")), when=seconds.astype(float))
    np.testing.assert_array_equal(found.T, [getattr(moments, part) for part in Calendar._fields])


@given(st.floats(-1e30, 1e30))
def test_a_threshold_splits_doubles_as_it_splits_their_rounded_values(threshold):
    [largest] = threshold_before_rounding(np.array([threshold]))
    assert float(np.float32(largest)) <= threshold < float(np.float32(np.nextafter(largest, np.inf)))
