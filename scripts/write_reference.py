"""Rewrite the generated parts of docs/reference.md: its commands, settings and outcomes.

Each part lies between a comment with its name and `<!-- end -->`. The rest of the page is edited in place.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import ByteSize

from prefect_evo.cli.overview import GROUPS
from prefect_evo.cli.parser import build_parser
from prefect_evo.config.schema import SETTINGS
from prefect_evo.config.setting import Setting
from prefect_evo.outcome import Outcome, Status
from prefect_evo.text import duration

PAGE = Path(__file__).parents[1] / "docs/reference.md"
MEANINGS = {
    Outcome.BASELINE: "it is where an epoch starts",
    Outcome.BETTER: "it beat its parent, or is as good and simpler",
    Outcome.HELD: "its gain has a price that you must accept",
    Outcome.PRUNED: "you pruned it or an ancestor",
    Outcome.WORSE: "it lost to its parent",
    Outcome.TIE: "it did not gain `min_gain`",
    Outcome.INCONCLUSIVE: "noise hid the answer",
    Outcome.SCREENED_OUT: "a cheaper test dropped it",
    Outcome.SEED_CHANGE: "any gain would be a seed's luck",
    Outcome.WITHDRAWN: "fresh runs or a slow gate refuted its win",
    Outcome.DUPLICATE: "the same files already had a verdict",
    Outcome.ABANDONED: "you gave it up",
    Outcome.OUT_OF_SCOPE: "it changed a file that it may not",
    Outcome.HOLDS_SECRET: "it wrote a secret into a file",
    Outcome.GATE_FAILED: "a gate failed",
    Outcome.LIMIT_EXCEEDED: "a metric passed its limit",
    Outcome.TAMPERED: "it changed files as it ran, or printed the score itself",
    Outcome.HOLDOUT_FAILED: "it failed or lost on the hidden benchmark",
    Outcome.BEHAVIOUR_CHANGED: "it behaves differently from its parent",
    Outcome.REPEATED_INPUT: "its gain is gone on fresh inputs, or once results are used",
    Outcome.VETOED: "the verifier or a plug-in vetoed it",
    Outcome.AGENT_FAILED: "the agent crashed",
    Outcome.NO_CHANGE: "the agent changed nothing",
    Outcome.BAD_EDIT: "the edit cannot be committed",
    Outcome.SETUP_FAILED: "set-up failed",
    Outcome.BENCHMARK_FAILED: "the benchmark failed",
    Outcome.NO_SCORE: "the benchmark gave no score",
    Outcome.TIMEOUT: "a command ran out of time",
    Outcome.INFRASTRUCTURE: "a machine or the parent failed",
    Outcome.USAGE_LIMIT: "the agent's provider was unavailable",
    Outcome.ABORTED: "you aborted it",
    Outcome.INTERRUPTED: "its run stopped, and the next measures it",
}


def commands() -> Iterator[str]:
    parsers = build_parser().commands
    for title, names in GROUPS.items():
        yield from ("", f"**{title}**", "")
        yield from (f"- `{name}`: {parsers[name].description}" for name in names.split())


def settings() -> Iterator[str]:
    last_table = None
    for key, setting in SETTINGS.items():
        table, _, name = key.rpartition(".")
        if table != last_table:
            yield from ("", f"### `[{table}]`" if table else "### The study", "")
        last_table = table
        facts = ", ".join(fact for fact in (_flag(setting), _default(setting), setting.effect) if fact)
        yield f"- `{name}` ({facts}): {setting.help}" if facts else f"- `{name}`: {setting.help}"


def _flag(setting: Setting) -> str:
    name = setting.flag.partition(" ")[0].rpartition("/")[2]
    return name and f"`{name}`"


def _default(setting: Setting) -> str:
    default = setting.default
    if default is ...:
        return "required"
    if default in (None, "", []):
        return ""
    if isinstance(default, ByteSize):
        return f"default {default.human_readable(decimal=True, separator=' ')}"
    if setting.takes == "TIME":
        return f"default {duration(default)}"
    return f"default `{json.dumps(default)}`"


def outcomes() -> Iterator[str]:
    for status in Status:
        if status is not Status.RUNNING:
            yield from ("", f"**{status}**", "")
            yield from (f"- `{one}`: {MEANINGS[one]}" for one in Outcome if one.status is status)


def rewritten(page: str) -> str:
    for part in (commands, settings, outcomes):
        before, opening, rest = re.split(f"(<!-- {part.__name__} -->)", page)
        after = rest[rest.index("<!-- end -->") :]
        page = "\n".join([before + opening, *part(), "", after])
    return page


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text()))
