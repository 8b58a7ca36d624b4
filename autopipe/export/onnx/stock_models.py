"""Convert scikit-learn's models, apart from its trees."""

from itertools import combinations

import numpy as np
from sklearn import linear_model, naive_bayes, svm
from sklearn.base import BaseEstimator, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from autopipe.export.onnx.converters import Features, Prediction, predicts, refuse, require
from autopipe.export.onnx.functions import exp, maximum, same_for_each_row, softmax, sqrt, squared_distances
from autopipe.export.onnx.tensors import Tensor, as_tensor, for_each_row, hstack, node, take, where
from autopipe.private_apis import kernel_width, training_rows


@predicts(DummyClassifier, DummyRegressor)
def baseline(model: DummyClassifier | DummyRegressor, X: Features) -> Prediction:
    require(model, strategy=("prior", "most_frequent", "constant", "mean", "median", "quantile"))
    values = getattr(model, "predict_proba", model.predict)(np.zeros((1, 1)))
    return Prediction(same_for_each_row(values.astype(float), X if isinstance(X, Tensor) else X.values))


@predicts(
    linear_model.BayesianRidge,
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.HuberRegressor,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.LassoLarsCV,
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.SGDRegressor,
    svm.LinearSVR,
)
def linear_regressor(model: BaseEstimator, X: Tensor) -> Prediction:
    return Prediction(_linear(model, X))


@predicts(PLSRegression)
def partial_least_squares(model: PLSRegression, X: Tensor) -> Prediction:
    at_zero = model.predict(np.zeros((1, model.n_features_in_)))  # its `intercept_` is that of the centred columns
    return Prediction(X @ model.coef_.T + at_zero)


@predicts(linear_model.LogisticRegression, LinearDiscriminantAnalysis)
def linear_classifier(model: BaseEstimator, X: Tensor) -> Prediction:
    logits = _linear(model, X)
    if len(model.classes_) == 2:
        return Prediction(softmax(logits * [0, 1]), logits * [-1, 1])
    return Prediction(softmax(logits), logits)


@predicts(svm.LinearSVC)
def margin_classifier(model: BaseEstimator, X: Tensor) -> Prediction:
    scores = _linear(model, X) * [-1, 1] if len(model.classes_) == 2 else _linear(model, X)
    return Prediction(_indicators(scores, model), scores)


def _linear(model: BaseEstimator, X: Tensor) -> Tensor:
    return X @ np.atleast_2d(model.coef_).T + model.intercept_


def _indicators(scores: Tensor, model: BaseEstimator) -> Tensor:
    return scores.argmax().equals(np.arange(len(model.classes_))).astype(float)


@predicts(QuadraticDiscriminantAnalysis)
def quadratic_discriminant(model: QuadraticDiscriminantAnalysis, X: Tensor) -> Prediction:
    distances = []
    for mean, rotation, variances in zip(model.means_, model.rotations_, model.scalings_, strict=True):
        whitened = (X - mean) @ (rotation / np.sqrt(variances))
        distances.append((whitened * whitened).sum())
    log_volumes = np.array([np.log(variances).sum() for variances in model.scalings_])
    return Prediction(softmax(np.log(model.priors_) - 0.5 * (hstack(distances) + log_volumes)))


@predicts(naive_bayes.GaussianNB)
def gaussian_bayes(model: naive_bayes.GaussianNB, X: Tensor) -> Prediction:
    deviations = X.with_axis(1) - model.theta_
    distances = (deviations * deviations / model.var_).sum(axis=2, keepdims=False)
    return Prediction(softmax(np.log(model.class_prior_) - 0.5 * (distances + np.log(model.var_).sum(axis=1))))


@predicts(naive_bayes.MultinomialNB)
def multinomial_bayes(model: naive_bayes.MultinomialNB, X: Tensor) -> Prediction:
    return Prediction(softmax(X @ model.feature_log_prob_.T + model.class_log_prior_))


