"""A regression pipeline found by autopipe. It runs without autopipe.

    model = fit(X, y)
    model.predict(new_rows)

`exported_pipeline` is the same pipeline, unfitted.
"""

# Search score by 'neg_mean_squared_error': -0.47638. That is optimistic, since the search chose by it.
# A constant predictor scores -11.757. Rows: 150; folds: 2.
# Holdout score: -0.2832 (95% interval -0.4051 to -0.1613; constant -10.59; 30 rows).
# Libraries: numpy 2.4.6, pandas 3.1.2, scipy 1.17.1, sklearn 1.9.1, threadpoolctl 3.8.0.
# Values that the search froze:
#   'linear': weight 0.736
#   'linear_2': weight 0.264

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri, softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone, is_classifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold, PredefinedSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data
from threadpoolctl import threadpool_limits

# The columns that it needs.
NUMBERS = ["size", "age", "rooms"]
CATEGORIES = ["colour", "town"]
DATES = {"day": "%d/%m/%Y"}
TEXTS = ["note"]


def build_pipeline():
    linear = Pipeline([
        ("table_encoder", TableEncoder(text_encoder=TextEncoder())),
        ("model", ScaledTarget(BayesianRidge())),
    ])
    linear_2 = Pipeline([
        ("table_encoder", TableEncoder(text_encoder=TextEncoder())),
        ("model", ScaledTarget(BayesianRidge(), scale="sqrt")),
    ])
    return Pipeline([
        ("read", ReadTable(numbers=NUMBERS, categories=CATEGORIES, dates=DATES, texts=TEXTS)),
        ("vote", Vote([("linear", linear), ("linear_2", linear_2)], weights=[0.736, 0.264])),
    ])


def fit(X, y, sample_weight=None, groups=None):
    """Train a new copy of the pipeline. On the search's rows, that gives the search's model."""
    with threadpool_limits(1):  # as in the search: more threads would add numbers in another order
        return fit_rows(clone(exported_pipeline), X, np.ravel(y).astype("float64"), sample_weight, groups)


# The rest defines the steps that scikit-learn does not have.


def fit_params(estimator: Any, sample_weight: Any = None, groups: Any = None) -> dict[str, Any]:
    """The arguments that hand weights and groups to every step that takes them."""
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": value
            for name, step in estimator.steps
            for key, value in fit_params(step, sample_weight, groups).items()
        }
    given = {"sample_weight": sample_weight, "groups": groups}
    return {key: np.asarray(v) for key, v in given.items() if v is not None and has_fit_parameter(estimator, key)}


def take(values: Any, rows: Any) -> Any:
    if values is None or rows is None:
        return values
    return values[rows] if isinstance(values, np.ndarray) else _safe_indexing(values, rows)


def fit_rows(estimator: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, rows: Any = None) -> Any:
    """Fit `estimator` on some of the rows, or on all."""
    X, y, sample_weight, groups = (take(values, rows) for values in (X, y, sample_weight, groups))
    with config_context(enable_metadata_routing=False):  # with it, a pipeline refuses "step__argument"
        estimator.fit(X, y, **fit_params(estimator, sample_weight, groups))
    return estimator


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "columns"):
        return pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
    if sparse.issparse(X):
        return pd.DataFrame(X.toarray())
    X = X if isinstance(X, list) else np.asarray(X)
    if np.ndim(X) != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {np.shape(X)}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    return pd.DataFrame(X, copy=False).infer_objects()


def check_width(step: Any, X: Any) -> None:
    if X.shape[1] != step.n_features_in_:
        name, width = type(step).__name__, step.n_features_in_
        raise ValueError(f"X has {X.shape[1]} features, but {name} is expecting {width} features as input.")


