"""How each system in the race is installed and run.

A system is a function that imports its library and returns `fit(X, y)`, which returns
`predict(X)`. Only `fit` is timed. Classifiers give probabilities, classes in sorted order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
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


def autopipe(kind, seconds, seed, **settings):
    from autopipe import AutoPipeClassifier, AutoPipeRegressor

    estimator = AutoPipeRegressor if kind == "regression" else AutoPipeClassifier
    model = estimator(max_time_mins=seconds / 60, scoring=SCORING[kind], random_state=seed, **settings)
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


SYSTEMS = {
    "autopipe": System("autopipe", autopipe, budgets=(6, 15, 60)),
    "autopipe-single": System("autopipe, no ensemble", partial(autopipe, ensemble_size=1)),
    "autopipe-starts": System("autopipe, first generation only", partial(autopipe, generations=0)),
    # A first generation that never ends: the starting pipelines, then randomly grown trees.
    "autopipe-random": System("autopipe, random search", partial(autopipe, generations=0, population_size=10**6)),
    **{
        f"without-{op}": System(f"autopipe without {op}", partial(ablated, operator=op), None, (6,)) for op in ABLATIONS
    },
    "forest": System("Forest", forest),
    "tpot0": System("TPOT 0.12.2", tpot0, "tpot0"),
    "tpot1": System("TPOT 1.1", tpot1, "tpot1"),
    "flaml": System("FLAML", flaml, "flaml"),
    "autogluon": System("AutoGluon", autogluon, "autogluon"),
    "autogluon-best": System("AutoGluon, best preset", partial(autogluon, best=True), "autogluon"),
}
