"""The ask/tell loop against a made-up evaluator and clock."""

from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from autopipe.data.losses import LogLoss, SquaredError
from autopipe.engine.archive import Archive
from autopipe.engine.budget import Budget
from autopipe.engine.candidate import PRETEST, Candidate
from autopipe.engine.history import StartingPoint
from autopipe.engine.racing import Race
from autopipe.engine.runner import Runner
from autopipe.engine.schedule import Schedule, Workload
from autopipe.engine.search import Search
from autopipe.engine.tuning import Tuning
from autopipe.engine.validation import Rows, Validation
from autopipe.ensemble.selection import select_ensemble
from autopipe.execution import InlinePool
from autopipe.pipelines.evolution import Evolution, survivors
from autopipe.pipelines.parameters import PipelineParameters
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import Outcome, Profile, Stage
from autopipe.space import parse_space

CONFIG = {
    "sklearn.linear_model.Ridge": {"alpha": {"log": [1e-4, 1e4], "start": 1e4}},
    "sklearn.decomposition.PCA": {"whiten": [False, True]},
}
TUNING = Tuning()
TARGETS, NOISE = np.random.default_rng(0).normal(size=(2, 5, 80))


def error_of(tree):
    """Least at alpha = 1."""
    return 1 + abs(np.log10(tree.operators[0].values(tree.steps[0].genes)["alpha"])) + 0.1 * tree.size


class Simulation:
    def __init__(self, config=CONFIG, template=None, seconds=None, rows=400, splits=5, tuning=TUNING, **breeding):
        self.now, self.jobs = 0.0, []
        profile = Profile("regression", rows, 4, 1, tuple("abcd"), frozenset())
        species = TreeSpecies(parse_space(config, template, profile), profile)
        budget = Budget(seconds, 0.0, lambda: self.now)
        archive = Archive(Validation([(y, np.ones(80)) for y in TARGETS[:splits]], 1, SquaredError()), tuning)
        runner = Runner(InlinePool(None), budget, tuning, lambda: None)
        schedule = Schedule(runner, species, Workload(rows, rows, splits), None)
        params = PipelineParameters(**{"population_size": 8, "mutation_rate": 0.7, "crossover_rate": 0.3} | breeding)
        portfolio = schedule.by_gain_per_second(species.portfolio())
        evolution = Evolution(
            species, archive, params, pinned=[], portfolio=portfolio, seed=0, budget=budget, tuning=TUNING
        )
        progress = SimpleNamespace(on_record=lambda record: None, on_generation=lambda number, front: None)
        self.search = Search(evolution, Race(archive, schedule), StartingPoint({}, []), progress)

    def run(self, workers=1, error=error_of, seconds=lambda job: 0.01):
        """With several workers, results come back in a random order."""
        running, rng = [], Random(workers)
        while not self.search.is_finished:
            while len(running) < workers and (job := self.search.ask()):
                running.append(job)
            if running:
                job = running.pop(rng.randrange(len(running)))
                self.jobs.append(job)
                spent = min(seconds(job), job.seconds)
                self.now += spent
                errors = NOISE[job.stage.split] * error(job.candidate.genome)
                outcome = Outcome("ok", spent, -np.mean(errors**2), (TARGETS[job.stage.split] + errors)[:, None])
                self.search.tell(job, outcome if spent < job.seconds else Outcome("timed_out", spent), spent)
        self.search.close()
        return self.search


def test_evolution_climbs_and_fits_nothing_twice():
    simulation = Simulation(generations=15)
    search = simulation.run()
    units = [(job.candidate.genome.key, job.stage) for job in simulation.jobs]
    assert len(units) == len(set(units))
    assert len(search.candidates) == 8 * 16
    assert error_of(search.archive.best.genome) < 1.2


def test_population_and_offspring_sizes_set_the_generations():
    search = Simulation(generations=2, population_size=5, offspring_size=3).run()
    assert [candidate.generation for candidate in search.candidates] == [0] * 5 + [1] * 3 + [2] * 3
    assert [candidate.is_preset for candidate in search.candidates[:5]] == [True, False, False, False, False]


