"""Store many pipelines' out-of-fold and test predictions on the training and tuning lists, outside git.

A table that has its file is skipped, so the same command resumes. `portfolio.py` learns from the files.
"""

import pickle
import time
import warnings
from random import Random

import numpy as np
from sklearn.datasets import make_classification, make_regression
from tables import CACHE, read_tasks

from autopipe import AutoPipe
from autopipe.data.define import Training, define_problem
from autopipe.execution.evaluator import Evaluator
from autopipe.pipelines import mutation
from autopipe.pipelines.builder import Builder
from autopipe.pipelines.species import TreeSpecies
from autopipe.records import FitPlan, Stage
from autopipe.space import parse_space
from autopipe.steps.base import fit_rows
from autopipe.steps.sampling import random_rows

FOLDER = CACHE / "predictions"
MOST_ROWS, MOST_TEST_ROWS, MOST_WIDTH = 2400, 2000, 300
N_FOLDS = 2  # of three
N_CANDIDATES = 80
MOST_SECONDS = 1.5  # for one fold


def species_for(problem):
    return TreeSpecies(parse_space(None, None, problem.profile), problem.profile)


def problem_for(X, y, task):
    return define_problem(Training(X, y), AutoPipe(task=task, cv=3), seed=0, core_seconds=60)


def generic_species(task):
    """The default space as it applies to a small table of numbers."""
    X, y = (make_regression if task == "regression" else make_classification)(1000, 30, random_state=0)
    return species_for(problem_for(X, y - y.min() + 1, task))


def candidates(task):
    """The starting pipelines, and seeded variants of the likelier ones, as plain trees."""
    species, rng = generic_species(task), Random(0)
    starts, gains = zip(*species.portfolio(), strict=True)
    trees = {tree.key: tree for tree in starts}
    while len(trees) < N_CANDIDATES:
        [tree] = rng.choices(starts, np.sqrt(gains))
        for vary in [mutation.insert] * (rng.random() < 0.4) + [mutation.replace_parameter] * 3:
            tree = vary(tree, species.grammar, rng) or tree
        is_chain = len(tree.operators) == len(tree) - 1 and not any(op.is_model for op in tree.operators[1:])
        if is_chain and "ColumnMask" not in tree.shape and species.seconds(tree, 1600) < 0.4:
            trees[tree.key] = tree
    return [species.serialize(tree) for tree in trees.values()]


def predictions_of(pipeline, evaluator, X_test):
    """Each fold's predictions for its validation rows and for the test rows, and the mean time of a fold."""
    task, results, seconds = evaluator.problem.task, [], 0
    for split in range(N_FOLDS):
        rows = evaluator.rows(Stage(split))
        fold = evaluator.prepare(pipeline().steps[:-1], Stage(split), rows)
        started = time.perf_counter()
        model = fit_rows(pipeline()[-1], fold.train, rows.y, groups=rows.groups)
        validation = task.predict(model, fold.test)
        seconds += time.perf_counter() - started + fold.seconds
        if seconds > MOST_SECONDS * (split + 1):
            raise TimeoutError
        test = X_test
        for _, step in fold.steps:
            test = step.transform(test)
        results.append([task.bounded(some, rows.y) for some in (validation, task.predict(model, test))])
    validation, test = zip(*results, strict=True)
    return np.concatenate(validation), np.concatenate(test), seconds / N_FOLDS


def store(table, plain_trees):
    task = "regression" if table.kind == "regression" else "classification"
    X, X_test, y, y_test = table.split(0)
    rows, test_rows = random_rows(len(y), MOST_ROWS), random_rows(len(y_test), MOST_TEST_ROWS)
    problem = problem_for(X.iloc[rows], y.iloc[rows], task)
    if problem.width > MOST_WIDTH:
        return
    species, evaluator = species_for(problem), Evaluator(problem)
    builder = Builder(problem.profile, 0, None, problem.encoding)
    X_test = problem.reader.transform(X_test.iloc[test_rows])
    results = {}
    for number, plain in enumerate(plain_trees[task]):
        try:
            tree = species.deserialize(plain, None)
            results[number] = predictions_of(lambda tree=tree: builder.build(tree, FitPlan()), evaluator, X_test)
        except Exception as error:  # it does not suit this table, and gains nothing there
            print(f"  {number}: {type(error).__name__}")
    stored = {
        "task": task,
        "trees": plain_trees[task],
        "y_validation": problem.y_true[np.concatenate([test for _, test in problem.folds[:N_FOLDS]])],
        "y_test": np.tile(problem.task.encode(y_test.to_numpy()[test_rows]), N_FOLDS),
        "results": results,
    }
    (FOLDER / f"{table.name}.pickle").write_bytes(pickle.dumps(stored))


def main():
    warnings.simplefilter("ignore")
    FOLDER.mkdir(parents=True, exist_ok=True)
    plain_trees = {task: candidates(task) for task in ("classification", "regression")}
    for table in [*read_tasks("tune"), *read_tasks("training")]:
        if not (FOLDER / f"{table.name}.pickle").exists():
            started = time.perf_counter()
            store(table, plain_trees)
            print(f"{table.name}: {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
