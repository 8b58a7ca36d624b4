"""Check a refitted member against its own out-of-fold predictions.

The refit has trained on the rows that it is checked on, so it should do better there. If it does
clearly worse, something went wrong in it, and the search's score does not describe it.
"""

import numpy as np

from autopipe.data.problem import Problem
from autopipe.engine.candidate import Candidate
from autopipe.engine.validation import Validation

_WORSE = 1.5  # times the out-of-fold loss
_STANDARD_ERRORS = 2.5
_NEGLIGIBLE = 0.005  # of the baseline's loss


class RefitCheck:
    """Its methods take a refit's predictions for the problem's `checked_rows`."""

    def __init__(self, problem: Problem) -> None:
        self._places, rows = problem.checked_rows
        self._validation = Validation([problem.y_true_and_weights(rows)], 1, problem.task.loss)
        self._baseline_loss = self.loss(problem.baseline_predictions(problem.search_rows, rows))

    def loss(self, predictions: np.ndarray) -> float:
        return self._validation.rows().mean_loss(self._validation.values([predictions]))

    def fault(self, member: Candidate, predictions: np.ndarray) -> str | None:
        """Say what is wrong with the refit, if anything is."""
        out_of_fold = np.concatenate(member.predictions)[self._places]
        loss, expected = self.loss(predictions), self.loss(out_of_fold)
        if loss <= _WORSE * expected + _NEGLIGIBLE * self._baseline_loss:
            return None
        values = self._validation.values
        if self._validation.rows().errors_behind(values([predictions]), values([out_of_fold])) <= _STANDARD_ERRORS:
            return None
        return f"Its loss on its own training rows is {loss:.3g}, against {expected:.3g} out of fold."
