"""A study's tree, as the store holds it."""

import contextlib
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.process.locks import try_lock
from prefect_evo.core.project import data_dir
from prefect_evo.core.store.database import Database
from prefect_evo.core.store.records import Epoch, Experiment, Headline, Merge, Run, Status
from prefect_evo.core.text import one_line

_KEPT = "status = 'kept' AND epoch = :epoch"
_EXTENDABLE = f"{_KEPT} AND id NOT IN (SELECT experiment FROM prunings WHERE study = :study)"


class Study:
    def __init__(self, repo: Repo, name: str) -> None:
        self.repo = repo
        self.name = name
        self.folder = data_dir(repo) / "studies" / name
        self.db = Database(data_dir(repo), name)

    def close(self) -> None:
        self.db.close()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only run that extends this study."""
        for _ in range(10):  # A reader's probe in `is_running` holds the lock for an instant.
            with try_lock(self.folder / "lock") as held:
                if held:
                    yield
                    return
            time.sleep(0.05)
        raise PevoError(
            f"Another optimize is already running on study {self.name!r}.",
            "wait for it to end (pevo status shows its progress), or stop it first.",
        )

    def is_running(self) -> bool:
        with try_lock(self.folder / "lock", shared=True) as free:
            return not free

    def live_run(self) -> Run | None:
        run = self.last_run()
        return run if run and run.ended_at is None and self.is_running() else None

    def evidence_dir(self, experiment: str, attempt: int) -> Path:
        return self.folder / experiment / f"attempt-{attempt}"

    def latest_epoch(self) -> Epoch | None:
        return self.db.first(Epoch, order="number DESC")

    def epoch(self) -> Epoch:
        if epoch := self.latest_epoch():
            return epoch
        raise PevoError(
            f"Study {self.name!r} has no baseline yet.", "start it with pevo optimize or pevo new."
        )

    def last_run(self) -> Run | None:
        return self.db.first(Run, order="number DESC")

    def get(self, experiment: str | None) -> Experiment:
        if found := self.db.first(Experiment, "id = :id", id=experiment):
            return found
        raise PevoError(
            f"Study {self.name!r} has no experiment {one_line(str(experiment), 60)!r}.",
            "pevo tree lists them; `best` and `baseline` work too.",
        )

    def find(self, name: str) -> Experiment:
        """An experiment as a user names it: `exp-0007`, `7`, `best` or `baseline`."""
        name = name.strip().lower()
        if name == "best":
            return self.best()
        if name in ("baseline", "root"):
            return self.get(self.epoch().baseline)
        number = re.fullmatch(r"(?:exp[-_]?)?([0-9]{1,9})", name)
        return self.get(_id(int(number[1])) if number else name)

    def experiments(self) -> list[Experiment]:
        """All but the baselines, oldest first. What a dead run left as running shows as interrupted."""
        alive = self.is_running()
        return [as_seen(found, alive) for found in self.db.select(Experiment, "parent IS NOT NULL", "number")]

    def frontier(self) -> list[Experiment]:
        """The kept experiments of this epoch, with its baseline, that may get children."""
        return self.db.select(Experiment, _EXTENDABLE, order="number", epoch=self.epoch().number)

    def best(self, *, extendable: bool = False) -> Experiment:
        epoch, where = self.epoch(), _EXTENDABLE if extendable else _KEPT
        order = f"standing {'DESC' if epoch.config['goal'] == 'max' else 'ASC'}, number"
        best = self.db.first(Experiment, where, order=order, epoch=epoch.number)
        assert best, "an epoch is stored together with its baseline"
        return best

    def path_to(self, experiment: Experiment, last: int = -1) -> list[Experiment]:
        """From the baseline down to an experiment, or only the `last` so many of those."""
        where = """id IN (WITH RECURSIVE up(id) AS (
            SELECT :id UNION SELECT parent FROM experiments JOIN up USING (id) WHERE study = :study
            LIMIT :last
        ) SELECT id FROM up)"""
        return self.db.select(Experiment, where, order="+number", id=experiment.id, last=last)

    def contained_in(self, experiment: Experiment) -> set[str]:
        """The experiments whose changes it holds: its path, and the wins that were merged into that."""
        sql = """WITH RECURSIVE up(id) AS (
            SELECT :id
            UNION SELECT parent FROM experiments JOIN up USING (id) WHERE study = :study
            UNION SELECT win FROM merges JOIN up ON experiment = up.id WHERE study = :study
        ) SELECT id FROM up WHERE id IS NOT NULL"""
        return {row[0] for row in self.db.query(sql, id=experiment.id)}

    def merge_of(self, experiment: Experiment) -> Merge | None:
        return self.db.first(Merge, "experiment = :id", id=experiment.id)

    def children(self) -> dict[str, int]:
        """How many each experiment has, if any."""
        return dict(
            map(
                tuple,
                self.db.query(
                    "SELECT parent, count(*) FROM experiments WHERE study = :study GROUP BY parent"
                ),
            )
        )

    def headline(self, experiment: Experiment) -> Headline | None:
        return self.db.first(Headline, "experiment = :id", id=experiment.id)

    def spent(self, where: str = "1", /, **values: Any) -> tuple[int, float | None]:
        """Tokens and dollars. The dollars are None if any call had no known price."""
        totals = "total(tokens), total(dollars), count(*) - count(dollars)"
        sql = f"SELECT {totals} FROM spending WHERE study = :study AND {where}"
        tokens, dollars, unpriced = self.db.query(sql, **values)[0]
        return int(tokens), None if unpriced else dollars

    def finished_in(self, run: int | None) -> int:
        where = "study = :study AND run = :run AND parent IS NOT NULL"
        return int(self.db.query(f"SELECT count(finished_at) FROM experiments WHERE {where}", run=run)[0][0])

    def last_number(self) -> int:
        return int(self.db.query("SELECT max(number) FROM experiments WHERE study = :study")[0][0] or 0)

    def branch_from(self, parent: Experiment, **fields: Any) -> Experiment:
        with self.db.transaction():
            number = self.last_number() + 1
            experiment = Experiment(_id(number), number, parent.epoch, parent.id, **fields)
            self.db.add(experiment)
        return experiment

    def update(self, experiment: Experiment, **changes: Any) -> Experiment:
        self.db.update(Experiment, {"id": experiment.id}, **changes)
        return self.get(experiment.id)


def as_seen(experiment: Experiment, run_alive: bool) -> Experiment:
    if experiment.status is Status.RUNNING and experiment.run is not None and not run_alive:
        return replace(experiment, status=Status.INTERRUPTED, reason=interruption(experiment))
    return experiment


def interruption(experiment: Experiment) -> str:
    if experiment.commit:
        return "the run stopped; the next one will measure this edit"
    return "the run stopped before the agent had finished"


def _id(number: int) -> str:
    return f"exp-{number:04d}"
