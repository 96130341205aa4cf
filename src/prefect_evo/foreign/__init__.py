"""Foreign files: the vendored and generated ones, which a project's own people do not write by hand.

An edit there is lost at the next update, and no maintainer would merge it.
"""

import functools
import os
import posixpath
import re
from collections.abc import Callable, Collection
from enum import StrEnum

from prefect_evo.foreign.commit import Commit
from prefect_evo.foreign.generated import generated_heads, is_named_as_generated, may_be_made_from
from prefect_evo.foreign.vendored import vendored_folders
from prefect_evo.paths import folders_above, gitignore_matcher, is_source, within
from prefect_evo.repo.git import Repo


class Origin(StrEnum):
    VENDORED = "it is vendored from another project"
    GENERATED = "it is generated"
    LOCK = "it is a lock file"
    LEGAL = "it is a licence or a package's metadata"


_ATTRIBUTES = {"linguist-vendored": Origin.VENDORED, "linguist-generated": Origin.GENERATED}
_LEGAL = re.compile(
    r"(?i:(un)?licen[cs]e|copying)([.-][A-Z][\w.-]*|\.(txt|md|rst))?|NOTICE(\.txt|\.md)?|PKG-INFO"
)
_LOCK = re.compile(
    r".*\.(lock|lockb|lockfile)|(package-lock|npm-shrinkwrap|packages\.lock)\.json|pnpm-lock\.yaml|go\.sum"
    r"|pylock\..*toml"
)
_is_manifest = gitignore_matcher("""
    pyproject.toml Pipfile package.json Cargo.toml go.mod Gemfile composer.json mix.exs build.gradle* *.csproj
""")


class ForeignFiles:
    """Those of one commit. `is_own_source` tells the code that the project is there for."""

    def __init__(self, repo: Repo, commit: str, is_own_source: Callable[[str], bool]) -> None:
        self._commit = Commit(repo, commit)
        paths = self._commit.paths
        sources = list(filter(is_own_source, paths))
        self._heads = generated_heads(self._commit)
        self._folders = vendored_folders(self._commit, sources)
        self._marked = self._marks(paths)
        # Where that leaves no code, a name or a mark means something else, such as a language to hide.
        if sources and all(within(path, self._folders) for path in sources):
            self._folders = set()
        if sources and all(any(self._marked.get((path, one)) for one in Origin) for path in sources):
            self._marked = {}
        self._origins = {path: self._origin_of(path) for path in paths}

    def origin(self, path: str) -> Origin | None:
        """A new file is foreign only in a vendored folder."""
        if path in self._origins:
            return self._origins[path]
        return Origin.VENDORED if within(path, self._folders) else None

    def place_of(self, path: str) -> str:
        """Its vendored folder, or else the file itself."""
        return min((one for one in folders_above(path) if one in self._folders), key=len, default=path)

    def follows_from(self, path: str, edited: Collection[str]) -> bool:
        """Whether it may be made from one of these files, so that it has to change with them."""
        origin, own = self.origin(path), [one for one in edited if not self.origin(one)]
        if origin is Origin.LOCK:
            folder = posixpath.dirname(path)
            return any(_is_manifest(one) and (not folder or within(one, {folder})) for one in own)
        if origin is not Origin.GENERATED:
            return False
        return any(may_be_made_from(path, self._heads.get(path, ""), one) for one in own)

    def _origin_of(self, path: str) -> Origin | None:
        name = posixpath.basename(path)
        if self._marked.get((path, Origin.VENDORED), within(path, self._folders)):
            return Origin.VENDORED
        is_lock = bool(_LOCK.fullmatch(name))
        seems_generated = is_lock or path in self._heads or is_named_as_generated(name)
        if self._marked.get((path, Origin.GENERATED), seems_generated):
            return Origin.LOCK if is_lock else Origin.GENERATED
        return Origin.LEGAL if _LEGAL.fullmatch(name) and not is_source(name) else None

    def _marks(self, paths: list[str]) -> dict[tuple[str, Origin], bool]:
        """What .gitattributes says, either way round."""
        files = (path for path in paths if posixpath.basename(path) == ".gitattributes")
        if not any(b"linguist-" in text for text in self._commit.read(files)):
            return {}
        with self._commit.repo.own_index(self._commit.name) as aside:
            names = b"".join(os.fsencode(path) + b"\0" for path in paths)
            found = aside("check-attr", "--cached", "-z", "--stdin", *_ATTRIBUTES, stdin=names).split(b"\0")
        said = map(os.fsdecode, found)
        return {
            (path, _ATTRIBUTES[name]): value not in ("unset", "false")
            for path, name, value in zip(said, said, said, strict=False)
            if value != "unspecified"
        }


foreign_files = functools.lru_cache(maxsize=8)(ForeignFiles)
"""Many steps of a run ask about the same commit."""
