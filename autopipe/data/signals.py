"""Find the strings whose letters tell something of the target, and the integers that are codes.

Both tests are strict, so that they add nothing to a clean table, and look only at rows that the search may see.
"""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from autopipe.steps import TextEncoder
from autopipe.steps.base import main_target_columns
from autopipe.steps.encode_categories import MOST_INDICATORS
from autopipe.steps.sampling import random_rows

_MOST_ROWS, _MOST_CELLS = 50_000, 5_000_000
_MOST_STRINGS, _STRINGS_IN_ALL = 3000, 12_000
_MOST_COVARIATES = 100
_MOST_INTEGER_COLUMNS = 500  # a wider table of integers holds counts or pixels
_ROWS_PER_LEVEL = 20  # with more, a level's own rows say all that its letters could
_SHUFFLES = 50
_LETTERS_Z, _CODES_Z = 6.0, 5.0  # in standard errors
_FEWEST_CODES = 6
_ROUGH = 0.6  # codes have 1, and a smooth effect nearly 0


class Signals:
    """Tests columns against what the numbers leave unexplained of the target, which makes weak effects show."""

    def __init__(self, table: pd.DataFrame, targets: np.ndarray, classify: bool, rows: np.ndarray) -> None:
        self.n_rows = len(rows)
        sample_size = int(np.clip(_MOST_CELLS // (table.shape[1] + 1), 1000, _MOST_ROWS))
        self.rows = rows[random_rows(len(rows), sample_size)]
        self.table = table.iloc[self.rows]
        self.Y = main_target_columns(targets[self.rows], classify)

    def telling_letters(self, columns: dict[Hashable, pd.Series]) -> list[Hashable]:
        """Of these columns, on `self.rows`, list those whose letters predict the target of strings not yet seen."""
        size = int(np.clip(_STRINGS_IN_ALL // max(1, len(columns)), 200, _MOST_STRINGS))
        return [name for name, column in columns.items() if self._letters_tell(column, size)]

    def sparse_categories(self) -> dict[Hashable, pd.Series]:
        """Give the categories that have many levels, with few rows to each."""
        fewest = max(MOST_INDICATORS, min(self.n_rows / _ROWS_PER_LEVEL, len(self.rows) / 2))
        categories = self.table.select_dtypes("category")
        return {name: column for name, column in categories.items() if column.nunique() > fewest}

    def integer_codes(self) -> list[Hashable]:
        """List the whole numbers whose neighbouring values differ in the target as much as distant ones do."""
        values = self._numbers.to_numpy()
        with np.errstate(invalid="ignore"):
            is_whole = ~(values[:200] % 1 > 0).any(axis=0)
        if is_whole.sum() > _MOST_INTEGER_COLUMNS:
            return []
        return [self._numbers.columns[i] for i in np.flatnonzero(is_whole) if self._is_code(values[:, i], int(i))]

    @cached_property
    def _numbers(self) -> pd.DataFrame:
        return self.table.loc[:, (self.table.dtypes == np.float64).to_numpy()]

    @cached_property
    def _linear_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the standardized numbers and their slopes, or none if there are so many that they would fit noise."""
        numbers = self._numbers
        if numbers.shape[1] > min(_MOST_COVARIATES, len(numbers) / 10):
            numbers = numbers.iloc[:, :0]
        X = np.nan_to_num(((numbers - numbers.mean()) / numbers.std()).to_numpy(dtype=float), posinf=0, neginf=0)
        return X, np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ self.Y)

    @cached_property
    def _residuals(self) -> np.ndarray:
        X, slopes = self._linear_fit
        return self.Y - self.Y.mean(axis=0) - X @ slopes

    def _letters_tell(self, column: pd.Series, size: int) -> bool:
        codes, texts = pd.factorize(column.to_numpy(dtype=object), use_na_sentinel=False)
        counts, means = _level_means(codes, self._residuals)
        if len(texts) <= MOST_INDICATORS:  # what a serial number's prefixes leave
            chi_square = (counts[:, None] * means**2).sum() / self._residuals.var(axis=0).sum()
            freedom = len(texts) - 1
            return freedom > 0 and chi_square > freedom + _CODES_Z * np.sqrt(2 * freedom)
        # One row for each distinct string, or a repeated one would predict itself.
        chosen = random_rows(len(texts), size)
        return _are_alike_in_target(texts[chosen], means[chosen])

    def _is_code(self, values: np.ndarray, position: int) -> bool:
        is_known = ~np.isnan(values)
        levels, codes = np.unique(values[is_known], return_inverse=True)
        if not _FEWEST_CODES <= len(levels) <= len(codes) / 3 or (levels % 1).any():
            return False
        residuals = self._residuals[is_known]
        # Its own straight line goes back in, since without it a steady rise would look rough.
        X, slopes = self._linear_fit
        own_line = np.outer(X[is_known, position], slopes[position]) if slopes.size else 0
        return _is_rough(codes, residuals + own_line)


def _level_means(codes: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each level's number of rows, and its mean of each column of `Y`."""
    counts = np.bincount(codes)
    return counts, np.column_stack([np.bincount(codes, column) for column in Y.T]) / counts[:, None]


def _are_alike_in_target(texts: np.ndarray, Y: np.ndarray) -> bool:
    """Tell whether strings that share letters have targets more alike than they have after shuffling."""
    terms = sparse.hstack(TextEncoder().fit_terms(texts), format="csr")
    own_products = np.ravel(terms.power(2).sum(axis=1))
    Y = Y - Y.mean(axis=0)

    def likeness(targets: np.ndarray) -> float:
        """Sum, over pairs of different strings, their letters' product times their targets'."""
        return ((terms.T @ targets) ** 2).sum() - own_products @ (targets**2).sum(axis=1)

    rng = np.random.default_rng(0)
    by_chance = [likeness(Y[rng.permutation(len(Y))]) for _ in range(_SHUFFLES)]
    return likeness(Y) > np.mean(by_chance) + _LETTERS_Z * np.std(by_chance) + 1e-9


def _is_rough(codes: np.ndarray, Y: np.ndarray) -> bool:
    """Tell whether the means of neighbouring levels go up and down beyond noise, as far as any two differ."""
    counts, means = _level_means(codes, Y)
    noise = ((Y - means[codes]) ** 2).sum() / (len(Y) - len(counts)) + 1e-12
    counts, means = counts[counts >= 3], means[counts >= 3]
    if len(counts) < _FEWEST_CODES:
        return False

    def excess(first: np.ndarray, second: np.ndarray) -> float:
        """Measure how much more two levels' means differ than noise would have them."""
        squares = ((means[first] - means[second]) ** 2).sum(axis=-1) / (1 / counts[first] + 1 / counts[second])
        return float(squares.mean() / noise - 1)

    places = np.arange(len(counts))
    others = (places[:, None] + np.unique(np.linspace(1, len(counts) - 1, 20).astype(int))) % len(counts)
    neighbours, any_two = excess(places[1:], places[:-1]), excess(places[:, None], others)
    if neighbours < _CODES_Z * np.sqrt(3 / len(counts)) or neighbours < _ROUGH * any_two:
        return False
    # Trees and splines can follow a few levels by themselves, so a further feature must be worth more there.
    least_share = 0.02 if len(counts) > MOST_INDICATORS else 0.1
    if neighbours * noise * len(counts) < least_share * (Y**2).sum():
        return False
    # Among few levels, one step or one hump is enough to pass that. Codes turn again and again.
    steps = np.diff(means, axis=0) / np.sqrt(noise * (1 / counts[1:] + 1 / counts[:-1]))[:, None]
    clear_steps = steps[(steps**2).sum(axis=1) > 6]
    turns = ((clear_steps[1:] * clear_steps[:-1]).sum(axis=1) < 0).sum()
    return turns >= min(max(3, len(counts) / 3), 10)
