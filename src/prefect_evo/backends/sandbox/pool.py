"""A run's sandboxes: started when needed, reused, replaced when lost, and destroyed at the end."""

import contextlib
import itertools
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from prefect_evo.backends.sandbox.provider import CreateRequest, SandboxService
from prefect_evo.backends.sandbox.records import SandboxRecord, SandboxRecords
from prefect_evo.backends.sandbox.sandbox import Sandbox
from prefect_evo.backends.sandbox.workspace import RemoteWorkspace
from prefect_evo.errors import MachineLost, PevoError, Unreachable
from prefect_evo.evaluation.pipeline import Driver, Machine, StageContext, run_all
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest
from prefect_evo.execution.executor import TRIES, BackendOptions, Executor
from prefect_evo.hooks import locations
from prefect_evo.process.supervisor import current_supervisor
from prefect_evo.process.threads import repeating
from prefect_evo.process.waits import wait_out
from prefect_evo.progress import long_step, progress
from prefect_evo.timesheet import Work

IDLE_SECONDS = 600
"""A paid sandbox that has had no work for this long is destroyed, as during a pause."""
NARROW_SECONDS = 60
"""How long after a refused create the pool makes do with the sandboxes that it has."""


@dataclass(eq=False)
class _PooledSandbox:
    record: SandboxRecord
    lock: contextlib.ExitStack
    sandbox: Sandbox | None = None
    busy: bool = False
    reserved: bool = False
    """It was taken over from a dead run, and its evaluation has not come for it yet."""
    inherited: bool = False
    """It was taken over from a dead run. Its set-up is done, so it gives no snapshot."""
    idle_since: float = field(default_factory=time.time)


