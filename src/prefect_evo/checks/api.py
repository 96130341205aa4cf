"""Changes to the public names and their parameters. One that could break a caller holds a win."""

from collections.abc import Iterator, Sequence

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.findings import Finding, State
from prefect_evo.replay.players import Parameter
from prefect_evo.replay.versions import Versions, versions_of
from prefect_evo.text import listing


def check(context: StageContext) -> Iterator[Finding]:
    if not context.compares_behaviour:
        return
    for versions in versions_of(context):
        if versions.language != "command":
            yield from _changes(versions)


def _changes(versions: Versions) -> Iterator[Finding]:
    context, old, new = versions.context, versions.old.survey.api, versions.new.survey.api
    breaking, others = dict[str, None](), dict[str, None]()
    for full_name, parameters in old.items():
        name = full_name.partition(":")[2] or full_name
        if full_name not in new:
            said = f"{name} is gone"
        # JavaScript takes any number of arguments, so there only a replay can tell.
        elif versions.language == "python" and _breaks(parameters, new[full_name]):
            said = f"{name} has other parameters"
        else:
            continue
        # A helper often lacks an underscore, though nobody is meant to call it.
        is_used = all(part in versions.mentioned for part in name.split("."))
        (breaking if is_used else others)[said] = None
    if breaking:
        yield context.finding("api", State.HELD, f"it changes the public API: {listing(breaking, 4)}")
    if others:
        said = f"it changes public names that no test or document uses: {listing(others, 4)}"
        yield context.finding("api", State.NOTE, said)
    if old and not (breaking or others):
        yield context.finding("api", State.PASSED, "no public name or parameter is gone")


def _breaks(old: Sequence[Parameter] | None, new: Sequence[Parameter] | None) -> bool:
    """Whether a call that fitted the old parameters may not fit the new."""
    if old is None or new is None or any(one.rest for one in new):
        return False
    theirs, ours = ([one.name for one in some if not one.keyword] for some in (old, new))
    optional, names = {one.name for one in old if one.optional}, {one.name for one in old}
    is_newly_required = any(
        not one.optional and (one.name in optional or one.name not in names) for one in new
    )
    return is_newly_required or theirs != ours[: len(theirs)] or not names <= {one.name for one in new}
