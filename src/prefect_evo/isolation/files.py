"""Paths as plain strings, since pathlib takes longer to import than all of this takes to run."""

import os

_real_folders = {}  # type: dict[str, str]


def names_in(folder: str) -> "list[str]":
    """Empty if it cannot be listed."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def paths_in(folder: str) -> "list[str]":
    start = folder.rstrip("/")
    return [f"{start}/{name}" for name in names_in(folder)]


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def real_path(path: str) -> str:
    """As `os.path.realpath`, but each folder above it is looked at only once."""
    parent, _, name = path.rpartition("/")
    if not parent.startswith("/") or name in ("", ".", "..") or os.path.islink(path):
        return os.path.realpath(path)
    return f"{real_folder(parent).rstrip('/')}/{name}"


def real_folder(path: str) -> str:
    return _real_folders.get(path) or _real_folders.setdefault(path, real_path(path))


def forget_real_folders() -> None:
    _real_folders.clear()


def ancestors_of(path: str) -> "list[str]":
    """From its parent up to the root."""
    found = []
    while path != "/":
        path = parent_of(path)
        found.append(path)
    return found


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def moved(path: str, folders: "dict[str, str]") -> str:
    """The path with the first of the keys that holds it replaced by its value. Empty if none holds it."""
    for old, new in folders.items():
        if is_within(path, old):
            return new + path[len(old) :]
    return ""


def content_of(path: str) -> bytes:
    """Empty if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)


def is_link_to(path: str, target: str) -> bool:
    try:
        return os.readlink(path) == target
    except OSError:
        return False


def clear(path: str) -> None:
    """Remove whatever is there. Never through a link, which may lead to the user's own files."""
    if os.path.realpath(parent_of(path)) != parent_of(path):
        raise OSError(f"{path} lies behind a link")
    if os.path.isdir(path) and not os.path.islink(path):
        os.chmod(path, 0o700)
        for inner in paths_in(path):
            clear(inner)
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def make_link(path: str, target: str) -> None:
    if not is_link_to(path, target):
        clear(path)
        os.symlink(target, path)


def make_folder(path: str) -> None:
    """In place of any link or file of that name."""
    if os.path.islink(path) or not os.path.isdir(path):
        clear(path)
        os.makedirs(path)
