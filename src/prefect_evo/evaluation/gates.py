"""Running gates in one workspace: whole or in part, and with the failures that the baseline has too."""

import contextlib
import hashlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.schema import SETTINGS, Gate
from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE
from prefect_evo.evaluation.line_tracer import LineTracer
from prefect_evo.evaluation.result_dir import output_of
from prefect_evo.evaluation.selection import part_of
from prefect_evo.evaluation.suites import LONG_SECONDS, Suite, TestRun
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.isolation.installs import python_on_path
from prefect_evo.outcome import Outcome
from prefect_evo.process.command import Finished
from prefect_evo.process.threads import side_by_side
from prefect_evo.repo.git import ABSENT
from prefect_evo.repo.project import workspaces_dir
from prefect_evo.scores.read import keywords, read_score
from prefect_evo.scores.reading import NoScore
from prefect_evo.study.records import GateResult
from prefect_evo.text import listing
from prefect_evo.workspace.base import command_failure
from prefect_evo.workspace.isolation import Stray, may_install

_NO_TESTS = 5
"""The exit code of pytest and unittest if they found none."""
_FIRST_RUN_SECONDS = 4 * 3600
"""The time for a gate on the baseline, unless the user has set `timeout`."""
_REMEMBERED_SECONDS = 12 * 3600
_WORTH_A_WORKSPACE = 2
"""The seconds that gates must save by running in two."""
_SLOWEST_TRACED = 10
"""How many times as long a gate may take under the line tracer."""


@dataclass(frozen=True)
class _Run:
    command: str
    finished: Finished
    tests: TestRun
    log: str
    is_traced: bool
    problem: str | None = None


class _WholeRun(BaseModel):
    """A slow gate's run that passed. The same files need no second one for a while."""

    at: float
    suite: Suite
    passed: int | None
    strays: list[Stray]


