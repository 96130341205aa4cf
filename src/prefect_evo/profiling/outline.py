"""The outline of a source file: its classes and functions, with their lines."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

_DECLARATION = re.compile(
    r"\s*(?:(?:export|default|async|pub(?:\(\w+\))?|unsafe|const|public|private|static|final)\s+)*"
    r"(?:class|struct|trait|fn|func|fun|def|function\*?)\s+(?:\([^)]*\)\s*)?(\w+)"
    r"|(?!(?:if|for|while|switch|return|else)\b)\w[\w:<>,*& \t]*[ *&]([\w:]+)\([^;]*$"
)


class Definition(NamedTuple):
    name: str
    """With those of the classes and functions around it, as in `Parser.read`."""
    first: int
    last: int | None = None
    """Known for Python only."""


def outline(path: str, source: bytes) -> list[Definition]:
    """Outer definitions come before inner ones. Outside Python, they are found by their look."""
    if not path.endswith(".py"):
        lines = source.decode(errors="replace").split("\n")
        found = ((_DECLARATION.match(line[:200]), number) for number, line in enumerate(lines, 1))
        return [Definition(match[1] or match[2], number) for match, number in found if match]
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_definitions(ast.parse(source), ""))
    except (SyntaxError, ValueError, RecursionError):
        return []


def around(definitions: list[Definition], line: int) -> Definition | None:
    """The innermost definition that is known to hold a line."""
    return next((one for one in reversed(definitions) if one.last and one.first <= line <= one.last), None)


def _definitions(node: ast.AST, prefix: str) -> Iterator[Definition]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min(one.lineno for one in (child, *child.decorator_list))
            yield Definition(prefix + child.name, first, child.end_lineno)
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)
