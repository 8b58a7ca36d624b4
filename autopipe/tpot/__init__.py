"""Classic TPOT's estimators, with its signatures and defaults, on our search. docs/tpot.md has the differences."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self, TextIO

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.pipeline import Pipeline

from autopipe.base import model_has
from autopipe.checks import Checks
from autopipe.estimators import BaseAutoPipe
from autopipe.handover import FileName, deliver
from autopipe.parameters import Folds, Scoring
from autopipe.records import State

if TYPE_CHECKING:  # `fit` imports it; see base.py
    from autopipe.steps.frames import Table

__all__ = ["TPOTClassifier", "TPOTRegressor"]

_SCRIPT = """import pandas as pd
from sklearn.model_selection import train_test_split

if __name__ == "__main__":
    data = pd.read_csv({path!r}, sep="COLUMN_SEPARATOR")
    split = train_test_split(data.pop("target"), data{as_array}, random_state={seed!r})
    training_target, testing_target, training_features, testing_features = split
    results = fit(training_features, training_target).predict(testing_features)
"""


_DOCSTRING = """Evolve one {task} pipeline, with classic TPOT's interface.

Parameters
----------
generations : int or None, default=100
    The generations to run, besides the first. None needs `max_time_mins`.
population_size : int, default=100
    The pipelines that survive each generation.
offspring_size : int or None, default=None
    The new pipelines in each generation. None is `population_size`.
mutation_rate, crossover_rate : float, default=0.9 and 0.1
    The chance of each for an offspring. They sum to at most 1.
scoring : str, callable or None, default=None
    A scikit-learn scorer's name, or `f(estimator, X, y)`. None is "{metric}".
cv : int, splitter or iterable of splits, default=5
    The folds on which pipelines are scored.
subsample : float, default=1.0
    The share of the rows to use.
n_jobs : int, default=1
    The number of worker processes. -1 is every usable core.
max_time_mins : float or None, default=None
    The budget for all of `fit`, in minutes.
max_eval_time_mins : float, default=5
    The limit for one pipeline, over all its folds.
random_state : int or None, default=None
    The seed.
config_dict : str, path, dict or None, default=None
    The search space: "TPOT light", "TPOT sparse", a dict, or a file that defines `tpot_config`.
template : str or None, default=None
    A fixed shape, such as "Selector-Transformer-{role}".
warm_start : bool, default=False
    Carry on from the last `fit`.
memory, disable_update_check : default=None and False
    Accepted, and without effect.
use_dask : bool, default=False
    Run the workers on the current Dask client's cluster, or on a local one.
periodic_checkpoint_folder : path or None, default=None
    A folder in which the best pipeline's code and the search's state are kept.
early_stop : int or None, default=None
    Stop after this many generations with an unchanged Pareto front.
verbosity : {{0, 1, 2, 3}}, default=0
    How much is printed.
log_file : path, stream or None, default=None
    Where it is printed. None is standard output.

Attributes
----------
fitted_pipeline_ : Pipeline
    The best pipeline, fitted. The other attributes are those of `AutoPipe`.

