"""Other people's words where GitHub, git and CI services read them. They stay text, by visible means only.

The rules follow GitHub's documentation, and have never run against the real service.
"""

import html
import re
import textwrap
from collections.abc import Iterable

from prefect_evo.hooks.secrets import mask
from prefect_evo.text import logged, one_line, visible

_SPACE_AFTER = re.compile(
    r"""(?<![a-z0-9])@(?=\w)                                     # a mention
    | \#(?=\d)                                                   # an issue, here or in another repository
    | :// | /(?:issues|pulls?|discussions|merge_requests)/(?=[\d%])  # the same by its address
    | ^(?:fixup|squash|amend)(?=!)                               # an order to git rebase
    """,
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_JOINED = re.compile(r"(?<=gh)(?<![a-z0-9]gh)-(?=\d)|(?<=\*no)_(?=ci)", re.IGNORECASE)
"""GH-1 is an issue too, and ***NO_CI*** stops Azure's pipelines."""
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")
_SKIPS_CI = re.compile(r"skip|\bno\W*ci\b", re.IGNORECASE)
_TRAILER = re.compile(
    r"(pevo-\w+|-by|-checks|on-behalf-of|release-as|change-id|breaking[ -]change)\s*:+", re.IGNORECASE
)
"""Those that are looked for anywhere in a message. Git finds the others only in its last paragraph."""
_PART_OF_A_PATCH = re.compile(r"^(?=---|diff -|index:|>?from[: ]|subject:|date:|\[patch)", re.I | re.M)
"""Lines that `git am` would take for a header, or for the end of the message."""

_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_CODE = re.compile(r"\(?`[^`]+`[.,;:)]*")
_LINKED = re.compile(
    r"""[@\#]\S | (?<![a-z0-9])gh-\d                  # mentions and issues
    | :// | www\. | /(?:issues|pulls?|discussions)/  # addresses
    | :[\w+-]+: | \$(?!\d)                           # emoji and formulas
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MARKUP = re.compile(r"[\\*~\[\]]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+#.)])(?=[- ])")


def inert(text: str) -> str:
    """Plain text that mentions nobody, refers to no issue, skips no CI and holds no trailer.

    Secrets are masked first, since a changed one would not be recognised.
    """
    text = _SPACE_AFTER.sub(r"\g<0> ", logged(mask(visible(text))))
    text = _BRACKETED.sub(lambda found: f"({found[1]})" if _SKIPS_CI.search(found[1]) else found[0], text)
    return _TRAILER.sub(r"\1 -", _JOINED.sub(" ", text))


def commit_message(subject: str, *more: str, body: str = "", trailers: Iterable[str] = ()) -> str:
    """Further ideas are a list: at the start of a line, `git am` would take some words for a header."""
    first, *others = (inert(one_line(idea, 1000)) for idea in (subject, *more))
    prose = map(_wrapped, re.split(r"\n\s*\n", body))
    paragraphs = [first, *prose, "\n".join(f"- {idea}" for idea in others), "\n".join(trailers)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _wrapped(paragraph: str) -> str:
    items = (inert(one_line(item, 3000)) for item in re.split(r"\n(?=[-*] )", paragraph))
    lines = (textwrap.fill(item, 72, break_long_words=False, break_on_hyphens=False) for item in items)
    return _PART_OF_A_PATCH.sub(" ", "\n".join(lines))


def markdown_text(text: str, limit: int = 600) -> str:
    """One line of Markdown that shows this text and does nothing else."""
    line = _WORD.sub(lambda word: _markdown_word(word[0]), one_line(text, limit).replace("](", "] ("))
    return _OPENS_A_BLOCK.sub(r"\1\\\2", line)


def _markdown_word(word: str) -> str:
    """GitHub looks for mentions and references once escapes are undone, so only code is safe from it."""
    if _CODE.fullmatch(word):
        return word
    word = word.replace("`", "'")
    if _LINKED.search(word):
        return f"`{word}`"
    return _MARKUP.sub(r"\\\g<0>", html.escape(word, quote=False))
