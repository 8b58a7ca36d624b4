"""Every feature has a name, and knows the user's columns that it came from."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_export_agrees, problem_of, trees_with_every_operator
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from autopipe import AutoPipe, steps
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan
from autopipe.space import parse_space
from autopipe.steps import feature_sources

TABLE = pd.DataFrame(
    {"size": [1, np.nan, 3, 4], "colour": pd.Categorical(["red", "red", "blue", None]), ("x", 7): [1.0, 0, 0, 2]}
)
Y = [1.0, 2.0, 3.0, 5.0]


def test_features_are_named_after_their_columns():
    assert feature_sources(make_pipeline(steps.TableEncoder()).fit(TABLE, Y)) == {
        "size": ("size",),
        "('x', 7)": (("x", 7),),
        "missingindicator_size": ("size",),
        "colour=red": ("colour",),
        "colour=blue": ("colour",),
        "colour is missing": ("colour",),
    }


def test_sources_follow_masks_unions_products_and_projections():
    left = make_pipeline(steps.ColumnMask(["size", "colour"]), steps.TableEncoder(), PCA(1))
    right = make_pipeline(steps.ColumnMask([("x", 7)]), steps.TableEncoder())
    reader = steps.ReadTable(["size", ("x", 7)], ["colour"])
    pairs = PolynomialFeatures(interaction_only=True, include_bias=False)
    assert feature_sources(make_pipeline(reader, steps.CombineDFs(left, right), pairs).fit(TABLE, Y)) == {
        "left__pca0": ("size", "colour"),
        "right__('x', 7)": (("x", 7),),
        "left__pca0 right__('x', 7)": ("size", "colour", ("x", 7)),
    }


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_every_operator_names_its_features_and_sources_are_what_moves_them(raw):
    X, y = raw
    problem = problem_of(X, y)
    species, builder = (
        TreeSpecies(parse_space(None, None, problem.profile), problem.profile),
        Builder(problem.profile, 0),
    )
    for tree in trees_with_every_operator(species):
        if tree.operators[0].traits.takes_table:  # its features are the columns themselves
            continue
        pipeline = Pipeline([("read", problem.reader), *builder.build(tree, FitPlan()).steps[:-1]]).fit(X, y)
        before, sources = pipeline.transform(X), feature_sources(pipeline)
        assert len(sources) == before.shape[1], str(tree)
        after = pipeline.transform(X.assign(colour=X["colour"].to_numpy()[::-1]))
        moved = ~np.isclose(before, after, equal_nan=True).all(axis=0)
        assert all("colour" in columns for columns, did in zip(sources.values(), moved, strict=True) if did), str(tree)


@pytest.mark.parametrize(
    "step",
    [steps.ZeroCount(), steps.OneHotEncoder(2, 0.3), steps.CategoricalSelector(2), steps.ContinuousSelector(2)],
    ids=lambda step: type(step).__name__,
)
def test_tpots_steps_name_their_features(step):
    matrix = np.column_stack([[0, 0, 0, 1], Y])
    assert step.fit(matrix).transform(matrix).shape[1] == len(set(step.get_feature_names_out(["a", "b"])))


def test_a_winner_names_its_features_behind_a_preprocessor_too(inline, raw):
    own = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(sparse_output=False), ["member"]))
    model = AutoPipe(include=["Ridge"], template="Ridge", generations=0, population_size=1, preprocessor=own).fit(*raw)
    assert list(feature_sources(model.fitted_pipeline_[:-1]).values()) == [("age",), ("member",), ("member",)]
    transformers = model.set_params(preprocessor=None).fit(*raw).fitted_pipeline_[:-1]
    named = transformers.set_output(transform="pandas").transform(raw[0])
    assert {"size", "colour=red", "joined weekday", "town target mean", "note topic 0"} <= set(named)


def test_an_ensemble_in_time_order_names_each_members_features(inline, raw, tmp_path):
    columns = raw[0].drop(columns="note").to_dict("list")
    search = AutoPipe(
        config_dict="light", time_column="joined", generations=0, population_size=12, cv=2, random_state=0
    )
    y = raw[1] + 4 * (raw[0]["age"].between(35, 60))  # a step for a tree, beside lines for a linear model
    sources = feature_sources(search.fit(columns, y).fitted_pipeline_)
    members = [name for name, _ in search.fitted_pipeline_[0].estimator_[-1].members]
    assert {name.partition("__")[0] for name in sources} == set(members)
    assert sources[f"{members[0]}__size"] == ("size",)
    assert_export_agrees(search, tmp_path, (columns, y), raw[0])


@pytest.mark.parametrize(
    "settings", [{}, {"numbers": "raw", "categories": "codes", "keep_missing": True}, {"knots": 3}]
)
def test_the_parts_are_a_column_transformers(raw, settings):
    table, encoder = problem_of(*raw).X, steps.TableEncoder(**settings)
    stock = ColumnTransformer(encoder.parts(table))
    np.testing.assert_allclose(stock.fit_transform(table, raw[1]), encoder.fit_transform(table, raw[1]), atol=1e-9)
