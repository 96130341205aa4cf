"""Whether the new code does what the old did, on recorded calls and on mutations of them."""

from collections.abc import Iterator
from dataclasses import replace

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.findings import BEHAVIOUR, Finding, State
from prefect_evo.replay.examples import call_of, contrasted, example
from prefect_evo.replay.hunt import Hunt, Hunted, Shown
from prefect_evo.replay.programs import renumbered
from prefect_evo.replay.recording import (
    examples_of,
    keep_example,
    merged,
    missed_in,
    record_command,
    recordings_of,
)
from prefect_evo.replay.versions import Versions, versions_for, versions_of
from prefect_evo.text import count

_SECONDS, _SECONDS_FOR_SEEDS = 16, 5


def check(context: StageContext) -> Iterator[Finding]:
    if not context.baseline.should_keep_behaviour(context.config) or len(context.request.commits) < 2:
        return
    every, found = versions_of(context), list[Finding]()
    calls, why = 0, "no call into the changed code could be recorded"
    for versions in every:
        if not versions.has_loaded_changes:
            continue
        hunt = Hunt(versions, min(_SECONDS, context.config.timeout) / len(every))
        if _is_scored_by_results(context) and hunt.differs_on_the_benchmark():
            why = "its score is computed from what the code returns"
            continue
        hunted = hunt.run(
            [program for language, program in examples_of(context) if language == versions.language]
        )
        if hunted.reached or hunted.shown or versions.recording.benchmark or versions.language == "command":
            calls += hunted.calls
        found += _findings(versions, hunted)
    yield from found
    missed = missed_in(recordings_of(context))
    if calls and all(one.state is not State.FAILED for one in found):
        said = f"no {'other ' if found else ''}difference in {count(calls, 'call')}, recorded or mutated"
        yield context.finding(BEHAVIOUR, State.PASSED, f"{said}; {missed}" if missed else said)
    elif not calls:
        is_probed = bool(context.evaluation.probed_lines)
        said = (
            f"{'no replay' if is_probed else 'nothing but the gates'} compared its behaviour, because {why}"
        )
        finding = context.finding(BEHAVIOUR, State.NOT_RUN, f"{said} ({missed})" if missed else said)
        yield replace(finding, unset=is_probed)


def check_seeds(context: StageContext) -> Iterator[Finding]:
    """The same for the calls that the request's probes make."""
    for probe in (one for one in context.request.probes if not one.is_workload):
        for recording in merged(record_command(context, context.parent, probe.command, probe.variables(0))):
            versions = versions_for(context, recording)
            if recording.steps and recording.language != "command" and versions.has_loaded_changes:
                hunted = Hunt(versions, _SECONDS_FOR_SEEDS).run([])
                yield from _findings(versions, replace(hunted, trivial=None))


def _is_scored_by_results(context: StageContext) -> bool:
    """As the size of an output is, or the cycles of a program that the code writes."""
    model = context.baseline
    return not (model.is_built_in or model.noisy or model.kind == "memory")


def _findings(versions: Versions, hunted: Hunted) -> Iterator[Finding]:
    context = versions.context
    for shown in hunted.shown:
        keep_example(context, versions.recording.language, shown.program)
        finding = context.finding(BEHAVIOUR, State.FAILED, _said(versions, shown))
        yield replace(finding, example=example(versions.recording, shown.program, shown.difference))
    if hunted.trivial and not hunted.shown:
        why = (
            "in the wording of an error"
            if hunted.trivial.difference.kind == "wording"
            else "where no caller is seen to look"
        )
        finding = context.finding(
            BEHAVIOUR, State.NOTE, f"it differs {why}: {_what(versions, hunted.trivial)}"
        )
        yield replace(finding, example=example(versions.recording, *hunted.trivial[:2]))


def _said(versions: Versions, shown: Shown) -> str:
    return f"it behaves differently from {versions.context.parent_revision.id}: {_what(versions, shown)}"


def _what(versions: Versions, shown: Shown) -> str:
    difference = shown.difference
    step = renumbered(shown.program)[difference.position]
    call, (old, new) = f"`{call_of(versions.recording, step)}`", contrasted(difference, 80)
    if difference.kind == "end":
        return f"{call} {new}"
    if difference.kind in ("error", "wording"):
        return f"{call} {new}, where the old code {old}"
    if difference.kind == "sharing":
        return f"after {call}, `{difference.expression}` is {new}, where it was {old}"
    if difference.expression in (f"r{difference.position}", "stdout"):
        return f"{call} gives `{new}`, where it gave `{old}`"
    return f"after {call}, `{difference.expression}` is `{new}`, where it was `{old}`"
