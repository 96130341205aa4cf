"""Connections to a sandbox through a command, such as `ssh` or `docker exec`."""

import os
import re
import shlex
import subprocess
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from prefect_evo.backends.sandbox.provider import CALL_SECONDS, Connection
from prefect_evo.errors import PevoError, Unreachable
from prefect_evo.hooks import locations
from prefect_evo.process.lineage import VARIABLE
from prefect_evo.text import one_line
from prefect_evo.workspace.environment import inherited

_FIXES = {
    "Host key verification failed": "connect once with ssh and check its fingerprint, or set host_keys.",
    "Permission denied": "see that `ssh HOST true` works without a prompt, or correct the block's key.",
}
_USUAL_FIX = "see that it is up, and named rightly."
_SAFETY = ("BatchMode=yes", "StrictHostKeyChecking=yes", "ForwardAgent=no")
_TIMEOUTS = ("ConnectTimeout=15", "ServerAliveInterval=15")


class CommandConnection(Connection):
    def __init__(
        self, prefix: Sequence[str], title: str, folder: str, *, reparses: bool | None = None
    ) -> None:
        """`reparses` says whether a shell reads the words again at the other end. None finds out."""
        self.folder = folder
        self._prefix, self._title, self._reparses = prefix, title, reparses

    def exchange(self, script: str, data: bytes) -> bytes:
        if self._reparses is None:
            if b"pevo" not in self._run(["cat"], b"pevo"):
                fix = "add -i, as in docker exec -i NAME."
                raise PevoError(f"{self._title} does not pass its input on.", fix)
            self._reparses = b"a  b" not in self._run(["echo", "a  b"], b"")
        return self._run(["sh", "-c", shlex.quote(script) if self._reparses else script], data)

    def _run(self, words: list[str], data: bytes) -> bytes:
        # A job must outlive this process even where the command stays on this machine, so it gets no mark.
        env = {name: value for name, value in inherited(for_agent=False).items() if name != VARIABLE}
        try:
            done = subprocess.run(
                [*self._prefix, *words],
                input=data,
                capture_output=True,
                env=env,
                timeout=CALL_SECONDS,
                start_new_session=True,
            )
        except (FileNotFoundError, PermissionError):
            fix = "install it, or correct its name."
            raise PevoError(f"`{self._prefix[0]}` cannot be run.", fix) from None
        except subprocess.TimeoutExpired:
            raise Unreachable(f"{self._title} did not answer.", "see that it is up.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            fix = next((fix for sign, fix in _FIXES.items() if sign in said), _USUAL_FIX)
            last = one_line(said.rpartition("\n")[2], 300) or f"exit code {done.returncode}"
            error = Unreachable(f"{self._title} cannot be reached: {last}", fix)
            error.kind = "network" if fix == _USUAL_FIX else "key"
            raise error
        return done.stdout


class SshConnection(CommandConnection):
    """The system's `ssh`, with the user's own config. All calls share one connection."""

    def __init__(
        self, destination: str, folder: str, *, key: str | None = None, host_keys: Sequence[str] = ()
    ) -> None:
        """With `host_keys`, the host must show one of those. Otherwise it must be in known_hosts."""
        # A socket's path must be short.
        self._own = tempfile.TemporaryDirectory(prefix="pevo-ssh-", dir="/tmp")
        own = self._own.name
        options = [*_SAFETY, *_TIMEOUTS, "ControlMaster=auto", f"ControlPath={own}/line", "ControlPersist=60"]
        self._cleaner = _cleaner_of(own) if key else None
        if key:
            locations.write(f"{own}/key", _with_line_breaks(key))
            options += [f"IdentityFile={own}/key", "IdentitiesOnly=yes"]
        if host_keys:
            locations.write(f"{own}/known", "".join(f"pevo {one.strip()}\n" for one in host_keys))
            options.append("HostKeyAlias=pevo")
            options += [f"UserKnownHostsFile={own}/known", "GlobalKnownHostsFile=/dev/null"]
        self._ssh = ["ssh", "-T", *(f"-o{option}" for option in options)]
        self._address = destination
        if re.search(r":\d+$", destination):
            self._address = f"ssh://{destination.removeprefix('ssh://')}"
        super().__init__([*self._ssh, "--", self._address], destination, folder, reparses=True)

    def close(self) -> None:
        if Path(self._own.name, "line").exists():
            subprocess.run([*self._ssh, "-O", "exit", "--", self._address], capture_output=True, check=False)
        self._own.cleanup()
        if self._cleaner:
            self._cleaner.communicate()


def _cleaner_of(folder: str) -> subprocess.Popen[bytes]:
    """A process that removes the folder once our end of its pipe closes, as it does if we are killed."""
    return subprocess.Popen(
        ["sh", "-c", 'cat; rm -rf "$0"', folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    )


def _with_line_breaks(key: str) -> str:
    """A private key as OpenSSH reads it. A form's one-line field turns its line breaks into spaces."""
    if not (match := re.search(r"(-----BEGIN [A-Z ]+-----)(.*)(-----END [A-Z ]+-----)", key, re.S)):
        return key
    return "\n".join([match[1], *textwrap.wrap("".join(match[2].split()), 64), match[3], ""])
