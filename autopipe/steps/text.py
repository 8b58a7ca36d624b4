"""Turn a column of text into a few numbers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from autopipe.steps.base import fit_rows, main_target_columns
from autopipe.steps.sampling import random_rows
from autopipe.steps.splitting import inner_splits


class TextEncoder(TransformerMixin, BaseEstimator):
    """Give a text's topics, and what ridge models of its words say of the target.

    The training rows get those answers out of fold.
    """

    def __init__(self, n_topics: int = 16, classify: bool = False, ordered: bool = False) -> None:
        self.n_topics = n_topics
        self.classify = classify
        self.ordered = ordered

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> np.ndarray:
        counts = self._counts(X)
        texts_with = np.bincount(counts.indices, minlength=counts.shape[1])
        self.words_ = np.argsort(-texts_with, kind="stable")[: max(2, (texts_with > 1).sum())].copy()
        self.tfidf_ = TfidfTransformer(sublinear_tf=True)
        words = self.tfidf_.fit_transform(counts[:, self.words_])
        common = words[random_rows(len(y), 4000)][:, :4000]
        self.topics_ = randomized_svd(common, self.n_topics, n_iter=3, random_state=0)[2].T

        Y = main_target_columns(y, self.classify, most=40)
        # Clear texts want a light penalty and noisy ones a heavy one, so the model downstream gets both.
        penalties = [1.0, 8.0] if Y.shape[1] <= 10 else [2.0]
        Y, alpha = np.tile(Y, len(penalties)), np.repeat(penalties, Y.shape[1])
        weights = None if sample_weight is None else np.maximum(sample_weight / np.mean(sample_weight), 1e-9)

        def effects(rows: Any) -> np.ndarray:
            ridge = fit_rows(Ridge(alpha, solver="lsqr", tol=0.003), words, Y, weights, rows=rows)
            return ridge.coef_.reshape(Y.shape[1], -1).T

        self.effects_ = effects(None)
        self.centre_, answers = np.ravel(words.mean(axis=0)), np.zeros(Y.shape)
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            answers[test] = self._answers(words[test], effects(train))
        return np.hstack([answers, words[:, : len(self.topics_)] @ self.topics_])

    def transform(self, X: Any) -> np.ndarray:
        words = self.tfidf_.transform(self._counts(X)[:, self.words_])
        return np.hstack([self._answers(words, self.effects_), words[:, : len(self.topics_)] @ self.topics_])

    def _answers(self, words: Any, effects: np.ndarray) -> np.ndarray:
        return words @ effects - self.centre_ @ effects

    def _counts(self, X: Any) -> Any:
        return HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None).transform(X)
