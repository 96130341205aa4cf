"""Whether the new code does what the old did, on recorded calls and on mutations of them."""

from collections.abc import Iterator
from dataclasses import replace

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.findings import BEHAVIOUR, Finding, State, having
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

_SECONDS, _SECONDS_FOR_SEEDS = 20, 5


def check(context: StageContext) -> Iterator[Finding]:
    if not context.compares_behaviour:
        return
    changed = [versions for versions in versions_of(context) if versions.has_loaded_changes]
    calls, found, why = 0, list[Finding](), "no call into the changed code could be recorded"
    for versions in changed:
        hunt = Hunt(versions, min(_SECONDS, context.config.timeout) / len(changed))
        if _is_scored_by_results(context) and hunt.differs_on_the_benchmark():
            why = "its score is computed from what the code returns"
            continue
        hunted = hunt.run(examples_of(context, versions.recording.language))
        # The benchmark's calls reach the change, even one of a constant, and a program's lines have no marks.
        if hunted.reached or hunted.shown or versions.recording.benchmark or versions.language == "command":
            calls += hunted.calls
        found += _findings(versions, hunted)
    yield from found
    missed = missed_in(recordings_of(context))
    if not calls:
        yield _not_run(context, f"{why} ({missed})" if missed else why)
    elif not having(State.FAILED, found):
        said = f"no {'other ' if found else ''}difference in {count(calls, 'call')}, recorded or mutated"
        yield context.finding(BEHAVIOUR, State.PASSED, f"{said}; {missed}" if missed else said)


def _not_run(context: StageContext, why: str) -> Finding:
    """It is a headline unless a probe has done the work."""
    if context.evaluation.probed_lines:
        said = f"no replay compared its behaviour, because {why}"
        return replace(context.finding(BEHAVIOUR, State.NOT_RUN, said), unset=True)
    said = f"nothing but the gates compared its behaviour, because {why}"
    return context.finding(BEHAVIOUR, State.NOT_RUN, said)


def check_seeds(context: StageContext) -> Iterator[Finding]:
    """The same for the calls that the request's probes make."""
    for probe in (one for one in context.request.probes if not one.is_workload):
        recordings = merged(record_command(context, context.parent, probe.command, probe.variables(0)))
        recordings = [one for one in recordings if one.steps and one.language != "command"]
        for versions in versions_for(context, recordings):
            if versions.has_loaded_changes:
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
        yield _finding(
            versions, State.FAILED, f"it behaves differently from {context.parent_revision.id}", shown
        )
    if (trivial := hunted.trivial) and not hunted.shown:
        if trivial.difference.kind == "wording":
            yield _finding(versions, State.NOTE, "it differs in the wording of an error", trivial)
        else:
            yield _finding(versions, State.NOTE, "it differs where no caller is seen to look", trivial)


def _finding(versions: Versions, state: State, said: str, shown: Shown) -> Finding:
    finding = versions.context.finding(BEHAVIOUR, state, f"{said}: {_what(versions, shown)}")
    return replace(finding, example=example(versions.recording, shown.program, shown.difference))


def _what(versions: Versions, shown: Shown) -> str:
    difference = shown.difference
    step = renumbered(shown.program)[difference.position]
    call, (old, new) = f"`{call_of(versions.recording, step)}`", contrasted(difference, 80)
    if difference.kind == "end":
        return f"{call} {new}"
    if difference.kind in ("error", "wording"):
        return f"{call} {new}, where the old code {old}"
    if step.do == "value":
        call = "the caller changes what it passed"
    if difference.kind == "sharing":
        return f"after {call}, `{difference.expression}` is {new}, where it was {old}"
    if difference.expression in (f"r{difference.position}", "stdout") and step.do != "value":
        return f"{call} gives `{new}`, where it gave `{old}`"
    return f"after {call}, `{difference.expression}` is `{new}`, where it was `{old}`"
