"""The parts of a search for a column mask."""

from collections.abc import Collection, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from autopipe.data.define import Training
from autopipe.data.problem import Problem
from autopipe.engine.archive import Archive
from autopipe.engine.budget import Budget
from autopipe.engine.checks import Checks
from autopipe.engine.search import Observer, Search
from autopipe.engine.settings import Settings
from autopipe.engine.ties import Ties
from autopipe.ensemble.selection import Choice
from autopipe.execution import InlinePool, Pool
from autopipe.feature_selection.builder import MaskBuilder
from autopipe.feature_selection.evaluator import MaskEvaluator
from autopipe.feature_selection.evolution import MaskEvolution
from autopipe.feature_selection.models import fast_path, model_and_encoder, task_and_scoring
from autopipe.feature_selection.preparation import Preparation
from autopipe.feature_selection.racing import MaskRace
from autopipe.feature_selection.settings import check_breeding, kept_columns, mask_species
from autopipe.feature_selection.species import Subset
from autopipe.fingerprints import fingerprint
from autopipe.messages import warn
from autopipe.records import UNUSED, FitPlan, Screening, Stage
from autopipe.run.beginning import Beginning
from autopipe.run.optimizer import Affordable, Optimizer, Work
from autopipe.space.traits import pairs_rows
from autopipe.steps import ReadAsGiven
from autopipe.steps.frames import column_index

_MAX_GENES = 2**20  # the default width of hashed words
_MAX_INLINE_WORK = 5e9  # the multiplications of the largest Gram matrix: a fraction of a second
_MAX_INLINE_CELLS = 5e6
_TINY_WORK = 1e8  # over before BLAS threads could be found and capped


