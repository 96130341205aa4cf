"""The study's pull requests: which wins are on offer, merged or closed, and how many more may open."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from prefect_evo.repo import user_repo
from prefect_evo.search.origins import origins_of
from prefect_evo.ship import seal
from prefect_evo.ship.edits import Edit
from prefect_evo.ship.github import GitHub, Pull
from prefect_evo.ship.parts import Part
from prefect_evo.ship.revising import experiments_on
from prefect_evo.study.records import Experiment, Note
from prefect_evo.study.store import Study

MOST_OPEN = 3


@dataclass
class Offers:
    open: list[Pull] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    """What the open ones hold."""
    outdated: list[Part] = field(default_factory=list)
    """Of those, the ones that no longer fit the target, and have no commit but pevo's first."""
    closed: list[Edit] = field(default_factory=list)
    merged: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, study: Study, github: GitHub, remote: str, stem: str, target: str) -> "Offers":
        """A pull request whose base was merged is pointed at the target. Agents are told of a closed one."""
        offers, name = cls(), re.compile(rf"{re.escape(stem)}(?:-(exp-\d+)(?:-\d+)?)?")
        pulls = sorted(github.pulls(stem), key=lambda pull: pull.created_at)
        merged = {pull.branch for pull in pulls if pull.state == "MERGED"}
        tips: dict[str, str] = {}
        for pull in pulls:
            if not (named := name.fullmatch(pull.branch)):
                continue
            if tip := pull.state != "MERGED" and _fetched(study, remote, pull):
                tips[pull.branch] = tip
            edits = _edits_in(study, pull, named[1], tips.get(pull.base, target), tip or None)
            if pull.state == "MERGED":
                offers.merged.update(edit.origin.id for edit in edits)
            elif pull.state == "CLOSED":
                offers.closed += edits
            else:
                offers.open.append(pull)
                has_lost_base = pull.base in merged
                if has_lost_base and github.base:
                    github.retarget(pull.url, github.base)
                if tip and edits:
                    offers._add(study, pull, edits, tip, target, has_lost_base=has_lost_base)
        for edit in offers.closed:
            _tell_agents(study, edit)
        return offers

    def _add(
        self, study: Study, pull: Pull, edits: list[Edit], tip: str, target: str, *, has_lost_base: bool
    ) -> None:
        repo = study.repo
        below = next((part for part in self.parts if part.branch == pull.base), None)
        self.parts.append(part := Part(edits, below, repo.tree_of(tip), branch=pull.branch, commit=tip))
        start = repo.text("merge-base", tip, target, check=False)
        fits = start and not has_lost_base and repo.transplant(start, tip, target)
        if not (below or fits or seal.work_of_others(study, tip, target, target)):
            self.outdated.append(part)


def _fetched(study: Study, remote: str, pull: Pull) -> str | None:
    ref = f"refs/pevo/{study.name}/pull-{pull.url.rpartition('/')[2]}"
    return user_repo.fetched(study.repo, remote, f"refs/heads/{pull.branch}", ref)


def _edits_in(study: Study, pull: Pull, lead: str | None, base: str, tip: str | None) -> list[Edit]:
    """By its branch's name, and by the trailers there. A study that was reset has the same names again."""
    steps = experiments_on(study, base, tip) if tip else []
    if (first := study.last(Experiment, id=lead)) and first.parent and first.commit and first not in steps:
        steps.insert(0, first)
    opened = datetime.fromisoformat(pull.created_at)
    origins = origins_of(study, steps)
    older = (
        one for one in origins if datetime.fromisoformat(one.created_at).replace(microsecond=0) <= opened
    )
    return [Edit(study, one, one) for one in older]


def _tell_agents(study: Study, edit: Edit) -> None:
    text = f"The maintainers closed this change. Do not repeat it or build on it: {edit.origin.hypothesis}"
    if not study.last(Note, text=text):
        study.add(Note(text))
