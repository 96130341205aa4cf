"""The probe: a command that prints what the code does on inputs made from a seed."""

import itertools
import math
import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import Probe, StageResult
from prefect_evo.findings import Finding, State
from prefect_evo.objective import WALL_TIME
from prefect_evo.outcome import Outcome
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.process.command import Finished
from prefect_evo.process.threads import side_by_side
from prefect_evo.text import count, listing, one_line
from prefect_evo.workspace.base import command_failure

FRESH_SEEDS, REMEMBERED_SEEDS = 3, 5
_MOST_SHOWN = 6
_SECOND_OPINIONS = 2
"""How often the parent runs again, to see whether a word that differs varies by itself."""
_MOST_VARYING, _OWN, _CRASHED = 200, "the probe", "(the probe "
_FIX = "have the probe make its inputs from $PEVO_SEED alone, catch and print each error, and print no times."
_FLOAT = r"-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)"
_WORD = re.compile(rf"{_FLOAT}(?!\w)|\w+|.", re.DOTALL)
_FULL_DIGITS, _RELATIVE, _ABSOLUTE = 10, 1e-9, 1e-12
WHOLE_LINE = -1

Lines = Sequence[str]
Varying = tuple[str, int]
"""The form of a line, and the place of a word in it that differs from run to run."""


class Difference(NamedTuple):
    line: int
    word: int
    """`WHOLE_LINE` if the two do not have as many words, or one output has ended."""


class Output(NamedTuple):
    lines: Lines
    seconds: float


def differences(old: Lines, new: Lines, varying: Collection[Varying] = ()) -> Iterator[Difference]:
    """Compare what a probe printed on two runs, word by word."""
    for number, (theirs, ours) in enumerate(itertools.zip_longest(old, new)):
        if theirs is None or ours is None:
            yield Difference(number, WHOLE_LINE)
        elif theirs != ours:
            form = form_of(theirs)
            places = (place for place in _places(theirs, ours) if (form, place) not in varying)
            yield from (Difference(number, place) for place in places if (form, WHOLE_LINE) not in varying)


def form_of(line: str) -> str:
    """A line with a mark for each word that holds a digit."""
    return "".join("#" if re.search(r"\d", word) else word for word in _WORD.findall(line))[:200]


def _places(old: str, new: str) -> list[int]:
    theirs, ours = _WORD.findall(old), _WORD.findall(new)
    if len(theirs) != len(ours):
        return [WHOLE_LINE]
    return [place for place, words in enumerate(zip(theirs, ours, strict=True)) if not _same(*words)]


def _same(*words: str) -> bool:
    """Floats that are printed in full may differ by rounding. Short ones were formatted, and may not."""
    if len(set(words)) == 1:
        return True
    return (
        all(re.fullmatch(_FLOAT, word) for word in words)
        and any(len(re.sub(r"[eE].*|\D", "", word).lstrip("0")) >= _FULL_DIGITS for word in words)
        and math.isclose(*map(float, words), rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)
    )


def probes_of(context: StageContext) -> list[Probe]:
    """The user's probe, and then those that models wrote."""
    own = [Probe(name=_OWN, command=context.config.probe)] if context.config.probe else []
    return [*own, *(one for one in context.request.probes if not one.is_workload)]


def calibrate_probe(context: StageContext) -> StageResult:
    """Run the probe twice on each of some seeds, to learn which words vary on the baseline by themselves."""
    calibration, probe, outputs, examples = context.calibration, probes_of(context)[0], [], dict[str, str]()
    for seed in _fresh_seeds(context)[: 1 if _is_the_benchmark(context, probe) else None]:
        first, second = (_sound_output(side, probe, seed) for side in (context.candidate, context.twin))
        found = list(differences(first, second))
        if len(first) != len(second) or 2 * len({one.line for one in found}) > len(first):
            reason = f"the probe prints other things on two runs with PEVO_SEED={seed}"
            raise Failure(Outcome.BEHAVIOUR_CHANGED, reason, _shown(first, second, found[0]), fix=_FIX)
        varying = {*calibration.probe_varying, *((form_of(first[line]), word) for line, word in found)}
        calibration.probe_varying = sorted(varying)[:_MOST_VARYING]
        examples |= {form_of(first[one.line]): first[one.line] for one in found}
        outputs.append(first)
    if examples:
        lines = listing((f"`{one_line(line, 80)}`" for line in examples.values()), 3)
        context.warn(f"The probe's output varies by itself, and those parts are ignored: {lines}.")
    if outputs[1:] and not any(
        any(differences(outputs[0], other, calibration.probe_varying)) for other in outputs[1:]
    ):
        context.warn("The probe prints the same for each PEVO_SEED, so it tries no fresh inputs.")
    return StageResult()


