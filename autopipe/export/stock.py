"""Put stock scikit-learn steps in the place of ours, wherever they give the same predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, NuSVC

from autopipe.data.task import Steps
from autopipe.export.stock_encoders import StockEncoders
from autopipe.records import Summary
from autopipe.space import capabilities
from autopipe.steps import (
    ColumnMask,
    CombineDFs,
    GuardedPipeline,
    Monotone,
    ReadTable,
    RecencyWeighted,
    RowSample,
    ScaledTarget,
    TableEncoder,
    Thresholded,
    Vote,
)
from autopipe.steps.base import fit_params
from autopipe.steps.encode_numbers import MARGIN, TREND_MARGIN
from autopipe.steps.plain import Guarded, LogVote, typed_columns
from autopipe.steps.targets import needs_positive_target

_PASS_ON_GROUPS = Pipeline, Monotone, ScaledTarget, RecencyWeighted, RowSample, Thresholded, Vote
_OWN_DECISIONS = SVC, NuSVC, FixedThresholdClassifier, TunedThresholdClassifierCV  # not always the likeliest class


class NeedsReader(Exception):
    """The pipeline cannot do without its reader."""


def stock_model(pipeline: Pipeline, summary: Summary) -> tuple[Pipeline, Summary]:
    """Give an unfitted pipeline that trains to the same model, with as few of our steps as it can have.

    The summary comes back without groups if they make no difference to that pipeline.
    """
    ungrouped = replace(summary, grouped=False, copies_reader=None)
    stock = _stock_pipeline(pipeline, ungrouped)
    if summary.grouped and splits_rows(stock):
        return _stock_pipeline(pipeline, summary), summary
    return stock, ungrouped


def splits_rows(pipeline: Pipeline) -> bool:
    """Tell whether some step may hold out training rows, and so has a use for groups."""
    steps = (step for step in estimators_in(pipeline) if not isinstance(step, _PASS_ON_GROUPS))
    return any(fit_params(step, None, [1]) and getattr(step, "stop", True) for step in steps)


def is_ours(estimator: object) -> bool:
    return any(cls.__module__.startswith("autopipe.") for cls in type(estimator).__mro__)


def _stock_pipeline(pipeline: Pipeline, summary: Summary) -> Pipeline:
    reader = pipeline[0]
    if not isinstance(reader, ReadTable) or not reader.unknown_shares_:  # 0.3.0's does not know its table
        return clone(pipeline)
    try:
        return _Translator(StockEncoders(reader, summary, is_read=False)).without_reader(clone(pipeline))
    except NeedsReader:
        copy = clone(pipeline)
        steps = _Translator(StockEncoders(reader, summary, is_read=True)).steps(copy.steps[1:], reader.needed_columns())
        return copy.set_params(steps=[copy.steps[0], *steps])


def estimators_in(estimator: BaseEstimator) -> list[BaseEstimator]:
    """List an estimator and all those inside it."""
    inner = [value for value in estimator.get_params().values() if hasattr(value, "get_params")]
    return [estimator, *(value for value in inner if not isinstance(value, type))]


@dataclass(frozen=True)
class _Translator:
    encoders: StockEncoders

    @property
    def _reader(self) -> ReadTable:
        return self.encoders.reader

    @property
    def _has_row_values(self) -> bool:
        """Whether weights or groups must reach the steps. Stock meta-estimators hand them on only by routing."""
        return self.encoders.summary.weighted or self.encoders.summary.grouped

    def without_reader(self, pipeline: Pipeline) -> Pipeline:
        reader, steps = self._reader, pipeline.steps[1:]
        codes = {name for part in estimators_in(pipeline) for name in getattr(part, "integer_codes", ())}
        is_plain = reader.plain_.keys() >= {*reader.numbers, *reader.categories}
        if not reader.plain_ or not is_plain or any(reader.plain_.get(name) == "cast" for name in codes):
            raise NeedsReader
        threshold = None
        if isinstance(last := steps[-1][1], Thresholded):
            steps[-1], threshold = (steps[-1][0], last.estimator), last.threshold
        categories = [name for name in reader.categories if reader.levels_[name].stand_ins] or None
        return self._guarded(pipeline, self.steps(steps, reader.needed_columns()), categories, threshold)

    def steps(self, steps: Steps, columns: Sequence[Hashable]) -> Steps:
        """Translate steps of which the first takes these columns of the table."""
        (name, first), *rest = steps
        later = [(later_name, self._model(step)) for later_name, step in rest]
        if type(first) is ColumnMask and isinstance(rest[0][1], TableEncoder):
            return self.steps(rest, list(first.columns))
        if isinstance(first, TableEncoder):
            for_trees = len(rest) == 1 and _is_tree(rest[0][1])
            if encoder := self.encoders.translate(first, columns, for_trees):
                return [("encoder", encoder), *later]
        if isinstance(first, CombineDFs) and not self._has_row_values:
            branches = [(side, Pipeline(self.steps(getattr(first, side).steps, columns))) for side in ("left", "right")]
            return [(name, FeatureUnion(branches)), *later]
        if isinstance(first, Thresholded) and isinstance(first.estimator, Vote):
            return [(name, first.set_params(estimator=self._vote(first.estimator, columns)))]
        if isinstance(first, Vote):
            return [(name, self._vote(first, columns))]
        return [*self._typing(columns), (name, self._model(first)), *later]

    def _typing(self, columns: Sequence[Hashable]) -> Steps:
        """Give the steps that hand these columns to a step of ours in the types that the reader would."""
        reader = self._reader
        if self.encoders.is_read:
            return [] if list(columns) == reader.needed_columns() else [("column_mask", ColumnMask(columns))]
        numbers, categories = ([c for c in columns if c in kind] for kind in (reader.numbers, reader.categories))
        if [*numbers, *categories] != list(columns):
            raise NeedsReader
        arguments = {"numbers": numbers, "categories": categories}
        return [("types", FunctionTransformer(typed_columns, kw_args=arguments))]

    def _vote(self, vote: Vote, columns: Sequence[Hashable]) -> BaseEstimator:
        members = [(name, self._member(member, columns)) for name, member in vote.members]
        if self._has_row_values:
            return vote.set_params(members=members)
        if is_classifier(vote) and self.encoders.summary.label_type != "float64":
            return LogVote(members, voting="soft", weights=vote.weights)
        is_mean = not is_classifier(vote) and not vote.offset and vote.scale == "linear"
        if is_mean and abs(sum(vote.weights) - 1) < 1e-12:
            return VotingRegressor(members, weights=vote.weights)
        return vote.set_params(members=members)

    def _member(self, member: BaseEstimator, columns: Sequence[Hashable]) -> Pipeline:
        if not isinstance(member, Pipeline):
            return Pipeline(self.steps([("model", member)], columns))
        steps = self.steps(member.steps, columns)
        return member.set_params(steps=steps) if self.encoders.is_read else self._guarded(member, steps, None, None)

    def _model(self, step: BaseEstimator) -> BaseEstimator:
        """Translate the wrappers around a model."""
        if isinstance(step, RecencyWeighted) and step.half_life is None:
            return step.estimator
        if not isinstance(step, ScaledTarget):
            return step
        step.estimator = self._model(step.estimator)
        is_standardized = step.scale == "linear" and not step.relative and not needs_positive_target(step.estimator)
        if is_standardized and not self._has_row_values:
            return TransformedTargetRegressor(step.estimator, transformer=StandardScaler())
        return step

    def _guarded(self, original: Pipeline, steps: Steps, categories: list | None, threshold: float | None) -> Pipeline:
        """Chain steps with the short form of the guards that `original` has."""
        guards = original if isinstance(original, GuardedPipeline) else GuardedPipeline([])
        margin = None if guards.bounds is None else TREND_MARGIN if guards.trend else MARGIN
        if all(guard is None for guard in (categories, margin, guards.sharpness, threshold)):
            return Pipeline(steps)
        model = steps[-1][1]
        is_likeliest = hasattr(model, "predict_proba") and _is_known(model) and not isinstance(model, _OWN_DECISIONS)
        if guards.bounds not in (None, "auto") or (is_classifier(model) and not is_likeliest) or guards.sharpness == 0:
            raise NeedsReader
        return Guarded(steps, categories, margin, guards.sharpness, threshold, self.encoders.summary.weighted)


def _is_known(model: BaseEstimator) -> bool:
    return type(model).__module__.partition(".")[0] in ("sklearn", "lightgbm", "autopipe")


def _is_tree(model: BaseEstimator) -> bool:
    while isinstance(model, Monotone | ScaledTarget | RecencyWeighted):
        model = model.estimator
    return capabilities.has(model, capabilities.TREES) and not model.get_params().get("linear_tree")
