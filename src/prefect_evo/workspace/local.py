"""Workspaces on this machine: numbered folders that are leased, and recycled between experiments."""

import contextlib
import itertools
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from prefect_evo.config.document import FILE_NAME
from prefect_evo.errors import Failure, PevoError, WorkspaceLost
from prefect_evo.held_out import HeldOut
from prefect_evo.hooks import locations
from prefect_evo.hooks.secret_files import files_under
from prefect_evo.isolation import installs
from prefect_evo.leaks.edits import secret_failure
from prefect_evo.leaks.find import Leak
from prefect_evo.outcome import Outcome
from prefect_evo.paths import LARGEST_DATA_FILE, is_data, is_source, matcher, within
from prefect_evo.process.command import Finished, run_command
from prefect_evo.process.locks import try_lock
from prefect_evo.process.shell import shell_argv
from prefect_evo.process.threads import side_by_side
from prefect_evo.progress import long_step
from prefect_evo.repo.project import data_dir, shared_scratch_dir, workspaces_dir
from prefect_evo.timesheet import Work
from prefect_evo.workspace.base import BaseWorkspace, Job, Purpose, SetupNeed, lasting, require_set_up
from prefect_evo.workspace.checkout import Checkout
from prefect_evo.workspace.environment import environment, expand
from prefect_evo.workspace.files import (
    BUILD_FOLDERS,
    emptied,
    has_junk_name,
    looks_built,
    remove,
    write_files,
)
from prefect_evo.workspace.isolation import may_install
from prefect_evo.workspace.lanes import take_lane
from prefect_evo.workspace.linked_secrets import put_masked, secret_files, unmasked
from prefect_evo.workspace.local_isolation import Asked, around_agent, around_command
from prefect_evo.workspace.spec import StudySpec

_METER = str(files("prefect_evo.process") / "meter.py")
_FULL_DISK = 256 * 1024
_TRIAL_LASTS = 3600


@dataclass(frozen=True)
class Snapshot:
    tree: str
    left_out: list[str]
    in_submodules: list[str]
    leaks: list[Leak]
    """The secrets that the files have gained. In the tree, they are masked."""
    ignored: list[str]
    """The new sources that git ignores, and that the edit refers to."""


