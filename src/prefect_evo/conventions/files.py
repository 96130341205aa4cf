"""A commit's files, found by name."""

import posixpath
import re

from prefect_evo.repo.git import SUBMODULE, SYMLINK, Repo
from prefect_evo.text import decoded

PROSE = r"(\.(md|markdown|rst|txt|adoc))?"
CONTRIBUTING = rf"contribut(ing|e|ion[-_]guide(line)?s?){PROSE}"
FOR_AGENTS = r"(agents|claude|copilot-instructions)\.md"
TEMPLATE = rf"pull_request_template(/[^/.]+)?{PROSE}"
WORKFLOWS = r"workflows/[^/]+\.ya?ml"
_PLACES = r"(\.github/|docs?/([^/]+/){0,2})?"
_MOST_FILES, _MOST_BYTES = 40, 200_000


class Files:
    def __init__(self, repo: Repo, commit: str) -> None:
        self._repo, self._commit = repo, commit
        self._modes = repo.files(commit)
        self.paths = [path for path, mode in self._modes.items() if mode != SUBMODULE]

    def named(self, *names: str) -> list[str]:
        """The files in the root, `.github` or `docs` that match, in any letter case, pattern by pattern."""
        found = list[str]()
        for name in names:
            matches = filter(re.compile(f"{_PLACES}({name})", re.IGNORECASE).fullmatch, self.paths)
            found += sorted(matches, key=lambda path: (path.count("/"), path))[:_MOST_FILES]
        return list(dict.fromkeys(found))

    def texts(self, *names: str) -> dict[str, str]:
        """The text of each such file. A link has that of its target."""
        paths = self.named(*names)
        texts = dict(zip(paths, self._read(paths), strict=True))
        for path, text in texts.items():
            if self._modes[path] == SYMLINK:
                target = posixpath.normpath(posixpath.join(posixpath.dirname(path), text))
                texts[path] = self._read([target])[0] if target in self._modes else ""
        return texts

    def _read(self, paths: list[str]) -> list[str]:
        # git reads one name a line, so a path with a line break counts as missing.
        names = (f"{self._commit}:{path}".replace("\n", "//") for path in paths)
        return [decoded(content[:_MOST_BYTES]) for content in self._repo.read(names)]
