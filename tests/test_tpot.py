import inspect
import io
import pickle
import runpy

import numpy as np
import pytest
from helpers import assert_export_agrees
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from autopipe import steps
from autopipe.tpot import TPOTClassifier, TPOTRegressor

pytestmark = pytest.mark.usefixtures("inline")

X, Y = load_wine(return_X_y=True, as_frame=True)
QUICK = {"generations": 1, "population_size": 4, "cv": 3, "random_state": 0}
TREE = {"sklearn.tree.DecisionTreeClassifier": {"max_depth": range(1, 6)}}


def fit(data=(X, Y), **settings):
    return TPOTClassifier(**QUICK | {"config_dict": TREE} | settings).fit(*data)


def test_the_signature_is_tpots():
    defaults = [(name, p.default) for name, p in inspect.signature(TPOTRegressor).parameters.items()]
    assert defaults == [
        *[("generations", 100), ("population_size", 100), ("offspring_size", None), ("mutation_rate", 0.9)],
        *[("crossover_rate", 0.1), ("scoring", None), ("cv", 5), ("subsample", 1.0), ("n_jobs", 1)],
        *[("max_time_mins", None), ("max_eval_time_mins", 5), ("random_state", None), ("config_dict", None)],
        *[("template", None), ("warm_start", False), ("memory", None), ("use_dask", False)],
        *[("periodic_checkpoint_folder", None), ("early_stop", None), ("verbosity", 0)],
        *[("disable_update_check", False), ("log_file", None)],
    ]
    assert clone(TPOTClassifier(3, 7, memory="auto")).get_params()["population_size"] == 7


def test_before_fit():
    with pytest.raises(RuntimeError, match="not yet been optimized"):
        TPOTClassifier().export()
    with pytest.raises(AttributeError):
        TPOTClassifier().predict(X)
    with pytest.raises(ValueError, match="generations=None needs max_time_mins"):
        TPOTClassifier(generations=None).fit(X, Y)


def test_the_winner_is_one_pipeline_by_tpots_metrics(capsys):
    model = TPOTClassifier(config_dict="TPOT NN", **QUICK)
    assert (model.fit_predict(features=X, target=Y) == Y).mean() == model.score(testing_features=X, testing_target=Y)
    assert model.optimistic_score_ == max(r["internal_cv_score"] for r in model.evaluated_individuals_.values()) > 0.9
    assert model.predict_proba(features=X).shape == (178, 3)
    assert all(pipeline.score(X, Y) > 0.8 for pipeline in model.pareto_front_fitted_pipelines_.values())
    regressor = TPOTRegressor(config_dict="TPOT light", **QUICK).fit(X, Y)
    assert regressor.score(X, Y) == pytest.approx(-mean_squared_error(Y, regressor.predict(X)))
    assert capsys.readouterr() == ("", "")


def test_a_config_is_taken_literally_with_every_column():
    table = X.assign(constant=1.0, id=range(178)).sample(frac=1, random_state=0)
    config = {"sklearn.neighbors.KNeighborsClassifier": {"n_neighbors": [3]}}
    model = fit((table, Y[table.index]), config_dict=config, template="Classifier")
    expected = cross_val_score(KNeighborsClassifier(3), table, Y[table.index], cv=model.cv_).mean()
    assert model.optimistic_score_ == pytest.approx(expected)
    assert model.fitted_pipeline_[-1].n_features_in_ == 15


CONFIG_FILE = """
import numpy as np
tpot_config = {
    "sklearn.ensemble.ExtraTreesClassifier": {"n_estimators": [5], "max_features": ["auto", "sqrt"], "normalize": [1]},
    "sklearn.feature_selection.RFE": {
        "step": np.arange(0.25, 1.3, 0.5),
        "estimator": {"sklearn.tree.DecisionTreeClassifier": {"criterion": ["gini", "mse"]}},
    },
    "sklearn.feature_selection.SelectPercentile": {"score_func": {"sklearn.feature_selection.f_classif": None}},
    "tpot.builtins.ZeroCount": {},
    "tpot.builtins.OneHotEncoder": {"minimum_fraction": [0.05], "sparse": [False], "threshold": [10]},
    "tpot.builtins.PytorchLRClassifier": {},
    "no_such_library.Model": {},
}
"""


