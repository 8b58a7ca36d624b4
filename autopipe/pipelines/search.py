"""Search for a pipeline: connect the problem, the space and the evolution to the engine."""

from collections.abc import Collection, Hashable
from functools import cache, partial
from operator import eq

from sklearn.pipeline import Pipeline

from autopipe.data.define import Training, define_problem
from autopipe.data.problem import Problem
from autopipe.engine.archive import Archive
from autopipe.engine.candidate import Candidate
from autopipe.engine.context import FitContext
from autopipe.engine.history import Header, StartingPoint
from autopipe.engine.progress import Progress
from autopipe.engine.racing import Race
from autopipe.engine.runner import Runner
from autopipe.engine.schedule import Schedule
from autopipe.engine.search import Search
from autopipe.ensemble.choice import choose_model
from autopipe.ensemble.fitting import Fitting, SearchParts, SearchResult, validation_of, workload_of
from autopipe.ensemble.forecast_prior import ForecastPrior
from autopipe.ensemble.selection import EnsembleSelector
from autopipe.execution.evaluator import Evaluator
from autopipe.fingerprints import fingerprint
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.constraints import CanConvert, monotone_objective, monotone_signs, ruled_out
from autopipe.pipelines.evolution import Evolution
from autopipe.pipelines.parameters import PipelineParameters
from autopipe.pipelines.serialization import PlainTree, keeps_values
from autopipe.pipelines.species import TreeSpecies
from autopipe.pipelines.tree import Tree
from autopipe.records import FitPlan, State
from autopipe.space import parse_space

_DEFAULT_ENSEMBLE_SIZE = 5
_SPACE_CONTROLS = ("include", "exclude", "initial_pipelines", "max_operators")


class PipelineSearch:
    """The problem and the space of one search, which are checked before any worker starts."""

    def __init__(
        self, training: Training, params: PipelineParameters, context: FitContext, can_convert: CanConvert | None = None
    ) -> None:
        self._params = params
        self._context = context
        self.problem = problem = define_problem(
            training,
            params,
            seed=context.seed,
            core_seconds=context.core_seconds,
            preprocessor=params.preprocessor,
            reads_text=not params.onnx,
        )
        self._recipe = _recipe(problem, params, context.seed)
        self.species, self.builder = _species_and_builder(self._recipe, can_convert)
        self.space = self.species.grammar.space
        self._initial_pipelines = self.species.initial_pipelines()

    def run(self) -> SearchResult[Tree]:
        context, problem = self._context, self.problem
        start = context.history.starting_point(self._header(), self.species)
        open_pool = partial(context.open_pool, [Evaluator(problem)], self.space.modules)
        with open_pool() as pool, Progress(self._params, context.budget, problem.summary(), "pipeline") as progress:
            progress.announce(problem.kinds, self.space.left_out)
            runner = Runner(pool, context.budget, context.tuning, progress.tick)
            parts = self._parts(start, runner, progress)
            return Fitting(parts, runner, context.saver, progress, partial(open_pool, local=True)).run()

    def _header(self) -> Header:
        problem, signs = self.problem, self._recipe["monotone"]
        return Header(
            noun="pipeline",
            seed=self._context.seed,
            core_seconds=self._context.core_seconds,
            fingerprint=fingerprint(problem.fingerprint(), signs) if signs else problem.fingerprint(),
            columns=problem.profile.columns,
            holdout=problem.holdout_fingerprint(),
            operators=[operator.name for operator in self.space.operators],
        )

    def _parts(self, start: StartingPoint[Tree], runner: Runner, progress: Progress) -> SearchParts[Tree]:
        params, problem, builder = self._params, self.problem, self.builder

        @cache
        def can_blend(candidate: Candidate[Tree]) -> bool:
            return not problem.task.has_classes or hasattr(builder.build(candidate.genome, FitPlan()), "predict_proba")

        validation = validation_of(problem)
        is_one_model = params.template is not None or params.config_dict == "interpretable"
        ensemble_size = params.ensemble_size or (1 if is_one_model else _DEFAULT_ENSEMBLE_SIZE)
        prior = ForecastPrior.of(problem, builder)
        selector = EnsembleSelector(validation, ensemble_size, can_blend, prior) if ensemble_size > 1 else None
        archive: Archive[Tree] = Archive(validation, runner.tuning, selector)
        schedule = Schedule(runner, self.species, workload_of(problem), params.max_eval_time_mins)
        evolution = Evolution(
            self.species,
            archive,
            params,
            pinned=[*self._initial_pipelines, *start.carried],
            portfolio=schedule.by_gain_per_second(self.species.portfolio()),
            seed=self._context.seed,
            budget=runner.budget,
            tuning=runner.tuning,
        )
        search = Search(evolution, Race(archive, schedule), start, progress, params._callback_list())
        choose = partial(choose_model, archive, problem, can_blend, prior, tune=params._tunes_predictions)
        return SearchParts(problem, search, builder, choose, self._recipe)


def rebuild_pipeline(recipe: State, serialized: PlainTree, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
    """Build a stored tree again, as it follows the reader, and find the columns that it uses."""
    species, builder = _species_and_builder(recipe)
    tree = species.deserialize(serialized, None)
    # A preset changes only between releases, and then its operators keep their meaning.
    agree = keeps_values if isinstance(recipe["config_dict"], str | None) else eq
    if tree is None or not agree(serialized, species.serialize(tree)):
        raise ValueError("That row cannot be built again, because its operators have changed since the fit.")
    return builder.build(tree, plan), builder.columns(tree)


def _recipe(problem: Problem, params: PipelineParameters, seed: int) -> State:
    return {name: getattr(params, name) for name in ("config_dict", "template", *_SPACE_CONTROLS)} | {
        "literal": params._literal,
        "profile": problem.profile,
        "seed": seed,
        "preprocessor": problem.preprocessor,
        "encoding": problem.encoding,
        "objective": monotone_objective(problem.objective) if params.monotonic_cst else problem.objective,
        "timeline": problem.timeline,
        "monotone": monotone_signs(params.monotonic_cst, params.pos_label, problem),
    }


def _species_and_builder(recipe: State, can_convert: CanConvert | None = None) -> tuple[TreeSpecies, Builder]:
    profile = recipe["profile"]
    controls = {name: recipe[name] for name in (*_SPACE_CONTROLS, "literal")}
    signs = recipe.get("monotone")
    controls["ruled_out"] = partial(ruled_out, monotonic=bool(signs), can_convert=can_convert)
    space = parse_space(
        recipe["config_dict"], recipe["template"], profile, objective=recipe.get("objective"), **controls
    )
    builder = Builder(
        profile, recipe["seed"], recipe["preprocessor"], recipe.get("encoding"), recipe.get("timeline"), signs
    )
    return TreeSpecies(space, profile), builder
