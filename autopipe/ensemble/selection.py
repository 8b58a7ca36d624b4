"""Choose a vote's members and weights from their out-of-fold outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from autopipe.engine.candidate import Candidate
from autopipe.engine.validation import Rows
from autopipe.steps.vote import log_probabilities

_MIN_GAIN = 0.0005  # the share of the loss that a member must take off
_MIN_WEIGHT = 0.02
_MAX_WEIGHT = 8.0
_TRIAL_SHARES = (0.15, 0.45)


@dataclass(frozen=True)
class Choice:
    """A weighted vote, or a single pipeline with a weight of one."""

    weights: dict[Candidate, float]
    threshold: float | None = None  # on the last of two classes

    @property
    def is_single(self) -> bool:
        return list(self.weights.values()) == [1]

    @property
    def is_plain(self) -> bool:
        """Whether it predicts just what one pipeline does."""
        return self.is_single and self.threshold is None

    def predictions(self, answers: Sequence[np.ndarray], classify: bool) -> np.ndarray:
        """What it answers, given what each member does."""
        outputs = np.array(answers)
        if not self.is_single:
            total = np.tensordot(
                list(self.weights.values()), log_probabilities(outputs) if classify else outputs, axes=1
            )
            outputs = (softmax(total, axis=1) if classify else total)[None]
        return outputs[0] if self.threshold is None else decided(outputs[0], self.threshold)

    def fold_outputs(self, classify: bool) -> list[np.ndarray]:
        return [
            self.predictions(answers, classify) for answers in zip(*(m.predictions for m in self.weights), strict=True)
        ]


def decided(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    is_last = probabilities[:, 1] >= threshold
    return np.column_stack([~is_last, is_last]).astype(float)


def choose_vote(
    values: Mapping[Candidate, np.ndarray], rows: Rows, size: int, affordable: Callable[[list[Candidate]], bool]
) -> Choice | None:
    """Add the member that helps most and fit all the weights again, until none helps or there are `size`."""
    # Without the imagined mistake, nothing would bound the weights when the classes separate.
    doubts = {candidate: rows.imagined_mistake(its_values) for candidate, its_values in values.items()}
    members: list[Candidate] = []
    weights, blend, loss = np.zeros(0), np.zeros(0), np.inf
    for _ in range(size + 1):  # one more, since a member can be pushed out
        others = [candidate for candidate in values if candidate not in members and affordable([*members, candidate])]
        if not others or len(members) == size or loss == 0:
            break
        shares = _TRIAL_SHARES if members else (1.0,)
        trials = [(candidate, share) for candidate in others for share in shares]
        doubt = weights @ [doubts[member] for member in members]
        losses = [
            rows.loss(mixed(blend, values[candidate], share) if members else values[candidate])
            + mixed(doubt, doubts[candidate], share)
            for candidate, share in trials
        ]
        newcomer, share = trials[np.argmin(losses)]
        stack = np.array([values[member] for member in (*members, newcomer)])
        stack_doubts = np.array([doubts[member] for member in (*members, newcomer)])
        fitted = _fit_weights(stack, stack_doubts, rows, np.append(weights * (1 - share), share))
        new_loss = rows.loss(np.tensordot(fitted, stack, axes=1)) + fitted @ stack_doubts
        if members and not new_loss < loss * (1 - _MIN_GAIN):
            break
        kept = fitted >= min(_MIN_WEIGHT, fitted.max())
        members = [member for member, keep in zip((*members, newcomer), kept, strict=True) if keep]
        weights = fitted[kept] * (fitted.sum() / fitted[kept].sum() if fitted.any() else 0)
        blend, loss = np.tensordot(weights, stack[kept], axes=1), new_loss
    return Choice(_rounded(members, weights, rows.classify)) if members else None


def mixed(blend: Any, values: Any, share: float) -> Any:
    return blend + share * (values - blend)


def _fit_weights(stack: np.ndarray, doubts: np.ndarray, rows: Rows, start: np.ndarray) -> np.ndarray:
    """Weights of at least zero. For regression they sum to one; for classes their sum is the calibration."""
    scale = rows.loss(np.tensordot(start, stack, axes=1)) + start @ doubts
    if not scale > 0:
        return start
    # With weights that sum to one, moving every member by the targets' mean changes only the rounding.
    centred = stack if rows.classify else stack - rows.targets.mean()

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        blend = np.tensordot(weights, centred, axes=1) + (0 if rows.classify else rows.targets.mean())
        gradient = np.tensordot(centred, rows.gradient(blend), axes=2) + doubts
        return (rows.loss(blend) + weights @ doubts) / scale, gradient / scale

    constraints = [] if rows.classify else [{"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like}]
    bounds = [(0, _MAX_WEIGHT)] * len(start)
    with np.errstate(all="ignore"):
        result = minimize(loss_and_gradient, start, jac=True, method="SLSQP", bounds=bounds, constraints=constraints)
    return result.x if result.fun <= 1 else start


def _rounded(members: list[Candidate], weights: np.ndarray, classify: bool) -> dict[Candidate, float]:
    """Heaviest first, and short enough to read in the export."""
    order = np.argsort(-weights, kind="stable")
    rounded = [round(float(weights[i]), 3) for i in order]
    if not classify:
        rounded[0] = round(1 - sum(rounded[1:]), 3)
    return {members[i]: weight for i, weight in zip(order, rounded, strict=True)}
