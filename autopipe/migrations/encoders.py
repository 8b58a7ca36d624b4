"""Open the encoders of a model that 0.3.0 saved.

Each turns into today's class as it is unpickled. A fitted one keeps the arithmetic that its model was trained
on, as its only part, so it predicts as it did. Fitting it again, or exporting it, uses today's steps.
"""

from types import SimpleNamespace
from typing import NoReturn

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.feature_extraction.text import HashingVectorizer

from autopipe.steps.encode_dates import DateParts
from autopipe.steps.encode_text import TextEncoder
from autopipe.steps.names import Names
from autopipe.steps.table_encoder import Part, TableEncoder


class StoredTableEncoder(TableEncoder):
    """Turns into a `TableEncoder` as it is unpickled."""

    def __setstate__(self, state: dict[str, object]) -> None:
        encoder = TableEncoder()
        upgraded = vars(encoder) | {name: state[name] for name in encoder.get_params() if name in state}
        upgraded |= {"keep_missing": state["keep_gaps"], "flag_missing": state["flag_gaps"]}
        if "percentiles_" in state:
            fitted = FittedTableEncoder(**state)
            upgraded["n_features_in_"] = fitted.n_features_in_
            upgraded["parts_"] = [Part("table", fitted, list(range(fitted.n_features_in_)))]
        _become(self, TableEncoder, upgraded)


class StoredTextEncoder(TextEncoder):
    """Turns into a `TextEncoder` as it is unpickled."""

    def __setstate__(self, state: dict[str, object]) -> None:
        _become(self, FittedTextEncoder if "effects_" in state else TextEncoder, state)


def _become(instance: object, kind: type, state: dict[str, object]) -> None:
    instance.__class__ = kind
    vars(instance).update({name: value for name, value in state.items() if name != "_sklearn_version"})


class FittedTextEncoder(TextEncoder):
    """Encodes a text as 0.3.0 did: by its words alone, split by scikit-learn's default pattern."""

    def transform(self, X: pd.Series) -> np.ndarray:
        fitted = SimpleNamespace(**vars(self))
        counts = HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None).transform(X)
        words = fitted.tfidf_.transform(counts[:, fitted.words_])
        return np.hstack([self._predictions(words, self.effects_), self._topics([words])])


class FittedTableEncoder(SimpleNamespace):
    """Encodes all kinds of column in one step as 0.3.0 did, from the attributes that it stored."""

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        codes = {i: _codes(X.iloc[:, i].array, levels) for i, levels in self.levels_.items()}
        values = self._values(X, codes)
        is_missing = np.isnan(values)
        np.copyto(values, self.percentiles_[50], where=is_missing & ~(self.gappy_ & self.keep_gaps))
        flags = [is_missing[:, self.gappy_]] if self.flag_gaps and not self.keep_gaps else []
        return np.hstack([self._scaled(values), *flags, *self._splines(values), *self._categories(codes)])

    def get_feature_names_out(self, input_features: Names = None) -> NoReturn:
        raise ValueError("Version 0.3.0 saved no names for this model's features. Fit it again to get them.")

    def _values(self, X: pd.DataFrame, codes: dict[int, np.ndarray]) -> np.ndarray:
        blocks = [X.iloc[:, self.number_at_].to_numpy(dtype=float)]
        blocks += [means[codes[i]] for i, means in self.means_.items()]
        blocks += [DateParts().transform(X.iloc[:, i]) for i in self.date_at_]
        blocks += [encoder.transform(X.iloc[:, i]) for i, encoder in self.text_encoders_.items()]
        return np.hstack(blocks)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.numbers == "raw":
            return values
        if self.numbers != "normal":
            low, high = (0, 1) if self.numbers == "unit" else (-1e6, 1e6)
            return np.clip((values - self.centre_) / self.spread_, low, high)
        scores = np.empty_like(values)
        for i, percentiles in enumerate(self.percentiles_.T):
            points, first, ties = np.unique(percentiles, return_index=True, return_counts=True)
            scores[:, i] = np.interp(values[:, i], points, ndtri((first + ties / 2) / 101))
        return scores

    def _splines(self, values: np.ndarray) -> list[np.ndarray]:
        places = np.linspace(1, 99, self.knots + 2).astype(int)
        all_knots = map(np.unique, self.percentiles_[places].T) if self.knots else ()
        return [
            np.clip((values[:, [i]] - knots[:-1]) / np.diff(knots), 0, 1)
            for i, knots in enumerate(all_knots)
            if len(knots) > 2
        ]

    def _categories(self, codes: dict[int, np.ndarray]) -> list[np.ndarray]:
        blocks = []
        for i, levels in self.levels_.items():
            if self.categories == "codes":
                blocks.append(np.where(codes[i] < 0, len(levels) + 1, codes[i])[:, None])
            elif self.categories == "one_hot" or len(levels) <= 2:
                blocks.append(codes[i][:, None] == np.arange(1, min(len(levels), 32) + 1))
        return blocks


def _codes(column: pd.Categorical, levels: pd.Index) -> np.ndarray:
    """Code a missing value as 0, the levels from 1, and a new level as -1."""
    found = levels.get_indexer(column.categories)
    return np.append(np.where(found < 0, -1, found + 1), 0)[column.codes]
