"""How each system in the race is installed and run.

A system is a function that imports its library and returns `fit(X, y)`, which returns
`predict(X)`. Only `fit` is timed. Classifiers give probabilities, classes in sorted order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder

SCORING = {"binary": "roc_auc", "multiclass": "neg_log_loss", "regression": "neg_root_mean_squared_error"}


def _predictor(model, kind):
    return model.predict if kind == "regression" else model.predict_proba


def _on_numbers(model, kind):
    """Fit a system that takes only finite numbers, on imputed, one-hot input."""

    def fit(X, y):
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=50)
        encoder = make_column_transformer(
            (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
            (one_hot, make_column_selector(dtype_exclude="number")),
        )
        target = y.to_numpy() if kind == "regression" else np.unique(y, return_inverse=True)[1]
        fitted = model(len(X))
        fitted.fit(encoder.fit_transform(X).astype(float), target)
        return lambda rows: _predictor(fitted, kind)(encoder.transform(rows).astype(float))

    return fit


def forest(kind, seconds, seed):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    model = RandomForestRegressor if kind == "regression" else RandomForestClassifier
    return _on_numbers(lambda rows: model(max_samples=min(rows, 30_000), random_state=seed), kind)


def _tpot(kind, seconds, seed, **settings):
    from tpot import TPOTClassifier, TPOTRegressor

    model = TPOTRegressor if kind == "regression" else TPOTClassifier
    limits = {"max_time_mins": seconds / 60, "max_eval_time_mins": seconds / 240}
    return _on_numbers(lambda rows: model(cv=5, n_jobs=1, random_state=seed, **limits, **settings), kind)


def tpot0(kind, seconds, seed):
    return _tpot(kind, seconds, seed, generations=None, scoring=SCORING[kind], disable_update_check=True)


def tpot1(kind, seconds, seed):
    from distributed import Client

    client = Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    scoring = {"scorers": [SCORING[kind]], "scorers_weights": [1]}
    return _tpot(kind, seconds, seed, search_space="linear", client=client, **scoring)


def flaml(kind, seconds, seed):
    from flaml import AutoML

    metric = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}[kind]
    task = "regression" if kind == "regression" else "classification"

    def fit(X, y):
        model = AutoML()
        model.fit(X, y, task=task, metric=metric, time_budget=seconds, n_jobs=1, seed=seed, verbose=0)
        return _predictor(model, kind)

    return fit


def catboost(kind, seconds, seed):
    """Its own categories and text, a date's calendar parts, and early stopping on a tenth of the rows."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    def fit(X, y):
        strings = X.select_dtypes(exclude=["number", "bool"]).fillna("").astype(str)
        dates = [name for name, cells in strings.items() if cells.str.match(r"\d{4}-\d\d-\d\d|$").all()]
        strings = strings.drop(columns=dates)
        texts = [name for name, cells in strings.items() if cells.str.count(" ").mean() >= 3]

        def prepared(rows):
            rows = rows.assign(**{name: rows[name].fillna("").astype(str).astype(object) for name in strings})
            for name in dates:
                moments = pd.to_datetime(rows.pop(name), format="ISO8601").dt
                for part in ("year", "month", "day", "day_of_week", "day_of_year", "hour"):
                    rows[f"{name} {part}"] = getattr(moments, part)
            return rows

        model = (CatBoostRegressor if kind == "regression" else CatBoostClassifier)(
            cat_features=[name for name in strings if name not in texts],
            text_features=texts or None,
            early_stopping_rounds=50,
            thread_count=1,
            random_seed=seed,
            verbose=0,
        )
        X_train, X_stop, y_train, y_stop = train_test_split(prepared(X), y, test_size=0.1, random_state=seed)
        model.fit(X_train, y_train, eval_set=(X_stop, y_stop))
        return lambda rows: _predictor(model, kind)(prepared(rows))

    return fit


def skrub(kind, seconds, seed):
    from skrub import tabular_pipeline

    np.random.seed(seed)  # its steps have no seed of their own
    model = tabular_pipeline("regressor" if kind == "regression" else "classifier")
    return lambda X, y: _predictor(model.fit(X, y), kind)


@dataclass
class _AutoGluonAnswers:
    predictor: object
    classes: list | None

    def __call__(self, rows):
        return self.predictor.predict_proba(rows)[self.classes] if self.classes else self.predictor.predict(rows)


