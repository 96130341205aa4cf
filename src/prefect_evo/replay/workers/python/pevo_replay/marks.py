"""Marking the statements of changed functions as they are imported, to see which a program reaches."""

from __future__ import annotations

import ast
import builtins
from importlib.machinery import SourceFileLoader
from typing import Any

from .project import Project

_MARK = "__pevo_mark__"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
reached: set[str] = set()


def mark_changes(project: Project, other: dict[str, str]) -> None:
    """`other` has the other version of each file that differs."""
    get_code = SourceFileLoader.get_code

    def get_marked_code(loader: Any, name: str) -> Any:
        path = project.path_of(loader.path)
        if path not in other:
            return get_code(loader, name)
        tree = ast.parse(loader.get_data(loader.path))
        theirs = {ast.dump(function) for function in _functions(ast.parse(other[path]))}
        for function in [one for one in _functions(tree) if ast.dump(one) not in theirs]:
            _mark(function, path)
        return compile(ast.fix_missing_locations(tree), loader.path, "exec", dont_inherit=True)

    setattr(builtins, _MARK, reached.add)
    setattr(SourceFileLoader, "get_code", get_marked_code)  # noqa: B010


def _functions(node: ast.AST) -> list[ast.AST]:
    """Those that no other function holds."""
    if isinstance(node, _FUNCTIONS):
        return [node]
    return [function for child in ast.iter_child_nodes(node) for function in _functions(child)]


def _mark(function: ast.AST, path: str) -> None:
    for node in list(ast.walk(function)):
        for field in ("body", "orelse", "finalbody"):
            statements = getattr(node, field, None)
            if isinstance(statements, list):
                setattr(node, field, [one for statement in statements for one in _marked(statement, path)])


def _marked(statement: ast.stmt, path: str) -> list[ast.stmt]:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):  # A docstring.
        return [statement]
    call = ast.Call(ast.Name(_MARK, ast.Load()), [ast.Constant(f"{path}:{statement.lineno}")], [])
    return [ast.copy_location(ast.Expr(call), statement), statement]
