"""The ask/tell search. The caller asks for trials, runs them anywhere, and tells the outcomes.

Under a time budget each result counts at once. Without one, results count only when a whole
batch has ended, in order of creation, so the search doesn't depend on which worker was faster.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite
from typing import Generic

import numpy as np

from autopipe.engine.admission import Admission
from autopipe.engine.breeder import Breeder
from autopipe.engine.candidate import PRETEST, Candidate
from autopipe.engine.genome import G
from autopipe.engine.history import StartingPoint
from autopipe.engine.progress import Progress
from autopipe.engine.racing import Race
from autopipe.engine.snapshot import Snapshot, predictions_of, serialized
from autopipe.parameters import Callback
from autopipe.records import INTERRUPTED, OUT_OF_TIME, Outcome, Stage, Status


@dataclass(frozen=True)
class Trial:
    """One candidate on one stage."""

    candidate: Candidate
    stage: Stage
    training_seconds: float | None  # for a model that can be told to stop
    seconds: float
    ends_with_search: bool  # the limit is the end of the search, not the candidate's own


class Search(Generic[G]):
    """Gets candidates from the breeder, takes them through the race, and enters their results in the archive."""

    def __init__(
        self,
        breeder: Breeder[G],
        race: Race,
        start: StartingPoint[G],
        progress: Progress,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        self.archive = race.archive
        self.schedule = race.schedule
        self.budget = race.schedule.budget
        self.candidates: list[Candidate[G]] = []
        self.open: list[Candidate[G]] = []  # created, and not yet counted
        self.stop_reason: str | None = None  # once set, nothing more is created
        self._breeder = breeder
        self._race = race
        self._header = start.header
        self._progress = progress
        self._callbacks = callbacks
        self._admission = Admission(breeder, race)
        self._ready: deque[Candidate[G]] = deque()
        self._closed_generations = 0
        self._next_ensemble_at = 0.0
        self._earlier_seconds = 0.0  # before it was resumed
        self._is_halted = False
        self._restore(start)

    @property
    def is_finished(self) -> bool:
        return self._is_halted or (self.stop_reason is not None and not self.open) or self.schedule.search_left <= 0

    def ask(self) -> Trial | None:
        """Give the next trial, or None until an outcome is told."""
        schedule = self.schedule
        while not self.is_finished:
            if not self._ready:
                self._breed()
            if not self._ready:
                break
            candidate = self._ready.popleft()
            stage = candidate.next_stage or Stage(0)
            if not candidate.folds and not schedule.costs.fits_in_memory(candidate, self._race.sizes[0]):
                needed = schedule.costs.n_bytes(candidate, self._race.sizes[0]) / 2**30
                self._finish(candidate, "out_of_memory", f"Skipped, since it would need over {needed:,.1f} GB.")
            elif schedule.cannot_finish(candidate, stage):
                self._finish(candidate, "unfinished")
            else:
                limit, search_left = schedule.stage_limit(candidate, stage), schedule.search_left
                training_seconds = schedule.stopping_seconds(candidate, stage)
                return Trial(candidate, stage, training_seconds, min(limit, search_left), search_left < limit)
        return None

    def tell(self, trial: Trial, outcome: Outcome, seconds_spent: float) -> None:
        candidate = trial.candidate
        if candidate.status is not None:
            return  # the search was closed while it ran
        candidate.add(trial.stage, outcome, seconds_spent)
        if self.budget.is_timed and trial.stage != PRETEST:
            self.schedule.costs.learn(candidate, trial.stage.rows, outcome)
        if outcome.status == "ok":
            step = self._race.next_stage(candidate, trial.stage)
            if isinstance(step, Stage):
                candidate.advance(step)
                self._ready.append(candidate)
            else:
                self._finish(candidate, step)
        elif outcome.status == "timed_out" and trial.ends_with_search:
            self._finish(candidate, "unfinished")
        else:
            if outcome.status == "timed_out":
                self.schedule.note_timeout()
            self._finish(candidate, outcome.status, outcome.error)

    def halt(self, reason: str) -> None:
        """Ask for no more work, for good. What is open stays so until `close`, so that a snapshot can carry it on."""
        if not self._is_halted or reason == INTERRUPTED:
            self.stop_reason = reason
        self._is_halted = True

    def close(self) -> None:
        """End the search. Whatever is still running is left unfinished."""
        self.stop_reason = self.stop_reason or OUT_OF_TIME
        self._ready.clear()
        for candidate in self.open:
            if candidate.status is None:
                self._end(candidate, "unfinished")
        self._count(list(self.open))

    def reopen(self) -> bool:
        """Carry on after `close`, if only time had ended the search and enough is left. Tell whether it does."""
        enough = max(1.0, self.schedule.tuning.reopening_share * self.budget.seconds)
        if self._is_halted or self.stop_reason != OUT_OF_TIME or self.schedule.search_left < enough:
            return False
        self.stop_reason = None
        self._admission.forget_rejections()
        return True

    def reject(self, candidate: Candidate[G], status: Status, error: str) -> None:
        """Take a contender out of the running, since it turned out not to work."""
        self.archive.remove(candidate)
        self._breeder.remove(candidate)
        candidate.finish(status, error, elapsed=candidate.elapsed)

    def hurry(self, seconds: float) -> None:
        """Leave the refit only so long."""
        self._learn_costs(self.archive.contenders)
        self.budget.end_within(seconds)

    def snapshot(self, since: int = 0) -> Snapshot:
        """Give the search as plain data, without the candidates before number `since`."""
        state = {
            "open": [candidate.number for candidate in self.open],
            "closed_generations": self._closed_generations,
            "rejections": [] if self.budget.is_timed else list(self._admission.rejections),
            "seconds": self._earlier_seconds + self.budget.elapsed,
            "breeder": self._breeder.state(),
            "standings": self.archive.state(),
        }
        species = self.schedule.costs.species
        candidates = {candidate.number: serialized(candidate, species) for candidate in self.candidates[since:]}
        return Snapshot(self._header, state, candidates, predictions_of([*self.archive.contenders, *self.open]))

    def _restore(self, start: StartingPoint[G]) -> None:
        state, candidates = start.state, start.candidates
        if state is None:
            return
        self.candidates = candidates
        self.open = [candidates[number] for number in state["open"]]
        self._closed_generations = state["closed_generations"]
        self._earlier_seconds = state["seconds"]
        self._admission.restore(state["rejections"], candidates)
        self._ready.extend(candidate for candidate in self.open if candidate.status is None)
        self._breeder.restore(state["breeder"], candidates)
        if start.counts_afresh:
            self._breeder.count_afresh(max(0, self._closed_generations - 1))
        ended = [candidate for candidate in candidates if candidate not in self.open]
        self.archive.restore(state["standings"], candidates, ended)
        if self.budget.is_timed:
            self._learn_costs(candidates)
        self._count_ended()
        self._update_finalists()
        best = self.archive.best
        self._progress.resume(best.score if best else None, len(candidates))

    def _learn_costs(self, candidates: list[Candidate[G]]) -> None:
        for candidate in candidates:
            for stage, outcome in candidate.folds.items():
                self.schedule.costs.learn(candidate, stage.rows, outcome)

    def _breed(self) -> None:
        """Make one candidate ready under a budget, and otherwise a whole batch."""
        if self.open and not self.budget.is_timed:
            return
        while self.stop_reason is None and self.schedule.search_left > 0:
            if self._ready and (self.budget.is_timed or self._breeder.starts_batch):
                return
            self._close_generations()
            # A candidate that is still running may open new ground.
            if self.open and (self._breeder.is_waiting or self._admission.is_exhausted):
                return
            self.stop_reason = self._admission.stop_reason(n_ended=len(self.candidates) - len(self.open))
            if self.stop_reason is None and (candidate := self._admission.next_candidate(len(self.candidates))):
                self.candidates.append(candidate)
                self.open.append(candidate)
                self._ready.append(candidate)

    def _end(self, candidate: Candidate[G], status: Status, error: str | None = None) -> None:
        """Give it its final status. One that fell short on a larger sample keeps its complete result on the smaller."""
        elapsed = self._earlier_seconds + self.budget.elapsed
        if status == "dropped" or len(candidate.folds) < self._race.n_splits:
            candidate.finish(status, error, elapsed=elapsed)
        elif isfinite(score := self._race.score(candidate)):
            loss = self.archive.validation.rows().mean_loss(self.archive.values(candidate))
            candidate.finish("ok", error, elapsed=elapsed, score=score, loss=loss)
        else:
            candidate.finish("failed", f"The score is {score}.", elapsed=elapsed)

    def _finish(self, candidate: Candidate[G], status: Status, error: str | None = None) -> None:
        self._end(candidate, status, error)
        self._count_ended()

    def _count_ended(self) -> None:
        if self.budget.is_timed or all(candidate.status for candidate in reversed(self.open)):
            self._count([candidate for candidate in self.open if candidate.status])

    def _count(self, candidates: list[Candidate[G]]) -> None:
        """Let the results of these candidates take effect."""
        for candidate in candidates:
            self.open.remove(candidate)
            self.archive.add(candidate)
            if candidate.status == "ok":
                self._admission.forget_rejections()
        self._breeder.add(candidates)
        self._update_finalists()
        for candidate in candidates:
            record = candidate.record()
            self._progress.on_record(record)
            replies = [callback(record) for callback in self._callbacks]
            if any(isinstance(reply, bool | np.bool_) and reply for reply in replies):
                self.halt("a callback asked for it")
        self._close_generations()

    def _update_finalists(self) -> None:
        """Tell the schedule whom to keep refit time for. Under a budget, the ensemble is chosen only now and then."""
        archive, budget = self.archive, self.budget
        started = budget.elapsed
        if archive.ensemble_is_stale and (not budget.is_timed or started >= self._next_ensemble_at):
            archive.update_ensemble(lambda members: self.schedule.refits.span(members) <= budget.left)
            self._next_ensemble_at = started + (budget.elapsed - started) / self.schedule.tuning.ensemble_share
        if best := archive.best:
            members = list(archive.ensemble)
            is_settled = best in members or (members and not archive.ensemble_is_stale)
            self.schedule.reserve_for(members if is_settled else [best, *members], len(self.candidates))

    def _close_generations(self) -> None:
        # Candidates are open in order of creation, so the first has the earliest generation.
        earliest_open = self.open[0].generation if self.open else inf
        while self._closed_generations < min(self._breeder.generation, earliest_open):
            self._breeder.close_generation(self._closed_generations)
            self._progress.on_generation(self._closed_generations, (c.record() for c in self.archive.front()))
            self._closed_generations += 1
