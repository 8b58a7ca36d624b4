"""Simplify a function's syntax tree, given values that are known: drop the branches that cannot run."""

import ast
from collections.abc import Mapping

Known = Mapping[str, ast.expr]  # by the text of the expression that each replaces

_CHECKS = ("check_is_fitted", "check_classification_targets")  # the libraries' own steps make them too
_COMPARISONS = {
    ast.Is: lambda a, b: a is b,
    ast.IsNot: lambda a, b: a is not b,
    ast.Eq: lambda a, b: a == b,
    ast.NotEq: lambda a, b: a != b,
}


def is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def parsed(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def _truth(node: ast.expr) -> bool | None:
    """Tell whether an expression is true, or give None if that depends on the run."""
    if isinstance(node, ast.Constant):
        return bool(node.value)
    if isinstance(node, ast.Tuple) and not node.elts:
        return False
    return True if getattr(node, "is_true", False) else None


class Folder(ast.NodeTransformer):
    """Replaces known expressions by their values, and works out what follows from them."""

    def __init__(self, known: Known) -> None:
        self.known = known
        self.has_changed = False

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt] | None:
        if isinstance(node, ast.Constant | ast.expr_context | ast.arg):
            return node
        text = _simple_text(node) or ""
        result = self.known[text] if text in self.known else super().visit(node)
        self.has_changed |= result is not node
        return result

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        body = getattr(node, "body", None)
        if isinstance(body, list):
            ends = [i for i, statement in enumerate(body) if isinstance(statement, ast.Return | ast.Raise)]
            del body[ends[0] + 1 if ends else len(body) :]
            body += [] if body or isinstance(node, ast.If) else [ast.Pass()]
        return node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt] | None:
        self.generic_visit(node)
        if (truth := _truth(node.test)) is not None:
            return node.body if truth else node.orelse
        if not node.body and node.orelse:
            return ast.If(ast.UnaryOp(ast.Not(), node.test), node.orelse, [])
        return node if node.body else None

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        truth = _truth(node.test)
        return node if truth is None else node.body if truth else node.orelse

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        truth = _truth(node.operand)
        return ast.Constant(not truth) if isinstance(node.op, ast.Not) and truth is not None else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        decides = isinstance(node.op, ast.Or)  # the truth that ends the chain
        *others, last = node.values
        values = [*(value for value in others if _truth(value) is not (not decides)), last]
        if _truth(values[0]) is decides:
            return values[0]
        if any(isinstance(value, ast.Constant) and value.value is decides for value in values):
            return ast.Constant(decides)  # our steps join True or False only to other truth values
        if len(values) > 1 and isinstance(last, ast.Constant) and last.value is (not decides):
            values.pop()
        if len(values) == len(node.values):
            return node
        return values[0] if len(values) == 1 else ast.BoolOp(node.op, values)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        left, right, compare = node.left, node.comparators[0], _COMPARISONS.get(type(node.ops[0]))
        if compare and len(node.ops) == 1 and isinstance(left, ast.Constant) and isinstance(right, ast.Constant):
            return ast.Constant(compare(left.value, right.value))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.value, ast.Dict) and isinstance(node.slice, ast.Constant):
            entries = zip(node.value.keys, node.value.values, strict=True)
            return next((value for key, value in entries if getattr(key, "value", None) == node.slice.value), node)
        return node

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        is_empty = any(_truth(test) is False for loop in node.generators for test in loop.ifs)
        return ast.List([], ast.Load()) if is_empty else node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt | None:
        is_check = isinstance(node.value, ast.Call) and _simple_text(node.value.func) in _CHECKS
        return None if is_check else self.generic_visit(node)  # type: ignore[return-value]

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match node.value:
            case ast.Call(ast.Name("checked_rows"), [_, ast.Name(), *_]) if "sample_weight" in self.known:
                return ast.parse("y = np.asarray(y)").body[0]
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """Write out the helpers that only hand on weights and groups, once there are none."""
        self.generic_visit(node)
        name, arguments = _simple_text(node.func), node.args
        node.keywords = [k for k in node.keywords if not _is_idle(k)]
        if name in ("take", "relative_weights") and is_none(arguments[0]):
            return arguments[0]
        if name == "take" and is_none(arguments[1]):
            return arguments[0]
        if name == "fit_params" and all(map(is_none, arguments[1:])):
            return ast.Dict([], [])
        if name == "fit_rows" and len(arguments) >= 3 and all(map(is_none, arguments[3:5])):
            estimator, *data = map(ast.unparse, arguments[:3])
            for rows in [*arguments[5:], *(keyword.value for keyword in node.keywords)]:
                data = [f"take({values}, {ast.unparse(rows)})" for values in data]
            return parsed(f"{estimator}.fit({', '.join(data)})")
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("fit", "fit_transform"):
            while len(arguments) > 2 and is_none(arguments[-1]):
                arguments.pop()
        return node


def _is_idle(keyword: ast.keyword) -> bool:
    if keyword.arg is None:
        return isinstance(keyword.value, ast.Dict) and not keyword.value.keys
    return keyword.arg in ("sample_weight", "groups") and is_none(keyword.value)


def _simple_text(node: ast.AST) -> str | None:
    """Give the text of `name`, `name.attribute` or `function(one of those)`, if it is being read."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return node.id
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and len(node.args) == 1:
        return f"{node.func.id}({_simple_text(node.args[0])})"
    return None


def assigned_names(function: ast.FunctionDef) -> list[str]:
    """List each assignment's name. A nested function's parameters count too, since they hide the outer names."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    stored = [node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)]
    return stored + [node.arg for node in nodes if isinstance(node, ast.arg)]


def fold(function: ast.FunctionDef, known: Known) -> bool:
    """Simplify a function in place, also by the locals that turn out constant. Tell whether it changed."""
    assigned = assigned_names(function)
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    known = dict(known)
    for statement in list(function.body):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(None | True | False) as value):
                if assigned.count(name) == 1 and name not in parameters:
                    known[name] = value
                    function.body.remove(statement)
    folder = Folder(known)
    folder.generic_visit(function)
    return folder.has_changed
