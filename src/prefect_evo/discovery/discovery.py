"""One discovery: its settings, the agent's workspace, and the branch that it ends in."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from prefect_evo.coding_agents.base import EditRequest, role_spec
from prefect_evo.coding_agents.plain import excerpts
from prefect_evo.coding_agents.question import Usage
from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.discovery.proposal import OnlyAdditions, proposal_request, try_proposal
from prefect_evo.errors import Failure, PevoError
from prefect_evo.execution.tries import TryContext
from prefect_evo.hooks.secrets import mask
from prefect_evo.hosts import hosts_on_path
from prefect_evo.objective import Objective
from prefect_evo.process.confine import require_bubblewrap
from prefect_evo.progress import progress
from prefect_evo.prompts import prompt
from prefect_evo.registry import AGENTS
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import data_dir, workspaces_dir
from prefect_evo.report.format import cost
from prefect_evo.text import format_number, listing, one_line, tail
from prefect_evo.workspace.local import Workspace
from prefect_evo.workspace.spec import StudySpec, python_roots

ROUNDS = 3
_LONGEST_GOAL = 8000


def discovery_config(
    agent: str | None, model: str | None, timeout: float | str | None, *, confine: bool
) -> StudyConfig:
    agent = agent or (None if model else next((host.name for host in hosts_on_path()), None))
    search = {"agent": agent} if timeout is None else {"agent": agent, "agent_timeout": timeout}
    values = {"confine": confine, "search": search, "llm": {"model": model or None}}
    settings = validated(StudyConfig, {"benchmark": "false", "goal": "min", **values}, "the options")
    if not AGENTS.class_of(settings.agents[0]).reads_brief:
        raise PevoError(
            "Writing a benchmark takes a coding agent or a model"
            + ("." if agent else ", and no host is on PATH."),
            "pass --agent with a host such as claude-code, or with model:PROVIDER:NAME. "
            "Without one, pevo init suggests the commands that it recognises.",
        )
    if not role_spec(settings):
        raise PevoError("This agent cannot be the benchmark reviewer.", "add one with --model PROVIDER:NAME.")
    return settings


def require_discoverable(repo: Repo, goal: str) -> None:
    if not 0 < len(goal.strip()) <= _LONGEST_GOAL:
        raise PevoError(
            f"The goal has {len(goal.strip())} characters.",
            f'say in up to {_LONGEST_GOAL} what should get better, as in "parse faster".',
        )
    if (repo.root / FILE_NAME).exists() or FILE_NAME in repo.files(repo.head()):
        raise PevoError(
            f"{repo.root} has a {FILE_NAME} already.",
            "run pevo optimize, or add another study with pevo init --study NAME.",
        )


class Discovery:
    def __init__(self, repo: Repo, goal: str, folder: Path, settings: StudyConfig) -> None:
        """Of `settings`, only what is the user's to decide counts."""
        self.repo, self.goal, self.settings = repo, mask(goal.strip()), settings
        self.base = repo.head()
        self.folder = folder
        self.name = f"{time.strftime('%Y%m%d-%H%M%S')}-{folder.name}"
        self.logs = data_dir(repo) / "discoveries" / self.name
        self.scope = OnlyAdditions(repo, self.base, settings)
        spec = StudySpec(repo, settings, (), python_roots(self.scope.files))
        self.workspace = Workspace(spec, folder / "edit-000")
        self.workspace.path.mkdir(parents=True)
        self.usage = Usage()
        self.spend = self.usage.add

    def log(self, round_: int, name: str) -> Path:
        (folder := self.logs / f"round-{round_}").mkdir(parents=True, exist_ok=True)
        return folder / name

    def edit_request(self, round_: int, objection: Failure | None) -> EditRequest:
        if round_ == 1:
            self.workspace.materialize(self.base, self.logs)
        code = excerpts(self.repo, self.base, self.scope.files, self.goal)
        said = objection and f"{objection}\n{tail(objection.detail)}".strip()
        brief = mask(prompt("discover", goal=self.goal, code=code, objection=said))
        self.log(round_, "brief.md").write_text(brief, encoding="utf-8")
        TryContext(request=proposal_request(self.workspace)).save(self.workspace)
        return EditRequest(
            workspace=self.workspace,
            brief=brief,
            objective="Write the new files that the brief asks for.",
            scope=self.scope,
            timeout=self.settings.search.agent_timeout,
            log=self.log(round_, "agent.log"),
            spend=self.spend,
            run_try=partial(try_proposal, self.workspace),
            variables={"PEVO_ATTEMPT": str(round_)},
        )

    def commit(self, tree: str) -> str:
        """Commit a proposal and pin it, so that even one that was turned down can be read."""
        commit = self.repo.commit(tree, self.base, f"Add a benchmark for pevo\n\n{self.goal}\n")
        self.repo.pin(f"_discoveries/{self.name}", commit)
        return commit

    def branch(self, commit: str) -> str:
        return user_repo.new_branch(self.repo, "pevo/discover", commit)


@contextlib.contextmanager
def open_discovery(repo: Repo, goal: str, settings: StudyConfig) -> Iterator[Discovery]:
    require_discoverable(repo, goal)
    if settings.confine:
        require_bubblewrap()
    if repo.uncommitted()[0]:
        progress.warning("The agent sees only what is committed, and your checkout has changes.")
    (home := workspaces_dir(repo, "_discoveries")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="", dir=home, ignore_cleanup_errors=True) as folder:
        yield Discovery(repo, goal, Path(folder), settings)


def describe_proposal(found: dict[str, Any]) -> list[str]:
    noise = f"one run varies by about {found['spread']:.2g}" if found["noisy"] else "deterministic"
    direction = Objective(found["goal"]).direction
    facts = [
        ("Objective", one_line(found["objective"], 500)),
        ("Benchmark", found["benchmark"]),
        ("Baseline", f"{format_number(found['score'])} ({direction} is better; {noise})"),
        *(("Gate", gate) for gate in found["gates"]),
        ("Held-out check", found["holdout"]),
        ("Probe", found["probe"] and f"{found['probe']} ({found['probe_strength']})"),
        ("Set-up", found["setup"]),
        ("Reads from your checkout", listing(found["link"], 50)),
        ("Agents may edit", listing(found["editable"], 10)),
        ("New files", listing(found["files"], 50)),
        ("Spent", found["spent"]["tokens"] and cost(found["spent"])),
    ]
    return [
        f"The branch {found['branch']} has a study that passed pevo check and the benchmark reviewer.",
        *(f"{name}: {fact}" for name, fact in facts if fact),
        f"To read it: git show {found['branch']}",
    ]