class Reader(TransformerMixin, BaseEstimator):
    """Finds columns by name, or by position if the table had no names in `fit` or has none now."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.names_ = as_frame(X).columns
        self.named_ = hasattr(X, "columns")
        return self

    @property
    def n_features_in_(self) -> int:
        return len(self.names_)

    def _table_with(self, X: Any, needed: pd.Index) -> pd.DataFrame:
        check_is_fitted(self, "names_")
        table = as_frame(X)
        if not (self.named_ and hasattr(X, "columns")):
            check_width(self, table)
            table = table.set_axis(self.names_, axis=1)
        if len(missing := needed.difference(table.columns, sort=False)):
            raise ValueError(f"X lacks columns that the model uses: {list(missing)}.")
        if len(repeated := needed.intersection(table.columns[table.columns.duplicated()])):
            raise ValueError(f"X has more than one column named {list(repeated)}.")
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def column_index(names: Any) -> pd.Index:
    return pd.Index(names, dtype=object, tupleize_cols=False)


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code (-1 for a gap) and the distinct values as text, so that 7, 7.0 and " 7" are alike."""
    codes, values = pd.factorize(column)
    texts = values.tolist()
    if values.inferred_type != "string":
        texts = [str(int(v) if isinstance(v, float | np.floating) and v.is_integer() else v) for v in texts]
    return codes, pd.Series(list(map(str.strip, texts)), dtype=object)


def parse_texts(texts: pd.Series, date_format: str | None) -> tuple[pd.Series, pd.Series]:
    """Texts as numbers, or as UTC dates, and the unreadable ones. A text with no digit is a gap."""
    if date_format is None:
        parsed = pd.to_numeric(texts.str.lower().replace({"true": "1", "false": "0"}), errors="coerce")
    else:
        parsed = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True).dt.as_unit("us")
        standard = pd.to_datetime(texts[parsed.isna()], format="ISO8601", errors="coerce", utc=True)
        parsed = parsed.fillna(standard.dt.as_unit("us"))
    unread = texts[parsed.isna()]
    return parsed, unread[unread.str.contains(r"\d")]


class ReadTable(Reader):
    """Pick columns by name and give each its kind. `dates` maps a column to its format.

    Infinities and numbers too large for float32 become gaps.
    """

    def __init__(self, numbers: Any = (), categories: Any = (), dates: Any = None, texts: Any = ()) -> None:
        self.numbers = numbers
        self.categories = categories
        self.dates = dates
        self.texts = texts

    def transform(self, X: Any) -> pd.DataFrame:
        dates = self.dates or {}
        needed = column_index([*self.numbers, *self.categories, *dates, *self.texts])
        table = self._table_with(X, needed)
        others = [self._read_category(table[name]) for name in self.categories]
        others += [self._read_date(table[name], date_format) for name, date_format in dates.items()]
        others += [self._read_category(table[name]).astype(object).fillna("") for name in self.texts]
        numbers = self._read_numbers(table.loc[:, list(self.numbers)])
        return (pd.concat([numbers, *others], axis=1) if others else numbers).set_axis(needed, axis=1)

    def _read_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        for position in [i for i, dtype in enumerate(table.dtypes) if dtype.kind not in "biuf"]:
            column = table.iloc[:, position]
            numbers = column / pd.Timedelta(seconds=1) if column.dtype.kind == "m" else self._parse(column)
            table.isetitem(position, numbers.to_numpy(dtype=float, na_value=np.nan))
        values = table.to_numpy(dtype=float, na_value=np.nan, copy=True)
        values[(values > 3e38) | (values < -3e38)] = np.nan
        return pd.DataFrame(values, copy=False)

    def _read_category(self, column: pd.Series) -> pd.Series:
        codes, texts = distinct_texts(column)
        return pd.Series(pd.Categorical(texts.mask(texts == "")).take(codes, allow_fill=True))

    def _read_date(self, column: pd.Series, date_format: str) -> pd.Series:
        dates = column.reset_index(drop=True) if column.dtype.kind == "M" else self._parse(column, date_format)
        return pd.to_datetime(dates, utc=True).dt.tz_localize(None)

    def _parse(self, column: pd.Series, date_format: str | None = None) -> pd.Series:
        codes, texts = distinct_texts(column)
        parsed, unreadable = parse_texts(texts, date_format)
        if len(unreadable):
            wanted = f"a date in the format {date_format!r}" if date_format else "a number"
            raise ValueError(f"Column {column.name!r} holds {unreadable.iloc[0]!r}, which is not {wanted}.")
        return parsed.reindex(codes).reset_index(drop=True)


