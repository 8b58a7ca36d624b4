"""Decide which of the breeder's proposals enter the search, and when there is no more to be had."""

from collections import Counter

from autopipe.engine.breeder import Breeder, NoCandidate
from autopipe.engine.candidate import Candidate
from autopipe.engine.racing import Race
from autopipe.records import OUT_OF_TIME, Stage


class Admission:
    def __init__(self, breeder: Breeder, race: Race) -> None:
        self.rejections: list[str] = []  # why the latest proposals in a row came to nothing
        self._breeder = breeder
        self._race = race
        self._archive = race.archive
        self._schedule = race.schedule
        self._labels: Counter[str] = Counter()

    @property
    def is_exhausted(self) -> bool:
        return len(self.rejections) >= self._race.tuning.max_rejections

    def stop_reason(self, n_ended: int) -> str | None:
        if reason := self._breeder.stop_reason:
            return reason
        if self.is_exhausted:
            return Counter(self.rejections).most_common(1)[0][0]
        if n_ended >= self._race.tuning.max_failures and not self._archive.best:
            return "nothing worked"
        return None

    def next_candidate(self, number: int) -> Candidate | None:
        """Get one proposal, and make it ready for its first stage. None if it needs none, or is rejected."""
        candidate = self._breeder.breed()
        if candidate is NoCandidate.COPY:
            return None
        first_size = self._race.sizes[0]
        if isinstance(candidate, NoCandidate) or self._is_troubled(candidate):
            self.rejections.append("the search space was used up")
        elif self._archive.best and not self._schedule.can_afford(candidate, Stage(0, first_size)):
            self.rejections.append(OUT_OF_TIME)
        else:
            self.forget_rejections()
            candidate.enter(number, self._unique_label(candidate), first_size)
            candidate.advance(self._race.first_stage(candidate))
            self._breeder.admit(candidate)
            return candidate
        self._breeder.decline(None if isinstance(candidate, NoCandidate) else candidate)
        return None

    def forget_rejections(self) -> None:
        self.rejections = []

    def restore(self, rejections: list[str], candidates: list[Candidate]) -> None:
        self.rejections = list(rejections)
        self._labels.update(str(candidate.genome) for candidate in candidates)

    def _is_troubled(self, candidate: Candidate) -> bool:
        tolerated = 0.9 if self._schedule.budget.is_timed and self._archive.best else 2
        return self._archive.is_troubled(candidate.genome.parts, tolerated)

    def _unique_label(self, candidate: Candidate) -> str:
        label = str(candidate.genome)
        self._labels[label] += 1
        return label if self._labels[label] == 1 else f"{label} #{self._labels[label]}"
