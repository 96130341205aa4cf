"""File access for a model, held inside its workspace and to the scope.

The docstrings of the public methods are what the model reads about its tools.
"""

import os
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.paths import matcher
from prefect_evo.repo.git import fields
from prefect_evo.scope import Scope, held_out_files
from prefect_evo.text import one_line
from prefect_evo.workspace.local import Workspace

LARGEST_FILE = 4 * 1024 * 1024
_LONGEST_REPLY = 24_000


class Refused(Exception):
    """Why a request cannot be met, in words for the model."""


class FileTools:
    def __init__(self, workspace: Workspace, scope: Scope) -> None:
        self._workspace = workspace
        self._scope = scope
        self._held_out = held_out_files(workspace.spec.config, scope.files)

    def list_files(self, pattern: str = ".") -> str:
        """List the repository's files, and which are read-only.

        Args:
            pattern: A folder, or a glob such as `src/**/*.py`.
        """
        paths = filter(matcher([pattern.strip("/") or "."]), self.paths())
        return clipped([f"{path} (read-only)" if self._scope.refusal(path) else path for path in paths])

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file. A long one comes in parts.

        Args:
            path: Relative to the repository's root.
            first_line: Where to start, counting from 1.
        """
        return clipped(self.text(path).split("\n")[max(first_line, 1) - 1 :], first_line)

    def search(self, regex: str) -> str:
        """Find the lines that match an extended regular expression, in all files.

        Args:
            regex: As for grep -E.
        """
        hidden = [f":(exclude,literal){path}" for path in self._held_out]
        try:
            found = self._workspace.git("grep", "-nIE", "--untracked", "-e", regex, "--", ".", *hidden)
        except PevoError:
            return "Nothing matches, or the expression is not valid."
        return clipped([one_line(line, 300) for line in found.decode(errors="replace").splitlines()[:500]])

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace one passage of a file.

        Args:
            path: Relative to the repository's root.
            old: The exact text to replace. It must occur once.
            new: The text to put in its place.
        """
        text, old = self.text(path), old.replace("\r\n", "\n")
        if not old or text.count(old) != 1:
            raise Refused(f"the old text occurs {text.count(old)} times in {path}, and must occur once")
        return self.write_file(path, text.replace(old, new))

    def write_file(self, path: str, text: str) -> str:
        """Create a file, or replace all of one.

        Args:
            path: Relative to the repository's root.
            text: Its whole content.
        """
        target = self._locate(path, write=True)
        crlf = target.is_file() and b"\r\n" in target.read_bytes()
        content = text.replace("\r\n", "\n").replace("\n", "\r\n" if crlf else "\n").encode()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        return f"Wrote {path}."

    def delete_file(self, path: str) -> str:
        """Delete a file.

        Args:
            path: Relative to the repository's root.
        """
        self._locate(path, write=True).unlink()
        return f"Deleted {path}."

    def paths(self) -> list[str]:
        listed = fields(self._workspace.git("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        return sorted(path for path in {*listed} - self._held_out if (self._workspace.path / path).is_file())

    def text(self, path: str) -> str:
        target = self._locate(path, write=False)
        if not target.is_file() or target.stat().st_size > LARGEST_FILE:
            raise Refused(f"{path} is not a file of at most 4 MB")
        try:
            return target.read_text(encoding="utf-8")
        except UnicodeDecodeError:
            raise Refused(f"{path} is not UTF-8 text") from None

    def _locate(self, path: str, *, write: bool) -> Path:
        root = self._workspace.path
        target = Path(os.path.realpath(root / path))
        if not target.is_relative_to(root) or ".git" in map(str.lower, target.relative_to(root).parts):
            raise Refused(f"{path} is outside the repository")
        name = target.relative_to(root).as_posix()
        if name in self._held_out:
            raise Refused(f"{path} belongs to the held-out check")
        if write and (refusal := self._scope.refusal(name)):
            raise Refused(f"{path} {refusal}")
        return target


def clipped(lines: list[str], first: int = 1) -> str:
    room = _LONGEST_REPLY
    for shown, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            kept = lines[:shown] or [line[:_LONGEST_REPLY]]
            return "\n".join([*kept, f"[cut before line {first + len(kept)}]"])
    return "\n".join(lines) or "(nothing)"
