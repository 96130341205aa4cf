"""What was shipped and on what evidence: as data, as lines, and as the text of a pull request."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from prefect_evo.config.schema import StudyConfig
from prefect_evo.inert import inert, markdown_text
from prefect_evo.report.findings import Review
from prefect_evo.report.format import first_line
from prefect_evo.report.sections import markdown_item, signed_percent
from prefect_evo.report.status import final_test_line, gain_in
from prefect_evo.report.summary import FinalTestView
from prefect_evo.study.records import FinalComparison
from prefect_evo.text import count, fenced, format_number, listing, roughly, spelled_out, tail

_SHOWN = 6
LONGEST_TEXT = 65_536
"""GitHub refuses a pull request with a longer one."""


@dataclass(frozen=True)
class Change:
    """A figure on the branch without the win, and with it."""

    name: str
    unit: str
    before: float
    after: float

    def __str__(self) -> str:
        before, after = (roughly(one, self.unit) for one in (self.before, self.after))
        share = self.after / self.before - 1 if self.before > 0 else 0
        if abs(share) < 0.01:
            return f"from {before} to {after}"
        return f"from {before} to {after} ({signed_percent(round(share, 2))})"


@dataclass(frozen=True)
class Step:
    id: str
    hypothesis: str
    share: float | None
    """Of what the steps gained together in the search."""


@dataclass(frozen=True)
class Probed:
    lines: int
    """How many were alike on both sides."""
    strength: str | None


@dataclass(frozen=True, kw_only=True)
class ShipResult(Review):
    """What `pevo ship --json` prints. A win that ships as it is has no figures."""

    experiment: str
    onto: str
    commit: str
    steps: list[Step]
    headline: FinalComparison | None = None
    noisy: bool = False
    unit: str = ""
    gates: list[str] = field(default_factory=list)
    holdout: dict[str, float | None] | None = None
    final_test: FinalTestView | None = None
    cases: list[Change] = field(default_factory=list)
    metrics: list[Change] = field(default_factory=list)
    peak_bytes: Change | None = None
    seconds: Change | None = None
    machine: str | None = None
    replayed: list[str] = field(default_factory=list)
    """What replaying calls showed: no difference, and where the gain holds."""
    probe: Probed | None = None
    unrun_lines: list[str] | None = None
    dropped: list[str] = field(default_factory=list)
    removed: str = ""
    """What `--trim` took out, as a diff."""
    branch: str | None = None
    patch: str | None = None
    text: str = ""
    text_file: str = ""
    pull_request: str | None = None

    def first_line(self) -> str:
        where = f"on the branch {self.branch}" if self.branch else f"in {self.patch}"
        return first_line(f"{self.experiment} is {where}", self.not_run) + "."

    def command(self) -> str:
        """The command that takes the change."""
        return shlex.join(["git", "merge", self.branch] if self.branch else ["git", "am", str(self.patch)])

    def lines(self) -> list[str]:
        lines = [self.gain_line(), *self.evidence(), *self.review_lines()]
        if self.removed:
            lines.append(f"The code that was removed:\n{self.removed}")
        lines += [f"The text for a pull request is in {self.text_file}", self.pull_request or ""]
        return [line for line in lines if line]

    def gain_line(self) -> str:
        return f"Gain: {gain_in(self.headline, self.unit, noisy=self.noisy)}" if self.headline else ""

    def evidence(self) -> list[str]:
        lines = []
        if self.final_test:
            lines.append(final_test_line(self.final_test))
        if self.metrics:
            lines.append("Other figures: " + listing((f"{one.name} {one}" for one in self.metrics), 8))
        if self.gates:
            lines.append(f"These gates pass: {listing(dict.fromkeys(self.gates), 20)}")
        lines += self.replayed
        if probe := self.probe:
            strength = f" The probe {probe.strength}." if probe.strength else ""
            lines.append(f"No difference in {count(probe.lines, 'line')} of probe output.{strength}")
        if self.unrun_lines == []:  # Any that there are have a finding.
            lines.append("A gate or a probe ran every changed line.")
        if self.holdout:
            before, after = format_number(self.holdout["baseline"]), format_number(self.holdout["score"])
            lines.append(f"Held-out check, on which wins were chosen: from {before} to {after}")
        if peak := self.peak_bytes:
            memory = Change(peak.name, "MB", peak.before / 1e6, peak.after / 1e6)
            lines.append(f"The whole command: peak memory {memory}, time {self.seconds}")
        if self.machine:
            lines.append(f"Machine: {self.machine}")
        if self.dropped:
            lines.append(f"Left out, since it does as well without: {listing(self.dropped, 20)}")
        return lines


RESULT = TypeAdapter(ShipResult)
"""Reads a result back from its JSON."""


def pull_request_text(result: ShipResult, config: StudyConfig) -> str:
    """Long lists are folded, so that it fits on a screen, and cut until GitHub takes it.

    A squash may make a commit's message of it, so it must be inert as plain text too.
    """
    most = 200
    while len((text := _text(result, config, most)).encode()) > LONGEST_TEXT and most > 1:
        most //= 2
    return text


def _text(result: ShipResult, config: StudyConfig, most: int) -> str:
    steps = []
    for step in result.steps:
        share = f", {step.share:.0%} of the gain" if step.share and len(result.steps) > 1 else ""
        steps.append(f"{step.hypothesis} ({step.id}{share})")
    cases = sorted(result.cases, key=lambda case: -abs(case.after / (case.before or 1) - 1))
    held = [line for offer in result.held for line in offer.lines()]
    removed = inert(tail(result.removed, 200 * most))
    command = spelled_out(_reproducing(result, config))
    sections = {
        "Changes": _short_list(_items(steps, most)),
        f"Evidence, on {result.onto[:10]}": "\n".join(_items(result.evidence(), most)),
        "Cases": _short_list(_items([f"{case.name}: {case}" for case in cases], most)),
        "Caveats": "\n".join(_items(result.caveats, most)),
        "Not checked": "\n".join(_items(result.not_checked, most)),
        "Held wins, which are not in this change": "\n".join(_items(held, most)),
        "Removed by --trim": removed and _folded("The diff", fenced(removed, "diff")),
        "To reproduce": fenced(command, "sh") if len(command) <= 2000 * most else "",
    }
    parts = [f"## {first_line(markdown_text(inert(config.aim)), result.not_run)}"]
    if gain := result.gain_line():
        parts.append(f"**{markdown_text(inert(gain))}**")
    parts += [f"### {title}\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(parts) + "\n"


def _reproducing(result: ShipResult, config: StudyConfig) -> str:
    """One command that measures the change again, in a clone with no pevo.toml too."""
    given = [
        *((name, getattr(config, name)) for name in ("benchmark", "goal", "metric", "setup")),
        *(("link", one) for one in config.link),
        *(("gate", one.command) for one in config.gates if one.phase == "before"),
    ]
    new = result.commit[:12] if result.branch else "HEAD"
    words = (word for name, value in given if value for word in (f"--{name}", value))
    return shlex.join(["pevo", "compare", result.onto[:12], new, *words])


def _items(lines: Sequence[str], most: int) -> list[str]:
    items = [markdown_item(inert(line)) for line in lines[:most]]
    if len(lines) > most:
        items.append(f"- and {len(lines) - most} more, which `pevo ship --json` lists")
    return items


def _short_list(items: Sequence[str]) -> str:
    shown, others = "\n".join(items[:_SHOWN]), "\n".join(items[_SHOWN:])
    return f"{shown}\n\n{_folded('More', others)}" if others else shown


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"
