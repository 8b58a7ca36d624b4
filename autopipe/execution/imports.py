"""Let a worker import the user's modules from where its parent did, even after a change of directory."""

import inspect
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


@dataclass(frozen=True, eq=False)
class ImportPaths:
    """A process's search path, and the folders of the modules that it imported from anywhere else."""

    search_path: list[str]
    folders: dict[str, list[str]]  # by the name of a top-level module

    @classmethod
    def of_this_process(cls) -> "ImportPaths":
        # Loky would take "" for the directory in which this process started.
        search_path = [entry or os.getcwd() for entry in sys.path]
        fixed = {entry for entry in sys.path if os.path.isabs(entry)}
        found = {name: _folders_of(module) for name, module in sys.modules.copy().items() if "." not in name}
        return cls(search_path, {name: folders for name, folders in found.items() if not fixed.issuperset(folders)})

    def install(self) -> None:
        """Make this process import as the other did."""
        sys.path[:] = self.search_path
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Find a module for Python's import system, or leave it to the next finder."""
        return PathFinder.find_spec(name, self.folders[name]) if name in self.folders else None


def _folders_of(module: object) -> list[str]:
    """List the folders in which a module or a package was found."""
    spec = inspect.getattr_static(module, "__spec__", None)  # a plain look-up would load a lazy module
    if not isinstance(spec, ModuleSpec):
        return []
    places = [spec.origin] if spec.has_location and spec.origin else []
    return [os.path.dirname(place) for place in spec.submodule_search_locations or places]
