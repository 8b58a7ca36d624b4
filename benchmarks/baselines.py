"""A default forest and a default linear model, each with the encoding that a careful user would give it."""

import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

_FOREST_ROWS = 10_000  # for each tree


def _calendar(column: pd.Series) -> pd.DataFrame:
    dates = pd.to_datetime(column).dt
    return pd.DataFrame({"weekday": dates.day_of_week, "month": dates.month})


def _encoder(X):
    if sparse.issparse(X):
        return "passthrough"
    if "review" not in X:
        return StandardScaler()
    dates = make_pipeline(FunctionTransformer(_calendar), OneHotEncoder())
    return make_column_transformer((TfidfVectorizer(), "review"), (dates, "written"), remainder=StandardScaler())


def baseline_losses(X, y, X_test, y_test) -> dict[str, float]:
    forest = RandomForestClassifier(max_samples=min(len(y), _FOREST_ROWS), random_state=0)
    models = {"forest": forest, "linear": LogisticRegression()}
    fitted = {name: make_pipeline(_encoder(X), model).fit(X, y) for name, model in models.items()}
    return {name: log_loss(y_test, model.predict_proba(X_test)) for name, model in fitted.items()}
