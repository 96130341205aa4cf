"""What an agent may propose: new files, and settings that only describe the measuring."""

from dataclasses import replace
from pathlib import Path

from prefect_evo.core.config.document import FILE_NAME, SHARED, read_document
from prefect_evo.core.config.load import validated
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.errors import PevoError, Rejection
from prefect_evo.core.measure.draft import Draft
from prefect_evo.core.scope.rules import Scope, steers_a_host
from prefect_evo.core.text import listing
from prefect_evo.core.workspace.workspace import Workspace

# They turn checks off, spend money, or hand out secrets and rights.
_THE_USERS = {"check", "confine", "confine_write", "pass_env", "search", "automation", "studies", *SHARED}


class OnlyAdditions(Scope):
    def refusal(self, path: str) -> str | None:
        if path in self.files:
            return "exists already, and only new files may be proposed"
        return "would steer a coding agent" if steers_a_host(path) else None


def proposed_settings(tree: Path) -> StudyConfig:
    """Raises a `Rejection` that tells the agent what to mend."""
    try:
        document = read_document(tree)
        if document is None:
            raise Rejection(f"it has no {FILE_NAME}")
        if theirs := sorted(_THE_USERS & document.keys()):
            raise Rejection(f"{FILE_NAME} sets {listing(theirs)}, which is for the user to decide")
        config = validated(StudyConfig, document, FILE_NAME)
    except PevoError as error:
        raise Rejection(error.cause, f"Fix: {error.fix}") from None
    if missing := [key for key in ("gates", "holdout") if not getattr(config, key)]:
        raise Rejection(f"{FILE_NAME} has no {' and no '.join(missing)}")
    if config.holdout == config.benchmark:
        raise Rejection("the held-out check is the benchmark itself")
    return config


def draft_of(workspace: Workspace) -> Draft:
    site = workspace.site
    return Draft(
        site=site, experiment="proposal", gates=site.config.gates, ruler=None, tests={}, parent_score=None
    )


def attempt_proposal(workspace: Workspace, *, benchmark: bool) -> tuple[bool, str]:
    """For the agent's own use: its commands, on the files as they lie and without set-up."""
    try:
        config = proposed_settings(workspace.path)
    except Rejection as rejection:
        return False, f"Not passing: {rejection}\n{rejection.detail}".strip()
    config = config.model_copy(update={"confine": workspace.site.config.confine})
    proposed = Workspace(replace(workspace.site, config=config), workspace.folder)
    return draft_of(proposed).attempt(proposed, benchmark=benchmark)
