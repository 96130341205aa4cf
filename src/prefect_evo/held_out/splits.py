"""The data that an argument picks, where the benchmark and the held-out check share a script."""

import re
from collections.abc import Iterable, Sequence

from prefect_evo.held_out.reach import Files, Reach, stem_of
from prefect_evo.paths import is_source, named_by_any, words

_KEPT_BACK = ("test", "final", "private", "val", "valid", "validation")
"""The usual names for the part of a data set that is held out, the likeliest first."""
_SPLITS = {*_KEPT_BACK, "train", "dev", "eval", "public"}


def picked(
    files: Files, hidden: Reach, commands: Sequence[str], benchmark: str, measuring: Sequence[str]
) -> set[str]:
    """What `commands` pick and the others do not. The benchmark is among those that are `measuring`."""
    names = _words_of(commands) - _words_of(measuring) - files.under.keys()
    found = {path for path in _data(hidden.all) if names.intersection([stem_of(path), *path.split("/")[:-1]])}
    theirs = _choices_in([benchmark])
    ours = _choices_in(commands) - theirs
    found |= _beside_a_twin(files, ours, theirs | _SPLITS)
    return found | (_under_a_key(files, hidden, ours) - _under_a_key(files, hidden, theirs))


def likeliest(files: Files, hidden: Reach, benchmark: str) -> set[str]:
    """The held-out part of the data by its name alone, for a script that chooses in a way we cannot see."""
    theirs = _choices_in([benchmark])
    for name in (name for name in _KEPT_BACK if name not in theirs):
        if found := _beside_a_twin(files, {name}, _SPLITS) & hidden.all:
            return found
    return set()


def by_seed(commands: Sequence[str]) -> bool:
    """Whether they get other inputs from another seed."""
    return any("seed" in command.lower() for command in commands)


def _beside_a_twin(files: Files, ours: set[str], theirs: set[str]) -> set[str]:
    """Such as `qa_test.csv`, if there is a `qa_dev.csv`."""
    found = set()
    for path in _data(files.paths):
        swapped = (path.replace(word, other) for word in ours if word in path for other in theirs - ours)
        if not files.paths.isdisjoint(swapped):
            found.add(path)
    return found


def _under_a_key(files: Files, hidden: Reach, keys: set[str]) -> set[str]:
    """What a file of settings, a dictionary or a shell's `case` names after such a key as `test:`."""
    entries = []
    for key in keys & _SPLITS:
        for text in hidden.texts.values():
            entries += re.findall(rf"""\b{key}["']?[ \t]*[:=)]([^\n,;]*)""", text)
    return set(_data(named_by_any(entries, files.paths)))


def _choices_in(commands: Sequence[str]) -> set[str]:
    """The words that may choose data: arguments, the splits that a path names, and numbers but for seeds."""
    text = " ".join(commands)
    numbers = set() if by_seed(commands) else set(filter(str.isdigit, words(text)))
    return _words_of(commands) | numbers | _SPLITS.intersection(re.findall(r"[a-z]+", text))


def _words_of(commands: Sequence[str]) -> set[str]:
    return {word for command in commands for word in words(command) if re.fullmatch(r"[A-Za-z][\w-]+", word)}


def _data(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not is_source(path)]
