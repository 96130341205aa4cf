"""The files that a program writes, and what they may be made from."""

import posixpath
import re

from prefect_evo.foreign.commit import Commit
from prefect_evo.paths import is_source
from prefect_evo.tokens import PROSE, leading_comments

_GENERATED = re.compile(
    r".*(\.min\.(js|mjs|css)|\.(js|css)\.map|_pb2(_grpc)?\.pyi?|\.pb(\.gw)?\.(go|cc|c|h|swift)"
    r"|_pb\.(js|rb|d\.ts))"
)
_GENERATOR = re.compile(r"(^|[/_.-])((code)?gen|generat(e|or))([/_.-])", re.IGNORECASE)
_HEAD_BYTES = 4000
_WORDS_TO_LOOK_FOR = ("generated", "not edit", "n't edit", "not modify")
_SAYS_GENERATED = re.compile(
    r"@generated\b"
    r"|^\W*(Code generated|Generated) (automatically )?(by|from)\b"
    r"|(?i:^\W*auto(matically)?[- ]?generated( (by|from|file|code)\b|\W*$|[.,:!])"
    r"|\bthis (file|code|module|header) (is |was |has been )?(auto(matically)?[- ]?|machine[- ])generated"
    r"|\bthis (file|header) (is|was|has been) generated"
    r"|\b(do not|don't) (edit|modify)( it| this file)?( directly| by hand| manually)?(\W*$|[.!]))",
    re.MULTILINE,
)


def is_named_as_generated(name: str) -> bool:
    return bool(_GENERATED.fullmatch(name))


def generated_heads(commit: Commit) -> dict[str, str]:
    """The sources whose first comments say that they are generated, each with those comments."""
    paths, heads = commit.sources_with(_WORDS_TO_LOOK_FOR), {}
    for path, content in zip(paths, commit.read(paths), strict=True):
        head = leading_comments(path, content[:_HEAD_BYTES])
        if _SAYS_GENERATED.search(head) and b"EVOLVE-BLOCK-START" not in content:
            heads[path] = head
    return heads


def may_be_made_from(path: str, head: str, source: str) -> bool:
    named = {word.strip(".") for word in re.findall(r"[\w.-]+", head)}
    return posixpath.basename(source) in named or _stem(source) == _stem(path) or _may_be_an_input(source)


def _may_be_an_input(path: str) -> bool:
    """A generator, or what one reads: a grammar, a template or a table, which is neither code nor prose."""
    if is_source(path):
        return bool(_GENERATOR.search(path))
    return not path.lower().endswith(PROSE)


def _stem(path: str) -> str:
    """What the name of a generated file has in common with that of its source."""
    return re.sub(r"(_pb2?(_grpc)?|_grpc)?\..*", "", posixpath.basename(path))
