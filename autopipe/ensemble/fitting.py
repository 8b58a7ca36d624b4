"""One search from start to end: hand its work to the workers, keep it saved, and refit the winner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from autopipe.engine.candidate import Candidate
from autopipe.engine.interrupts import InterruptedTwice, deferred_interrupt
from autopipe.engine.progress import Progress
from autopipe.engine.saving import Saver
from autopipe.engine.search import Job, Search
from autopipe.engine.snapshot import Snapshot, take_snapshot
from autopipe.engine.ties import Ties
from autopipe.ensemble.final_model import Winner
from autopipe.ensemble.refit import Refit
from autopipe.execution import Pool, WorkersLost
from autopipe.messages import warn
from autopipe.records import FitPlan, Member, Recipes, Record
from autopipe.run.beginning import Beginning
from autopipe.run.optimizer import Optimizer, stopped

_SECONDS_AFTER_INTERRUPT = 3.0


@dataclass(frozen=True)
class Result:
    optimizer: Any
    winner: Winner
    front: Mapping[Candidate, Callable[[], Pipeline]]  # each with a maker of its unfitted pipeline
    candidates: list[Candidate]
    records: list[Record]
    snapshot: Snapshot
    recipes: Recipes


class Run:
    """It is the search's observer."""

    search: Search
    refit: Refit

    def __init__(self, optimizer: Optimizer, beginning: Beginning, saver: Saver) -> None:
        self.optimizer = optimizer
        self.beginning = beginning
        self.saver = saver
        settings, summary = optimizer.settings, optimizer.problem.summary()
        self.progress = Progress(
            settings.verbosity, optimizer.budget, settings.generations, summary, optimizer.noun, optimizer.params["log"]
        )
        self._last_snapshot: Snapshot | None = None

    def result(self, pool: Pool) -> Result:
        optimizer, beginning, progress = self.optimizer, self.beginning, self.progress
        with progress:
            progress.announce(optimizer.problem.kinds, optimizer.left_out)
            self.search = search = optimizer.new_search(pool, self, beginning)
            self.refit = Refit(optimizer, search, pool, progress.tick)
            beginning.restore(search)
            progress.resume(best.score if (best := search.archive.best) else None, len(search.candidates))
            winner = self._search_and_refit(pool)
        if not winner.summary.settled_for_less:
            self.saver.save_code(winner, partial(_code, winner.pipeline, winner.summary))
        records = [candidate.record() for candidate in search.candidates]
        progress.conclude(winner.summary, records)
        front = {candidate: partial(self.refit.unfitted, candidate) for candidate in search.archive.front()}
        result = Result(optimizer, winner, front, search.candidates, records, self._close(), self._recipes())
        del self.search, self.refit  # they refer back to this, and the cycle would keep the data in memory
        return result

    def tick(self) -> None:
        self.progress.tick()

    def on_record(self, record: Record) -> None:
        self.progress.on_record(record)
        answers = [callback(record) for callback in self.optimizer.settings.callbacks]
        if any(isinstance(answer, bool | np.bool_) and answer for answer in answers):
            self.search.halt("a callback asked for it")

    def on_generation(self, generation: int, front: list[Candidate]) -> None:
        self.progress.on_generation(generation, (candidate.record() for candidate in front))

    def _search_and_refit(self, pool: Pool) -> Winner:
        try:
            with deferred_interrupt() as interrupts:
                self._drive(pool, interrupts)
            self._close()
            return self.refit.finish()
        except InterruptedTwice:
            raise KeyboardInterrupt from None
        except KeyboardInterrupt:
            self.search.halt("it was interrupted")
            self._close()
            if not self.refit.has_fallback and not self.search.archive.best:
                raise
            warn("Interrupted: keeping the best model so far. Interrupt again to give up.")
            self.search.hurry(_SECONDS_AFTER_INTERRUPT)
            pool.hurry(pool.running, _SECONDS_AFTER_INTERRUPT / 4)
            return self.refit.finish()
        except WorkersLost as error:
            self.search.halt("the cluster was lost")
            self._close()
            if not self.search.archive.best and not self.refit.has_fallback:
                raise
            warn(f"{error} The best so far is refitted on this machine.")
            with self.optimizer.local_pool() as local:
                self.refit.move_to(local)
                return self.refit.finish()
        except Exception:
            if self._last_snapshot is None:
                self._save()
            raise

    def _drive(self, pool: Pool, interrupts: list[int]) -> None:
        search, refit, optimizer, no_plan = self.search, self.refit, self.optimizer, FitPlan()
        while not search.finished and not interrupts:
            while pool.idle:
                if optimizer.needs_fallback and refit.is_fallback_due and refit.start_fallback():
                    break
                if not (job := search.ask()):
                    break
                work = optimizer.evaluation(job.candidate.genome, job.stage, no_plan, job.training_seconds)
                pool.submit(job, *work, job.seconds)
            for finished in [] if search.finished and not pool.running else pool.wait():
                if isinstance(finished.ticket, Job):
                    search.tell(finished.ticket, finished.value or stopped(finished), finished.seconds)
                    self.saver.has_news = True
                else:
                    refit.receive(finished)
            if self.saver.is_due:
                self._save()
            self.progress.tick()

    def _close(self) -> Snapshot:
        """The last snapshot comes before the close, so that a later search can finish what is open."""
        if self._last_snapshot is None:
            self._last_snapshot = self._snapshot(0)
            self._save()
            self.search.close()
        return self._last_snapshot

    def _recipes(self) -> Recipes:
        search, problem, saved = self.search, self.optimizer.problem, self._close().candidates
        plans = zip(search.candidates, map(search.schedule.refits.plain_plan, search.candidates), strict=True)
        rows = {c.label: (saved[c.number]["genome"], plan.rounds, plan.rows) for c, plan in plans}
        simplest = Ties(search.archive, problem.score_folds if problem.pooled else None).smallest()
        return Recipes(
            self.optimizer.recipe(), problem.reader, problem.clock, rows, simplest.label if simplest else None
        )

    def _snapshot(self, since: int) -> Snapshot:
        if self._last_snapshot is not None:
            return self._last_snapshot.since(since)
        return take_snapshot(self.search, self.optimizer.species, self.beginning.header, since)

    def _save(self) -> None:
        # Without a budget, those that end early in a batch are not yet in the archive.
        ended = [c for c in (self.search.archive.best, *self.search.open) if c and c.status == "ok"]
        best = max(ended, key=lambda candidate: candidate.rank, default=None)
        self.saver.save(self._snapshot, best, lambda: self._code_so_far(best))

    def _code_so_far(self, best: Any) -> str:
        member = Member(best.genome.family, best.label, 1, self.search.schedule.refits.plain_plan(best))
        return _code(self.refit.unfitted(best), replace(self.progress.summary, score=best.score, members=(member,)))


def _code(*what: Any) -> str:
    from autopipe.export.code import export_code

    return export_code(*what)
