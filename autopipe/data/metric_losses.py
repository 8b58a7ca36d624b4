"""Find the loss that a regression metric stands for: from a table of scikit-learn's, or by trying the user's own.

To add a metric, list it in `ERRORS` or `SCORES`. If it needs a new loss, write that in `losses.py`.
"""

from collections.abc import Callable

import numpy as np
from sklearn import metrics

from autopipe.data.losses import Loss, PercentageError, PinballLoss, SquaredError, SquaredLogError, TweedieDeviance
from autopipe.messages import quietly

_PROBES = 24
SCORER_CALLS = _PROBES + 3


def _pinball(alpha: float = 0.5) -> Loss:
    return PinballLoss(float(np.clip(alpha, 0.001, 0.999)))


def _tweedie(power: float = 0) -> Loss:
    return TweedieDeviance(float(power)) if power >= 1 else SquaredError()


# Each makes its loss, given the metric's `alpha` or `power` if it has one.
ERRORS: dict[Callable[..., float], Callable[..., Loss]] = {
    metrics.mean_squared_error: SquaredError,
    metrics.root_mean_squared_error: SquaredError,
    metrics.mean_absolute_error: PinballLoss,
    metrics.median_absolute_error: PinballLoss,
    metrics.mean_pinball_loss: _pinball,
    metrics.mean_absolute_percentage_error: PercentageError,
    metrics.mean_squared_log_error: SquaredLogError,
    metrics.root_mean_squared_log_error: SquaredLogError,
    metrics.mean_poisson_deviance: lambda: TweedieDeviance(1),
    metrics.mean_gamma_deviance: lambda: TweedieDeviance(2),
    metrics.mean_tweedie_deviance: _tweedie,
    metrics.max_error: SquaredError,
}
# The same, for those of which more is better.
SCORES: dict[Callable[..., float], Callable[..., Loss]] = {
    metrics.r2_score: SquaredError,
    metrics.explained_variance_score: SquaredError,
    metrics.d2_absolute_error_score: PinballLoss,
    metrics.d2_pinball_score: _pinball,
    metrics.d2_tweedie_score: _tweedie,
}


def listed_loss(function: Callable[..., float], sign: int, arguments: dict[str, object]) -> Loss | None:
    """Give the loss of a scorer's metric, or None if it is not one of scikit-learn's for a regression."""
    for table, right_sign in (ERRORS, -1), (SCORES, 1):
        for listed, make_loss in table.items():
            if function is not listed:
                continue
            if sign != right_sign:
                raise ValueError(
                    f"scoring would search for the worst {listed.__name__}. "
                    f"Pass greater_is_better={right_sign > 0} to make_scorer()."
                )
            return make_loss(**{name: arguments[name] for name in ("alpha", "power") if name in arguments})
    return None


def probed_loss(score: Callable[[np.ndarray], float], y_true: np.ndarray) -> Loss:
    """Find a loss that ranks made-up predictions just as `score` does, or else give squared error."""
    rng = np.random.default_rng(0)
    probes = []
    for _ in range(_PROBES):
        # Errors of many sizes and biases, on few rows or many, tell the losses apart.
        ranks = rng.beta(rng.uniform(0.3, 3), rng.uniform(0.3, 3), len(y_true))
        others = np.quantile(y_true, ranks)
        probes.append(y_true + rng.beta(rng.uniform(0.1, 1), 1, len(y_true)) * (others - y_true))
    scores = [score(probe) for probe in probes]

    # A quantile's loss costs a share of 1 - q for each unit over, and of q for each unit under.
    perfect, step = score(y_true), y_true.std() / 100
    over, under = perfect - score(y_true + step), perfect - score(y_true - step)
    candidates = list(dict.fromkeys(make_loss() for make_loss in ERRORS.values()))
    if over > 0 and under > 0:
        candidates.append(_pinball(round(under / (over + under), 3)))
    for loss in candidates:
        with quietly():
            losses = [loss.per_row(loss.link(probe)[None], y_true).mean() for probe in probes]
        if np.isfinite([*losses, *scores]).all() and np.array_equal(np.argsort(losses), np.argsort(scores)[::-1]):
            return loss
    return SquaredError()
