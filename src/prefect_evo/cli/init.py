"""`pevo init`."""

import contextlib
import itertools
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from prefect_evo.cli.common import agrees, emit, remark
from prefect_evo.cli.from_profile import discover_for, likeness_of
from prefect_evo.cli.proposing import describe_failures, open_proposer, propose
from prefect_evo.cli.setting_flags import settings_from
from prefect_evo.coding_agents.installed import found_agent
from prefect_evo.config.document import FILE_NAME, benchmarked_studies, current_study, read_document
from prefect_evo.config.goal import goal_objection
from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.write import write_study
from prefect_evo.discovery.subfolder import from_root, subfolder_of
from prefect_evo.discovery.target import target_in
from prefect_evo.errors import PevoError
from prefect_evo.hosts import hosts_on_path
from prefect_evo.objective import BUILT_IN, WALL_TIME
from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import find_repo
from prefect_evo.search.outlook import outlook
from prefect_evo.study.store import Study
from prefect_evo.suggest import benchmarks_of, project_in, tests_of
from prefect_evo.suggest.project import Project
from prefect_evo.suggest.siblings import with_siblings
from prefect_evo.text import format_number, listing
from prefect_evo.tryout.night import describe_night, experiments_in_a_run
from prefect_evo.tryout.paid import advice_on_cost

_QUESTIONS = {"benchmark": "Which command prints the score? ", "goal": "Is the goal min or max? "}
_FIXES = {
    "benchmark": 'give both: pevo init --benchmark "COMMAND" --goal min (or max)',
    "goal": "add --goal min, or --goal max if a higher score is better.",
}
_SHOWN = ("benchmark", "metric", "goal", "gates", "probe", "setup", "link", "protect")


def init(arguments: Namespace) -> None:
    repo = find_repo(Path.cwd())
    repo.head()
    tables = benchmarked_studies(repo.root)
    values, folder = settings_from(arguments), subfolder_of(repo, Path.cwd())
    name = (arguments.study or _study_for(repo, values, tables)).lower()
    project, facts = project_in(repo, folder), dict[str, Any]()
    said = list[str]()
    if arguments.slow_command is not None:
        _require_new_command(arguments.slow_command, values, name in tables)
    target = target_in(repo, Path(arguments.from_profile)) if arguments.from_profile else None
    if name not in tables and "benchmark" not in values:
        values, said, facts = _with_proposal(arguments, repo, folder, values | {"name": name}, target)
        del values["name"]
    if target and "benchmark" not in values and name not in tables:
        discover_for(arguments, repo, values)
        return
    if said and "benchmark" not in values and not sys.stdin.isatty():
        fix = 'mend that, or give your own: pevo init --benchmark "COMMAND" --goal min (or max)'
        raise PevoError("\n".join(["No benchmark gave a score.", *said]), "\n".join([fix, *_hints(project)]))
    if name not in tables and values.get("metric", "").lower() in (WALL_TIME, *BUILT_IN):
        values.setdefault("goal", "min")
    for key in _QUESTIONS:
        if key not in values and key not in tables.get(name, {}):
            hints = _hints(project) if key == "benchmark" else []
            with contextlib.suppress(EOFError):
                values[key] = _ask(key, [*said, *hints])
    if name not in tables and values.get("benchmark", "").startswith("uv run") and Path("uv.lock").exists():
        values.setdefault("setup", "uv sync")  # Or each run of the benchmark would install the project.
    if folder:
        values = from_root(repo, folder, values, new=name not in tables)
    if name not in tables and (link := with_siblings(repo, values.get("link", ()))):
        values["link"] = link
    config = validated(StudyConfig, {**tables.get(name, {}), **values, "name": name}, "the options")
    if "timeout" in values:
        values["timeout"] = int(config.timeout) if config.timeout.is_integer() else config.timeout
    if target:
        facts["likeness"], line = likeness_of(repo, config, target)
        said.append(line)
    write_study(repo.root, name, values)
    lines = [*said, f"{'Updated' if name in tables else 'Wrote'} study {name!r} in {FILE_NAME}."]
    if (old := tables.get(name, {}).get("benchmark", config.benchmark)) != config.benchmark:
        lines.append(f"Its benchmark was `{old}`. To keep two side by side, give each a --study NAME.")
    if folder:
        root = f"the repository's root, {repo.root}"
        lines.append(f"Its commands and paths start from {root}: `{config.benchmark}`")
    if not config.gates:
        tests = [] if facts else [one.command for one in tests_of(project)]
        advice = "Add your tests with --gate" + (f", such as {_quoted(tests)}" if tests else "")
        lines.append(f"It has no gate, so nothing checks that a change is correct. {advice}.")
    hosts = [host.name for host in hosts_on_path()]
    if hosts and not (config.search.agent or config.llm.model):
        advice = f"To use one: pevo optimize --agent {hosts[0]}"
        lines.append(f"Coding agents found here: {listing(hosts, 7)}. {advice}")
    if not (facts or arguments.slow_command):
        lines += advice_on_cost(repo, config)
    if objection := goal_objection(config, config.metric):
        lines += [f"It will not run, since {objection}.", f"Next: {objection.fix}"]
    elif "benchmark" in values and not facts:  # The user's own command has not been tried.
        lines.append("Next: pevo check, and then pevo optimize")
    else:
        lines.append("Next: pevo optimize")
    chosen = config.model_dump(include={"benchmark", "goal", "gates", "setup"})
    data = {"study": name, "file": str(repo.root / FILE_NAME), "hosts": hosts, **chosen, **facts}
    emit(arguments, data, lines)


