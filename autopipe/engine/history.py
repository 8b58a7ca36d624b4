"""Decide what a search takes over from an earlier one: everything, its best genomes, or nothing."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from autopipe.engine.budget import UNTIMED_CORE_SECONDS
from autopipe.engine.checkpoint import Checkpoint
from autopipe.engine.settings import Settings
from autopipe.engine.snapshot import Snapshot, carried, revived
from autopipe.messages import warn
from autopipe.run.beginning import Beginning
from autopipe.run.optimizer import Optimizer


def with_earlier_seed(settings: Settings, earlier: Snapshot | None) -> Settings:
    """Take over the earlier search's seed, unless the user gave one."""
    if earlier is None or settings.is_seeded:
        return settings
    return replace(settings, seed=earlier.run["seed"])


def core_seconds(settings: Settings, earlier: Snapshot | None) -> float:
    """The folds follow from this, so another budget must not change it."""
    if earlier is not None:
        return earlier.run["core_seconds"]
    return settings.seconds * settings.workers if settings.seconds else UNTIMED_CORE_SECONDS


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
    header = identity | {
        "holdout": optimizer.problem.holdout_fingerprint(),
        "operators": optimizer.operator_names,
    }
    if earlier is not None and earlier.run["optimizer"] != optimizer.noun:
        raise ValueError(f"The checkpoint is of a search for a {earlier.run['optimizer']}. Use another folder.")
    matches: Iterable[Snapshot] = [earlier] if earlier and identity.items() <= earlier.run.items() else []
    if checkpoint and checkpoint.saved:
        matches = map(checkpoint.switch_to, checkpoint.runs_like(identity, optimizer.operator_names))
    for same in matches:
        if optimizer.can_resume(same.state) and (candidates := revived(same, optimizer.species)) is not None:
            has_new_ground = is_refit or same.run["operators"] != header["operators"]
            state = same.state | {"barren": []} if has_new_ground else same.state
            genomes = filter(None, (optimizer.species.deserialize(plain, None) for plain in same.run["carried"]))
            return Beginning(header | {"carried": same.run["carried"]}, list(genomes), candidates, state, is_refit)
    if checkpoint:
        checkpoint.start_new_run()
    genomes_before = [] if earlier is None else _taken_over(earlier, header, optimizer)
    return Beginning(header | {"carried": list(map(optimizer.species.serialize, genomes_before))}, genomes_before)


def _taken_over(earlier: Snapshot, header: dict[str, Any], optimizer: Optimizer) -> list[Any]:
    if header["holdout"] not in (None, earlier.run["holdout"]):
        warn("The earlier search may have seen the rows that are now held out, so this one starts afresh.")
        return []
    places = {name: i for i, name in enumerate(header["columns"])}
    return carried(earlier, optimizer.species, [places.get(name) for name in earlier.run["columns"]])
