"""The tuner: an agent that sets marked constants to values that Optuna suggests."""

import threading
from dataclasses import dataclass
from typing import Self

from prefect_evo.coding_agents.base import Agent, EditRequest
from prefect_evo.coding_agents.markers import find_constants, spell, with_values
from prefect_evo.errors import Failure, PevoError
from prefect_evo.outcome import Outcome
from prefect_evo.repo.git import Repo, fields
from prefect_evo.scope import Scope
from prefect_evo.text import listing

_asking = threading.Lock()


@dataclass
class Tuner(Agent):
    random_starts: int = 8
    reads_brief = False
    keeps_budget = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        if argument:
            raise ValueError("it takes no argument")
        return cls()

    @property
    def label(self) -> str:
        return "tuner"

    def check_code(self, repo: Repo, commit: str, scope: Scope) -> None:
        marked = marked_files(repo, commit)
        refused = [f"{path} {refusal}" for path in marked if (refusal := scope.refusal(path))]
        if not any(find_constants(*file) for file in marked.items() if not scope.refusal(file[0])):
            raise PevoError(
                "The agent is the tuner, and no committed file in scope has a constant marked for it"
                + (f" ({listing(refused)})." if refused else "."),
                "mark a constant, as in `size = 8  # pevo-tune: 1..64`, and commit it (a study under way "
                "needs pevo optimize --rebase); or choose an agent with "
                "--agent model:PROVIDER:NAME or command:SHELL.",
            )

    def edit(self, request: EditRequest) -> None:
        from prefect_evo.coding_agents.sampling import suggest

        history = request.history
        assert history, "it works only in a study"

        def in_scope(commit: str) -> dict[str, bytes]:
            marked = marked_files(request.workspace.spec.repo, commit)
            return {path: content for path, content in marked.items() if not request.scope.refusal(path)}

        origin, files = history.origin(), in_scope(history.parent.sha)
        try:
            constants = [constant for file in files.items() for constant in find_constants(*file)]
            start = {
                one.key: one.value for file in in_scope(origin.sha).items() for one in find_constants(*file)
            }
        except PevoError as error:  # An agent's marker: the user's were checked before the run.
            raise Failure(Outcome.BAD_EDIT, error.cause) from None
        with _asking:  # Each suggestion must see the ones that are still in flight.
            past = [(origin, start), *((one, one.constants) for one in history.tried())]
            values = suggest(history.objective, constants, past, history.rng, self.random_starts)
            history.reserve(values)
        changed = [
            f"{one.label} = {spell(values[one.key])}" for one in constants if values[one.key] != one.value
        ]
        request.announce(f"Set {', '.join(changed)}" if changed else "Every setting has been tried")
        for path in files:
            target = request.workspace.path / path
            target.write_bytes(with_values(path, target.read_bytes(), values))


def marked_files(repo: Repo, commit: str) -> dict[str, bytes]:
    names = fields(repo.git("grep", "-lIizE", "pevo[-_]tune *:", commit, check=False))
    return {name.partition(":")[2]: content for name, content in zip(names, repo.read(names), strict=True)}
