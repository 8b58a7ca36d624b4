"""Shorten the syntax tree of a class whose unused methods and parameters have gone."""

import ast
import builtins
from collections.abc import Collection, Mapping

from autopipe.export.folding import parsed
from autopipe.export.syntax import mentions

_FEWEST_FIELDS = 3  # with fewer parameters, a dataclass is no shorter


def drop_parameters(tree: ast.ClassDef, names: Collection[str]) -> None:
    """Take parameters out of the constructor, and the constructor too if it then only calls its base's."""
    tree.body = [node for node in tree.body if _assigned(node) not in names]  # defaults for stored instances
    for init in [node for node in tree.body if getattr(node, "name", None) == "__init__"]:
        assert isinstance(init, ast.FunctionDef)
        kept = [(argument, default) for argument, default in _parameters(init) if argument.arg not in names]
        by_keyword = [pair for pair in kept if pair[0] in init.args.kwonlyargs]
        positional = [pair for pair in kept if pair not in by_keyword]
        init.args.args[1:] = [argument for argument, _ in positional]
        init.args.defaults = [default for _, default in positional if default]
        init.args.kwonlyargs = [argument for argument, _ in by_keyword]
        init.args.kw_defaults = [default for _, default in by_keyword]
        init.body = [node for node in init.body if _assigned(node) not in names]
        if not any(map(_assigned, init.body)):
            tree.body.remove(init)


def shorten_class(
    tree: ast.ClassDef, classes: Mapping[str, ast.ClassDef], values: Mapping[str, object], needed: Collection[str]
) -> None:
    """Skip the bases that have nothing left, and turn a long constructor into a dataclass's fields."""
    bases: list[ast.expr] = []
    for base in tree.bases:
        name = getattr(base, "id", "")
        is_empty = name in classes and name not in needed and all(isinstance(n, ast.Expr) for n in classes[name].body)
        bases += classes[name].bases if is_empty else [base]
    lineage = [cls.__name__ for cls in getattr(values[tree.name], "__mro__", ())]
    by_name = {ast.unparse(base): base for base in bases}
    if bases != tree.bases:
        by_name = {name: by_name[name] for name in lineage if name in by_name}
    tree.bases = list(by_name.values())

    if "BaseEstimator" in lineage:
        _as_dataclass(tree)


def _as_dataclass(tree: ast.ClassDef) -> None:
    for position, init in enumerate(tree.body):
        if isinstance(init, ast.FunctionDef) and init.name == "__init__":
            parameters = _parameters(init)
            names = [argument.arg for argument, _ in parameters]
            above = [node for node in tree.body[:position] if _assigned(node) not in names]
            only_stores = names == list(map(_assigned, init.body))
            if len(names) >= _FEWEST_FIELDS and only_stores and not any(isinstance(n, ast.AnnAssign) for n in above):
                fields = [ast.AnnAssign(ast.Name(a.arg), _type_of(a), default, 1) for a, default in parameters]
                tree.body[: position + 1] = [*above, *fields]
                tree.decorator_list.append(parsed("dataclass(eq=False, repr=False)"))
            return


def _type_of(argument: ast.arg) -> ast.expr:
    """Give an argument's type if that needs no import."""
    annotation = argument.annotation
    return annotation if annotation and vars(builtins).keys() >= {*mentions(annotation).names} else parsed("object")


def _parameters(init: ast.FunctionDef) -> list[tuple[ast.arg, ast.expr | None]]:
    positional = init.args.args[1:]
    defaults = [None] * (len(positional) - len(init.args.defaults)) + init.args.defaults
    return [*zip(positional, defaults, strict=True), *zip(init.args.kwonlyargs, init.args.kw_defaults, strict=True)]


def _assigned(node: ast.stmt) -> str | None:
    """Name what a statement assigns to: `name` for both "name = ..." and "self.name = ..."."""
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return getattr(target, "attr", None) or getattr(target, "id", None)
