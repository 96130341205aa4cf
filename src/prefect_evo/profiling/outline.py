"""The outline of a source file: its classes and functions, with their lines."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

_DECLARATION = re.compile(
    r"\s*(?:(?:export|default|async|pub(?:\(\w+\))?|unsafe|const|public|private|static|final)\s+)*"
    r"(?:(?:class|struct|trait)\s+(?P<type>\w+)|(?:fn|func|fun|def|function\*?)\s+(?:\([^)]*\)\s*)?(\w+))"
    r"|\s+(?:(?:async|static|public|private|protected)\s+)*(?!(?:if|for|while|switch|catch|function)\b)"
    r"(#?\w+)(?:<[^()]*>)?\([^;]*\)(?::[^;=]*)? \{$"
    r"|(?:(?:export )?(?:const|let|var) |[\w.]+\.)(\w+) = (?:async )?(?:function\b|\(.*=> \{$)"
    r"|(?!(?:if|for|while|switch|return|else)\b)\w[\w:<>,*& \t]*(?:\([\w *]+\))?[ *&]([\w:]+) ?\([^;]*$"
    r"|(\w+) ?\(\w+ [\w\s,*&]*\)?$"  # C, with the result's type on the line above.
)
_LONGEST_FUNCTION = 2000


class Definition(NamedTuple):
    name: str
    """With those of the classes and functions around it, as in `Parser.read`."""
    first: int
    last: int | None = None
    """Outside Python, it is known only for a function that ends with a brace."""


def outline(path: str, source: bytes) -> list[Definition]:
    """Outer definitions come before inner ones. Outside Python, they are found by their look."""
    if not path.endswith(".py"):
        lines = source.decode(errors="replace").split("\n")
        found = ((_DECLARATION.match(line[:200].rstrip()), number) for number, line in enumerate(lines, 1))
        return [_by_its_look(match, number, lines) for match, number in found if match]
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_definitions(ast.parse(source), ""))
    except (SyntaxError, ValueError, RecursionError):
        return []


def around(definitions: list[Definition], line: int) -> Definition | None:
    """The innermost definition that is known to hold a line."""
    return next((one for one in reversed(definitions) if one.last and one.first <= line <= one.last), None)


def _by_its_look(declaration: re.Match[str], first: int, lines: list[str]) -> Definition:
    name, start = next(filter(None, declaration.groups())), lines[first - 1].rstrip()
    if declaration["type"]:
        return Definition(name, first)
    if start.endswith(("}", ";")):
        return Definition(name, first, first)
    closing = start[: len(start) - len(start.lstrip())] + "}"
    for number, line in enumerate(lines[first : first + _LONGEST_FUNCTION], first + 1):
        if line.startswith(closing):
            return Definition(name, first, number)
    return Definition(name, first)


def _definitions(node: ast.AST, prefix: str) -> Iterator[Definition]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min(one.lineno for one in (child, *child.decorator_list))
            yield Definition(prefix + child.name, first, child.end_lineno)
            yield from _definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix)
