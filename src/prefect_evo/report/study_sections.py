"""The sections of a study's report, which the dashboard's first view shows too."""

import itertools
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from prefect_evo.outcome import Outcome
from prefect_evo.report.branches import shipped_branches
from prefect_evo.report.changes import cases_section, closing_pairs, curves_section, pairs_section
from prefect_evo.report.chart import scores_section
from prefect_evo.report.decision import Decision, decision_on
from prefect_evo.report.evidence import holdout_line
from prefect_evo.report.format import command, from_to, own_cost, status_word
from prefect_evo.report.front_sections import sizes_section, trade_offs_section
from prefect_evo.report.profiles import profile_section
from prefect_evo.report.ready import change_sections
from prefect_evo.report.sections import Cell, Section, cost_cells, number
from prefect_evo.report.status import run_lines, score_lines, study_lines, title_line, waiting_lines
from prefect_evo.report.summary import Summary, overview
from prefect_evo.report.time_spent import time_section
from prefect_evo.study.records import Epoch, Experiment, Run
from prefect_evo.study.store import Study
from prefect_evo.text import count, format_number, one_line, percent, plain

_MOST_ROWS = 50
_Outline = Sequence[dict[str, Any]]
_NOT_KEPT = ("rejected", "failed", "discarded", "pruned", "interrupted")


@dataclass(frozen=True)
class Report:
    title: str
    decision: Decision
    changes: list[Section]
    """The diffs of what is ready. They come before the held wins, and the other sections after."""
    sections: list[Section]


def report_on(study: Study, *, holdout: bool = True) -> Report:
    """The choices, then the evidence, then what else was tried. Empty sections are left out."""
    epoch, path, summary = study.epoch(), study.path_to(study.best()), overview(study)
    if not holdout:
        summary = replace(summary, final_test=None)
    baseline, best, outline = path[0], path[-1], study.outline(epoch.number)
    paired = cases = None
    if best.parent:
        pairs = closing_pairs(study, best) if summary.noise and summary.noise["noisy"] else []
        if pairs and (found := summary.headline):
            start = abs(found.baseline_score)
            interval = [end / start for end in (found.low, found.high) if start and end is not None]
            paired = pairs_section(study, "The pairs behind the gain", pairs, interval)
        cases = cases_section(epoch, baseline, best, pairs)
    about = [*score_lines(summary), *study_lines(summary), *waiting_lines(summary), *run_lines(summary)]
    sections = [
        sizes_section(study),
        scores_section(study, epoch, outline),
        _steps(summary, path, epoch) if best.parent else None,
        paired,
        cases,
        profile_section(study, baseline, best),
        curves_section(study, baseline, best),
        trade_offs_section(study),
        Section("The held-out check", _held_out(study, path, outline, shown=holdout)),
        _inconclusive(outline),
        _failures([row for row in outline if row["outcome"] != Outcome.INCONCLUSIVE]),
        _costs(study, outline),
        time_section(summary.time),
        Section("The study", about),
        _reproduce(commands_to_reproduce(study, path)),
    ]
    branches = shipped_branches(study)
    decision, changes = decision_on(study, summary, branches), change_sections(study, best, branches)
    return Report(title_line(summary), decision, changes, [one for one in sections if one])


def _steps(summary: Summary, path: Sequence[Experiment], epoch: Epoch) -> Section:
    """Each gain is the difference of two scores as they are written."""
    rows, shown = [], summary.shown
    for parent, step in itertools.pairwise(path):
        after, before = (float(format_number(one.score, "", summary.digits)) for one in (step, parent))
        gain = epoch.objective.gain(after, before)
        figures = number(step.score, shown(step.score)), number(gain, format_number(gain, epoch.unit))
        rows.append([Cell(step.id, "experiment"), *figures, Cell(step.hypothesis)])
    lines = [f"The baseline scored {shown(path[0].score)}."]
    if summary.noise and summary.noise["noisy"] and summary.headline:
        lines += ["These are the search's own scores. The gain above is from fresh runs, so it can differ."]
    return Section("What each step gave", lines, ["Step", "Score", "Gain", "Hypothesis"], rows)


def _held_out(study: Study, path: list[Experiment], outline: _Outline, *, shown: bool) -> list[str]:
    """The figures, and the latest experiments of `outline` that lost on it."""
    epoch, before, after = study.epoch(), path[0].holdout, path[-1].holdout
    if not epoch.config["holdout"]:
        return ["There is none, so the gain may hold only for the benchmark's own inputs."]
    if not shown or before is None or after is None:
        return ["Every kept step passed it. Its figures are not shown inside a workspace."]
    change = from_to(before, after, epoch.units("holdout")["unit"])
    vetoed = [study.get(row["id"]) for row in outline if row["outcome"] == Outcome.HOLDOUT_FAILED][-5:]
    return [
        f"F{change[1:]}. No agent saw it, but wins were chosen on it, so this may be too good.",
        *(f"{one.id} lost on it. {holdout_line(study, one)}." for one in vetoed if one.holdout is not None),
    ]


