"""The parts of a search for a pipeline."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

from sklearn.pipeline import Pipeline

from autopipe.data.define import Training
from autopipe.engine.archive import Archive
from autopipe.engine.budget import Budget
from autopipe.engine.candidate import Candidate
from autopipe.engine.checks import Checks
from autopipe.engine.racing import Race
from autopipe.engine.search import Observer, Search
from autopipe.engine.settings import MAX_POPULATION, Settings
from autopipe.ensemble.choice import choose_winner
from autopipe.ensemble.selection import Choice
from autopipe.execution import Pool
from autopipe.execution.evaluator import Evaluator
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.evolution import Breeding, Evolution
from autopipe.pipelines.serialization import without_fingerprints
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan, Profile, Stage
from autopipe.run.beginning import Beginning
from autopipe.run.optimizer import Affordable, Optimizer, Work
from autopipe.space import parse_space
from autopipe.space.template import MOST_OPERATORS

_DEFAULT_VOTE_SIZE = 5
_SPACE = ("config_dict", "template", "include", "exclude", "initial_pipelines", "max_operators", "literal")
_UNTUNED_METRICS = ("accuracy", "precision", "recall")  # the first suits a threshold of a half; the others, an extreme


class PipelineOptimizer(Optimizer):
    noun = "pipeline"
    default_minutes = 1

    def __init__(self, params: dict[str, Any], settings: Settings, budget: Budget) -> None:
        super().__init__(params, settings, budget)
        checks = Checks(params)
        self.breeding = breeding = Breeding(
            generations=settings.generations,
            population_size=checks.whole("population_size", 1, MAX_POPULATION),
            offspring_size=checks.whole("offspring_size", 1, MAX_POPULATION),
            mutation_rate=checks.real("mutation_rate", 0, 1, optional=False),
            crossover_rate=checks.real("crossover_rate", 0, 1, optional=False),
            early_stop=checks.whole("early_stop", 1),
        )
        if breeding.mutation_rate + breeding.crossover_rate > 1 + 1e-9:
            rates = f"mutation_rate={breeding.mutation_rate} and crossover_rate={breeding.crossover_rate}"
            raise ValueError(f"{rates} must sum to at most 1.")
        self.vote_size = checks.whole("ensemble_size", 1) or (_DEFAULT_VOTE_SIZE if params["template"] is None else 1)
        checks.whole("max_operators", 1, MOST_OPERATORS)

    def define(self, training: Training, core_seconds: float) -> None:
        params = self.params
        problem = self._define_problem(training, core_seconds, preprocessor=params["preprocessor"])
        self._recipe = {name: params[name] for name in _SPACE}
        self._recipe |= {"profile": problem.profile, "seed": self.settings.seed, "preprocessor": problem.preprocessor}
        self._recipe["encoding"] = problem.encoding
        self.species, self.builder = _parts(**self._recipe)
        space = self.species.grammar.space
        self.evaluators, self.modules, self.left_out = [Evaluator(problem)], space.modules, space.left_out
        self.operator_names = [operator.name for operator in space.operators]
        self._own_starts = self.species.initial_pipelines()

    def recipe(self) -> dict[str, Any]:
        return self._recipe

    @classmethod
    def rebuild(cls, recipe: dict[str, Any], plain: Any, plan: FitPlan) -> tuple[Pipeline, Collection[Hashable]]:
        species, builder = _parts(**recipe)
        tree = species.deserialize(plain, None)
        # A preset changes only between releases, and then its operators keep their meaning.
        comparable = without_fingerprints if isinstance(recipe["config_dict"], str | None) else list
        if tree is None or comparable(species.serialize(tree)) != comparable(plain):
            raise ValueError("That row cannot be built again, because its operators have changed since the fit.")
        return builder.build(tree, plan), builder.columns(tree)

    def fingerprint(self) -> str:
        return self.problem.fingerprint()

    def columns(self) -> tuple[Hashable, ...]:
        return self.problem.profile.columns

    def new_search(self, pool: Pool, observer: Observer, beginning: Beginning) -> Search:
        archive = Archive(self._truth(range(len(self.problem.folds))), self.vote_size, self._can_vote)
        schedule = self._schedule(pool)
        evolution = Evolution(
            self.species,
            archive,
            self.breeding,
            pinned=[*self._own_starts, *beginning.carried],
            starts=schedule.by_gain_per_second(self.species.portfolio()),
            seed=self.settings.seed,
            by_time=self.budget.is_timed,
        )
        return Search(evolution, Race(archive, schedule), schedule, observer)

    def evaluation(self, genome: Any, stage: Stage, plan: FitPlan, seconds: float | None) -> Work:
        return self.work(Evaluator.evaluate, self.builder.build(genome, plan), stage, seconds, plan.threads)

    def choose(self, search: Search, affordable: Affordable) -> tuple[Choice, float] | None:
        problem = self.problem
        is_binary = problem.classes is not None and len(problem.classes) == 2
        tune = (
            self.params["tune_predictions"]
            and is_binary
            and "label_metric" in problem.profile.meta_features
            and problem.metric.name not in _UNTUNED_METRICS
        )
        return choose_winner(
            search.archive,
            affordable,
            problem.score_folds,
            tune_threshold=tune,
            bound_certainty=self.params["tune_predictions"] and problem.classes is not None,
            by_log_loss=problem.metric.name == "neg_log_loss",
        )

    def _can_vote(self, candidate: Candidate) -> bool:
        return self.problem.classes is None or hasattr(self.builder.build(candidate.genome, FitPlan()), "predict_proba")


def _parts(
    config_dict: Any,
    template: Any,
    profile: Profile,
    seed: int,
    preprocessor: Any,
    encoding: Mapping[str, object] | None = None,
    **controls: Any,
) -> tuple[TreeSpecies, Builder]:
    space = parse_space(config_dict, template, profile, **controls)
    return TreeSpecies(space, profile), Builder(profile, seed, preprocessor, encoding)
