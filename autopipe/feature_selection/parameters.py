"""The parameters of a search for a column mask."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from sklearn.base import BaseEstimator

from autopipe.checks import Checks
from autopipe.parameters import MAX_POPULATION, SearchParameters
from autopipe.records import TaskName

_QUICK_POPULATION, _POPULATION = 12, 50
_QUICK_PATIENCE, _PATIENCE = 2, 5


@dataclass(kw_only=True, eq=False, repr=False)
class SelectorParameters(SearchParameters):
    """The parameters that only `GeneticSelector` has.

    Parameters
    ----------
    estimator : estimator, {"linear", "random_forest"} or None, default=None
        The model that the columns must serve: any classifier, regressor or pipeline.
        "linear" is ridge or logistic regression, standardized. None is a small
        LightGBM model, or "linear" for a sparse matrix or under 100 rows.
    task : {"classification", "regression"} or None, default=None
        None takes it from the estimator, or else from `y`.
    pooled : bool, default=False
        Compute the metric once, on all out-of-fold predictions, and not for each
        fold. Use it when folds are too small to score, as in leave-one-out.
    guided : bool, default=True
        Seed the search from cheap importances, race the masks, and prune the
        smallest that ties with the best. False leaves the textbook algorithm.
    min_features : int, default=1
        The fewest columns in any mask.
    max_features : int or None, default=None
        The most columns in any mask.
    always_keep : column name, list of them or None, default=None
        Names or positions of columns that must stay. They count towards the bounds.
    initial_size : (int, int) or None, default=None
        Bounds on the size of the first generation's masks alone.
    population_size : int or None, default=None
        Masks in each generation. None is 50, or 12 when a guided search stops by itself.
    selection : {"tournament", "roulette", "rank", "truncation"}, default="tournament"
        How parents are drawn. "roulette" goes by the distance above the worst score,
        and "truncation" takes the best 30%.
    tournament_size : int, default=3
        The masks in each tournament.
    crossover : {"uniform", "one_point", "two_point", "multi_point"}, default="uniform"
        How two parents are mixed. "multi_point" makes three to ten cuts.
    crossover_rate : float, default=0.5
        The chance that an offspring has two parents.
    mutation_rate : float, default=0.9
        The chance that it is then mutated.
    bit_flip_rate : float or None, default=None
        Each bit's chance in a mutation; at least one flips. With None, about one
        column enters or leaves, each as often as the other.
    elitism : int, default=1
        So many of the best pass to the next generation unchanged.
    early_stop : int or None, default=None
        Stop after this many generations in which the best score gained no more than
        `tol`. With no `generations` or `max_time_mins` either, None is 2, or 5 unguided.
    tol : float or None, default=None
        The gain that counts as progress. None is 0, or half the best score's standard
        error when a guided search stops by itself.
    """

    estimator: BaseEstimator | str | None = field(default=None, kw_only=False)
    task: TaskName | None = None
    pooled: bool = False
    guided: bool = True
    min_features: int = 1
    max_features: int | None = None
    always_keep: Hashable | Collection[Hashable] = None
    initial_size: tuple[int, int] | None = None
    population_size: int | None = None
    selection: str = "tournament"
    tournament_size: int = 3
    crossover: str = "uniform"
    crossover_rate: float = 0.5
    mutation_rate: float = 0.9
    bit_flip_rate: float | None = None
    elitism: int = 1
    early_stop: int | None = None
    tol: float | None = None

    def _check_parameters(self) -> None:
        # Not before `fit`, which keeps the import of GeneticSelector quick.
        from autopipe.feature_selection.selection import SELECTIONS
        from autopipe.space.masks import CROSSOVERS

        super()._check_parameters()
        checks = Checks(self)
        checks.flag("pooled")
        checks.flag("guided")
        checks.whole("min_features", 1, optional=False)
        checks.whole("max_features", 1)
        checks.whole("early_stop", 1)
        checks.whole("population_size", 2, MAX_POPULATION)
        checks.whole("tournament_size", 2, MAX_POPULATION, optional=False)
        if not isinstance(self.elitism, bool):
            checks.whole("elitism", 0, self._population_size() - 1, optional=False)
        checks.one_of("selection", SELECTIONS)
        checks.one_of("crossover", CROSSOVERS)
        checks.real("crossover_rate", 0, 1, optional=False)
        checks.real("mutation_rate", 0, 1, optional=False)
        checks.real("bit_flip_rate", 0, 1)
        checks.real("tol", 0)
        if self.max_features is not None and self.min_features > self.max_features:
            raise ValueError(f"min_features={self.min_features} is above max_features={self.max_features}.")

    def _stops_by_itself(self) -> bool:
        return self.early_stop is None and self.generations is None and self.max_time_mins is None

    def _population_size(self) -> int:
        return self.population_size or (_QUICK_POPULATION if self.guided and self._stops_by_itself() else _POPULATION)

    def _patience(self) -> int | None:
        if self._stops_by_itself():
            return _QUICK_PATIENCE if self.guided else _PATIENCE
        return self.early_stop
