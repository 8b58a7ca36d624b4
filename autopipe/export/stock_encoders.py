"""Turn a `TableEncoder` into a `ColumnTransformer` of stock steps that gives the very same matrix."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder

from autopipe.records import Summary
from autopipe.steps import LevelCodes, LevelIndicators, NumberRange, ReadTable, TableEncoder
from autopipe.steps.base import fit_params
from autopipe.steps.encode_categories import MOST_INDICATORS
from autopipe.steps.encode_numbers import percentile_rows
from autopipe.steps.plain import Clip
from autopipe.steps.read_dates import read_dates
from autopipe.steps.read_strings import read_text


@dataclass(frozen=True)
class StockEncoders:
    """Translates the encoders behind one fitted reader. With `is_read`, the export keeps that reader."""

    reader: ReadTable
    summary: Summary
    is_read: bool

    def translate(self, encoder: TableEncoder, columns: Sequence[Hashable], for_trees: bool) -> BaseEstimator | None:
        """Give the stock form of an encoder of these columns, or None if it has none."""
        # Which pairs are tried depends on the rows, and a ColumnTransformer takes a name only if it is a string.
        if encoder.pairs or (self.is_read and not all(type(name) is str for name in columns)):
            return None
        parts = encoder.parts(self._example(columns))
        weights, groups = ([1] if had else None for had in (self.summary.weighted, self.summary.grouped))
        if any(fit_params(_steps_of(part.step)[0], weights, groups) for part in parts):
            return None  # it would need metadata routing to hand them on
        entries = []
        for name, step, positions in parts:
            names = [columns[i] for i in positions] if isinstance(positions, list) else columns[positions]
            steps = self._stock_steps(_steps_of(step), names, for_trees)
            chained = make_pipeline(*steps) if len(steps) > 1 else steps[0] if steps else "passthrough"
            entries.append((name, chained, names))
        return ColumnTransformer(entries)

    def _example(self, columns: Sequence[Hashable]) -> pd.DataFrame:
        """Make up a table with all that an encoder chooses its parts by: types, missing values and many levels."""
        n_rows = MOST_INDICATORS + 2
        table = {}
        for name in columns:
            values: object = np.zeros(n_rows) if name in self.reader.numbers else np.full(n_rows, "", dtype=object)
            if name in self.reader.categories:
                values = pd.Categorical(np.arange(n_rows) % self._n_levels(name))
            elif name in (self.reader.dates or ()):
                values = np.zeros(n_rows, "datetime64[us]")
            table[name] = pd.Series(values).mask((np.arange(n_rows) == n_rows - 1) & self._has_missing(name))
        return pd.DataFrame(table)

    def _stock_steps(self, steps: list[BaseEstimator], names: Hashable | list, for_trees: bool) -> list[BaseEstimator]:
        first, *rest = (step.set_params(copy=True) if "copy" in step.get_params(False) else step for step in steps)
        if not isinstance(names, list):
            return [*self._reading(names), first, *rest]
        if isinstance(first, NumberRange):
            return [*self._number_steps(first, names, for_trees and not rest), *rest]
        levels = [self.reader.levels_.get(name) for name in names]
        if isinstance(first, LevelIndicators) and max(map(self._n_levels, names)) <= MOST_INDICATORS:
            first = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        elif isinstance(first, LevelCodes) and all(each and each.stand_ins for each in levels):
            first = OrdinalEncoder(encoded_missing_value=-1)  # the guard replaces new levels
            if self.is_read:  # whose guard also makes a prediction with them, and discards it
                first.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
            first.min_frequency = 2 if any(each and each.n_singletons for each in levels) else None
        return [first, *rest]

    def _number_steps(self, step: NumberRange, names: list[Hashable], for_trees: bool) -> list[BaseEstimator]:
        stays_missing = {step.keep_missing and self._has_missing(name) for name in names}
        are_doubles = self.is_read or all(self.reader.plain_[name] == "as is" for name in names)
        is_exact_median = self.summary.rows <= percentile_rows(len(names))
        if step.trends or len(stays_missing) > 1 or not are_doubles or not is_exact_median:
            return [step]
        imputer = [] if True in stays_missing else [SimpleImputer(strategy="median")]
        if for_trees:  # a tree levels off by itself
            return imputer
        return [*imputer, Clip()] if imputer else [step]

    def _reading(self, name: Hashable) -> list[BaseEstimator]:
        """Give the step that reads a column of dates or text, if it needs one."""
        spelling = self.reader.spelling(name)
        if self.is_read or name in self.reader.plain_:
            return []
        if name in self.reader.texts:
            return [FunctionTransformer(read_text, kw_args=dict(spelling) or None)]
        return [FunctionTransformer(read_dates, kw_args={"date_format": (self.reader.dates or {})[name], **spelling})]

    def _n_levels(self, name: Hashable) -> int:
        return max(1, len(self.reader.levels_[name].known - {""}))

    def _has_missing(self, name: Hashable) -> bool:
        if name in self.reader.categories:
            return "" in self.reader.levels_[name].known
        return name not in self.reader.texts and self.reader.unknown_shares_[name] > 0


def _steps_of(step: BaseEstimator) -> list[BaseEstimator]:
    return [inner for _, inner in step.steps] if isinstance(step, Pipeline) else [step]
