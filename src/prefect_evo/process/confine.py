"""Confinement with bubblewrap, for `confine = true`. It can also take away the network and all processes."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.isolation.policy import HIDDEN, WRITABLE, Policy

_BASE = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"),
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
)
_CREDENTIAL_FOLDERS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".prefect")
_CREDENTIALS = (*_CREDENTIAL_FOLDERS, ".netrc", ".git-credentials")
"""Fewer than a command is denied, since an agent needs its own login."""


def require_bubblewrap() -> None:
    if not shutil.which("bwrap"):
        fix = 'install it (Linux only: apt install bubblewrap), or set confine = "auto" in pevo.toml.'
        raise PevoError("Confinement needs bubblewrap, and `bwrap` is not on PATH.", fix)
    probe = subprocess.run(["bwrap", *_BASE, "true"], capture_output=True, text=True, check=False)
    if probe.returncode:
        fix = (
            "allow unprivileged user namespaces (on Ubuntu, load AppArmor's profile bwrap-userns-restrict), "
            'or set confine = "auto" in pevo.toml.'
        )
        raise PevoError(f"bubblewrap cannot confine a command here: {probe.stderr.strip()}", fix)


@cache
def can_confine() -> bool:
    with contextlib.suppress(PevoError):
        require_bubblewrap()
        return True
    return False


def agents_policy(*, hidden: Iterable[Path], readable: Iterable[Path], writable: Iterable[Path]) -> Policy:
    policy = Policy()
    for path in (*(Path.home() / name for name in _CREDENTIALS), *hidden):
        policy.reads[str(path.resolve())] = False
    for path in readable:
        policy.reads[str(path.resolve())] = True
    for path in writable:
        policy.reads[str(path.resolve())] = policy.writes[str(path.resolve())] = True
    return policy


def confinement(policy: Policy, *, network: bool, gpus: bool) -> list[str]:
    """The words to put before a command."""
    argv = ["bwrap", *_BASE]
    for pattern in ("nvidia*", "dri", "kfd", "dxg") if gpus else ():
        argv += [word for node in Path("/dev").glob(pattern) for word in ("--dev-bind", str(node), str(node))]
    if network:
        resolver = str(Path("/etc/resolv.conf").resolve())  # Often a link into /run.
        argv += ["--share-net", "--ro-bind-try", resolver, resolver]
    for path, access in policy.steps():
        if access != HIDDEN:
            argv += ["--bind" if access == WRITABLE else "--ro-bind", path, path]
        elif Path(path).is_dir():
            argv += ["--tmpfs", path]
        else:
            argv += ["--ro-bind", "/dev/null", path]
    return [*argv, "--"]
