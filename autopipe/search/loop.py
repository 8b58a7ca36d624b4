"""The ask/tell loop. The caller asks for units of work, runs them anywhere, and tells the outcomes.

Under a time budget each result counts at once. Without one, results count only when a whole
batch has ended, in order of birth, so the search doesn't depend on which worker was faster.
"""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Protocol

from autopipe.records import Outcome, Record, Stage, Status
from autopipe.search.candidate import Candidate
from autopipe.search.evolution import Evolution
from autopipe.search.racing import PRETEST, Race
from autopipe.search.schedule import Schedule

_PACEMAKERS = 4  # the first batch, which gives the rest of the first generation something to race
_MAX_BARREN_BIRTHS = 40
_MAX_FAILURES_WITHOUT_SUCCESS = 100
_VOTE_TIME_SHARE = 0.02


@dataclass(frozen=True)
class Job:
    candidate: Candidate
    stage: Stage
    training_seconds: float | None  # for a model that can be told to stop
    seconds: float
    ends_with_search: bool  # the limit is the end of the search, not the pipeline's own


class Observer(Protocol):
    def on_record(self, record: Record) -> None: ...
    def on_generation(self, generation: int, front: list[Record]) -> None: ...


class Search:
    def __init__(self, evolution: Evolution, race: Race, schedule: Schedule, observer: Observer) -> None:
        self.evolution = evolution
        self.race = race
        self.schedule = schedule
        self.observer = observer
        self.standings = race.standings
        self.budget = schedule.budget
        self.candidates: list[Candidate] = []
        self.stop_reason: str | None = None  # once set, nothing more is born
        self._ready: deque[tuple[Candidate, Stage]] = deque()
        self._open: list[Candidate] = []  # born, and not yet counted
        self._labels: Counter[str] = Counter()
        self._barren: list[str] = []  # why the latest births in a row came to nothing
        self._closed_generations = 0
        self._front_scores: list[tuple[int, float]] = []
        self._unchanged_generations = 0
        self._next_vote_at = 0.0

    @property
    def finished(self) -> bool:
        return self.schedule.search_left <= 0 or (self.stop_reason is not None and not self._open)

    def ask(self) -> Job | None:
        """The next unit of work, or None until an outcome is told."""
        while not self.finished:
            if not self._ready:
                self._breed()
            if not self._ready:
                break
            candidate, stage = self._ready.popleft()
            if self.schedule.cannot_finish(candidate, stage):
                self._finish(candidate, "unfinished")
                continue
            limit, search_left = self.schedule.unit_limit(candidate, stage), self.schedule.search_left
            training_seconds = self.schedule.stopping_seconds(candidate, stage)
            return Job(candidate, stage, training_seconds, min(limit, search_left), search_left < limit)
        return None

    def tell(self, job: Job, outcome: Outcome, seconds_spent: float) -> None:
        candidate = job.candidate
        candidate.spent += seconds_spent
        candidate.outcomes[job.stage] = outcome
        if outcome.status == "ok" and job.stage != PRETEST:
            candidate.rows = job.stage.rows
        if self.budget.is_timed and job.stage != PRETEST:
            self.schedule.costs.learn(candidate, job.stage.rows, outcome)
        if outcome.status == "ok":
            step = self.race.next_stage(candidate, job.stage)
            if isinstance(step, Stage):
                self._ready.append((candidate, step))
            else:
                self._finish(candidate, step)
        elif outcome.status == "timed_out" and job.ends_with_search:
            self._finish(candidate, "unfinished")
        else:
            if outcome.status == "timed_out":
                self.schedule.note_timeout()
            self._finish(candidate, outcome.status, outcome.error)

    def close(self, reason: str = "the time budget was used") -> None:
        """End the search. Whatever is still running is left unfinished."""
        self.stop_reason = self.stop_reason or reason
        self._ready.clear()
        for candidate in self._open:
            if candidate.status is None:
                candidate.finish(self._status(candidate, "unfinished"))
        self._count(list(self._open))

    def interrupt(self, seconds: float) -> None:
        """Close, and leave the refit only so long."""
        self.close("it was interrupted")
        for candidate in self.standings.contenders:
            for stage, outcome in candidate.folds.items():
                self.schedule.costs.learn(candidate, stage.rows, outcome)
        self.budget.end_within(seconds)

    def _breed(self) -> None:
        evolution = self.evolution
        if self._open and not self.budget.is_timed:
            return
        generation = evolution.generation
        while self.stop_reason is None:
            if self._ready and (
                self.budget.is_timed or evolution.generation != generation or evolution.births == _PACEMAKERS
            ):
                return
            if len(self._barren) >= _MAX_BARREN_BIRTHS and self._open:
                return  # a candidate that is still running may open new ground
            if not self._should_stop():
                self._bear_one()

    def _should_stop(self) -> bool:
        if self.evolution.is_over:
            self.stop_reason = "all generations were run"
        elif len(self._barren) >= _MAX_BARREN_BIRTHS:
            self.stop_reason = Counter(self._barren).most_common(1)[0][0]
        elif not self.standings.best and len(self.candidates) - len(self._open) >= _MAX_FAILURES_WITHOUT_SUCCESS:
            self.stop_reason = "no pipeline worked"
        return self.stop_reason is not None

    def _bear_one(self) -> None:
        if self.evolution.next_is_copy():
            self.evolution.births += 1
            return
        candidate = self.evolution.breed()
        if candidate is None or self._is_troubled(candidate):
            self._barren.append("the search space was used up")
        elif self.standings.best and not self.schedule.can_afford(candidate, Stage(0, self.race.sizes[0])):
            self._barren.append("the time budget was used")
        else:
            self._barren.clear()
            self._admit(candidate)
            return
        if self.evolution.generation == 0 and not (candidate and candidate.hand_set):
            self.evolution.births += 1  # or a small space would never leave its first generation

    def _is_troubled(self, candidate: Candidate) -> bool:
        tolerated = 0.9 if self.budget.is_timed and self.standings.best else 2
        return self.standings.is_troubled(candidate.genome.parts, tolerated)

    def _admit(self, candidate: Candidate) -> None:
        self.evolution.births += 1
        label = str(candidate.genome)
        self._labels[label] += 1
        candidate.label = label if self._labels[label] == 1 else f"{label} #{self._labels[label]}"
        candidate.rows = self.race.sizes[0]
        self.candidates.append(candidate)
        self._open.append(candidate)
        self._ready.append((candidate, self.race.first_stage(candidate)))

    def _status(self, candidate: Candidate, status: Status) -> Status:
        """One that fell short on a larger sample keeps its complete result on the smaller."""
        return "ok" if status != "dropped" and len(candidate.folds) == self.race.n_splits else status

    def _finish(self, candidate: Candidate, status: Status, error: str | None = None) -> None:
        candidate.finish(self._status(candidate, status), error)
        if self.budget.is_timed:
            self._count([candidate])
        elif all(other.status for other in self._open):
            self._count(list(self._open))

    def _count(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            self._open.remove(candidate)
            self.standings.add(candidate)
            self.observer.on_record(candidate.record())
            if candidate.status == "ok":
                self._barren.clear()
        self.evolution.add(candidates)
        self._update_finalists()
        self._close_generations()

    def _update_finalists(self) -> None:
        standings, started = self.standings, self.budget.elapsed
        if standings.vote_is_stale and (not self.budget.is_timed or started >= self._next_vote_at):
            standings.update_vote(lambda members: self.schedule.refits.span(members) <= self.budget.left)
            self._next_vote_at = started + (self.budget.elapsed - started) / _VOTE_TIME_SHARE
        if best := standings.best:
            voters = list(standings.vote.weights) if standings.vote else []
            self.schedule.finalists = (
                voters if best in voters or (voters and not standings.vote_is_stale) else [best, *voters]
            )

    def _close_generations(self) -> None:
        while self._closed_generations < min([self.evolution.generation, *(c.generation for c in self._open)]):
            front = self.standings.front()
            self.observer.on_generation(self._closed_generations, [candidate.record() for candidate in front])
            self._closed_generations += 1
            scores = [(candidate.genome.size, candidate.score) for candidate in front]
            self._unchanged_generations = self._unchanged_generations + 1 if scores == self._front_scores else 0
            self._front_scores = scores
            early_stop = self.evolution.breeding.early_stop
            if early_stop and front and self._unchanged_generations >= early_stop:
                self.stop_reason = self.stop_reason or f"the front did not improve for {early_stop} generations"
