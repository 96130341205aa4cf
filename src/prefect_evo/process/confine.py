"""Opt-in confinement with bubblewrap. docs/trust.md says what it does and does not defend."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from prefect_evo.errors import PevoError

_BASE = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"),
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
)
_CREDENTIAL_FOLDERS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".prefect")
_CREDENTIALS = (*_CREDENTIAL_FOLDERS, ".netrc", ".git-credentials")


def require_bubblewrap() -> None:
    if not shutil.which("bwrap"):
        fix = "install it (Linux only: apt install bubblewrap), or set confine = false in pevo.toml."
        raise PevoError("Confinement needs bubblewrap, and `bwrap` is not on PATH.", fix)
    probe = subprocess.run(["bwrap", *_BASE, "true"], capture_output=True, text=True, check=False)
    if probe.returncode:
        fix = "allow unprivileged user namespaces on this machine, or set confine = false in pevo.toml."
        raise PevoError(f"bubblewrap cannot confine a command here: {probe.stderr.strip()}", fix)


@cache
def can_confine() -> bool:
    with contextlib.suppress(PevoError):
        require_bubblewrap()
        return True
    return False


def confinement(
    *,
    hidden: Iterable[Path],
    readable: Iterable[Path],
    writable: Iterable[Path],
    network: bool,
    gpus: bool = False,
    blanked: Iterable[Path] = (),
) -> list[str]:
    """The words to put before a command. Later mounts win: blanked files, writable, readable, hidden."""
    argv = ["bwrap", *_BASE]
    for pattern in ("nvidia*", "dri", "kfd", "dxg") if gpus else ():
        argv += [word for node in Path("/dev").glob(pattern) for word in ("--dev-bind", str(node), str(node))]
    if network:
        resolver = str(Path("/etc/resolv.conf").resolve())  # Often a link into /run.
        argv += ["--share-net", "--ro-bind-try", resolver, resolver]
    for path in (path.resolve() for path in (*(Path.home() / name for name in _CREDENTIALS), *hidden)):
        if path.is_dir():
            argv += ["--tmpfs", str(path)]
        elif path.exists():
            argv += ["--ro-bind", "/dev/null", str(path)]
    for flag, paths in (("--ro-bind-try", readable), ("--bind-try", writable)):
        for path in paths:
            argv += [flag, str(path), str(path)]
    for path in (path.resolve() for path in blanked if path.exists()):
        argv += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]
    return [*argv, "--"]
