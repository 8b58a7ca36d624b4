"""Hold the user's own preprocessor or pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import Wrapper, fit_params, fit_rows, with_input_of
from autopipe.steps.frames import as_frame
from autopipe.steps.names import Names
from autopipe.steps.reading import ReadSparse, ReadTable


class Preprocessed(TransformerMixin, BaseEstimator):
    """Fit `transformer`, and read what it gives: as a sparse matrix, or as numbers, dates and categories by type."""

    def __init__(self, transformer: Any, sparse: bool = False) -> None:
        self.transformer = transformer
        self.sparse = sparse

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Any:
        self.transformer_ = clone(self.transformer)
        output = self.transformer_.fit_transform(X, y, **fit_params(self.transformer_, sample_weight, groups))
        output = self._unnamed(output)
        if self.sparse:
            self.reader_ = ReadSparse()
        else:
            kinds = [dtype.kind for dtype in output.dtypes]
            numbers, dates, others = ([i for i, k in enumerate(kinds) if k in some] for some in ("biufm", "M", "OSU"))
            self.reader_ = ReadTable(numbers, others, dict.fromkeys(dates, "ISO8601"))
        return self.reader_.fit_transform(output)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.reader_.transform(self._unnamed(self.transformer_.transform(X)))

    def get_feature_names_out(self, input_features: Names = None) -> np.ndarray:
        try:
            names = self.transformer_.get_feature_names_out()
        except AttributeError:  # it does not name them
            names = [f"preprocessed {i}" for i in range(self.reader_.n_features_in_)]
        return self.reader_.get_feature_names_out(names)

    @property
    def n_features_in_(self) -> int:
        return self.transformer_.n_features_in_

    def _unnamed(self, output: Any) -> Any:
        if self.sparse:
            return output
        table = as_frame(output)
        return table.set_axis(pd.RangeIndex(table.shape[1]), axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = with_input_of(super().__sklearn_tags__(), self.transformer)
        tags.transformer_tags.preserves_dtype = []
        return tags


class OwnPipeline(Wrapper):
    """A pipeline that does its own encoding, so it gets the table and not a matrix."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.estimator_ = fit_rows(clone(self.estimator), X, y, sample_weight, groups)
        return self
