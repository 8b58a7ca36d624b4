"""Hold the user's own preprocessor or pipeline."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from autopipe.steps.base import FitByTransforming, Matrix, RowValues, Wrapper, fit_params, with_input_of
from autopipe.steps.frames import as_frame
from autopipe.steps.names import Names
from autopipe.steps.read_dates import ISO
from autopipe.steps.reading import CATEGORY, DATE, NUMBER, ReadSparse, reader_for

# How a preprocessor's output is read, by `dtype.kind`. It is not searched for any other kind of column.
_OUTPUT_KINDS = dict.fromkeys("biufm", NUMBER.name) | dict.fromkeys("OSU", CATEGORY.name) | {"M": DATE.name}


class Preprocessed(FitByTransforming):
    """Fit the user's transformer, and read its output as numbers, dates and categories by their types.

    Parameters
    ----------
    transformer : transformer
        The user's preprocessor.
    sparse : bool, default=False
        Whether to read the output as a sparse matrix instead.
    """

    def __init__(self, transformer: BaseEstimator, sparse: bool = False) -> None:
        self.transformer = transformer
        self.sparse = sparse

    def fit_transform(
        self, X: Matrix, y: ArrayLike | None = None, sample_weight: RowValues = None, groups: RowValues = None
    ) -> Matrix:
        self.transformer_ = clone(self.transformer)
        output = self.transformer_.fit_transform(X, y, **fit_params(self.transformer_, sample_weight, groups))
        output = self._unnamed(output)
        if self.sparse:
            self.reader_ = ReadSparse()
        else:
            dtypes = as_frame(output).dtypes
            kinds = {name: _OUTPUT_KINDS.get(dtype.kind, "ignore") for name, dtype in dtypes.items()}
            self.reader_ = reader_for(kinds, dict.fromkeys(kinds, ISO))
        return self.reader_.fit_transform(output)

    def transform(self, X: Matrix) -> Matrix:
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

    def _unnamed(self, output: Matrix) -> Matrix:
        if self.sparse:
            return output
        table = as_frame(output)
        return table.set_axis(pd.RangeIndex(table.shape[1]), axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = with_input_of(super().__sklearn_tags__(), self.transformer)
        tags.transformer_tags.preserves_dtype = []
        return tags


class OwnPipeline(Wrapper):
    """Mark a pipeline that does its own encoding, so that it gets the table and not a matrix.

    Parameters
    ----------
    estimator : Pipeline
        The user's pipeline.
    """
