"""The race among masks: on whole folds, with a guard against columns that were only lucky."""

from math import log, sqrt

from autopipe.engine.candidate import Candidate
from autopipe.engine.racing import Race
from autopipe.engine.schedule import Schedule
from autopipe.engine.ties import Ties
from autopipe.records import Stage, Status

_CLEAR = 2.0  # standard errors behind the best


class MaskRace(Race):
    """Races masks. Unless `guided`, every mask gets every fold."""

    def __init__(self, ties: Ties, schedule: Schedule, *, guided: bool) -> None:
        super().__init__(ties.archive, schedule)
        self.ties = ties
        self.guided = guided

    def _sample_sizes(self) -> list[int | None]:
        return [None]

    def first_stage(self, candidate: Candidate) -> Stage:
        return Stage(0)

    def score(self, candidate: Candidate) -> float:
        return self.ties.score(candidate)

    def next_stage(self, candidate: Candidate, last: Stage) -> Stage | Status:
        done = last.split + 1
        best = self.archive.best if self.guided else None
        if done == self.n_splits:
            return "dropped" if best and self._leads_by_luck(candidate, best) else "ok"
        return "dropped" if best and self._is_checked(candidate) and self._is_losing(candidate, best) else Stage(done)

    def _is_losing(self, candidate: Candidate, best: Candidate) -> bool:
        if candidate.is_preset:
            # Small seeds are cheap, and show how the score grows with the size.
            return candidate.genome.size > best.genome.size and self._trails(candidate, best, errors=_CLEAR)
        return self._trails(candidate, best, errors=_CLEAR) or self._trails_family(candidate)

    def _leads_by_luck(self, candidate: Candidate, best: Candidate) -> bool:
        """Tell whether its new columns gain no more than the luckiest of so many useless ones would."""
        new_columns = (candidate.genome.key & ~best.genome.key).bit_count()
        if candidate.is_preset or not new_columns or (gain := self.score(candidate) - best.score) <= 0:
            return False
        luck = sqrt(min(new_columns, 4) * log(candidate.number + 1) / 2)
        return not (gain > luck * self.ties.noise(best) or -self.ties.errors_behind(candidate, best) > luck)
