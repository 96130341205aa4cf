"""Dividing wins into parts. Each has a gain of its own, on the target or on the part that it needs."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prefect_evo.change_size import changed_lines
from prefect_evo.evaluation.values import StageResult
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.ship.edits import Edit, applied
from prefect_evo.ship.evaluator import Evaluated, NotShipped, ShipEvaluator, require_in_scope
from prefect_evo.study.records import Kind
from prefect_evo.text import listing

_MOST_BASES = 4
"""On how many bases one edit is measured."""
_WORTH_FOLDING = 10
"""A part of so many lines gets no branch of its own if the next edit rewrites much of it."""


@dataclass(eq=False)
class Part:
    edits: list[Edit]
    below: "Part | None"
    tree: str
    judged: Evaluated | None = None
    """None if it is in an open pull request already."""
    gain_per_line: float = 0.0
    branch: str | None = None
    commit: str | None = None
    """These two are set once it has shipped."""

    @property
    def name(self) -> str:
        """That of its first experiment, which stays the same from night to night."""
        return self.edits[0].origin.id

    @property
    def stack(self) -> list["Part"]:
        return [*self.below.stack, self] if self.below else [self]


class Division:
    """Places each edit in turn, as low as it applies, passes and gains."""

    def __init__(self, evaluator: ShipEvaluator, offered: Sequence[Part], closed: Sequence[Edit]) -> None:
        self._evaluator, self._study = evaluator, evaluator.study
        self._offered, self._closed = offered, closed
        self._on_offered: dict[Part, ShipEvaluator] = {}
        self._idle: list[Edit] = []
        """The edits that do no harm and show no gain. One that needs them takes them along."""
        self._needs: dict[Edit, set[Edit]] = {}
        self._miss: StageResult | None = None
        """The latest verdict against the edit that is being placed."""
        self.parts: list[Part] = []
        self.left_out: dict[Edit, str] = {}

    def add(self, edit: Edit) -> None:
        offered = (one for part in self._offered for one in part.edits)
        earlier = [*offered, *self._closed, *self._needs]
        self._needs[edit] = {
            one for one in earlier if one.origin.number < edit.origin.number and edit.needs(one)
        }
        self._miss = None
        try:
            if self._place([edit], self._bases(edit)) or self._place_in_line([edit]):
                return
            miss, group = self._miss, [*self._idle, edit]
            if self._idle and (self._place(group, self._bases(edit)) or self._place_in_line(group)):
                self.left_out = {one: said for one, said in self.left_out.items() if one not in group}
                self._idle = []
                return
        except NotShipped as refusal:
            self.left_out[edit] = refusal.line
            return
        self._leave_out(edit, miss)

    def _leave_out(self, edit: Edit, miss: StageResult | None) -> None:
        why = "it conflicts with the target, or needs a win that is not to be had"
        if miss:
            why = f"{'it does not pass' if miss.outcome.is_failure else 'it shows no gain'}: {miss.reason}"
        self.left_out[edit] = f"{edit.origin.id} has no branch, because {why}."
        if miss and miss.outcome in (Outcome.TIE, Outcome.INCONCLUSIVE):
            self._idle.append(edit)

    def evaluator_for(self, below: Part | None, edits: Sequence[Edit]) -> ShipEvaluator:
        evaluator, base = self._evaluator, self._evaluator.branch
        if below and below.judged:
            evaluator, base = self.evaluator_for(below.below, edits), below.judged.revision
        elif below:
            assert below.commit
            if below not in self._on_offered:
                self._on_offered[below] = evaluator.at(below.commit)
            evaluator, base = self._on_offered[below], self._on_offered[below].branch
        return evaluator.on(base, edits[-1].step, [one.origin for one in edits])

    def _bases(self, edit: Edit) -> list[Part | None]:
        """The target, and then the shortest stacks. The tuner's values belong to the latest part."""
        latest_first = [*self._offered, *self.parts][::-1]
        if edit.origin.kind is Kind.TUNE:
            return [*latest_first, None]
        return [None, *sorted(latest_first, key=lambda part: len(part.stack))]

    def _place(self, edits: list[Edit], bases: Sequence[Part | None]) -> bool:
        for base, tree in itertools.islice(self._trees(edits, bases), _MOST_BASES):
            if base and self._belongs_in(base, edits[-1], tree):
                if folded := self._judged([*base.edits, *edits], base.below, tree):
                    self.parts[self.parts.index(base)] = folded
                    return True
            elif part := self._judged(edits, base, tree):
                self.parts.append(part)
                return True
        return False

    def _place_in_line(self, edits: list[Edit]) -> bool:
        """For an edit that needs several parts: stack those, and it on top."""
        related = {
            part.stack[0] for part in self.parts if any(self._touches(edits, one) for one in part.edits)
        }
        line = [part for part in self.parts if len(related) < 2 or part.stack[0] in related]
        if not line or len(line[-1].stack) >= len(line):
            return False
        groups = [*(part.edits for part in line), edits]
        if not applied(itertools.chain(*groups), self._tree_of(line[0].below)):
            return False
        before, top = self.parts, line[0].below
        self.parts = [part for part in before if part not in line]
        is_placed = False
        try:
            for group in groups:
                if not self._place(group, [top]):
                    return False
                top = next(part for part in self.parts if group[-1] in part.edits)
            is_placed = True
        finally:
            if not is_placed:
                self.parts = before
        return True

    def _touches(self, edits: list[Edit], other: Edit) -> bool:
        return any(other in self._needs[one] or one.files.keys() & other.files.keys() for one in edits)

    def _trees(self, edits: list[Edit], bases: Sequence[Part | None]) -> Iterator[tuple[Part | None, str]]:
        """Each base that has what the edits need and on which they apply, with the tree that results."""
        needed = {one for edit in edits for one in self._needs[edit]} - {*edits}
        for base in bases:
            if needed - {one for part in (base.stack if base else ()) for one in part.edits}:
                continue
            start = self._tree_of(base)
            if (tree := applied(edits, start)) and tree != start:
                yield base, tree

    def _tree_of(self, part: Part | None) -> str:
        return part.tree if part else self._study.repo.tree_of(self._evaluator.onto)

    def _belongs_in(self, part: Part, edit: Edit, tree: str) -> bool:
        """Whether it only tunes, simplifies or rewrites a new part, on which nothing else builds."""
        if not part.judged or any(other.below is part for other in self.parts):
            return False
        repo, start = self._study.repo, self._tree_of(part.below)
        first, second = changed_lines(repo, start, part.tree), changed_lines(repo, part.tree, tree)
        together = changed_lines(repo, start, tree)
        rewrites = first >= _WORTH_FOLDING and first + second - together >= first
        return edit.origin.kind is Kind.TUNE or together < first or rewrites

    def _judged(self, edits: list[Edit], below: Part | None, tree: str) -> Part | None:
        """None if it fails or shows no gain there. A price ends the search for a base, and holds it."""
        evaluator, names = self.evaluator_for(below, edits), listing(one.origin.id for one in edits)
        progress.info(f"Measuring {names} {f'on top of {below.name}' if below else 'alone'}.")
        require_in_scope(self._study, evaluator.win, evaluator.scope, evaluator.onto, tree)
        judged = evaluator.against_branch(tree, names, is_new=tree != evaluator.win.tree)
        evaluation = judged.evaluation
        if evaluation.outcome in (Outcome.HELD, Outcome.VETOED):
            evaluator.require_passing(evaluation, judged.revision)
        if not judged.passed:
            self._miss = evaluation.verdict
            return None
        gain = evaluator.gain_of(judged.revision) / abs(evaluator.branch.normalized_score or 1)
        return Part(
            edits, below, tree, judged, gain / max(changed_lines(self._study.repo, evaluator.onto, tree), 1)
        )
