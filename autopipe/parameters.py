"""The parameters that every search has: their types, defaults, meanings and checks."""

import inspect
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from numbers import Integral
from typing import Self, TextIO, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from autopipe.checks import Checks
from autopipe.records import Record, TaskName

Scoring: TypeAlias = str | Callable[..., float] | None
Folds: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
Callback: TypeAlias = Callable[[Record], object]
Class = TypeVar("Class", bound=type)

MAX_POPULATION = 1_000_000
_MAX_WORKERS = 1024


@dataclass(kw_only=True, eq=False, repr=False)
class SearchParameters:
    """The parameters that `AutoPipe` and `GeneticSelector` share.

    Parameters
    ----------
    max_time_mins : float or None, default=None
        The budget for all of `fit`, in minutes. With None, `AutoPipe` takes one
        minute unless `generations` is given, and `GeneticSelector` has no budget.
    max_eval_time_mins : float or None, default=None
        The limit for one candidate, over all its folds. None is about a third of
        the budget, or 5 minutes if there is no budget.
    generations : int or None, default=None
        Stop after this many generations, besides the first. With a budget too,
        whichever ends first.
    scoring : str, callable or None, default=None
        A scikit-learn scorer's name, or `f(estimator, X, y)`; higher is better. It
        also chooses what the models are trained to minimize. With None the search
        minimizes log loss or squared error, and `score` gives accuracy or R².
    pos_label : label or None, default=None
        The class that "f1", "precision", "recall" and the like are about, and so are
        explanations and `monotonic_cst`. None is the last class in sorted order.
    cv : int, splitter, iterable of splits or None, default=None
        The folds on which candidates are scored. None chooses them from the table
        and the budget.
    holdout : float or None, default=None
        A share of the rows to keep from the search, for an honest score in
        `holdout_score_`. The final model is still fitted on every row.
    time_column : column name or None, default=None
        A column of dates or numbers. Every split, sample and holdout then follows
        it, whatever the order of the rows.
    horizon : number, duration or None, default=None
        How far past the last row you will predict: in the time column's units, or for
        dates such as "30 days". Folds look that far ahead. None is the time that the
        latest 30% of the rows span.
    column_kinds : dict or None, default=None
        Overrides what a column is taken for: `{column: kind}`, with "number",
        "category", "date", "text" or "ignore".
    spelling : dict or None, default=None
        What the table cannot show of itself, as some of
        `{"decimal": ",", "date_format": "%d/%m/%Y", "fold_case": True}`.
    target_bounds : "auto", (low, high) or None, default="auto"
        The range of a regression's predictions. "auto" is the target's range and a
        margin. Either end of a pair may be None, and None alone is no bounds.
    callbacks : callable, list of callables or None, default=None
        Each gets the `Record` of every candidate as it ends, and stops the search
        by returning True.
    periodic_checkpoint_folder : path or None, default=None
        A folder in which the search's state and the best pipeline's code are kept
        up to date.
    warm_start : bool, default=False
        Carry on from the checkpoint folder, or from this estimator's last `fit`.
    n_jobs : int or None, default=-1
        The number of worker processes, each with one thread. -1 is every usable
        core, and None is one. Fewer start if memory has no room for them.
    use_dask : bool, default=False
        Run the workers on the current Dask client's cluster, or on a local one.
    memory_limit : float or None, default=None
        Gigabytes for each worker; one that goes above is killed. None shares 80%
        of the free memory among them.
    random_state : int, RandomState or None, default=None
        With a seed and no time budget, the result is the same for any `n_jobs`,
        unless a candidate hits a time or memory limit.
    verbosity : {0, 1, 2, 3} or None, default=None
        0 is quiet. 1 prints the task and the result. 2 adds a progress bar, each
        generation's best and the failures. 3 adds each generation's Pareto front.
        None is a bar and the result in a terminal or notebook, and quiet elsewhere.
    """

    max_time_mins: float | None = None
    max_eval_time_mins: float | None = None
    generations: int | None = None
    scoring: Scoring = None
    pos_label: Hashable = None
    cv: Folds = None
    holdout: float | None = None
    time_column: Hashable = None
    horizon: float | str | timedelta | None = None
    column_kinds: Mapping[Hashable, str] | None = None
    spelling: Mapping[str, str | bool] | None = None
    target_bounds: str | tuple[float | None, float | None] | None = "auto"
    callbacks: Callback | Sequence[Callback] | None = None
    periodic_checkpoint_folder: str | os.PathLike[str] | None = None
    warm_start: bool = False
    n_jobs: int | None = -1
    use_dask: bool = False
    memory_limit: float | None = None
    random_state: int | np.random.RandomState | None = None
    verbosity: int | None = None

    # Only some subclasses let the user set these.
    task: TaskName | None = field(default=None, init=False)
    _log: TextIO | None = field(default=None, init=False)  # where progress is printed

    def _with_values(self, **values: object) -> Self:
        """Copy the parameters with some changes. The user's own stay as they were given."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **values)
        return changed

    def _check_parameters(self) -> None:
        """Refuse bad values. Those that depend on the data are checked with it."""
        checks = Checks(self)
        checks.whole("generations", 0)
        checks.positive("max_time_mins")
        checks.positive("max_eval_time_mins")
        checks.positive("memory_limit")
        checks.real("holdout", 0, 0.9)
        checks.whole("verbosity", 0, 3)
        checks.flag("use_dask")
        checks.flag("warm_start")
        if not isinstance(folder := self.periodic_checkpoint_folder, str | os.PathLike | None):
            raise TypeError(f"periodic_checkpoint_folder must be a path, or None; got {folder!r}.")
        if (jobs := self.n_jobs) is not None and (not isinstance(jobs, Integral) or jobs == 0 or jobs > _MAX_WORKERS):
            raise ValueError(f"n_jobs must be a number of cores up to {_MAX_WORKERS:,}, or -1 for all; got {jobs!r}.")
        seed = self.random_state
        if not isinstance(seed, np.random.RandomState | None) and (not isinstance(seed, Integral) or seed < 0):
            raise ValueError(f"random_state must be a whole number of at least 0, or None; got {seed!r}.")
        if not all(map(callable, self._callback_list())):
            raise TypeError(f"callbacks must be a list of functions that take a record; got {self.callbacks!r}.")

    def _seconds(self) -> float | None:
        """Give the time budget, if there is one."""
        return None if self.max_time_mins is None else 60 * self.max_time_mins

    def _callback_list(self) -> Sequence[Callback]:
        if self.callbacks is None:
            return []
        return self.callbacks if isinstance(self.callbacks, Sequence) else [self.callbacks]


def with_parameters_of(*sources: type) -> Callable[[Class], Class]:
    """Fill `{parameters}` and `{attributes}` in a class's docstring from those of the classes that declare them."""

    def fill(cls: Class) -> Class:
        text = inspect.cleandoc(cls.__doc__ or "")
        for heading in ("Parameters", "Attributes"):
            sections = (_section(source, heading) for source in sources)
            text = text.replace(f"{{{heading.lower()}}}", "\n".join(filter(None, sections)))
        cls.__doc__ = text
        return cls

    return fill


def _section(cls: type, heading: str) -> str:
    _, _, rest = inspect.cleandoc(cls.__doc__ or "").partition(f"{heading}\n----------\n")
    return rest.partition("\n\n")[0]
