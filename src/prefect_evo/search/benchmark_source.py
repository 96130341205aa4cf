"""The benchmark's source, as agents and roles are shown it."""

import posixpath
import re

from prefect_evo.coding_agents.plain import excerpts
from prefect_evo.paths import is_source, named_files
from prefect_evo.scope import Scope, held_out_files
from prefect_evo.workspace.spec import StudySpec


def benchmark_source(spec: StudySpec, scope: Scope, commit: str, room: int = 12_000) -> str:
    """The command, the files that it names, and the protected files that those import or read."""
    config = spec.config
    scripts = sorted(named_files(config.benchmark, scope.files))
    source = b"\n".join(spec.repo.read(f"{commit}:{path}" for path in scripts)).decode(errors="replace")
    words = set(re.findall(r"[\w-]+", source))
    used = {
        path
        for path in scope.files
        if posixpath.basename(path).partition(".")[0] in words
        and (path in scope.helpers or (is_source(path) and scope.refusal(path)))
    }
    shown = [*scripts, *sorted(used - {*scripts, *held_out_files(config, scope.files)})]
    return f"$ {config.benchmark}\n{excerpts(spec.repo, commit, shown, config.benchmark, room)}".strip()
