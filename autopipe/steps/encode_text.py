"""Turn a column of strings into a few numbers, by their words and their letters."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from autopipe.steps.base import RowValues, fit_rows, main_target_columns
from autopipe.steps.cells import MISSING_MARKERS
from autopipe.steps.names import Names, as_names, input_names
from autopipe.steps.sampling import random_rows
from autopipe.steps.splitting import inner_splits

_HASH_BITS = 18
# One Chinese or Japanese sign or one emoji; or two or more letters, with the vowel marks that \w leaves out.
_WORD = r"[\u3040-\u9fff\U0001f300-\U0001faff]|[\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff]{2,}"
_LONGEST_NGRAM = 4
_MOST_LETTERS = 1000  # of one text
_MOST_NGRAMS = 50_000
_SHORT_TEXT = 40  # letters
_LONG_WORD = 12


class TextEncoder(TransformerMixin, BaseEstimator):
    """Encode a text as ridge models' predictions of the target, and as its topics.

    Prose is read by its words. Names, codes, URLs, tags and scripts without spaces are also read by their
    letter n-grams. The training rows get the ridge models' predictions out of fold.

    Parameters
    ----------
    n_topics : int, default=16
        The number of singular vectors of the TF-IDF matrix to add.
    classify : bool, default=False
        Whether the target holds class labels.
    ordered : bool, default=False
        Whether the rows are in time order, so that the latest are held out.
    """

    def __init__(self, n_topics: int = 16, classify: bool = False, ordered: bool = False) -> None:
        self.n_topics = n_topics
        self.classify = classify
        self.ordered = ordered

    def fit(self, X: Iterable[str], y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self, X: Iterable[str], y: ArrayLike, sample_weight: RowValues = None, groups: RowValues = None
    ) -> np.ndarray:
        blocks = self.fit_terms(X)
        common = blocks[-1][random_rows(blocks[-1].shape[0], 4000)][:, :4000]
        self.topics_ = randomized_svd(common, self.n_topics, n_iter=3, random_state=0)[2].T
        predictions = self._fit_ridge(sparse.hstack(blocks, format="csr"), y, sample_weight, groups)
        return np.hstack([predictions, self._topics(blocks)])

    def fit_terms(self, X: Iterable[str]) -> list[sparse.csr_matrix]:
        """Choose the words, and perhaps the letter n-grams, and give a TF-IDF matrix of each."""
        codes, texts = _distinct_strings(X)
        self.n_features_in_ = 1
        self.by_letters_ = _needs_letters([texts[i] for i in random_rows(len(texts), 1000)])
        counts = self._counts(codes, texts)
        self.terms_ = [_repeated_terms(block, most) for block, most in zip(counts, (None, _MOST_NGRAMS), strict=False)]
        kept = (block[:, terms] for block, terms in zip(counts, self.terms_, strict=True))
        self.tfidf_ = [TfidfTransformer(sublinear_tf=True).fit(block) for block in kept]
        return self._weighted(counts)

    def terms(self, X: Iterable[str]) -> list[sparse.csr_matrix]:
        """Give those TF-IDF matrices for other texts."""
        return self._weighted(self._counts(*_distinct_strings(X)))

    def transform(self, X: Iterable[str]) -> np.ndarray:
        blocks = self.terms(X)
        return np.hstack([self._predictions(sparse.hstack(blocks, format="csr"), self.effects_), self._topics(blocks)])

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        [name] = input_names(self, input_features)
        scores = [f"{name} text score {i}" for i in range(self.effects_.shape[1])]
        return as_names([*scores, *(f"{name} topic {i}" for i in range(self.topics_.shape[1]))])

    def _counts(self, codes: np.ndarray, texts: list[str]) -> list[sparse.csr_matrix]:
        """Count each row's words, and perhaps its letter n-grams."""
        words = HashingVectorizer(token_pattern=_WORD, n_features=2**_HASH_BITS, alternate_sign=False, norm=None)
        counts = [words.transform(texts)]
        if self.by_letters_:
            counts.append(sparse.vstack([_ngram_counts(texts[batch]) for batch in gen_batches(len(texts), 2000)]))
        return [block[codes] for block in counts]

    def _weighted(self, counts: list[sparse.csr_matrix]) -> list[sparse.csr_matrix]:
        """Apply TF-IDF to words and letters apart, or the many n-grams would drown the words."""
        parts = zip(counts, self.terms_, self.tfidf_, strict=True)
        return [tfidf.transform(block[:, terms]) for block, terms, tfidf in parts]

    def _fit_ridge(
        self, terms: sparse.csr_matrix, y: ArrayLike, sample_weight: RowValues, groups: RowValues
    ) -> np.ndarray:
        """Fit the ridge models, and give their out-of-fold predictions."""
        Y = main_target_columns(y, self.classify, most=40)
        # Clear texts want a light penalty and noisy ones a heavy one, so the model downstream gets both.
        penalties = [1.0, 8.0] if Y.shape[1] <= 10 else [2.0]
        Y, alpha = np.tile(Y, len(penalties)), np.repeat(penalties, Y.shape[1])
        weights = None
        if sample_weight is not None:
            weights = np.maximum(sample_weight / np.asarray(sample_weight).mean(), 1e-9)

        def effects(rows: np.ndarray | None) -> np.ndarray:
            ridge = fit_rows(Ridge(alpha, solver="lsqr", tol=0.003), terms, Y, weights, rows=rows)
            return ridge.coef_.reshape(Y.shape[1], -1).T

        self.effects_ = effects(None)
        self.centre_ = np.ravel(terms.mean(axis=0))
        out_of_fold = np.zeros(Y.shape)
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            out_of_fold[test] = self._predictions(terms[test], effects(train))
        return out_of_fold

    def _predictions(self, terms: sparse.csr_matrix, effects: np.ndarray) -> np.ndarray:
        return terms @ effects - self.centre_ @ effects

    def _topics(self, blocks: list[sparse.csr_matrix]) -> np.ndarray:
        return blocks[-1][:, : len(self.topics_)] @ self.topics_


