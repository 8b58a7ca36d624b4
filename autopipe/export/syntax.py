"""Turn a definition of ours into a syntax tree and back: with its comments, but without types or long docstrings."""

import ast
import re
from itertools import takewhile
from typing import NamedTuple

WIDTH = 88  # ruff's own


def read_definition(source: str) -> ast.stmt:
    """Parse one top-level statement. Each statement in it keeps the comments `above` and `beside` it."""
    lines = source.split("\n")
    [tree] = ast.parse(source).body
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            before = (line.strip() for line in reversed(lines[: node.lineno - 1]))
            after = lines[(node.end_lineno or 0) - 1].encode()[node.end_col_offset :].decode().strip()
            is_comment = after.startswith("#") and not after.startswith("# type:") and not hasattr(node, "body")
            above = list(takewhile(lambda line: line.startswith("#"), before))[::-1]
            vars(node).update(above=above, beside=after if is_comment else "")
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and (docstring := ast.get_docstring(node)):
            summary = re.sub(r" See `\w+` for the parameters\.", "", docstring.partition("\n")[0])
            node.body[0] = ast.Expr(ast.Constant(summary), lineno=1, end_lineno=1, end_col_offset=10**6)
    return tree


def write_definition(tree: ast.stmt) -> str:
    """Print a statement, with the comments that are left."""
    comments: list[str] = []

    def marker(kind: str, comment: str) -> ast.stmt:
        comments.append(comment)
        return ast.Expr(ast.Name(f"__{kind}_{len(comments) - 1}__"))

    module = ast.Module([tree], [])
    for node in list(ast.walk(module)):
        _drop_types(node)
        _drop_brackets(node)
        for field in ("body", "orelse"):
            if isinstance(block := getattr(node, field, None), list):
                statements = []
                for statement in block:
                    statements += [marker("above", comment) for comment in getattr(statement, "above", ())]
                    statements.append(statement if isinstance(node, ast.ClassDef) else _untyped(statement))
                    statements += [marker("beside", statement.beside)] if getattr(statement, "beside", "") else []
                block[:] = statements

    def beside(found: re.Match[str]) -> str:
        line = f"{found[1]}  {comments[int(found[2])]}"
        return line if len(line) <= WIDTH else found[1]

    text = ast.unparse(ast.fix_missing_locations(module))
    text = re.sub(r"(.*)\n *__beside_(\d+)__", beside, text)
    return re.sub(r"__above_(\d+)__", lambda found: comments[int(found[1])], text)


def _drop_types(node: ast.AST) -> None:
    if isinstance(node, ast.arg):
        node.annotation = None
    if isinstance(node, ast.FunctionDef):
        node.returns = None


def _drop_brackets(node: ast.AST) -> None:
    """Print "return a, b" as it was written. `ast.unparse` would put the pair in brackets."""
    if isinstance(node, ast.Assign | ast.Return) and isinstance(node.value, ast.Tuple) and len(node.value.elts) > 1:
        node.value = ast.Name(ast.unparse(node.value)[1:-1])


def _untyped(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return ast.Assign([statement.target], statement.value)
    return statement


class Mentions(NamedTuple):
    """What a tree reads, apart from the types in a function's signature."""

    names: list[str]  # once for each time
    attributes: set[str]
    calls: list[ast.Call]  # of plain names


def mentions(tree: ast.AST) -> Mentions:
    found = Mentions([], set(), [])
    waiting = [tree]
    for node in waiting:  # which grows by the children
        if isinstance(node, ast.Name):
            found.names.append(node.id)
        elif not isinstance(node, ast.arg | ast.Constant):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                found.attributes.add(node.attr)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                found.calls.append(node)
            waiting += ast.iter_child_nodes(node)
            if isinstance(node, ast.FunctionDef) and node.returns:
                waiting.remove(node.returns)
    return found
