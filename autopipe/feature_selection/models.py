"""The one model that the selector serves, and how the table is encoded for it."""

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from autopipe.data.metric import WithoutProbabilities
from autopipe.data.problem import Problem
from autopipe.feature_selection.gram import LeastSquares
from autopipe.messages import did_you_mean
from autopipe.pipelines.builder import with_fitting_labels
from autopipe.pipelines.encoders import table_encoder, with_numbers_as_they_are
from autopipe.records import Profile, TaskName
from autopipe.space.component import seeded
from autopipe.steps import QuantileShift, ScaledTarget, TableEncoder
from autopipe.steps.base import takes_weights

NAMED_MODELS = ("linear", "random_forest")
_MIN_BOOSTER_ROWS = 100
_BALANCED_METRICS = ("f1", "f1_macro", "balanced_accuracy", "recall_macro")


def task_and_scoring(
    estimator: BaseEstimator | str | None, task: TaskName | None, scoring: object
) -> dict[str, object]:
    """Check the estimator, and give the parameters that it implies, where they are not given."""
    if isinstance(estimator, str) and estimator not in NAMED_MODELS:
        raise ValueError(
            f"estimator={estimator!r} is not one of {NAMED_MODELS}.{did_you_mean(estimator, NAMED_MODELS)}"
        )
    if estimator is None or isinstance(estimator, str):
        return {}
    is_model = not isinstance(estimator, type) and all(
        hasattr(estimator, m) for m in ("get_params", "__sklearn_tags__")
    )
    if not is_model or not (is_classifier(estimator) or is_regressor(estimator)):
        raise TypeError(f"estimator must be an instance of a scikit-learn classifier or regressor; got {estimator!r}.")
    own_task = "classification" if is_classifier(estimator) else "regression"
    if task not in (None, own_task):
        raise ValueError(f"task={task!r}, but the estimator is for {own_task}.")
    if scoring is None and own_task == "classification" and not hasattr(estimator, "predict_proba"):
        scoring = WithoutProbabilities(hasattr(estimator, "decision_function"))
    return {"task": own_task, "scoring": scoring}


def model_and_encoder(
    estimator: BaseEstimator | str | None, problem: Problem, seed: int
) -> tuple[BaseEstimator, TableEncoder | None]:
    """Make the model and the table's encoder. The user's own estimator gets numbers as they are."""
    profile = problem.profile
    is_sparse = "sparse" in profile.meta_features
    if estimator is None and (is_sparse or profile.rows < _MIN_BOOSTER_ROWS):
        estimator = "linear"
    is_ours = estimator is None or isinstance(estimator, str)
    model = _named_model(estimator, profile) if is_ours else clone(estimator)
    last = model[-1] if isinstance(model, Pipeline) else model
    if "weights" in profile.meta_features and not takes_weights(model):
        raise ValueError(f"sample_weight was given, but {type(last).__name__} cannot take it.")
    if "probability_metric" in profile.meta_features and not hasattr(model, "predict_proba"):
        raise ValueError(f"scoring={problem.metric.name!r} needs predict_proba, which the estimator lacks.")
    if is_ours and problem.weights is None and problem.metric.name in _BALANCED_METRICS:
        model.set_params(class_weight="balanced")
    if is_ours and not problem.task.has_classes:
        model = _trained_for(problem, model, estimator)
    model = with_fitting_labels(seeded(model, seed), profile)
    if is_sparse:
        return model, None
    numbers = "standard" if isinstance(estimator, str) and estimator == "linear" else "raw"
    encoding = problem.encoding if is_ours else with_numbers_as_they_are(problem.encoding)
    keeps = get_tags(model).input_tags.allow_nan
    return model, table_encoder(profile, numbers=numbers, keep_missing=keeps, flag_missing=not keeps, **encoding)


def fast_path(model: BaseEstimator, problem: Problem) -> LeastSquares | None:
    """Find least squares that can stand in for the model. They show a scorer no model, and no true probabilities."""
    suits_scorer = problem.metric.named or (problem.scores_predictions and not problem.metric_reads_probabilities)
    return LeastSquares.behind(model) if suits_scorer and "sparse" not in problem.profile.meta_features else None


def _trained_for(problem: Problem, model: BaseEstimator, name: str | None) -> BaseEstimator:
    """Make one of our own regressors train for the metric's loss, in the first of the ways that it lists."""
    objective = problem.objective
    if name is None and objective.lightgbm:
        model.set_params(objective=objective.lightgbm[0], **dict(objective.lightgbm_params))
    elif objective.shift_to is not None:
        model = QuantileShift(model, objective.shift_to, problem.is_ordered)
    scale, relative = next(iter(objective.scales), "linear"), next(iter(objective.relative), False)
    if name == "linear" and scale == "linear" and not relative:
        return model
    return ScaledTarget(model, scale, relative)  # trees would also lose the digits of a target that is far from zero


def _named_model(name: str | None, profile: Profile) -> BaseEstimator:
    classify = profile.task == "classification"
    if name == "linear":
        from sklearn.linear_model import LogisticRegression, Ridge

        return LogisticRegression(max_iter=1000) if classify else Ridge()
    if name == "random_forest":
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        return (RandomForestClassifier if classify else RandomForestRegressor)(50)
    from lightgbm import LGBMClassifier, LGBMRegressor

    # Small and held back, since it is not stopped early.
    is_small = profile.rows < 2000
    return (LGBMClassifier if classify else LGBMRegressor)(
        num_leaves=6 if is_small else 20,
        n_estimators=60 if classify and is_small else 100,
        min_child_samples=10 if is_small else 20,
        reg_lambda=5.0,
        max_bin=63,
        force_col_wise=True,
        deterministic=True,
        verbose=-1,
    )
