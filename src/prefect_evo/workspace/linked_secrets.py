"""Linked files of secrets in an agent's workspace. A host's own tools would send them to its model."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from prefect_evo.hooks.secret_files import files_under, is_secret_file
from prefect_evo.leaks.find import scrubbed
from prefect_evo.workspace.files import remove
from prefect_evo.workspace.links import Link


def secret_files(links: Iterable[Link]) -> dict[str, str]:
    """The user's own path of each that a workspace has a copy of, by its path there."""
    found = {}
    for link in (link for link in links if not link.shared):
        for file in (link.source, *map(Path, files_under(str(link.source)))):
            name = Path(link.name, file.relative_to(link.source)).as_posix()
            if is_secret_file(name) and file.is_file() and scrubbed(content := file.read_bytes()) != content:
                found[name] = str(file)
    return found


def put_masked(tree: Path, files: Mapping[str, str]) -> None:
    for name, source in files.items():
        _put(tree, name, scrubbed(Path(source).read_bytes()))


@contextlib.contextmanager
def unmasked(tree: Path, files: Mapping[str, str]) -> Iterator[None]:
    """For as long as a gate or the benchmark runs, which may need them."""
    try:
        for name, source in files.items():
            _put(tree, name, Path(source).read_bytes())
        yield
    finally:
        put_masked(tree, files)


def _put(tree: Path, name: str, content: bytes) -> None:
    """Never through a link, which may lead to the user's own files."""
    file = tree.resolve() / name
    if file.parent.is_dir() and file.parent.resolve() == file.parent:
        remove(file)
        file.touch(0o600)
        file.write_bytes(content)
