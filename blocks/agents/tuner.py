import threading
from typing import ClassVar

from pydantic import Field

from prefect_evo.blocks.agents.base import Agent, Meter
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.editing.markers import find_constants, spell, with_values
from prefect_evo.core.errors import Failure, PevoError
from prefect_evo.core.git import Repo, fields
from prefect_evo.core.search.assignment import ExperimentAssignment
from prefect_evo.core.search.plan import Plan
from prefect_evo.core.search.run import TUNER
from prefect_evo.core.text import listing

_asking = threading.Lock()


class TunerAgent(Agent):
    """Optuna over the constants that are marked with a `pevo-tune:` comment. It needs no key."""

    _block_type_name = "Pevo Tuner Agent"
    reads_output: ClassVar[bool] = False

    random_starts: int = Field(8, ge=0, description="How many trials come before Optuna's model takes over.")

    @property
    def label(self) -> str:
        return TUNER

    def knows(self, meter: Meter) -> bool:
        return True

    def prepare(self, plan: Plan | None) -> None:
        assert plan, "it works only in a study"
        marked = _marked_files(plan.site.repo, plan.base)
        refused = [f"{path} {refusal}" for path in marked if (refusal := plan.scope.refusal(path))]
        if not any(find_constants(*file) for file in marked.items() if not plan.scope.refusal(file[0])):
            raise PevoError(
                "The agent is the tuner, and no committed file in scope has a constant marked for it"
                + (f" ({listing(refused)})." if refused else "."),
                "mark a constant, as in `size = 8  # pevo-tune: 1..64`, and commit it (a study under way "
                "needs --rebase); or choose an agent with --agent model:PROVIDER:NAME or command:SHELL.",
            )

    def edit(self, assignment: Assignment) -> None:
        from prefect_evo.core.editing.sampling import suggest

        assert isinstance(assignment, ExperimentAssignment), "it works only in a study"
        run, experiment = assignment.run, assignment.experiment

        def in_scope(commit: str | None) -> dict[str, bytes]:
            marked = _marked_files(run.study.repo, str(commit))
            return {path: content for path, content in marked.items() if not assignment.scope.refusal(path)}

        parent = run.study.get(experiment.parent)
        origin = [step for step in run.study.path_to(parent) if not step.constants][-1]
        files = in_scope(parent.commit)
        try:
            constants = [constant for file in files.items() for constant in find_constants(*file)]
            start = {
                one.key: one.value
                for file in in_scope(origin.commit).items()
                for one in find_constants(*file)
            }
        except PevoError as error:  # An agent's marker: the user's were checked before the run.
            raise Failure(error.cause) from None
        with _asking:  # Each suggestion must see the ones that are still in flight.
            rng = run.rng("tune", experiment.id)
            values = suggest(run.study, constants, (origin, start), rng, self.random_starts)
            run.study.update(experiment, constants=values)
        changed = [
            f"{one.label} = {spell(values[one.key])}" for one in constants if values[one.key] != one.value
        ]
        assignment.announce(f"Set {', '.join(changed)}" if changed else "Every setting has been tried")
        for path in files:
            target = assignment.workspace.path / path
            target.write_bytes(with_values(path, target.read_bytes(), values))


def _marked_files(repo: Repo, commit: str) -> dict[str, bytes]:
    names = fields(repo.git("grep", "-lIizE", "pevo[-_]tune *:", commit, check=False))
    return {name.partition(":")[2]: content for name, content in zip(names, repo.read(names), strict=True)}
