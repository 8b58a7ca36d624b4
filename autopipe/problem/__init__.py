"""Check the input once, and fix the task, the column kinds, the folds and the scorer."""

from autopipe.problem.define import Training, define_problem
from autopipe.problem.problem import Problem

__all__ = ["Problem", "Training", "define_problem"]
