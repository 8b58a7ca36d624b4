"""Decide what a search takes over from an earlier one: everything, its best genomes, or nothing."""

from dataclasses import dataclass, field, replace
from typing import Any

from autopipe.messages import warn
from autopipe.run.optimizer import Optimizer
from autopipe.run.settings import Settings
from autopipe.search.candidate import Candidate
from autopipe.search.checkpoint import Checkpoint
from autopipe.search.loop import Search
from autopipe.search.snapshot import Snapshot, carried, revived

_UNTIMED_CORE_SECONDS = 120


@dataclass(frozen=True)
class Beginning:
    header: dict[str, Any]  # for this search's snapshots
    carried: list[Any] = field(default_factory=list)
    candidates: list[Candidate] | None = None  # if it carries on where the earlier one was
    state: dict[str, Any] = field(default_factory=dict)
    is_refit: bool = False  # of a fitted estimator, which runs `generations` more, as in TPOT

    def restore(self, search: Search) -> None:
        if self.candidates is not None:
            search.restore(self.state, self.candidates, afresh=self.is_refit)


def with_earlier_seed(settings: Settings, earlier: Snapshot | None) -> Settings:
    return settings if earlier is None or settings.is_seeded else replace(settings, seed=earlier.run["seed"])


def core_seconds(settings: Settings, earlier: Snapshot | None) -> float:
    """The folds follow from this, so another budget must not change it."""
    if earlier is not None:
        return earlier.run["core_seconds"]
    return settings.seconds * settings.workers if settings.seconds else _UNTIMED_CORE_SECONDS


def begin(
    optimizer: Optimizer, seconds: float, earlier: Snapshot | None, checkpoint: Checkpoint | None, *, is_refit: bool
) -> Beginning:
    identity = {
        "optimizer": optimizer.noun,
        "seed": optimizer.settings.seed,
        "core_seconds": seconds,
        "fingerprint": optimizer.fingerprint(),
        "columns": [repr(name) for name in optimizer.columns()],
    }
    header = identity | {"holdout": optimizer.problem.holdout_fingerprint(), "operators": optimizer.operator_names}
    if earlier is not None and earlier.run["optimizer"] != optimizer.noun:
        raise ValueError(f"The checkpoint is of a search for a {earlier.run['optimizer']}. Use another folder.")
    saved = checkpoint.find(identity) if checkpoint and checkpoint.saved else None
    same = saved or (earlier if earlier and identity.items() <= earlier.run.items() else None)
    # One in which nothing worked is not carried on, since the cause may have been mended.
    is_alive = same and (same.state["open"] or same.state["standings"]["contenders"])
    if same and is_alive and (candidates := revived(same, optimizer.species)) is not None:
        has_new_ground = is_refit or same.run["operators"] != header["operators"]
        return Beginning(
            header, [], candidates, same.state | {"barren": []} if has_new_ground else same.state, is_refit
        )
    if checkpoint:
        checkpoint.start_new_run()
    if earlier is None:
        return Beginning(header)
    if header["holdout"] not in (None, earlier.run["holdout"]):
        warn("The earlier search may have seen the rows that are now held out, so this one starts afresh.")
        return Beginning(header)
    places = {name: i for i, name in enumerate(map(repr, optimizer.columns()))}
    return Beginning(header, carried(earlier, optimizer.species, [places.get(name) for name in earlier.run["columns"]]))
