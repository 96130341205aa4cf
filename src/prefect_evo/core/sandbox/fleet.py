"""A run's sandboxes: started when needed, reused, replaced when lost, and destroyed at the end."""

import contextlib
import itertools
import tempfile
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from prefect_evo.core.errors import MachineLost, PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.machines.base import TRIES, Errand, Machine, Machines, T
from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.progress import progress
from prefect_evo.core.sandbox.provider import Order, Provider
from prefect_evo.core.sandbox.records import Record, Records, dispose
from prefect_evo.core.sandbox.sandbox import Sandbox
from prefect_evo.core.sandbox.workspace import RemoteWorkspace

IDLE_SECONDS = 600
"""A paid sandbox that has had no work for this long is destroyed, as during a pause."""


@dataclass(eq=False)
class _Berth:
    record: Record
    lock: contextlib.ExitStack
    sandbox: Sandbox | None = None
    busy: bool = False
    reserved: bool = False
    """It was taken over from a dead run, and its errand has not come for it yet."""
    idle_since: float = field(default_factory=time.time)


class Fleet(Machines):
    remote = True

    def __init__(
        self, provider: Provider, backend: str, repo: Repo, most: int | None, resumed: Collection[str]
    ) -> None:
        """`resumed` names the errands that a dead run left unfinished."""
        self._provider, self._backend, self._records = provider, backend, Records(repo)
        self._most = min(filter(None, (most, provider.capacity)), default=None)
        self._paid = provider.seconds_to_live is not None
        self._change = threading.Condition()
        self._creating = threading.Lock()
        self._berths: list[_Berth] = []
        self._snapshot: _Berth | None = None
        self._awaits_snapshot = provider.has_snapshots and self._most != 1
        self._closed = threading.Event()
        for record in self._records.all():
            if (
                record.backend == backend
                and record.id
                and record.errand in resumed
                and (berth := self._hold(record))
            ):
                berth.reserved = True
                self._berths.append(berth)
        self._janitor = threading.Thread(target=self._retire_idle, daemon=True)
        self._janitor.start()

    def run(self, errand: Errand, work: Callable[[Machine], T]) -> T:
        for _ in range(TRIES):
            berth = self._acquire(errand)
            try:
                result = self._perform(berth, errand, work)
            except MachineLost as error:
                cause = error.cause
                progress.warning(f"The sandbox {berth.record.name} is given up. {cause}")
                self._destroy(berth)
            except BaseException:
                if berth.sandbox:
                    berth.sandbox.begin("")  # A job that we end must never be read as a result.
                    berth.sandbox.halt()
                self._release(berth)
                raise
            else:
                self._release(berth)
                return result
        fix = "give them more memory or disk, and a lifetime of twice the longest experiment."
        raise MachineLost(f"It lost {TRIES} sandboxes in a row. {cause}", fix)

    def close(self) -> None:
        self._closed.set()
        self._janitor.join()
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(self._destroy, list(self._berths)))
        if self._snapshot:
            self._destroy(self._snapshot)

    def _perform(self, berth: _Berth, errand: Errand, work: Callable[[Machine], T]) -> T:
        record = berth.record
        if not berth.sandbox:
            assert record.id
            try:
                connection = self._provider.connect(record.id)
            except PevoError as error:
                raise MachineLost(error.cause) from None
            berth.sandbox = Sandbox(connection, record, lambda: self._records.save(record))
        sandbox = berth.sandbox
        if not sandbox.root:
            sandbox.prepare(errand.commits[0])
        if errand.name and errand.name == record.errand:
            progress.info(f"Reattaching to the sandbox {record.name}.")
        sandbox.begin(errand.name)
        scores, names = dict(record.scores), (f"{errand.purpose}-{number}" for number in itertools.count())
        with tempfile.TemporaryDirectory() as folder:

            def lease() -> RemoteWorkspace:
                here = Path(folder, next(names)).resolve()
                return RemoteWorkspace(errand.site, here, sandbox, lambda: self._take_snapshot(record))

            result = work(Machine(errand.site, errand.logs, lease, scores))
        record.scores = dict(list(scores.items())[-200:])  # Not earlier: a replay must choose as we did.
        return result

    def _acquire(self, errand: Errand) -> _Berth:
        while True:
            current_supervisor().raise_if_stopped()
            with self._change:
                berth = self._choose(errand)
                if not berth:
                    self._change.wait(0.3)
                    continue
                berth.busy, resumed, berth.reserved = True, berth.reserved, False
            if not berth.record.id:
                if self._create(berth):
                    return berth
            elif (resumed and berth.record.errand == errand.name) or self._suits(berth, errand):
                return berth
            else:
                self._destroy(berth)

    def _choose(self, errand: Errand) -> _Berth | None:
        """One to use, one to create, or one that must make room. None means wait."""
        idle = [berth for berth in self._berths if not berth.busy]
        free = [berth for berth in idle if not berth.reserved]
        ours = [berth for berth in idle if berth.reserved and berth.record.errand == errand.name]
        ours += [berth for berth in free if not self._paid or berth.record.purpose == errand.purpose]
        if ours:
            return ours[0]
        busy = len(idle) < len(self._berths)
        if busy and self._awaits_snapshot and errand.site.config.setup:
            return None
        if self._most is None or len(self._berths) < self._most:
            berth = self._hold(Record(backend=self._backend, purpose=errand.purpose))
            assert berth
            self._berths.append(berth)
            return berth
        return next(iter(free if busy else free or idle), None)

    def _suits(self, berth: _Berth, errand: Errand) -> bool:
        """No paid sandbox serves both agents and measuring, or starts work in the second half of its life."""
        life, record = self._provider.seconds_to_live, berth.record
        return life is None or (
            record.purpose == errand.purpose and time.time() < record.created_at + life / 2
        )

    def _create(self, berth: _Berth) -> bool:
        """False if the provider refused, and there are others to make do with."""
        record, snapshot = berth.record, self._snapshot and self._snapshot.record
        if snapshot:
            record.contents = snapshot.contents.model_copy(deep=True)
        try:
            self._records.save(record)
            with (
                contextlib.nullcontext() if self._paid else self._creating
            ):  # Lent machines are dealt in turn.
                others = [one.record.id for one in self._berths if one.record.id]
                order = Order(record.name, self._records.owner, snapshot.id if snapshot else None, others)
                record.id = self._provider.create(order)
            self._records.save(record)
        except BaseException as error:
            with contextlib.suppress(PevoError):  # The request may have got through.
                record.id = record.id or self._provider.find(self._records.owner).get(record.name)
            self._destroy(berth)
            with self._change:
                if not (self._berths and isinstance(error, PevoError)):
                    raise
                self._most = len(self._berths)
            progress.warning(f"Going on with fewer sandboxes: {self._most}. {error.cause}")
            return False
        return True

    def _take_snapshot(self, source: Record) -> None:
        if not (self._awaits_snapshot and source.purpose == "measure" and source.id):
            return
        contents = source.contents.model_copy(deep=True)
        berth = self._hold(Record(backend=self._backend, is_snapshot=True, contents=contents))
        assert berth
        try:
            berth.record.id = self._provider.take_snapshot(source.id)
            self._records.save(berth.record)
            self._snapshot = berth
        except PevoError as error:
            progress.warning(f"Each sandbox runs its own set-up, since no snapshot was made. {error.cause}")
            self._destroy(berth)
        with self._change:
            self._awaits_snapshot = False
            self._change.notify_all()

    def _hold(self, record: Record) -> _Berth | None:
        with contextlib.ExitStack() as lock:
            return (
                _Berth(record, lock.pop_all())
                if lock.enter_context(self._records.held(record.name))
                else None
            )

    def _release(self, berth: _Berth) -> None:
        berth.record.errand = ""
        with self._change:
            berth.busy, berth.idle_since = False, time.time()
            self._change.notify_all()

    def _destroy(self, berth: _Berth) -> None:
        with berth.lock:
            if berth.sandbox:
                berth.sandbox.connection.close()
            try:
                dispose(self._provider, self._records, berth.record)
            except PevoError as error:
                progress.warning(f"{berth.record.name} may still exist; pevo gc tries again. {error.cause}")
        with self._change:
            self._berths = [other for other in self._berths if other is not berth]
            self._change.notify_all()

    def _retire_idle(self) -> None:
        while self._paid and not self._closed.wait(IDLE_SECONDS / 10):
            with self._change:
                idle = [
                    one
                    for one in self._berths
                    if not one.busy and time.time() > one.idle_since + IDLE_SECONDS
                ]
                for berth in idle:
                    berth.busy = True
            for berth in idle:
                self._destroy(berth)
