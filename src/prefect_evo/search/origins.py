"""The edits that a step is made of, and which of them a branch has taken on their own."""

from collections.abc import Iterable

from prefect_evo.study.records import Epoch, Experiment, Kind, Merge, Retry
from prefect_evo.study.store import ALONE, Study


def origins_of(study: Study, steps: Iterable[Experiment]) -> list[Experiment]:
    """The experiments in which these steps' edits were first made. A retry or a merge only moved them."""
    origins: dict[str, Experiment] = {}
    for step in steps:
        moved = _moved_by(study, step)
        for origin in origins_of(study, moved) if moved else [step]:
            origins.setdefault(origin.id, origin)
    return list(origins.values())


def _moved_by(study: Study, step: Experiment) -> list[Experiment]:
    if step.kind is Kind.RETRY:
        retried = (retry.win for retry in study.all(Retry, experiment=step.id))
        return [study.get(name) for name in retried if ".." not in name]
    if step.kind is Kind.MERGE and (merge := study.last(Merge, experiment=step.id)):
        present = study.contained_in(study.get(step.parent))
        return [one for one in study.path_to(study.get(merge.win)) if one.id not in present]
    return []


def merged_alone(study: Study, tip: str) -> set[str]:
    """The experiments whose branch from `pevo ship --split` has been merged into this commit."""
    return study.named_between(study.all(Epoch)[0].base, tip, ending=ALONE)


def with_edits(study: Study, onto: str, edits: Iterable[Experiment]) -> tuple[str, list[Experiment]]:
    """The tree of a commit with each of these edits that applies, and those that do not."""
    repo, tree, conflicting = study.repo, study.repo.tree_of(onto), []
    for edit in edits:
        if added := repo.transplant(study.get(edit.parent).sha, edit.sha, tree):
            tree = added
        else:
            conflicting.append(edit)
    return tree, conflicting
