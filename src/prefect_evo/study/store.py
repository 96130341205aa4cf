"""A study in the store: its tree, its runs and their lock, its totals, and its files of evidence."""

import contextlib
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from prefect_evo.budget.cost import Cost
from prefect_evo.budget.pool import unsettled_in
from prefect_evo.config.document import current_study, not_initialized, read_document, study_tables
from prefect_evo.errors import PevoError, StudyBusy
from prefect_evo.inert import commit_message
from prefect_evo.outcome import Outcome, Status
from prefect_evo.process.locks import first_free, try_lock
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import data_dir
from prefect_evo.study.records import Experiment, ExperimentPhase, Run, ended
from prefect_evo.study.tree import ExperimentTree
from prefect_evo.text import listing

TRAILER = "Pevo-Experiment: "
ALONE = " (alone)"
"""It ends the trailer of a commit that has an experiment's own edit, and not the wins before it."""
SHARED_REFS = "refs/pevo-studies"
"""Here and at a remote: the latest snapshot of each study."""
_OF_AGENT = "SELECT * FROM experiments WHERE study = :study AND agent = :agent"
_LATEST_OF_AGENT = f"{_OF_AGENT} AND status != 'interrupted' ORDER BY number DESC LIMIT :last"

_locked: ContextVar["Study"] = ContextVar("locked")


class OwnCost(TypedDict):
    """What an experiment's agent and its verifier have cost. Each is None where it is unknown."""

    tokens: int | None
    dollars: float | None


class Trailer(NamedTuple):
    """A commit's word that it holds an experiment."""

    commit: str
    committed_at: int
    experiment: str
    ending: str