Examples
--------
>>> from sklearn.datasets import {loader}
>>> from autopipe.tpot import TPOT{role}
>>> X, y = {loader}(return_X_y=True)
>>> tpot = TPOT{role}(generations=0, population_size=3, random_state=0).fit(X, y)
>>> tpot.predict(X[:2]).shape
(2,)
"""


class _TPOT(BaseAutoPipe):
    subsample: float
    log_file: FileName | TextIO | None

    _tunes_predictions = False

    def __init__(
        self,
        generations: int | None = 100,
        population_size: int = 100,
        offspring_size: int | None = None,
        mutation_rate: float = 0.9,
        crossover_rate: float = 0.1,
        scoring: Scoring = None,
        cv: Folds = 5,
        subsample: float = 1.0,
        n_jobs: int = 1,
        max_time_mins: float | None = None,
        max_eval_time_mins: float = 5,
        random_state: int | None = None,
        config_dict: FileName | Mapping | None = None,
        template: str | None = None,
        warm_start: bool = False,
        memory: object = None,
        use_dask: bool = False,
        periodic_checkpoint_folder: FileName | None = None,
        early_stop: int | None = None,
        verbosity: int = 0,
        disable_update_check: bool = False,
        log_file: FileName | TextIO | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(
        self,
        features: "Table",
        target: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search, and refit the best pipeline. It takes the arguments of `AutoPipe.fit`, under TPOT's names."""
        from autopipe.steps import RowSample
        from autopipe.steps.base import take
        from autopipe.steps.sampling import sample_rows

        if self.generations is None and self.max_time_mins is None:
            raise ValueError("generations=None needs max_time_mins.")
        Checks(self).real("subsample", 1e-6, 1, optional=False)
        n_rows, rows = None, None
        if self.subsample < 1:
            n_rows = max(1, round(self.subsample * np.size(target)))
            rows = sample_rows(np.ravel(target), n_rows, ordered=False, classify=self.task == "classification")
        X = sparse.csr_matrix(features) if sparse.issparse(features) else features
        with ExitStack() as files:
            if isinstance(self.log_file, str | os.PathLike):
                self._log = files.enter_context(open(self.log_file, "w", buffering=1, encoding="utf-8"))
            else:
                self._log = self.log_file
            files.callback(delattr, self, "_log")
            super().fit(*(take(values, rows) for values in (X, target, sample_weight, groups)))
        if n_rows:
            self.fitted_pipeline_ = Pipeline([("subsample", RowSample.around(self.fitted_pipeline_, n_rows))])
        return self

    def predict(self, features: "Table") -> np.ndarray:
        """Predict each row's target."""
        return super().predict(features)

    @model_has("predict_proba")
    def predict_proba(self, features: "Table") -> np.ndarray:
        """Predict each class's probability, if the best pipeline can."""
        return super().predict_proba(features)

    def fit_predict(
        self,
        features: "Table",
        target: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> np.ndarray:
        """Fit, and predict the same rows."""
        return self.fit(features, target, sample_weight, groups).predict(features)

    def score(self, testing_features: "Table", testing_target: ArrayLike) -> float:  # type: ignore[override]
        """Score the best pipeline by `scoring`."""
        return super().score(testing_features, testing_target)

    def export(
        self, output_file_name: FileName = "", data_file_path: FileName = "", *, row: int | str | None = None
    ) -> str | None:
        """Write the pipeline as `AutoPipe.export` does.

        Run as a script, the code also reads `data_file_path`, trains on three quarters and predicts the rest.
        """
        from autopipe.inspection.parts import reader_of

        if not hasattr(self, "fitted_pipeline_"):
            raise RuntimeError("A pipeline has not yet been optimized. Call fit first.")
        script = _SCRIPT.format(
            path=str(data_file_path) or "PATH/TO/DATA/FILE",
            as_array="" if getattr(reader_of(self.fitted_pipeline_), "named_", False) else ".to_numpy()",
            seed=self.random_state if isinstance(self.random_state, int) else None,
        )
        return deliver(self._code(row, script), output_file_name)

    def _scoring(self) -> Scoring:
        return self.scoring or ("accuracy" if self.task == "classification" else "neg_mean_squared_error")

    def _resolved_parameters(self, X: "Table") -> Self:
        from autopipe.steps.frames import as_frame
        from autopipe.tpot.config import for_template, translate

        types = {} if sparse.issparse(X) else as_frame(X).dtypes.to_dict()
        verbosity = min(3, int(self.verbosity)) if isinstance(self.verbosity, int) else self.verbosity
        config = translate(self.config_dict, list(types), strict=verbosity == 3)
        if self.template is not None and isinstance(config, str | None):
            config = for_template(config or ("default" if types else "sparse"), self.template, str(self.task))
        minutes, limit = self.max_time_mins, self.max_eval_time_mins
        is_default_too_long = limit == 5 and isinstance(minutes, int | float) and minutes < 5
        return self._with_values(
            scoring=self._scoring(),
            config_dict=config,
            _literal=config is not None,
            verbosity=verbosity,
            # As in TPOT, no column is left out, so a model's importances line up with the user's columns.
            column_kinds={name: "number" for name, dtype in types.items() if dtype.kind in "biuf"},
            ensemble_size=1,
            max_eval_time_mins=None if is_default_too_long else limit,
            periodic_checkpoint_folder=self._folder(),
        )

    def _folder(self) -> Path | None:
        """Choose the checkpoint folder. TPOT's scripts are run again with the same one, so later runs go inside it."""
        from autopipe.engine.checkpoint import CODE_FILE, STATE_FILE

        if self.periodic_checkpoint_folder is None:
            return None
        last = folder = root = Path(self.periodic_checkpoint_folder)
        numbers = count(2)
        while (folder / STATE_FILE).exists() or (folder / CODE_FILE).exists():
            last, folder = folder, root / f"run_{next(numbers)}"
        return last if self.warm_start and (last / STATE_FILE).exists() else folder

    def __getstate__(self) -> State:
        """Leave out an open stream, which cannot be saved."""
        state = super().__getstate__()
        return state | {"log_file": None} if hasattr(self.log_file, "write") else state


class TPOTClassifier(_TPOT):
    __doc__ = _DOCSTRING.format(task="classification", metric="accuracy", role="Classifier", loader="load_iris")
    task = "classification"


class TPOTRegressor(_TPOT):
    __doc__ = _DOCSTRING.format(
        task="regression", metric="neg_mean_squared_error", role="Regressor", loader="load_diabetes"
    )
    task = "regression"
