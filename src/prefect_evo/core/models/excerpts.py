"""Committed files for a role to read, since roles have no tools."""

from collections.abc import Iterable

from prefect_evo.core.editing.plain import ROOM, by_interest
from prefect_evo.core.git import Repo, fields
from prefect_evo.core.text import listing


def excerpts(repo: Repo, commit: str, paths: Iterable[str], hints: str, room: int = ROOM) -> str:
    """As many whole text files as fit, and the names of the rest."""
    entries = (entry.partition("\t") for entry in fields(repo.git("ls-tree", "-rlz", "--full-tree", commit)))
    sizes = {path: int(last) for about, _, path in entries if (last := about.split()[-1]).isdigit()}
    chosen, left_out = [], []
    for path in by_interest((path for path in paths if path in sizes), hints):
        if (size := sizes[path] + len(path) + 10) <= room:
            chosen.append(path)
            room -= size
        else:
            left_out.append(path)
    contents = zip(chosen, repo.read(f"{commit}:{path}" for path in chosen), strict=True)
    shown = [
        f"==> {path} <==\n{data.decode(errors='replace')}" for path, data in contents if b"\0" not in data
    ]
    return "\n".join([*shown, *([f"Too long to show: {listing(left_out, 30)}"] if left_out else [])])
