"""Starting `pevo optimize` from the page. The run does not depend on the dashboard."""

import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from prefect_evo.core.config.load import load_config
from prefect_evo.core.errors import PevoError
from prefect_evo.core.search.epochs import resolve_epoch
from prefect_evo.core.study.store import Study
from prefect_evo.core.text import tail


class Launcher:
    def __init__(self) -> None:
        self._started: dict[Path, tuple[subprocess.Popen[bytes], int]] = {}
        """With the number that the run will have."""
        self._lock = threading.Lock()

    def start(self, study: Study, experiments: int | None) -> None:
        with self._lock:
            if self.state(study)["starting"]:
                raise PevoError("A run is starting already.", "wait a moment.")
            with study.locked():
                config = load_config(study.repo.root, study.name, {"experiments": experiments})
                resolve_epoch(study.repo, config, study)
            flags = [
                f"--study={study.name}",
                *([] if experiments is None else [f"--experiments={experiments}"]),
            ]
            with _log(study).open("wb") as log:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "prefect_evo", "optimize", *flags],
                    cwd=study.repo.root,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self._started[study.folder] = process, _runs(study) + 1

    def state(self, study: Study) -> dict[str, Any]:
        process, number = self._started.get(study.folder, (None, 0))
        code, runs, error = process.poll() if process else 0, _runs(study), None
        if code == 1 and runs <= number and _log(study).exists():
            error = tail(_log(study).read_text(errors="replace").rpartition("Error: ")[2], 1500)
        return {"starting": code is None and runs < number, "start_error": error}


def _runs(study: Study) -> int:
    return last.number if (last := study.last_run()) else 0


def _log(study: Study) -> Path:
    return study.folder / "started-from-dashboard.log"
