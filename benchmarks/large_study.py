"""A stored study of any size, made without running it. Its commits are those of one real win."""

import random
from dataclasses import replace
from pathlib import Path

from prefect_evo.outcome import Status
from prefect_evo.repo.project import find_repo
from prefect_evo.study.store import Study

_OUTCOMES = [Status.DISCARDED] * 7 + [Status.REJECTED] * 2 + [Status.FAILED]


def grow(root: Path, size: int) -> None:
    """Add experiments until there are `size`, one in 25 a win. The goal must be min, and one win exist."""
    rng = random.Random(0)
    with Study(find_repo(root), "default") as study, study.transaction():
        wins = [study.best()]
        for number in range(study.last_number() + 1, size + 1):
            parent, won = rng.choice(wins[-2:]), number % 25 == 0
            score = (parent.score or 0) * (rng.uniform(0.995, 0.999) if won else rng.uniform(1, 1.05))
            experiment = replace(
                parent,
                id=f"exp-{number:04d}",
                number=number,
                parent=parent.id,
                status=Status.KEPT if won else rng.choice(_OUTCOMES),
                hypothesis=f"Idea number {number}, in about as many words as an agent would use for it",
                score=score,
                normalized_score=score if won else None,
            )
            study.add(experiment)
            wins += [experiment] * won
