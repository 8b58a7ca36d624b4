"""Evolve a scikit-learn pipeline for a raw table, on time, and export it as plain Python."""

from autopipe.estimators import AutoPipe, AutoPipeClassifier, AutoPipeRegressor

__all__ = ["AutoPipe", "AutoPipeClassifier", "AutoPipeRegressor"]
