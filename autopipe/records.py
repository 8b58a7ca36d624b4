"""The plain data that passes between the parts, and between processes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from autopipe.migrations.pickles import RenamedAttributes, renamed_record

if TYPE_CHECKING:  # a worker sets itself up before it imports scikit-learn
    from sklearn.base import BaseEstimator

    from autopipe.steps.cells import Spelling
    from autopipe.steps.guards import Bounds

TaskName = Literal["classification", "regression"]
Status = Literal["ok", "dropped", "failed", "timed_out", "crashed", "out_of_memory", "unfinished"]
FAILURES = ("failed", "timed_out", "crashed", "out_of_memory")
OUT_OF_TIME = "the time budget was used"
LEFT_OUT = ("empty", "constant", "identifier")  # the kinds of column that are found to be of no use
UNUSED = (*LEFT_OUT, "ignore")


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


FACTS = {
    "sparse": "X is a sparse matrix",
    "signed": "X is sparse and holds negative numbers",
    "categories": "X has a category column",
    "text": "X has a text column",
    "weights": "sample_weight is given",
    "groups": "groups are given",
    "ordered": "every fold trains on earlier rows than it validates",
    "positive_target": "the regression target is above zero",
    "preprocessed": "a fixed preprocessor stands between X and the pipeline",
    "odd_labels": "scikit-learn would not take the labels as classes",
    "label_metric": "the metric scores labels, not probabilities",
    "probability_metric": "the metric needs probabilities",
}


HOLDOUT = -1  # the split that the search never sees


class Workers(Protocol):
    """What the search knows of the workers. On a cluster it changes as they come and go."""

    @property
    def size(self) -> int: ...
    @property
    def cores_per_machine(self) -> int: ...
    @property
    def memory_limit(self) -> float: ...
    @property
    def restart_seconds(self) -> float:
        """From a time limit until the killed worker's successor is ready."""


class Stage(NamedTuple):
    """With a candidate, the unit of work: fit on one split's training rows, or a sample of them."""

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
    """The result of one unit of work. Higher scores are better."""

    status: Status
    seconds: float  # what the work costs without shared preprocessing
    score: float = -np.inf
    predictions: np.ndarray | None = None  # for the validation rows: probabilities, or predictions as one column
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
    """The winner's score on rows that the search never saw."""

    score: float
    interval: tuple[float, float]  # 95%
    baseline_score: float
    rows: int

    def __str__(self) -> str:
        interval = f"95% interval {self.interval[0]:.4g} to {self.interval[1]:.4g}"
        return f"{self.score:.4g} ({interval}; constant {self.baseline_score:.4g}; {self.rows:,} rows)"


@dataclass(frozen=True)
class Summary(RenamedAttributes):
    """A run in brief. `score` and what follows it are filled in when it ends."""

    task: TaskName
    metric: str
    baseline_score: float
    rows: int
    folds: int
    label_type: str  # numpy's name for the type of y
    pos_label: Any = None  # if the metric has a positive class
    target: Any = None  # y's name
    task_was_guessed: bool = False  # from whole numbers
    target_spelling: "Spelling | None" = None  # if y is amounts or durations that had to be read
    bounds: "Bounds" = None  # with `trend`, the parameters of a GuardedPipeline
    trend: bool = False
    target_range: tuple[float, float] | None = None  # that those give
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
        return "between {:.6g} and {:.6g}".format(*self.target_range or (-np.inf, np.inf))


@dataclass(frozen=True)
class Screening:
    """Columns by position, the most promising first."""

    order: list[int]  # all of them
    shortlists: list[list[int]]  # by each method, those that stand out from noise


@dataclass(frozen=True)
class Recipes:
    """What it takes to build any row of the leaderboard again."""

    shared: dict[str, Any]
    reader: Any
    clock: Any
    rows: dict[str, tuple[Any, int | None, int | None]]  # by label: the genome as plain data, its rounds, its sample
    simplest: str | None  # of those that tie with the best


@dataclass(frozen=True)
class Diagnostics:
    """How the winner did on rows that it was not fitted on."""

    on_holdout: bool
    confusion: np.ndarray | None = None  # for classes: true by predicted
    residuals: np.ndarray | None = None  # for regression: some predictions, and beside them their errors


__getattr__ = renamed_record
