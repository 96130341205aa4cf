"""The decision that a report and the dashboard open on: the gain, behaviour, the risks and the cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from prefect_evo.evaluation.probe import NOT_PROBED
from prefect_evo.report.format import dollars, experiment_counts, gain_of, probe_line, spending
from prefect_evo.report.sections import Tone
from prefect_evo.report.task_changes import task_changes
from prefect_evo.study.records import Experiment, GateResult
from prefect_evo.study.store import Study
from prefect_evo.text import count, listing


@dataclass(frozen=True)
class Finding:
    """The answer to one question: a word or a figure, and what it rests on."""

    title: str
    value: str
    detail: str
    tone: Tone = ""


@dataclass(frozen=True)
class Decision:
    verdict: str
    findings: list[Finding]
    risks: list[str]
    win: str | None
    """The experiment that would ship."""


def decision_on(study: Study, summary: dict[str, Any]) -> Decision:
    """`summary` is the study's overview. It must have a baseline."""
    path, gain = study.path_to(study.best()), gain_of(summary)
    best, risks = path[-1], _risks(study, summary, path)
    if not gain:
        tried = f"no change has proved better. Experiments: {experiment_counts(summary)}"
        findings = [Finding("Gain", "None yet", tried), _cost(summary)]
        return Decision("There is nothing to ship yet.", findings, risks, None)
    if gain.is_confirmed:
        verdict = f"{best.id} is better than the baseline, by {gain.amount}."
    else:
        verdict = f"{best.id} is the best so far, but its gain is not confirmed."
    findings = [
        Finding("Gain", gain.amount, gain.evidence, "good" if gain.is_confirmed else "warning"),
        _behaviour(study, summary, path[1:]),
        _risk_count(risks, has_holdout=bool(study.epoch().config["holdout"])),
        _cost(summary),
    ]
    return Decision(verdict, findings, risks, best.id)


def _behaviour(study: Study, summary: dict[str, Any], steps: Sequence[Experiment]) -> Finding:
    """Which checks the steps of the change have passed, by what their runs left behind."""

    def have_log(name: str) -> list[Experiment]:
        return [
            one for one in steps if (study.evidence_dir(one.id, one.attempt) / name.format(one.id)).exists()
        ]

    def share(some: Sequence[Experiment]) -> str:
        return "every step" if len(some) == len(steps) else f"{len(some)} of {count(len(steps), 'step')}"

    results = study.all(GateResult, experiment=steps[-1].id, attempt=steps[-1].attempt)
    gates = {gate.name: gate.tests or 0 for gate in results if not gate.problem}
    probed = [one for one in have_log("probe.{}.log") if NOT_PROBED not in one.caveats]
    read = [
        one for one in have_log("verifier.log") if not any("the verifier" in said for said in one.caveats)
    ]
    tests = f", with {count(sum(gates.values()), 'test')}" if any(gates.values()) else ""
    said = [f"{count(len(gates), 'gate')} passed{tests}." if gates else "no gate ran."]
    said.append(
        f"The probe printed the same before and after {share(probed)}."
        if probed
        else "No probe compared the old and the new code on other inputs."
    )
    if probed and (probe := summary["probe"]) and probe["planted"]:
        said.append(probe_line(probe))
    if read:
        said.append(f"A model read the diff of {share(read)}.")
    if len(probed) == len(steps):
        return Finding("Behaviour", "Checked", " ".join(said), "good")
    if probed or gates:
        return Finding("Behaviour", "Partly checked" if probed else "Gates only", " ".join(said), "warning")
    return Finding("Behaviour", "Not checked", " ".join(said), "bad")


def _risks(study: Study, summary: dict[str, Any], path: Sequence[Experiment]) -> list[str]:
    risks = list(summary["caveats"])
    if broken := task_changes(study.epoch(), path[-1], path[0])[1]:
        risks.append(f"It does worse than the baseline on {count(len(broken), 'task')}: {listing(broken)}.")
    test = (summary["final_test"] or {}).get("comparison")
    if test and (test["gain"] if test["low"] is None else test["low"]) <= 0:
        risks.append("The final test does not confirm a gain.")
    return risks


def _risk_count(risks: Sequence[str], *, has_holdout: bool) -> Finding:
    holdout = "Every step passed the held-out check." if has_holdout else "There is no held-out check."
    if risks:
        return Finding("Risks", f"{len(risks)} to read", f"listed below. {holdout}", "warning")
    return Finding("Risks", "None found", f"no check left a caveat. {holdout}")


def _cost(summary: dict[str, Any]) -> Finding:
    spent = summary["spent"]
    if not (said := spending(summary)):
        return Finding("Cost", "Not recorded", "no agent or benchmark has reported one.")
    return Finding("Cost", "Price unknown" if spent["dollars"] is None else dollars(spent["dollars"]), said)
