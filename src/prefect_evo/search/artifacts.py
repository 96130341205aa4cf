"""The disk budget for artifacts and checkpoints. The best experiment's come first."""

from pathlib import Path

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.artifacts import (
    ARTIFACTS,
    CHECKPOINT,
    LEFT_OUT,
    files_in,
    megabytes,
    note_left_out,
)
from prefect_evo.outcome import Status
from prefect_evo.progress import progress
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import listing

SMALL = 64 * 1024 * 1024
"""What an experiment that is not kept may hold."""


def settle_artifacts(study: Study, config: StudyConfig, done: Experiment) -> None:
    """After a verdict, remove the largest files of a loser, or of the worst wins, until the rest fit."""
    logs = study.evidence_dir(done.id, done.attempt)
    if not done.status.is_win:
        _fit(logs, SMALL, "the experiment was not kept")
        return
    if (logs / LEFT_OUT).exists():
        lines = (logs / LEFT_OUT).read_text("utf-8").splitlines()
        progress.warning(f"{done.id}  lacks an artifact: {listing(lines, 3)}.")
    if not _stored(logs):
        return
    room, epoch = int(config.disk_budget), study.epoch()
    wins = study.wins(epoch, held=True)
    # With a warm start, the best's parent holds what the best's own runs start from.
    first = [*wins[:1], *(study.get(best.parent) for best in wins[:1] if config.warm_start)]
    kept = [*first, *wins, *reversed(study.all(Experiment, status=Status.KEPT))]
    for one in {one.id: one for one in kept}.values():
        logs = study.evidence_dir(one.id, one.attempt)
        used, removed = _fit(logs, room, "better experiments fill disk_budget")
        room -= used
        if removed:
            progress.warning(f"{one.id}  loses {listing(removed, 3)}, to stay within disk_budget.")


def _stored(logs: Path) -> list[Path]:
    return [*files_in(logs / ARTIFACTS), *files_in(logs / CHECKPOINT)]


def _fit(logs: Path, room: int, why: str) -> tuple[int, list[str]]:
    """The bytes that stay, and the names that went."""
    used, removed = 0, []
    for size, file in sorted((file.stat().st_size, file) for file in _stored(logs)):
        if used + size <= room:
            used += size
        else:
            file.unlink(missing_ok=True)
            removed.append(file.name)
            note_left_out(logs, [f"{file.name}: its {megabytes(size)} were removed, since {why}"])
    return used, removed
