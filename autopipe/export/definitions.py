"""Gather the imports and the source that an exported module needs.

Library code is imported. Our own steps, and what the user defined in the running script,
are copied in, each with the definitions that it refers to.
"""

import ast
import inspect
import symtable
import sys
from collections import defaultdict
from functools import cache
from types import ModuleType
from typing import Any

from autopipe.export.expressions import Expression


class Definitions:
    def __init__(self) -> None:
        self.sources: list[str] = []
        self._names: dict[str, Any] = {}
        self._imports: dict[str, set[str]] = defaultdict(set)  # "from x import" or "import" -> names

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
        while self._names.get(alias, value) is not value:
            alias += "_"
        if self._claim(alias, value):
            imported = name if alias == name else f"{name} as {alias}"
            self._imports[f"from {_public_home(value, module)} import"].add(imported)
        return alias

    def import_lines(self) -> list[str]:
        """The standard library first."""
        lines = [f"import {name}" for name in sorted(self._imports.get("import", ()))]
        for start, names in sorted(item for item in self._imports.items() if item[0] != "import"):
            line = f"{start} {', '.join(sorted(names))}"
            wrapped = Expression(f"{start} (", [Expression(name) for name in sorted(names)], ")").lines()
            lines.append(line if len(wrapped) == 1 else "\n".join(wrapped))
        standard = [line for line in lines if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
        return [*standard, *([""] if standard else []), *(line for line in lines if line not in standard)]

    def _copy(self, module: ModuleType, name: str) -> None:
        lines, statements = _top_level(module, name)
        if name not in statements:
            if name in vars(module):
                raise ValueError(
                    f"{name} cannot be exported: define it with a plain statement at the top of the script."
                )
            return  # a builtin
        (statement, alias), value = statements[name], getattr(module, name)
        if isinstance(statement, ast.ImportFrom) and _is_copied(str(statement.module)):
            self._copy(sys.modules[str(statement.module)], name)
        elif alias is not None and isinstance(statement, ast.Import):
            self._claim(name, value)
            self._imports["import"].add(ast.unparse(alias))
        elif not self._claim(name, value):
            return
        elif alias is not None and isinstance(statement, ast.ImportFrom):
            self._imports[f"from {statement.module} import"].add(ast.unparse(alias))
        else:
            for used in _free_names(statement):
                self._copy(module, used)
            first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
            source = "\n".join(lines[first - 1 : statement.end_lineno])
            self.sources.append(ast.unparse(statement) if statement.col_offset else source)

    def _claim(self, name: str, value: Any) -> bool:
        """Whether the name is new to the export."""
        is_new = name not in self._names
        if self._names.setdefault(name, value) is not value:
            raise ValueError(f"The export needs two different things named {name!r}. Rename yours.")
        return is_new


def _is_copied(module: str) -> bool:
    return module == "__main__" or module.startswith("autopipe.steps")


def _public_home(value: Any, module: ModuleType) -> str:
    """sklearn.svm, not sklearn.svm._classes."""
    parts = module.__name__.split(".")
    homes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return next(home for home in homes if vars(sys.modules[home]).get(value.__name__) is value)


def _free_names(statement: ast.stmt) -> list[str]:
    """The module's names that it uses. Its own variables may be spelled like others of them."""
    tables, names = [symtable.symtable(ast.unparse(statement), "<export>", "exec")], []
    for table in tables:
        tables += table.get_children()
        names += sorted(s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced())
    return names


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
    body = ast.parse(source).body
    for statement in body:
        if isinstance(statement, ast.If | ast.Try):
            body += statement.body
        elif isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            statements[statement.target.id] = statement, None
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            statements |= {a.asname or a.name.partition(".")[0]: (statement, a) for a in statement.names}
        elif isinstance(statement, ast.ClassDef | ast.FunctionDef):
            statements[statement.name] = statement, None
        elif isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            statements[statement.targets[0].id] = statement, None
    return source.split("\n"), statements
