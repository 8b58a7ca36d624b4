"""Open a model that 0.3.0 saved, whose pickle names classes and attributes that have since moved."""

import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from types import ModuleType

# For each module that is gone, its classes and the places that they have now.
_MOVED_CLASSES: dict[str, dict[str, str]] = {
    "autopipe.selector": {"GeneticSelector": "autopipe.feature_selection.selector.GeneticSelector"},
    "autopipe.search": {},
    "autopipe.search.snapshot": {"Snapshot": "autopipe.engine.snapshot.Snapshot"},
    "autopipe.steps.encoding": {"TableEncoder": "autopipe.migrations.encoders.StoredTableEncoder"},
    "autopipe.steps.text": {"TextEncoder": "autopipe.migrations.encoders.StoredTextEncoder"},
}
_RENAMED_RECORDS = {"Answers": "autopipe.records.Diagnostics"}
_RENAMED_ATTRIBUTES = {"constant_score": "baseline_score", "_answers": "_diagnostics", "outputs": "predictions"}


def register_old_modules() -> None:
    """Let pickle import the modules that are gone. A class is imported only when a pickle asks for it."""
    for name, classes in _MOVED_CLASSES.items():
        module = ModuleType(name)
        vars(module)["__getattr__"] = partial(_find_class, classes)
        sys.modules[name] = module


def renamed_record(name: str) -> type:
    """Find a class of `autopipe.records` by its old name."""
    return _find_class(_RENAMED_RECORDS, name)


class RenamedAttributes:
    """A base for stored classes, which gives their attributes today's names as they are unpickled."""

    def __setstate__(self, state: Mapping[str, object]) -> None:
        renamed = {_RENAMED_ATTRIBUTES.get(name, name): value for name, value in state.items()}
        # An estimator has a method of its own, which warns of another version of scikit-learn.
        getattr(super(), "__setstate__", vars(self).update)(renamed)


def _find_class(places: Mapping[str, str], name: str) -> type:
    if name not in places:
        raise AttributeError(name)
    module, _, class_name = places[name].rpartition(".")
    return getattr(import_module(module), class_name)
