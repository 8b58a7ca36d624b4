"""The types of data that flow in a tree, and which trees may be created."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deap import gp

from autopipe.pipelines.needs import Needs, encoders_in
from autopipe.pipelines.tree import INPUT, UNION, Node, Step, Tree
from autopipe.records import Profile
from autopipe.space import Operator, Space
from autopipe.space.masks import Bounds, to_text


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
    """Turns steps into typed trees. An operator has one DEAP primitive, a form, for each type of input it takes."""

    def __init__(self, space: Space, profile: Profile) -> None:
        self.space = space
        self.profile = profile
        self.operators = {operator.name: operator for operator in space.operators}
        self.mask_bounds = Bounds(len(profile.columns), 1, len(profile.columns))
        self.pset = gp.PrimitiveSetTyped("pipeline", [], Prediction)
        self.leaf = gp.Terminal(INPUT, True, _input_type(profile))
        self._forms: dict[str, list[gp.Primitive]] = defaultdict(list)
        signatures = [(op.name, *signature) for op in space.operators for signature in _signatures(op)]
        signatures += [(UNION, [matrix, matrix], matrix) for matrix in _MATRICES.values()]
        # The most specific result comes first, so that a node promises all that it can.
        for name, inputs, result in sorted(signatures, key=lambda signature: -len(signature[2].__mro__)):
            form_name = f"{name}_{inputs[0].__name__}_{result.__name__}"
            self.pset.addPrimitive(name, inputs, result, form_name)
            self._forms[name].append(self.pset.mapping[form_name])

    def producers(self, wanted: type) -> dict[str, list[gp.Primitive]]:
        """Find the forms that give `wanted`, by operator name."""
        forms = defaultdict(list)
        for form in self.pset.primitives[wanted]:
            forms[self.pset.context[form.name]].append(form)
        return forms

    def mask_step(self, name: str, mask: int) -> Step:
        return Step(name, (to_text(mask, self.mask_bounds.width),))

    def assemble(self, steps: Sequence[Step], *, literally: bool = False) -> Tree | None:
        """Make the typed tree of these steps, or None if it is ill typed, too large, pointless or off the template.

        `literally` allows the pointless, and any size for the user's own pipelines.
        """
        nodes: list[Node | gp.Terminal] = []
        types: list[type] = []  # a stack of what the branches so far give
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
        is_own = literally and all(operator.own for operator in tree.operators)
        if tree.size > self.space.max_operators and not is_own:
            return None
        if literally:
            return tree
        has_idle_encoder = any(_changes_nothing(nodes[position], needs) for position, needs in encoders)
        return tree if not has_idle_encoder and _is_sensible(tree) else None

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


def _input_type(profile: Profile) -> type:
    if "signed" in profile.meta_features:
        return Matrix
    return NonNegative if "sparse" in profile.meta_features else Table


def _signatures(operator: Operator) -> Iterator[tuple[list[type], type]]:
    """Yield the input types and the result type of each of an operator's forms."""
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
    """Tell whether each step can add something: no twin branches, full masks, repeats or needless scalers."""
    unions = [tree.inputs(position) for position, name in enumerate(tree.shape) if name == UNION]
    if len(unions) > 2 or any(tree.branch(left) == tree.branch(right) for left, right in unions):
        return False
    for position, operator in tree.by_position.items():
        if operator.traits.kind == "Mask" and "0" not in tree.steps[position].bits:
            return False
        feeder = tree.operator_at(position + 1)
        if feeder is operator:
            return False
        if feeder is None or (operator.own and feeder.own):  # the user put them together
            continue
        needs_no_scaler = operator.traits.rescales or (operator.traits.ignores_scale and operator.is_model)
        if feeder.traits.rescales and needs_no_scaler:
            return False
    return True