def test_racing_drops_losers_and_only_complete_pipelines_have_a_score():
    records = [candidate.record() for candidate in Simulation(generations=6).run().candidates]
    assert sum(len(record.fold_scores) for record in records) < 0.7 * 5 * len(records)
    for record in records:
        assert (record.status == "ok") == (len(record.fold_scores) == 5) == np.isfinite(record.score)


def test_other_tuning_constants_take_effect():
    search = Simulation(generations=6, tuning=Tuning(trailing_errors=np.inf)).run()
    assert np.mean([candidate.status == "ok" for candidate in search.candidates]) > 0.8


def test_the_order_of_results_does_not_matter_without_a_budget():
    runs = [Simulation(generations=5).run(workers) for workers in (1, 3, 8)]
    summaries = [[(c.label, c.status, c.score) for c in search.candidates] for search in runs]
    assert summaries[0] == summaries[1] == summaries[2]


def test_lineage_adds_up():
    records = {c.label: c.record() for c in Simulation(generations=8).run().candidates}
    assert {len(record.predecessor) for record in records.values()} == {1, 2}
    for record in records.values():
        parents = [records[label] for label in record.predecessor if label != "ROOT"]
        assert (record.generation == 0) == (not parents)
        assert all(parent.generation < record.generation and parent.status == "ok" for parent in parents)
        assert record.mutation_count == sum(parent.mutation_count for parent in parents) + (len(parents) == 1)
        assert record.crossover_count == sum(parent.crossover_count for parent in parents) + (len(parents) == 2)


def test_early_stop_counts_generations_with_an_unchanged_front():
    search = Simulation(generations=50, early_stop=3).run(error=lambda tree: 1.0)
    assert search.candidates[-1].generation == 3
    assert "did not improve" in search.stop_reason


@pytest.mark.parametrize("budget", [{"generations": 100}, {"seconds": 600}])
def test_a_space_that_is_used_up_ends_the_search(budget):
    search = Simulation({"sklearn.linear_model.Ridge": {"alpha": [1, 2, 3]}}, "Ridge", **budget).run()
    assert len(search.candidates) == 3
    assert search.stop_reason == "the search space was used up"


@pytest.mark.parametrize("fit_seconds", [0.02, 0.5, 3.0])
def test_the_search_leaves_time_for_the_refit_and_uses_the_rest(fit_seconds):
    simulation = Simulation(seconds=60)
    assert simulation.run(seconds=lambda job: fit_seconds).archive.best
    assert 59 - 8 * fit_seconds < simulation.now < 60 - fit_seconds


def test_a_leader_that_the_budget_held_back_gets_the_time_left_as_more_rows():
    simulation = Simulation(seconds=60, rows=2_000_000, splits=1)
    search = simulation.run(seconds=lambda job: (job.stage.rows or 2_000_000) / 40_000)
    best = search.archive.best
    plan = search.schedule.refits.plans({best: 1})[best]
    assert best.rows < plan.rows < 40_000 * (60 - simulation.now)


def test_an_operator_that_hangs_is_tried_once_under_a_budget():
    simulation = Simulation(seconds=30)
    search = simulation.run(seconds=lambda job: 1e9 if "PCA" in job.candidate.genome.shape else 0.05)
    assert [candidate.status for candidate in search.candidates if "PCA" in candidate.genome.shape] == ["timed_out"]


def test_a_large_table_is_climbed_through_growing_samples_after_a_pretest():
    simulation = Simulation(generations=1, rows=40_000, splits=1)
    search = simulation.run()
    assert list(search.candidates[0].outcomes) == [Stage(0, 2500), Stage(0, 10_000), Stage(0, None)]
    assert next(iter(search.candidates[1].outcomes)) == PRETEST
    assert any(c.status == "dropped" and c.rows == 2500 for c in search.candidates)


