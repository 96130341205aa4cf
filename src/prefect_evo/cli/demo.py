"""`pevo demo`: the real loop on the project in `prefect_evo/demo`, in two studies."""

import math
import shlex
import sys
import tempfile
from argparse import Namespace
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

from prefect_evo.cli.common import emit, remark
from prefect_evo.cli.flows import with_prefect
from prefect_evo.evaluation.purposes import TOGETHER
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import workspaces_dir
from prefect_evo.report.format import command, status_word
from prefect_evo.report.status import describe
from prefect_evo.report.summary import ExperimentView
from prefect_evo.study.records import Measurement
from prefect_evo.study.store import Study
from prefect_evo.workspace.files import remove

_PYTHON = f"{shlex.quote(sys.executable)} -S"
_STUDIES: dict[str, dict[str, Any]] = {
    "default": {
        "objective": "Make the archive smaller, without losing a byte",
        "benchmark": f"{_PYTHON} bench.py",
        "goal": "min",
        "gates": [f"{_PYTHON} test_archive.py"],
        "holdout": f"{_PYTHON} bench.py --other-stations",
        "edit": ["archive.py"],
        "search": {"experiments": 12, "stall": 0, "seed": 1, "profiling": False},
    },
    "speed": {
        "objective": "Sum up readings faster, with the same results",
        "benchmark": f"{_PYTHON} bench_summary.py",
        "goal": "min",
        "metric": "time",
        "gates": [f"{_PYTHON} test_summary.py"],
        "probe": f"{_PYTHON} probe_summary.py",
        "edit": ["summary.py"],
        "min_gain": "2%",
        "measure_time": "15s",
        "search": {"agent": f"command:{_PYTHON} prepared_edits.py", "experiments": 4, "parallel": 1},
    },
}


def demo(arguments: Namespace) -> None:
    root = Path(tempfile.mkdtemp(prefix="pevo-demo-"))
    remark(f"The demo is a small project that stores sensor readings, in {root}.")
    from prefect_evo.cli.optimize import run_study  # On a fresh install this takes seconds to load.

    repo = _project_in(root)
    try:
        with with_prefect():
            remark("\n1. A search. The tuner tries xz's settings, to make an archive smaller.")
            tuned = run_study(repo, "default", {})
            remark("\n2. Four prepared edits, not an agent's, each judged on a noisy timing as any edit is.")
            judged = run_study(repo, "speed", {})
    finally:
        remove(workspaces_dir(repo, "default").parent)
    data = asdict(tuned)
    patch = repo.diff(data["baseline"]["commit"], data["best"]["commit"], "--unified=1").decode()
    lines = [
        *("", *describe(tuned), "", patch.rstrip(), "", *describe(judged), ""),
        *map(_verdict, judged.experiments),
        *_luck(repo, judged.experiments[0].id),
        *("", f"Next: cd {shlex.quote(str(root))} && {command('speed', 'dashboard')}"),
    ]
    emit(arguments, {**data, "repo": str(root), "diff": patch, "prepared": asdict(judged)}, lines)


def _verdict(one: ExperimentView) -> str:
    return f"{one.hypothesis}\n  {status_word(one.status, one.outcome)}: {one.reason}"


def _luck(repo: Repo, lucky: str) -> list[str]:
    """What single runs would have made of the edit that changes nothing, if they would have kept it."""
    with Study(repo, "speed") as study:
        runs = [run for run in study.all(Measurement) if run.purpose != TOGETHER]
        best = min((run.score for run in runs if run.score and run.subject == lucky), default=math.inf)
        worst = max(run.score for run in runs if run.score and run.subject == study.epoch().baseline)
    line = (
        f"The lucky edit's fastest run took {best:.1f} ms, and the baseline's slowest {worst:.1f} ms. "
        f"Judged by those two runs, it would have gained {1 - best / worst:.0%}."
    )
    return ["", line] if best < worst else []


def _project_in(root: Path) -> Repo:
    from prefect_evo.config.write import write_study
    from prefect_evo.workspace.isolation import can_isolate

    for source in (files("prefect_evo") / "demo").iterdir():
        if source.name.endswith(".py"):
            (root / source.name).write_bytes(source.read_bytes())
    for name, settings in _STUDIES.items():
        if not can_isolate():  # The edits are ours.
            settings = {**settings, "confine": False}
        write_study(root, name, settings, make_current=False)
    return Repo.started(root.resolve(), "Store sensor readings")
