"""The workshop of a task that belongs to no study. Its result is a branch or, outside a repo, a folder."""

import contextlib
import re
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from prefect_evo.core.config.recognise import recognise
from prefect_evo.core.config.schema import Gate, StudyConfig
from prefect_evo.core.editing.commission import Commission
from prefect_evo.core.errors import Failure
from prefect_evo.core.git import ABSENT, Repo
from prefect_evo.core.measure.bench import Bench, Ledger
from prefect_evo.core.models.excerpts import excerpts
from prefect_evo.core.process.confine import require_bubblewrap
from prefect_evo.core.progress import progress
from prefect_evo.core.project import data_dir, workspaces_dir
from prefect_evo.core.scope.rules import OpenScope, is_test
from prefect_evo.core.text import ending, listing, one_line
from prefect_evo.core.ultra.records import Check, Turn, UltraResult
from prefect_evo.core.ultra.scratch import scratch_repo
from prefect_evo.core.ultra.settings import Surroundings
from prefect_evo.core.ultra.workshop import Hand, Workshop
from prefect_evo.core.workspace.links import Link
from prefect_evo.core.workspace.site import Site, python_roots
from prefect_evo.core.workspace.workspace import Workspace
from prefect_evo.hooks.places import state_dir
from prefect_evo.hooks.secrets import mask

_ROOM = 12_000


def new_logs(here: Surroundings, kind: str = "ultracode") -> Path:
    home = data_dir(here.repo) if here.repo else Path(state_dir())
    return home / kind / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"


class Studio(Workshop):
    def __init__(self, site: Site, task: str, categories: frozenset[str], logs: Path, folder: Path) -> None:
        self.repo, self.base = site.repo, site.repo.head()
        self._site, self._task, self._categories = site, mask(task), categories
        self._logs, self._folder = logs, folder
        self._scope = OpenScope(self.repo, self.base, site.config)
        self._tests: dict[str, int] = {}

    def check_base(self) -> None:
        if gates := self._site.config.gates:
            progress.info(f"Gates: {listing(gate.command for gate in gates)}")
            self.before = self._check(self.base, "base", 0)
            if not self.before.passed:
                progress.warning(f"The gates fail before any change: {one_line(self.before.report, 300)}")

    def briefing(self) -> dict[str, str]:
        return {
            "The project's files, before any change": excerpts(
                self.repo, self.base, self._scope.files, self._task, _ROOM
            ),
            "Gates, which must pass": "\n".join(gate.command for gate in self._site.config.gates),
            "Gates, before any change": "" if self.before.passed else self.before.report,
        }

    def edit(self, turn: Turn, hand: Hand) -> tuple[str, str]:
        assert turn.start
        workspace = self._workspace("edit", turn.seat)
        with contextlib.suppress(Failure):  # The set-up may be the very thing to mend.
            workspace.materialize(turn.start, self._logs / turn.slug, setup="shell" in self._categories)

        def run_gates() -> tuple[bool, str]:
            check = self._run_gates(workspace, workspace.scratch / "try")
            return check.passed is not False, check.report or "There is no gate."

        turn.log.parent.mkdir(parents=True, exist_ok=True)
        commission = Commission(
            *(
                workspace,
                f"{turn.role}\n{turn.request}",
                turn.request,
                self._scope,
                turn.terms.timeout,
                turn.log,
            ),
            role=turn.role,
            categories=self._categories,
            effort=turn.terms.effort,
            tally=turn.terms.tally,
            run_gates=run_gates,
        )
        try:
            hand(commission)
        finally:  # What a failed or interrupted agent left is kept too.
            snapshot = workspace.snapshot()
            message = f"{one_line(self._task, 72)}\n\nPevo-Ultracode: {turn.label}\n"
            commit = self.repo.commit(snapshot.tree, self.base, message)
            self.repo.pin(f"_ultracode/{self._logs.name}/{turn.slug}", commit)
        if left_out := [*snapshot.left_out, *snapshot.in_submodules]:
            progress.warning(
                f"{turn.label}: left out, as build output or in a submodule: {listing(left_out)}"
            )
        return commission.answer, commit

    def check(self, turn: Turn, commit: str) -> Check:
        for change in self.repo.changes(self.base, commit):
            if refusal := self._scope.refusal(change.path):
                return Check(False, f"Nothing was run, because {change.path} {refusal}.", (-1,))
        return self._check(commit, turn.slug, turn.seat) if self._site.config.gates else self.before

    def deliver(self, result: UltraResult) -> None:
        if not result.commit:
            return
        if self.repo.root.is_relative_to(self._logs):
            self.repo.git("reset", "-q", "--hard", result.commit)
            result.folder = str(self.repo.root)
        else:
            words = re.findall("[a-z0-9]+", self._task.lower())[:5]
            result.branch = self.repo.new_branch("-".join(["pevo/ultracode", *words])[:60], result.commit)
        changes = self.repo.changes(self.base, result.commit)
        if tests := [one.path for one in changes if one.old_mode != ABSENT and is_test(one.path)]:
            result.caveats.append(f"It changes existing tests: {listing(tests)}.")
        if not self._site.config.gates and "shell" in self._categories:
            result.caveats.append("Nothing tested it: no gate is set, and no tests were recognised.")

    def _workspace(self, purpose: str, seat: int) -> Workspace:
        workspace = Workspace(self._site, self._folder / f"{purpose}-{seat:03d}")
        workspace.path.mkdir(parents=True, exist_ok=True)
        return workspace

    def _check(self, commit: str, name: str, seat: int) -> Check:
        workspace = self._workspace("measure", seat)
        try:
            workspace.materialize(commit, self._logs / name)
        except Failure as failure:
            return Check(False, f"{failure}\n{failure.detail}", (-0.5,))
        return self._run_gates(workspace, self._logs / name, learn=commit == self.base)

    def _run_gates(self, workspace: Workspace, logs: Path, *, learn: bool = False) -> Check:
        """A gate that passes fewer tests than on the base fails. Of two that fail, more tests are better."""
        if not (gates := self._site.config.gates):
            return Check()
        ledger, report = Ledger("ultracode", 1, logs), ""
        try:
            Bench(workspace, "ultracode", ledger, draft=True).gates(gates, "before", self._tests)
        except Failure as failure:
            report = f"{failure}\n{ending(failure.detail)}"
        if learn:
            self._tests = {gate.name: gate.tests or 0 for gate in ledger.gates if not gate.problem}
        failed = [gate for gate in ledger.gates if gate.problem]
        merit = len(gates) - len(failed), sum(gate.tests or 0 for gate in failed)
        return Check(not failed, report or "All gates pass.", merit)


