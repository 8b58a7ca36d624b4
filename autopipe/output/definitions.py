"""Gather the imports and the source that an exported module needs.

Library code is imported. Our own steps, and what the user defined in the running script,
are copied in, each with the definitions that it refers to.
"""

import ast
import inspect
import sys
from collections import defaultdict
from functools import cache
from types import ModuleType
from typing import Any

from autopipe.output.expressions import Expression


class Definitions:
    def __init__(self) -> None:
        self.sources: list[str] = []
        self._names: dict[str, Any] = {}
        self._imports: dict[str, set[str]] = defaultdict(set)  # "from x import" or "import" -> names
        self._copied: set[tuple[str, str]] = set()

    @property
    def packages(self) -> set[str]:
        modules = [statement.split()[1] for statement in self._imports if statement != "import"]
        return {name.split()[0].partition(".")[0] for name in [*modules, *self._imports.get("import", ())]}

    def has(self, name: str) -> bool:
        return name in self._names

    def refer(self, value: Any) -> str:
        """Make a class or function available, and give its name."""
        module, name = sys.modules.get(getattr(value, "__module__", "numpy")), value.__name__
        if module is None or getattr(module, name, None) is not value:
            raise ValueError(
                f"{value!r} cannot be exported, because it has no name at the top of a module. Define it there."
            )
        if _is_copied(module.__name__):
            self._copy(module, name)
            return name
        alias = name
        while self._names.setdefault(alias, value) is not value:
            alias += "_"
        self._imports[f"from {_public_home(value, module)} import"].add(name if alias == name else f"{name} as {alias}")
        return alias

    def import_lines(self) -> list[str]:
        """The standard library first."""
        lines = [f"import {name}" for name in sorted(self._imports.get("import", ()))]
        for start, names in sorted(item for item in self._imports.items() if item[0] != "import"):
            line = f"{start} {', '.join(sorted(names))}"
            wrapped = Expression(f"{start} (", [Expression(name) for name in sorted(names)], ")").lines()
            lines.append(line if len(wrapped) == 1 else "\n".join(wrapped))
        standard = [line for line in lines if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
        return [*standard, *[""] * bool(standard), *(line for line in lines if line not in standard)]

    def _copy(self, module: ModuleType, name: str) -> None:
        if (module.__name__, name) in self._copied:
            return
        self._copied.add((module.__name__, name))
        lines, statements = _top_level(module, name)
        if name not in statements:
            return  # a builtin, or a local variable
        statement, alias = statements[name]
        self._names[name] = getattr(module, name, None)
        if alias is None:
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id not in _bound(statement):
                    self._copy(module, node.id)
            first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
            self.sources.append("\n".join(lines[first - 1 : statement.end_lineno]))
        elif isinstance(statement, ast.ImportFrom) and _is_copied(str(statement.module)):
            self.refer(getattr(module, name))
        else:
            key = f"from {statement.module} import" if isinstance(statement, ast.ImportFrom) else "import"
            self._imports[key].add(ast.unparse(alias))


def _is_copied(module: str) -> bool:
    return module == "__main__" or module.startswith("autopipe.steps")


def _public_home(value: Any, module: ModuleType) -> str:
    """sklearn.svm, not sklearn.svm._classes."""
    parts = module.__name__.split(".")
    homes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return next(home for home in homes if vars(sys.modules[home]).get(value.__name__) is value)


@cache
def _bound(statement: ast.stmt) -> set[str]:
    """Its own arguments and variables, which hide the module's."""
    nodes = list(ast.walk(statement))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _top_level(module: ModuleType, wanted: str) -> tuple[list[str], dict[str, tuple[ast.stmt, ast.alias | None]]]:
    try:
        return _parse(inspect.getsource(module))
    except (OSError, TypeError):
        raise ValueError(
            f"{wanted} cannot be exported, because its source is in no file. Move it to a module."
        ) from None


@cache
def _parse(source: str) -> tuple[list[str], dict[str, tuple[ast.stmt, ast.alias | None]]]:
    statements: dict[str, tuple[ast.stmt, ast.alias | None]] = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statements |= {a.asname or a.name.partition(".")[0]: (statement, a) for a in statement.names}
        elif isinstance(statement, ast.ClassDef | ast.FunctionDef):
            statements[statement.name] = statement, None
        elif isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            statements[statement.targets[0].id] = statement, None
    return source.split("\n"), statements
