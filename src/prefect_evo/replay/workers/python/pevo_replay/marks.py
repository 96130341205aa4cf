"""Marking the statements of changed functions as they are imported, to see which a program reaches."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Container
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from typing import Any

from .project import Project

MARK = "__pevo_mark__"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
reached: set[str] = set()


def mark_changes(project: Project, other: dict[str, str]) -> None:
    """`other` has the other version of each file that differs."""

    def marked(path: str, source: str) -> ast.Module:
        tree, lines = ast.parse(source), source.split("\n")
        theirs = other[path] + "\n"
        for function in _functions(tree):
            first = min(one.lineno for one in [function, *function.decorator_list])
            if "\n".join([*lines[first - 1 : function.end_lineno], ""]) not in theirs:
                replace_statements(function, lambda statement: _marked(statement, path))
        return tree

    setattr(builtins, MARK, reached.add)
    rewrite_on_import(project, other, marked)


def rewrite_on_import(
    project: Project, paths: Container[str], rewrite: Callable[[str, str], ast.Module]
) -> None:
    """`rewrite` gets a path and its source. No bytecode of these files is read or written."""
    get_code = SourceFileLoader.get_code

    def get_rewritten_code(loader: Any, name: str) -> Any:
        path = project.path_of(loader.path)
        if path not in paths:
            return get_code(loader, name)
        tree = rewrite(path, decode_source(loader.get_data(loader.path)))
        return compile(tree, loader.path, "exec", dont_inherit=True)

    setattr(SourceFileLoader, "get_code", get_rewritten_code)  # noqa: B010


def _functions(node: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    """Those that no other function holds."""
    if isinstance(node, _FUNCTIONS):
        return [node]
    children = (one for one in ast.iter_child_nodes(node) if not isinstance(one, ast.expr))
    return [function for child in children for function in _functions(child)]


def replace_statements(tree: ast.AST, replace: Callable[[ast.stmt], list[ast.stmt]]) -> None:
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            statements = getattr(node, field, None)
            if isinstance(statements, list):
                setattr(node, field, [one for statement in statements for one in replace(statement)])


def mark(text: str, place: ast.AST) -> ast.stmt:
    """A statement that calls the built-in `MARK` with this text."""
    call = ast.Call(ast.Name(MARK, ast.Load()), [ast.Constant(text)], [])
    return ast.fix_missing_locations(ast.copy_location(ast.Expr(call), place))


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _marked(statement: ast.stmt, path: str) -> list[ast.stmt]:
    if is_docstring(statement):
        return [statement]
    return [mark(f"{path}:{statement.lineno}", statement), statement]
