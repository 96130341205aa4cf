"""The packages that a JavaScript project declares, as a set-up that installs them in the workspace."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from prefect_evo.suggest.project import Project, table
from prefect_evo.suggest.suggestion import Environment, aside, chain

_NOT_BUILT = re.compile(r"Cannot find (module|package)|ERR_MODULE_NOT_FOUND|Failed to resolve")
_DEPENDENCIES = ("dependencies", "devDependencies")


@dataclass(frozen=True)
class Packages(Environment):
    install: str = ""
    unused_build: str = ""
    """The project's own build, until a command turns out to need it."""
    build: str = ""

    def setup(self, build: str) -> str:
        builds = chain(self.build, build)
        if self.install and builds:  # Set-up then runs for each edit. A changed manifest empties the folder.
            return f"{{ test -d node_modules || {{ {self.install}; }}; }} && {builds}"
        return self.install or builds

    def mended(self, output: str) -> Self | None:
        if self.unused_build and _NOT_BUILT.search(output):
            return replace(self, build=self.unused_build, unused_build="")
        return None


def manager_of(project: Project) -> str:
    """The command of its package manager. One that the user lacks is fetched by npx."""
    named, _, version = str(project.data("package.json").get("packageManager", "")).partition("@")
    if named == "pnpm" or "pnpm-lock.yaml" in project.files:
        return "pnpm" if shutil.which("pnpm") else f"npx --yes pnpm@{version.partition('+')[0] or 10}"
    if named != "yarn" and "yarn.lock" not in project.files:
        return "npm"
    if _is_modern_yarn(project):
        return f"npx --yes --package @yarnpkg/cli-dist@{version.partition('+')[0] or 4} yarn"
    return "yarn" if shutil.which("yarn") else "npx --yes yarn@1"


def node_environments(project: Project, files: Sequence[str], ignored: list[str]) -> Iterator[Environment]:
    """A fresh installation, and else the user's own."""
    manager, manifest = manager_of(project), project.data("package.json")
    is_workspace = "workspaces" in manifest or "pnpm-workspace.yaml" in project.files
    build = f"{manager} run build" if "build" in project.scripts() else ""
    if is_workspace and not build and "yarn" not in manager:
        build = f"{manager} run {'--workspaces' if manager == 'npm' else '-r'} --if-present build"
    has_packages = is_workspace or any(table(manifest, key) for key in _DEPENDENCIES)
    installs = [_install(project, manager)] if has_packages else []
    homes = tuple({path.rpartition("/")[0] + "/" for path in files if "/" in path})
    for path in project.named(r"/package\.json$") if homes and not is_workspace else ():
        if (
            path.startswith(homes)
            and "bench" in path
            and any(table(project.data(path), key) for key in _DEPENDENCIES)
        ):
            installs.append(aside(path.removesuffix("package.json"), "npm install --no-package-lock"))
    if installs:
        yield Packages((), chain(*installs), build)
    linked = [path for path in ignored if path.rpartition("/")[2] == "node_modules"]
    if linked or not installs:
        yield Packages(linked, "", build)


def _install(project: Project, manager: str) -> str:
    if manager == "npm":
        return "npm ci" if "package-lock.json" in project.files else "npm install --no-package-lock"
    if not {"pnpm-lock.yaml", "yarn.lock"}.intersection(project.files):
        return f"{manager} install"
    return f"{manager} install {'--immutable' if _is_modern_yarn(project) else '--frozen-lockfile'}"


def _is_modern_yarn(project: Project) -> bool:
    return "__metadata:" in project.text("yarn.lock")[:1000]
