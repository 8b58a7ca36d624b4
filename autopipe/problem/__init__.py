"""Check the input once, and fix the task, the column kinds, the folds and the scorer."""

from autopipe.problem.problem import Problem, define_problem

__all__ = ["Problem", "define_problem"]
