"""Evolve a scikit-learn pipeline for a raw table, on time, and export it as plain Python."""

from importlib import import_module
from typing import TYPE_CHECKING

from autopipe.migrations.pickles import register_old_modules

if TYPE_CHECKING:  # at run time they are imported on first use
    from autopipe.estimators import AutoPipe, AutoPipeClassifier, AutoPipeRegressor
    from autopipe.feature_selection.selector import GeneticSelector

__version__ = "0.4.0.dev0"
__all__ = ["AutoPipe", "AutoPipeClassifier", "AutoPipeRegressor", "GeneticSelector"]

register_old_modules()


def __getattr__(name: str) -> type:
    """Import a public class on first use, so that a worker can set itself up before it imports scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module 'autopipe' has no attribute {name!r}")
    module = "feature_selection.selector" if name == "GeneticSelector" else "estimators"
    return getattr(import_module(f"autopipe.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
