"""Fit and score one estimator on one fold, or fit it on every row."""

from autopipe.evaluation.evaluator import Evaluator

__all__ = ["Evaluator"]
