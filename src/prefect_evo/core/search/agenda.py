"""What the next experiment is. Those that cost no model call come first."""

from prefect_evo.core.progress import progress
from prefect_evo.core.search.combining import Combiner
from prefect_evo.core.search.frontier import choose_parent
from prefect_evo.core.search.refining import Refiner
from prefect_evo.core.search.roster import Roster
from prefect_evo.core.search.run import TUNER, ULTRACODE, LiveRun
from prefect_evo.core.store.records import Experiment


class Agenda:
    def __init__(self, run: LiveRun, roster: Roster, readers: list[str]) -> None:
        """`readers` are the agents that can follow a brief."""
        self._run, self._roster, self._readers = run, roster, readers
        self._combiner, self._refiner = Combiner(run), Refiner(run)

    def next(self) -> Experiment:
        run, study = self._run, self._run.study
        number, best = study.last_number(), study.best(extendable=True)
        run.rules.note_start()
        if run.rules.claim_last_resort():
            progress.info("The search has stalled, so one experiment goes to ultracode.")
            return study.branch_from(best, agent=ULTRACODE, run=run.number)
        if merge := self._combiner.next(best, lambda: self._roster.any_ready(self._readers)):
            return merge
        if self._readers and self._refiner.is_due(best):
            return study.branch_from(best, agent=TUNER, run=run.number)
        parent = choose_parent(study, run.config.search, run.rng("frontier", number))
        return study.branch_from(parent, agent=self._roster.choose(run.rng("agent", number)), run=run.number)
