"""What gets slower or larger outside the benchmark: other sizes, other calls, long lives and loading."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prefect_evo.checks.gain import speed
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.findings import Finding, State
from prefect_evo.replay.examples import call_of, example
from prefect_evo.replay.players import Cost, Workload
from prefect_evo.replay.programs import joined
from prefect_evo.replay.races import Race, track_of
from prefect_evo.replay.sample import sample_of
from prefect_evo.replay.uses import Use, long_lives, many_inputs, other_calls, other_sizes
from prefect_evo.replay.versions import Versions, versions_of
from prefect_evo.text import count, roughly

SLOWDOWNS = "slowdowns"
_AT_ANOTHER_SIZE, _OF_ANOTHER_KIND, _IN_A_LONG_LIFE, _TO_LOAD = 1.08, 1.5, 1.8, 1.25
"""How many times as long each may take."""
_LEAST_SECONDS, _LEAST_IN_A_LONG_LIFE, _LEAST_TO_LOAD = 1e-5, 5e-7, 0.03
"""A smaller loss in one program, in one call and in loading is no price."""
_LEAST_LOADED, _LEAST_GROWN, _LEAST_EACH = 10e6, 200_000, 16
"""The same in bytes: for loading, for a long life, and for each of its calls."""
_LEAST_GROWN_IN_NODE = 1_000_000
"""Its heap also holds the code that it compiles meanwhile."""
_LEAST_IN_RESULTS, _MOST_RESULTS = 1_000_000, 3000
_WEIGHING_SECONDS, _WEIGHED_AT_ONCE = 3, 3
_SECONDS, _LONGEST_EXAMPLE = 10, 4000


def check(context: StageContext) -> Iterator[Finding]:
    if not context.compares_behaviour:
        return
    for versions in versions_of(context):
        if versions.reaching or (versions.recording.benchmark and versions.has_loaded_changes):
            yield from _check(versions)


def _check(versions: Versions) -> Iterator[Finding]:
    context, end = versions.context, versions.clock() + _SECONDS
    # Where the score is memory or a size, some time is the expected price.
    at_a_size = _AT_ANOTHER_SIZE if context.baseline.is_about_speed(context.objective) else _OF_ANOTHER_KIND
    sizes = _raced(other_sizes(versions), at_a_size, _LEAST_SECONDS)
    others = _raced(other_calls(versions), _OF_ANOTHER_KIND, _LEAST_SECONDS)
    lives = _raced(long_lives(versions), _IN_A_LONG_LIFE, _LEAST_IN_A_LONG_LIFE)
    load = Race(None, _TO_LOAD, _LEAST_TO_LOAD)
    races = [load, *(race for _, race in (*sizes, *others, *lives))]
    track_of(versions).settle(races, seconds=end - versions.clock())
    holds = ", ".join(f"{speed(race.ratio)} at {use.describe_size()}" for use, race in sizes if race.pairs)
    found = [
        *_of_calls(versions, others, ""),
        *_of_calls(versions, lives, " on a long-lived object"),
        *_of_loading(versions, load),
        *_of_threads(versions, races),
        *_of_growth(versions, [*many_inputs(versions), *(use for use, _ in lives)]),
        *_of_results(versions),
    ]
    if any(race.is_lost for _, race in sizes):
        said = f"its gain depends on the size of the input: it is {holds}"
        found.insert(0, context.finding(SLOWDOWNS, State.HELD, said))
    yield from found
    if not found:
        timed = sum(bool(race.pairs) for race in races) - 1
        said = f"loading and {count(timed, 'other use')} of the changed code are not clearly slower"
        yield context.finding(SLOWDOWNS, State.PASSED, f"{said}; it is {holds}" if sizes[1:] else said)


def _raced(uses: Sequence[Use], allowed: float, least: float) -> list[tuple[Use, Race]]:
    return [(use, Race(use.workload, allowed, least * use.units)) for use in uses]


def _of_calls(versions: Versions, raced: Sequence[tuple[Use, Race]], where: str) -> Iterator[Finding]:
    """The worst one is enough."""
    lost = [(use, race) for use, race in raced if race.is_lost]
    for use, race in sorted(lost, key=lambda one: -one[1].ratio)[:1]:
        old, new = (_time(one / use.units) for one in race.seconds)
        what = f"`{call_of(versions.recording, use.program[-1])}`{where}"
        if not where:
            what = f"{count(len(use.program), 'call')} on {use.describe_size()}, ending in {what},"
        said = f"{what} is {speed(race.ratio)} ({old} to {new})"
        yield _with_example(versions, use, said)


def _of_loading(versions: Versions, load: Race) -> Iterator[Finding]:
    if load.is_lost:
        old, new = map(_time, load.seconds)
        yield versions.context.finding(SLOWDOWNS, State.HELD, f"loading the code takes {new}, and took {old}")
    ours, theirs = (min(cost.bytes for cost in side) for side in zip(*load.pairs, strict=True))
    if ours - theirs > max(_LEAST_LOADED, theirs / 4):
        said = f"loading the code takes {roughly(ours / 1e6, 'MB')}, and took {roughly(theirs / 1e6, 'MB')}"
        yield versions.context.finding(SLOWDOWNS, State.HELD, said)


def _of_threads(versions: Versions, races: Sequence[Race]) -> Iterator[Finding]:
    if any(
        race.pairs and all(ours.threads > theirs.threads for ours, theirs in race.pairs) for race in races
    ):
        said = "it leaves a thread or a timer running, whose work the benchmark may not time"
        yield versions.context.finding(SLOWDOWNS, State.HELD, said)


def _of_growth(versions: Versions, uses: Sequence[Use]) -> Iterator[Finding]:
    uses = sorted(uses, key=lambda use: len(use.program))  # A large object is slow to weigh.
    workloads = [use.weighed() for use in uses]
    ours, end = list[Cost](), versions.clock() + _WEIGHING_SECONDS
    while len(ours) < len(workloads) and versions.clock() < end:
        ours += versions.new.time(workloads[len(ours) : len(ours) + _WEIGHED_AT_ONCE])
    least = _LEAST_GROWN_IN_NODE if versions.language == "node" else _LEAST_GROWN
    suspects = [at for at, cost in enumerate(ours) if cost.grown > least]
    theirs = versions.old.time([workloads[at] for at in suspects])
    for at, old in zip(suspects, theirs, strict=True):
        use, new = uses[at], ours[at]
        if old.stopped or not old.done:
            continue
        calls = sum(step.times for step in workloads[at].steps[: new.done])
        usual = max(old.grown, 0) * new.done / old.done  # The faster code gets through more calls.
        if new.grown > 2 * usual + max(least, _LEAST_EACH * calls):
            each = roughly((new.grown - usual) / calls, "bytes", 2)
            said = f"its memory keeps growing, by about {each} for each call of {use.program[-1].name}"
            yield _with_example(versions, use, said)
            return


def _of_results(versions: Versions) -> Iterator[Finding]:
    """The memory of the benchmark's results, if a caller reads and keeps them."""
    steps = joined(sample_of(versions).programs)[:_MOST_RESULTS]
    if not steps:
        return
    weighed = Workload(steps, limit=1, use=True, weigh=True)
    (new,) = versions.new.time([replace(weighed, limit=0.3)])
    if new.grown < _LEAST_IN_RESULTS:
        return
    (old,) = versions.old.time([replace(weighed, steps=steps[: new.done])])
    least = max(_LEAST_IN_RESULTS * old.done / new.done, _LEAST_GROWN)
    if 0 < old.done < new.done:  # Weighing slows some code many times over.
        (new,) = versions.new.time([replace(weighed, steps=steps[: old.done])])
    if old.done == new.done and new.grown > 2 * max(old.grown, 0) + least:
        ours, theirs = (roughly(one.grown / 1e6, "MB", 2) for one in (new, old))
        said = f"the results of {count(new.done, 'call')} take {ours} once they are read, and took {theirs}"
        yield versions.context.finding(SLOWDOWNS, State.HELD, said)


def _with_example(versions: Versions, use: Use, said: str) -> Finding:
    script = example(versions.recording, use.program)
    finding = versions.context.finding(SLOWDOWNS, State.HELD, said)
    return replace(finding, example=script) if len(script) <= _LONGEST_EXAMPLE else finding


def _time(seconds: float) -> str:
    return roughly(seconds * 1e3, "ms", 2) if seconds >= 1e-3 else roughly(seconds * 1e6, "µs", 2)
