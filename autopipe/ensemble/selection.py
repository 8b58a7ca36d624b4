"""Greedy ensemble selection: choose members and weights from their out-of-fold predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from autopipe.engine.archive import Affordable, Archive
from autopipe.engine.candidate import Candidate
from autopipe.engine.validation import Rows, Validation
from autopipe.ensemble.forecast_prior import ForecastPrior

_MIN_GAIN = 0.0005  # the share of the loss that a member must take off
_MIN_WEIGHT = 0.02
_MAX_WEIGHT = 8.0
_TRIAL_SHARES = (0.15, 0.45)  # of the ensemble, at which a new member is tried


@dataclass(frozen=True)
class EnsembleSelector:
    """Selects at most `size` members, among the candidates that `can_blend`."""

    validation: Validation
    size: int
    can_blend: Callable[[Candidate], bool]
    prior: ForecastPrior

    def __call__(self, candidates: list[Candidate], affordable: Affordable) -> dict[Candidate, float]:
        values = {c: self.validation.values(c.predictions) for c in candidates if self.can_blend(c)}
        doubts = self.prior.doubts(values, self.validation)
        return select_ensemble(values, self.validation.rows(), self.size, affordable, doubts)


class _Penalty:
    """What a set of weights costs beyond the blend's loss: label smoothing, and the doubts of a forecast."""

    def __init__(self, values: Mapping[Candidate, np.ndarray], rows: Rows, doubts: Mapping[Candidate, float]) -> None:
        # Without label smoothing, nothing would bound the weights when the classes separate.
        self._terms = {c: (rows.smoothing(its_values), doubts.get(c, 0.0)) for c, its_values in values.items()}

    def __call__(self, members: list[Candidate], weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the penalty and its gradient."""
        smoothing, doubts = np.array([self._terms[member] for member in members]).T
        doubt = weights @ doubts
        return weights @ smoothing + doubt**2, smoothing + 2 * doubt * doubts


def select_ensemble(
    values: Mapping[Candidate, np.ndarray],
    rows: Rows,
    size: int,
    affordable: Affordable,
    doubts: Mapping[Candidate, float] | None = None,
) -> dict[Candidate, float]:
    """Add the member that helps most and fit all the weights again, until none helps or there are `size`."""
    penalty = _Penalty(values, rows, doubts or {})
    members: list[Candidate] = []
    weights = np.zeros(0)
    blend = np.zeros(())
    loss = np.inf
    for _ in range(size + 1):  # one more, since a member can be pushed out
        others = [candidate for candidate in values if candidate not in members and affordable([*members, candidate])]
        if not others or len(members) == size or loss == 0:
            break
        trials = [(candidate, share) for candidate in others for share in (_TRIAL_SHARES if members else (1.0,))]
        losses = [
            rows.mean_loss(blend + share * (values[candidate] - blend))
            + penalty([*members, candidate], np.append(weights * (1 - share), share))[0]
            for candidate, share in trials
        ]
        newcomer, share = trials[np.argmin(losses)]

        enlarged = [*members, newcomer]
        stack = np.array([values[member] for member in enlarged])
        fitted = _fit_weights(stack, partial(penalty, enlarged), rows, start=np.append(weights * (1 - share), share))
        new_loss = rows.mean_loss(np.tensordot(fitted, stack, axes=1)) + penalty(enlarged, fitted)[0]
        if members and not new_loss < loss * (1 - _MIN_GAIN):
            break

        is_kept = fitted >= min(_MIN_WEIGHT, fitted.max())
        members = [member for member, keep in zip(enlarged, is_kept, strict=True) if keep]
        weights = fitted[is_kept] * (fitted.sum() / fitted[is_kept].sum() if fitted.any() else 0)
        blend = np.tensordot(weights, stack[is_kept], axes=1)
        loss = new_loss
    return _rounded(members, weights, rows.loss.weights_sum_to_one) if members else {}


def weigh_again(weights: Mapping[Candidate, float], archive: Archive, prior: ForecastPrior) -> dict[Candidate, float]:
    """Fit the members' weights to their present predictions. All stay, in their order."""
    rows = archive.validation.rows()
    values = {member: archive.values(member) for member in weights}
    penalty = partial(_Penalty(values, rows, prior.doubts(values, archive.validation)), list(weights))
    fitted = _fit_weights(np.array(list(values.values())), penalty, rows, np.array(list(weights.values())))
    fitted = np.maximum(fitted, _MIN_WEIGHT)
    sum_to_one = rows.loss.weights_sum_to_one
    rounded = _rounded(list(weights), fitted / fitted.sum() if sum_to_one else fitted, sum_to_one)
    return {member: rounded[member] for member in weights}


def _fit_weights(
    stack: np.ndarray, penalty: Callable[[np.ndarray], tuple[float, np.ndarray]], rows: Rows, start: np.ndarray
) -> np.ndarray:
    """Find the weights of at least zero that minimize the loss."""
    scale = rows.mean_loss(np.tensordot(start, stack, axes=1)) + penalty(start)[0]
    if not scale > 0:
        return start
    sum_to_one = rows.loss.weights_sum_to_one
    # With weights that sum to one, centring changes only the rounding, which a large offset would spoil.
    centre = stack.mean() if sum_to_one else 0
    centred = stack - centre

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        blend = np.tensordot(weights, centred, axes=1) + centre
        extra, its_gradient = penalty(weights)
        gradient = np.tensordot(centred, rows.gradient(blend), axes=2) + its_gradient
        return (rows.mean_loss(blend) + extra) / scale, gradient / scale

    constraints = [{"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like}] if sum_to_one else []
    bounds = [(0, _MAX_WEIGHT)] * len(start)
    with np.errstate(all="ignore"):
        result = minimize(loss_and_gradient, start, jac=True, method="SLSQP", bounds=bounds, constraints=constraints)
    return result.x if result.fun <= 1 else start


def _rounded(members: list[Candidate], weights: np.ndarray, sum_to_one: bool) -> dict[Candidate, float]:
    """Put the heaviest first, with weights that are short enough to read in the export."""
    order = np.argsort(-weights, kind="stable")
    rounded = [round(float(weights[i]), 3) for i in order]
    if sum_to_one:
        rounded[0] = round(1 - sum(rounded[1:]), 3)
    return {members[i]: weight for i, weight in zip(order, rounded, strict=True)}
