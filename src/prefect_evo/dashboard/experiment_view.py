"""One experiment with all its evidence, or two side by side."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from prefect_evo.dashboard.epoch_view import name_cells, status_label
from prefect_evo.evaluation import purposes
from prefect_evo.outcome import Outcome, Status
from prefect_evo.report.changes import cases_section, curves_section, metrics_section
from prefect_evo.report.evidence import diff_section, holdout_line, logs_of, read_traces
from prefect_evo.report.findings import can_accept, review_of
from prefect_evo.report.format import cost, first_line
from prefect_evo.report.front import trade_off_front
from prefect_evo.report.pairs import pairs_section, verdict_pairs
from prefect_evo.report.profiles import profile_section
from prefect_evo.report.sections import Cell, Section, change_cells, number
from prefect_evo.report.summary import score_digits, score_format
from prefect_evo.study.records import Experiment, GateResult, Measurement, Merge, Note, Pruning, Run
from prefect_evo.study.store import Study, as_seen
from prefect_evo.text import count, format_number, tail

_LONGEST_LOG = 40_000
_VERDICTS = {
    Status.KEPT: "Kept",
    Status.HELD: "Held",
    Status.DISCARDED: "Not kept",
    Status.REJECTED: "Rejected",
    Status.FAILED: "Failed",
    Status.INTERRUPTED: "Cut short",
    Status.PRUNED: "Taken out",
}
_PURPOSES = {
    "screen": "first look",
    "confirm": "confirmation",
    "cost": "time and memory",
    "headline": "closing comparison",
    "same-seed": "the first seed again",
    purposes.TOGETHER: "sharing a core",
    purposes.OVERLAP: "beside a copy",
    purposes.CLOCK: "on the clock",
    purposes.HOLDOUT: "held-out check",
    purposes.FINAL_TEST: "final test",
    purposes.QUICK: "screen",
    purposes.RACE: "some of the tasks",
}


def experiment_view(study: Study, experiment: Experiment) -> dict[str, Any]:
    one = as_seen(experiment, study.is_running())
    run, merge = study.last(Run, number=one.run), study.last(Merge, experiment=one.id)
    tokens, dollars = study.spent(experiment=one.id)
    pruning, review = study.last(Pruning, experiment=one.id), review_of(study, one)
    can_ship = one.status is Status.KEPT or (one.score is not None and one in trade_off_front(study))
    return {
        **{key: getattr(one, key) for key in ("id", "parent", "hypothesis", "agent", "detail")},
        **asdict(replace(review, held=[offer for offer in review.held if offer.id == one.id])),
        "label": status_label(one.status, one.outcome),
        "verdict": _verdict(study, one, review.not_run),
        "score": score_format(study, study.epoch_of(one))(one.score),
        "epoch": one.epoch,
        "merged": merge and merge.win,
        "cost": cost({"tokens": tokens, "dollars": dollars}) if tokens else None,
        "url": run and run.settings.get("url"),
        "exhausted": bool(pruning and pruning.exhausted),
        "can_restore": bool(pruning),
        "can_prune": bool(one.parent) and one.status.is_win,
        "can_accept": can_accept(one) and one.epoch == study.epoch().number,
        "can_ship": bool(one.parent) and can_ship and one.status is not Status.HELD,
        "notes": [vars(note) for note in study.all(Note, experiment=one.id)],
        "tabs": {name: _as_data(sections) for name, sections in _tabs(study, one).items() if any(sections)},
    }


def comparison_view(study: Study, old: Experiment, new: Experiment) -> list[dict[str, Any]]:
    epoch, alive = study.epoch_of(new), study.is_running()
    rows = [[*name_cells(one), Cell(one.hypothesis)] for one in (as_seen(old, alive), as_seen(new, alive))]
    both = Section("", [], ["Experiment", "Status", "Hypothesis"], rows)
    diff = diff_section(study, "Diff", old, new)
    if old.epoch != new.epoch:
        both.lines.append("They are from different epochs, so their scores do not compare.")
        return _as_data([both, diff])
    cells = change_cells(
        old.score, new.score, epoch.unit, epoch.objective.goal, digits=score_digits(study, epoch)
    )
    return _as_data(
        [
            both,
            Section("Score", [], [old.id, new.id, "Change"], [cells]),
            metrics_section(epoch, old, new),
            cases_section(epoch, old, new),
            curves_section(study, old, new),
            profile_section(study, old, new),
            diff,
        ]
    )


def _as_data(sections: Iterable[Section | None]) -> list[dict[str, Any]]:
    return [asdict(one) for one in sections if one]


def _verdict(study: Study, one: Experiment, not_run: list[str]) -> list[str]:
    if one.status is Status.RUNNING:
        return ["It has no verdict yet."]
    word = "Not proven" if one.outcome is Outcome.INCONCLUSIVE else _VERDICTS[one.status]
    lines = [first_line(f"{word if one.parent else 'A baseline'}: {one.reason}", not_run) + "."]
    if one.holdout is not None:
        lines.append(f"{holdout_line(study, one)}.")
    return lines


def _tabs(study: Study, one: Experiment) -> dict[str, list[Section | None]]:
    """The sections of each tab. A tab without any is not shown."""
    epoch, parent = study.epoch_of(one), study.get(one.parent or one.id)
    pairs, paired = verdict_pairs(study, one), None
    if pairs and one.estimate:
        interval = one.estimate["low"], one.estimate["high"]
        paired = pairs_section(
            "The pairs behind its verdict", pairs, epoch, score_format(study, epoch), interval
        )
    traces = {
        task: json.dumps(trace, indent=2, ensure_ascii=False)
        for task, trace in read_traces(study, one).items()
    }
    return {
        "Diff": [diff_section(study, "", parent, one) if one.parent else None],
        "Measurements": [paired, metrics_section(epoch, parent, one), _runs(study, one)],
        "Cases": [cases_section(epoch, parent, one, pairs)],
        "Curves": [curves_section(study, parent, one)],
        "Profile": [profile_section(study, parent, one) if one.status.is_win else None],
        "Gates": [_gates(study, one)],
        "Logs": _folded(logs_of(study, one)),
        "Traces": _folded(traces),
    }


def _runs(study: Study, one: Experiment) -> Section | None:
    epoch = study.epoch_of(one)
    digits, rows = score_digits(study, epoch), []
    units = dict.fromkeys((purposes.FINAL_TEST, purposes.QUICK), "")
    units |= {purposes.HOLDOUT: epoch.units("holdout")["unit"], purposes.CLOCK: "s"}
    for run in study.all(Measurement, experiment=one.id):
        score = number(run.score, format_number(run.score, units.get(run.purpose, epoch.unit), digits))
        about = Cell(_PURPOSES.get(run.purpose, run.purpose)), Cell(run.subject, "experiment")
        seconds = number(run.seconds, format_number(run.seconds, "s", 3))
        rows.append([*about, Cell(run.error) if run.error else score, seconds])
    return Section("Every run", [], ["Run", "Of", "Score", "Took"], rows) if rows else None


def _gates(study: Study, one: Experiment) -> Section | None:
    rows = [
        [
            Cell(gate.name),
            Cell(gate.command, "code"),
            number(gate.attempt, str(gate.attempt)),
            Cell(gate.problem or (f"{count(gate.tests, 'test')} passed" if gate.tests else "passed")),
        ]
        for gate in study.all(GateResult, experiment=one.id)
    ]
    return Section("", [], ["Gate", "Command", "Attempt", "Result"], rows) if rows else None


def _folded(texts: Mapping[str, str]) -> list[Section | None]:
    return [
        Section(name, code=tail(text, _LONGEST_LOG) or "(empty)", is_folded=len(texts) > 1)
        for name, text in texts.items()
    ]
