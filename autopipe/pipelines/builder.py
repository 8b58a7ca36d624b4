"""Build the scikit-learn pipeline that a tree stands for."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from autopipe.pipelines.encoders import table_encoder, with_numbers_as_they_are
from autopipe.pipelines.needs import Needs
from autopipe.pipelines.tree import INPUT, UNION, Tree
from autopipe.records import FitPlan, Profile
from autopipe.space.component import seeded
from autopipe.steps import Calibrated, CodedLabels, ColumnMask, CombineDFs, RowSample, Stacked, TableEncoder


class Builder:
    """Its pipelines are unfitted and seeded, and take the table as the problem's reader gives it.

    All share the run's seed, so that two which start alike can share their preprocessing.
    """

    def __init__(
        self, profile: Profile, seed: int, preprocessor: Any = None, encoding: Mapping[str, object] | None = None
    ) -> None:
        self.encoding = encoding or {}
        self.profile = profile
        self.preprocessor = seeded(preprocessor, seed)
        self.seed = seed
        self.ordered = "ordered" in profile.meta_features
        self.context = {"random_state": seed, "ordered": self.ordered, "classify": profile.task == "classification"}

    def build(self, tree: Tree, plan: FitPlan) -> Pipeline:
        model = _with_rounds(self._model(tree, 0), plan) if plan.rounds else self._model(tree, 0)
        root, first = tree.operator_at(0), [] if self.preprocessor is None else [clone(self.preprocessor)]
        pipeline = _named(
            first + ([] if root.traits.takes_table else self._branch(tree, 1, Needs().behind(root))), model
        )
        if plan.rows is None:
            return pipeline
        return Pipeline([("model", RowSample(pipeline, plan.rows, self.ordered))])

    def columns(self, tree: Tree) -> set[Any]:
        """The user's columns that the tree reads, if they have names."""
        leaves = [position for position, step in enumerate(tree.steps) if step.name == INPUT]
        return {name for leaf in leaves for name in self._kept(tree, leaf - 1)}

    def _kept(self, tree: Tree, position: int) -> tuple[Any, ...]:
        operator = tree.operator_at(position)
        if operator is not None and operator.traits.kind == "ColumnSet":
            return tuple(operator.create(tree.steps[position].genes, {}).chosen(self.profile.columns))
        if operator is None or operator.traits.kind != "Mask":
            return self.profile.columns
        bits = tree.steps[position].genes[0]
        return tuple(name for name, bit in zip(self.profile.columns, bits, strict=True) if bit == "1")

    def _model(self, tree: Tree, position: int) -> Any:
        operator = tree.operator_at(position)
        model = operator.create(tree.steps[position].genes, self.context)
        if position == 0 and "probability_metric" in self.profile.meta_features and not hasattr(model, "predict_proba"):
            model = Calibrated(model, self.ordered)
        return with_fitting_labels(model, self.profile)

    def _branch(self, tree: Tree, position: int, needs: Needs) -> list[Any]:
        step, operator = tree.steps[position], tree.operator_at(position)
        if step.name == INPUT:
            return [] if "sparse" in self.profile.meta_features else [self._encoder(needs, {})]
        if step.name == UNION:
            return [CombineDFs(*(_named(self._branch(tree, i, needs)) for i in tree.inputs(position)))]
        if operator.traits.kind == "Mask":
            return [ColumnMask(self._kept(tree, position)), self._encoder(needs, {})]
        if operator.traits.kind == "ColumnSet":
            return [operator.create(step.genes, {}), self._encoder(needs, {})]
        if operator.traits.kind == "Encoder":
            # What feeds an encoder is the input or a mask, so this replaces the branch's default encoder.
            return [*self._branch(tree, position + 1, needs)[:-1], self._encoder(needs, operator.values(step.genes))]
        if operator.is_model:
            estimator = Stacked(self._model(tree, position), self.ordered)
        else:
            estimator = operator.create(step.genes, self.context)
        return [*self._branch(tree, position + 1, needs.behind(operator)), estimator]

    def _encoder(self, needs: Needs, evolved: dict[str, Any]) -> TableEncoder:
        options = needs.options(evolved)
        if needs.literal:
            options = {"keep_missing": needs.takes_missing, "flag_missing": False, **options}
            return table_encoder(self.profile, **options | with_numbers_as_they_are(self.encoding))
        keep_missing = not needs.finite and not needs.scaled
        return table_encoder(self.profile, keep_missing=keep_missing, **options | {**self.encoding})


def with_fitting_labels(model: Any, profile: Profile) -> Any:
    last = model[-1] if isinstance(model, Pipeline) else model
    wants_codes = profile.task == "classification" and type(last).__module__.startswith("xgboost")
    return CodedLabels(model) if wants_codes or "odd_labels" in profile.meta_features else model


def _with_rounds(model: Any, plan: FitPlan) -> Any:
    """Fix the rounds of the layer that stops early, if there is one."""
    if hasattr(model, "with_rounds"):
        return model.with_rounds(plan.rounds, plan.stop)
    if hasattr(model, "estimator"):
        model.estimator = _with_rounds(model.estimator, plan)
    return model


def _named(transformers: list[Any], model: Any = None) -> Pipeline:
    steps, seen = [], Counter[str]()
    for step in transformers or (
        [] if model is not None else [FunctionTransformer(accept_sparse=True, feature_names_out="one-to-one")]
    ):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(step).__name__).lower()
        seen[name] += 1
        steps.append((name if seen[name] == 1 else f"{name}_{seen[name]}", step))
    return Pipeline(steps if model is None else [*steps, ("model", model)])
