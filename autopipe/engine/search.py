"""The ask/tell loop. The caller asks for units of work, runs them anywhere, and tells the outcomes.

Under a time budget each result counts at once. Without one, results count only when a whole
batch has ended, in order of birth, so the search doesn't depend on which worker was faster.
"""

from collections import deque
from dataclasses import dataclass
from math import isfinite
from typing import Any, Protocol

from autopipe.engine.admission import Births
from autopipe.engine.breeder import Breeder
from autopipe.engine.candidate import Candidate
from autopipe.engine.racing import PRETEST, Race
from autopipe.engine.schedule import Schedule
from autopipe.records import OUT_OF_TIME, Outcome, Record, Stage, Status

_VOTE_TIME_SHARE = 0.02


@dataclass(frozen=True)
class Job:
    candidate: Candidate
    stage: Stage
    training_seconds: float | None  # for a model that can be told to stop
    seconds: float
    ends_with_search: bool  # the limit is the end of the search, not the pipeline's own


class Observer(Protocol):
    def tick(self) -> None: ...

    def on_record(self, record: Record) -> None: ...
    def on_generation(self, generation: int, front: list[Candidate]) -> None: ...


class Search:
    def __init__(self, breeder: Breeder, race: Race, schedule: Schedule, observer: Observer) -> None:
        self.breeder = breeder
        self.race = race
        self.schedule = schedule
        self.observer = observer
        self.archive = race.archive
        self.budget = schedule.budget
        self.candidates: list[Candidate] = []
        self.open: list[Candidate] = []  # born, and not yet counted
        self.stop_reason: str | None = None  # once set, nothing more is born
        self.closed_generations = 0
        self._ready: deque[Candidate] = deque()
        self._births = Births(breeder, race)
        self._next_vote_at = 0.0
        self._earlier_seconds = 0.0  # before it was resumed
        self._is_halted = False

    @property
    def finished(self) -> bool:
        return self._is_halted or (self.stop_reason is not None and not self.open) or self.schedule.search_left <= 0

    def ask(self) -> Job | None:
        """The next unit of work, or None until an outcome is told."""
        while not self.finished:
            if not self._ready:
                self._breed()
            if not self._ready:
                break
            candidate, costs = self._ready.popleft(), self.schedule.costs
            stage = candidate.next_stage or Stage(0)
            if not candidate.folds and not costs.fits(candidate, rows := self.race.sizes[0]):
                needed = costs.n_bytes(candidate, rows) / 2**30
                self._finish(candidate, "out_of_memory", f"Skipped, since it would need over {needed:,.1f} GB.")
            elif self.schedule.cannot_finish(candidate, stage):
                self._finish(candidate, "unfinished")
            else:
                limit, search_left = self.schedule.unit_limit(candidate, stage), self.schedule.search_left
                training_seconds = self.schedule.stopping_seconds(candidate, stage)
                return Job(candidate, stage, training_seconds, min(limit, search_left), search_left < limit)
        return None

    def tell(self, job: Job, outcome: Outcome, seconds_spent: float) -> None:
        candidate = job.candidate
        candidate.spent += seconds_spent
        if outcome.status == "ok" and job.stage != PRETEST:
            candidate.rows = job.stage.rows
        candidate.add(job.stage, outcome)
        if self.budget.is_timed and job.stage != PRETEST:
            self.schedule.costs.learn(candidate, job.stage.rows, outcome)
        if outcome.status == "ok":
            step = self.race.next_stage(candidate, job.stage)
            if isinstance(step, Stage):
                candidate.next_stage = step
                self._ready.append(candidate)
            else:
                self._finish(candidate, step)
        elif outcome.status == "timed_out" and job.ends_with_search:
            self._finish(candidate, "unfinished")
        else:
            if outcome.status == "timed_out":
                self.schedule.note_timeout()
            self._finish(candidate, outcome.status, outcome.error)

    def halt(self, reason: str) -> None:
        """Ask for no more work. What is open stays so until `close`, so that a snapshot can carry it on."""
        self.stop_reason, self._is_halted = self.stop_reason or reason, True

    def close(self) -> None:
        """End the search. Whatever is still running is left unfinished."""
        self.halt(OUT_OF_TIME)
        for candidate in self.open:
            if candidate.status is None:
                self._end(candidate, "unfinished")
        self._count(list(self.open))

    def hurry(self, seconds: float) -> None:
        """Leave the refit only so long."""
        self._learn_costs(self.archive.contenders)
        self.budget.end_within(seconds)

    def state(self) -> dict[str, Any]:
        """All but the candidates, as plain data."""
        return {
            "open": [candidate.number for candidate in self.open],
            "closed_generations": self.closed_generations,
            "barren": [] if self.budget.is_timed else list(self._births.barren),
            "seconds": self._earlier_seconds + self.budget.elapsed,
            "breeder": self.breeder.state(),
            "standings": self.archive.state(),
        }

    def restore(self, state: dict[str, Any], candidates: list[Candidate], *, afresh: bool) -> None:
        """With `afresh`, generations and patience are counted from here."""
        self.candidates, self.open = candidates, [candidates[number] for number in state["open"]]
        self.closed_generations, self._earlier_seconds = state["closed_generations"], state["seconds"]
        self._births.restore(state["barren"], candidates)
        self._ready.extend(candidate for candidate in self.open if candidate.status is None)
        self.breeder.restore(state["breeder"], candidates)
        if afresh:
            self.breeder.count_afresh(max(0, self.closed_generations - 1))
        ended = [candidate for candidate in candidates if candidate not in self.open]
        self.archive.restore(state["standings"], candidates, ended)
        self.schedule.n_candidates = len(candidates)
        if self.budget.is_timed:
            self._learn_costs(candidates)
        self._count_ended()
        self._update_finalists()

    def _learn_costs(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            for stage, outcome in candidate.folds.items():
                self.schedule.costs.learn(candidate, stage.rows, outcome)

    def _breed(self) -> None:
        if self.open and not self.budget.is_timed:
            return
        while self.stop_reason is None and self.schedule.search_left > 0:
            if self._ready and (self.budget.is_timed or self.breeder.starts_batch):
                return
            self._close_generations()
            # A candidate that is still running may open new ground.
            if self.open and (self.breeder.is_waiting or self._births.is_barren):
                return
            self.stop_reason = self.stop_reason or self._births.stop_reason(len(self.candidates) - len(self.open))
            if self.stop_reason is None and (candidate := self._births.bear(len(self.candidates))):
                self.candidates.append(candidate)
                self.open.append(candidate)
                self._ready.append(candidate)
                self.schedule.n_candidates += 1

    def _end(self, candidate: Candidate, status: Status, error: str | None = None) -> None:
        """One that fell short on a larger sample keeps its complete result on the smaller."""
        candidate.elapsed = self._earlier_seconds + self.budget.elapsed
        if status == "dropped" or len(candidate.folds) < self.race.n_splits:
            candidate.finish(status, error)
        elif isfinite(score := self.race.score(candidate)):
            candidate.finish("ok", error, score)
        else:
            candidate.finish("failed", f"The score is {score}.")

    def _finish(self, candidate: Candidate, status: Status, error: str | None = None) -> None:
        self._end(candidate, status, error)
        self._count_ended()

    def _count_ended(self) -> None:
        if self.budget.is_timed or all(candidate.status for candidate in reversed(self.open)):
            self._count([candidate for candidate in self.open if candidate.status])

    def _count(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            self.open.remove(candidate)
            self.archive.add(candidate)
            if candidate.status == "ok":
                self._births.barren.clear()
        self.breeder.add(candidates)
        self._update_finalists()
        for candidate in candidates:
            self.observer.on_record(candidate.record())
        self._close_generations()

    def _update_finalists(self) -> None:
        archive, started = self.archive, self.budget.elapsed
        if archive.vote_is_stale and (not self.budget.is_timed or started >= self._next_vote_at):
            archive.update_vote(lambda members: self.schedule.refits.span(members) <= self.budget.left)
            self._next_vote_at = started + (self.budget.elapsed - started) / _VOTE_TIME_SHARE
        if best := archive.best:
            voters = list(archive.vote.weights) if archive.vote else []
            self.schedule.finalists = (
                voters if best in voters or (voters and not archive.vote_is_stale) else [best, *voters]
            )

    def _close_generations(self) -> None:
        # Candidates are open in order of birth, so the first has the earliest generation.
        while self.closed_generations < min(self.breeder.generation, self.open[0].generation if self.open else 10**18):
            self.breeder.close_generation(self.closed_generations)
            self.closed_generations += 1
            self.observer.on_generation(self.closed_generations - 1, self.archive.front())
