"""A small multi-layer perceptron that predicts with a running average of its weights."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from autopipe.steps.base import checked_rows, target_columns
from autopipe.steps.sampling import random_rows
from autopipe.steps.stopping import Patience, stopping_split


class Network(BaseEstimator):
    """SiLU layers trained by AdamW for `rounds` of 16 batches. With `stop`, held-out rows may end it sooner."""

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        patience = Patience(8, self.deadline)
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_ = np.unique(y)
        Y = target_columns(y, is_classifier(self)).astype(np.float32)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / np.mean(sample_weight)
        weights = weights.astype(np.float32)[:, None]
        train, test = stopping_split(self, y, groups, self.ordered) if self.stop else (np.arange(len(y)), np.arange(0))
        test = test[random_rows(len(test), 2000)]
        self.sizes_ = [X.shape[1], *[self.width] * self.depth, Y.shape[1]]
        with threadpool_limits(1):  # training would magnify the different rounding of more threads
            for this_round, average in enumerate(self._train(X, Y, weights, train), 1):
                outputs = self._forward(X[test], self._layers(average))[0]
                losses = -Y[test] * log_softmax(outputs, axis=1) if is_classifier(self) else (outputs - Y[test]) ** 2
                ran_out = patience.ran_out(this_round, (weights[test] * losses).sum() if self.stop else -this_round)
                if patience.best_round == this_round:
                    self.weights_ = average.copy()
                if ran_out:
                    break
        self.rounds_, self.cut_short_ = patience.best_round, patience.cut_short
        return self

    def with_rounds(self, rounds: int, stop: bool) -> Self:
        return clone(self).set_params(rounds=rounds, stop=stop, deadline=None)

    def _train(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, train: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the averaged weights after each round. All layers are views of one vector, for speed."""
        rng = np.random.default_rng(self.random_state)
        size = sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.sizes_))
        values, average, gradient, momentum, energy = np.zeros((5, size), dtype=np.float32)
        layers, gradients, queue = self._layers(values), self._layers(gradient), train[:0]
        for matrix, _ in layers[:-1]:
            matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
        layers[0][1][:] = rng.uniform(-1, 1, self.width)
        kept = (rng.random((1024 + self.batch_size, self.width)) >= self.dropout) / np.float32(1 - self.dropout)
        for step in range(1, 16 * self.rounds + 1):
            queue = queue if len(queue) >= self.batch_size else np.append(queue, rng.permutation(train))
            rows, queue = queue[: self.batch_size], queue[self.batch_size :]
            masks = [kept[i : i + len(rows)] for i in rng.integers(1024, size=self.depth)] if self.dropout else None
            outputs, inputs, slopes = self._forward(X[rows], layers, masks)
            error = ((softmax(outputs, axis=1) if is_classifier(self) else outputs) - Y[rows]) * weights[rows]
            for i in reversed(range(len(layers))):
                np.matmul(inputs[i].T, error, out=gradients[i][0])
                error.sum(axis=0, out=gradients[i][1])
                error = np.dot(error, layers[i][0].T) * slopes[i - 1] if i else error
            momentum += 0.1 * (gradient - momentum)
            energy += max(0.01, 1 / step) * (gradient * gradient + 1e-12 - energy)
            values *= 1 - self.learning_rate * self.weight_decay
            values -= self.learning_rate * momentum / np.sqrt(energy)
            if step % 4 == 0:
                average += 28 / (step + 24) * (values - average)
            if step % 16 == 0:
                yield average

    def _layers(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        ends = np.cumsum([(n_in + 1) * n_out for n_in, n_out in pairwise(self.sizes_)])
        blocks = [part.reshape(-1, n) for part, n in zip(np.split(vector, ends[:-1]), self.sizes_[1:], strict=True)]
        return [(block[:-1], block[-1]) for block in blocks]

    def _forward(self, X: np.ndarray, layers: list, masks: Any = None) -> tuple[np.ndarray, list, list]:
        inputs, slopes = [X], []
        for i, (matrix, bias) in enumerate(layers[:-1]):
            sums = inputs[-1] @ matrix + bias
            gate = 0.5 + 0.5 * np.tanh(0.5 * sums)
            masked_gate = gate * masks[i] if masks else gate
            inputs.append(sums * masked_gate)
            slopes.append(masked_gate + inputs[-1] * (1 - gate))
        return inputs[-1] @ layers[-1][0] + layers[-1][1], inputs, slopes

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X, layers = validate_data(self, X, dtype=float, reset=False), self._layers(self.weights_.astype(float))
        return np.vstack([self._forward(X[batch], layers)[0] for batch in gen_batches(len(X), 256)])


class NetworkClassifier(ClassifierMixin, Network):
    """A network that minimizes log loss."""

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return self.classes_[outputs.argmax(axis=1)]


class NetworkRegressor(RegressorMixin, Network):
    """A network that minimizes squared error. It expects a standardized target."""

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)[:, 0]
