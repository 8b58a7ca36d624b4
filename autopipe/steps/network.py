"""A small multi-layer perceptron that predicts with a running average of its weights."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from autopipe.steps.base import Matrix, RowValues, checked_rows, target_columns
from autopipe.steps.sampling import random_rows
from autopipe.steps.stopping import Patience, stopping_split

Layer = tuple[np.ndarray, np.ndarray]  # its matrix and its bias


class Network(BaseEstimator):
    """Train a multi-layer perceptron of SiLU units by AdamW.

    Parameters
    ----------
    width, depth : int, default=128, 2
        The units in a hidden layer, and the number of hidden layers.
    learning_rate, weight_decay : float, default=0.003, 0.05
        AdamW's settings.
    dropout : float, default=0.0
        The share of hidden units left out of each training step.
    batch_size, rounds : int, default=64, 2000
        The rows in a batch, and the most rounds to train. A round is 16 batches.
    stop : bool, default=True
        Whether to hold out rows, and stop when their loss stops falling.
    deadline : float, default=None
        The `time.monotonic()` at which to stop.
    ordered : bool, default=False
        Whether the rows are in time order, so that the latest are held out.
    random_state : int, default=None
        Seeds the first weights, the batches and the dropout.
    quantile : float, default=None
        The quantile that a regressor predicts, by the pinball loss. None is the mean, by squared error.
    """

    quantile: float | None = None  # for one that was stored without it

    def __init__(
        self,
        width: int = 128,
        depth: int = 2,
        learning_rate: float = 0.003,
        weight_decay: float = 0.05,
        dropout: float = 0.0,
        batch_size: int = 64,
        rounds: int = 2000,
        stop: bool = True,
        deadline: float | None = None,
        ordered: bool = False,
        random_state: int | None = None,
        quantile: float | None = None,
    ) -> None:
        self.width = width
        self.depth = depth
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.batch_size = batch_size
        self.rounds = rounds
        self.stop = stop
        self.deadline = deadline
        self.ordered = ordered
        self.random_state = random_state
        self.quantile = quantile

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_ = np.unique(y)
        Y = target_columns(y, is_classifier(self)).astype(np.float32)
        weights = np.ones(len(Y)) if sample_weight is None else sample_weight / np.mean(sample_weight)
        weights = weights.astype(np.float32)[:, None]
        self.sizes_ = [X.shape[1], *[self.width] * self.depth, Y.shape[1]]
        with threadpool_limits(1):  # training would magnify the different rounding of more threads
            if self.stop or self.deadline is not None:
                self._train_and_stop(X, y, Y, weights, groups)
            else:
                *_, self.weights_ = self._train(X, Y, weights, np.arange(len(Y)))
                self.rounds_, self.cut_short_ = self.rounds, False
        return self

    def _train_and_stop(
        self, X: np.ndarray, y: ArrayLike, Y: np.ndarray, weights: np.ndarray, groups: RowValues
    ) -> None:
        """Train until the held-out loss stops falling, or the time is up, and keep the best round."""
        patience = Patience(8, self.deadline)
        if self.stop:
            train, test = stopping_split(self, np.asarray(y), groups, self.ordered)
        else:
            train, test = np.arange(len(Y)), np.arange(0)
        test = test[random_rows(len(test), 2000)]
        for this_round, average in enumerate(self._train(X, Y, weights, train), 1):
            # With no held-out rows, each round counts as better than the last.
            loss = self._loss(average, X[test], Y[test], weights[test]) if self.stop else -this_round
            ran_out = patience.ran_out(this_round, loss)
            if patience.best_round == this_round:
                self.weights_ = average.copy()
            if ran_out:
                break
        self.rounds_, self.cut_short_ = patience.best_round, patience.cut_short

    def with_rounds(self, rounds: int, stop: bool) -> Self:
        """Give an unfitted copy that trains for `rounds`, or with `stop` for at most that many."""
        return clone(self).set_params(rounds=rounds, stop=stop, deadline=None)

    def _loss(self, parameters: np.ndarray, X: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> float:
        outputs = self._forward(X, self._layers(parameters))[0]
        if is_classifier(self):
            losses = -Y * log_softmax(outputs, axis=1)
        else:
            losses = self._loss_gradient(outputs, Y) * (outputs - Y)
        return (weights * losses).sum()

    def _loss_gradient(self, outputs: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """Give the gradient of each row's loss by its outputs, up to a constant factor."""
        if is_classifier(self):
            return softmax(outputs, axis=1) - Y
        return outputs - Y if self.quantile is None else (outputs > Y) - np.float32(self.quantile)

    def _train(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, train: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the running average of the parameters after each round."""
        rng = np.random.default_rng(self.random_state)
        size = sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.sizes_))
        parameters, average, gradient, first_moment, second_moment = np.zeros((5, size), dtype=np.float32)
        layers, gradients = self._layers(parameters), self._layers(gradient)
        for matrix, _ in layers[:-1]:
            matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
        layers[0][1][:] = rng.uniform(-1, 1, self.width)
        # Dropout masks are slices of one table, which is faster than drawing each.
        kept = (rng.random((1024 + self.batch_size, self.width)) >= self.dropout) / np.float32(1 - self.dropout)
        queue = train[:0]
        for step in range(1, 16 * self.rounds + 1):
            if len(queue) < self.batch_size:
                queue = np.append(queue, rng.permutation(train))
            rows, queue = queue[: self.batch_size], queue[self.batch_size :]
            masks = [kept[i : i + len(rows)] for i in rng.integers(1024, size=self.depth)] if self.dropout else None
            outputs, inputs, slopes = self._forward(X[rows], layers, masks)
            error = self._loss_gradient(outputs, Y[rows]) * weights[rows]
            for i in reversed(range(len(layers))):
                np.matmul(inputs[i].T, error, out=gradients[i][0])
                error.sum(axis=0, out=gradients[i][1])
                if i > 0:
                    error = np.dot(error, layers[i][0].T) * slopes[i - 1]
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += max(0.01, 1 / step) * (gradient * gradient + 1e-12 - second_moment)
            parameters *= 1 - self.learning_rate * self.weight_decay
            parameters -= self.learning_rate * first_moment / np.sqrt(second_moment)
            if step % 4 == 0:
                average += 28 / (step + 24) * (parameters - average)
            if step % 16 == 0:
                yield average

    def _layers(self, vector: np.ndarray) -> list[Layer]:
        """View one vector as the layers, so that the optimizer updates them all in a single operation."""
        ends = np.cumsum([(n_in + 1) * n_out for n_in, n_out in pairwise(self.sizes_)])
        blocks = [part.reshape(-1, n) for part, n in zip(np.split(vector, ends[:-1]), self.sizes_[1:], strict=True)]
        return [(block[:-1], block[-1]) for block in blocks]

    def _forward(
        self, X: np.ndarray, layers: list[Layer], masks: list[np.ndarray] | None = None
    ) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """Compute the last layer's outputs, each layer's inputs, and the slope of each hidden activation."""
        inputs, slopes = [X], []
        for i, (matrix, bias) in enumerate(layers[:-1]):
            sums = inputs[-1] @ matrix + bias
            gate = 0.5 + 0.5 * np.tanh(0.5 * sums)  # the sigmoid
            masked_gate = gate * masks[i] if masks else gate
            inputs.append(sums * masked_gate)
            slopes.append(masked_gate + inputs[-1] * (1 - gate))
        matrix, bias = layers[-1]
        return inputs[-1] @ matrix + bias, inputs, slopes

    def _outputs(self, X: Matrix) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        layers = self._layers(self.weights_.astype(float))
        return np.vstack([self._forward(X[batch], layers)[0] for batch in gen_batches(len(X), 256)])


class NetworkClassifier(ClassifierMixin, Network):
    """Classify with a network that minimizes log loss. See `Network` for the parameters."""

    def predict_proba(self, X: Matrix) -> np.ndarray:
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: Matrix) -> np.ndarray:
        outputs = self._outputs(X)
        return self.classes_[outputs.argmax(axis=1)]


class NetworkRegressor(RegressorMixin, Network):
    """Predict a standardized target or a quantile of it. See `Network` for the parameters."""

    def predict(self, X: Matrix) -> np.ndarray:
        return self._outputs(X)[:, 0]
