"""What a study's workspaces are built from, as a value."""

import sys
from dataclasses import dataclass

from prefect_evo.config.schema import StudyConfig
from prefect_evo.paths import gitignore_matcher, matcher, named_files
from prefect_evo.repo.git import Repo
from prefect_evo.workspace.links import Link

is_manifest = gitignore_matcher("""
    pyproject.toml setup.py setup.cfg requirements*.txt constraints*.txt requirements/ Pipfile environment.yml
    package.json package-lock.json pnpm-lock.yaml *.lock Cargo.toml go.mod go.sum Gemfile pom.xml
    build.gradle build.gradle.kts CMakeLists.txt
""")


@dataclass(frozen=True)
class StudySpec:
    repo: Repo
    config: StudyConfig
    links: tuple[Link, ...]
    python_path: tuple[str, ...]
    built: tuple[str, ...] = ()
    """The suffixes of the sources that set-up was found to build or copy."""
    incremental: tuple[str, ...] = ()
    """Those whose change it was found to notice with its last build still in place."""
    stale: tuple[str, ...] = ()
    """The files whose change was not noticed with the last build in place. Each gets a clean build."""
    unseen: tuple[str, ...] = ()
    """Files and folders that a confined command cannot read, in the workspace or by an absolute path."""

    def is_setup_input(self, path: str) -> bool:
        if named_files(self.config.setup or "", {path}) or path.lower().endswith(self.built):
            return True
        return path in self.stale or is_manifest(path) or matcher(self.config.setup_inputs)(path)


def python_roots(files: dict[str, str]) -> tuple[str, ...]:
    """The folders that an editable install would put on Python's path."""
    sources = [path for path in files if path.endswith(".py")]
    roots = []
    for root, prefix in (("src", "src/"), (".", "")):
        inside = [path.removeprefix(prefix) for path in sources if path.startswith(prefix)]
        modules = {path.removesuffix("/__init__.py").removesuffix(".py") for path in inside}
        # On PYTHONPATH, a types.py would hide the standard one from every tool that we run.
        if inside and "__init__" not in modules and not (modules - {"test"}) & sys.stdlib_module_names:
            roots.append(root)
    return tuple(roots)
