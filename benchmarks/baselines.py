"""A default forest and a default linear model, each with the encoding that a careful user would give it."""

import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

_FOREST_ROWS = 15_000  # for each tree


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


def baselines(X) -> dict:
    forest = RandomForestClassifier(max_samples=_FOREST_ROWS if X.shape[0] > _FOREST_ROWS else None, random_state=0)
    return {"forest": make_pipeline(_encoder(X), forest), "linear": make_pipeline(_encoder(X), LogisticRegression())}
