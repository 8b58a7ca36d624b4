"""Gather the imports and the source that an exported module needs.

Library code is imported. Our own steps, and what the user defined in the running script,
are copied in, each with the definitions that it refers to.
"""

import ast
import inspect
import symtable
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType

# By the name that it binds: a statement at the top of a module, and if that is an import, its part for that name.
Statements = dict[str, tuple[ast.stmt, ast.alias | None]]


class Definitions:
    """Collects the imports and the copied definitions of one export, and keeps their names apart."""

    def __init__(self) -> None:
        self.ours: dict[str, str] = {}  # each comes after those that it needs
        self.theirs: dict[str, str] = {}  # from the user's script
        self.values: dict[str, object] = {}
        self.imports: list[str] = []

    def has(self, name: str) -> bool:
        return name in self.values

    def refer(self, value: Callable[..., object]) -> str:
        """Make a class or function available, and give its name."""
        name = value.__name__
        module = sys.modules.get(getattr(value, "__module__", "numpy"))  # a ufunc may have no module
        if module is None or getattr(module, name, None) is not value:
            raise ValueError(
                f"{value!r} cannot be exported, because it has no name at the top of a module. Define it there."
            )
        if is_copied(module.__name__):
            self._copy(module, name)
            return name
        alias = name
        while self.values.get(alias, value) is not value:
            alias += "_"
        if self._claim(alias, value):
            imported = name if alias == name else f"{name} as {alias}"
            self.imports.append(f"from {_public_home(value, name, module)} import {imported}")
        return alias

    def _copy(self, module: ModuleType, name: str) -> None:
        """Add the statement that binds `name` in `module`, after all that it needs."""
        lines, statements = _top_level(module, name)
        if name not in statements:
            if name in vars(module):
                raise ValueError(
                    f"{name} cannot be exported: define it with a plain statement at the top of the script."
                )
            return  # a builtin
        statement, alias = statements[name]
        value = getattr(module, name)
        if isinstance(statement, ast.ImportFrom) and is_copied(str(statement.module)):
            self._copy(sys.modules[str(statement.module)], name)
        elif alias is not None and isinstance(statement, ast.Import):
            self._claim(name, value)
            self.imports.append(f"import {ast.unparse(alias)}")
        elif not self._claim(name, value):
            return
        elif alias is not None and isinstance(statement, ast.ImportFrom):
            self.imports.append(f"from {statement.module} import {ast.unparse(alias)}")
        else:
            for used in _free_names(statement):
                self._copy(module, used)
            first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
            source = "\n".join(lines[first - 1 : statement.end_lineno])
            sources = self.theirs if module.__name__ == "__main__" else self.ours
            sources[name] = ast.unparse(statement) if statement.col_offset else source

    def _claim(self, name: str, value: object) -> bool:
        """Take a name for `value`, and tell whether it is new to the export."""
        is_new = name not in self.values
        if self.values.setdefault(name, value) is not value:
            raise ValueError(f"The export needs two different things named {name!r}. Rename yours.")
        return is_new


def is_copied(module: str) -> bool:
    return module == "__main__" or module.startswith(("autopipe.steps", "autopipe.migrations"))


def _public_home(value: object, name: str, module: ModuleType) -> str:
    """Find the shortest path to import from: sklearn.svm, not sklearn.svm._classes."""
    parts = module.__name__.split(".")
    homes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return next(home for home in homes if vars(sys.modules[home]).get(name) is value)


@cache
def _free_names(statement: ast.stmt) -> list[str]:
    """List the global names that a statement uses, without its local variables of the same spelling."""
    names = []
    tables = [symtable.symtable(ast.unparse(statement), "<export>", "exec")]
    for table in tables:  # which grows by the nested scopes
        tables += table.get_children()
        names += sorted(s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced())
    return [name for name in names if name != "__conditional_annotations__"]  # Python 3.14 adds it by itself


def _top_level(module: ModuleType, wanted: str) -> tuple[list[str], Statements]:
    """Give a module's lines and statements. `wanted` is for the error's message."""
    try:
        return _parse(inspect.getsource(module))
    except (OSError, TypeError):
        raise ValueError(
            f"{wanted} cannot be exported, because its source is in no file. Move it to a module."
        ) from None


@cache
def _parse(source: str) -> tuple[list[str], Statements]:
    statements: Statements = {}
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
