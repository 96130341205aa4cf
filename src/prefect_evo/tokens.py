"""The tokens of a file's code, in any language, without its comments, docstrings and layout."""

import posixpath
import re

PROSE = (".md", ".rst", ".adoc")
_STRING = rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_LONG_STRING = rb'''"""(?:\\.|[^\\])*?"""''' + rb"""|'''(?:\\.|[^\\])*?'''"""
_DOCSTRING = rb"^[ \t]*[rRuU]?(?:" + _LONG_STRING + b"|" + _STRING + rb")[ \t\r]*$"
_BLOCK = rb"/\*.*?(?:\*/|\Z)"
_OBEYED = rb"cython:|distutils:|pythran |frozen_string_literal:|[@#]"
_LAST_COMMENT = re.compile(rb"(^|\s)((#|//)( (?!%s).*)?|/\* (?!%s)((?!\*/).)*\*/\s*)$" % (_OBEYED, _OBEYED))
_C_IN_COMMENTS = b'import "C"'
_COMMENTS = {
    ".py .pyx .pxd .pyi .jl": rb"#[^\n]*|" + _DOCSTRING,
    ".rb .sh .bash .pl .r .ex .exs .toml .yaml .yml .cfg .cmake .txt": rb"#[^\n]*",
    ".lua .sql .hs": rb"--[^\n]*|" + _BLOCK,
    ".php": rb"(?:#|//)[^\n]*|" + _BLOCK,
    ".f90": rb"![^\n]*",
    ".ml": rb"\(\*.*?(?:\*\)|\Z)",
}


def _pattern(comments: bytes) -> re.Pattern[bytes]:
    """Only a token is captured. A semicolon is none, since it may stand for a line break."""
    return re.compile(b"(?ms)%s|(%s|%s|\\w+|[^\\s;\\\\])" % (comments, _LONG_STRING, _STRING))


_BY_SUFFIX = {
    suffix: _pattern(comments) for suffixes, comments in _COMMENTS.items() for suffix in suffixes.split()
}
_LIKE_C, _LIKE_SHELL = _pattern(rb"//[^\n]*|" + _BLOCK), _BY_SUFFIX[".sh"]


def tokens_of(path: str, content: bytes) -> list[bytes]:
    """A document has none."""
    if path.lower().endswith(PROSE):
        return []
    return [token for token in _pattern_for(path).findall(content) if token]


def differ_only_in_comments(path: str, old: bytes, new: bytes) -> bool:
    """Whether only blank lines, and comments that end a line, differ. A compiler obeys some comments."""
    if _C_IN_COMMENTS in new or tokens_of(path, old) != tokens_of(path, new):
        return False
    return _without_comments(old) == _without_comments(new)


def _without_comments(content: bytes) -> list[bytes]:
    lines = (_LAST_COMMENT.sub(b"", line).rstrip() for line in content.splitlines())
    return [line for line in lines if line]


def leading_comments(path: str, content: bytes) -> str:
    """All that comes before its first token."""
    starts = (found.start() for found in _pattern_for(path).finditer(content) if found[1])
    return content[: next(starts, len(content))].decode(errors="replace")


def _pattern_for(path: str) -> re.Pattern[bytes]:
    suffix = posixpath.splitext(path)[1].lower()
    return _BY_SUFFIX.get(suffix, _LIKE_C) if suffix else _LIKE_SHELL
