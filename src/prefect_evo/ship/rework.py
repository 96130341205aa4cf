"""Another version of a change that has won: polished, or revised for a review. It must earn its place."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from prefect_evo.change_size import changed_lines, changes_only_comments
from prefect_evo.conventions.guides import changelog, guides, is_changelog
from prefect_evo.errors import Failure
from prefect_evo.findings import Finding, State, examples_in, having
from prefect_evo.outcome import Outcome
from prefect_evo.paths import is_test
from prefect_evo.progress import progress
from prefect_evo.prompts import prompt
from prefect_evo.repo.git import both_sides
from prefect_evo.repo.marks import without_marks
from prefect_evo.scope import review_changes
from prefect_evo.ship.author import Author
from prefect_evo.ship.evaluator import Evaluated, ShipEvaluator
from prefect_evo.ship.project_checks import ProjectChecks
from prefect_evo.steering.holding import with_acceptances
from prefect_evo.text import tail

LONGEST_DIFF = 60_000
_ROOM_TO_GROW = 15
"""The lines that a polish may add, for comments, types and edge cases."""
_IMPORT = re.compile(rb"\s*(import|from|use|#\s*include)\b|.*\brequire\(")


def project_findings(evaluator: ShipEvaluator, checks: ProjectChecks, tree: str) -> list[Finding]:
    """What the project's own tools say. An acceptance of that covers this win alone."""
    name = evaluator.win.id
    return [replace(one, subject=f"{name}: {one.subject}", step=name) for one in checks.findings(tree)]


@dataclass(frozen=True)
class Rework:
    author: Author
    checks: ProjectChecks
    judged: Evaluated
    """The version that a new one must be as good as."""

    def run(self, duty: str, *, may_grow: bool, **facts: object) -> tuple[Evaluated | None, str]:
        """The new version, or None if the agent changes nothing, and the agent's words.

        It gets one repair. Raises a `Failure` if the agent fails, or if its version does.
        """
        tree, words = self.author.edit(duty, self._brief(duty, self.judged.tree, "", facts), self.judged.tree)
        try:
            return self._judge(tree, may_grow=may_grow), words
        except Failure as failure:
            progress.info(f"The new version gets one repair: {failure.reason}.")
            problem = f"{failure.reason}\n{tail(failure.detail)}".strip()
            repaired, words = self.author.edit(duty, self._brief(duty, tree, problem, facts), tree)
            if repaired == tree:
                raise
        return self._judge(repaired, may_grow=may_grow), words

    @property
    def _onto(self) -> str:
        return self.author.evaluator.onto

    @property
    def _most_lines(self) -> int:
        """For a version that may not grow."""
        lines = changed_lines(self.author.evaluator.study.repo, self._onto, self.judged.tree)
        return lines + max(_ROOM_TO_GROW, lines // 4)

    def _brief(self, duty: str, tree: str, problem: str, facts: dict[str, object]) -> str:
        evaluator = self.author.evaluator
        repo, config, known = evaluator.study.repo, evaluator.spec.config, self.judged.evaluation
        return prompt(
            duty,
            **facts,
            diff=repo.diff(self._onto, tree).decode(errors="replace")[:LONGEST_DIFF],
            problem=problem,
            most_lines=self._most_lines,
            complaints=examples_in(having(State.HELD, self.checks.findings(tree))),
            unrun=known.coverage.unrun if known.coverage and not problem else [],
            is_coverage_known=bool(known.coverage and not known.coverage.unknown),
            changelog=changelog(repo, self._onto),
            guides=guides(repo, self._onto),
            benchmark=config.benchmark,
            commands=[
                *(gate.command for gate in config.gates),
                *self.checks.commands([one.path for one in repo.changes(self._onto, tree)]),
            ],
            toolset=self.author.toolset,
        )

    def _judge(self, edited: str, *, may_grow: bool) -> Evaluated | None:
        evaluator, judged = self.author.evaluator, self.judged
        repo = evaluator.study.repo
        if edited == judged.tree:
            return None
        tree = self.checks.formatted(without_marks(repo, self._onto, edited))
        if tree == judged.tree:
            return None
        review_changes(repo, self.author.scope, judged.tree, tree)
        self._require_tests_whole(tree)
        if not may_grow and (lines := changed_lines(repo, self._onto, tree)) > self._most_lines:
            reason = f"it changes {lines} lines of code, and may change {self._most_lines}"
            raise Failure(Outcome.BAD_EDIT, reason)
        findings = with_acceptances(evaluator.study, project_findings(evaluator, self.checks, tree))
        if complaints := having(State.HELD, findings):
            raise Failure(Outcome.GATE_FAILED, complaints[0].text, examples_in(complaints))
        is_same_code = not changed_lines(repo, judged.tree, tree)
        progress.info("Judging the new version.")
        if is_same_code and judged.evaluation.gates:
            code = judged
        else:  # With the old tests, so that a changed one can excuse nothing.
            code = _passed(evaluator.against_branch(self._without_tests(tree), "Reworked", is_new=True))
        version = _passed(evaluator.with_tests(code, tree))
        if is_same_code or self._is_only_commented(tree):
            return version
        if not (found := evaluator.as_good_as(judged.revision, code.tree)).passed:
            raise Failure(found.outcome, f"it is {found.reason}", found.detail)
        return version

    def _is_only_commented(self, tree: str) -> bool:
        """A comment moves no timing, and noise could only say otherwise. It may move an exact score."""
        is_same = changes_only_comments(self.author.evaluator.study.repo, self.judged.tree, tree)
        return is_same and self.judged.evaluation.calibration.benchmark.noisy

    def _without_tests(self, tree: str) -> str:
        return self.author.evaluator.study.repo.with_files_of(tree, self._onto, _is_beside_the_code)

    def _require_tests_whole(self, tree: str) -> None:
        """The project's tests may gain lines. Of those that they had, only an import may change."""
        repo = self.author.evaluator.study.repo
        changes = [one for one in repo.changes(self.judged.tree, tree) if is_test(one.path)]
        originals = repo.read(f"{self._onto}:{one.path}" for one in changes)
        for change, original, (old, new) in zip(changes, originals, both_sides(repo, changes), strict=True):
            gone = (_lines(original) & _lines(old)) - _lines(new)
            if lost := [line for line in gone if not _IMPORT.match(line)]:
                reason = f"it changes or removes lines of the existing tests in {change.path}"
                raise Failure(Outcome.OUT_OF_SCOPE, reason, b"\n".join(lost).decode(errors="replace"))


def _is_beside_the_code(path: str) -> bool:
    return is_test(path) or is_changelog(path)


def _lines(content: bytes) -> Counter[bytes]:
    return Counter(line.strip() for line in content.splitlines() if line.strip())


def _passed(evaluated: Evaluated) -> Evaluated:
    verdict = evaluated.evaluation.verdict
    if not verdict.passed:
        raise Failure(
            verdict.outcome, verdict.reason, verdict.detail or examples_in(evaluated.evaluation.findings)
        )
    return evaluated