def probe(context: StageContext) -> StageResult:
    """Reject a would-be win that does something else than its parent.

    The user's probe has the last word. What a model's shows waits for the checks and the verifier.
    """
    alike, seeds = 0, [*context.calibration.probe_seeds, *_fresh_seeds(context)]
    for probe in probes_of(context):
        lines, finding = _compare(context, probe, seeds)
        if finding and probe.script and {"checks", "challenge"}.intersection(context.request.stages):
            return StageResult(probed_lines=alike + lines, findings=[finding])
        if finding:
            own = finding if probe.script else replace(finding, example="")
            return replace(StageResult.against([finding]), findings=[own])
        alike += lines
    if not alike:
        said = "no probe runs on its parent any more"
        return StageResult(probed_lines=0, findings=[context.finding("probe", State.NOT_RUN, said)])
    said = f"no difference in {count(alike, 'line')} of probe output"
    return StageResult(probed_lines=alike, findings=[context.finding("probe", State.PASSED, said)])


def _compare(context: StageContext, probe: Probe, seeds: Sequence[int]) -> tuple[int, Finding | None]:
    """How many lines were compared, and the first difference. Its seed is remembered for the repair."""
    calibration, lines = context.calibration, 0
    takes_seeds = "PEVO_SEED" in probe.script if probe.script else not _is_the_benchmark(context, probe)
    if not takes_seeds:
        seeds = seeds[:1]
    elif context.may_run_two_at_once and (alike := _alike_at_once(context, probe, seeds)):
        couples = itertools.combinations(alike, 2)
        if all(any(differences(*couple, calibration.probe_varying)) for couple in couples):
            return sum(map(len, alike)), None
        lines, seeds = sum(map(len, alike[1:])), seeds[:1]  # One side's output could pass for the other's.
    for seed in seeds:
        old, new = _parents_output(context, probe, seed), _candidates_output(context, probe, seed)
        if probe.script and old[-1].startswith(_CRASHED):  # It was written for other code.
            break
        lines += len(old)
        found = list(differences(old, new, calibration.probe_varying))
        for _ in range(_SECOND_OPINIONS if found else 0):
            again = _parents_output(context, probe, seed)
            if len(again) == len(old):
                found = _without(found, set(differences(old, again)))
            elif probe.script:  # A model's probe that is this unsteady shows nothing.
                found = []
        if found:
            calibration.probe_seeds = [*dict.fromkeys([seed, *calibration.probe_seeds])][:REMEMBERED_SEEDS]
            places = {one.line: one for one in found}
            said = f"it behaves differently from {context.parent_revision.id}"
            said += f", in {count(len(places), 'line')} of {probe.name}"
            ran = f"$ PEVO_SEED={seed} {probe.name if probe.script else probe.command}"
            # The verifier must not excuse all of them for the first.
            step = -(-len(places) // _MOST_SHOWN) if probe.script else len(places)
            shown = (_shown(old, new, one) for one in [*places.values()][::step])
            return lines, replace(
                context.finding("probe", State.FAILED, said), example="\n".join([ran, *shown])
            )
    return lines, None


def _alike_at_once(context: StageContext, probe: Probe, seeds: Sequence[int]) -> list[Lines] | None:
    """The parent's outputs, if both sides print the same while they run at once. Only runs in turn reject.

    The parent is always one seed behind, so that a file or a port which the two share shows as a difference.
    """
    _ = context.parent, context.candidate  # Each is set up before any thread asks for it.
    old, new = dict[int, Lines](), dict[int, Lines]()
    for ours, theirs in zip(seeds, [seeds[-1], *seeds[:-1]], strict=True):
        try:
            old[theirs], new[ours] = side_by_side(
                partial(_parents_output, context, probe, theirs),
                partial(_candidates_output, context, probe, ours),
            )
        except Failure as failure:
            if failure.outcome not in (Outcome.TIMEOUT, Outcome.INFRASTRUCTURE):
                raise
            return None
        if old[theirs][-1].startswith(_CRASHED):
            return None
        for seed in {ours, theirs} & old.keys() & new.keys():
            if any(differences(old[seed], new[seed], context.calibration.probe_varying)):
                return None
    return [old[seed] for seed in seeds]


def candidates_outputs(context: StageContext) -> dict[tuple[Probe, int], Output]:
    """What the probes have printed on the candidate so far, by the probe and the seed."""
    return context.once("probe outputs", dict)


def _candidates_output(context: StageContext, probe: Probe, seed: int) -> Lines:
    output = candidates_outputs(context)[probe, seed] = timed_output(context.candidate, probe, seed)
    return output.lines


def timed_output(side: CommandRunner, probe: Probe, seed: int) -> Output:
    started = time.monotonic()
    return Output(output_of(side, probe, seed), time.monotonic() - started)


def output_of(side: CommandRunner, probe: Probe, seed: int) -> list[str]:
    """The lines on stdout. A crash is behaviour too, and is a last line."""
    finished, lines = run_probe(side, probe, seed)
    return [*lines, f"{_CRASHED}{finished.problem})"] if finished.problem else lines


def _is_the_benchmark(context: StageContext, probe: Probe) -> bool:
    """Whether it shows the output of the very command that is timed, as with `pevo init --for`."""
    return context.config.metric == WALL_TIME and context.config.benchmark in probe.command


def _fresh_seeds(context: StageContext) -> list[int]:
    return context.rng.sample(range(2**31), FRESH_SEEDS)


def _parents_output(context: StageContext, probe: Probe, seed: int) -> list[str]:
    side = context.parent
    with context.blaming_parent():
        return output_of(side, probe, seed)


def _sound_output(side: CommandRunner, probe: Probe, seed: int) -> list[str]:
    finished, lines = run_probe(side, probe, seed)
    if problem := finished.problem or (not any(lines) and "printed nothing on stdout"):
        raise Failure(Outcome.BEHAVIOUR_CHANGED, f"the probe {problem}", finished.output, fix=_FIX)
    return lines


def run_probe(
    side: CommandRunner, probe: Probe, seed: int, *, alone: bool = False
) -> tuple[Finished, list[str]]:
    side.workspace.clean()
    finished = side.run(
        probe.command, f"probe.{side.revision.id}", probe.variables(seed), alone=alone, by=probe.name
    )
    if finished.timeout is not None:
        raise command_failure(finished, Outcome.TIMEOUT, f"{probe.name} {finished.problem}", finished.output)
    if finished.stdout.tail.total > TAIL_BYTES:
        reason = f"{probe.name} printed over {TAIL_BYTES // 1024} kB"
        raise Failure(Outcome.BEHAVIOUR_CHANGED, reason, fix="have it try fewer inputs, or print digests.")
    text = bytes(finished.stdout.tail).decode(errors="backslashreplace")
    return finished, text.replace(str(side.workspace.path), "{worktree}").removesuffix("\n").split("\n")


def _without(found: Sequence[Difference], varying: set[Difference]) -> list[Difference]:
    return [one for one in found if one not in varying and (one.line, WHOLE_LINE) not in varying]


def _shown(old: Lines, new: Lines, difference: Difference) -> str:
    """The first line that differs, from shortly before the difference, with the line above it."""
    number = difference.line
    theirs, ours = (lines[number] if number < len(lines) else "(no more lines)" for lines in (old, new))
    alike = itertools.takewhile(bool, map(str.__eq__, theirs, ours))
    start = max(sum(alike) - 300, 0)
    above = f"  above: {old[number - 1][:600]}\n" if number else ""
    return f"Line {number + 1} differs:\n{above}  before: {theirs[start:][:600]}\n  now: {ours[start:][:600]}"
