"""The player, which loads the editable code and does one job with it."""

from __future__ import annotations

import json
import resource
import sys
import threading
import traceback
from importlib import import_module
from time import perf_counter, process_time
from typing import Any

from .project import ROOT, WORKTREE, Project

_TASKS = {"survey": "survey", "run": "running", "time": "timing"}


def main(job_file: str, answer_file: str) -> None:
    with open(job_file) as file:
        job = json.load(file)
    project = Project(job["files"])
    # The task's module takes its clocks before the project's code can replace them.
    task = getattr(import_module(f"{__package__}.{_TASKS[job['task']]}"), job["task"])
    if job.get("other"):
        import_module(f"{__package__}.marks").mark_changes(project, job["other"])
    sys.path[:0] = [path.replace(WORKTREE, ROOT) for path in job["paths"]]
    load = _load(job["modules"])
    _load(job["lazy"])
    answer = load if "problem" in load else {**task(job, project), "load": load}
    with open(answer_file, "w") as file:
        file.write(json.dumps(answer, separators=(",", ":")))


def _load(modules: list[str]) -> dict[str, Any]:
    """An edit may remove a module. The calls that need it then fail, and the survey lacks its names."""
    before, wall, cpu, problems = _resident_bytes(), perf_counter(), process_time(), []
    for name in modules:
        try:
            import_module(name)
        except (Exception, SystemExit):  # noqa: BLE001 - importing runs the module's own code.
            problems.append(traceback.format_exc(limit=-1))
    if problems and len(problems) == len(modules):
        return {"problem": problems[0].replace(ROOT, WORKTREE)}
    load = {"wall": perf_counter() - wall, "cpu": process_time() - cpu, "bytes": _resident_bytes() - before}
    return {**load, "threads": threading.active_count() - 1}


def _resident_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("/proc/self/statm") as file:  # The peak would be that of reading the job.
        return int(file.read().split()[1]) * resource.getpagesize()
