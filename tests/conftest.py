import signal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from autopipe import AutoPipe, GeneticSelector
from autopipe.engine.context import FitContext
from autopipe.execution import InlinePool
from operator_configs import PRESETS
from operator_configs.models import CLASSIFIERS, REGRESSORS, only

# The fast tier, `pytest -m fast`: the modules that start few processes or none.
FAST = {
    *("evaluation", "masks", "problem", "runner", "files", "gram", "sheets", "search", "steps", "run_folder"),
    *("feature_names", "copies", "metrics", "schema", "trees", "space", "objectives", "time"),
}

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def inline(monkeypatch):
    """Fit the real models in this process, where a test is not about the workers: each takes a second to start."""
    monkeypatch.setattr(FitContext, "open_pool", lambda self, evaluators, modules: InlinePool(evaluators))


@pytest.fixture
def few_starts(monkeypatch):
    """Shorten the default portfolio to a linear model and a booster, where a test is not about the search."""
    for task, names in {
        "classification": ["LogisticRegression", "LGBMClassifier"],
        "regression": ["Ridge", "LGBMRegressor"],
    }.items():
        config = PRESETS["default"][task]
        monkeypatch.setitem(
            PRESETS["default"], task, only(config, *names) | {"@starts": [{name: {}} for name in names]}
        )


@pytest.fixture(params=["pipelines", "masks"])
def searcher(request, inline):
    """A small search of each kind, with a linear model or a booster."""
    quick = {"generations": 0, "cv": 3, "random_state": 0}
    if request.param == "masks":
        return GeneticSelector(**quick)
    starts = [{"Ridge": {}}, {"LogisticRegression": {}}, {"LGBMRegressor": {}}, {"LGBMClassifier": {}}]
    models = only(CLASSIFIERS | REGRESSORS, "Ridge", "LogisticRegression", "LGBM") | {"@starts": starts}
    return AutoPipe(config_dict=models, population_size=2, max_operators=1, **quick)


@pytest.fixture(scope="session")
def raw():
    """A table with every kind of column, and a number that depends on several of them."""
    rng = np.random.default_rng(0)
    rows = 240
    day = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 400, rows), unit="D")
    words = [f"word{i}" for i in range(60)]
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "age": rng.integers(18, 80, rows),
            "colour": rng.choice(["red", "green", "blue", None], rows),
            "town": [f"town {i}" for i in rng.integers(0, 50, rows)],
            "member": rng.random(rows) < 0.5,
            "joined": day.strftime("%d/%m/%Y"),
            "price": [f"{value:.2f}" for value in rng.uniform(1, 9, rows)],
            "note": [" ".join(rng.choice(words, 5)) for _ in range(rows)],
            "country": "NL",
            "row_id": np.arange(rows),
        }
    )
    signal = 2 * X["size"].fillna(0) + 2 * (X["colour"] == "red") + X["price"].astype(float) / 2
    return X, signal + rng.normal(0, 0.3, rows) + 10


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem.removeprefix("test_") in FAST:
            item.add_marker("fast")
