"""The map of the editable code in a brief: its files, their lengths, and what they define."""

from collections.abc import Sequence
from functools import lru_cache

from prefect_evo.coding_agents.plain import by_interest
from prefect_evo.paths import is_source
from prefect_evo.profiling.outline import outline
from prefect_evo.repo.git import Repo
from prefect_evo.scope import Scope, is_test
from prefect_evo.text import count, listing, one_line

ROOM, _MOST_FILES = 3500, 40


def code_map(repo: Repo, scope: Scope, commit: str, hints: str) -> str:
    """The files that the hints name come first, then those beside them."""
    paths = by_interest((path for path in scope.editable_files if not is_test(path)), hints)
    if len(paths) > _MOST_FILES / 2:  # Most of the others are then docs, settings and translations.
        paths = [path for path in paths if is_source(path) or path in hints] or paths
    folders = tuple({path.rpartition("/")[0] + "/" for path in paths if path in hints})
    paths.sort(key=lambda path: (path not in hints, not is_source(path), not path.startswith(folders)))
    return _drawn(repo, commit, tuple(paths[:_MOST_FILES]), len(paths))


@lru_cache(maxsize=8)
def _drawn(repo: Repo, commit: str, paths: Sequence[str], total: int) -> str:
    lines, room = list[str](), ROOM
    for path, content in zip(paths, repo.read(f"{commit}:{path}" for path in paths), strict=True):
        line = f"{one_line(path)}, {count(len(content.splitlines()), 'line')}"
        if is_source(path) and room > ROOM / 4 and len(content) < 500_000:
            names = [one.name for one in outline(path, content) if "." not in one.name]
            line += f": {listing(names, 12)}" * bool(names)
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    return "\n".join([*lines, *[f"and {count(total - len(lines), 'more file')}"] * (total > len(lines))])
