"""What events and the nightly schedule may start.

An event's payload is data: it picks among what the user has allowed, and no more.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from prefect_evo.config.advice import advice_for
from prefect_evo.config.document import read_document, study_tables
from prefect_evo.config.fields import Name
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.hooks.conversations import Conversation
from prefect_evo.hooks.repos import registered
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import find_repo, place_of
from prefect_evo.study.records import EndedConversation, ManualExperiment, SeenEvent
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line

LARGEST = 100_000
_Key = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,210}$")]


class Payload(BaseModel):
    """All that is read of a payload. Other keys are ignored."""

    repo: str
    study: Name | None = None
    experiments: int | None = Field(None, ge=0)
    workspace: str | None = Field(None, pattern=r"^hand-[0-9]{1,9}$")
    host: _Key | None = None
    conversation: _Key | None = None


class Incoming(BaseModel):
    id: _Key
    payload: Payload


def admit_event(text: str) -> tuple[Repo, Incoming]:
    """Check an event, which is JSON with its id and payload, and find its repository."""
    fix = "send a payload as docs/unattended.md describes."
    if len(text) > LARGEST:
        raise PevoError(f"The event is larger than {LARGEST} characters.", fix)
    try:
        event = Incoming.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "event"
        raise PevoError(f"The event cannot be used. For `{where}`, {advice_for(problem)}", fix) from None
    if event.payload.repo not in registered():
        raise PevoError(
            f"The event names {one_line(event.payload.repo)!r}, which is not registered on this machine.",
            "if it is yours, run pevo register there, and name it by the path that this prints.",
        )
    return find_repo(Path(event.payload.repo)), event


def read_request(text: str) -> tuple[str, Path, str, dict[str, Any]] | None:
    """The id, repository, study and options of a request event. None if it has had its run.

    It may lower the study's count, and changes nothing else.
    """
    repo, event = admit_event(text)
    config = load_config(repo.root, event.payload.study)
    require_requests_allowed(config)
    with Study(repo, config.name) as study:
        if study.last(SeenEvent, event=event.id):
            return None
    most, asked = config.search.experiments, event.payload.experiments
    return event.id, repo.root, config.name, {"experiments": most if asked is None else min(asked, most)}


def require_requests_allowed(config: StudyConfig) -> None:
    if not config.automation.on_request:
        raise PevoError(
            f"Study {config.name!r} does not take requests, since a run may cost money.",
            "allow them: pevo config set automation.on_request true",
        )


def studies_visited(repo: Repo, conversation: str) -> dict[str, list[str]]:
    visited: dict[str, list[str]] = {}
    for name in Conversation(place_of(repo), conversation).workspaces:
        study, _, workspace = name.partition(".")
        visited.setdefault(study, []).append(workspace)
    return visited


def remember_conversation(study: Study, payload: Payload, workspaces: list[str]) -> str:
    """Store what an ended conversation did. One that ends again, after a resume, replaces its record."""
    assert payload.conversation
    opened = (one for name in workspaces for one in study.all(ManualExperiment, workspace=name))
    tried = [study.get(one.experiment) for one in opened]
    work = listing(f"{one.id} ({one_line(one.hypothesis, 80) or 'no hypothesis'})" for one in tried)
    words = Conversation(place_of(study.repo), payload.conversation).last_words
    text = " ".join(filter(None, [work and f"It worked on {work}.", words and f"It ended with: {words}"]))
    with study.transaction():
        study.delete(EndedConversation, id=payload.conversation)
        study.add(EndedConversation(payload.conversation, payload.host or "host", one_line(text, 1000)))
    return text


def nightly_studies() -> tuple[list[tuple[Repo, StudyConfig]], list[str]]:
    """Those that ask for it in registered repositories, and why any of those could not be read."""
    due, problems = [], []
    for root in map(Path, registered()):
        try:
            if (repo := Repo.at(root)) and (document := read_document(root)):
                configs = (load_config(root, name) for name in study_tables(document))
                due += [(repo, config) for config in configs if config.automation.nightly]
        except PevoError as error:
            problems.append(f"{root}: {error}")
    return due, problems