def inner_splits(
    y: Any, groups: Any, n_splits: int, *, ordered: bool, classify: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training and held-out rows that honour groups and time order. Every class stays in training."""
    y = np.asarray(y)
    values = np.unique(y, return_inverse=True)[1]
    units = np.arange(len(y)) if groups is None else pd.factorize(np.asarray(groups))[0]
    if not units.any():  # a lone group cannot be held out of itself
        groups, units = None, np.arange(len(y))
    if ordered:
        splits = reversed(list(TimeSeriesSplit(min(n_splits, len(y) - 1, 50)).split(y)))
    elif groups is not None:
        splits = GroupKFold(min(n_splits, units.max() + 1)).split(y, groups=units)
    else:
        by_value = np.lexsort([np.random.default_rng(0).random(len(y)), values])
        splits = PredefinedSplit((np.argsort(by_value) + n_splits // 2) % n_splits).split()
    first_rows = np.unique(values, return_index=True)[1]
    for train, test in splits:
        if ordered and np.isin(units[test], units[train]).mean() > 0.5:
            units = np.arange(len(y))  # the groups last through time, so only time can part the rows
        if classify:
            absent = np.bincount(values[train], minlength=len(first_rows)) == 0
            train = np.union1d(train, np.flatnonzero(np.isin(units, units[first_rows[absent]])))
        test = test[~np.isin(units[test], units[train])]
        if len(test):
            yield train, test


def target_columns(y: Any, classify: bool) -> np.ndarray:
    """The target as a matrix: itself, or an indicator for each class."""
    y = np.asarray(y).reshape(-1, 1)
    return (y == np.unique(y) if classify else y).astype(float)


def main_target_columns(y: Any, classify: bool, most: int = 10) -> np.ndarray:
    """The same, for only one of two classes, and for the commonest of more."""
    if not classify:
        return target_columns(y, classify)
    _, codes, counts = np.unique(np.asarray(y), return_inverse=True, return_counts=True)
    return (codes[:, None] == np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else most]).astype(float)


class TextEncoder(TransformerMixin, BaseEstimator):
    """Give a text's topics, and what ridge models of its words say of the target.

    The training rows get those answers out of fold.
    """

    def __init__(self, n_topics: int = 16, classify: bool = False, ordered: bool = False) -> None:
        self.n_topics = n_topics
        self.classify = classify
        self.ordered = ordered

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> np.ndarray:
        counts = self._counts(X)
        texts_with = np.bincount(counts.indices, minlength=counts.shape[1])
        self.words_ = np.argsort(-texts_with, kind="stable")[: max(2, (texts_with > 1).sum())].copy()
        self.tfidf_ = TfidfTransformer(sublinear_tf=True)
        words = self.tfidf_.fit_transform(counts[:, self.words_])
        common = words[:: 1 + len(y) // 5000, :4000]
        self.topics_ = randomized_svd(common, self.n_topics, n_iter=3, random_state=0)[2].T

        Y = main_target_columns(y, self.classify, most=40)
        # Clear texts want a light penalty and noisy ones a heavy one, so the model downstream gets both.
        penalties = [1.0, 8.0] if Y.shape[1] <= 10 else [2.0]
        Y, alpha = np.tile(Y, len(penalties)), np.repeat(penalties, Y.shape[1])
        weights = None if sample_weight is None else np.maximum(sample_weight / np.mean(sample_weight), 1e-9)

        def effects(rows: Any) -> np.ndarray:
            ridge = fit_rows(Ridge(alpha, solver="lsqr", tol=0.003), words, Y, weights, rows=rows)
            return ridge.coef_.reshape(Y.shape[1], -1).T

        self.effects_ = effects(None)
        self.centre_, answers = np.ravel(words.mean(axis=0)), np.zeros(Y.shape)
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            answers[test] = self._answers(words[test], effects(train))
        return np.hstack([answers, words[:, : len(self.topics_)] @ self.topics_])

    def transform(self, X: Any) -> np.ndarray:
        words = self.tfidf_.transform(self._counts(X)[:, self.words_])
        return np.hstack([self._answers(words, self.effects_), words[:, : len(self.topics_)] @ self.topics_])

    def _answers(self, words: Any, effects: np.ndarray) -> np.ndarray:
        return words @ effects - self.centre_ @ effects

    def _counts(self, X: Any) -> Any:
        return HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None).transform(X)


def checked_rows(step: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """The training rows, in forms that can be indexed."""
    if y is None:
        raise ValueError(f"{type(step).__name__} requires y to be passed, but the target y is None.")
    X, y = indexable(X, np.asarray(y))
    if len(y) < 2:
        raise ValueError(f"{type(step).__name__} needs two rows or more, but n_samples={len(y)}.")
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights is not None and (weights.shape != (len(y),) or not weights.any()):
        raise ValueError("sample_weight needs one number for each row, and not all zero.")
    return X, y if y.ndim == 1 or get_tags(step).target_tags.multi_output else column_or_1d(y, warn=True), weights


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, dates, categories and text.

    numbers: "raw", "standard", "normal" (by rank) or "unit" (0 to 1). `knots` adds linear splines.
    categories: "one_hot", "codes" or "target" (out-of-fold means of the target). A column with
        more than 32 levels always gets target means.
    A gap becomes the training median and is flagged, or stays a gap with `keep_gaps`. In a column
    that had no gaps in training it always becomes the median. A new category matches no level.
    """

    flag_gaps = True

    def __init__(
        self,
        numbers: str = "standard",
        categories: str = "one_hot",
        knots: int = 0,
        keep_gaps: bool = False,
        text_encoder: Any = None,
        classify: bool = False,
        ordered: bool = False,
        flag_gaps: bool = True,
    ) -> None:
        self.numbers = numbers
        self.categories = categories
        self.knots = knots
        self.keep_gaps = keep_gaps
        self.text_encoder = text_encoder
        self.classify = classify
        self.ordered = ordered
        self.flag_gaps = flag_gaps

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> np.ndarray:
        X, y, sample_weight = checked_rows(self, self._table(X, reset=True), y, sample_weight)
        self.n_features_in_ = X.shape[1]
        kinds = np.array(["c" if isinstance(dtype, pd.CategoricalDtype) else dtype.kind for dtype in X.dtypes])
        kinds[np.isin(kinds, list("biu"))] = "f"
        self.number_at_, self.date_at_, category_at, text_at = (np.where(kinds == k)[0].tolist() for k in "fMcO")
        self.text_encoders_ = {i: clone(self.text_encoder) for i in text_at}
        texts = [self._fit_text(X, i, y, sample_weight, groups) for i in text_at]
        counts = {i: X.iloc[:, i].value_counts(sort=False) for i in category_at}
        self.levels_ = {i: n[n > 0].sort_values(ascending=False, kind="stable").index for i, n in counts.items()}
        self.levels_ = {i: pd.Index(levels, dtype=object) for i, levels in self.levels_.items()}
        codes = self._codes(X)
        values = self._values(X, self._fit_means(codes, y, sample_weight, groups), texts)
        self._fit_scales(values)
        return self._assemble(values, codes)

    def transform(self, X: Any) -> np.ndarray:
        X = self._table(X, reset=False)
        codes = self._codes(X)
        means = [means[codes[i]] for i, means in self.means_.items()]
        texts = [encoder.transform(X.iloc[:, i]) for i, encoder in self.text_encoders_.items()]
        return self._assemble(self._values(X, means, texts), codes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return X
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"))

    def _fit_text(self, X: pd.DataFrame, i: int, y: Any, sample_weight: Any, groups: Any) -> np.ndarray:
        """An encoder that takes groups learns from the target. For any other, some rows are enough."""
        if has_fit_parameter(encoder := self.text_encoders_[i], "groups"):
            return encoder.fit_transform(X.iloc[:, i], y, sample_weight, groups)
        return encoder.fit(X.iloc[:5000, i]).transform(X.iloc[:, i])

    def _codes(self, X: pd.DataFrame) -> dict[int, np.ndarray]:
        """0 for a gap, levels from 1 by frequency, -1 for a new level."""
        codes = {}
        for i, levels in self.levels_.items():
            column = X.iloc[:, i].array
            found = levels.get_indexer(column.categories)
            codes[i] = np.append(np.where(found < 0, -1, found + 1), 0)[column.codes]
        return codes

    def _fit_means(self, codes: dict[int, np.ndarray], y: Any, sample_weight: Any, groups: Any) -> list[np.ndarray]:
        wide = [i for i, levels in self.levels_.items() if len(levels) > (2 if self.categories == "target" else 32)]
        self.means_: dict[int, np.ndarray] = {}
        if not wide:
            return []
        Y = main_target_columns(y, self.classify)
        weights = np.ones(len(Y)) if sample_weight is None else sample_weight / np.mean(sample_weight)

        def level_means(i: int, rows: Any) -> np.ndarray:
            centred, size = Y[rows] - np.average(Y[rows], 0, weights[rows]), len(self.levels_[i]) + 2
            sums = [np.bincount(codes[i][rows], weights[rows] * column, size) for column in centred.T]
            return np.transpose(sums / (np.bincount(codes[i][rows], weights[rows], size) + 10))

        self.means_ = {i: level_means(i, slice(None)) for i in wide}
        out_of_fold = np.zeros((len(wide), *Y.shape))
        for train, test in inner_splits(y, groups, 5, ordered=self.ordered, classify=False):
            out_of_fold[:, test] = [level_means(i, train)[codes[i][test]] for i in wide]
        return list(out_of_fold)

    def _values(self, X: pd.DataFrame, means: list[np.ndarray], texts: list[np.ndarray]) -> np.ndarray:
        blocks = [X.iloc[:, self.number_at_].to_numpy(dtype=float), *means]
        for i in self.date_at_:
            date = X.iloc[:, i]
            days = (date - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
            blocks.append(np.transpose([days, date.dt.day_of_week, date.dt.day_of_year, date.dt.day, days % 1 * 24]))
        blocks += texts
        return np.concatenate(blocks, axis=1, out=np.empty((len(X), sum(block.shape[1] for block in blocks))))

    def _fit_scales(self, values: np.ndarray) -> None:
        self.gappy_ = np.isnan(values).any(axis=0)
        sample = np.sort(values[:: 1 + len(values) // np.clip(2_000_000 // (values.shape[1] + 1), 200, 20_000)], axis=0)
        last = np.maximum((~np.isnan(sample)).sum(axis=0) - 1, 0)
        ranks = np.rint(np.linspace(0, last, 101)).astype(int)
        self.percentiles_ = np.nan_to_num(np.take_along_axis(sample, ranks, axis=0))
        sample = np.where(np.isnan(sample), self.percentiles_[50], sample)
        low, high = self.percentiles_[[0, -1]]
        self.centre_ = low if self.numbers == "unit" else sample.mean(axis=0)
        self.spread_ = np.where(high > low, high - low if self.numbers == "unit" else sample.std(axis=0), 1)

    def _assemble(self, values: np.ndarray, codes: dict[int, np.ndarray]) -> np.ndarray:
        gaps = np.isnan(values)
        np.copyto(values, self.percentiles_[50], where=gaps & ~(self.gappy_ & self.keep_gaps))
        blocks = [values] if self.keep_gaps or not self.flag_gaps else [values, gaps[:, self.gappy_]]
        for column, percentiles in zip(values.T, self.percentiles_.T, strict=True) if self.knots else ():
            knots = np.unique(percentiles[np.linspace(1, 99, self.knots + 2).astype(int)])
            if len(knots) > 2:
                blocks.append(np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1))
        if self.numbers == "normal":
            for column, percentiles in zip(values.T, self.percentiles_.T, strict=True):
                points, first, ties = np.unique(percentiles, return_index=True, return_counts=True)
                column[:] = np.interp(column, points, ndtri((first + ties / 2) / 101))
        elif self.numbers != "raw":
            values -= self.centre_
            values /= self.spread_
            np.clip(values, *((0, 1) if self.numbers == "unit" else (-1e6, 1e6)), out=values)
        for i, levels in self.levels_.items():
            if self.categories == "codes":
                blocks.append(np.where(codes[i] < 0, len(levels) + 1, codes[i])[:, None])
            elif self.categories == "one_hot" or len(levels) <= 2:
                blocks.append(codes[i][:, None] == np.arange(1, min(len(levels), 32) + 1))
        blocks = [values, *(block for block in blocks[1:] if block.size)]
        return np.hstack(blocks) if len(blocks) > 1 else values


class Model(BaseEstimator):
    """A classifier or a regressor, as its tags say."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return (accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X), sample_weight=sample_weight)


class Wrapper(Model):
    """A model that answers with its fitted `estimator_`."""

    estimator: Any

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function") and is_classifier(self.estimator))
    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


class ScaledTarget(RegressorMixin, Wrapper):
    """Fit a regressor to the standardized target: as it is ("linear"), or its "sqrt" or "log".

    Those two stay near the range seen in training, since undoing them magnifies a wild prediction.
    """

    def __init__(self, estimator: Any, scale: str = "linear") -> None:
        self.estimator = estimator
        self.scale = scale

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, sample_weight = checked_rows(self, X, y, sample_weight)
        y = y.astype(float)
        if self.scale != "linear":
            if y.min() <= 0:
                raise ValueError(f"scale={self.scale!r} needs a positive target, but y holds {y.min()}.")
            y = np.log(y) if self.scale == "log" else np.sqrt(y)
        self.centre_, self.spread_ = y.mean(), y.std() or 1.0
        self.range_ = y.min() - self.spread_ / 4, y.max() + self.spread_ / 4
        self.estimator_ = fit_rows(clone(self.estimator), X, (y - self.centre_) / self.spread_, sample_weight, groups)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        y = self.estimator_.predict(X).astype(float) * self.spread_ + self.centre_
        if self.scale == "linear":
            return y
        y = np.clip(y, *self.range_)
        return np.exp(y) if self.scale == "log" else np.maximum(y, 0) ** 2


def evidence(probabilities: np.ndarray) -> np.ndarray:
    """Log probabilities, floored so that no member can veto a class."""
    return np.log(probabilities + 1e-3 / probabilities.shape[-1])


class Vote(Model):
    """Add up the weighted answers of `members`, a list of (name, pipeline).

    Regressors add predictions. Classifiers add log probabilities ahead of a softmax, so the
    weights also calibrate the vote: a sum above one sharpens it, and below one softens it.
    """

    def __init__(self, members: list[tuple[str, Any]], weights: list[float]) -> None:
        self.members = members
        self.weights = weights

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.members_ = [fit_rows(clone(member), X, y, sample_weight, groups) for _, member in self.members]
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.members_[0].classes_

    @property
    def n_features_in_(self) -> int:
        return self.members_[0].n_features_in_

    @available_if(is_classifier)
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return softmax(self._weighted([evidence(member.predict_proba(X)) for member in self.members_]), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if is_classifier(self):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._weighted([np.ravel(member.predict(X)) for member in self.members_])

    def _weighted(self, answers: list[np.ndarray]) -> np.ndarray:
        return np.sum([weight * answer for weight, answer in zip(self.weights, answers, strict=True)], axis=0)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.members[0][1])


exported_pipeline = build_pipeline()
