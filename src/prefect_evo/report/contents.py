"""What a report holds beyond the summary, as plain data."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from prefect_evo.report.front import trade_off_front
from prefect_evo.report.summary import public_view, summarize
from prefect_evo.study.records import Epoch, Experiment, Run, now
from prefect_evo.study.store import Study
from prefect_evo.text import one_line

_NOT_KEPT = ("rejected", "failed", "discarded", "pruned", "interrupted")


def contents(study: Study, *, holdout: bool = True) -> dict[str, Any]:
    """What `pevo report --json` shows. Without `holdout`, it has no figure that is held out."""
    epoch, path = study.epoch(), study.path_to(study.best())
    report = asdict(summarize(study)) | {
        "created_at": now(),
        "steps": [
            {**public_view(step), "gain": epoch.objective.gain(step.score or 0, parent.score or 0)}
            for parent, step in itertools.pairwise(path)
        ],
        "holdout": {"baseline": path[0].holdout, "score": path[-1].holdout},
        "holdout_unit": epoch.units("holdout")["unit"],
        "front": [public_view(one) for one in trade_off_front(study)],
        "failures": grouped_failures(study.outline(epoch.number)),
        "reproduce": commands_to_reproduce(study, epoch, path),
    }
    if not holdout:
        report |= {"holdout": {"baseline": None, "score": None}, "final_test": None}
    if not epoch.config["holdout"]:
        report["holdout"] = None
    return report


def grouped_failures(experiments: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Grouped by their reason, less its ids and figures. The commonest of each status comes first."""
    groups = defaultdict(list)
    for one in experiments:
        if one["status"] in _NOT_KEPT:
            reason = re.sub(r"exp-\d+|baseline(-\d+)?|(?<![\w-])-?\d[\d.e+-]*", "", one["reason"])
            groups[one["status"], reason].append(one)
    return [
        {
            "status": status.value,
            "reason": one_line(members[-1]["reason"], 300),
            "hypothesis": members[-1]["hypothesis"],
            "experiments": [one["id"] for one in members],
        }
        for (status, _), members in sorted(
            groups.items(), key=lambda at: (_NOT_KEPT.index(at[0][0]), -len(at[1]))
        )
    ]


def commands_to_reproduce(study: Study, epoch: Epoch, path: list[Experiment]) -> dict[str, str | None]:
    config = epoch.config
    target = config["target_file"] or next(iter(config["edit"]), ".")
    command = " && ".join(filter(None, [config["setup"], config["benchmark"]]))
    command = command.replace("{worktree}", ".").replace("{target}", shlex.quote(target))
    commands: dict[str, str | None] = {
        name: f"git worktree add -d ../{name} {one.sha[:12]} && (cd ../{name} && {command})"
        for name, one in (("baseline", path[0]), ("best", path[-1]))
    }
    run = study.last(Run, number=path[-1].run) or study.last_run()
    return commands | {"search": _optimize_command(study, run) if run else None}


def _optimize_command(study: Study, run: Run) -> str:
    words = ["pevo", "optimize", "--study", study.name]
    for key, given in {**run.settings["given"], "seed": run.settings["search"]["seed"]}.items():
        flag = key.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", str(value)]
    return shlex.join(words)
