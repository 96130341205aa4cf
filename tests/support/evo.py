"""The real evo 0.8.0, as `tests/install-peers.sh` installs it."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import psutil

BIN = Path(__file__).parents[2] / ".peers/evo/bin"


class Evo:
    def __init__(self, root, home):
        self.root = root
        self.env = {**os.environ, "HOME": str(home), "EVO_TELEMETRY": "0", "EVO_SKIP_VERSION_CHECK": "1"}

    def __call__(self, *words, check=True):
        done = subprocess.run(
            [BIN / "evo", *words], cwd=self.root, env=self.env, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout

    def init(self, *flags):
        """It starts a dashboard, which is stopped here."""
        self("init", "--name", "peer", "--host", "generic", "--per-exp-timeout", "60", *flags)
        for name in ("supervisor.pid", "dashboard.pid"):
            with contextlib.suppress(OSError, psutil.Error):
                process = psutil.Process(int((self.root / ".evo" / name).read_text()))
                for one in (process, *process.children(recursive=True)):
                    one.kill()

    def new(self, parent, hypothesis):
        said = self("new", "--parent", parent, "-m", hypothesis)
        return json.loads(said[said.index("{") :])
