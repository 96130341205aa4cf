"""Rebasing a winning path onto a branch that may have moved."""

from collections.abc import Sequence
from dataclasses import dataclass

from prefect_evo.conventions.commits import CommitStyle, commit_style
from prefect_evo.errors import PevoError
from prefect_evo.inert import commit_message
from prefect_evo.repo import user_repo
from prefect_evo.repo.marks import without_marks
from prefect_evo.search.origins import merged_alone, origins_of, with_edits
from prefect_evo.study.records import Experiment, Kind
from prefect_evo.study.store import TRAILER, Study
from prefect_evo.text import listing


@dataclass(frozen=True)
class Rebased:
    onto: str
    start: Experiment
    """The last of the path that the branch has already."""
    steps: list[Experiment]
    tree: str


def rebase(study: Study, experiment: Experiment, onto: str) -> Rebased:
    repo, path, conflicts = study.repo, study.path_to(experiment), list[str]()
    alone = merged_alone(study, onto)
    if alone and not alone.isdisjoint(one.id for one in origins_of(study, path[1:])):
        return _rest_of(study, path, alone, onto)
    merged = study.named_between(path[0].sha, onto)
    for at, start in enumerate(path):
        if at and start.id not in merged:
            continue
        tree, conflicts = repo.merge(start.sha, experiment.sha, onto)
        if tree == repo.tree_of(onto):
            raise nothing_new(experiment)
        if not conflicts:
            return Rebased(onto, start, path[at + 1 :], without_marks(repo, onto, tree))
    raise _conflict(study, experiment, onto, conflicts)


def _rest_of(study: Study, path: list[Experiment], merged: set[str], onto: str) -> Rebased:
    """The edits that are left after some branches of a split were merged."""
    left = [one for one in origins_of(study, path[1:]) if one.id not in merged]
    tree, conflicting = with_edits(study, onto, left)
    if conflicting:
        edit = conflicting[0]
        raise _conflict(study, edit, onto, study.repo.merge(study.get(edit.parent).sha, edit.sha, tree)[1])
    if tree == study.repo.tree_of(onto):
        raise nothing_new(path[-1])
    steps = [step for step in path[1:-1] if step.id not in merged]
    return Rebased(onto, path[0], [*steps, path[-1]], without_marks(study.repo, onto, tree))


def nothing_new(experiment: Experiment) -> PevoError:
    return PevoError(f"The branch has the change of {experiment.id} already.", "there is nothing to do.")


def _conflict(study: Study, experiment: Experiment, onto: str, conflicts: list[str]) -> PevoError:
    return PevoError(
        f"{experiment.id} conflicts with the branch, in {listing(conflicts)}. Nothing was changed.",
        f"{base_first(study, experiment, onto)}pevo optimize --follow HEAD tries its steps on the new code. "
        "Or take it with pevo ship --as-is, and resolve the conflict when you merge.",
    )


def base_first(study: Study, experiment: Experiment, onto: str) -> str:
    """Advice, if the branch lacks the study's base, as it does after an import."""
    base = study.path_to(experiment)[0].sha
    if study.repo.is_ancestor(base, onto):
        return ""
    return f"the branch lacks the study's base. If it needs that, merge that first: git merge {base[:12]}. "


