import os
import pickle
import subprocess
import sys
from random import Random

import numpy as np
import pandas as pd
from ruff import find_ruff_bin

from autopipe.data.define import Training, define_problem
from autopipe.parameters import SearchParameters
from autopipe.pipelines.tree import UNION, Step

# Fits the export in a process where autopipe cannot be imported, then saves and loads the result.
RETRAIN = """
import pickle, sys
sys.modules["autopipe"] = sys.modules["operator_configs"] = None
import exported
training, new_rows = pickle.load(open("data.pickle", "rb"))
assert not any(name.endswith("_") for name in vars(exported.exported_pipeline[0]))
model = pickle.loads(pickle.dumps(exported.fit(*training)))
answer = model.predict_proba if hasattr(model, "predict_proba") else model.predict
pickle.dump((model.predict(new_rows), answer(new_rows), answer(new_rows[:1])), open("answers.pickle", "wb"))
"""


def budget_seconds(seconds):
    """Lengthen a test's time budget where workers are slow to start, as under Wine."""
    return seconds + float(os.environ.get("WORKER_START_SECONDS", 0))


def answers_of_export(code, folder, training, new_rows):
    """Predictions, probabilities (or predictions again), and the latter for the first row alone."""
    (folder / "exported.py").write_text(code, encoding="utf-8")
    (folder / "data.pickle").write_bytes(pickle.dumps((training, new_rows)))
    subprocess.run([sys.executable, "-W", "error::FutureWarning", "-c", RETRAIN], cwd=folder, check=True)
    return pickle.loads((folder / "answers.pickle").read_bytes())


def assert_export_agrees(model, folder, training, new_rows):
    predictions, answers, _ = answers_of_export(model.export(), folder, training, new_rows)
    np.testing.assert_allclose(answers, getattr(model, "predict_proba", model.predict)(new_rows), atol=1e-5)
    if model.task_ == "classification":
        np.testing.assert_array_equal(predictions, model.predict(new_rows))


def assert_passes_ruff(code):
    for command in (["check"], ["format", "--diff"]):
        arguments = [find_ruff_bin(), *command, "--isolated", "--no-cache", "-"]
        result = subprocess.run(arguments, input=code, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stdout + result.stderr


def beside_noise(values):
    return pd.DataFrame({"c": values, "noise": np.random.default_rng(1).normal(size=len(values))})


def held_out_score(model, X, y):
    cut = len(y) * 2 // 3
    return model.fit(X[:cut], y[:cut]).score(X[cut:], y[cut:])


def problem_of(
    X, y, sample_weight=None, groups=None, core_seconds=60, seed=0, pooled=False, preprocessor=None, **params
):
    training, params = Training(X, y, sample_weight, groups), SearchParameters()._with_values(**params)
    return define_problem(
        training, params, core_seconds=core_seconds, seed=seed, pooled=pooled, preprocessor=preprocessor
    )


def outcome_of(model):
    """All that two searches must agree on to be the same."""
    board = model.leaderboard_.drop(columns=["seconds", "elapsed"])
    return board.to_csv(), model.export()


def trees_with_every_operator(species):
    """Small grown trees that between them hold each operator and a union, with the starting genes."""
    operators, trees, rng = species.grammar.operators, [], Random(0)
    unseen = {*operators, UNION}
    while unseen:
        tree = species.grow(rng)
        if tree.size <= 3 and unseen & set(tree.shape):
            has_start = {name for name, operator in operators.items() if operator.start}
            steps = [Step(name, operators[name].start if name in has_start else genes) for name, genes in tree.steps]
            if tree := species.grammar.assemble(steps):
                trees.append(tree)
                unseen -= set(tree.shape)
    return trees
