"""Leaving out what a win does not need."""

from collections.abc import Callable
from dataclasses import dataclass, field

from prefect_evo.core.machines.base import Machine
from prefect_evo.core.measure.job import Job
from prefect_evo.core.measure.trial import Trial
from prefect_evo.core.scope.rules import is_test
from prefect_evo.core.ship.pieces import Piece, Pieces
from prefect_evo.core.text import listing

MOST_TRIALS = 40


@dataclass
class Trimmed:
    dropped: list[Piece] = field(default_factory=list)
    exhausted: bool = False
    """Whether it ran out of trials."""


def trim(pieces: Pieces, does_as_well: Callable[[str, str], bool]) -> Trimmed:
    """Whole files first, then hunks, then their parts, and again while that frees more.

    `does_as_well` takes a tree and what it lacks. Tests that the win added stay.
    """
    total, result, tried = sum(map(len, pieces.by_file.values())), Trimmed(), set[frozenset[Piece]]()
    paths = [path for path in pieces.by_file if not (pieces.is_new(path) and is_test(path))]
    hunks = [hunk for path in paths for hunk in reversed(pieces.hunks[path])]
    groups = [*(pieces.by_file[path] for path in paths), *hunks, *([one] for hunk in hunks for one in hunk)]
    before = None
    while before != len(result.dropped):
        before = len(result.dropped)
        for group in groups:
            more = [piece for piece in group if piece not in result.dropped]
            lacking = frozenset([*result.dropped, *more])
            if not more or lacking in tried or len(lacking) == total:
                continue
            if len(tried) == MOST_TRIALS:
                return Trimmed(result.dropped, exhausted=True)
            tried.add(lacking)
            if does_as_well(pieces.without(lacking), listing(map(str, more), 3)):
                result.dropped += more
    return result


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