@predicts(naive_bayes.BernoulliNB)
def bernoulli_bayes(model: naive_bayes.BernoulliNB, X: Tensor) -> Prediction:
    is_present = X if model.binarize is None else model.binarize < X
    if_absent = np.log1p(-np.exp(model.feature_log_prob_))
    if_all_absent = model.class_log_prior_ + if_absent.sum(axis=1)
    return Prediction(softmax(is_present @ (model.feature_log_prob_ - if_absent).T + if_all_absent))


@predicts(svm.SVR)
def support_vector_regressor(model: svm.SVR, X: Tensor) -> Prediction:
    if not len(model.support_):
        return Prediction(same_for_each_row(model.intercept_, X))
    return Prediction(_kernel(model, X) @ model.dual_coef_.T + model.intercept_)


@predicts(svm.SVC)
def support_vector_classifier(model: svm.SVC, X: Tensor) -> Prediction:
    require(model, decision_function_shape=("ovr",), break_ties=(False,))
    if hasattr(model, "predict_proba"):
        refuse(model, "its own probabilities have no converter. Leave `probability` off.")
    if len(model.classes_) == 2:
        scores = (_kernel(model, X) @ model.dual_coef_.T + model.intercept_) * [-1, 1]
        return Prediction(_indicators(scores, model), scores)

    # There is a machine for each pair of classes, whose margin is positive for the first.
    classes = np.arange(len(model.classes_))
    first, second = np.array(list(combinations(classes, 2))).T
    kernel = _kernel(model, X)
    owners = np.repeat(classes, model.n_support_)
    # Each class's vectors add to its margin against each of the other classes.
    parts = hstack([kernel.columns(np.flatnonzero(owners == i)) @ model.dual_coef_[:, owners == i].T for i in classes])
    n_others = len(classes) - 1
    margins = parts.columns(first * n_others + second - 1) + parts.columns(second * n_others + first) + model.intercept_
    sides = (first[:, None] == classes).astype(float) - (second[:, None] == classes)
    votes = (margins >= 0) @ sides + classes
    confidence = margins @ sides
    return Prediction(_indicators(votes, model), votes + confidence / (3 * (abs(confidence) + 1)))


def _kernel(model: svm.SVC | svm.SVR, X: Tensor) -> Tensor:
    require(model, kernel=("rbf", "linear"))
    if model.kernel == "linear":
        return X @ model.support_vectors_.T
    return exp(squared_distances(X, model.support_vectors_) * -kernel_width(model))


@predicts(KNeighborsClassifier, KNeighborsRegressor)
def neighbours(model: KNeighborsClassifier | KNeighborsRegressor, X: Tensor) -> Prediction:
    require(model, effective_metric_=("euclidean", "manhattan"), weights=("uniform", "distance"))
    points, y = training_rows(model)
    if model.effective_metric_ == "euclidean":
        all_distances = sqrt(maximum(squared_distances(X, points), 0))
    else:
        all_distances = for_each_row(lambda row: node("ReduceL1", row - points, [1], keepdims=0), X)
    # One more than is used, by which the check tells whether there was a tie for the last place.
    n_found = min(model.n_neighbors + 1, len(points))
    found = node("TopK", all_distances, [n_found], dtype=np.int64, largest=0)
    nearest = found.columns(np.arange(model.n_neighbors))
    if is_classifier(model):
        targets = take(y.astype(np.int64), nearest).with_axis(2).equals(np.arange(len(model.classes_)))
    else:
        targets = take(y.reshape(len(y), -1).astype(float), nearest)
    if model.weights == "uniform":
        return Prediction(targets.sum(keepdims=False) / model.n_neighbors)
    distances = node("GatherElements", all_distances, nearest, axis=1)
    # Rows at no distance take all the weight.
    weights = where(distances.columns(0).equals(0), distances.equals(0), as_tensor(1.0) / distances)
    return Prediction((targets * weights.with_axis(2)).sum(keepdims=False) / weights.sum())