def test_a_config_file_with_nested_estimators_builtins_and_values_that_are_gone(tmp_path):
    (path := tmp_path / "config.py").write_text(CONFIG_FILE)
    with pytest.warns(UserWarning) as caught:
        model = fit(config_dict=str(path), template="ZeroCount-OneHotEncoder-Selector-Classifier")
    [message] = [str(warning.message) for warning in caught if "config_dict" in str(warning.message)]
    assert all(
        text in message for text in ("['auto']", "normalize", "['mse']", "[1.25]", "PytorchLR", "no_such_library")
    )
    assert "failed" not in set(model.leaderboard_["status"])
    assert any("RFE__DecisionTreeClassifier__criterion=gini" in label for label in model.evaluated_individuals_)
    assert_export_agrees(model, tmp_path, (X, Y), X)
    with pytest.raises(ImportError):
        fit(config_dict=str(path), verbosity=3)


def test_the_builtins_give_what_tpots_do():
    matrix = np.array([[0, 1.5], [0, 0], [0, 2.5], [7, 3.5]])
    np.testing.assert_array_equal(steps.ZeroCount().fit_transform(matrix)[:, :2], [[1, 1], [2, 0], [1, 1], [0, 2]])
    encoded = steps.OneHotEncoder(threshold=2, minimum_fraction=0.5).fit_transform(matrix)
    np.testing.assert_array_equal(encoded, [[1, 0, 1.5], [1, 0, 0], [1, 0, 2.5], [0, 1, 3.5]])


@pytest.mark.parametrize("named", [True, False])
def test_feature_sets_come_from_their_file_and_the_export_does_not_need_it(named, tmp_path):
    table, weak, strong = (X, "ash;nothing", "flavanoids;proline") if named else (X.to_numpy(), "2;99", "6;12")
    (path := tmp_path / "sets.csv").write_text(f"Subset,Size,Features\nweak,2,{weak}\nstrong,2,{strong}\n")
    config = TREE | {"tpot.builtins.FeatureSetSelector": {"subset_list": [str(path)], "sel_subset": [0, "strong"]}}
    model = fit((table, Y), config_dict=config, template="FeatureSetSelector-Classifier", generations=3)
    path.unlink()
    assert "FeatureSetSelector__sel_subset=strong" in model.leaderboard_["pipeline"][0]
    assert model.selected_columns_ == (["flavanoids", "proline"] if named else [6, 12])
    assert_export_agrees(model, tmp_path, (table, Y), table)


def test_subsample_reaches_the_final_fit_and_the_export(tmp_path):
    model = fit(subsample=0.5)
    assert "data.to_numpy()" not in model.export()
    assert 89 <= model.fitted_pipeline_[-1].estimator_[-1].tree_.n_node_samples[0] <= 92
    assert_export_agrees(model, tmp_path, (X, Y), X)


def test_the_export_runs_as_tpots_script_does(tmp_path):
    X.assign(target=Y).to_csv(data := tmp_path / "it's.csv", index=False)
    code = fit((X.to_numpy(), Y)).export(data_file_path=data)
    (script := tmp_path / "script.py").write_text(code.replace("COLUMN_SEPARATOR", ","))
    names = runpy.run_path(script, run_name="__main__")
    assert (names["results"] == names["testing_target"]).mean() > 0.7


def test_the_log_a_reused_checkpoint_folder_and_a_warm_start(tmp_path, capsys):
    stream = io.StringIO()
    for log in (tmp_path / "log.txt", stream):
        model = fit(log_file=log, verbosity=2, periodic_checkpoint_folder=tmp_path, warm_start=False)
    assert "Generation 1" in stream.getvalue()
    assert "Best pipeline:" in (tmp_path / "log.txt").read_text()
    assert capsys.readouterr() == ("", "")
    assert (tmp_path / "pipeline.py").exists() and (tmp_path / "run_2" / "pipeline.py").exists()
    assert model.set_params(warm_start=True).fit(X, Y).leaderboard_["generation"].max() == 2
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("TPOT MDR", r'config_dict=\{"mdr.MDR"'),
        ("TPOT cuML", "cuml.svm.SVC"),
        ("TPOT lite", "Did you mean 'TPOT light'"),
    ],
)
def test_presets_that_it_lacks_say_what_to_do(config, message):
    with pytest.raises(ValueError, match=message):
        fit(config_dict=config)


def test_a_template_may_name_any_class_of_tpots_presets_and_gaps_get_the_median():
    model = fit((X.mask(X == 1.0), Y), config_dict=None, template="VarianceThreshold-StandardScaler-LinearSVC")
    assert model.fitted_pipeline_["variance_threshold"].n_features_in_ == 13
    assert model.optimistic_score_ > 0.9
