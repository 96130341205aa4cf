"""Dependencies that lie beside the repository, as `../dep`."""

import posixpath
import re
from collections.abc import Sequence

from prefect_evo.repo.git import Repo
from prefect_evo.text import decoded

_MANIFESTS = ("Cargo.toml", "package.json", "go.mod", "go.work", "pyproject.toml", "requirements.txt")
_RELATIVE = re.compile(
    r"""(?m)(?:\bpath\s*=\s*["']|"(?:file|link):|=>\s*|^-e\s+|^\s*(?:use\s+)?)(\.\./[^"'\s]+)"""
)
_MOST_MANIFESTS = 200


def with_siblings(repo: Repo, link: Sequence[str]) -> list[str]:
    return [*dict.fromkeys([*link, *siblings_of(repo)])]


def siblings_of(repo: Repo) -> list[str]:
    """Those that its manifests name and that exist. A whole project is taken, since its parts may be tied."""
    if not (head := repo.resolve("HEAD^{commit}")):
        return []
    paths = [path for path in repo.files(head) if posixpath.basename(path) in _MANIFESTS][:_MOST_MANIFESTS]
    found = set()
    for path, content in zip(paths, repo.read(f"{head}:{path}" for path in paths), strict=True):
        for relative in _RELATIVE.findall(decoded(content)):
            up, name, *_ = [
                *posixpath.normpath(posixpath.join(posixpath.dirname(path), relative)).split("/"),
                "",
            ]
            if up == ".." and name not in ("", "..", repo.root.name) and (repo.root.parent / name).is_dir():
                found.add(f"../{name}")
    return sorted(found)