class MaskOptimizer(Optimizer):
    noun = "mask"
    default_minutes = None

    def __init__(self, params: dict[str, Any], settings: Settings, budget: Budget) -> None:
        super().__init__(params, settings, budget)
        self.breeding = check_breeding(params, settings)
        self._implied = task_and_scoring(params["estimator"], params["task"], params["scoring"])
        self._pooled = Checks(params).flag("pooled")

    @property
    def builder(self) -> MaskBuilder:
        return self.builders[self.used]

    def define(self, training: Training, core_seconds: float) -> None:
        estimator = self.params["estimator"]
        shape: Any = getattr(training.X, "shape", ())
        if len(shape) == 2 and shape[1] > _MAX_GENES:
            raise ValueError(
                f"X has {shape[1]:,} columns, and the selector's limit is {_MAX_GENES:,}. Drop some first."
            )
        own = {"pooled": self._pooled, "keep_given": isinstance(estimator, Pipeline), "repeat_folds": False}
        problem = self._define_problem(training, core_seconds, **own, **self._implied)
        is_sparse = sparse.issparse(problem.X)
        self.all_columns: Sequence[Hashable] = range(problem.X.shape[1]) if is_sparse else list(problem.kinds)
        read_columns = self.all_columns if is_sparse else problem.profile.columns
        genes = self.all_columns if is_sparse else [n for n, kind in problem.kinds.items() if kind not in UNUSED]
        self.always_kept = kept_columns(self.params["always_keep"], self.all_columns)
        self.species = mask_species(self.params, genes, self.always_kept)

        model, encoder = model_and_encoder(estimator, problem, self.settings.seed)
        self.species = replace(self.species, pairs_rows=pairs_rows(model))
        least_squares = fast_path(model, problem)
        self.evaluators = [MaskEvaluator(problem, encoder, least_squares)]
        self.builders = [self._builder(model, encoder, read_columns)]
        if isinstance(estimator, Pipeline) and not least_squares and not is_sparse:
            self.evaluators.append(MaskEvaluator(_as_given(problem), None, None))
            self.builders.append(self._builder(model, None, self.all_columns))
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

    def can_resume(self, state: dict[str, Any]) -> bool:
        return super().can_resume(state) and state["breeder"]["prepared"]["is_whole"]

    def pool(self) -> AbstractContextManager[Pool]:
        work = self._inline_work
        return super().pool() if work > _MAX_INLINE_WORK else InlinePool(self.evaluators, cap_threads=work > _TINY_WORK)

    def new_search(self, pool: Pool, observer: Observer, beginning: Beginning) -> Search:
        schedule = self._schedule(pool)
        if beginning.state:
            prepared, screening = beginning.state["breeder"]["prepared"], None
        else:
            prepared, screening = self._prepare(Preparation(self, pool, schedule.limit, observer.tick))
        self.used, self.species = prepared["evaluator"], self.species.with_at_least(prepared["least_size"])
        carried = [self.species.deserialize(self.species.serialize(subset), None) for subset in beginning.carried]
        starts = list(dict.fromkeys([*carried, *(self.species.seeds(screening) if screening else ())]))
        self.ties = self.ties_on(range(len(self.problem.folds)))
        self.evolution = MaskEvolution(
            self.species, self.ties, schedule, self.breeding, starts, prepared, self.settings.seed
        )
        return Search(self.evolution, MaskRace(self.ties, schedule, guided=self.breeding.guided), schedule, observer)

    def ties_on(self, splits: Sequence[int]) -> Ties:
        problem = self.problem

        def pool(outputs: list[np.ndarray], positions: range) -> float:
            return problem.score_folds(outputs, [splits[i] for i in positions])

        return Ties(Archive(self._truth(splits), 1, lambda candidate: False), pool if self._pooled else None)

    def evaluation(self, genome: Subset, stage: Stage, plan: FitPlan, seconds: float | None) -> Work:
        return self.evaluation_on(self.used, genome, stage)

    def evaluation_on(self, evaluator: int, subset: Subset, stage: Stage) -> Work:
        builder = self.builders[evaluator]
        model, places = builder.model_for(subset), builder.places_of(subset)
        return self.work(MaskEvaluator.evaluate_mask, model, places, stage, on=evaluator)

    def choose(self, search: Search, affordable: Affordable) -> tuple[Choice, float] | None:
        favourite = self.ties.smallest() if self.breeding.guided else search.archive.best
        options = filter(None, [favourite, *reversed(search.archive.front())])
        return next(((Choice({mask: 1}), mask.score) for mask in options if affordable([mask])), None)

    def for_users(self, pipeline: Pipeline) -> Pipeline:
        return self.builder.behind_reader(pipeline)

    @property
    def _inline_work(self) -> float:
        """Infinite unless all the work is our own: least squares, by a named metric."""
        profile = self.problem.profile
        is_own = self.evaluators[0].least_squares and self.problem.metric.named and not self.settings.use_dask
        cells = profile.rows * profile.width
        is_small = cells < _MAX_INLINE_CELLS and "text" not in profile.meta_features
        return cells * min(profile.rows, profile.width) if is_own and is_small else np.inf

    def _builder(self, model: Any, encoder: Any, table_columns: Sequence[Hashable]) -> MaskBuilder:
        places = column_index(table_columns).get_indexer(column_index(self.species.names))
        return MaskBuilder(
            model, encoder, places, table_columns, self.all_columns, "ordered" in self.problem.profile.meta_features
        )

    def _prepare(self, preparation: Preparation) -> tuple[dict[str, Any], Screening | None]:
        """The first part is plain data, so that a resumed search need not find it again."""
        self.used = preparation.working_evaluator()
        screening = (
            next(iter(preparation.screenings([self.problem.search_rows])), None) if self.breeding.guided else None
        )
        least_size = preparation.least_size(screening) if screening else 0
        if is_cut_short := self.breeding.guided and preparation.is_cut_short:
            warn("Ranking the columns was cut short, so the search is less guided. Try a larger time limit.")
        found = {"evaluator": self.used, "order": screening and screening.order, "least_size": least_size}
        return found | {"is_whole": not is_cut_short}, screening


def _as_given(problem: Problem) -> Problem:
    reader = ReadAsGiven(tuple(problem.kinds)).fit(problem.given_X)
    return replace(problem, X=reader.transform(problem.given_X), reader=reader, preview=problem.X[:5])
