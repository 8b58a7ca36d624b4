"""What the converters need of scikit-learn's models, and find only under private names."""

import numpy as np
from sklearn.base import BaseEstimator


def kernel_width(machine: BaseEstimator) -> float:
    """Return the number that a fitted support vector machine's `gamma` stands for."""
    return machine._gamma


def training_rows(neighbours: BaseEstimator) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that a nearest neighbours model keeps, and their targets or the codes of their classes."""
    return neighbours._fit_X, neighbours._y
