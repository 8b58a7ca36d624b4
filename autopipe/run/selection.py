"""The parts of a search for a column mask."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from autopipe.evaluation.masked import MaskEvaluator
from autopipe.fingerprints import fingerprint
from autopipe.genome.encoders import table_encoder
from autopipe.genome.mask_build import MaskBuilder
from autopipe.genome.subsets import Subset
from autopipe.problem import Problem, Training
from autopipe.records import LEFT_OUT, FitPlan, Outcome, Screening, Stage
from autopipe.run.checks import Checks
from autopipe.run.mask_models import fast_path, model_and_encoder, task_and_scoring
from autopipe.run.mask_settings import check_breeding, kept_columns, mask_species
from autopipe.run.optimizer import Affordable, Optimizer, Work
from autopipe.run.settings import Settings
from autopipe.search.budget import Budget
from autopipe.search.loop import Observer, Search
from autopipe.search.mask_evolution import MaskEvolution
from autopipe.search.mask_racing import MaskRace
from autopipe.search.standings import Standings
from autopipe.search.ties import Ties
from autopipe.search.vote import Choice
from autopipe.steps import ReadAsGiven
from autopipe.steps.reading import column_index
from autopipe.workers import AnyPool, Finished, InlinePool

MAX_COLUMNS = 2**20
_MAX_INLINE_WORK = 5e9  # the multiplications of the largest Gram matrix: a fraction of a second
_TINY_WORK = 1e8  # over before BLAS threads could be found and capped
_TRIAL = Stage(0, 200)
_PREPARING_SHARE = 0.2  # of the budget, for each of the trial and the screening


class MaskOptimizer(Optimizer):
    noun = "mask"
    default_minutes = None

    def __init__(self, params: dict[str, Any], settings: Settings, budget: Budget) -> None:
        super().__init__(params, settings, budget)
        self.breeding = check_breeding(params, settings)
        self._implied = task_and_scoring(params["estimator"], params["task"], params["scoring"])
        self._pooled = Checks(params).flag("pooled")

    @property
    def builder(self) -> MaskBuilder:  # type: ignore[override]
        return self._builders[self._used]

    def define(self, training: Training, core_seconds: float) -> None:
        estimator, shape = self.params["estimator"], getattr(training.X, "shape", ())
        if len(shape) == 2 and shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"X has {shape[1]:,} columns, and the selector's limit is {MAX_COLUMNS:,}. Drop some first."
            )
        own = {"pooled": self._pooled, "keep_given": isinstance(estimator, Pipeline), "repeat_folds": False}
        problem = self._define_problem(training, core_seconds, **own, **self._implied)
        is_sparse = sparse.issparse(problem.X)
        self.all_columns: Sequence[Hashable] = range(problem.X.shape[1]) if is_sparse else list(problem.kinds)
        read_columns = self.all_columns if is_sparse else problem.profile.columns
        genes = (
            self.all_columns
            if is_sparse
            else [n for n, kind in problem.kinds.items() if kind not in (*LEFT_OUT, "ignore")]
        )
        self.always_kept = kept_columns(self.params["always_keep"], self.all_columns)
        self.species = mask_species(self.params, genes, self.always_kept)

        model, encoder = model_and_encoder(estimator, problem, self.settings.seed)
        least_squares = fast_path(model, problem)
        self.evaluators = [MaskEvaluator(problem, encoder, least_squares)]
        self._builders = [self._builder(model, encoder, read_columns)]
        if isinstance(estimator, Pipeline) and not least_squares and not is_sparse:
            self.evaluators.append(MaskEvaluator(_as_given(problem), None, None))
            self._builders.append(self._builder(model, None, self.all_columns))
        self.modules = {
            type(part).__module__ for part in (model, *model.get_params().values()) if hasattr(part, "fit")
        } - {"__main__"}
        self._fingerprint = fingerprint(
            problem.fingerprint(), model, encoder, self.breeding.guided, self.species.bounds
        )
        self.needs_fallback = self._inline_work > _MAX_INLINE_WORK

    def fingerprint(self) -> str:
        return self._fingerprint

    def columns(self) -> Sequence[Hashable]:
        return self.species.names

    def recipe(self) -> dict[str, Any]:
        return dict(vars(self.builder))

    @classmethod
    def rebuild(cls, recipe: dict[str, Any], plain: Any, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
        builder, subset = MaskBuilder(**recipe), Subset(int(plain, 16), ())
        return builder.behind_reader(builder.build(subset, plan)), builder.columns(subset)

    def pool(self) -> AbstractContextManager[AnyPool]:
        work = self._inline_work
        return super().pool() if work > _MAX_INLINE_WORK else InlinePool(self.evaluators, cap_threads=work > _TINY_WORK)

    def new_search(self, pool: AnyPool, observer: Observer, carried: list[Any], tick: Callable[[], None]) -> Search:
        schedule, guided = self._schedule(pool), self.breeding.guided
        seconds = min(schedule.limit, _PREPARING_SHARE * self.budget.seconds + 0.5)

        def call(work: Work) -> Finished | None:
            return _call(pool, work, seconds, self.budget, tick)

        if not self.evaluators[0].least_squares:
            self._try_the_model(call)
        screening = self._screen(call) if guided else None
        seeds = self.species.seeds(screening) if screening else []
        self.ties = Ties(
            Standings(self._truth(), 1, lambda candidate: False), self.problem.score_outputs if self._pooled else None
        )
        self.evolution = MaskEvolution(
            self.species,
            self.ties,
            schedule,
            self.breeding,
            starts=list(dict.fromkeys([*carried, *seeds])),
            order=screening.order if screening else list(range(self.species.bounds.width)),
            grows=not seeds,
            seed=self.settings.seed,
        )
        return Search(self.evolution, MaskRace(self.ties, schedule, guided=guided), schedule, observer)

    def evaluation(self, genome: Subset, stage: Stage, plan: FitPlan, seconds: float | None) -> Work:
        builder = self.builder
        return self._work(MaskEvaluator.evaluate_mask, builder.model_for(genome), builder.places_of(genome), stage)

    def choose(self, search: Search, affordable: Affordable) -> tuple[Choice, float] | None:
        favourite = self.ties.smallest() if self.breeding.guided else search.standings.best
        options = filter(None, [favourite, *reversed(search.standings.front())])
        return next(((Choice({mask: 1}), mask.score) for mask in options if affordable([mask])), None)

    def for_users(self, pipeline: Pipeline) -> Pipeline:
        return self.builder.behind_reader(pipeline)

    @property
    def _inline_work(self) -> float:
        """Infinite unless all the work is our own: least squares, by a named metric."""
        profile = self.problem.profile
        is_own = self.evaluators[0].least_squares and self.problem.metric.named and not self.settings.use_dask
        return profile.rows * profile.width * min(profile.rows, profile.width) if is_own else np.inf

    def _builder(self, model: Any, encoder: Any, table_columns: Sequence[Hashable]) -> MaskBuilder:
        places = column_index(table_columns).get_indexer(column_index(self.species.names))
        return MaskBuilder(
            model, encoder, places, table_columns, self.all_columns, "ordered" in self.problem.profile.facts
        )

    def _try_the_model(self, call: Callable[[Work], Finished | None]) -> None:
        """A pipeline gets the user's own columns if it can fit them. Some models need more rows, or fewer columns."""
        bounds, causes = self.species.bounds, []
        every, few = self.species.subset(bounds.everything), self.species.subset(bounds.random(bounds.low, Random(0)))
        trials = [(1, every, Stage(0))] * (len(self.evaluators) > 1) + [(0, every, _TRIAL), (0, every, Stage(0))]
        for self._used, subset, stage in [*trials, (0, few, Stage(0))]:
            finished = call(self.evaluation(subset, stage, FitPlan(), None))
            outcome: Outcome | Finished | None = finished and (finished.value or finished)
            if outcome is None or outcome.status in ("ok", "timed_out"):
                return
            causes.append(outcome.error)
        on_whole_folds = " With the table encoded: ".join(map(str, dict.fromkeys(causes[:-3] + causes[-2:-1])))
        raise ValueError(f"The estimator cannot fit this data: {on_whole_folds}")

    def _screen(self, call: Callable[[Work], Finished | None]) -> Screening | None:
        """None if there was no time for it."""
        used, self._used = self._used, 0
        encoder = table_encoder(self.problem.profile, self.settings.seed, numbers="raw")
        finished = call(self._work(MaskEvaluator.screen, encoder))
        gene_at = np.argsort(self.builder.places).tolist()
        self._used = used
        if finished is None or finished.status != "ok":
            return None
        found: Screening = finished.value
        return Screening([gene_at[i] for i in found.order], [[gene_at[i] for i in part] for part in found.shortlists])


def _as_given(problem: Problem) -> Problem:
    reader = ReadAsGiven(tuple(problem.kinds)).fit(problem.given_X)
    return replace(problem, X=reader.transform(problem.given_X), reader=reader, preview=problem.X[:5])


def _call(pool: AnyPool, work: Work, seconds: float, budget: Budget, tick: Callable[[], None]) -> Finished | None:
    """None if no worker was ready in time."""
    while not pool.idle:
        if budget.left_with_overtime < 1:
            return None
        pool.wait()
        tick()
    pool.submit("preparing", *work, max(0.01, min(seconds, budget.left_with_overtime / 3)))
    while not (finished := pool.wait()):
        if budget.left_with_overtime < 1:
            pool.hurry(pool.running, 0)
        tick()
    return finished[0]