def _distinct_strings(X: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    codes, cells = pd.factorize(np.asarray(X, dtype=object))
    return codes, [*("" if cell in MISSING_MARKERS else str(cell) for cell in cells), ""]


def _needs_letters(texts: list[str]) -> bool:
    """Tell whether the texts are too short, or have too few spaces, to be read by words alone."""
    n_letters, n_words = sum(map(len, texts)), sum(len(text.split()) for text in texts)
    return n_letters <= _SHORT_TEXT * len(texts) or n_letters > _LONG_WORD * n_words


def _repeated_terms(counts: sparse.csr_matrix, most: int | None) -> np.ndarray:
    """List the terms that occur in more than one row, the commonest first; at least two columns."""
    n_rows = np.bincount(counts.indices, minlength=counts.shape[1])
    repeated = np.flatnonzero(n_rows > 1)
    if len(repeated) < 2:
        repeated = np.union1d(repeated, [0, 1])
    return repeated[np.argsort(-n_rows[repeated], kind="stable")][:most]


def _ngram_counts(texts: list[str]) -> sparse.csr_matrix:
    """Hash all texts' n-grams at once. scikit-learn's analyzer takes one Python call for each."""
    padded = [f"\x02{text[:_MOST_LETTERS].lower()}\x03" for text in texts]  # the marks tell a prefix from a suffix
    letters = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), "<u4")
    owners = np.repeat(np.arange(len(texts)), list(map(len, padded)))
    hashes = np.zeros(len(letters), np.uint64)
    rows, columns = [], []
    for shift in range(min(_LONGEST_NGRAM, len(letters))):
        hashes = (hashes[: len(letters) - shift] + letters[shift:]) * np.uint64(0x9E3779B97F4A7C15)
        is_whole = owners[: len(hashes)] == owners[shift:]
        rows.append(owners[shift:][is_whole])
        columns.append(hashes[is_whole] >> np.uint64(64 - _HASH_BITS))
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_matrix((np.ones(len(places[0])), places), shape=(len(texts), 2**_HASH_BITS))
