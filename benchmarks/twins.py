"""Compare four of our steps with their twins in scikit-learn: python benchmarks/twins.py

Each pair wraps the same model. Times are the best of several tries, on one thread. The loss is log loss, the error
rate or RMSE on held-out rows, averaged over three splits. Metadata routing is off, as it is by default.
"""

import timeit
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error, zero_one_loss
from sklearn.model_selection import FixedThresholdClassifier, train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from autopipe.steps import Calibrated, CombineDFs, ScaledTarget, Thresholded

Wrap = Callable[[BaseEstimator], BaseEstimator]
Data = tuple[np.ndarray, np.ndarray]
RECEIVED: set[str] = set()


class Spy(LogisticRegression):
    """Notes which of the weights and groups reach it."""

    def fit(self, X, y, sample_weight=None, groups=None):
        given = {"sample_weight": sample_weight, "groups": groups}
        RECEIVED.update(name for name, value in given.items() if value is not None)
        return super().fit(X, np.where(y > np.mean(y), 2, 1))  # labels, even from a scaled target

    def fit_transform(self, X, y, **params):
        return self.fit(X, y, **params).predict_proba(X)

    def transform(self, X):
        return self.predict_proba(X)


def reaches(wrap: Wrap, argument: str) -> str:
    """Tell whether `argument` reaches a bare model, and one in a pipeline behind a step that does not take it."""
    X, y = np.arange(60.0)[:, None] / 60, 1 + np.arange(60) % 2
    outcomes = []
    for inner in (Spy(), make_pipeline(FunctionTransformer(), Spy())):
        RECEIVED.clear()
        try:
            wrap(inner).fit(X, y, **{argument: 1.0 + np.arange(60) % 5})
            outcomes.append("yes" if argument in RECEIVED else "no")
        except (TypeError, ValueError):
            outcomes.append("raises")
    return " / ".join(outcomes)


def measure(model: BaseEstimator, data: Data, metric: Callable[..., float]) -> dict[str, float]:
    X, y = scale(data[0]), data[1]
    losses = []
    for seed in range(3):
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
        model.fit(X_train, y_train)
        losses.append(metric(y_test, model.predict_proba(X_test) if metric is log_loss else model.predict(X_test)))
    fit = min(timeit.repeat(lambda: clone(model).fit(X_train, y_train), number=1, repeat=5))
    predict = min(timeit.repeat(lambda: model.predict(X_test[:1]), number=1, repeat=100))
    return {"fit ms": 1000 * fit, "one row ms": 1000 * predict, "loss": np.mean(losses)}


def cases() -> Iterator[tuple[str, Data, BaseEstimator, Callable[..., float], list[Wrap]]]:
    cancer, digits, diabetes = (load(return_X_y=True) for load in (load_breast_cancer, load_digits, load_diabetes))
    thresholds = [partial(wrapper, threshold=0.3) for wrapper in (Thresholded, FixedThresholdClassifier)]
    yield "cancer", cancer, LogisticRegression(), zero_one_loss, thresholds

    standardized = partial(TransformedTargetRegressor, transformer=StandardScaler())
    yield "diabetes", diabetes, Ridge(), root_mean_squared_error, [ScaledTarget, standardized]
    # The area of a tumour from its other measurements, some of which have long tails.
    area = np.delete(cancer[0], 3, axis=1), cancer[0][:, 3]
    logs = [partial(ScaledTarget, scale="log"), partial(TransformedTargetRegressor, func=np.log, inverse_func=np.exp)]
    yield "cancer's area, log", area, Ridge(), root_mean_squared_error, logs

    unions = [partial(union, PCA(1)) for union in (CombineDFs, make_union)]
    yield "cancer", cancer, StandardScaler(), log_loss, unions

    stock = [partial(CalibratedClassifierCV, method=way, cv=3, ensemble=False) for way in ("sigmoid", "temperature")]
    yield "cancer", cancer, SVC(), log_loss, [Calibrated, *stock]
    yield "digits", digits, SVC(), log_loss, [Calibrated, *stock]


def main() -> None:
    rows = []
    for table, data, inner, metric, wraps in cases():
        for wrap in wraps:
            step = wrap(inner)
            name = f"{type(step).__name__} {getattr(step, 'method', '')}"
            model = step if hasattr(step, "predict") else make_pipeline(step, LogisticRegression())
            passes = {argument: reaches(wrap, argument) for argument in ("sample_weight", "groups")}
            rows.append({"class": name, "table": table} | measure(model, data, metric) | passes)
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