def _require_new_command(command: str, values: dict[str, Any], exists: bool) -> None:
    if not command.strip() or "benchmark" in values:
        fix = 'give it alone, as in pevo init --for "python app.py data.csv"'
        raise PevoError("--for takes a command, in place of --benchmark.", fix)
    if exists:
        raise PevoError(
            "--for makes a new study, and this one has a benchmark.", "name another with --study NAME."
        )


def _with_proposal(
    arguments: Namespace, repo: Repo, folder: str, given: dict[str, Any], target: Profile | None
) -> tuple[dict[str, Any], list[str], dict[str, Any]]:
    """The given values over those that passed their trial, lines that say so, and what the trial measured."""
    with open_proposer(repo, folder, given, target) as proposer:
        proposal = propose(proposer, arguments.slow_command)
    if not proposal:
        return given, [describe_failures(proposer).strip()] if proposer.failures else [], {}
    values = proposer.trial.with_given(proposal.values)
    unit = proposal.run.shape.unit if proposal.run.shape else ""
    said = [f"Found {proposal.tool}. In a trial it scored {format_number(proposal.run.score, unit)}."]
    for key in (key for key in _SHOWN if key in values and key not in given):
        said.append(f"  {key}: {values[key] if isinstance(values[key], str) else ', '.join(values[key])}")
    said += proposal.notes
    if failing := [name for suite in proposal.suites for name in suite.failing]:
        said.append(f"These tests fail already, so only new failures count: {listing(failing, 10)}")
    config = proposer.trial.config(proposal.values)
    said.append(describe_night(config, proposal))
    facts = {"score": proposal.run.score, "experiments": experiments_in_a_run(config, proposal)}
    if not ("agent" in given.get("search", {}) or "llm" in given) and (agent := found_agent(repo)):
        values["search"] = {"agent": agent, **given.get("search", {})}
        said.append(f"  search.agent: {agent}")
        said.append(outlook(validated(StudyConfig, {"goal": "min"} | values, "the options")))
    if not sys.stdin.isatty():
        return values, said, facts
    remark("\n".join(said))
    return (values, [], facts) if agrees("Use it?") else (given, [], {})


def _ask(key: str, hints: list[str]) -> str:
    if not sys.stdin.isatty():
        raise PevoError(f"--{key} is missing.", "\n".join([_FIXES[key], *hints]))
    for hint in hints:
        remark(hint)
    return input(_QUESTIONS[key])


def _hints(project: Project) -> list[str]:
    hints = [
        'No benchmark was recognised. To speed up any slow command: pevo init --for "COMMAND"',
        'Or have an agent write one: pevo discover "GOAL"',
    ]
    if benchmarks := [one.title for one in benchmarks_of(project)]:
        hints = [f"These look like benchmarks: {_quoted(benchmarks)}"]
    if tests := [one.command for one in tests_of(project)]:
        hints.append(f"These look like tests, for --gate: {_quoted(tests)}")
    return hints


def _quoted(commands: list[str]) -> str:
    return listing(f"`{command}`" for command in commands)


def _study_for(repo: Repo, values: dict[str, Any], tables: dict[str, dict[str, Any]]) -> str:
    """The study with this aim, or else a new one, so that a second objective never overwrites the first."""
    current = current_study(read_document(repo.root) or {})
    aim = [key for key in ("goal", "objective") if key in values]
    for name in sorted(tables, key=lambda name: name != current):
        if all(str(tables[name].get(key, "")).lower() == values[key].lower() for key in aim):
            return name
    with Study(repo, current) as study:
        rival = "objective" in values and tables.get(current, {}).get("objective")
        if not tables or not (study.latest_epoch() or rival):  # Nothing is stored yet: this is a correction.
            return current
    stem = "-".join(re.findall("[a-z0-9]+", values.get("objective", "").lower())[:4])[:50] or "study"
    names = itertools.chain([stem] if stem != "study" else [], (f"{stem}-{n}" for n in itertools.count(2)))
    return next(name for name in names if name not in tables)
