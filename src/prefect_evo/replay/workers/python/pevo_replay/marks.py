"""Marking the statements of changed functions as they are imported, to see which a program reaches."""

from __future__ import annotations

import ast
import builtins
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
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
        source = decode_source(loader.get_data(loader.path))
        tree, lines = ast.parse(source), source.split("\n")
        theirs = other[path] + "\n"
        for function in _functions(tree):
            first = min(one.lineno for one in [function, *function.decorator_list])
            if "\n".join([*lines[first - 1 : function.end_lineno], ""]) not in theirs:
                _mark(function, path)
        return compile(tree, loader.path, "exec", dont_inherit=True)

    setattr(builtins, _MARK, reached.add)
    setattr(SourceFileLoader, "get_code", get_marked_code)  # noqa: B010


def _functions(node: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    """Those that no other function holds."""
    if isinstance(node, _FUNCTIONS):
        return [node]
    children = (one for one in ast.iter_child_nodes(node) if not isinstance(one, ast.expr))
    return [function for child in children for function in _functions(child)]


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
    return [ast.fix_missing_locations(ast.copy_location(ast.Expr(call), statement)), statement]
