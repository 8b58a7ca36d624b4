"""Score one model on subsets of the columns. Each fold is encoded once, for all of them."""

import time
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from autopipe.data.problem import Problem
from autopipe.data.task import probabilities_from
from autopipe.execution.cache import Prepared
from autopipe.execution.evaluator import Evaluator, StageRows, outcome_of
from autopipe.feature_selection.gram import GramFold, LeastSquares
from autopipe.feature_selection.screening import Screening, screen
from autopipe.records import Outcome, Stage, State
from autopipe.steps import ColumnMask, TableEncoder
from autopipe.steps.base import main_target_columns, take
from autopipe.steps.sampling import sample_rows
from autopipe.steps.sources import source_positions

_REAL_FIT = 3  # times the building of a Gram matrix: what the refit by scikit-learn will take
_SCREENED_CELLS = 10_000_000


class MaskEvaluator(Evaluator):
    """Scores masks, as positions in the problem's X. With no `encoder`, the model gets X as it is."""

    def __init__(self, problem: Problem, encoder: TableEncoder | None, least_squares: LeastSquares | None) -> None:
        super().__init__(problem)
        self.encoder = encoder
        self.least_squares = least_squares
        self._sources: dict[Stage, np.ndarray] = {}
        self._ranges: dict[Stage, tuple[float, float]] = {}

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_plain_numbers"}

    def evaluate_mask(self, model: BaseEstimator, columns: np.ndarray, stage: Stage) -> Outcome:
        return outcome_of(lambda: self._from_gram(columns, stage) or self._from_fit(clone(model), columns, stage))

    def screen(self, encoder: TableEncoder, rows: np.ndarray) -> Screening:
        problem, classify = self.problem, self.problem.task.has_classes
        rows = rows if problem.weights is None else rows[problem.weights[rows] > 0]
        size = int(np.clip(_SCREENED_CELLS // problem.profile.width, 500, 10_000))
        rows = rows[sample_rows(problem.y_true[rows], size, ordered=self.ordered, classify=classify)]
        y, sources = problem.y_true[rows], np.arange(width := problem.X.shape[1])
        if sparse.issparse(problem.X):
            X = problem.X[rows]
        elif self._plain_numbers is not None:
            X = self._plain_numbers[rows]
        else:
            X = encoder.fit_transform(take(problem.X, rows), y, groups=take(problem.groups, rows))
            sources = _table_columns(encoder)
        return screen(X, main_target_columns(y, classify), sources, width, linear=self.least_squares is not None)

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """X as a matrix, if encoding would leave it as it is."""
        X = self.problem.X
        is_raw = self.encoder is not None and self.encoder.numbers == "raw" and not self.encoder.integer_codes
        is_plain = is_raw and (X.dtypes == np.float64).all()
        return values if is_plain and not np.isnan(values := X.to_numpy()).any() else None

    def _encoded(self, stage: Stage, rows: StageRows) -> Prepared:
        """Give the whole fold, encoded."""
        if self._plain_numbers is not None and self.problem.metric.named:
            return Prepared(self._plain_numbers[rows.train], self._plain_numbers[rows.test])
        fold = self.prepare([] if self.encoder is None else [("encoder", clone(self.encoder))], stage, rows)
        if self.encoder is not None and stage not in self._sources:
            self._sources[stage] = _table_columns(fold.steps[0][1])
        return fold

    def _encoded_columns(self, columns: np.ndarray, stage: Stage) -> np.ndarray:
        return np.flatnonzero(np.isin(self._sources[stage], columns)) if stage in self._sources else columns

    def _masked(self, columns: np.ndarray, stage: Stage, rows: StageRows) -> Prepared:
        """Give some columns of the fold. Its seconds are the mask's share of the encoding, which a refit repeats."""
        if (numbers := self._plain_numbers) is not None and self.problem.metric.named:
            return Prepared(numbers[np.ix_(rows.train, columns)], numbers[np.ix_(rows.test, columns)])
        fold, width = self._encoded(stage, rows), self.problem.X.shape[1]
        kept = self._encoded_columns(columns, stage)
        names = kept if isinstance(fold.train, np.ndarray) or sparse.issparse(fold.train) else fold.train.columns[kept]
        mask = ColumnMask(names).fit(fold.train[:1])
        train, test = (_safe_indexing(part, kept, axis=1) for part in (fold.train, fold.test))
        share = max(len(kept) / fold.train.shape[1], len(columns) / width)
        return Prepared(train, test, (*fold.steps, ("mask", mask)), share * fold.seconds)

    def _from_fit(self, model: BaseEstimator, columns: np.ndarray, stage: Stage) -> Outcome:
        rows = self.rows(stage)
        return self.fit_and_score(model, self._masked(columns, stage, rows), stage, rows)

    def _from_gram(self, columns: np.ndarray, stage: Stage) -> Outcome | None:
        if self.least_squares is None:
            return None
        if self._keeps_grams:
            fold = self.cache.get(("gram", stage)) or self._gram(None, stage, self.least_squares)
            kept = self._encoded_columns(columns, stage)
        else:
            fold, kept = self._gram(columns, stage, self.least_squares), None
        started = time.perf_counter()
        if fold is None or (predictions := fold.predict(kept)) is None:
            return None
        classify = self.problem.task.has_classes
        predictions = probabilities_from(predictions) if classify else np.clip(predictions, *self._valid_range(stage))
        score = self.score(predictions, stage)
        share = 1 if kept is None else len(kept) / len(fold.test)
        return Outcome("ok", time.perf_counter() - started + _REAL_FIT * share * fold.seconds, score, predictions)

    def _valid_range(self, stage: Stage) -> tuple[float, float]:
        if stage not in self._ranges:
            self._ranges[stage] = self.problem.task.valid_range(self.rows(stage).counted_y)
        return self._ranges[stage]

    @cached_property
    def _keeps_grams(self) -> bool:
        """Whether all folds fit in the cache. If not, each would be gone before it was needed again."""
        width = self.problem.profile.width
        n_bytes = sum(GramFold.size(len(train), len(test), width) for train, test in self.problem.folds)
        return n_bytes <= self.cache.max_bytes

    def _gram(self, columns: np.ndarray | None, stage: Stage, model: LeastSquares) -> GramFold | None:
        """Make a fold of some columns, or of all, which is cached. None if the training rows lack a class."""
        started = time.perf_counter()
        rows = self.rows(stage)
        classes = self.problem.task.classes
        Y = rows.y[:, None]
        if classes is not None:
            is_of_class = self.problem.y_true[rows.train, None] == np.arange(len(classes))
            if not is_of_class.any(axis=0).all():
                return None
            Y = np.where(is_of_class[:, 1:] if len(classes) == 2 else is_of_class, 1.0, -1.0)
        fold = self._encoded(stage, rows) if columns is None else self._masked(columns, stage, rows)
        gram = GramFold(model, fold.train, fold.test, Y, rows.weights, started)
        if columns is None:
            self.cache.put(("gram", stage), gram)
        return gram


def _table_columns(encoder: TableEncoder) -> np.ndarray:
    """Find, for each feature of a fitted encoder, the position of the column that it came from."""
    return np.array([positions[0] for positions in source_positions(encoder)], dtype=int)
