"""Convert the masks, selectors, scalers and other transformers of a matrix."""

from math import factorial

import numpy as np
from sklearn import feature_selection, preprocessing
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.impute import MissingIndicator

from autopipe.export.onnx.converters import Features, as_matrix, require, transforms
from autopipe.export.onnx.functions import Intervals, clip, fill_nan, is_nan, same_for_each_row, sqrt
from autopipe.export.onnx.tensors import Tensor, hstack, node, where
from autopipe.steps import ArithmeticFeatures, ColumnMask, FeatureSetSelector, ImportanceWeights, KernelMetric

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


@transforms(ColumnMask, FeatureSetSelector)
def column_mask(step: ColumnMask, X: Features) -> Features:
    return X.columns(np.asarray(step.kept())) if isinstance(X, Tensor) else X.only(step.kept())


@transforms(ImportanceWeights)
def importance_weights(step: ImportanceWeights, X: Tensor) -> Tensor:
    return X.columns(step.columns_) * step.weights_


@transforms(KernelMetric)
def kernel_metric(step: KernelMetric, X: Tensor) -> Tensor:
    return X @ step.map_ if step.map_.ndim == 2 else X * step.map_


@transforms(ArithmeticFeatures)
def arithmetic_features(step: ArithmeticFeatures, X: Tensor) -> Tensor:
    if not step.formulas_:
        return X
    # One node for each sign, and then back to the formulas' order.
    left, signs, right = map(np.array, zip(*step.formulas_, strict=True))
    by_sign = [node(_OPERATORS[s], X.columns(left[signs == s]), X.columns(right[signs == s])) for s in np.unique(signs)]
    values = hstack(by_sign).columns(np.argsort(np.argsort(signs, kind="stable")))
    standardized = clip((values - step.centre_) / step.spread_, -20, 20)
    return hstack([X, where(abs(values) < 3e38, standardized, 0)])


@transforms(
    feature_selection.RFE,
    feature_selection.SelectFromModel,
    feature_selection.SelectFwe,
    feature_selection.SelectKBest,
    feature_selection.SelectPercentile,
    feature_selection.VarianceThreshold,
)
def selector(step: feature_selection.SelectorMixin, X: Tensor) -> Tensor:
    return X.columns(step.get_support(indices=True))


@transforms(MissingIndicator)
def missing_indicator(step: MissingIndicator, X: Features) -> Tensor:
    return is_nan(as_matrix(X).columns(step.features_)).astype(float)


@transforms(preprocessing.StandardScaler)
def standard_scaler(step: preprocessing.StandardScaler, X: Tensor) -> Tensor:
    centred = X - step.mean_ if step.with_mean else X
    return centred / step.scale_ if step.with_std else centred


@transforms(preprocessing.RobustScaler)
def robust_scaler(step: preprocessing.RobustScaler, X: Tensor) -> Tensor:
    centred = X - step.center_ if step.with_centering else X
    return centred / step.scale_ if step.with_scaling else centred


@transforms(preprocessing.MinMaxScaler)
def min_max_scaler(step: preprocessing.MinMaxScaler, X: Tensor) -> Tensor:
    scaled = X * step.scale_ + step.min_
    return clip(scaled, *step.feature_range) if step.clip else scaled


@transforms(preprocessing.MaxAbsScaler)
def max_abs_scaler(step: preprocessing.MaxAbsScaler, X: Tensor) -> Tensor:
    return clip(X / step.scale_, -1, 1) if step.clip else X / step.scale_


@transforms(preprocessing.Normalizer)
def normalizer(step: preprocessing.Normalizer, X: Tensor) -> Tensor:
    norms = {"l1": abs(X).sum(), "l2": sqrt((X * X).sum()), "max": node("ReduceMax", abs(X), [1])}[step.norm]
    return X / where(norms < 10 * np.finfo(float).eps, 1, norms)


@transforms(PCA)
def pca(step: PCA, X: Tensor) -> Tensor:
    projected = X @ step.components_.T - step.mean_ @ step.components_.T
    return projected / np.maximum(np.sqrt(step.explained_variance_), np.finfo(float).eps) if step.whiten else projected


@transforms(TruncatedSVD)
def truncated_svd(step: TruncatedSVD, X: Tensor) -> Tensor:
    return X @ step.components_.T


@transforms(preprocessing.PolynomialFeatures)
def polynomial_features(step: preprocessing.PolynomialFeatures, X: Tensor) -> Tensor:
    # Each feature is a product of equally many columns, among which a last column of ones fills up.
    n_ones = step.powers_.sum(axis=1).max() - step.powers_.sum(axis=1)
    powers = np.column_stack([step.powers_, n_ones])
    factors = np.array([np.repeat(np.arange(len(row)), row) for row in powers]).T
    padded = hstack([X, same_for_each_row([1.0], X)])
    products = padded.columns(factors[0])
    for columns in factors[1:]:
        products *= padded.columns(columns)
    return products


@transforms(preprocessing.SplineTransformer)
def spline_transformer(step: preprocessing.SplineTransformer, X: Tensor) -> Tensor:
    """Evaluate each spline as the polynomial that it is between two knots."""
    require(step, extrapolation=("constant",))
    knots = [spline.t[step.degree : len(spline.t) - step.degree] for spline in step.bsplines_]
    bounded = clip(X, [its_knots[0] for its_knots in knots], [its_knots[-1] for its_knots in knots])
    starts = [its_knots[:-1] for its_knots in knots]
    intervals = Intervals([its_starts[1:] for its_starts in starts], bounded)
    offsets = (bounded - intervals.take(starts)).with_axis(2)
    kept = slice(None if step.include_bias else -1)

    def coefficients(power: int) -> Tensor:
        derivatives = (spline(points, nu=power) for spline, points in zip(step.bsplines_, starts, strict=True))
        return intervals.take([values[:, kept] / factorial(power) for values in derivatives])

    values = coefficients(step.degree)
    for power in reversed(range(step.degree)):
        values = values * offsets + coefficients(power)
    return fill_nan(values.reshape(-1, step.n_features_out_), 0)
