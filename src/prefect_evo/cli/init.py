"""`pevo init`."""

import contextlib
import itertools
import re
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from prefect_evo.cli.common import agrees, emit, remark
from prefect_evo.cli.setting_flags import settings_from
from prefect_evo.config.document import FILE_NAME, benchmarked_studies, current_study, read_document
from prefect_evo.config.load import validated
from prefect_evo.config.schema import StudyConfig
from prefect_evo.config.suggest import Suggestions, suggest_for
from prefect_evo.config.write import write_study
from prefect_evo.discovery.subfolder import from_root, subfolder_of
from prefect_evo.errors import PevoError
from prefect_evo.hosts import hosts_on_path
from prefect_evo.objective import BUILT_IN, WALL_TIME
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import find_repo
from prefect_evo.search.outlook import outlook
from prefect_evo.study.store import Study
from prefect_evo.text import listing

_QUESTIONS = {"benchmark": "Which command prints the score? ", "goal": "Is the goal min or max? "}


def init(arguments: Namespace) -> None:
    repo = find_repo(Path.cwd())
    repo.head()
    tables = benchmarked_studies(repo.root)
    values, folder = settings_from(arguments), subfolder_of(repo, Path.cwd())
    name = (arguments.study or _study_for(repo, values, tables)).lower()
    found, said = suggest_for(repo, folder), list[str]()
    if name not in tables and "benchmark" not in values:
        values, said = _with_proposal(repo, found, values)
    if name not in tables and values.get("metric", "").lower() in (WALL_TIME, *BUILT_IN):
        values.setdefault("goal", "min")
    for key in _QUESTIONS:
        if key not in values and key not in tables.get(name, {}):
            with contextlib.suppress(EOFError):
                values[key] = _ask(key, _hints(found) if key == "benchmark" else [])
    if name not in tables and values.get("benchmark", "").startswith("uv run") and Path("uv.lock").exists():
        values.setdefault("setup", "uv sync")  # Or each run of the benchmark would install the project.
    if folder:
        values = from_root(repo, folder, values, new=name not in tables)
    config = validated(StudyConfig, {**tables.get(name, {}), **values, "name": name}, "the options")
    if "timeout" in values:
        values["timeout"] = int(config.timeout) if config.timeout.is_integer() else config.timeout
    write_study(repo.root, name, values)
    lines = [*said, f"{'Updated' if name in tables else 'Wrote'} study {name!r} in {FILE_NAME}."]
    if (old := tables.get(name, {}).get("benchmark", config.benchmark)) != config.benchmark:
        lines.append(f"Its benchmark was `{old}`. To keep two side by side, give each a --study NAME.")
    if folder:
        root = f"the repository's root, {repo.root}"
        lines.append(f"Its commands and paths start from {root}: `{config.benchmark}`")
    if not config.gates:
        advice = "Add your tests with --gate" + (f", such as {_quoted(found.tests)}" if found.tests else "")
        lines.append(f"It has no gate, so nothing checks that a change is correct. {advice}.")
    hosts = [host.name for host in hosts_on_path()]
    if hosts and not (config.search.agent or config.llm.model):
        advice = f"To use one: pevo optimize --agent {hosts[0]}"
        lines.append(f"Coding agents found here: {listing(hosts, 7)}. {advice}")
    lines.append("Next: pevo optimize")
    chosen = config.model_dump(include={"benchmark", "goal", "gates", "setup"})
    emit(arguments, {"study": name, "file": str(repo.root / FILE_NAME), "hosts": hosts, **chosen}, lines)


def proposed_settings(repo: Repo, found: Suggestions, *, gates: bool = True) -> dict[str, Any]:
    """The settings for the first benchmark tool that was found, if any."""
    if not (best := found.tool):
        return {}
    python = "python " if shutil.which("python") else "python3 "
    alike = sorted(found.tests, key=lambda test: test[:2] != best.command[:2])
    benchmark, *tests = (re.sub("^python ", python, command) for command in (best.command, *alike[:1]))
    link = [path for path in best.link if Path(path).exists() or (repo.root / path).exists()]
    setup = best.setup or ("npm install" if best.link and not link else None)
    proposed = {
        "benchmark": benchmark,
        "goal": best.goal,
        "gates": tests if gates else None,
        "setup": setup,
        "link": link,
        "protect": best.protect,
    }
    return {key: value for key, value in proposed.items() if value}


def found_agent(repo: Repo) -> str | None:
    """The first host that is installed, unless constants are marked for the tuner."""
    hosts = hosts_on_path()
    if not hosts or repo.git("grep", "-lF", "pevo-tune:", "HEAD", check=False):
        return None
    return hosts[0].name


def _with_proposal(repo: Repo, found: Suggestions, given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The given values over those for the first benchmark tool that was found, and lines that say so."""
    if not (best := found.tool):
        return given, []
    proposed = proposed_settings(repo, found)
    values = proposed | given
    said = [f"Found {best.tool}. It runs with few repeats of its own, since pevo repeats it."]
    for key, value in proposed.items():
        if key not in given:
            said.append(f"  {key}: {value if isinstance(value, str) else listing(value)}")
    if not ("agent" in given.get("search", {}) or "llm" in given) and (agent := found_agent(repo)):
        values["search"] = {"agent": agent, **given.get("search", {})}
        said.append(f"  search.agent: {agent}")
        said.append(outlook(validated(StudyConfig, values, "the options")))
    if others := [one.command for one in found.benchmarks if one is not best]:
        said.append(f"These look like benchmarks too, for --benchmark: {_quoted(others)}")
    if not sys.stdin.isatty():
        return values, said
    remark("\n".join(said))
    return (values if agrees("Use it?") else given), []


def _ask(key: str, hints: list[str]) -> str:
    if not sys.stdin.isatty():
        fix = 'give both: pevo init --benchmark "COMMAND" --goal min'
        raise PevoError(f"--{key} is missing.", "\n".join([fix, *hints]))
    for hint in hints:
        remark(hint)
    return input(_QUESTIONS[key])


def _hints(found: Suggestions) -> list[str]:
    hints = ['No benchmark was recognised. An agent can write one: pevo discover "GOAL"']
    if found.benchmarks:
        hints = [f"These look like benchmarks: {_quoted([one.command for one in found.benchmarks])}"]
    if found.tests:
        hints.append(f"These look like tests, for --gate: {_quoted(found.tests)}")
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
