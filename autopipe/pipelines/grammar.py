"""The types of data that flow in a tree, and which trees may be born."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from deap import gp

from autopipe.pipelines.needs import Needs, encoders_in
from autopipe.pipelines.tree import INPUT, UNION, Node, Step, Tree
from autopipe.records import Profile
from autopipe.space import Operator, Space
from autopipe.space.masks import Bounds


class Prediction:
    """What the root gives."""


class Matrix:
    """Numbers, perhaps sparse and of either sign."""


class Dense(Matrix):
    """Not sparse."""


class NonNegative(Matrix):
    """Nothing below zero."""


class DenseNonNegative(Dense, NonNegative):
    """Both."""


class Columns(DenseNonNegative):
    """The user's own columns. They suit any operator, because they are encoded for the one they feed."""


class Table(Columns):
    """All of the user's columns: the only place for a mask."""


_MATRICES = {(False, False): Matrix, (True, False): Dense, (False, True): NonNegative, (True, True): DenseNonNegative}


class Grammar:
    """An operator has one DEAP primitive, a form, for each type of input that it takes."""

    def __init__(self, space: Space, profile: Profile) -> None:
        self.space = space
        self.profile = profile
        self.operators = {operator.name: operator for operator in space.operators}
        leaf = (
            Matrix if "signed" in profile.meta_features else NonNegative if "sparse" in profile.meta_features else Table
        )
        self.mask_bounds = Bounds(len(profile.columns), 1, len(profile.columns))
        self.pset = gp.PrimitiveSetTyped("pipeline", [], Prediction)
        self.leaf = gp.Terminal(INPUT, True, leaf)
        self._forms: dict[str, list[gp.Primitive]] = defaultdict(list)
        signatures = [(op.name, *signature) for op in space.operators for signature in _signatures(op)]
        signatures += [(UNION, [matrix, matrix], matrix) for matrix in _MATRICES.values()]
        # The most specific result comes first, so that a node promises all that it can.
        for name, inputs, result in sorted(signatures, key=lambda signature: -len(signature[2].__mro__)):
            form_name = f"{name}_{inputs[0].__name__}_{result.__name__}"
            self.pset.addPrimitive(name, inputs, result, form_name)
            self._forms[name].append(self.pset.mapping[form_name])

    def producers(self, wanted: type) -> dict[str, list[gp.Primitive]]:
        """The forms that give `wanted`, by operator name."""
        forms = defaultdict(list)
        for form in self.pset.primitives[wanted]:
            forms[self.pset.context[form.name]].append(form)
        return forms

    def assemble(self, steps: Sequence[Step], *, literally: bool = False) -> Tree | None:
        """The typed tree of these steps, or None if it is ill typed, too large, pointless or off the template.

        `literally` allows the pointless, and any size for the user's own pipelines.
        """
        nodes: list[Any] = []
        types: list[type] = []
        for position, step in reversed(list(enumerate(steps))):
            node = self.leaf if step.name == INPUT else self._node(step, types[::-1], is_root=position == 0)
            if node is None:
                return None
            types = [*types[: len(types) - node.arity], node.ret]
            nodes.append(node)
        if types != [Prediction]:
            return None
        nodes.reverse()
        encoders = list(encoders_in(Tree(nodes))) if any(map(_is_encoder, nodes)) else []
        for position, needs in encoders:
            nodes[position] = _without_idle_genes(nodes[position], needs)
        tree = Tree(nodes)
        if self.space.template:
            return tree if self._follows_template(tree) else None
        if not literally and any(_changes_nothing(nodes[position], needs) for position, needs in encoders):
            return None
        is_own = literally and all(operator.own for operator in tree.operators)
        return tree if (is_own or tree.size <= self.space.max_operators) and (literally or _is_sensible(tree)) else None

    def _node(self, step: Step, given: list[type], is_root: bool) -> Node | None:
        for form in self._forms[step.name]:
            if (form.ret is Prediction) == is_root and all(map(issubclass, given, form.args)):
                return Node(form, self.operators.get(step.name), step)
        return None

    def _follows_template(self, tree: Tree) -> bool:
        slots = self.space.template or []
        chain = tree.operators[::-1]
        is_chain = len(tree) - 1 == len(chain) == len(slots)
        return is_chain and all(operator in slot for operator, slot in zip(chain, slots, strict=True))


def _signatures(operator: Operator) -> Iterator[tuple[list[type], type]]:
    traits = operator.traits
    if traits.takes_table:
        yield [Table], Prediction
        return
    if traits.kind in ("Mask", "ColumnSet", "Encoder"):
        yield ([Columns], DenseNonNegative) if traits.kind == "Encoder" else ([Table], Columns)
        return
    for (dense, non_negative), matrix in _MATRICES.items():
        if (dense or traits.takes_sparse) and (non_negative or not traits.needs_non_negative):
            stays_non_negative = non_negative if traits.signs == "kept" else traits.signs == "non_negative"
            yield [matrix], _MATRICES[dense or traits.makes_dense, stays_non_negative]
            if operator.is_model:
                yield [matrix], Prediction


def _is_encoder(node: Node | gp.Terminal) -> bool:
    operator = getattr(node, "operator", None)
    return operator is not None and operator.traits.kind == "Encoder"


def _without_idle_genes(encoder: Node, needs: Needs) -> Node:
    """Reset the genes that the model overrules, so that one pipeline has one key and one label."""
    assert encoder.operator is not None
    ranges = encoder.operator.ranges
    forced = {name: value for name, value in needs.forced.items() if name in ranges}
    named_genes = zip(ranges, encoder.step.genes, strict=True)
    genes = tuple(ranges[name].start if name in forced else gene for name, gene in named_genes)
    return Node(encoder, encoder.operator, encoder.step._replace(genes=genes), forced)


def _changes_nothing(encoder: Node, needs: Needs) -> bool:
    """Tell whether it is the encoder that the branch would get anyway."""
    assert encoder.operator is not None
    values = encoder.operator.values(encoder.step.genes)
    evolved = {name: value for name, value in values.items() if name not in encoder.operator.pinned}
    return needs.options(evolved) == needs.options({})


def _is_sensible(tree: Tree) -> bool:
    if tree.shape.count(UNION) > 2:
        return False
    for position, step in enumerate(tree.steps):
        inputs, operator = tree.inputs(position), tree.operator_at(position)
        if step.name == UNION and tree.branch(inputs[0]) == tree.branch(inputs[1]):
            return False
        if operator is None:
            continue
        if operator.traits.kind == "Mask" and "0" not in step.genes[0]:
            return False
        if feeder := tree.operator_at(inputs[0]):
            if operator.own and feeder.own and feeder is not operator:
                continue  # the user put them together
            needs_no_scaler = operator.traits.rescales or (operator.traits.ignores_scale and operator.is_model)
            if feeder is operator or (feeder.traits.rescales and needs_no_scaler):
                return False
    return True
