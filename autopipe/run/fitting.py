"""The steps of `fit`."""

from contextlib import nullcontext
from typing import Any

from autopipe.data.define import Training
from autopipe.engine.budget import Budget
from autopipe.engine.checkpoint import Checkpoint
from autopipe.engine.history import begin, core_seconds, with_earlier_seed
from autopipe.engine.saving import Saver
from autopipe.engine.settings import check_settings
from autopipe.engine.snapshot import Snapshot
from autopipe.ensemble.fitting import Result, Run
from autopipe.run.optimizer import Optimizer


def fit(
    kind: type[Optimizer], params: dict[str, Any], training: Training, last_fit: Snapshot | None, started: float
) -> Result:
    settings = check_settings(params, kind.default_minutes)
    optimizer = kind(params, settings, Budget(settings.seconds, started))
    last_fit, folder = last_fit if settings.warm_start else None, settings.folder
    with nullcontext() if folder is None else Checkpoint(folder, resume=settings.warm_start) as checkpoint:
        earlier = (checkpoint.saved if checkpoint else None) or last_fit
        optimizer.settings = with_earlier_seed(settings, earlier)
        optimizer.define(training, seconds := core_seconds(settings, earlier))
        beginning = begin(optimizer, seconds, earlier, checkpoint, is_refit=last_fit is not None)
        with optimizer.pool() as pool:
            return Run(optimizer, beginning, Saver(checkpoint)).result(pool)
