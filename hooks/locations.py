"""Where things are, found without starting git."""

from __future__ import annotations

import os

ORIGIN_FILE = "pevo-origin"
"""In a workspace's git directory: the path of the checkout that it serves."""


def state_dir() -> str:
    """The user's own: the server's database and password, the registered repositories, the buffer."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.abspath(os.environ.get("PEVO_STATE_DIR") or os.path.join(home, "pevo"))


def in_state(*names: str) -> str:
    """A folder in the state directory, made if need be."""
    os.makedirs(state_dir(), 0o700, exist_ok=True)
    folder = os.path.join(state_dir(), *names)
    os.makedirs(folder, 0o700, exist_ok=True)
    return folder


def read(path: str | os.PathLike[str]) -> str:
    """A small file's text, or none if it is not there."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return ""


def write(path: str | os.PathLike[str], text: str) -> None:
    """Readers see all of it or none, and other users nothing."""
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(os.fsencode(text))
    os.replace(draft, path)


def names_in(folder: str | os.PathLike[str]) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return []


def is_first(mark: str) -> bool:
    """Leave a mark, and say whether it is new. Of two processes that leave it at once, one is first."""
    try:
        os.makedirs(mark)
    except FileExistsError:
        return False
    return True


class Place:
    """The repository around a folder, and the workspace that the folder is in, if any."""

    def __init__(self, root: str, git_dir: str) -> None:
        self.root = root
        self.git_dir = git_dir
        self.study = ""
        self.workspace = ""

    @property
    def has_study(self) -> bool:
        return os.path.exists(f"{self.root}/pevo.toml") or os.path.isdir(f"{self.git_dir}/pevo/studies")

    @property
    def hosts(self) -> str:
        """Holds the conversations and their messages."""
        return f"{self.git_dir}/pevo/hosts"

    def pointer(self, study: str, workspace: str) -> str:
        """The file that says where the workspace of an experiment by hand lies."""
        return f"{self.git_dir}/pevo/studies/{study}/by-hand/{workspace}"


def locate(folder: str) -> Place | None:
    root = os.path.realpath(folder)
    while not os.path.exists(git_dir := os.path.join(root, ".git")):
        if root == "/":
            return None
        root = os.path.dirname(root)
    if origin := read(f"{git_dir}/{ORIGIN_FILE}"):
        place = locate(origin)
        if place:
            place.study, place.workspace = root.split("/")[-3:-1]
        return place
    if os.path.isfile(git_dir):  # A linked worktree or a submodule.
        git_dir = os.path.join(root, read(git_dir).partition(":")[2].strip())
        git_dir = os.path.realpath(os.path.join(git_dir, read(f"{git_dir}/commondir").strip()))
    return Place(root, git_dir)
