"""Evolve a scikit-learn pipeline for a raw table, on time, and export it as plain Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autopipe.estimators import AutoPipe, AutoPipeClassifier, AutoPipeRegressor
    from autopipe.selector import GeneticSelector

__all__ = ["AutoPipe", "AutoPipeClassifier", "AutoPipeRegressor", "GeneticSelector"]


def __getattr__(name: str) -> Any:
    # On first use, so that a worker can set itself up before it imports scikit-learn.
    if name in __all__:
        return getattr(import_module("autopipe.selector" if name == "GeneticSelector" else "autopipe.estimators"), name)
    raise AttributeError(f"module 'autopipe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