class Study(ExperimentTree):
    """An open study. Use it in a `with` block. Threads share it, and other processes may read meanwhile."""

    def __init__(self, repo: Repo, name: str) -> None:
        super().__init__(data_dir(repo), name)
        self.repo, self.name = repo, name
        self.folder = data_dir(repo) / "studies" / name
        self.waits_folder = self.folder / "waits"
        self.shared_ref = f"{SHARED_REFS}/{name}"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only run that extends this study."""
        for _ in range(10):  # A reader's probe in `is_running` holds the lock for an instant.
            with try_lock(self.folder / "lock") as held:
                if held:
                    token = _locked.set(self)
                    try:
                        yield
                    finally:
                        _locked.reset(token)
                    return
            time.sleep(0.05)
        raise StudyBusy(
            f"Another optimize is already running on study {self.name!r}.",
            "wait for it to end (pevo status shows its progress), or stop it first.",
        )

    def turn(self, name: str) -> AbstractContextManager[object]:
        """Wait until no other thread or process of this study is in a block of that name."""
        return first_free([self.folder / "slots" / name])

    def is_running(self) -> bool:
        with try_lock(self.folder / "lock", shared=True) as free:
            return not free

    def last_run(self) -> Run | None:
        return self.last(Run)

    def live_run(self) -> Run | None:
        run = self.last_run()
        return run if run and run.ended_at is None and self.is_running() else None

    def evidence_dir(self, experiment: str, attempt: int) -> Path:
        return self.folder / experiment / f"attempt-{attempt}"

    def experiments(self) -> list[Experiment]:
        """All but the baselines, oldest first, as `as_seen` shows them."""
        alive = self.is_running()
        return [as_seen(one, alive) for one in self._select(Experiment, "parent IS NOT NULL", "number")]

    def trailer(self, experiment: Experiment) -> str:
        """The line by which a commit names its experiment. It outlasts a rebase and most squashes."""
        return f"{TRAILER}{self.name}/{experiment.id}"

    def trailers_in(self, *revisions: str) -> list[Trailer]:
        """Those of this study in the commits that `git log` lists for these revisions."""
        start, found = f"{TRAILER}{self.name}/", []
        query = "-z", "--format=%H %ct %B", "-F", f"--grep={start}"
        for entry in filter(None, user_repo.log(self.repo, *query, *revisions, "--").split("\0")):
            commit, seconds, message = entry.split(" ", 2)
            named = re.findall(rf"(?m)^\s*{re.escape(start)}(\S+)(.*)", message)
            found += [Trailer(commit, int(seconds), name, ending.rstrip()) for name, ending in named]
        return found

    def named_between(self, base: str, tip: str, *, ending: str = "") -> set[str]:
        """The experiments that the commits after `base`, up to `tip`, name in trailers with this ending."""
        return {one.experiment for one in self.trailers_in(tip, f"^{base}") if one.ending.startswith(ending)}

    def attach_commit(self, experiment: Experiment, tree: str) -> Experiment:
        """Commit a tree on the experiment's parent, and keep it alive under `refs/pevo`."""
        repo, parent, hypothesis = self.repo, self.get(experiment.parent), experiment.hypothesis
        if not hypothesis and (changes := repo.changes(parent.sha, tree)):
            hypothesis = f"Edit {listing(change.path for change in changes)}"
        message = commit_message(hypothesis or "Change nothing", trailers=[self.trailer(experiment)])
        commit = repo.commit(tree, parent.sha, message)
        if experiment.commit:
            repo.pin(f"{self.name}/{experiment.id}.attempt-1", experiment.commit)
        repo.pin(f"{self.name}/{experiment.id}", commit)
        fresh = {"phase": ExperimentPhase.COMMITTED, "outcome": None, "score": None, "normalized_score": None}
        return self.update(experiment, commit=commit, tree=tree, hypothesis=hypothesis, **fresh)

    def spent(self, **equal: Any) -> tuple[int, float | None]:
        """The tokens and dollars of a `run`, of an `experiment` or of all. An unknown price gives None."""
        return self._spent(" AND ".join(f"{name} IS :{name}" for name in equal) or "1", **equal)

    def costs(self, experiment: str | None = None) -> dict[str, OwnCost]:
        """What each experiment has cost, or only one. Work that no agent did is free, and silence is not."""
        sql = """SELECT id, kind IN ('baseline', 'merge', 'tune', 'retry') OR agent = 'tuner', tokens, dollars
            FROM experiments LEFT JOIN (
                SELECT experiment, total(tokens) AS tokens,
                    CASE WHEN count(*) = count(dollars) THEN total(dollars) END AS dollars
                FROM spending WHERE study = :study AND (:id IS NULL OR experiment = :id) GROUP BY experiment
            ) ON experiment = id WHERE study = :study AND (:id IS NULL OR id = :id)"""
        costs = {}
        for name, is_free, tokens, dollars in self._query(sql, id=experiment):
            if tokens is None and is_free:
                tokens, dollars = 0, 0.0
            costs[name] = OwnCost(tokens=int(tokens) if tokens or dollars == 0 else None, dollars=dollars)
        return costs

    def cost_of(self, experiment: Experiment) -> OwnCost:
        return self.costs(experiment.id)[experiment.id]

    def benchmark_usage(self, run: int | None = None) -> tuple[int, float]:
        """The benchmark's runs and dollars, in one run of the search or in all."""
        where = "study = :study AND (:run IS NULL OR run = :run)"
        sql = f"SELECT total(runs), total(dollars) FROM benchmark_spending WHERE {where}"
        runs, dollars = self._query(sql, run=run)[0]
        return int(runs), dollars

    def spent_in_all(self) -> tuple[int, float | None]:
        """What models and the benchmark have cost, with the calls that a killed run had under way."""
        total = Cost.of(*self.spent()) + Cost.of(0, self.benchmark_usage()[1])
        if not self.is_running():
            total = sum((cost for _, cost in unsettled_in(self.calls_folder)), total)
        return total.tokens, total.dollars

    @property
    def calls_folder(self) -> Path:
        """Where a run writes down the calls that are under way."""
        return self.folder / "calls"

    def counted_in(self, run: Run) -> Cost:
        """What counts against a run's cap."""
        sql = """SELECT total(tokens), total(dollars), total(CASE WHEN dollars THEN 0 ELSE tokens END),
            count(*) = count(dollars) FROM spending WHERE study = :study AND run = :run"""
        tokens, dollars, unpriced, is_known = self._query(sql, run=run.number)[0]
        if not run.cap.is_default:
            dollars += self.benchmark_usage(run.number)[1]
        return Cost(int(tokens), dollars, int(unpriced), bool(is_known))

    def spent_by(self, agent: str, last: int = -1) -> tuple[int, float | None]:
        """The same for an agent's experiments, or only the `last` so many that were not interrupted."""
        theirs = _LATEST_OF_AGENT if last > 0 else _OF_AGENT
        return self._spent(f"experiment IN (SELECT id FROM ({theirs}))", agent=agent, last=last)

    def results_of(self, agent: str, last: int) -> tuple[int, int, int]:
        """How many of an agent's `last` experiments were started, finished and won."""
        counts = "count(*), count(finished_at), total(status IN ('kept', 'held'))"
        sql = f"SELECT {counts} FROM ({_LATEST_OF_AGENT})"
        started, finished, wins = self._query(sql, agent=agent, last=last)[0]
        return started, finished, int(wins)

    def finished_in(self, run: int | None) -> int:
        """How many of a run's experiments have ended, of those that its count is about: agents' own."""
        where = "study = :study AND run = :run AND kind = 'edit' AND outcome IS NOT 'usage_limit'"
        return int(self._query(f"SELECT count(finished_at) FROM experiments WHERE {where}", run=run)[0][0])

    def counts(self, epoch: int | None = None) -> list[tuple[str, Status, int]]:
        """How many experiments each agent has of each status, as `as_seen` shows them."""
        sql = """SELECT agent, status, run IS NOT NULL AS of_run, count(*) FROM experiments
            WHERE study = :study AND parent IS NOT NULL AND (:epoch IS NULL OR epoch = :epoch)
            GROUP BY agent, status, of_run ORDER BY min(number)"""
        alive, rows = self.is_running(), self._query(sql, epoch=epoch)
        return [(agent, _seen(status, run, alive), number) for agent, status, run, number in rows]

    def outline(self, epoch: int | None = None) -> list[dict[str, Any]]:
        """The fields that a list or a drawing needs, of every experiment or of one epoch's. It is quick."""
        sql = """SELECT id, number, epoch, parent, status, outcome, score, normalized_score, hypothesis,
            reason, agent, run, phase, coalesce(finished_at, created_at) AS at,
            json_extract(estimate, '$.gain') AS gain, json_extract(estimate, '$.pairs') AS pairs,
            json_extract(estimate, '$.low') AS low, json_extract(estimate, '$.high') AS high
            FROM experiments WHERE study = :study AND (:epoch IS NULL OR epoch = :epoch)
            ORDER BY epoch, parent IS NOT NULL, number"""
        alive, rows = self.is_running(), [*map(dict, self._query(sql, epoch=epoch))]
        for row in rows:
            status = _seen(row["status"], row["run"], alive)
            if status != row["status"]:
                row["reason"] = interruption(self.get(row["id"]))
            row["status"] = status
        return rows

    def winning_changes(self, epoch: int) -> list[tuple[float, float]]:
        """For each win of an epoch, its parent's score and its own."""
        sql = """SELECT above.score, win.score FROM experiments AS win
            JOIN experiments AS above ON (above.study, above.id) = (win.study, win.parent)
            WHERE win.study = :study AND win.status = 'kept' AND win.epoch = :epoch
            AND win.score IS NOT NULL AND above.score IS NOT NULL"""
        return [(old, new) for old, new in self._query(sql, epoch=epoch)]

    def revision(self) -> tuple[object, ...]:
        """A value that changes whenever the tree does."""
        sql = """SELECT count(*), count(tree), max(finished_at),
            total(number * length(status || phase || hypothesis || attempt || reason)),
            (SELECT count(*) FROM prunings WHERE study = :study) FROM experiments WHERE study = :study"""
        return tuple(self._query(sql)[0])

    def _spent(self, where: str, /, **values: Any) -> tuple[int, float | None]:
        totals = "total(tokens), total(dollars), count(*) - count(dollars)"
        sql = f"SELECT {totals} FROM spending WHERE study = :study AND {where}"
        tokens, dollars, unpriced = self._query(sql, **values)[0]
        return int(tokens), None if unpriced else dollars


