"""Convert our network, kernel ridge and additive model."""

from itertools import pairwise, product

import numpy as np
from sklearn.base import is_classifier

from autopipe.export.onnx.converters import Prediction, predicts
from autopipe.export.onnx.functions import exp, interp, is_nan, maximum, minimum, softmax, sqrt, squared_distances
from autopipe.export.onnx.table import Lookup, SymbolicTable
from autopipe.export.onnx.tensors import Tensor, hstack, node, take, where
from autopipe.steps import AdditiveClassifier, AdditiveRegressor, KernelRegressor, NetworkClassifier, NetworkRegressor
from autopipe.steps.additive import Additive, Term
from autopipe.steps.axes import Axis
from autopipe.steps.network import Network


@predicts(NetworkClassifier, NetworkRegressor)
def network(model: Network, X: Tensor) -> Prediction:
    weights = model.weights_.astype(float)
    for layer, (n_inputs, n_outputs) in enumerate(pairwise(model.sizes_)):
        if layer:
            X = X / (1 + exp(-X))  # SiLU
        block, weights = np.split(weights, [(n_inputs + 1) * n_outputs])
        block = block.reshape(-1, n_outputs)
        X = node("Gemm", X, block[:-1], block[-1])
    return Prediction(softmax(X) if is_classifier(model) else X)


@predicts(KernelRegressor)
def kernel_regressor(model: KernelRegressor, X: Tensor) -> Prediction:
    squares = maximum(squared_distances((X - model.mean_) * (model.gamma / model.spread_), model.centres_), 1e-12)
    distances = minimum(squares if model.kernel == "rbf" else sqrt(squares), 60)
    kernel = exp(-distances) * (1 + distances) if model.kernel == "matern" else exp(-distances)
    return Prediction(kernel @ model.coef_.reshape(len(model.centres_), -1) + model.intercept_)


@predicts(AdditiveClassifier, AdditiveRegressor)
def additive(model: Additive, table: SymbolicTable) -> Prediction:
    curves = [term for term in model.terms_ if len(term.axes) == 1]
    pairs = [term for term in model.terms_ if len(term.axes) == 2]
    scores = node("Sum", *(_sum_of_terms(terms, table) for terms in (curves, pairs) if terms)) + model.intercept_
    if not is_classifier(model):
        return Prediction(scores)
    return Prediction(softmax(scores * [0, 1] if len(model.classes_) == 2 else scores))


def _sum_of_terms(terms: list[Term], table: SymbolicTable) -> Tensor:
    """Add up terms that have equally many axes, each interpolated between the corners of its row's cell."""
    tables = [term.values.reshape(-1, term.values.shape[-1]) for term in terms]
    starts = np.cumsum([0, *map(len, tables[:-1])])
    neighbours = []  # for each axis: the places on either side, each with its share
    for axes in zip(*(term.axes for term in terms), strict=True):
        position = _positions(axes, table)
        sizes = np.array([axis.size for axis in axes])
        left = position // 1
        neighbours.append(
            [(sizes, left, 1 - (position - left)), (sizes, minimum(left + 1, sizes - 1), position - left)]
        )
    places, shares = [], []
    for (_, place, share), *others in product(*neighbours):
        for sizes, other_place, other_share in others:
            place, share = place * sizes + other_place, share * other_share
        places.append(place + starts)
        shares.append(share)
    return (take(np.concatenate(tables), hstack(places)) * hstack(shares).with_axis(2)).sum(keepdims=False)


def _positions(axes: tuple[Axis, ...], table: SymbolicTable) -> Tensor:
    """Give where each row lies along each axis. Between two knots, that is a fraction."""
    numeric = [axis for axis in axes if axis.is_numeric]
    others = [axis for axis in axes if not axis.is_numeric]
    blocks = []
    if others:
        places = [np.append(axis.size - 1, np.arange(axis.size, dtype=float)) for axis in others]
        blocks.append(table.look_up([Lookup(a.column, a.points, p) for a, p in zip(others, places, strict=True)]))
    if numeric:
        values = hstack(
            [
                table.numbers([a.column]) if a.part is None else getattr(table.calendar(a.column), a.part)
                for a in numeric
            ]
        )
        knots = [axis.points.to_numpy(dtype=float) for axis in numeric]
        between = interp(values, knots, [np.arange(len(points), dtype=float) for points in knots])
        blocks.append(where(is_nan(values), list(map(len, knots)), between))
    return hstack(blocks).columns(np.argsort(np.argsort([axis.is_numeric for axis in axes], kind="stable")))
