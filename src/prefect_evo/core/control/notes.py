"""The user's remarks, which later briefs hold."""

from prefect_evo.core.errors import PevoError
from prefect_evo.core.store.records import Note
from prefect_evo.core.store.study import Study

LONGEST = 10_000


def add_note(study: Study, text: str, experiment: str | None = None, task: str | None = None) -> Note:
    if not 0 < len(text := text.strip()) <= LONGEST:
        raise PevoError(f"The note has {len(text)} characters.", f"give between 1 and {LONGEST}.")
    study.db.add(note := Note(text, None if experiment is None else study.find(experiment).id, task))
    return note
