"""Search for a column mask: connect the problem, the model and the genetic algorithm to the engine."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from autopipe.data.define import Training, define_problem
from autopipe.data.problem import Problem
from autopipe.engine.archive import Affordable
from autopipe.engine.context import FitContext
from autopipe.engine.history import Header, StartingPoint
from autopipe.engine.progress import Progress
from autopipe.engine.runner import Runner
from autopipe.engine.schedule import Schedule
from autopipe.engine.search import Search
from autopipe.engine.ties import Ties
from autopipe.ensemble.choice import Choice
from autopipe.ensemble.fitting import Fitting, SearchParts, SearchResult, workload_of
from autopipe.execution import InlinePool
from autopipe.feature_selection.builder import MaskBuilder
from autopipe.feature_selection.constraints import kept_columns, mask_species
from autopipe.feature_selection.evaluator import MaskEvaluator
from autopipe.feature_selection.evolution import MaskEvolution
from autopipe.feature_selection.models import fast_path, model_and_encoder, task_and_scoring
from autopipe.feature_selection.parameters import SelectorParameters
from autopipe.feature_selection.preparation import Findings, Preparation, ties_on
from autopipe.feature_selection.racing import MaskRace
from autopipe.feature_selection.results import Selection, selection_of
from autopipe.feature_selection.species import Subset
from autopipe.fingerprints import fingerprint
from autopipe.records import UNUSED, State
from autopipe.space.traits import pairs_rows
from autopipe.steps import ReadAsGiven, TableEncoder
from autopipe.steps.frames import column_index

_MAX_GENES = 2**20  # the default width of hashed words
_MAX_INLINE_WORK = 5e9  # the multiplications of the largest Gram matrix: a fraction of a second
_MAX_INLINE_CELLS = 5e6
_TINY_WORK = 1e8  # over before BLAS threads could be found and capped


class MaskSearch:
    """The problem, the model and the masks of one search, which are checked before any worker starts.

    There is an evaluator and a builder for the encoded table. A user's pipeline also gets a second
    pair, for the table as it was given, and the preparation finds which of them works.
    """

    def __init__(self, training: Training, params: SelectorParameters, context: FitContext) -> None:
        self._params = params
        self._context = context
        self._problem = problem = _define_problem(training, params, context)
        is_sparse = sparse.issparse(problem.X)
        self._columns: Sequence[Hashable] = range(problem.X.shape[1]) if is_sparse else list(problem.kinds)
        genes = self._columns if is_sparse else [name for name, kind in problem.kinds.items() if kind not in UNUSED]
        self._always_kept = kept_columns(params.always_keep, self._columns)
        model, encoder = model_and_encoder(params.estimator, problem, context.seed)
        self._species = mask_species(params, genes, self._always_kept, pairs_rows=pairs_rows(model))

        least_squares = fast_path(model, problem)
        self._evaluators = [MaskEvaluator(problem, encoder, least_squares)]
        self._builders = [self._builder(0, model, encoder, self._columns if is_sparse else problem.profile.columns)]
        if isinstance(params.estimator, Pipeline) and not least_squares and not is_sparse:
            self._evaluators.append(MaskEvaluator(_as_given(problem), None, None))
            self._builders.append(self._builder(1, model, None, self._columns))

    def run(self) -> tuple[SearchResult[Subset], Selection]:
        context, problem = self._context, self._problem
        start = context.history.starting_point(self._header(), self._species, _was_prepared_in_full)
        open_pool = partial(context.open_pool, self._evaluators, _modules_of(self._builders[0].model))
        work = self._inline_work()
        is_inline = work <= _MAX_INLINE_WORK
        with (
            InlinePool(self._evaluators, cap_threads=work > _TINY_WORK) if is_inline else open_pool() as pool,
            Progress(self._params, context.budget, problem.summary(), "mask") as progress,
        ):
            progress.announce(problem.kinds, {})
            runner = Runner(pool, context.budget, context.tuning, progress.tick)
            parts, evolution = self._parts(start, runner, progress)
            parts = replace(parts, needs_fallback=not is_inline, may_reopen=False)
            result = Fitting(parts, runner, context.saver, progress, partial(open_pool, local=True)).run()
        return result, selection_of(result, evolution, self._columns, self._always_kept)

    def _header(self) -> Header:
        builder, species = self._builders[0], self._species
        settings = builder.model, builder.encoder, self._params.guided, species.bounds
        return Header(
            noun="mask",
            seed=self._context.seed,
            core_seconds=self._context.core_seconds,
            fingerprint=fingerprint(self._problem.fingerprint(), *settings),
            columns=species.names,
            holdout=self._problem.holdout_fingerprint(),
        )

    def _parts(
        self, start: StartingPoint[Subset], runner: Runner, progress: Progress
    ) -> tuple[SearchParts[Subset], MaskEvolution]:
        params = self._params
        schedule = Schedule(runner, self._species, workload_of(self._problem), params.max_eval_time_mins)
        if start.state:
            findings, screening = Findings(**start.state["breeder"]["findings"]), None
        else:
            preparation = Preparation(runner, schedule.limit, self._species, self._evaluators, self._builders)
            findings, screening = preparation.run(guided=params.guided)
        builder = self._builders[findings.evaluator]
        problem = self._evaluators[findings.evaluator].problem
        species = self._species.with_at_least(findings.least_size)

        carried = [species.deserialize(species.serialize(subset), None) for subset in start.carried]
        seeds = list(dict.fromkeys([*carried, *(species.seeds(screening) if screening else ())]))
        ties = ties_on(problem, range(len(problem.folds)), runner.tuning)
        evolution = MaskEvolution(species, ties, schedule, params, seeds, findings, self._context.seed)
        race = MaskRace(ties, schedule, guided=params.guided)
        search = Search(evolution, race, start, progress, params._callback_list())
        choose = partial(_choose_mask, ties, params.guided)
        return SearchParts(problem, search, builder, choose, recipe=dict(vars(builder))), evolution

    def _inline_work(self) -> float:
        """Count the work of fitting in this process. It is infinite unless all of it is our own least squares."""
        profile = self._problem.profile
        is_own = self._evaluators[0].least_squares and self._problem.metric.named and not self._params.use_dask
        cells = profile.rows * profile.width
        is_small = cells < _MAX_INLINE_CELLS and "text" not in profile.meta_features
        return cells * min(profile.rows, profile.width) if is_own and is_small else np.inf

    def _builder(
        self, evaluator: int, model: BaseEstimator, encoder: TableEncoder | None, table_columns: Sequence[Hashable]
    ) -> MaskBuilder:
        places = column_index(table_columns).get_indexer(column_index(self._species.names))
        return MaskBuilder(model, encoder, places, table_columns, self._columns, self._problem.is_ordered, evaluator)


def _define_problem(training: Training, params: SelectorParameters, context: FitContext) -> Problem:
    shape = getattr(training.X, "shape", (0, 0))
    if len(shape) == 2 and shape[1] > _MAX_GENES:
        raise ValueError(f"X has {shape[1]:,} columns, and the selector's limit is {_MAX_GENES:,}. Drop some first.")
    return define_problem(
        training,
        params._with_values(**task_and_scoring(params.estimator, params.task, params.scoring)),
        seed=context.seed,
        core_seconds=context.core_seconds,
        pooled=bool(params.pooled),
        keep_given=isinstance(params.estimator, Pipeline),
        repeat_folds=False,
    )


def _as_given(problem: Problem) -> Problem:
    reader = ReadAsGiven(tuple(problem.kinds)).fit(problem.given_X)
    return replace(problem, X=reader.transform(problem.given_X), reader=reader, preview=problem.X[:5])


def _modules_of(model: BaseEstimator) -> set[str]:
    """List what a worker should import before its first timed fit."""
    estimators = [part for part in (model, *model.get_params().values()) if hasattr(part, "fit")]
    return {type(estimator).__module__ for estimator in estimators} - {"__main__"}


def _was_prepared_in_full(state: State) -> bool:
    return state["breeder"]["findings"]["is_whole"]


def _choose_mask(ties: Ties[Subset], guided: bool, affordable: Affordable) -> Choice | None:
    """Choose the favourite if there is time to refit it, or else the best on the front for which there is."""
    favourite = ties.smallest() if guided else ties.archive.best
    options = filter(None, [favourite, *reversed(ties.archive.front())])
    return next((Choice({mask: 1}, mask.score) for mask in options if affordable([mask])), None)
