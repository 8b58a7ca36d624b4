"""Properties of growth, mutation and crossover, in every preset and for every type of input."""

import json
from collections import Counter
from functools import cache
from itertools import product
from random import Random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier, is_regressor

from autopipe.pipelines import mutation
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.grammar import Prediction
from autopipe.pipelines.species import TreeSpecies
from autopipe.pipelines.tree import INPUT, UNION, Step
from autopipe.records import FitPlan, Profile
from autopipe.space import parse_space

SETTINGS = [
    (config, template, task, facts)
    for task, model in [("classification", "Classifier"), ("regression", "Regressor")]
    for config, template, facts in [
        ("default", None, ("categories", "positive_target")),
        ("light", None, ()),
        ("sparse", None, ("sparse",)),
        ("sparse", None, ("sparse", "signed")),
        ("default", None, ("sparse",)),
        ("light", f"Selector-Transformer-{model}", ()),
    ]
]


@cache
def species_for(config, template=None, task="classification", facts=()):
    profile = Profile(task, 200, 8, 1, () if "sparse" in facts else tuple("abcdefgh"), frozenset(facts))
    return TreeSpecies(parse_space(config, template, profile), profile)


any_species = st.sampled_from(SETTINGS).map(lambda setting: species_for(*setting))
generators = st.integers(0, 2**32).map(Random)


def evolved(species, rng):
    """A tree some mutations away from a grown one, which reaches shapes that growth does not."""
    tree = species.grow(rng)
    for _ in range(rng.randrange(6)):
        tree = next(species.mutants(tree, rng), tree)
    return tree


def assert_sound(tree, species):
    assert tree.root.ret is Prediction
    assert tree.searchSubtree(0).stop == len(tree)
    assert tree.size <= 6
    for position, node in enumerate(tree):
        for wanted, feeder in zip(getattr(node, "args", ()), tree.inputs(position), strict=True):
            assert issubclass(tree[feeder].ret, wanted)
        if node.name == "ColumnMask":
            assert tree[position + 1].name == INPUT
            assert "1" in node.step.genes[0]
            assert "0" in node.step.genes[0] or species.grammar.space.template
        elif operator := tree.operator_at(position):
            for values, gene in zip(operator.ranges.values(), node.step.genes, strict=True):
                assert values.gene(values.value(gene)) == gene
    read_back = [Step(name, tuple(genes)) for name, genes in json.loads(tree.key)]
    assert species.grammar.assemble(read_back).steps == tree.steps
    profile = species.grammar.profile
    pipeline = clone(Builder(profile, 0).build(tree, FitPlan()))
    assert (is_classifier if profile.task == "classification" else is_regressor)(pipeline)


def mutated(mutation, species, rng):
    for _ in range(60):
        parent = evolved(species, rng)
        if (child := mutation(parent, species.grammar, rng)) and child.key != parent.key:
            assert_sound(child, species)
            return parent, child
    return assume(False)


def changed_steps(parent, child):
    return [(old, new) for old, new in zip(parent.steps, child.steps, strict=True) if old != new]


@given(any_species, generators)
def test_grown_trees_are_well_typed_and_build(species, rng):
    assert_sound(species.grow(rng), species)


@given(any_species, generators)
def test_mutants_are_well_typed_and_leave_the_parent_alone(species, rng):
    parent = evolved(species, rng)
    before = [getattr(node, "step", None) for node in parent]
    for child in species.mutants(parent, rng):
        assert child.key != parent.key
        assert_sound(child, species)
    assert [getattr(node, "step", None) for node in parent] == before


@given(any_species, generators)
def test_insert_adds_an_operator_and_keeps_the_rest(species, rng):
    parent, child = mutated(mutation.insert, species, rng)
    assert child.size == parent.size + 1
    assert child.steps[0] == parent.steps[0]
    assert not Counter(parent.steps) - Counter(child.steps)


@given(any_species, generators)
def test_shrink_removes_nodes_but_never_the_model(species, rng):
    parent, child = mutated(mutation.shrink, species, rng)
    assert len(child) < len(parent)
    assert child.steps[0] == parent.steps[0]
    # An encoder's genes are reset if the removed step was all that they mattered to.
    assert {step.name for step in Counter(child.steps) - Counter(parent.steps)} <= {"TableEncoder"}


@given(any_species, generators)
def test_replace_operator_swaps_exactly_one(species, rng):
    [(old, new)] = changed_steps(*mutated(mutation.replace_operator, species, rng))
    assert old.name != new.name


@given(any_species, generators)
def test_replace_parameter_changes_a_few_genes_of_one_operator(species, rng):
    [(old, new)] = changed_steps(*mutated(mutation.replace_parameter, species, rng))
    assert old.name == new.name != "ColumnMask"
    assert 1 <= sum(a != b for a, b in zip(old.genes, new.genes, strict=True)) <= 3


@given(generators)
def test_flip_mask_changes_only_a_mask(rng):
    [(old, new)] = changed_steps(*mutated(mutation.flip_mask, species_for("light"), rng))
    assert old.name == new.name == "ColumnMask"
    assert len(old.genes[0]) == len(new.genes[0])


