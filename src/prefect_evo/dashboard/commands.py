"""Running `pevo` as a process of its own, which does not depend on the dashboard."""

import signal
import subprocess
import sys

from prefect_evo.errors import PevoError
from prefect_evo.hooks import locations
from prefect_evo.study.store import Study
from prefect_evo.text import plain, tail


class Command:
    """One `pevo` command in a study's repository. What it prints goes to files in the study's folder."""

    def __init__(self, study: Study, name: str, *words: str) -> None:
        self._output, self._log = (study.folder / f"dashboard-{name}.{end}" for end in ("out", "log"))
        self.was_interrupted = False
        study.folder.mkdir(parents=True, exist_ok=True)
        with self._output.open("wb") as output, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "prefect_evo", name, *words],
                cwd=study.repo.root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                start_new_session=True,
            )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def output(self) -> str:
        return locations.read(str(self._output))

    @property
    def progress(self) -> str:
        return plain(locations.read(str(self._log)))

    @property
    def error(self) -> str | None:
        """Why it failed, with the fix that it named. None unless it has failed."""
        if not (code := self._process.poll()):
            return None
        said = "\n" + self.progress
        return tail(said.rpartition("\nError: ")[2], 3000) or f"It ended with code {code}.\nFix: try again."

    def interrupt(self) -> None:
        """Do what Ctrl-C does."""
        self.was_interrupted = True
        self._process.send_signal(signal.SIGINT)

    def wait(self, seconds: float) -> None:
        """Raises the command's own error if it fails."""
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.interrupt()
            raise PevoError(f"There was no answer in {seconds:.0f} seconds.", "try again later.") from None
        if error := self.error:
            cause, _, fix = error.partition("\nFix: ")
            raise PevoError(cause, fix or "try again.")
