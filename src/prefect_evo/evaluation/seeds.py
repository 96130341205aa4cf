"""Seeds: those that we hand to a benchmark, and those that code has fixed for itself."""

import random
import re
from collections.abc import Iterable, Sequence

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.purposes import CLOSING
from prefect_evo.paths import is_source, is_test, named_files
from prefect_evo.repo.git import Repo, both_sides
from prefect_evo.scope import Scope

_MOST_FILES = 2000
_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".cfg", ".ini")
_FIXED = re.compile(
    rb"(?i)((?:seed(?:_value)?|random_state)[\"']?(?:\s*:\s*\w+)?\s*[=:]\s*"
    rb"|--seed[\"']?(?:[ =]|, *(?:type=int, *)?default=)"
    rb"|(?:seed\w*|Random|RandomState|default_rng|PRNGKey|random\.key|srand|NewSource"
    rb"|mt19937\w*(?: \w+)?)\(\s*)"
    rb"(0x[\da-f]+|\d[\d_]*)(?![\w.])"
)
_COMMENT = re.compile(rb"(?m)(^|\s)(#|//)(?!define).*")


def draw_seed(rng: random.Random, purpose: str) -> int:
    """A number below 2**31. Those of the search are even, and those that close it odd."""
    return 2 * rng.randrange(1, 2**30) + (purpose in CLOSING)


def measured_files(config: StudyConfig, scope: Scope) -> list[str]:
    return sorted({*named_files(config.benchmark, scope.files), *scope.helpers, *scope.editable_files})


def fixed_seeds(repo: Repo, commit: str, paths: Iterable[str]) -> list[str]:
    """Those of the paths in which a seed is a number."""
    paths = [path for path in paths if _may_hold_seed(path)][:_MOST_FILES]
    files = zip(paths, repo.read(f"{commit}:{path}" for path in paths), strict=True)
    return [path for path, text in files if _has_seed_word(text) and _FIXED.search(_COMMENT.sub(b"", text))]


def shifted(text: bytes, offset: int) -> bytes:
    """The same text with a number added to each seed, so that seeds which were equal stay equal."""

    def shift(found: re.Match[bytes]) -> bytes:
        digits = found[2].lower().replace(b"_", b"")
        seed = int(digits, 16) if digits.startswith(b"0x") else int(digits[:30])
        return found[1] + b"%d" % ((seed + offset) % 2**31)

    return _FIXED.sub(shift, text)


def shift_seeds(repo: Repo, commit: str, paths: Sequence[str], offset: int) -> str:
    """A commit in which the seeds of these files are shifted."""
    modes, entries = repo.files(commit), {}
    for path, content in zip(paths, repo.read(f"{commit}:{path}" for path in paths), strict=True):
        if path in modes:
            entries[path] = modes[path], repo.blob(shifted(content, offset))
    return repo.commit(repo.with_entries(commit, entries), commit, "Try other seeds")


def changed_seeds(repo: Repo, parent: str, commit: str) -> tuple[list[str], bool]:
    """The files in which a seed is newly fixed or has another value, and whether nothing else changed."""
    changes = repo.changes(parent, commit)
    paths, is_all = [], True
    for change, sides in zip(changes, both_sides(repo, changes), strict=True):
        if not (_may_hold_seed(change.path) and _has_seed_word(sides[1])):
            is_all &= change.path.lower().endswith((".md", ".rst"))
            continue
        old, new = (_COMMENT.sub(b"", side) for side in sides)
        values = [{found[2] for found in _FIXED.finditer(side)} for side in (old, new)]
        if values[1] - values[0]:
            paths.append(change.path)
        is_all &= _FIXED.sub(rb"\1", old).split() == _FIXED.sub(rb"\1", new).split()
    return paths, bool(paths) and is_all


def _may_hold_seed(path: str) -> bool:
    return (is_source(path) or path.lower().endswith(_SETTINGS)) and not is_test(path)


def _has_seed_word(content: bytes) -> bool:
    """A quick look, since the full pattern is slow on long lines."""
    return len(content) < 1_000_000 and bool(re.search(rb"(?i)seed|rand|rng|mt19937|NewSource", content))