def test_a_candidate_that_times_out_on_a_larger_sample_keeps_its_smaller_one():
    search = Simulation(seconds=60, rows=40_000, splits=1).run(seconds=lambda job: 0.05 if job.stage.rows else 1e9)
    first = search.candidates[0]
    assert (first.status, first.rows, first.outcomes[Stage(0)].status) == ("ok", 10_000, "timed_out")


def scored(family, size, score):
    return Candidate(SimpleNamespace(family=family, size=size), 0, status="ok", score=score)


def test_survival_keeps_the_front_and_each_familys_best():
    best, small, weak_family = scored("a", 3, 0.9), scored("a", 1, 0.7), scored("b", 4, 0.1)
    middle, beaten = scored("a", 2, 0.8), scored("a", 3, 0.75)
    assert set(survivors([beaten, small, weak_family, middle, best], 4)) == {best, small, middle, weak_family}


def test_the_ensemble_finds_the_weights_that_cancel_errors_and_ignores_the_useless():
    targets, noise, other = np.random.default_rng(0).normal(size=(3, 2000))
    near, far, useless = (scored(name, 1, 0) for name in "abc")
    values = {near: (targets + noise)[None], far: (targets + 2 * other)[None], useless: (targets + 3 * noise)[None]}
    rows = Rows(targets, np.full(2000, 1 / 2000), SquaredError())
    assert select_ensemble(values, rows, 5, lambda members: True) == pytest.approx({near: 0.8, far: 0.2}, abs=0.02)
    assert select_ensemble(values, rows, 5, lambda members: far not in members) == {near: 1}


def test_the_ensemble_softens_an_overconfident_classifier():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=5000)
    targets = (rng.random(5000) < 1 / (1 + np.exp(-logits))).astype(int)
    member, rows = scored("a", 1, 0), Rows(targets, np.full(5000, 1 / 5000), LogLoss())
    weights = select_ensemble({member: np.array([0 * logits, 2 * logits])}, rows, 5, lambda members: True)
    assert weights[member] == pytest.approx(0.5, abs=0.05)


def test_classes_that_separate_leave_the_ensemble_short_of_certain():
    targets = np.arange(200) % 2
    member, rows = scored("a", 1, 0), Rows(targets, np.full(200, 1 / 200), LogLoss())
    weights = select_ensemble({member: np.array([1.0 - targets, targets]) * 2}, rows, 5, lambda members: True)
    assert 1 / (1 + np.exp(2 * weights[member])) == pytest.approx(0.05 / 200, rel=0.05)


def test_thinned_losses_do_not_follow_a_repeating_order_of_rows():
    targets = np.arange(200_000) % 2
    validation = Validation([(targets, np.ones(len(targets)))], 1, SquaredError())
    assert validation.rows().mean_loss(validation.values([np.zeros((len(targets), 1))])) == pytest.approx(0.5, abs=0.01)
    assert validation.rows().mean_loss(validation.values([targets[:, None]])) == 0


def test_late_in_the_budget_a_family_gets_no_more_starts_but_for_a_cheap_model_that_has_not_run():
    ridge = {"alpha": [1.0, 2.0, 3.0], "@family": "linear"}
    config = {
        "sklearn.linear_model.Ridge": ridge,
        "sklearn.linear_model.Lasso": ridge | {"@cost": (0.01, 1, 1, 0)},
        "sklearn.linear_model.ElasticNet": ridge | {"@cost": (30, 1, 1, 0)},
        "@starts": [
            {"Ridge": {"alpha": 1.0}, "@gain": 100},
            {"Ridge": {"alpha": 2.0}},
            {"Lasso": {}},
            {"ElasticNet": {}},
        ],
    }
    simulation = Simulation(config, seconds=100, splits=1)
    simulation.now = 50
    search = simulation.run(seconds=lambda job: 2)
    assert [candidate.genome.shape[0] for candidate in search.candidates if candidate.is_preset] == ["Ridge", "Lasso"]
