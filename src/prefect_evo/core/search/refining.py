"""When a win marks constants of its own, the tuner gets some experiments to find better values."""

from prefect_evo.core.editing.markers import find_constants
from prefect_evo.core.errors import PevoError
from prefect_evo.core.progress import progress
from prefect_evo.core.search.run import TUNER, LiveRun
from prefect_evo.core.store.records import Experiment, Status

_RECENT_STEPS = 12


class Refiner:
    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._marks: dict[str, bool] = {}

    def is_due(self, best: Experiment) -> bool:
        """One at a time, so that each try learns from the last. It ends early if the tuner has no more."""
        study, allowed = self._run.study, self._run.config.search.refine
        steps = [step for step in study.path_to(best, _RECENT_STEPS) if step.parent and not step.constants]
        marker = next((step for step in reversed(steps) if allowed and self._marks_constants(step)), None)
        if not marker:
            return False
        where = "agent = :agent AND number > :number AND status != 'interrupted'"
        tries = study.db.select(Experiment, where, limit=allowed, agent=TUNER, number=marker.number)
        return len(tries) < allowed and not any(
            one.status is Status.RUNNING or (one.status is Status.FAILED and not one.detail) for one in tries
        )

    def _marks_constants(self, step: Experiment) -> bool:
        if step.id not in self._marks:
            study = self._run.study
            changes = study.repo.changes(str(study.get(step.parent).commit), str(step.commit))
            blobs = study.repo.read(blob for change in changes for blob in (change.old_blob, change.new_blob))
            try:
                self._marks[step.id] = any(
                    {one.key for one in find_constants(change.path, new)}
                    - {one.key for one in find_constants(change.path, old)}
                    for change, old, new in zip(changes, blobs[::2], blobs[1::2], strict=True)
                )
            except PevoError as error:
                self._marks[step.id] = False
                progress.warning(f"The constants of {step.id} are not tuned. {error.cause}")
        return self._marks[step.id]
