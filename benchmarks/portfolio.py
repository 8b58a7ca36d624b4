"""Learn the starting pipelines from `stored_predictions.py`'s files, and replay rules on them in seconds.

It prints the replays, and with `--write` replaces `operator_configs/learned.py`.
"""

import argparse
import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
from stored_predictions import FOLDER, generic_species
from tables import HERE

from autopipe.data.losses import LogLoss, SquaredError
from autopipe.engine.validation import Rows
from autopipe.ensemble.selection import select_ensemble

BUDGETS = (0.3, 1.0, 3.0)  # seconds of one fold's fits; with five folds, about a 3, 8 and 20 s search
SHARES = np.array([0.0, 0.15, 0.4, 1.0])
LEAST_GAIN = 0.1  # percent
GAIN_SCALE = 2.5  # beside the gains that were set by hand; the best of four in a replay
MOST_STARTS = 22


@dataclass(eq=False)
class Table:
    """One table's stored predictions, on the scale on which members are added."""

    validation: Rows
    test: Rows
    values: dict  # by pipeline: those for the validation rows, and those for the test rows
    seconds: dict

    @cache  # noqa: B019
    def ensemble(self, pipelines, size=5):
        """Select an ensemble of some pipelines as the search does, and give its values."""
        offered = {number: self.values[number][0] for number in pipelines if number in self.values}
        weights = select_ensemble(offered, self.validation, size, lambda members: True)
        return [sum(weight * self.values[n][part] for n, weight in weights.items()) for part in (0, 1)]

    def test_loss(self, values):
        """The log of the race's loss: RMSE, or log loss."""
        return np.log(self.test.mean_loss(values)) / (2 if self.test.loss == SquaredError() else 1)

    def gain(self, chosen, number):
        """Estimate what one more pipeline takes off the test loss, at the share that suits the validation rows."""
        if number not in self.values:
            return 0.0
        blend, own = self.ensemble(chosen), self.ensemble((number,))
        share = min(SHARES, key=lambda share: self.validation.mean_loss(blend[0] + share * (own[0] - blend[0])))
        gain = self.test_loss(blend[1]) - self.test_loss(blend[1] + share * (own[1] - blend[1]))
        return float(np.clip(gain, -0.2, 0.2))  # so that no one table decides

    def replay(self, order, budget, size=5):
        """Give the test loss after trying pipelines in this order, as long as they fit in the budget."""
        tried, spent = [], 0.0
        for number in order:
            if number in self.values and (not tried or spent + self.seconds[number] <= budget):
                tried.append(number)
                spent += self.seconds[number]
        return self.test_loss(self.ensemble(tuple(sorted(tried)), size)[1])


def read_tables(task):
    tables, trees = [], None
    loss = SquaredError() if task == "regression" else LogLoss()
    for path in sorted(FOLDER.glob("*.pickle")):
        stored = pickle.loads(path.read_bytes())
        if stored["task"] == task:
            trees = stored["trees"]
            rows = [Rows(y, np.full(len(y), 1 / len(y)), loss) for y in (stored["y_validation"], stored["y_test"])]
            results = stored["results"].items()
            values = {n: [np.ascontiguousarray(loss.link(part).T) for part in result[:2]] for n, result in results}
            tables.append(Table(*rows, values, {n: result[2] for n, result in results}))
    species = generic_species(task)
    return tables, [species.deserialize(plain, None) for plain in trees]


def learn(tables, n_pipelines):
    """Starting from the plain linear model, add the pipeline that gains most per second. Give each one's gain."""
    seconds = [np.mean([table.seconds.get(n, 1.5) for table in tables]) + 0.02 for n in range(n_pipelines)]
    gains = {0: 20.0}  # it comes first, as the fallback
    while len(gains) < MOST_STARTS:
        chosen = tuple(sorted(gains))
        others = {
            n: 100 * np.mean([table.gain(chosen, n) for table in tables]) for n in range(n_pipelines) if n not in gains
        }
        best = max(others, key=lambda n: others[n] / seconds[n])
        if others[best] < LEAST_GAIN:
            break
        gains[best] = others[best]
    return gains


class Penalty(dict):
    """Logistic regression's settings, written as the call that suits every version of scikit-learn."""

    def __init__(self, C):
        super().__init__(C=C)

    def __repr__(self):
        return f"logistic_penalty(C={self['C']:.4g})"


def start_of(tree, gain):
    """Write a tree as an entry of "@starts"."""
    entry = {}
    for position, operator in reversed(tree.by_position.items()):
        values, usual = operator.values(tree.steps[position].genes), operator.values(operator.start)
        entry[operator.name] = {name: value for name, value in values.items() if value != usual[name]}
        if operator.name == "LogisticRegression" and entry[operator.name]:
            entry[operator.name] = Penalty(values.get("C") or 1 / values["alpha"])
    uses_scale = any(name in values for values in entry.values() for name in ("ScaledTarget__scale", "objective"))
    return entry | {"@gain": float(f"{gain:.2g}")} | ({"@only_if": ["positive_target"]} if uses_scale else {})


def ratio(differences):
    return f"{np.exp(np.mean(np.clip(differences, -np.log(2), np.log(2)))):.4f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    lines = ['"""The starting pipelines that `benchmarks/portfolio.py` learned. It writes this file."""\n']
    lines.append("from operator_configs.models import Config, logistic_penalty\n")
    for task, name in [("classification", "CLASSIFIER"), ("regression", "REGRESSOR")]:
        tables, trees = read_tables(task)
        gains = learn(tables, len(trees))
        earlier = Counter()
        starts = []
        for number, gain in gains.items():
            # The search halves a gain for each earlier start of its family, which this one allows for already.
            starts.append(start_of(trees[number], GAIN_SCALE * gain * 2 ** min(2, earlier[trees[number].family])))
            earlier[trees[number].family] += 1
        lines.append(f"{name}_STARTS: list[Config] = {starts!r}\n")

        # Each half of the tables is replayed with the portfolio of the other half.
        halves = [tables[::2], tables[1::2]]
        orders = [list(learn(half, len(trees))) for half in reversed(halves)]
        pairs = [(table, order) for half, order in zip(halves, orders, strict=True) for table in half]
        shuffles = [[0, *np.random.default_rng(seed).permutation(range(1, len(trees)))] for seed in range(3)]
        print(f"{task}: {len(tables)} tables, {len(gains)} starts")
        for budget in BUDGETS:
            # Time that the portfolio leaves goes to the other pipelines.
            completed = [[(table, list(dict.fromkeys([*order, *rest]))) for rest in shuffles] for table, order in pairs]
            learned = np.array([np.mean([table.replay(order, budget) for table, order in each]) for each in completed])
            by_chance = [np.mean([table.replay(order, budget) for order in shuffles]) for table, _ in pairs]
            print(f"  {budget} s: over a random order {ratio(learned - by_chance)}")
        everything = tuple(range(len(trees)))
        for size in (1, 3, 8):
            differences = [
                table.replay(everything, np.inf, size) - table.replay(everything, np.inf) for table in tables
            ]
            print(f"  an ensemble of {size} over one of 5: {ratio(differences)}")
    if options.write:
        path = HERE.parent / "operator_configs" / "learned.py"
        path.write_text("\n".join(lines))
        subprocess.run([sys.executable, "-m", "ruff", "format", "-q", path], check=True)


if __name__ == "__main__":
    main()
