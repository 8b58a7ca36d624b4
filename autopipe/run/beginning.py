"""What a search starts from."""

from dataclasses import dataclass, field
from typing import Any

from autopipe.engine.candidate import Candidate
from autopipe.engine.search import Search


@dataclass(frozen=True)
class Beginning:
    header: dict[str, Any]  # for this search's snapshots
    carried: list[Any] = field(default_factory=list)  # genomes from a search of another problem
    candidates: list[Candidate] | None = None  # if it carries on where the earlier one was
    state: dict[str, Any] = field(default_factory=dict)
    is_refit: bool = False  # of a fitted estimator, which runs `generations` more, as in TPOT

    def restore(self, search: Search) -> None:
        if self.candidates is not None:
            search.restore(self.state, self.candidates, afresh=self.is_refit)
