"""What an experiment left in git and on the disk."""

import json
from typing import Any

from prefect_evo.errors import PevoError
from prefect_evo.evaluation.purposes import HIDDEN
from prefect_evo.hooks.secrets import mask
from prefect_evo.report.sections import Section
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import plain

_LONGEST_DIFF = 200_000


def patch_between(study: Study, old: Experiment, new: Experiment, *options: str) -> bytes:
    if not (old.commit and new.commit):
        missing = old if new.commit else new
        raise PevoError(f"{missing.id} has no edit: its agent did not finish.", "pevo tree lists the others.")
    return study.repo.diff(old.commit, new.commit, *options)


def logs_of(study: Study, experiment: Experiment, *, holdout: bool = False) -> dict[str, str]:
    """The texts of an experiment's logs by name, oldest first."""
    folder = study.folder / experiment.id
    paths = [
        *folder.glob("attempt-*/*.log"),
        *(log for name in HIDDEN if holdout for log in folder.glob(f"*/{name}/*.log")),
    ]
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8", errors="replace")
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns)
    }


def read_traces(study: Study, experiment: Experiment) -> dict[str, dict[str, Any]]:
    """The traces of its latest attempt that has any."""
    for attempt in range(experiment.attempt, 0, -1):
        if (path := study.evidence_dir(experiment.id, attempt) / "traces.json").exists():
            try:
                return dict(json.loads(path.read_bytes()))
            except ValueError:  # Cut short by a crash.
                continue
    return {}


def diff_section(study: Study, title: str, old: Experiment, new: Experiment, *lines: str) -> Section:
    if not (old.commit and new.commit):
        return Section(title, ["There is no edit to show."])
    text = mask(plain(patch_between(study, old, new).decode(errors="replace")))
    if len(text) > _LONGEST_DIFF:
        text = text[:_LONGEST_DIFF].rpartition("\n")[0]
        lines = (*lines, "It is cut short here. pevo diff shows all of it.")
    return Section(title, [*lines] if text else ["No file differs."], diff=text)