class SandboxPool(Executor):
    """The executor of a provider."""

    remote = True

    def __init__(self, provider: SandboxService, options: BackendOptions) -> None:
        self._provider, self._backend, self._records = provider, options.spec, SandboxRecords(options.repo)
        self._most = min(filter(None, (options.most_sandboxes, provider.capacity)), default=None)
        self._narrowed = 0, 0.0
        """After a refusal: how many sandboxes to make do with, and until when."""
        self._next_create = 0.0
        self._worked = self._records.success_mark(options.spec)
        self._has_doubts = False
        """Whether a sandbox may exist that the pool no longer holds."""
        self._paid = provider.seconds_to_live is not None
        self._change = threading.Condition()
        self._creating = contextlib.nullcontext() if self._paid else threading.Lock()
        """Static hosts are dealt in turn."""
        self._pool: list[_PooledSandbox] = []
        self._snapshot: _PooledSandbox | None = None
        self._awaits_snapshot = provider.has_snapshots and self._most != 1
        for record in self._records.all():
            is_resumed = record.backend == options.spec and record.resume_key in options.resumed
            if is_resumed and record.id and (pooled := self._hold(record)):
                pooled.reserved = pooled.inherited = True
                self._pool.append(pooled)
        self._timers = contextlib.ExitStack()
        if self._paid:
            self._timers.enter_context(repeating(IDLE_SECONDS / 10, self._retire_idle))

    def evaluate(self, request: EvaluationRequest, driver: Driver = run_all) -> Evaluation:
        lost_at = 0.0
        for _ in range(TRIES):
            acquire = partial(self._acquire, request, lost_at)
            pooled = wait_out(acquire) if self._worked.exists() else acquire()
            try:
                result = self._perform(pooled, request, driver)
            except MachineLost as error:
                cause, lost_at = error.cause, time.time()
                progress.warning(f"The sandbox {pooled.record.name} is given up. {cause}")
                self._destroy(pooled)
            except BaseException:
                if pooled.sandbox:
                    pooled.sandbox.begin("")  # A job that we end must never be read as a result.
                    pooled.sandbox.halt()
                self._release(pooled)
                raise
            else:
                self._release(pooled)
                return result
        fix = "give them more memory or disk, and a lifetime of twice the longest experiment."
        raise MachineLost(f"It lost {TRIES} sandboxes in a row. {cause}", fix)

    def close(self) -> None:
        self._timers.close()
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(self._destroy, list(self._pool)))
        if self._snapshot:
            self._destroy(self._snapshot)
        if self._has_doubts:
            for error in self._records.sweep({self._backend: self._provider}.get, [self._backend])[1]:
                progress.warning(f"Sandboxes may still exist; pevo gc tries again. {error.cause}")

    def _perform(self, pooled: _PooledSandbox, request: EvaluationRequest, driver: Driver) -> Evaluation:
        record = pooled.record
        if not pooled.sandbox:
            assert record.id
            try:
                connection = self._provider.connect(record.id)
            except PevoError as error:
                raise MachineLost(error.cause) from None
            save = partial(self._records.save, record)
            pooled.sandbox = Sandbox(connection, record, save, self._outlast_outage)
        sandbox = pooled.sandbox
        if not sandbox.root:
            sandbox.prepare(request.commits[0])
        if request.spec.config.confine and not (self._provider.is_disposable or sandbox.isolation):
            sandbox.learn_to_isolate()
        if request.resume_key and request.resume_key == record.resume_key:
            progress.info(f"Reattaching to the sandbox {record.name}.")
        sandbox.begin(request.resume_key)
        scores = dict(record.scores)
        names = (f"{request.purpose}-{number}" for number in itertools.count())
        with tempfile.TemporaryDirectory() as folder:

            def lease() -> RemoteWorkspace:
                here = Path(folder, next(names)).resolve()
                return RemoteWorkspace(request.spec, here, sandbox, lambda: self._take_snapshot(record))

            result = driver(StageContext(request, Machine(lease, scores)))
        record.scores = dict(list(scores.items())[-200:])  # Not earlier: a replay must choose as we did.
        return result

    def _outlast_outage(self) -> bool:
        """Wait while the provider does not answer, as when our own network is down. True if it came back."""
        tries = itertools.count()

        def ask() -> int:
            failures = next(tries)
            self._provider.find(self._records.owner)
            return failures

        with contextlib.suppress(PevoError):
            return bool(wait_out(ask))
        return False

    @long_step("Getting a sandbox", Work.SETUP)
    def _acquire(self, request: EvaluationRequest, lost_at: float) -> _PooledSandbox:
        """After a loss, a sandbox that has lain idle since before it is replaced: it may be lost too."""
        while True:
            current_supervisor().raise_if_stopped()
            with self._change:
                pooled = self._choose(request)
                if not pooled:
                    self._change.wait(0.3)
                    continue
                pooled.busy, resumed, pooled.reserved = True, pooled.reserved, False
            if not pooled.record.id:
                if self._create(pooled):
                    return pooled
            elif pooled.idle_since < lost_at:
                self._destroy(pooled)
            elif (resumed and pooled.record.resume_key == request.resume_key) or self._suits(pooled, request):
                return pooled
            else:
                self._destroy(pooled)

    def _choose(self, request: EvaluationRequest) -> _PooledSandbox | None:
        """One to use, one to create, or one that must make room. None means wait."""
        idle = [pooled for pooled in self._pool if not pooled.busy]
        free = [pooled for pooled in idle if not pooled.reserved]
        purpose = request.purpose
        ours = [one for one in idle if one.reserved and one.record.resume_key == request.resume_key]
        ours += [one for one in free if not self._paid or one.record.purpose == purpose]
        if ours:
            return ours[0]
        busy = len(idle) < len(self._pool)
        measuring = (one for one in self._pool if one.busy and one.record.purpose == "measure")
        setting_up = any(not one.inherited for one in measuring)
        if setting_up and self._awaits_snapshot and request.spec.config.setup:
            return None
        narrowed, until = self._narrowed
        most = narrowed if time.time() < until else self._most
        if most is None or len(self._pool) < most:
            pooled = self._hold(SandboxRecord(backend=self._backend, purpose=purpose))
            assert pooled
            self._pool.append(pooled)
            return pooled
        return next(iter(free if busy else free or idle), None)

    def _suits(self, pooled: _PooledSandbox, request: EvaluationRequest) -> bool:
        """Whether a sandbox may take a request.

        No paid sandbox serves both agents and measuring, or starts work in the second half of its life.
        """
        life, record = self._provider.seconds_to_live, pooled.record
        if life is None:
            return True
        return record.purpose == request.purpose and time.time() < record.created_at + life / 2

    def _create(self, pooled: _PooledSandbox) -> bool:
        """Create a sandbox. False if the provider refused, and there are others to make do with."""
        record, snapshot = pooled.record, self._snapshot and self._snapshot.record
        start_from = snapshot.id if snapshot else None
        if snapshot:
            record.contents = snapshot.contents.model_copy(deep=True)
        try:
            self._await_turn()
            self._records.save(record)
            with self._creating:
                others = [one.record.id for one in self._pool if one.record.id]
                request = CreateRequest(record.name, self._records.owner, start_from, others)
                record.id = self._provider.create(request)
            self._records.save(record)
        except BaseException as error:
            kind = error.kind if isinstance(error, Unreachable) else None
            with contextlib.suppress(PevoError):  # The request may have got through.
                record.id = record.id or self._provider.find(self._records.owner).get(record.name)
            self._destroy(pooled, may_exist=not record.id and self._paid and kind not in ("quota", "key"))
            if snapshot and kind == "other":
                self._give_up_snapshot()
                return False
            with self._change:
                if not (self._pool and isinstance(error, PevoError)):
                    raise
                self._narrowed = len(self._pool), time.time() + NARROW_SECONDS
            progress.warning(f"Going on for now with fewer sandboxes: {self._narrowed[0]}. {error.cause}")
            return False
        locations.write(self._worked, "")
        return True

    def _await_turn(self) -> None:
        with self._change:
            turn = max(time.monotonic(), self._next_create)
            self._next_create = turn + self._provider.seconds_between_creates
        current_supervisor().stopped.wait(turn - time.monotonic())

    def _give_up_snapshot(self) -> None:
        """It may have expired. The next sandbox runs its own set-up, and gives a new one."""
        with self._change:
            stale, self._snapshot, self._awaits_snapshot = self._snapshot, None, True
        if stale:
            progress.warning("A sandbox could not start from the snapshot, so set-up runs again.")
            self._destroy(stale)

    def _take_snapshot(self, source: SandboxRecord) -> None:
        if not (self._awaits_snapshot and source.purpose == "measure" and source.id):
            return
        contents = source.contents.model_copy(deep=True)
        pooled = self._hold(SandboxRecord(backend=self._backend, is_snapshot=True, contents=contents))
        assert pooled
        try:
            self._records.save(pooled.record)
            pooled.record.id = self._provider.take_snapshot(source.id, pooled.record.name)
            self._records.save(pooled.record)
            self._snapshot = pooled
        except PevoError as error:
            progress.warning(f"Each sandbox runs its own set-up, since no snapshot was made. {error.cause}")
            self._destroy(pooled)
        with self._change:
            self._awaits_snapshot = False
            self._change.notify_all()

    def _hold(self, record: SandboxRecord) -> _PooledSandbox | None:
        with contextlib.ExitStack() as lock:
            is_free = lock.enter_context(self._records.held(record.name))
            return _PooledSandbox(record, lock.pop_all()) if is_free else None

    def _release(self, pooled: _PooledSandbox) -> None:
        pooled.record.resume_key = ""
        with self._change:
            pooled.busy, pooled.idle_since = False, time.time()
            self._change.notify_all()

    def _destroy(self, pooled: _PooledSandbox, *, may_exist: bool = False) -> None:
        """The record of one that `may_exist` under an unknown id stays, so that its label is searched for."""
        self._has_doubts |= may_exist
        with pooled.lock:
            if pooled.sandbox:
                pooled.sandbox.connection.close()
            try:
                if not may_exist:
                    self._records.dispose(self._provider, pooled.record)
            except PevoError as error:
                self._has_doubts = True
                name = pooled.record.name
                progress.warning(f"{name} may still exist, and is tried again at the end. {error.cause}")
        with self._change:
            self._pool = [other for other in self._pool if other is not pooled]
            self._change.notify_all()

    def _retire_idle(self) -> None:
        with self._change:
            idle = [one for one in self._pool if not one.busy and time.time() > one.idle_since + IDLE_SECONDS]
            for pooled in idle:
                pooled.busy = True
        for pooled in idle:
            self._destroy(pooled)