def test_a_lone_model_cannot_shrink_but_can_be_replaced():
    species, rng = species_for("light"), Random(0)
    lone = species.portfolio()[0][0]
    assert mutation.shrink(lone, species.grammar, rng) is None
    assert mutation.replace_operator(lone, species.grammar, rng).shape[0] != lone.shape[0]


@given(any_species, generators)
def test_crossover_takes_everything_from_an_eligible_pair(species, rng):
    first = evolved(species, rng)
    for second in [evolved(species, rng), *list(species.mutants(first, rng))[::7]]:
        children = list(species.crosses(first, second, rng))
        shared = set(first.shape) & set(second.shape) - {INPUT, UNION}
        assert species.eligible(first, second) == (bool(shared) and first.key != second.key)
        assert species.eligible(first, second) or not children
        for child in children:
            assert_sound(child, species)
            assert child.key not in (first.key, second.key)
            for name, genes in (step for step in child.steps if step.name != "ColumnMask"):
                sources = [step.genes for step in first.steps + second.steps if step.name == name]
                assert all(any(source[i] == gene for source in sources) for i, gene in enumerate(genes))


def tree_of(species, *names):
    operators = species.grammar.operators
    genes = {name: operator.start for name, operator in operators.items()} | {"ColumnMask": ("11110000",)}
    return species.grammar.assemble([Step(name, genes.get(name, ())) for name in (*names, INPUT)])


def test_crossover_exchanges_parameters_and_inputs():
    species, rng = species_for("light"), Random(0)
    first = tree_of(species, "KNeighborsClassifier", "PCA")
    other = tree_of(species, "KNeighborsClassifier", "Normalizer")
    second = species.grammar.assemble(other.with_step(0, Step("KNeighborsClassifier", (77, *other.steps[0].genes[1:]))))
    children = {(child.steps[0].genes[0], child.shape[1]) for child in species.crosses(first, second, rng)}
    assert children == {(77, "PCA"), (10, "Normalizer")}


@pytest.mark.parametrize(
    ("setting", "refused", "accepted"),
    [
        (("light",), ["MultinomialNB", "PCA"], ["MultinomialNB", "MinMaxScaler", "PCA"]),
        (("light",), ["GaussianNB", "ColumnMask", "PCA"], ["GaussianNB", "PCA", "ColumnMask"]),
        (("light",), ["DecisionTreeClassifier", "RobustScaler"], ["GaussianNB", "RobustScaler"]),
        (("light",), ["GaussianNB", UNION, "PCA", INPUT, "PCA"], ["GaussianNB", UNION, "PCA", INPUT]),
        (("light",), ["PCA"], ["GaussianNB", "LogisticRegression"]),
        (("default", None, "classification", ("sparse",)), ["GaussianNB"], ["GaussianNB", "PCA"]),
        (("sparse", None, "classification", ("sparse", "signed")), ["MultinomialNB"], ["BernoulliNB"]),
    ],
)
def test_invalid_and_pointless_trees_are_not_born(setting, refused, accepted):
    assert tree_of(species_for(*setting), *refused) is None
    assert tree_of(species_for(*setting), *accepted).shape == (*accepted, INPUT)


def test_growth_reaches_every_kind_of_node():
    species, rng = species_for("default"), Random(0)
    trees = [species.grow(rng) for _ in range(300)]
    inner_kinds = {operator.traits.kind for tree in trees for operator in tree.operators[1:]}
    assert inner_kinds == {"Mask", "Encoder", "Selector", "Transformer", "Classifier"}
    assert any(UNION in tree.shape for tree in trees)


@pytest.mark.parametrize(
    ("model", "facts", "n_encodings"),
    [
        ("ExtraTreesClassifier", (), 1),
        ("ExtraTreesClassifier", ("categories",), 7),
        ("LogisticRegression", (), 8),
        ("LogisticRegression", ("categories",), 48),
    ],
)
def test_each_encoding_has_one_label_which_says_what_is_built(model, facts, n_encodings):
    species = species_for("default", facts=facts)
    grammar, encoder = species.grammar, species.grammar.operators["TableEncoder"]
    root = Step(model, grammar.operators[model].start)
    choices = [[r.start] if name in encoder.pinned else range(len(r.values)) for name, r in encoder.ranges.items()]
    chains = [[root], *([root, Step(encoder.name, genes)] for genes in product(*choices))]
    trees = {tree.key: tree for chain in chains if (tree := grammar.assemble([*chain, Step(INPUT)]))}
    built = {str(tree): Builder(grammar.profile, 0).build(tree, FitPlan())[0] for tree in trees.values()}
    assert len(trees) == len(built) == len(set(map(repr, built.values()))) == n_encodings
    for label, step in list(built.items())[1:]:
        assert f"TableEncoder__knots={step.knots}, TableEncoder__numbers={step.numbers}, " in label
        assert f"TableEncoder__pairs={step.pairs})" in label


def test_the_label_is_tpots_string():
    tree = tree_of(species_for("light"), "GaussianNB", UNION, INPUT, "PCA")
    assert str(tree) == (
        "GaussianNB(CombineDFs(input_matrix, PCA(input_matrix, PCA__n_components=0.99, PCA__whiten=False)), "
        "GaussianNB__var_smoothing=0.01)"
    )
