"""A commit's files, searched and read in bulk."""

from collections.abc import Iterable

from prefect_evo.paths import COMPILED, INTERPRETED
from prefect_evo.repo.git import Repo, fields

_SOURCES = [f"*{suffix}" for suffix in (*COMPILED, *INTERPRETED, ".pyi", ".inc")]


class Commit:
    def __init__(self, repo: Repo, name: str) -> None:
        self.repo, self.name = repo, name
        self.paths = list(repo.files(name))

    def read(self, paths: Iterable[str]) -> list[bytes]:
        return self.repo.read(f"{self.name}:{path}" for path in paths)

    def sources_with(self, phrases: Iterable[str]) -> list[str]:
        """Those that hold one of these, in any letter case. git searches, so that few need to be read."""
        patterns = (part for phrase in phrases for part in ("-e", phrase))
        found = self.repo.git(
            "grep", "--no-color", "-lzIiF", *patterns, self.name, "--", *_SOURCES, check=False
        )
        return [one.partition(":")[2] for one in fields(found)]