def _seen(status: str, run: int | None, run_alive: bool) -> Status:
    return Status.INTERRUPTED if status == Status.RUNNING and run and not run_alive else Status(status)


def as_seen(experiment: Experiment, run_alive: bool) -> Experiment:
    """An experiment as readers are shown it: what a dead run left as running is interrupted."""
    if _seen(experiment.status, experiment.run, run_alive) is experiment.status:
        return experiment
    return replace(experiment, **ended(Outcome.INTERRUPTED, interruption(experiment)))


def interruption(experiment: Experiment) -> str:
    if experiment.commit:
        return "the run stopped; the next one will measure this edit"
    return "the run stopped before the agent had finished"


def study_names(repo: Repo) -> tuple[list[str], str]:
    """All of them, and the current one."""
    known = {folder.name for folder in (data_dir(repo) / "studies").glob("*")}
    if (document := read_document(repo.root)) is not None:
        return sorted(known | study_tables(document).keys()), current_study(document)
    return sorted(known), min(known) if len(known) == 1 else "default"


def study_for_task(repo: Repo, name: str) -> AbstractContextManager[Study]:
    """The study that the calling run has open, whose cache is warm, or else a new connection to it."""
    study = _locked.get(None)
    if study and (study.repo, study.name) == (repo, name):
        return contextlib.nullcontext(study)
    return Study(repo, name)


def find_study(repo: Repo, name: str | None) -> Study:
    known, current = study_names(repo)
    if not known:
        raise not_initialized(repo.root)
    if (name := (name or current).lower()) not in known:
        fix = f"pass --study with one of {listing(known, 20)}."
        raise PevoError(f"There is no study named {name!r}.", fix)
    return Study(repo, name)
