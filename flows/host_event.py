"""What is left to do when a host conversation ends."""

from prefect_evo.config.load import load_config
from prefect_evo.errors import PevoError
from prefect_evo.flows._display import name_run
from prefect_evo.flows._runtime import masked_flow
from prefect_evo.progress import progress
from prefect_evo.steering.automation import admit_event, remember_conversation, studies_visited
from prefect_evo.study.store import Study


@masked_flow(name="host-event")
def host_event(event: str) -> None:
    """Record an ended conversation in the memory of each study that it worked on. It calls no model.

    Args:
        event: Set by the trigger: JSON with the event's `id` and `payload`.
    """
    repo, incoming = admit_event(event)
    if not (conversation := incoming.payload.conversation):
        raise PevoError("The event names no conversation.", "leave this flow to its trigger.")
    name_run(f"{repo.root.name}, end of {conversation}")
    visited = studies_visited(repo, conversation) or {load_config(repo.root).name: []}
    for name, workspaces in visited.items():
        with Study(repo, name) as study:
            record = remember_conversation(study, incoming.payload, workspaces)
        progress.info(f"Study {name}: a conversation ended. {record or 'It made no experiment.'}")