def commits_for(study: Study, rebased: Rebased, tree: str) -> tuple[str, list[Experiment]]:
    """A commit for each step that has something left in `tree`. Returns the last, and those steps.

    A step that does not apply on its own goes into the next, and so does all but the tuner's last setting.
    A commit's message has the ideas of the steps that wrote its lines.
    """
    repo, tip, shipped, waiting = study.repo, rebased.onto, list[Experiment](), list[Experiment]()
    style = commit_style(repo, study.path_to(rebased.start)[0].sha)
    kept = {change.path for change in repo.changes(rebased.onto, tree)}

    def narrowed(state: str) -> str:
        return repo.with_files_of(state, rebased.onto, lambda path: path not in kept)

    for step, following in zip(rebased.steps, [*rebased.steps[1:], None], strict=True):
        state: str | None = tree
        waiting.append(step)
        if following:
            whole = repo.transplant(rebased.start.sha, step.sha, rebased.onto)
            whole = whole and without_marks(repo, rebased.onto, whole)
            state = whole and repo.transplant(narrowed(rebased.tree), tree, narrowed(whole))
        if not state or state == repo.tree_of(tip) or (following and step.constants and following.constants):
            continue
        authors = _authors(study, waiting, _lines_changed(study, tip, state)) or [step]
        tip = _commit(study, style, step, state, tip, authors)
        shipped, waiting = [*shipped, *authors], []
    return tip, shipped


def own_commits(study: Study, win: Experiment) -> str:
    """The win's path with each step's own files. Returns the last commit."""
    baseline, *steps = study.path_to(win)
    tip, style = baseline.sha, commit_style(study.repo, baseline.sha)
    for step in steps:
        tree = without_marks(study.repo, baseline.sha, study.repo.tree_of(step.sha))
        tip = _commit(study, style, step, tree, tip, [step])
    return tip


def _commit(
    study: Study, style: CommitStyle, step: Experiment, tree: str, parent: str, authors: list[Experiment]
) -> str:
    """The step's own commit if it is the same, message included: another program may have written that."""
    repo = study.repo
    first, *ideas = dict.fromkeys(study.idea_of(one) or one.id for one in reversed(authors))
    subject = style.subject(first)
    message = commit_message(subject, *ideas, trailers=dict.fromkeys(map(study.trailer, [*authors, step])))
    own = user_repo.log(repo, "-1", "--format=%T %P%n%B", step.sha)
    return step.sha if own == f"{tree} {parent}\n{message}" else repo.commit(tree, parent, message)


def with_formatting(study: Study, commit: str, tree: str) -> str:
    """One more commit, if the formatter or the hooks changed anything."""
    if tree == study.repo.tree_of(commit):
        return commit
    trailers = trailer_lines(study, "--no-walk", commit)
    subject = commit_style(study.repo, commit).subject("Format the changed files")
    return study.repo.commit(tree, commit, commit_message(subject, trailers=trailers))


def trailer_lines(study: Study, *revisions: str) -> list[str]:
    """The lines by which these commits name their experiments, oldest first."""
    found = study.trailers_in("--reverse", *revisions)
    return list(dict.fromkeys(f"{TRAILER}{study.name}/{one.experiment}{one.ending}" for one in found))


def replaced_among(study: Study, steps: Sequence[Experiment]) -> set[str]:
    """The steps of which later ones took out every new line, as a rewrite does. Tuning takes out no idea."""
    replaced, removed_later = set[str](), set[bytes]()
    for step in reversed(steps):
        lines = _lines_changed(study, study.get(step.parent).sha, step.sha)
        added = {line[1:].strip() for line in lines if line.startswith(b"+")}
        removed = {line[1:].strip() for line in lines if line.startswith(b"-")}
        if added and added <= removed_later:
            replaced.add(step.id)
        if step.kind is not Kind.TUNE:
            removed_later |= removed - added
    return replaced


def _authors(study: Study, steps: list[Experiment], lines: set[bytes]) -> list[Experiment]:
    """The steps that were the last to add one of these lines or, if it adds none, to remove one."""
    authors, left = list[Experiment](), {line for line in lines if line.startswith(b"+")} or lines
    for step in reversed(steps):
        if own := left & _lines_changed(study, study.get(step.parent).sha, step.sha):
            authors, left = [step, *authors], left - own
    return authors


def _lines_changed(study: Study, old: str, new: str) -> set[bytes]:
    lines = study.repo.diff(old, new, "-U0").splitlines()
    changed = (line for line in lines if line.startswith((b"+", b"-")) and line[1:].strip())
    return {line for line in changed if not line.startswith((b"+++ ", b"--- "))}