def _inconclusive(outline: _Outline) -> Section | None:
    if not (unproven := [row for row in outline if row["outcome"] == Outcome.INCONCLUSIVE]):
        return None
    unproven.sort(key=lambda row: -(row["gain"] or 0))
    rows = []
    for row in unproven[:_MOST_ROWS]:
        gain, low, high = ("-" if row[key] is None else percent(row[key]) for key in ("gain", "low", "high"))
        interval = number(row["low"], "-" if None in (row["low"], row["high"]) else f"{low} to {high}")
        figures = number(row["gain"], gain), interval, number(row["pairs"], format_number(row["pairs"]))
        rows.append([Cell(row["id"], "experiment"), *figures, Cell(row["hypothesis"])])
    lines = [
        f"The measurements could not tell whether {count(len(unproven), 'experiment')} helped. "
        "That is not the same as no better: a longer measure_time may settle it."
    ]
    if len(unproven) > _MOST_ROWS:
        lines.append(f"These are the {_MOST_ROWS} with the largest estimate.")
    headings = ["Experiment", "Estimated gain", "95% interval", "Pairs", "Hypothesis"]
    return Section("Inconclusive experiments", lines, headings, rows)


def _failures(outline: _Outline) -> Section | None:
    if not (failures := grouped_failures(outline)):
        return None
    rows = []
    for one in failures[:_MOST_ROWS]:
        size = len(one["experiments"])
        latest = Cell(one["experiments"][-1], "experiment"), Cell(one["reason"]), Cell(one["hypothesis"])
        rows.append([Cell(one["status"], "status"), number(size, str(size)), *latest])
    more = [f"These are {_MOST_ROWS} of {len(failures)} reasons."] if len(failures) > _MOST_ROWS else []
    return Section("What did not work", more, ["Status", "Count", "Latest", "Reason", "Hypothesis"], rows)


def _costs(study: Study, outline: _Outline) -> Section | None:
    """None unless some experiment is known to have cost something."""
    costs = study.costs()
    paid = [(row, costs[row["id"]]) for row in outline if own_cost(costs[row["id"]])]
    if not any(spent["tokens"] or spent["dollars"] for _, spent in paid):
        return None
    paid.sort(key=lambda one: (one[1]["dollars"] or 0, one[1]["tokens"] or 0), reverse=True)
    rows = []
    for row, spent in paid[:_MOST_ROWS]:
        names = Cell(row["id"], "experiment"), Cell(status_word(row["status"], row["outcome"]), "status")
        rows.append([*names, *cost_cells(spent["tokens"], spent["dollars"]), Cell(row["hypothesis"])])
    more = [f"These are the {_MOST_ROWS} dearest of {len(paid)}."] if len(paid) > _MOST_ROWS else []
    headings = ["Experiment", "Status", "Tokens", "Dollars", "Hypothesis"]
    return Section("What each experiment cost", more, headings, rows, is_folded=True)


def _reproduce(commands: dict[str, str | None]) -> Section:
    titles = {"baseline": "The baseline's score", "best": "The best score", "search": "The search"}
    code = "\n".join(f"# {titles[name]}\n{line}" for name, line in commands.items() if line)
    return Section("To reproduce it", code=plain(code))


def grouped_failures(experiments: _Outline) -> list[dict[str, Any]]:
    """Grouped by their reason, less its ids and figures. The commonest of each status comes first."""
    groups = defaultdict(list)
    for one in experiments:
        if one["status"] in _NOT_KEPT:
            reason = re.sub(r"exp-\d+|baseline(-\d+)?|(?<![\w-])-?\d[\d.e+-]*", "", one["reason"])
            groups[one["status"], reason].append(one)
    ranked = sorted(groups.values(), key=lambda group: (_NOT_KEPT.index(group[0]["status"]), -len(group)))
    return [
        {
            "status": group[-1]["status"].value,
            "reason": one_line(group[-1]["reason"], 300),
            "hypothesis": group[-1]["hypothesis"],
            "experiments": [one["id"] for one in group],
        }
        for group in ranked
    ]


def commands_to_reproduce(study: Study, path: list[Experiment]) -> dict[str, str | None]:
    config = study.epoch().config
    target = config["target_file"] or next(iter(config["edit"]), ".")
    script = " && ".join(filter(None, [config["setup"], config["benchmark"]]))
    script = script.replace("{worktree}", ".").replace("{target}", shlex.quote(target))
    commands: dict[str, str | None] = {
        name: f"git worktree add -d ../{name} {one.sha[:12]} && (cd ../{name} && {script})"
        for name, one in (("baseline", path[0]), ("best", path[-1]))
    }
    run = study.last(Run, number=path[-1].run) or study.last_run()
    return commands | {"search": _optimize_command(study, run) if run else None}


def _optimize_command(study: Study, run: Run) -> str:
    words = []
    for key, given in {**run.settings["given"], "seed": run.settings["search"]["seed"]}.items():
        flag = key.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [f"--{flag}", str(value)]
    return command(study.name, "optimize", *words)