def autogluon(kind, seconds, seed, best=False):
    from autogluon.tabular import TabularPredictor

    metric = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "root_mean_squared_error"}[kind]
    settings = {}
    if best:
        settings = {"presets": "best_quality_v150", "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}
        if seconds <= 60:
            settings |= {"dynamic_stacking": False, "num_stack_levels": 0}

    def fit(X, y):
        model = TabularPredictor(
            "_target", problem_type=kind, eval_metric=metric, verbosity=0, learner_kwargs={"random_state": seed}
        )
        model.fit(X.assign(_target=y), time_limit=seconds, num_cpus=1, **settings)
        return _AutoGluonAnswers(model, None if kind == "regression" else sorted(y.unique()))

    return fit


def ebm(kind, seconds, seed):
    """InterpretML's defaults, on one core. It has no budget."""
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    estimator = ExplainableBoostingRegressor if kind == "regression" else ExplainableBoostingClassifier
    model = estimator(n_jobs=1, random_state=seed)

    def as_objects(rows):
        return rows.astype(dict.fromkeys(rows.select_dtypes(exclude=["number", "bool"]), object))

    def fit(X, y):
        predict = _predictor(model.fit(as_objects(X), y), kind)
        return lambda rows: predict(as_objects(rows))

    return fit


def autopipe_model(kind, seconds, seed, **settings):
    from autopipe import AutoPipeClassifier, AutoPipeRegressor

    estimator = AutoPipeRegressor if kind == "regression" else AutoPipeClassifier
    return estimator(max_time_mins=seconds / 60, scoring=SCORING[kind], random_state=seed, **settings)


def autopipe(kind, seconds, seed, **settings):
    model = autopipe_model(kind, seconds, seed, **settings)
    return lambda X, y: _predictor(model.fit(X, y), kind)


def ablated(kind, seconds, seed, operator):
    """autopipe without one operator, or with "ScaledTarget" kept to the target as it is."""
    from operator_configs import PRESETS

    config = dict(PRESETS["default"]["regression" if kind == "regression" else "classification"])
    if operator != "ScaledTarget":
        return autopipe(kind, seconds, seed, exclude=[p.rpartition(".")[2] for p in config if operator in p])
    config["@starts"] = [start for start in config["@starts"] if operator not in str(start)]
    for path, entry in config.items():
        if operator in str(entry):
            config[path] = entry | {"@wrappers": {"autopipe.steps.ScaledTarget": {"scale": ["linear"]}}}
    return autopipe(kind, seconds, seed, config_dict=config)


ABLATIONS = [
    *("Network", "KernelRegressor", "KernelMetric", "ImportanceWeights"),
    *("ArithmeticFeatures", "TableEncoder", "ScaledTarget"),
]


@dataclass(frozen=True)
class System:
    title: str
    prepare: Callable
    environment: str | None = None  # a key of environments.REQUIREMENTS; None is autopipe's own
    budgets: tuple[int, ...] = (60,)
    lists: tuple[str, ...] = ("tune", "check")  # those that it runs on, unless tasks are named
    takes_time: bool = False


_ALL_LISTS = ("tune", "check", "field")
SYSTEMS = {
    "autopipe": System("autopipe", autopipe, budgets=(6, 20, 60), lists=_ALL_LISTS, takes_time=True),
    "autopipe-single": System("autopipe, no ensemble", partial(autopipe, ensemble_size=1)),
    "autopipe-starts": System("autopipe, first generation only", partial(autopipe, generations=0)),
    "autopipe-interpretable": System(
        "autopipe, interpretable", partial(autopipe, config_dict="interpretable"), budgets=(15,), lists=("tune",)
    ),
    # A first generation that never ends: the starting pipelines, then randomly grown trees.
    "autopipe-random": System("autopipe, random search", partial(autopipe, generations=0, population_size=10**6)),
    **{
        f"without-{op}": System(f"autopipe without {op}", partial(ablated, operator=op), None, (6,)) for op in ABLATIONS
    },
    "forest": System("Forest", forest),
    "tpot0": System("TPOT 0.12.2", tpot0, "tpot0"),
    "tpot1": System("TPOT 1.1", tpot1, "tpot1"),
    "flaml": System("FLAML", flaml, "flaml"),
    "autogluon": System("AutoGluon", autogluon, "autogluon", lists=_ALL_LISTS),
    "autogluon-best": System("AutoGluon, best preset", partial(autogluon, best=True), "autogluon"),
    "catboost": System("CatBoost", catboost, "catboost", lists=("field",)),
    "ebm": System("Explainable Boosting Machine", ebm, "ebm", lists=("tune",)),
    "skrub": System("skrub", skrub, "skrub", lists=("field",)),
}
