"""Build the scikit-learn pipeline that a tree stands for."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from autopipe.engine.genome import BaseBuilder
from autopipe.pipelines.constraints import Signs, held_monotone
from autopipe.pipelines.encoders import table_encoder, with_numbers_as_they_are
from autopipe.pipelines.needs import Needs
from autopipe.pipelines.tree import INPUT, UNION, Tree
from autopipe.records import FitPlan, Profile, Timeline
from autopipe.space import capabilities
from autopipe.space.component import seeded
from autopipe.steps import Calibrated, CodedLabels, ColumnMask, CombineDFs, RowSample, Stacked, TableEncoder


class Builder(BaseBuilder[Tree]):
    """Builds unfitted, seeded pipelines from trees. They take the table as the problem's reader gives it.

    All share the run's seed, so that two which start alike can share their preprocessing.
    """

    def __init__(
        self,
        profile: Profile,
        seed: int,
        preprocessor: BaseEstimator | None = None,
        encoding: Mapping[str, object] | None = None,
        timeline: Timeline | None = None,
        monotone: Signs | None = None,
    ) -> None:
        self.monotone = monotone or {}
        self.encoding = encoding or {}
        self.profile = profile
        self.preprocessor = seeded(preprocessor, seed)
        self.seed = seed
        self.ordered = "ordered" in profile.meta_features
        # Our own steps get whichever of these they have a parameter for.
        self.context: dict[str, object] = {
            "random_state": seed,
            "ordered": self.ordered,
            "classify": profile.task == "classification",
            **{name: self.encoding[name] for name in ("spelled", "integer_codes") if name in self.encoding},
            **(vars(timeline) if timeline else {}),
        }

    def build(self, tree: Tree, plan: FitPlan) -> Pipeline:
        """Build a tree's pipeline, with the plan's boosting rounds and sample of rows."""
        model = self._model(tree, 0)
        if plan.rounds:
            model = _with_rounds(model, plan)
        root = tree.operators[0]
        transformers = [] if self.preprocessor is None else [clone(self.preprocessor)]
        if not root.traits.takes_table:
            transformers += self._branch(tree, 1, Needs().behind(root))
        pipeline = Pipeline([*_named(transformers), ("model", model)])
        if plan.rows is None:
            return pipeline
        return Pipeline([("model", RowSample(pipeline, plan.rows, self.ordered))])

    def columns(self, tree: Tree) -> set[Hashable]:
        """Find the user's columns that the tree reads, if they have names."""
        leaves = [position for position, step in enumerate(tree.steps) if step.name == INPUT]
        return {name for leaf in leaves for name in self._kept(tree, leaf - 1)}

    def _kept(self, tree: Tree, position: int) -> tuple[Hashable, ...]:
        """List the columns that the node just above a leaf lets through."""
        operator = tree.operator_at(position)
        if operator is not None and operator.traits.kind == "ColumnSet":
            return tuple(operator.create(tree.steps[position].genes, {}).chosen(self.profile.columns))
        if operator is None or operator.traits.kind != "Mask":
            return self.profile.columns
        bits = tree.steps[position].bits
        return tuple(name for name, bit in zip(self.profile.columns, bits, strict=True) if bit == "1")

    def _model(self, tree: Tree, position: int) -> BaseEstimator:
        model = tree.by_position[position].create(tree.steps[position].genes, self.context)
        if position == 0 and "probability_metric" in self.profile.meta_features and not hasattr(model, "predict_proba"):
            model = Calibrated(model, self.ordered)
        if self.monotone:
            model = held_monotone(model, self.monotone)
        return with_fitting_labels(model, self.profile)

    def _branch(self, tree: Tree, position: int, needs: Needs) -> list[BaseEstimator]:
        """Build the steps from the table up to this node, first step first."""
        step = tree.steps[position]
        if step.name == INPUT:
            return [] if "sparse" in self.profile.meta_features else [self._encoder(needs, {})]
        if step.name == UNION:
            branches = [self._branch(tree, i, needs) or [_identity()] for i in tree.inputs(position)]
            return [CombineDFs(*(Pipeline(_named(branch)) for branch in branches))]
        operator = tree.by_position[position]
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

    def _encoder(self, needs: Needs, evolved: Mapping[str, object]) -> TableEncoder:
        options = needs.options(evolved)
        if self.monotone:  # a constrained forest takes no missing values
            return table_encoder(self.profile, monotone=list(self.monotone), **options | {**self.encoding})
        if needs.literal:
            options = {"keep_missing": needs.takes_missing, "flag_missing": False, **options}
            return table_encoder(self.profile, **options | with_numbers_as_they_are(self.encoding))
        if needs.held_time and self.ordered:
            options["hold_time"] = True
        keep_missing = not needs.finite and not needs.scaled
        return table_encoder(self.profile, keep_missing=keep_missing, **options | {**self.encoding})


def with_fitting_labels(model: BaseEstimator, profile: Profile) -> BaseEstimator:
    """Wrap a classifier in `CodedLabels` if it would refuse the labels as they are."""
    last = model[-1] if isinstance(model, Pipeline) else model
    wants_codes = profile.task == "classification" and capabilities.has(last, capabilities.NEEDS_CODED_LABELS)
    return CodedLabels(model) if wants_codes or "odd_labels" in profile.meta_features else model


def _with_rounds(model: BaseEstimator, plan: FitPlan) -> BaseEstimator:
    """Fix the rounds of the layer that stops early, if there is one."""
    if hasattr(model, "with_rounds"):
        return model.with_rounds(plan.rounds, plan.stop)
    if hasattr(model, "estimator"):
        model.estimator = _with_rounds(model.estimator, plan)
    return model


def _identity() -> FunctionTransformer:
    return FunctionTransformer(accept_sparse=True, feature_names_out="one-to-one")


def _named(transformers: list[BaseEstimator]) -> list[tuple[str, BaseEstimator]]:
    """Name each step after its class, in snake case, with a number if the name is taken."""
    steps = []
    seen = Counter(["model"])  # the last step's name
    for step in transformers:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(step).__name__).lower()
        seen[name] += 1
        steps.append((name if seen[name] == 1 else f"{name}_{seen[name]}", step))
    return steps
