"""A commit's files for a role that only reads, such as the verifier."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from prefect_evo.paths import gitignore_matcher
from prefect_evo.scope import Scope, steers_a_host
from prefect_evo.workspace.local import Workspace, lease_slot
from prefect_evo.workspace.spec import StudySpec

_instructs_a_host = gitignore_matcher("""
    CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md HERMES.md .hermes.md .cursorrules
    .claude/ .codex/ .agents/ .cursor/ .opencode/ .pi/
""")


@dataclass(frozen=True)
class ReadableCopy:
    workspace: Workspace
    scope: Scope


@contextlib.contextmanager
def readable_copy(spec: StudySpec, scope: Scope, commit: str) -> Iterator[ReadableCopy]:
    """It lacks what no model is shown, and the files through which an agent could instruct the reader."""
    files = spec.repo.files(commit)
    if hidden := [
        path for path in files if scope.hides(path) or _instructs_a_host(path) or steers_a_host(path)
    ]:
        commit = spec.repo.commit_without(commit, hidden)
    with lease_slot(replace(spec, links=()), "read") as workspace:
        workspace.materialize(commit, workspace.scratch, setup=False)
        yield ReadableCopy(workspace, scope)
