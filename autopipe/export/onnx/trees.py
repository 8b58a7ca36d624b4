"""Convert scikit-learn's trees and forests and LightGBM's boosters, with their thresholds as doubles."""

from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import BaseEstimator, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from autopipe.export.onnx.converters import Prediction, predicts, refuse
from autopipe.export.onnx.functions import exp, softmax
from autopipe.export.onnx.tensors import Tensor, for_each_row, hstack, node, take

_LOG_LINK = ("poisson", "gamma", "tweedie")
_NO_LINK = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
# The bits of LightGBM's `decision_type`.
_IS_CATEGORY, _MISSING_GOES_LEFT, _ZERO_IS_MISSING, _HAS_MISSING = 1, 2, 4, 8


class Tree(NamedTuple):
    """A tree's splits, of which the first is its root, and its leaves. A child of -1 - i is the leaf i."""

    features: np.ndarray
    thresholds: np.ndarray  # a value up to this goes left
    missing_goes_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray


def _sum_of_trees(trees: list[Tree], outputs: np.ndarray, X: Tensor) -> Tensor:
    """Add each tree's leaf to the column that `outputs` gives for that tree."""
    trees = [tree if len(tree.features) else _with_idle_split(tree.values) for tree in trees]
    whole = Tree(*map(np.concatenate, zip(*trees, strict=True)))
    n_splits, n_leaves = np.array([(len(tree.features), len(tree.values)) for tree in trees]).T
    roots, first_leaves = np.cumsum(n_splits) - n_splits, np.cumsum(n_leaves) - n_leaves

    def places(children: np.ndarray) -> list[int]:
        leaves = np.repeat(first_leaves, n_splits) + ~children
        return np.where(children < 0, leaves, np.repeat(roots, n_splits) + children).tolist()

    return node(
        "TreeEnsemble",
        X,
        n_targets=int(outputs.max()) + 1,
        tree_roots=roots.tolist(),
        nodes_modes=np.zeros(len(whole.features), np.uint8),  # all test for "at most"
        nodes_featureids=whole.features.tolist(),
        nodes_splits=whole.thresholds,
        nodes_missing_value_tracks_true=whole.missing_goes_left.astype(int).tolist(),
        nodes_truenodeids=places(whole.left),
        nodes_trueleafs=(whole.left < 0).astype(int).tolist(),
        nodes_falsenodeids=places(whole.right),
        nodes_falseleafs=(whole.right < 0).astype(int).tolist(),
        leaf_targetids=np.repeat(outputs, n_leaves).tolist(),
        leaf_weights=whole.values.astype(float),
    )


def _with_idle_split(value: np.ndarray) -> Tree:
    """Stand in for a tree that is only a leaf, which ONNX does not have."""
    return Tree(np.array([0]), np.array([0.0]), np.array([True]), np.array([-1]), np.array([-2]), np.repeat(value, 2))


@predicts(
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
def forest(model: BaseEstimator, X: Tensor) -> Prediction:
    trees = list(map(_stock_tree, getattr(model, "estimators_", [model])))
    if trees[0].values.shape[1] <= 1 + is_classifier(model):
        last = [tree._replace(values=tree.values[:, -1]) for tree in trees]
        mean = _sum_of_trees(last, np.zeros(len(trees), int), X) / len(trees)
        return Prediction(hstack([1 - mean, mean]) if trees[0].values.shape[1] == 2 else mean)

    # A leaf holds one number in ONNX. So each tree gives a row's number in the table of distinct leaves.
    numbers: dict[bytes, int] = {}
    numbered = [
        tree._replace(values=np.array([numbers.setdefault(leaf.tobytes(), len(numbers)) for leaf in tree.values]))
        for tree in trees
    ]
    leaves = np.frombuffer(b"".join(numbers)).reshape(len(numbers), -1)
    reached = _sum_of_trees(numbered, np.arange(len(trees)), X)
    return Prediction(for_each_row(lambda row: take(leaves, row).sum(axis=0, keepdims=False), reached) / len(trees))


def _stock_tree(model: DecisionTreeClassifier | DecisionTreeRegressor) -> Tree:
    tree = model.tree_
    is_split = tree.children_left >= 0
    numbers = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split))
    return Tree(
        tree.feature[is_split],
        threshold_before_rounding(tree.threshold[is_split]),
        tree.missing_go_to_left[is_split],
        numbers[tree.children_left[is_split]],
        numbers[tree.children_right[is_split]],
        tree.value[~is_split].reshape(tree.n_leaves, -1),
    )


def threshold_before_rounding(thresholds: np.ndarray) -> np.ndarray:
    """Give the largest doubles that stay within the thresholds when scikit-learn rounds them to float32."""
    nearest = thresholds.astype(np.float32)
    below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    halfway = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) > below, np.nextafter(halfway, -np.inf), halfway)


@predicts(LGBMClassifier, LGBMRegressor)
def booster(model: LGBMClassifier | LGBMRegressor, X: Tensor) -> Prediction:
    text = model.booster_.model_to_string().partition("\nend of trees")[0]
    header, *blocks = map(_fields, text.split("\nTree="))
    trees = [_boosted_tree(block, model) for block in blocks]
    n_outputs = int(header["num_tree_per_iteration"])
    scores = _sum_of_trees(trees, np.arange(len(trees)) % n_outputs, X)
    if "average_output" in header:
        scores /= len(trees) // n_outputs
    objective, *options = header.get("objective", "custom").split()
    if objective == "binary":
        return Prediction(softmax(scores * [0, float(options[0].removeprefix("sigmoid:"))]))
    if objective == "multiclass":
        return Prediction(softmax(scores))
    if objective not in _LOG_LINK + _NO_LINK or options or is_classifier(model):
        refuse(model, f"its objective {' '.join([objective, *options])!r} has no converter.")
    return Prediction(exp(scores) if objective in _LOG_LINK else scores)


def _fields(block: str) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition("=") for line in block.split("\n"))}


def _boosted_tree(fields: dict[str, str], model: BaseEstimator) -> Tree:
    features, kinds, left, right = (
        np.array(fields[name].split(), dtype=int)
        for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    thresholds, values = (np.array(fields[name].split(), dtype=float) for name in ("threshold", "leaf_value"))
    if fields["is_linear"] != "0" or (kinds & (_IS_CATEGORY | _ZERO_IS_MISSING)).any():
        refuse(model, "linear_tree, categorical_feature and zero_as_missing have no converter.")
    # In a column that had no missing value in training, one counts as zero.
    missing_goes_left = np.where(kinds & _HAS_MISSING, (kinds & _MISSING_GOES_LEFT) > 0, thresholds >= 0)
    return Tree(features, thresholds, missing_goes_left, left, right, values)
