"""The plain data that passes between the parts, and between processes. Saved models hold some of it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from autopipe.migrations.pickles import RenamedAttributes, renamed_record

if TYPE_CHECKING:  # a worker sets itself up before it imports scikit-learn
    import pandas as pd
    from lightgbm import Booster
    from sklearn.base import BaseEstimator

    from autopipe.steps.cells import Spelling
    from autopipe.steps.guards import Bounds
    from autopipe.steps.reading import ReadTable

TaskName = Literal["classification", "regression"]
Status = Literal["ok", "dropped", "failed", "timed_out", "crashed", "out_of_memory", "unfinished"]
State: TypeAlias = dict[str, Any]  # as it is stored, and so of no checked type

FAILURES = ("failed", "timed_out", "crashed", "out_of_memory")
OUT_OF_TIME = "the time budget was used"
INTERRUPTED = "it was interrupted"
LEFT_OUT = ("empty", "constant", "identifier")  # the kinds of column that are found to be of no use
UNUSED = (*LEFT_OUT, "ignore")
HOLDOUT = -1  # the number of the split that the search never sees

# The meta-features that a search space can name.
FACTS = {
    "sparse": "X is a sparse matrix",
    "signed": "X is sparse and holds negative numbers",
    "categories": "X has a category column",
    "text": "X has a text column",
    "levels": "X has a category, text or date column, or models get a time column",
    "many_levels": "X has a text column, or a category with over 100 levels",
    "time": "models get a time column",
    "weights": "sample_weight is given",
    "groups": "groups are given",
    "ordered": "every fold trains on earlier rows than it validates",
    "positive_target": "the regression target is above zero",
    "preprocessed": "a fixed preprocessor stands between X and the pipeline",
    "odd_labels": "scikit-learn would not take the labels as classes",
    "label_metric": "the metric scores labels, not probabilities",
    "probability_metric": "the metric needs probabilities",
    "own_objective": "the metric asks regressors for another loss than squared error",
}


@dataclass(frozen=True, slots=True)
class Profile:
    """What the space and the search may know about the data."""

    task: TaskName
    rows: int
    width: int  # about how many columns a model sees after encoding
    n_outputs: int  # 1, or the number of classes if above two
    columns: tuple[Hashable, ...]  # those in use; empty for a sparse matrix, and behind a preprocessor
    meta_features: frozenset[str]  # some of FACTS
    given_columns: tuple[Hashable, ...] = ()  # all of the user's, in their order


@dataclass(frozen=True)
class Objective:
    """How regressors are trained for a loss. Where it lists options, the search starts from the first.

    The defaults change nothing, and so leave squared error.
    """

    lightgbm: tuple[str, ...] = ()  # its objectives
    lightgbm_params: tuple[tuple[str, float], ...] = ()
    quantiles: tuple[float | None, ...] = ()  # for a model that can predict one; None is the mean
    shift_to: float | None = None  # the quantile to which a model of the mean is shifted
    scales: tuple[str, ...] = ()  # of the target
    relative: tuple[bool, ...] = ()  # whether rows are weighed by one over their target


@dataclass(frozen=True)
class Timeline:
    """What models may know of time. A step gets each field that it has a parameter for."""

    time_column: Hashable  # None if models do not get it
    horizon: float
    in_days: bool  # or else the horizon is in the column's own units
    entities: tuple[Hashable, ...] = ()  # the columns that together tell whose row it is

    def __str__(self) -> str:
        followed = f" Entities: {', '.join(map(repr, self.entities))}." if self.entities else ""
        return f"The horizon is {self.horizon:,.6g}{' days' if self.in_days else ''}.{followed}"


class Stage(NamedTuple):
    """The rows of one evaluation: a split's training rows, or a sample of so many of them."""

    split: int
    rows: int | None = None


@dataclass(frozen=True)
class FitPlan:
    """How much to train. The first three apply to a model that stops early."""

    seconds: float | None = None
    rounds: int | None = None
    stop: bool = False  # with `rounds`: still hold rows out, and treat the rounds as a cap
    rows: int | None = None  # train on a sample of this size
    threads: int = 1  # for a booster with a time limit


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of one fit. Higher scores are better."""

    status: Status
    seconds: float  # what the work costs without shared preprocessing
    score: float = -np.inf
    predictions: np.ndarray | None = None  # for the validation rows: probabilities, or numbers as one column
    preparing: float = 0.0  # the part of `seconds` before the model
    rounds: int | None = None  # from early stopping
    cut_short: bool = False  # the clock stopped the rounds, not the loss
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """One candidate, as users see it."""

    pipeline: str
    status: Status
    score: float  # the mean over the folds; -inf unless it finished them all
    fold_scores: tuple[float, ...]
    family: str
    operator_count: int
    generation: int
    predecessor: tuple[str, ...]
    mutation_count: int
    crossover_count: int
    seconds: float
    rows: int | None  # the size of its training samples, if it did not train on whole folds
    error: str | None
    elapsed: float  # seconds into the search when it ended


@dataclass(frozen=True)
class Member:
    """One pipeline of the final model."""

    name: str
    pipeline: str
    weight: float
    plan: FitPlan


@dataclass(frozen=True)
class Estimate(RenamedAttributes):
    """The final model's score on rows that the search never saw."""

    score: float
    interval: tuple[float, float]  # 95%
    baseline_score: float
    rows: int

    def __str__(self) -> str:
        interval = f"95% interval {self.interval[0]:.4g} to {self.interval[1]:.4g}"
        return f"{self.score:.4g} ({interval}; baseline {self.baseline_score:.4g}; {self.rows:,} rows)"


