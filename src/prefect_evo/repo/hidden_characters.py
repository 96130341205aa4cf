"""Characters by which a change would read differently from how it runs."""

import re
from collections.abc import Sequence

from prefect_evo.paths import is_source
from prefect_evo.repo.git import ABSENT, Change, Repo, both_sides
from prefect_evo.text import INVISIBLE, code_point, one_line

_HIDDEN = re.compile(rf"{INVISIBLE.pattern}|[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_ORDINARY = re.compile(
    r"\A\ufeff"
    r"|(?<=[\u2030-\u205f\u2070-\u27ff\u2801-\u2bff\U0001f000-\U0001faff])(\ufe0f\u200d|[\ufe0e\ufe0f\u200d])"
    r"|(?<=[\u0620-\u0dff])[\u200c\u200d](?=[\u0620-\u0dff])"
)
"""A byte order mark, what shapes an emoji, and the joiners inside words of Arabic and Indic scripts."""


def hidden_characters(repo: Repo, changes: Sequence[Change]) -> list[str]:
    """A clause for each file that has gained one of a kind that it did not have."""
    sides = list(zip(changes, both_sides(repo, changes), strict=True))
    # A rename is a deletion and an addition.
    moved = {one for change, (old, _) in sides if change.new_mode == ABSENT for one in _first_lines(old)}
    found = []
    for change, (old, new) in sides:
        name, is_new = one_line(change.path), change.old_mode == ABSENT
        if is_new and (hidden := _HIDDEN.search(_ORDINARY.sub("", change.path))):
            found.append(f"the name of {name} has the invisible character {code_point(hidden[0])}")
        if not is_source(change.path) and _is_binary(new):
            continue
        had = moved if is_new else _first_lines(old)
        for character, line in _first_lines(new).items():
            if character not in had:
                found.append(f"{name}:{line} adds the invisible character {code_point(character)}")
    return found


def _first_lines(content: bytes) -> dict[str, int]:
    """Each hidden character, with the line on which it first occurs."""
    text = _ORDINARY.sub("", content.decode(errors="replace"))
    lines: dict[str, int] = {}
    for hidden in _HIDDEN.finditer(text):
        if hidden[0] not in lines:
            lines[hidden[0]] = text.count("\n", 0, hidden.start()) + 1
    return lines


def _is_binary(content: bytes) -> bool:
    try:
        return "\0" in content.decode()
    except UnicodeDecodeError:
        return True
