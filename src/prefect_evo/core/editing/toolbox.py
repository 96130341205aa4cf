"""Tools by category. The docstrings of `_Commands` are what the model reads about them."""

import shlex
from collections.abc import Callable

from prefect_evo.core.editing.commission import Commission
from prefect_evo.core.editing.desk import Desk
from prefect_evo.core.text import ending, fenced

_READING = ("list_files", "read_file", "search")
CATEGORIES = {
    "read": _READING,
    "index": ("list_files", "search"),
    "fs": (*_READING, "edit_file", "write_file", "delete_file"),
    "git": ("git_log",),
    "code": ("run_python",),
    "shell": ("run_command", "run_gates"),
}
MODES = {"chat": frozenset[str](), "cowork": frozenset({"fs"}), "code": frozenset({"fs", "shell"})}


def tools_for(commission: Commission, desk: Desk) -> list[Callable[..., str]]:
    commands = _Commands(commission)
    names = dict.fromkeys(name for category in sorted(commission.categories) for name in CATEGORIES[category])
    return [getattr(desk if hasattr(desk, name) else commands, name) for name in names]


class _Commands:
    def __init__(self, commission: Commission) -> None:
        self._commission = commission

    def run_command(self, command: str) -> str:
        """Run a shell command in the project's folder, and see the end of its output.

        Args:
            command: As for sh -c.
        """
        workspace, timeout = self._commission.workspace, self._commission.timeout
        log = workspace.scratch / "command.log"
        finished = workspace.run(["sh", "-c", command], log, timeout=timeout, network=True)
        return f"It {finished.problem or 'succeeded'}.\n{fenced(finished.output)}"

    def run_python(self, source: str) -> str:
        """Run a Python program in the project's folder, and see the end of its output.

        Args:
            source: The whole program.
        """
        return self.run_command(f"python3 -c {shlex.quote(source)}")

    def run_gates(self) -> str:
        """Run the gates, such as the tests, on the files as they are now."""
        return fenced(self._commission.attempt(benchmark=False)[1])

    def git_log(self, path: str = ".") -> str:
        """List the latest commits.

        Args:
            path: Only those that changed this file or folder.
        """
        options = ("-30", "--date=short", "--format=%h %ad %s", "--reverse")
        listed = self._commission.workspace.site.repo.text("log", *options, "--", path, check=False)
        return ending(listed) or "(nothing)"
