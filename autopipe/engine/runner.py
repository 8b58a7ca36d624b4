"""The one loop that drives the workers. Evaluating, screening and refitting are all jobs in it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal

from autopipe.engine.budget import Budget
from autopipe.engine.tuning import Tuning
from autopipe.execution import Finished, Pool
from autopipe.execution.evaluator import WorkerCall
from autopipe.execution.pool import KILL_GRACE_SECONDS
from autopipe.records import Outcome

JobKind = Literal["evaluation", "screening", "refit"]


@dataclass(frozen=True, eq=False)
class Job:
    """A call for a worker, its time limit, and what to do with its result."""

    kind: JobKind
    call: WorkerCall
    seconds: float
    on_end: Callable[[Finished], None]


class Runner:
    """Hands jobs to idle workers, and results to the jobs' owners. A job may outlast the `run` that started it."""

    def __init__(self, pool: Pool, budget: Budget, tuning: Tuning, on_tick: Callable[[], None]) -> None:
        self.pool = pool
        self.budget = budget
        self.tuning = tuning
        self._on_tick = on_tick

    def run(
        self,
        next_job: Callable[[], Job | None],
        until: Callable[[], bool],
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Keep the workers busy until a condition holds. `next_job` is asked only when one is idle."""
        while not until():
            while self.pool.idle and (job := next_job()):
                self.pool.submit(job, job.call.function, job.call.arguments, job.seconds)
            if self.pool.running or not until():
                for finished in self.pool.wait():
                    assert isinstance(finished.ticket, Job)
                    finished.ticket.on_end(finished)
            on_tick()
            self._on_tick()

    def running(self, kind: JobKind) -> list[Job]:
        return [job for job in self.pool.running if isinstance(job, Job) and job.kind == kind]

    def hurry(self, kind: JobKind, seconds: float = KILL_GRACE_SECONDS) -> None:
        """Kill the running jobs of one kind, unless they end within `seconds`."""
        self.pool.hurry(self.running(kind), seconds)

    @contextmanager
    def moved_to(self, other: AbstractContextManager[Pool]) -> Iterator[None]:
        """Open another pool, and run jobs on it from now on."""
        with other as self.pool:
            yield


def outcome_from(finished: Finished[Outcome]) -> Outcome:
    """Give what an evaluation returned, or else why it did not."""
    return finished.value or Outcome(finished.status, finished.seconds, error=finished.error)
