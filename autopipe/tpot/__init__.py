"""Classic TPOT's estimators, with its signatures and defaults, on our search. docs/tpot.md has the differences."""

import os
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from autopipe.base import model_has
from autopipe.estimators import AutoPipeClassifier, AutoPipeRegressor, _AutoPipe

__all__ = ["TPOTClassifier", "TPOTRegressor"]

_SCRIPT = """

if __name__ == "__main__":
    import pandas as pd
    from sklearn.model_selection import train_test_split

    # The column to predict must be named "target".
    tpot_data = pd.read_csv({path!r}, sep="COLUMN_SEPARATOR")
    features = tpot_data.drop(columns="target"){as_array}
    training_features, testing_features, training_target, testing_target = train_test_split(
        features, tpot_data["target"], random_state={seed!r}
    )
    exported_pipeline = fit(training_features, training_target)
    results = exported_pipeline.predict(testing_features)
"""


class _TPOT(_AutoPipe):
    def __init__(
        self,
        generations: int | None = 100,
        population_size: int = 100,
        offspring_size: int | None = None,
        mutation_rate: float = 0.9,
        crossover_rate: float = 0.1,
        scoring: Any = None,
        cv: Any = 5,
        subsample: float = 1.0,
        n_jobs: int = 1,
        max_time_mins: float | None = None,
        max_eval_time_mins: float = 5,
        random_state: int | None = None,
        config_dict: Any = None,
        template: str | None = None,
        warm_start: bool = False,
        memory: Any = None,
        use_dask: bool = False,
        periodic_checkpoint_folder: Any = None,
        early_stop: int | None = None,
        verbosity: int = 0,
        disable_update_check: bool = False,
        log_file: Any = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    subsample: float
    log_file: Any

    def fit(self, features: Any, target: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        from autopipe.engine.checks import Checks
        from autopipe.ensemble.assembly import around
        from autopipe.steps import RowSample
        from autopipe.steps.base import take
        from autopipe.steps.sampling import sample_rows

        if self.generations is None and self.max_time_mins is None:
            raise ValueError("generations=None needs max_time_mins.")
        training = [features.tocsr() if sparse.issparse(features) else features, target, sample_weight, groups]
        rows = None
        if (share := Checks(self.get_params(deep=False)).real("subsample", 1e-6, 1, optional=False)) < 1:
            rows = max(1, round(share * len(target)))
            sample = sample_rows(np.ravel(target), rows, ordered=False, classify=self._given_task() == "classification")
            training = [take(part, sample) for part in training]
        with ExitStack() as files:
            self._log = self.log_file
            if isinstance(self.log_file, str | os.PathLike):
                self._log = files.enter_context(open(self.log_file, "w", buffering=1, encoding="utf-8"))
            files.callback(delattr, self, "_log")
            super().fit(*training)
        if rows:
            self.fitted_pipeline_ = Pipeline([("subsample", around(self.fitted_pipeline_, RowSample, rows))])
        return self

    def predict(self, features: Any) -> np.ndarray:
        return super().predict(features)

    @model_has("predict_proba")
    def predict_proba(self, features: Any) -> np.ndarray:
        return super().predict_proba(features)

    def fit_predict(self, features: Any, target: Any, sample_weight: Any = None, groups: Any = None) -> np.ndarray:
        return self.fit(features, target, sample_weight, groups).predict(features)

    def score(self, testing_features: Any, testing_target: Any) -> float:  # type: ignore[override]
        return super().score(testing_features, testing_target)

    def export(self, output_file_name: Any = "", data_file_path: Any = "", *, row: Any = None) -> str | None:
        """Run as a script, the code also reads the data, trains on three quarters and predicts the rest."""
        from autopipe.inspection.parts import reader_of

        if not hasattr(self, "fitted_pipeline_"):
            raise RuntimeError("A pipeline has not yet been optimized. Call fit first.")
        script = _SCRIPT.format(
            path=str(data_file_path) or "PATH/TO/DATA/FILE",
            as_array="" if getattr(reader_of(self.fitted_pipeline_), "named_", False) else ".to_numpy()",
            seed=self.random_state if isinstance(self.random_state, int) else None,
        )
        return self._deliver(self._code(row) + script, output_file_name)

    def _scoring(self) -> Any:
        return self.scoring or ("accuracy" if self._given_task() == "classification" else "neg_mean_squared_error")

    def _params(self, training: Any) -> dict[str, Any]:
        from autopipe.steps.frames import as_frame
        from autopipe.tpot.config import for_template, translate

        types = {} if sparse.issparse(training.X) else as_frame(training.X).dtypes.to_dict()
        verbosity = min(3, int(self.verbosity)) if isinstance(self.verbosity, int) else self.verbosity
        config = translate(self.config_dict, list(types), strict=verbosity == 3)
        if self.template is not None and isinstance(config, str | None):
            config = for_template(config or ("default" if types else "sparse"), self.template, str(self._given_task()))
        minutes, limit = self.max_time_mins, self.max_eval_time_mins
        is_default_too_long = limit == 5 and isinstance(minutes, int | float) and minutes < 5
        return super()._params(training) | {
            "config_dict": config,
            "literal": config is not None,
            "verbosity": verbosity,
            # As in TPOT, no column is left out, so a model's importances line up with the user's columns.
            "column_kinds": {name: "number" for name, dtype in types.items() if dtype.kind in "biuf"},
            "ensemble_size": 1,
            "tune_predictions": False,
            "max_eval_time_mins": None if is_default_too_long else limit,
            "periodic_checkpoint_folder": self._folder(),
            "log": self._log,
        }

    def _folder(self) -> Path | None:
        """TPOT's scripts are run again with the same folder, so a later run gets a folder inside it."""
        from autopipe.engine.checkpoint import CODE_FILE, STATE_FILE

        if self.periodic_checkpoint_folder is None:
            return None
        last = folder = root = Path(self.periodic_checkpoint_folder)
        numbers = count(2)
        while (folder / STATE_FILE).exists() or (folder / CODE_FILE).exists():
            last, folder = folder, root / f"run_{next(numbers)}"
        return last if self.warm_start and (last / STATE_FILE).exists() else folder

    def __getstate__(self) -> dict[str, Any]:
        """An open stream cannot be saved."""
        state = super().__getstate__()
        return state | {"log_file": None} if hasattr(self.log_file, "write") else state


class TPOTClassifier(_TPOT, AutoPipeClassifier):
    """Evolve one classification pipeline, by accuracy unless `scoring` is given."""


class TPOTRegressor(_TPOT, AutoPipeRegressor):
    """Evolve one regression pipeline, by squared error unless `scoring` is given."""