@contextlib.contextmanager
def open_studio(
    here: Surroundings,
    task: str,
    categories: frozenset[str],
    logs: Path,
    gates: Sequence[str] | None = None,
    *,
    confine: bool = False,
) -> Iterator[Studio]:
    """A study lends its set-up, data and protected paths. Without a shell, only named gates run."""
    repo = here.repo or scratch_repo(here.root, logs / "result")
    files = repo.files(repo.head())
    if here.repo and any(path != "pevo.toml" for paths in repo.uncommitted() for path in paths):
        progress.warning("Agents see only what is committed, and your checkout has more.")
    config = here.study or StudyConfig(benchmark="none", goal="min")
    commands = gates if gates is not None else _usual_gates(repo, config) if "shell" in categories else []
    chosen = [Gate(name=f"gate-{number}", command=command) for number, command in enumerate(commands, 1)]
    config = config.model_copy(update={"gates": chosen, "confine": confine or config.confine})
    if config.confine:
        require_bubblewrap()
    python_path = python_roots(files) if config.python_path is None else tuple(config.python_path)
    site = Site(repo, config, tuple(Link.to(repo.root, name) for name in config.link), python_path)
    (home := workspaces_dir(repo, "_ultracode")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="", dir=home, ignore_cleanup_errors=True) as folder:
        studio = Studio(site, task, categories, logs, Path(folder))
        studio.check_base()
        yield studio


def _usual_gates(repo: Repo, config: StudyConfig) -> list[str]:
    return [gate.command for gate in config.gates if gate.phase == "before"] or recognise(repo).tests[:1]
