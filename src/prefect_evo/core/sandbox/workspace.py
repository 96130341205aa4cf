"""A workspace in a sandbox. Its local folders hold only what has come back from there.

Whatever prepares the files is done as part of the next command's job. So a job that is read again
after a restart changes nothing, and a short command costs one round trip.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from prefect_evo.core.errors import Rejection
from prefect_evo.core.git import fields
from prefect_evo.core.machines import cargo
from prefect_evo.core.measure.outbox import MOST_EVIDENCE
from prefect_evo.core.process.command import Finished
from prefect_evo.core.sandbox.job import run_job
from prefect_evo.core.sandbox.sandbox import Sandbox
from prefect_evo.core.text import listing
from prefect_evo.core.workspace.base import BaseWorkspace, lasting, require_set_up
from prefect_evo.core.workspace.files import emptied
from prefect_evo.core.workspace.shell import expand, places_in
from prefect_evo.core.workspace.site import Site


class RemoteWorkspace(BaseWorkspace):
    def __init__(self, site: Site, folder: Path, sandbox: Sandbox, on_set_up: Callable[[], None]) -> None:
        super().__init__(site, folder)
        self._sandbox, self._on_set_up = sandbox, on_set_up
        self._name = folder.name
        self._there = Path(sandbox.root, self._name)
        self._commit = ""
        self._crates: list[cargo.Crate] = []
        self._needs_reset = self._needs_sweep = False
        self._report: dict[str, bytes] = {}

    def materialize(self, commit: str, logs: Path, *, setup: bool = True) -> None:
        sandbox, contents = self._sandbox, self._sandbox.contents
        emptied(self.scratch)
        sandbox.send_commit(self.site.repo, commit)
        self._commit, self._needs_reset, self._crates = commit, True, cargo.crates(self.site, commit)
        for crate in self._crates:
            sandbox.send_crate(crate)
        if not self._outdates(contents.setups.get(self._name), commit):
            return
        self.forget_setup()
        if setup and (command := self.site.config.setup):
            sandbox.save()
            require_set_up(self._run(command, logs / "setup.log", {}, (), setup=True))
            contents.made[self._name] = lasting(
                path.rstrip("/") for path in fields(self._report["untracked"])
            )
            contents.setups[self._name] = [self._setup_key(), commit]
            self._needs_reset = True  # Installers like to rewrite lock files.
            sandbox.save()
            self._on_set_up()

    def forget_setup(self) -> None:
        self._sandbox.contents.setups.pop(self._name, None)
        self._sandbox.contents.made.pop(self._name, None)

    def run(
        self, command: str, log: Path, *, env: Mapping[str, str] | None = None, keywords: Sequence[str] = ()
    ) -> Finished:
        return self._run(command, log, env or {}, keywords, setup=False)

    def require_untouched(self, by: str) -> None:
        if changed := fields(self._report["changed"]):
            raise Rejection(f"{by} changed tracked files: {listing(changed)}")
        if touched := self._touched():
            raise Rejection(f"{by} changed the linked data {touched[0].name}")

    def clean(self) -> None:
        self._needs_sweep = True

    def lane(self, *, alone: bool) -> contextlib.AbstractContextManager[int]:
        """A sandbox does one errand at a time."""
        return contextlib.nullcontext(0)

    def fetch(self, names: list[str]) -> list[str]:
        names = [name.removeprefix(f"{self._there}/tree/") for name in names if "\n" not in name]
        wanted = "".join(f"./{name}\n" for name in names).encode(errors="replace")
        archive = self._sandbox.verb("fetch", self._name, MOST_EVIDENCE, data=wanted or b"\n")
        cargo.lay_out(cargo.unpacked(archive), emptied(self.path))
        return names

    def _run(
        self, command: str, log: Path, env: Mapping[str, str], keywords: Sequence[str], *, setup: bool
    ) -> Finished:
        sandbox, config = self._sandbox, self.site.config
        variables = {name: os.environ[name] for name in config.pass_env if name in os.environ}
        variables |= places_in(self.site, self._there / "tree")
        variables |= {name: value.replace(str(self.folder), str(self._there)) for name, value in env.items()}
        job = sandbox.next_job(self._name, self._commit, command, replayable=not setup)
        plan = self._plan(command, setup=setup)
        ended = run_job(sandbox, job, plan, variables, limit=config.timeout, log=log, keywords=keywords)
        self._needs_reset = self._needs_sweep = False
        if ended.found == "earlier":
            sandbox.unsure.add(self._name)
        else:
            sandbox.unsure -= sandbox.unsure if ended.found == "latest" else {self._name}
        self._report = {"changed": b"", "untracked": b"", "touched": b""} | _under(
            f"{job}/report/", ended.files
        )
        cargo.lay_out(_under(f"{self._name}/scratch/outbox/", ended.files), self.scratch / "outbox")
        for crate in self._touched():
            if (
                crate.shared and crate.digest in sandbox.contents.data
            ):  # The write reached the only copy there.
                sandbox.contents.data.remove(crate.digest)
        return ended.finished

    def _plan(self, command: str, *, setup: bool) -> str:
        """The steps around the command, as calls of functions in `sandbox.sh`."""
        reset = self._needs_reset or self._name in self._sandbox.unsure
        kept = (*self._sandbox.contents.made.get(self._name, ()), *(crate.name for crate in self._crates))
        patterns = [word for path in kept for word in ("-e", "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))]
        crates = [
            [str(number), crate.name, crate.digest, "link" if crate.shared else "copy"]
            for number, crate in enumerate(self._crates)
        ]
        outbox = f"{self._name}/scratch/outbox"
        before = [
            *([["reset", self._commit]] if reset else []),
            *([["sweep", *patterns]] if reset or self._needs_sweep else []),
            *([step, *crate] for step in ("place", "note") for crate in crates if reset),
            ["mkdir", "-p", f"{outbox}/traces", f"{outbox}/checkpoints"],
        ]
        after = [
            'in_tree ls-files -z --modified >"$job/report/changed"',
            *(['in_tree ls-files -z --others --directory >"$job/report/untracked"'] if setup else []),
            *(shlex.join(["compare", *crate]) for crate in crates),
        ]
        return (
            f"w={self._name} limit={self.site.config.timeout:f} command={shlex.quote(expand(command))}\n"
            f"prepare() {{ {'; '.join(map(shlex.join, before))}; }}\nsurvey() {{ {'; '.join(after)}; }}\n"
        )

    def _touched(self) -> list[cargo.Crate]:
        numbers = self._report["touched"].split()
        return [crate for number, crate in enumerate(self._crates) if str(number).encode() in numbers]


def _under(prefix: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}
