"""Fit and score one estimator on one fold, or fit it on every row."""

from autopipe.evaluation.evaluator import Evaluator, on_evaluator

__all__ = ["Evaluator", "on_evaluator"]
