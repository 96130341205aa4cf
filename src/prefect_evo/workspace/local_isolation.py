"""The words that isolate a command or an agent in a workspace of this machine."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.hooks import locations
from prefect_evo.isolation.files import forget_real_folders
from prefect_evo.isolation.launcher import BUBBLEWRAP
from prefect_evo.isolation.policy import Options, policy_for
from prefect_evo.paths import outside_scripts
from prefect_evo.process.confine import agents_policy, confinement
from prefect_evo.repo.project import cache_dir, data_dir, history_dir, workspaces_dir
from prefect_evo.workspace.environment import held_device
from prefect_evo.workspace.files import remove
from prefect_evo.workspace.isolation import PACKAGE, launcher, users_paths, way_here, words_of
from prefect_evo.workspace.spec import StudySpec


@dataclass(frozen=True)
class Asked:
    installs: bool
    network: bool
    """Whether it needs the network and `confine_write`, which `confine = true` denies to other commands."""
    watched: bool
    own: Sequence[Path]
    """Other paths that it writes."""
    is_host: bool = False
    """A host reads all that the user can, so its home and caches are apart from those of commands."""


@contextlib.contextmanager
def around_command(
    spec: StudySpec, folder: Path, asked: Asked, variables: Mapping[str, str]
) -> Iterator[tuple[list[str], Path]]:
    """Yield the words to put before a command, and the file in which the launcher reports."""
    repo, is_strict = spec.repo, spec.config.confine is True
    way = BUBBLEWRAP if is_strict else way_here()
    (report := folder / "strays").write_bytes(b"")
    temporary = Path(tempfile.mkdtemp(prefix="pevo-"))  # The path of a socket must be short.
    options: dict[str, Sequence[object]] = {
        "way": [way],
        "folder": [folder],
        "home": [folder / "home"],
        "caches": [workspaces_dir(repo, "_caches")],
        "temp": [temporary],
        "write": [path for path in asked.own if path.exists()],
        "checkout": [repo.root],
        "keep": [repo.git_dir, PACKAGE, *(path for link in spec.links for path in link.places)],
        "hide": [*_ours(spec), repo.git_dir / "config", *_unseen(spec, folder)],
        "installs": [1] if asked.installs else [],
        "report": [report] if asked.watched else [],
        "ctype": [variables.get("LC_CTYPE", "")],
    }
    if asked.is_host:
        options |= {"home": [temporary / "home"], "caches": [workspaces_dir(repo, "_host-caches")]}
        options |= {"logins": [1], "hide": [], "report": []}
    words = [*words_of(options), *users_paths(spec.config, repo.root, writes=asked.network or not is_strict)]
    argv = [*launcher(sys.executable, PACKAGE.parent), *words, "--"]
    try:
        if is_strict:
            forget_real_folders()  # Unlike a launcher, we outlive the command, and links may change.
            policy = policy_for(Options([*words, f"write={report}"]), shares_machine=False)
            argv = [*confinement(policy, network=asked.network, gpus=bool(held_device.get(""))), *argv]
        yield argv, report
    finally:
        remove(temporary)


def around_agent(spec: StudySpec, folder: Path, own: Sequence[Path]) -> list[str]:
    """For `confine = true`. An agent keeps the user's home, and with it its login."""
    config, repo = spec.config, spec.repo
    forget_real_folders()
    allowed = Options(users_paths(config, repo.root))
    held_out = [*outside_scripts(" ".join(config.hidden_commands), repo.root), *_unseen(spec, folder)]
    policy = agents_policy(
        hidden=[*_ours(spec), *held_out],
        readable=[folder, history_dir(repo, config.name), *map(Path, allowed.paths("read"))],
        writable=[folder / "tree", folder / "scratch", *own, *map(Path, allowed.paths("write"))],
    )
    return confinement(policy, network=True, gpus=bool(held_device.get("")))


def _ours(spec: StudySpec) -> list[Path]:
    """The store, other workspaces, and the password of `pevo up`."""
    return [data_dir(spec.repo), cache_dir() / "workspaces", Path(locations.state_dir())]


def _unseen(spec: StudySpec, folder: Path) -> list[Path]:
    return [root / name for name in spec.unseen for root in (folder / "tree", spec.repo.root)]