class GateRunner:
    """Runs the request's gates on one side. A `tracer` is told which lines they run."""

    def __init__(self, side: CommandRunner, tracer: LineTracer | None = None) -> None:
        self._side, self._request, self._tracer = side, side.request, tracer
        self._config, self._calibration = side.request.spec.config, side.calibration

    def suite_of(self, gate: Gate) -> Suite:
        return self._calibration.suites.get(gate.name, Suite())

    def part(self, gate: Gate) -> str | None:
        """The command for the tests that reach the candidate's change."""
        repo, commits = self._request.spec.repo, self._request.commits
        changed = self._request.draft or self._request.candidate.commit
        if not (self._request.parent and changed):
            return None
        return part_of(gate.command, self.suite_of(gate).runner, repo, commits[0], changed)

    def affordable(self, gate: Gate) -> str | None:
        """The command for a run that decides nothing, as for coverage or a try. None if it takes too long."""
        if not self._is_long(gate):
            return gate.command
        waits = self.suite_of(gate).waits_for_the_best(self._config)
        return self.part(gate) or (None if waits else gate.command)

    def run(self, gates: Iterable[Gate], *, whole: bool = True, limit: float | None = None) -> None:
        """Run them all, so that a repair sees every failure. Unless `whole`, a slow one runs in part."""
        _require_none([*self._failures(gates, whole=whole, limit=limit).values()])

    def shares(self, gates: Sequence[Gate]) -> tuple[list[Gate], list[Gate]] | None:
        """Two lists of them to run at the same time, if that saves enough. Slow ones are in the first."""
        if self._config.setup or any(may_install(gate.command, self._config) for gate in gates):
            return None  # What one gate builds or installs may outlast it, and serve the next.
        quick = [gate for gate in gates if not self.suite_of(gate).is_slow]
        here, there, moved = 0.0, 0.0, set()
        for gate in sorted(quick, key=lambda gate: -self.suite_of(gate).seconds):
            if here <= there:
                here += self.suite_of(gate).seconds
            else:
                there += self.suite_of(gate).seconds
                moved.add(gate.name)
        if not moved or min(here, there) < _WORTH_A_WORKSPACE:
            return None
        return [one for one in gates if one.name not in moved], [one for one in gates if one.name in moved]

    def run_beside(self, other: "GateRunner", ours: list[Gate], theirs: list[Gate], *, whole: bool) -> None:
        """As `run`, while another workspace with the same files runs other gates."""
        first, second = side_by_side(
            partial(other._failures, theirs, whole=whole), partial(self._failures, ours, whole=whole)
        )
        failed, names = first | second, [gate.name for gate in self._request.gates]
        self._side.log.gates.sort(key=lambda result: names.index(result.name))
        _require_none([failed[name] for name in names if name in failed])

    def _failures(
        self, gates: Iterable[Gate], *, whole: bool, limit: float | None = None
    ) -> dict[str, Failure]:
        failed = {}
        for gate in gates:
            once = partial(self.run_once, gate, limit=limit)
            is_tried_whole = self._request.draft and self.affordable(gate) == gate.command
            if self.suite_of(gate).is_slow and not (whole or is_tried_whole):
                once = partial(self._run_part, gate)
            try:
                self._side.retrying(gate.title, once, is_long=whole and self._is_long(gate))
            except Failure as failure:
                if failure.outcome not in MAY_BE_CHANCE:
                    raise
                failed[gate.name] = failure
        return failed

    def run_once(self, gate: Gate, *, limit: float | None = None) -> None:
        if not self._recall(gate):
            with self._lane(gate):
                self.run_in_lane(gate, limit=limit)

    def run_in_lane(self, gate: Gate, *, limit: float | None = None) -> None:
        limit, tracer = limit or self._time_for(gate), self._tracer_for(gate)
        run = self._run_traced(gate, limit, tracer) if tracer else self._run_whole(gate, limit)
        if self._side.revision is not self._request.parent:
            with contextlib.suppress(NoScore):
                reading = read_score(output_of(run.finished), self._side.objective.metric)
                self._side.log.gate_scores[gate.name] = reading.score
        self._record_run(gate, run)
        strays = [*self._side.workspace.strays]
        self._conclude(gate, run)
        if tracer and run.is_traced:
            tracer.take_in(self._side, gate.command)
        if (suite := self.suite_of(gate)).is_slow and (file := self._file(gate)):
            passed = _WholeRun(at=time.time(), suite=suite, passed=run.tests.passed, strays=strays)
            locations.write(file, passed.model_dump_json())

    def _run_whole(self, gate: Gate, limit: float, tracer: LineTracer | None = None) -> _Run:
        run = self._start(gate, gate.command, limit, tracer)
        if self._is_new(gate):
            self._learn(gate, run.finished, run.tests)
        problem, passed = run.finished.problem, run.tests.passed or 0
        if problem and self.suite_of(gate).has_no_new_failure(run.tests, run.finished.exit_code):
            problem = None
        expected = self._calibration.tests.get(gate.name, 0)
        if not problem and passed < expected:
            problem = f"passed {passed} tests, but {expected} on the baseline"
        return replace(run, problem=problem)

    def _tracer_for(self, gate: Gate) -> LineTracer | None:
        """Only a first try is traced. A long gate is traced in part, once a win needs that."""
        if not self._tracer or self._tracer.is_done or self._side.tally(gate.title).failures:
            return None
        if self.affordable(gate) != gate.command or self._note_against_tracing(gate).exists():
            return None
        return self._tracer

    def _run_traced(self, gate: Gate, limit: float, tracer: LineTracer) -> _Run:
        """The run that counts. Runs with and without the tracer take turns, until a failure is explained."""
        if not tracer.enters(gate.command):
            return self._run_whole(gate, limit, tracer)
        traced_limit = min(limit, LONG_SECONDS + _SLOWEST_TRACED * self.suite_of(gate).seconds)
        tally = self._side.tally(gate.title)

        def again(seconds: float, tracing: LineTracer | None = None) -> _Run:
            self._side.require_untouched(gate.title)
            return self._run_whole(gate, seconds, tracing)

        first = self._run_whole(gate, traced_limit, tracer)
        if not first.problem:
            return first
        plain = again(limit)
        if plain.problem:
            tally.failed_traced = True
            return plain
        tally.passes += 1
        second = again(traced_limit, tracer)
        if not second.problem:  # The first failure was chance, which the check of reliability looks into.
            self._record_run(gate, first)
            tally.failures.append(self._failure(gate, first))
            return second
        plain = again(limit)
        if not plain.problem:
            locations.write(self._note_against_tracing(gate), f"{mask(gate.command)}\n")
        return plain

    def _run_part(self, gate: Gate) -> None:
        """It counts only if it names a new failure: its choice of tests may itself be why it fails."""
        if not (command := self.part(gate)):
            return
        suite = self.suite_of(gate)
        with self._lane(gate):
            run = self._start(gate, command, suite.part_seconds)
        if run.finished.exit_code != _NO_TESTS and set(run.tests.failed) - set(suite.failing):
            run = replace(run, problem=run.finished.problem)
        if run.problem:
            self._record_run(gate, run)
        self._conclude(gate, run)

    def _is_long(self, gate: Gate) -> bool:
        suite = self.suite_of(gate)
        return suite.is_long or suite.waits_for_the_best(self._config)

    def _lane(self, gate: Gate) -> contextlib.AbstractContextManager[int]:
        """One that collides with other commands, or is too slow to find that out, has a lane to itself."""
        if gate.title in self._calibration.exclusive or self.suite_of(gate).is_slow:
            return self._side.workspace.lane(1, alone=True)
        return self._side.lane(alone=False)

    def _time_for(self, gate: Gate) -> float:
        timeout = self._side.workspace.spec.config.timeout
        if timeout != SETTINGS["timeout"].default:
            return timeout
        if self._is_new(gate):
            return _FIRST_RUN_SECONDS
        return max(timeout, 2 * self.suite_of(gate).seconds)

    def _start(self, gate: Gate, command: str, limit: float, tracer: LineTracer | None = None) -> _Run:
        side = self._side
        log = side.new_log(f"gate.{gate.name}")
        if gate.phase == "before":  # Later gates may inspect what the benchmark wrote.
            side.workspace.clean()
        wanted = keywords(filter(None, [side.objective.metric]))
        start = partial(tracer.run, side) if tracer else side.workspace.run
        finished = start(
            command, self._request.logs / log, env=side.variables, keywords=wanted, timeout=limit
        )
        return _Run(command, finished, TestRun.of(finished), log, is_traced=bool(tracer))

    def _is_new(self, gate: Gate) -> bool:
        """Whether this is a baseline's gate that has not been seen to run through yet."""
        return self._request.is_baseline and self._side.trusted and gate.name not in self._calibration.suites

    def _learn(self, gate: Gate, finished: Finished, tests: TestRun) -> None:
        """Unless it is long, its failures must repeat to count as old ones, since they may be chance."""
        suite = Suite(seconds=finished.seconds, runner=tests.runner)
        if finished.problem:
            tally = self._side.tally(gate.title)
            is_sure = tally.failures or finished.seconds > LONG_SECONDS
            if not (is_sure and tests.has_few_failures(gate.command, self._total(tests))):
                return
            tally.failures.clear()
            known = {"failing": tests.failed, "failures": tests.failures, "exit_code": finished.exit_code}
            suite = suite.model_copy(update=known)
        self._calibration.suites[gate.name] = suite

    def _total(self, tests: TestRun) -> int:
        if tests.runner != "go":
            return tests.total
        query = ("grep", "-hE", "^func (Test|Example)", self._request.commits[0], "--", "*_test.go")
        return len(self._request.spec.repo.git(*query, check=False).splitlines())

    def _record(
        self, gate: Gate, command: str, problem: str | None, passed: int | None, seconds: float, log: str
    ) -> None:
        request = self._request
        if self._side.revision is not request.parent:
            about = request.candidate.id, request.attempt, gate.name, mask(command), gate.phase
            self._side.log.gates.append(GateResult(*about, problem, passed, seconds, log))

    def _record_run(self, gate: Gate, run: _Run) -> None:
        self._record(gate, run.command, run.problem, run.tests.passed, run.finished.seconds, run.log)

    def _conclude(self, gate: Gate, run: _Run) -> None:
        self._side.require_untouched(gate.title)
        if run.problem:
            raise self._failure(gate, run)

    def _failure(self, gate: Gate, run: _Run) -> Failure:
        reason, old = f"{gate.title} {run.problem}", self.suite_of(gate).failing
        if new := listing((name for name in run.tests.failed if name not in old), 2):
            reason += f": {new} failed"
        detail = f"$ {run.command}\n{run.finished.output}"
        if old:
            detail += f"\nThese fail on the baseline too, and do not count: {listing(old, 10)}"
        return command_failure(run.finished, Outcome.GATE_FAILED, reason, detail)

    def _recall(self, gate: Gate) -> bool:
        """Take over a run of a slow gate that these very files have lately passed."""
        if not (self._is_new(gate) or self.suite_of(gate).is_slow) or not (file := self._file(gate)):
            return False
        try:
            run = _WholeRun.model_validate_json(locations.read(file))
        except ValueError:
            return False
        if time.time() - run.at > _REMEMBERED_SECONDS:
            return False
        if self._is_new(gate):
            self._calibration.suites[gate.name] = run.suite
            self._side.log.strays += run.strays
        elif not set(run.suite.failing) <= set(self.suite_of(gate).failing):
            return False
        log = self._side.new_log(f"gate.{gate.name}")
        locations.write(self._request.logs / log, f"The same files passed it at {time.ctime(run.at)}.\n")
        self._record(gate, gate.command, None, run.passed, run.suite.seconds, log)
        return True

    def _file(self, gate: Gate) -> Path | None:
        spec, commit = self._request.spec, self._side.revision.commit
        if not commit or gate.phase != "before" or self._request.purpose != "measure":
            return None
        tree = spec.repo.with_entries(commit, {FILE_NAME: (ABSENT, "0" * len(commit))})
        config, links = spec.config, [link.digest for link in spec.links]
        about = tree, gate.command, config.setup, links, spec.python_path, config.pass_env, config.confine
        return self._file_about(about)

    def _note_against_tracing(self, gate: Gate) -> Path:
        """It exists once the gate has shown in this epoch that it fails only when it is traced."""
        return self._file_about(("untraced", self._request.base, gate.command))

    def _file_about(self, about: object) -> Path:
        where = self._config.search.backend, python_on_path()
        name = hashlib.sha256(ascii((about, where)).encode()).hexdigest()
        return workspaces_dir(self._request.spec.repo, "_gates") / name


def _require_none(failed: Sequence[Failure]) -> None:
    if not failed:
        return
    worst = max(failed, key=lambda failure: failure.outcome is Outcome.TIMEOUT)
    reason = "; ".join(one.reason for one in failed)
    detail = "\n\n".join(one.detail for one in failed)
    raise Failure(worst.outcome, reason, detail, repairable=worst.repairable, fix=worst.fix)