@dataclass(frozen=True)
class Summary(RenamedAttributes):
    """A search in brief. `score` and what follows it are filled in when it ends."""

    task: TaskName
    metric: str
    baseline_score: float
    rows: int
    folds: int
    label_type: str  # numpy's name for the type of y
    pos_label: Hashable = None  # if the metric has a positive class
    target: Hashable = None  # y's name
    task_was_guessed: bool = False  # from whole numbers
    target_spelling: "Spelling | None" = None  # if y is amounts or durations that had to be read
    bounds: "Bounds" = None  # with `trend`, the parameters of a GuardedPipeline
    trend: bool = False
    target_range: tuple[float, float] | None = None  # that those give
    timeline: Timeline | None = None
    weighted: bool = True  # the search had weights; for a stored one that does not say, it may have
    grouped: bool = True  # the same for groups, the user's or of copies
    copied_rows: int = 0
    copies_reader: "BaseEstimator | None" = None  # of the columns by which copies were told
    score: float = -np.inf
    members: tuple[Member, ...] = ()
    stop_reason: str | None = None
    threshold: float | None = None
    holdout: Estimate | None = None
    settled_for_less: bool = False  # there was no time to refit the best

    @property
    def within_range(self) -> str:
        low, high = self.target_range or (-np.inf, np.inf)
        return f"between {low:.6g} and {high:.6g}"


@dataclass(frozen=True)
class Recipes:
    """What it takes to build any row of the leaderboard again."""

    shared: State  # the arguments of the builder
    reader: "BaseEstimator"
    clock: "ReadTable | None"  # the reader of the time column
    rows: dict[str, tuple[object, int | None, int | None]]  # by label: the serialized genome, its rounds, its sample
    simplest: str | None  # of those that tie with the best


@dataclass(frozen=True)
class Diagnostics:
    """All that a model of 0.3.0 kept of its errors on rows that it was not fitted on."""

    on_holdout: bool
    confusion: np.ndarray | None = None  # for classes: true by predicted
    residuals: np.ndarray | None = None  # for regression: some predictions, and beside them their errors


@dataclass(frozen=True)
class ColumnSummary:
    """What a column held in a sample of the training rows."""

    kind: str  # "number", "category", "date" or "text"
    dtype: str  # as the model's reader gives it
    rows: int
    missing: int
    quantiles: np.ndarray  # evenly spaced ones of the numbers, of the dates in days, or of the texts' lengths
    limits: tuple[float, float]  # the lowest and highest of those
    levels: dict[Hashable, int]  # a category's rows by level, the commonest first
    rare_rows: int  # those whose level is in no other row or group: about as many will be new in fresh rows
    clustering: float  # how many rows tell as much as one independent row; above 1 if a group's rows are alike


@dataclass(frozen=True)
class TableSummary:
    """What the columns that a model reads held in training, without any row."""

    columns: dict[Hashable, ColumnSummary]
    ranks: np.ndarray  # made-up rows by columns: each column's order, correlated with the others' as in training


@dataclass(frozen=True)
class Scored:
    """Predictions beside the true targets."""

    y_true: np.ndarray  # with classes as their positions
    predictions: np.ndarray  # a probability for each class, or one column
    weights: np.ndarray
    units: np.ndarray  # numbered from 0, and equal for rows that err together
    labels: np.ndarray | None = None  # the predicted classes' positions; None if they follow from the predictions


@dataclass(frozen=True)
class Growth:
    """How errors grow with the time since training ended. Times are in the column's units, or in days."""

    time_column: Hashable
    last_time: float  # of all the training rows
    shortest_lead: float  # that was measured; nearer rows count as that far ahead
    power: float  # of the lead, to which errors are proportional

    def factors(self, leads: np.ndarray) -> np.ndarray:
        return np.fmax(leads / self.shortest_lead, 1) ** self.power


@dataclass(frozen=True)
class Calibration:
    """What prediction intervals are made from: errors on validation rows, each divided by its expected size."""

    scores: np.ndarray
    weights: np.ndarray
    n_units: int  # how many of them are independent
    is_symmetric: bool  # or else each end of an interval has its own quantile
    columns: tuple[Hashable, ...]  # those that the expected size depends on
    size_model: "Booster | None"  # None if errors are as large everywhere
    growth: Growth | None  # None without a time column


@dataclass(frozen=True)
class Evidence:
    """What a saved model keeps in order to be judged and explained. `inspection.evidence` works it out."""

    table: TableSummary
    baseline: np.ndarray  # what the model that ignores X predicts
    scored: Scored | None  # a sample of the holdout, or else of the folds' validation rows
    oof: tuple[np.ndarray, np.ndarray] | str | None  # rows' positions in X and their predictions, or why not
    holdout: tuple[np.ndarray, np.ndarray] | str | None
    calibration: Calibration | None
    importances: "pd.Series | str"  # by position among the columns that the model reads, or why there are none


__getattr__ = renamed_record
