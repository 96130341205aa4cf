"""A workspace in a sandbox. Its local folders hold only what has come back from there.

Whatever prepares the files is done as part of the next command's job. So a job that is read again
after a restart changes nothing, and a short command costs one round trip.

Unlike a local one, it does not notice a result file that is written twice.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from prefect_evo.backends.sandbox.sandbox import Sandbox
from prefect_evo.evaluation.result_dir import MOST_EVIDENCE
from prefect_evo.execution import transfer
from prefect_evo.isolation import installs
from prefect_evo.process.command import Finished
from prefect_evo.process.shell import shell_script
from prefect_evo.progress import long_step
from prefect_evo.repo.git import fields
from prefect_evo.timesheet import Work
from prefect_evo.workspace.base import BaseWorkspace, Job, SetupNeed, lasting, require_set_up
from prefect_evo.workspace.environment import expand, location_variables, unneeded_secrets
from prefect_evo.workspace.files import emptied, write_files
from prefect_evo.workspace.isolation import launcher, may_install, users_paths, words_of
from prefect_evo.workspace.spec import StudySpec


class RemoteWorkspace(BaseWorkspace):
    def __init__(
        self, spec: StudySpec, folder: Path, sandbox: Sandbox, on_set_up: Callable[[], None]
    ) -> None:
        super().__init__(spec, folder)
        self._sandbox, self._on_set_up = sandbox, on_set_up
        self._name = folder.name
        self._there = Path(sandbox.root, self._name)
        self._commit = ""
        self._archives: list[transfer.DataArchive] = []
        self._needs_reset = self._needs_sweep = self._needs_new_home = False
        self._report: dict[str, bytes] = {}

    @long_step("Preparing the sandbox", Work.SETUP)
    def materialize(self, commit: str, logs: Path, *, setup: bool = True) -> None:
        sandbox, contents = self._sandbox, self._sandbox.contents
        emptied(self.scratch)
        self.strays = []
        sandbox.send_commit(self.spec.repo, commit)
        sandbox.send_lfs_content(self.spec.repo, commit)
        self._commit, self._needs_reset = commit, True
        self._archives = transfer.data_archives(self.spec, commit)
        for archive in self._archives:
            sandbox.send_archive(archive)
        if (need := self._setup_need(contents.setups.get(self._name), commit)) is SetupNeed.CLEAN:
            self.forget_setup()
            self._needs_new_home = True
        if need is not SetupNeed.NONE and setup and (command := self.spec.config.setup):
            contents.setups.pop(self._name, None)
            sandbox.save()
            finished = self._start(Job(command, logs / "setup.log", {}, (), {}, watched=True), setup=True)()
            made = fields(self._report["untracked"])
            contents.made[self._name] = lasting(path.rstrip("/") for path in made)
            if record := self._setup_record(commit, finished):
                contents.setups[self._name] = record
            self._needs_reset = True  # Installers like to rewrite lock files.
            sandbox.save()
            require_set_up(finished)
            self._on_set_up()

    def forget_setup(self) -> None:
        self._sandbox.contents.setups.pop(self._name, None)
        self._sandbox.contents.made.pop(self._name, None)

    def run(
        self,
        command: str,
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        keywords: Sequence[str] = (),
        watched: bool = True,
        inputs: Mapping[str, bytes] | None = None,
    ) -> Finished:
        return self._start(Job(command, log, env or {}, keywords, {}, watched, inputs or {}, timeout))()

    def measure(self, job: Job) -> Finished:
        return self._start(job)()

    def measure_together(self, job: Job, other: Self, other_job: Job) -> tuple[Finished, Finished]:
        meeting = Path(self._sandbox.root, self._sandbox.next_job(replayable=False))
        first = self._start(job.sharing(meeting, 0), side=0)
        second = other._start(other_job.sharing(meeting, 1), side=1)
        return first(), second()

    def _changed_files(self) -> list[str]:
        return fields(self._report["changed"])

    def _changed_data(self) -> str | None:
        return next((archive.name for archive in self._touched()), None)

    def clean(self) -> None:
        self._needs_sweep = True

    def lane(self, lanes: int, *, alone: bool) -> contextlib.AbstractContextManager[int]:
        """A sandbox does one evaluation at a time."""
        return contextlib.nullcontext(0)

    def fetch(self, names: list[str]) -> list[str]:
        checkpoints = self._report.get("checkpoints", b"").decode(errors="replace").splitlines()
        stranded = [f"/the checkpoint {name}" for name in checkpoints]
        return [*self._fetch(names), *stranded] if names else stranded

    def _fetch(self, names: list[str]) -> list[str]:
        names = [name.removeprefix(f"{self._there}/tree/") for name in names if "\n" not in name]
        wanted = "".join(f"./{name}\n" for name in names).encode(errors="replace")
        archive = self._sandbox.verb("fetch", self._name, MOST_EVIDENCE, data=wanted or b"\n")
        write_files(transfer.unpacked(archive), emptied(self.path))
        return names

    def _start(self, job: Job, *, setup: bool = False, side: int | None = None) -> Callable[[], Finished]:
        sandbox, config = self._sandbox, self.spec.config
        variables = {name: os.environ[name] for name in config.pass_env if name in os.environ}
        variables |= location_variables(self.spec, self._there / "tree")
        variables |= {name: self._with_paths_there(value) for name, value in job.env.items()}
        # Half of a pair cannot be read again while the other half runs anew, and inputs differ each time.
        is_replayable = not (setup or job.inputs) and side is None
        name = sandbox.next_job(self._name, self._commit, job.command, replayable=is_replayable)
        limit, plan = job.timeout(config.timeout), self._plan(job, setup=setup)
        found, reply = sandbox.start(name, plan, variables, side, job.inputs)
        job = replace(job, env=variables)
        return lambda: self._take_in(name, found, *sandbox.follow(name, reply, job, limit))

    def _with_paths_there(self, text: str) -> str:
        return text.replace(str(self.folder), str(self._there))

    def _take_in(self, job: str, found: str, finished: Finished, files: dict[str, bytes]) -> Finished:
        sandbox = self._sandbox
        self._needs_reset = self._needs_sweep = self._needs_new_home = False
        if found == "earlier":
            sandbox.unsure.add(self._name)
        else:
            sandbox.unsure -= sandbox.unsure if found == "latest" else {self._name}
        self._report = dict.fromkeys(("changed", "untracked", "touched"), b"")
        self._report |= _under(f"{job}/report/", files)
        write_files(_under(f"{self._name}/scratch/results/", files), self.scratch / "results")
        if "installed" in self._report:  # It may be an edit's doing, and must not serve the next.
            sandbox.contents.setups.pop(self._name, None)
            sandbox.save()
        for archive in self._touched():
            if archive.shared and archive.digest in sandbox.contents.data:
                sandbox.contents.data.remove(archive.digest)  # The write reached the only copy there.
        if not sandbox.isolation:
            return finished
        return self._after_isolation(finished, self._report.get("strays", b""))

    def _plan(self, job: Job, *, setup: bool) -> str:
        """The steps around the command, as calls of functions in `sandbox.sh`."""
        reset = self._needs_reset or self._name in self._sandbox.unsure
        made = self._sandbox.contents.made.get(self._name, [])
        kept = made + [archive.name for archive in self._archives]
        patterns = [word for path in kept for word in ("-e", "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path))]
        data_archives = [
            [str(number), archive.name, archive.digest, "link" if archive.shared else "copy"]
            for number, archive in enumerate(self._archives)
        ]
        results = f"{self._name}/scratch/results"
        before = [["reset", self._commit]] if reset else []
        if reset or self._needs_sweep:
            before.append(["sweep", *patterns])
        if reset:
            before += [[step, *archive] for step in ("place", "note") for archive in data_archives]
        if self._needs_new_home:
            before.append(["remove", *(f"{self._name}/{one}" for one in ("home", "installed", "as-set-up"))])
        before.append(["mkdir", "-p", f"{results}/traces", f"{results}/checkpoints"])
        if job.inputs:
            before.append(["unpack_inputs"])
        after = ['in_tree ls-files -z --modified >"$job/report/changed"']
        if setup:
            after.append('in_tree ls-files -z --others --directory >"$job/report/untracked"')
        after.append(shlex.join(["note_installs" if setup else "compare_installs", *installs.LISTED]))
        after += [shlex.join(["compare", *archive]) for archive in data_archives]
        return (
            f"set -- {shlex.join(map(self._with_paths_there, job.meter_words if job.meter else ()))}\n"
            f"launch() {{ {self._launch(job)}; }}\n"
            f"w={self._name} limit={job.timeout(self.spec.config.timeout):f} "
            f"command={shlex.quote(shell_script(expand(job.command)))}\n"
            f"prepare() {{ {'; '.join(map(shlex.join, before))}; }}\nsurvey() {{ {'; '.join(after)}; }}\n"
        )

    def _launch(self, job: Job) -> str:
        """The shell code that starts its arguments, in isolation where this machine needs that."""
        isolation, root, config = self._sandbox.isolation, self._sandbox.root, self.spec.config
        if not (isolation and config.confine):
            return 'limited "$@"'
        unknown = dict.fromkeys(isolation.variables, "a value that we never see")
        options: dict[str, Sequence[object]] = {
            "way": [isolation.way],
            "folder": [self._there],
            "home": [self._there / "home"],
            "caches": [f"{root}/../.caches"],
            "keep": [root],
            "hide": [f"{root}/jobs", *(self._there / "tree" / name for name in self.spec.unseen)],
            "write": [job.meter["meet"]] if "meet" in job.meter else [],
            "withhold": unneeded_secrets(self.spec, unknown),
            "installs": [1] if may_install(job.command, config) else [],
        }
        words = shlex.join(
            [*launcher("", root)[1:], *words_of(options), *users_paths(config, self._there / "tree")]
        )
        report = '"report=$root/$job/report/strays"' if job.watched else ""
        return f'limited "$python" {words} {report} "temp=$temp" "ctype=${{LC_CTYPE-}}" -- "$@"'

    def _touched(self) -> list[transfer.DataArchive]:
        numbers = self._report["touched"].split()
        return [archive for number, archive in enumerate(self._archives) if str(number).encode() in numbers]


def _under(prefix: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}
