"""Leaving out what a win does not need."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from prefect_evo.core.machines.base import Machine
from prefect_evo.core.measure.job import Job
from prefect_evo.core.measure.trial import Trial
from prefect_evo.core.scope.rules import is_test
from prefect_evo.core.ship.pieces import Piece, Pieces
from prefect_evo.core.ship.placing import Placed
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import listing

MOST_TRIALS = 40


@dataclass
class Trimmed:
    tree: str
    dropped: list[str] = field(default_factory=list)
    exhausted: bool = False
    """Whether it ran out of trials."""


def without_steps(study: Study, placed: Placed, does_as_well: Callable[[str, str], bool]) -> Trimmed:
    """Leave out each whole step that later ones have made needless, the latest first."""
    repo, result = study.repo, Trimmed(placed.tree)
    for step in reversed(placed.steps[-MOST_TRIALS:]):
        before = str(study.get(step.parent).commit)
        tree = repo.transplant(str(step.commit), before, repo.commit(result.tree, placed.onto, "Trim\n"))
        if tree and tree not in (result.tree, repo.tree_of(placed.onto)) and does_as_well(tree, step.id):
            result = Trimmed(tree, [step.id, *result.dropped])
    return replace(result, exhausted=len(placed.steps) > MOST_TRIALS)


def without_pieces(pieces: Pieces, does_as_well: Callable[[str, str], bool]) -> Trimmed:
    """Whole files first, then hunks, then their parts, and again while that frees more.

    `does_as_well` takes a tree and what it lacks. Tests that the win added stay.
    """
    total, dropped, tried = sum(map(len, pieces.by_file.values())), list[Piece](), set[frozenset[Piece]]()
    paths = [path for path in pieces.by_file if not (pieces.is_new(path) and is_test(path))]
    hunks = [hunk for path in paths for hunk in reversed(pieces.hunks[path])]
    groups = [*(pieces.by_file[path] for path in paths), *hunks, *([one] for hunk in hunks for one in hunk)]
    before, exhausted = None, False
    while before != len(dropped) and not exhausted:
        before = len(dropped)
        for group in groups:
            more = [piece for piece in group if piece not in dropped]
            lacking = frozenset([*dropped, *more])
            if not more or lacking in tried or len(lacking) == total:
                continue
            if exhausted := len(tried) == MOST_TRIALS:
                break
            tried.add(lacking)
            if does_as_well(pieces.without(lacking), listing(map(str, more), 3)):
                dropped += more
    return Trimmed(pieces.without(dropped), sorted(map(str, dropped)), exhausted)


def try_without(job: Job, gain: float, machine: Machine) -> bool:
    """The job's parent is the whole change, so small losses cannot add up unseen."""
    trial = Trial(job, machine)
    with trial.step():
        trial.look()
        if trial.is_needless(gain):
            if trial.config.holdout:
                trial.hold_out()
            return True
    return False