class Workspace(BaseWorkspace):
    def __init__(self, spec: StudySpec, folder: Path) -> None:
        super().__init__(spec, folder)
        self.receipt = self.scratch / "edited"
        """Names the finished edit that lies here, until the workspace is recycled."""
        self._checkout = Checkout(spec.repo, self.path, folder / "index")
        self._leftovers: list[str] = []
        self._state_file = folder / "state.json"
        self._state: dict[str, Any] = json.loads(locations.read(self._state_file) or "{}")

    @classmethod
    def made(cls, spec: StudySpec, folder: Path) -> Self:
        """A workspace whose folder is there."""
        (folder / "tree").mkdir(parents=True, exist_ok=True)
        return cls(spec, folder)

    def materialize(self, commit: str, logs: Path, *, setup: bool = True) -> None:
        emptied(self.scratch)
        self.strays = []
        self._remember(masked={})
        if self.unseen:
            self._reveal()
        need = self._setup_need(self._state.get("setup"), commit)
        if need is SetupNeed.CLEAN or not self._is_as_set_up():
            need = SetupNeed.CLEAN
            self._remember(setup=None, made=[], installed=[])
            remove(self.folder / "home")
            remove(self.folder / "installed")
        self._checkout.recycle(commit, self._kept)
        self._leftovers = []
        self._place_links()
        if need is not SetupNeed.NONE and setup and (command := self.spec.config.setup):
            self._set_up(command, commit, logs)

    def rebuild(self, draft: str, logs: Path) -> bool:
        """Bring set-up's build up to the agent's edit, which is `draft`. False if it stays behind.

        It does if only a clean set-up would notice the edit, or if set-up may make held-out files again.
        """
        need, command = self._setup_need(self._state.get("setup"), draft), self.spec.config.setup
        if need is not SetupNeed.INCREMENTAL or self.unseen or not command:
            return need is SetupNeed.NONE
        self.forget_setup()
        with self.lane(self.spec.config.lanes, alone=False):
            finished = self.run(command, logs / "setup.log", network=True)
        self.undo(draft)  # Installers like to rewrite lock files.
        self._remember(setup=self._setup_record(draft, finished), installed=self._installed())
        require_set_up(finished)
        return True

    def conceal(self, find: Callable[[tuple[str, ...]], HeldOut]) -> None:
        """Make it an agent's until it is recycled: held-out files go, or its commands cannot read them."""
        held_out = find(self._made_data() if self.spec.config.hidden_commands else ())
        absent, unseen = held_out.absent, held_out.unreadable
        if unseen:
            thinned = [name for name in self.spec.config.link if any(within(one, {name}) for one in absent)]
            self._remember(unseen=[*unseen], thinned=thinned)
            self._checkout.conceal(absent)
            self._remember(links={link.name: link.state(self.path) for link in self.spec.links})

    def mask_secrets(self) -> None:
        """Until it is recycled, its linked `.env` and key files are whole only while a command runs."""
        self._remember(masked=secret_files(self.spec.links))
        put_masked(self.path, self._state["masked"])

    @property
    def unseen(self) -> tuple[str, ...]:
        return tuple(self._state.get("unseen", ()))

    def forget_setup(self) -> None:
        self._remember(setup=None, tried_at=0)

    def was_just_set_up(self, commit: str) -> bool:
        tried_at, setup = self._state.get("tried_at", 0), self._state.get("setup")
        self._remember(tried_at=0)
        if not setup or time.time() - tried_at > _TRIAL_LASTS or not self.spec.repo.resolve(setup[1]):
            return False
        return all(one.path == FILE_NAME for one in self.spec.repo.changes(setup[1], commit))

    def note_trial(self) -> None:
        self._remember(tried_at=time.time())

    def run(
        self,
        command: str | Sequence[str],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        for_agent: bool = False,
        isolate_agent: bool = False,
        network: bool = False,
        own: Sequence[Path] = (),
        meter: Sequence[str] = (),
        watched: bool = True,
        inputs: Mapping[str, bytes] | None = None,
        **options: Any,
    ) -> Finished:
        """Run a shell command or an argv here. Isolated, it may write its `own` paths too.

        An agent's process is isolated only on request. Other options go to `run_command`.
        """
        self._require_present()
        write_files(inputs or {}, self.scratch)
        argv = shell_argv(expand(command), strict=not for_agent) if isinstance(command, str) else [*command]
        variables = {**environment(self.spec, self.path, for_agent=for_agent), **(env or {})}
        if meter:
            argv = [sys.executable, "-I", "-S", _METER, variables.get("LC_CTYPE", ""), *meter, *argv]
        limit = timeout or self.spec.config.timeout

        def start(*before: str) -> Finished:
            with unmasked(self.path, {} if for_agent else self._state.get("masked", {})):
                words = [*before, *argv]
                return run_command(words, cwd=self.path, env=variables, timeout=limit, log=log, **options)

        if for_agent and self.spec.config.confine is True:
            variables |= {"TMPDIR": str(emptied(self.scratch / "agent-tmp")), "PEVO_CONFINED": "1"}
            finished = start(*around_agent(self.spec, self.folder, own))
        elif not self.spec.config.confine or (for_agent and not isolate_agent):
            finished = start()
        else:
            asked = Asked(may_install(str(command), self.spec.config), network, watched, own, for_agent)
            with around_command(self.spec, self.folder, asked, variables) as (words, report):
                finished = self._after_isolation(start(*words), report.read_bytes())
        self._require_present()
        if finished.problem:
            self._require_room()
        return finished

    def run_agents_command(self, command: str, log: Path) -> Finished:
        """No other command gets `$PEVO_SCRATCH`."""
        shared = shared_scratch_dir(self.spec.repo, self.spec.config.name)
        with contextlib.suppress(OSError):  # A confined agent may not be able to make it.
            shared.mkdir(exist_ok=True)
        return self.run(command, log, env={"PEVO_SCRATCH": str(shared)}, own=[shared])

    def measure(self, job: Job, own: Sequence[Path] = ()) -> Finished:
        limit, meter = job.timeout(self.spec.config.timeout), job.meter_words
        options: dict[str, Any] = {"keywords": job.keywords, "watched": job.watched, "inputs": job.inputs}
        return self.run(job.command, job.log, env=job.env, timeout=limit, meter=meter, own=own, **options)

    def measure_together(self, job: Job, other: Self, other_job: Job) -> tuple[Finished, Finished]:
        meeting = emptied(self.scratch / "meeting")
        return side_by_side(
            partial(self.measure, job.sharing(meeting, 0)),
            partial(other.measure, other_job.sharing(meeting, 1), [meeting]),
        )

    def git(self, *args: str) -> bytes:
        """Ask git about the files here, through our own index."""
        return self._checkout.git(*args)

    def _changed_files(self) -> list[str]:
        changed, self._leftovers = self._checkout.survey()
        return changed

    def _changed_data(self) -> str | None:
        for link in self.spec.links:
            if link.shared:
                link.require_unchanged()
            if link.state(self.path) != self._state["links"][link.name]:
                return link.name
        return None

    def written(self) -> list[str]:
        return [
            path
            for path in self._leftovers
            if not (within(path, self._kept) or has_junk_name(path) or has_junk_name(f"{path}/x"))
        ]

    def clean(self) -> None:
        self._checkout.sweep(self._leftovers, self._kept)
        self._leftovers = []

    def lane(self, lanes: int, *, alone: bool) -> contextlib.AbstractContextManager[int]:
        return take_lane(lanes, self.spec.config.gpus, alone=alone)

    def snapshot(self) -> Snapshot:
        """Store the files as they are now, whatever was staged or committed here, without build output."""
        try:
            return self._snapshot()
        except (PevoError, PermissionError) as error:  # Such as a pipe or an unreadable file.
            self._require_room()
            cause = error.cause if isinstance(error, PevoError) else str(error)
            raise Failure(Outcome.BAD_EDIT, "git cannot commit what the agent left", cause) from None

    def draft_commit(self) -> str:
        """The files as they lie, for another machine. It is not pinned."""
        if (snapshot := self.snapshot()).leaks:
            raise secret_failure(snapshot.leaks)
        return self.spec.repo.commit(snapshot.tree, None, "Unfinished work")

    def settle(self, tree: str) -> None:
        """Count changes from this tree on. No file is touched."""
        self._checkout.git("read-tree", "--reset", tree)

    def undo(self, start: str, paths: Sequence[str] = ()) -> list[str]:
        """Give changed files, or those under `paths`, the content of the commit `start`. Returns them."""
        wanted, now = matcher(paths or ["."]), self.snapshot().tree
        changes = [one for one in self.spec.repo.changes(start, now) if wanted(one.path)]
        restored = {one.path: (one.old_mode, one.old_blob) for one in changes}
        self._checkout.switch(now, self.spec.repo.with_entries(now, restored))
        return list(restored)

    def _snapshot(self) -> Snapshot:
        named, left_out = self.spec.config.edit, list[str]()

        def choose(new: list[str]) -> list[str]:
            new = [path for path in new if not within(path, self._kept)]
            new = [path for path in new if path in named or not has_junk_name(path)]
            roots = {path.partition("/")[0] for path in new if "/" in path}.intersection(BUILD_FOLDERS)
            built = {root for root in roots if not self._checkout.git("ls-files", "--", root)}
            unnamed = (path for path in new if path not in named and not self._is_part_of_object(path))
            left_out.extend(path for path in unnamed if within(path, built) or looks_built(self.path / path))
            return sorted({*new}.difference(left_out))

        with self._checkout.beside(self._ignored_sources) as early:
            tree, leaks = self._checkout.write_tree(choose)
        ignored = early.result() if early else self._ignored_sources()
        strays = [path for path in self._checkout.submodule_edits() if not has_junk_name(path)]
        strays = [path for path in strays if not within(path, self._kept)]
        return Snapshot(tree, sorted(left_out), strays, leaks, ignored)

    def _is_part_of_object(self, path: str) -> bool:
        if self.spec.config.score_kind != "object" or not is_data(path):
            return False
        return (self.path / path).lstat().st_size <= LARGEST_DATA_FILE

    def _ignored_sources(self) -> list[str]:
        ignored = (path for path in self._checkout.ignored_files() if not within(path, self._kept))
        needed = (path for path in ignored if is_source(path) or is_data(path))
        sources = [path for path in needed if not has_junk_name(path)]
        if not sources:
            return []
        added = (line for line in self.git("diff", "-U0", "--no-ext-diff").splitlines() if line[:1] == b"+")
        lines = (line.decode(errors="replace") for line in added if not line.startswith(b"+++ "))
        text = "\n".join(lines)
        words, names = set(re.findall(r"[\w-]+", text)), set(re.findall(r"[\w.-]+", text))
        # Code imports a module by its stem, but opens a data file by its whole name.
        return [
            path
            for path in sources
            if Path(path).name in names or (is_source(path) and Path(path).stem in words)
        ]

    @property
    def _kept(self) -> set[str]:
        return {*self._state.get("made", ()), *self.spec.config.link}

    def _setup_key(self) -> list[Any]:
        """What set-up installs lies in front of one Python environment, and serves no other."""
        return [*super()._setup_key(), installs.python_on_path()]

    def _is_as_set_up(self) -> bool:
        """What was installed after set-up may be an edit's doing, and must not serve the next."""
        is_whole = all((self.path / path).exists() for path in self._state["made"])
        return is_whole and self._installed() == self._state.get("installed", [])

    def _installed(self) -> list[str]:
        folder = self.folder / "installed"
        return sorted(one.name for pattern in installs.LISTED for one in folder.glob(pattern))

    def _remember(self, **facts: Any) -> None:
        if any(self._state.get(name) != fact for name, fact in facts.items()):
            self._state |= facts
            locations.write(self._state_file, json.dumps(self._state))

    def _made_data(self) -> tuple[str, ...]:
        """The files that set-up made, other than programs and build output."""
        made = (name for name in self._state.get("made", ()) if not within(name, {*self.spec.config.link}))
        places = (name for name in made if name not in BUILD_FOLDERS and not has_junk_name(f"{name}/"))
        found = (file for name in places for file in (self.path / name, *files_under(str(self.path / name))))
        data = (Path(file) for file in found if not os.access(file, os.X_OK))
        return tuple(sorted(file.relative_to(self.path).as_posix() for file in data))

    def _reveal(self) -> None:
        self._checkout.reveal()
        self._remember(unseen=[], links=self._state["links"] | dict.fromkeys(self._state["thinned"]))
        self._place_links()

    def _require_present(self) -> None:
        if not self.path.is_dir():
            raise WorkspaceLost(self.path)

    def _require_room(self) -> None:
        """A full disk is no experiment's fault."""
        for folder in (self.path, self.spec.repo.git_dir):
            if shutil.disk_usage(folder).free < _FULL_DISK:
                fix = "free some space, and run it again."
                raise PevoError(f"The disk that holds {folder} is full.", fix)

    def _place_links(self) -> None:
        for link in self.spec.links:
            link.require_unchanged()
            if link.state(self.path) != self._state.get("links", {}).get(link.name):
                link.place(self.path)
        self._remember(links={link.name: link.state(self.path) for link in self.spec.links})

    @long_step("Running set-up", Work.SETUP)
    def _set_up(self, command: str, commit: str, logs: Path) -> None:
        self.forget_setup()
        with self.lane(self.spec.config.lanes, alone=False):
            finished = self.run(command, logs / "setup.log", network=True)
        self._checkout.reset(commit)  # Installers like to rewrite lock files.
        untracked = self._checkout.untracked()
        record = self._setup_record(commit, finished)
        self._remember(setup=record, made=lasting(untracked), installed=self._installed())
        self._checkout.sweep(untracked, self._kept)
        self._place_links()
        require_set_up(finished)


@contextlib.contextmanager
def lease_slot(spec: StudySpec, purpose: Purpose) -> Iterator[Workspace]:
    # The locks lie beside the store, so that emptying the cache cannot hand out a slot twice.
    locks = data_dir(spec.repo) / "studies" / spec.config.name / "slots"
    for name in (f"{purpose}-{number:03d}" for number in itertools.count()):
        with try_lock(locks / name) as held:
            if not held:
                continue
            workspace = Workspace.made(spec, workspaces_dir(spec.repo, spec.config.name) / name)
            try:
                yield workspace
            except (OSError, PevoError):
                if not workspace.path.is_dir():
                    raise WorkspaceLost(workspace.path) from None
                raise
            return


def edited_slots(spec: StudySpec) -> dict[str, Workspace]:
    """The workspaces that still hold a finished edit, by its label."""
    folders = workspaces_dir(spec.repo, spec.config.name).glob("edit-*")
    workspaces = (Workspace(spec, folder) for folder in folders)
    return {one.receipt.read_text(errors="replace"): one for one in workspaces if one.receipt.is_file()}
