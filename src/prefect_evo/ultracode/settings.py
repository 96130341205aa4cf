"""The settings of a run of ultracode, and which model plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prefect_evo.budget.cost import Cap
from prefect_evo.budget.pool import Account, Budget
from prefect_evo.coding_agents.base import can_answer
from prefect_evo.coding_agents.model import with_provider
from prefect_evo.config.document import current_study, read_document, study_tables
from prefect_evo.config.load import load_config, load_preferences, user_file, validated
from prefect_evo.config.schema import Preferences, Search, StudyConfig, Ultracode
from prefect_evo.errors import PevoError
from prefect_evo.hosts import find_host, hosts_on_path
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import find_repo
from prefect_evo.text import one_line
from prefect_evo.ultracode.records import UltraConfig

LONGEST_TASK = 100_000
_SMALL = re.compile(r"mini|small|tiny|nano|\d+m|[0-3](\.\d+)?b")
_SHAPE = {"breadth", "rounds", "mode", "angles", "max_workers"}


@dataclass(frozen=True)
class ProjectContext:
    """What a folder says about work in it."""

    root: Path
    repo: Repo | None
    study: StudyConfig | None
    preferences: Preferences

    @classmethod
    def of(cls, folder: Path) -> "ProjectContext":
        if not folder.is_dir():
            raise PevoError(f"{folder} is not a folder.", "give one on the machine that runs the flow.")
        repo = find_repo(folder) if Repo.at(folder) else None
        root = repo.root if repo else folder.resolve()
        document = read_document(root) or {}
        has_study = "benchmark" in study_tables(document).get(current_study(document), {})
        study = load_config(root) if has_study else None
        return cls(root, repo, study, load_preferences(root, study))

    def account(self, at_once: int = 1, **given: Any) -> Account:
        """An account on a new budget: the one that is given in keys of `[search]`, or else the study's."""
        given = {key: value for key, value in given.items() if value is not None}
        search = self.study.search if self.study and not given else validated(Search, given, "the options")
        return Account(Budget(Cap.of(vars(search)), at_once))

    def lead(self, agent: str | None = None) -> str:
        """The spec of whoever does all that nobody else is named for."""
        known = (self.preferences.llm.agent, *filter(can_answer, self.study.agents if self.study else ()))
        spec = agent or next(filter(None, known), None) or next((one.name for one in hosts_on_path()), None)
        if not spec:
            raise PevoError(
                "No model is set, and no coding agent is on PATH.",
                f'pass --model PROVIDER:NAME, or write model = "..." under [llm] in {user_file()}.',
            )
        if not can_answer(spec):
            fix = "name a model as model:PROVIDER:NAME, or a host such as claude-code."
            raise PevoError(f"{one_line(spec, 80)!r} cannot plan or criticise.", fix)
        return spec


@dataclass(frozen=True)
class ModelRoles:
    config: UltraConfig
    lead: str
    solvers: list[str]
    """They take the angles in turn."""
    synthesizer: str
    gates: list[str] | None
    timeout: float
    remarks: list[str]


def require_task(task: str) -> str:
    task = task.strip()
    if not 0 < len(task) <= LONGEST_TASK:
        fix = f"say what is to be done, in up to {LONGEST_TASK}."
        raise PevoError(f"The task has {len(task)} characters.", fix)
    return task


def is_small(model: str) -> bool:
    """By a whole word of its name, so that gemini is not mini and 30b-a3b is not 3b."""
    return any(map(_SMALL.fullmatch, re.split(r"[-_:/ ]", model.lower())))


def assign_roles(
    preferences: Preferences,
    lead: str,
    flags: Mapping[str, Any],
    solvers: Sequence[str] = (),
    synthesizer: str | None = None,
    timeout: float | str | None = None,
) -> ModelRoles:
    """Decide which model plays which role. `flags` override `[ultracode]` where they are not None."""
    given = {key: value for key, value in flags.items() if value is not None}
    written = preferences.ultracode.model_dump(exclude_unset=True)
    if "breadth" in given:
        written.pop("angles", None)
    shape, remarks = validated(Ultracode, written | given, "the options"), []
    if shape.auto_tune and is_small(lead):
        fixed = given if "auto_tune" in written else written | given
        limits = {"breadth": 2, "rounds": 0}
        tuned = {key: most for key, most in limits.items() if key not in fixed and getattr(shape, key) > most}
        if tuned:
            shape = shape.model_copy(update=tuned)
            changes = " and ".join(f"{key} is {value}" for key, value in tuned.items())
            remarks.append(f"The model is small, so {changes}. Flags override that.")
    if shape.cheap_fanout and not solvers:
        solvers = [fast] if (fast := preferences.llm.fast_model) else []
        if not fast:
            remarks.append("No fast_model is set under [llm], so the solvers use the main one.")
    models = {"solve": ", ".join(solvers), "synthesize": synthesizer}
    limit = validated(Search, {} if timeout is None else {"agent_timeout": timeout}, "the options")
    return ModelRoles(
        UltraConfig(**shape.model_dump(include=_SHAPE), stage_models={k: v for k, v in models.items() if v}),
        lead,
        [_beside(lead, name) for name in solvers] or [lead],
        _beside(lead, synthesizer) if synthesizer else lead,
        shape.gates,
        limit.agent_timeout,
        remarks,
    )


def _beside(lead: str, name: str) -> str:
    """A model's name as an agent's spec. A bare one runs where the lead does."""
    kind, _, rest = lead.partition(":")
    if "." not in name.partition(":")[0] and can_answer(name):  # A dot there is in a model's name.
        return name
    if find_host(kind) and ":" not in name:
        return f"{kind}:{name}"
    return f"model:{with_provider(name, rest if kind == 'model' else None)}"
