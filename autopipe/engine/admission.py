"""Which of the breeder's offers enter the search, and when there is no more to be had."""

from collections import Counter

from autopipe.engine.breeder import Birth, Breeder
from autopipe.engine.candidate import Candidate
from autopipe.engine.racing import Race
from autopipe.records import OUT_OF_TIME, Stage

_MAX_BARREN_BIRTHS = 40
_MAX_FAILURES_WITHOUT_SUCCESS = 100


class Births:
    def __init__(self, breeder: Breeder, race: Race) -> None:
        self.breeder = breeder
        self.race = race
        self.archive = race.archive
        self.schedule = race.schedule
        self.barren: list[str] = []  # why the latest in a row came to nothing
        self._labels: Counter[str] = Counter()

    @property
    def is_barren(self) -> bool:
        return len(self.barren) >= _MAX_BARREN_BIRTHS

    def stop_reason(self, n_ended: int) -> str | None:
        if reason := self.breeder.stop_reason:
            return reason
        if self.is_barren:
            return Counter(self.barren).most_common(1)[0][0]
        if n_ended >= _MAX_FAILURES_WITHOUT_SUCCESS and not self.archive.best:
            return "nothing worked"
        return None

    def bear(self, number: int) -> Candidate | None:
        """A candidate that is ready for its first unit of work, unless this birth needs none or came to nothing."""
        candidate = self.breeder.breed()
        if candidate is Birth.COPY:
            return None
        if isinstance(candidate, Birth) or self._is_troubled(candidate):
            self.barren.append("the search space was used up")
        elif self.archive.best and not self.schedule.can_afford(candidate, Stage(0, self.race.sizes[0])):
            self.barren.append(OUT_OF_TIME)
        else:
            self.barren.clear()
            return self._admitted(candidate, number)
        self.breeder.decline(None if isinstance(candidate, Birth) else candidate)
        return None

    def restore(self, barren: list[str], candidates: list[Candidate]) -> None:
        self.barren = list(barren)
        self._labels.update(str(candidate.genome) for candidate in candidates)

    def _is_troubled(self, candidate: Candidate) -> bool:
        tolerated = 0.9 if self.schedule.budget.is_timed and self.archive.best else 2
        return self.archive.is_troubled(candidate.genome.parts, tolerated)

    def _admitted(self, candidate: Candidate, number: int) -> Candidate:
        label = str(candidate.genome)
        self._labels[label] += 1
        candidate.label = label if self._labels[label] == 1 else f"{label} #{self._labels[label]}"
        candidate.number, candidate.rows = number, self.race.sizes[0]
        candidate.next_stage = self.race.first_stage(candidate)
        self.breeder.admit(candidate)
        return candidate
