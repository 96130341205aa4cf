"""A gain that comes from the benchmark repeating its input, as that of a cache of results does."""

import re
from collections.abc import Iterator

from prefect_evo.errors import Failure
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.repeats import is_about_speed, newly_cached
from prefect_evo.findings import Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.scope import files_with_more
from prefect_evo.text import listing

_CACHE = re.compile(rb"(?i)cache|memo(?!ry|ve|ut)")
_TABLE = re.compile(rb"\bWeakMap\b|\bsync\.Map\b|\bnew Map\(")
"""It may be a cache, and is more often not."""
_INPUTS_REPEAT = re.compile(
    r"(?i)\b(inputs?|quer(y|ies)|requests?|calls?|arguments?|keys?)"
    r"( \w+){0,2}(?<!not)(?<!never) (repeat|recur)"
    r"|\b(repeated|recurring|same) (input|quer|request|call|argument|key)"
)
_ADVICE = (
    "Remove the cache of results: real callers pass new inputs, so only the first call on each input counts. "
    "If inputs do repeat in real use, the owner can say so in the objective, or use pevo accept."
)


def check(context: StageContext) -> Iterator[Finding]:
    request = context.request
    if not is_about_speed(context) or len(request.commits) < 2:
        return
    names = newly_cached(context)
    if names:
        said = (
            f"its gain comes from a cache and the benchmark's repeated input: {listing(names, 3)} "
            "now does less on an input that it has seen, and a first call may be no faster"
        )
        if not _INPUTS_REPEAT.search(context.config.objective):
            raise Failure(Outcome.REPEATED_INPUT, said, _ADVICE, repairable=True)
        yield context.finding("cache", State.HELD, said, subject=listing(names, 20))
    elif names is not None:
        yield context.finding("cache", State.PASSED, "its gain does not come from a repeated input")
    else:
        yield from _by_its_look(context)


def _by_its_look(context: StageContext) -> Iterator[Finding]:
    """For code that cannot be traced."""
    repo, (parent, commit) = context.repo, context.request.commits
    for sign, state in ((_CACHE, State.HELD), (_TABLE, State.NOTE)):
        if paths := files_with_more(repo, parent, commit, sign):
            said = (
                f"it adds what looks like a cache, in {listing(paths, 3)}: "
                "if the benchmark repeats its input, a first call may be no faster"
            )
            yield context.finding("cache", state, said, subject=listing(paths, 20))
            return
