"""What is ready to take: the branches that have been shipped, and the very diff that the best would bring."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from prefect_evo.outcome import Status
from prefect_evo.repo.marks import without_marks
from prefect_evo.report.branches import Branch, hold_all_of, is_merged
from prefect_evo.report.evidence import patch_section
from prefect_evo.report.format import command, status_word
from prefect_evo.report.front import trade_off_front
from prefect_evo.report.sections import Section, Tone
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import listing


@dataclass(frozen=True)
class Shipped:
    """A branch, in words."""

    branch: str
    text: str
    merge: str | None
    """The command that takes it. None if it holds what would no longer ship."""
    tone: Tone

    def line(self) -> str:
        return f"{self.text} To take it: {self.merge}" if self.merge else self.text


def can_ship(study: Study, one: Experiment) -> bool:
    if not one.parent or one.score is None or one.status is Status.HELD:
        return False
    return one.status is Status.KEPT or one in trade_off_front(study)


def describe_branches(study: Study, best: Experiment, branches: Sequence[Branch]) -> list[Shipped]:
    """The best's branches are green once they hold all of it."""
    own = _of_best(study, best, branches)
    is_whole = hold_all_of(study, best, own)

    def describe(branch: Branch) -> Shipped:
        if gone := [step for step in branch.steps if not can_ship(study, step)]:
            states = listing(f"{step.id} is {status_word(step.status, step.outcome)}" for step in gone)
            text = f"The branch {branch.name} is still there, but {states}."
            return Shipped(branch.name, text, None, "warning")
        text = f"The branch {branch.name} holds {listing((step.id for step in branch.steps), 10)}"
        if branch in own and (branch.is_split or best.id not in branch.ids):
            text += ", a part of the best"
        tone: Tone = "good" if branch in own and is_whole else ""
        return Shipped(branch.name, f"{text}.", shlex.join(["git", "merge", branch.name]), tone)

    return [describe(branch) for branch in branches]


def change_sections(study: Study, best: Experiment, branches: Sequence[Branch]) -> list[Section]:
    """The diff of each branch that can be taken and that no other includes, the best's first.

    Until they hold all of the best, its own diff comes before them.
    """
    own, shown = _of_best(study, best, branches), list[Branch]()
    for branch in sorted(branches, key=lambda one: (one not in own, -len(one.steps))):
        is_included = any(branch.ids <= other.ids for other in shown)
        if not is_included and all(can_ship(study, step) for step in branch.steps):
            shown.append(branch)
    sections = [_branch_section(study, branch) for branch in shown]
    return sections if hold_all_of(study, best, own) else [_win_section(study, best), *sections]


def _of_best(study: Study, best: Experiment, branches: Sequence[Branch]) -> list[Branch]:
    steps = study.contained_in(best)
    return [branch for branch in branches if branch.ids <= steps]


def patch_to_ship(study: Study, win: Experiment) -> bytes:
    """Its whole change, without the marks that agents left for the tuner."""
    repo, base = study.repo, study.epoch_of(win).base
    return repo.diff(base, without_marks(repo, base, repo.tree_of(win.sha)))


def _win_section(study: Study, win: Experiment) -> Section:
    whole = command(study.name, "diff", study.epoch_of(win).baseline, win.id)
    title, said = "The change that would ship", "Ship may tidy it, and checks it again."
    if is_merged(study, win):
        title, said = "The change that the search found", "What you merged may have been tidied."
    return patch_section(title, patch_to_ship(study, win), whole, said)


def _branch_section(study: Study, branch: Branch) -> Section:
    whole = shlex.join(["git", "diff", branch.start[:12], branch.name])
    said = "This is the branch's own diff, as git has it now."
    patch = study.repo.diff(branch.start, branch.tip)
    return patch_section(f"The change on {branch.name}", patch, whole, said)
