"""`pevo install`, `update`, `uninstall` and `doctor`."""

import os
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prefect_evo.cli.common import emit
from prefect_evo.errors import PevoError
from prefect_evo.hooks import repos
from prefect_evo.hosts import HOSTS, host_named
from prefect_evo.hosts.base import Host
from prefect_evo.hosts.layout import Target
from prefect_evo.hosts.session import require_installed
from prefect_evo.install import codex_trust
from prefect_evo.install.doctor import examine
from prefect_evo.install.installation import Installation
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import find_repo
from prefect_evo.service.server import running_server
from prefect_evo.text import count

_TRUST = "Codex runs no hook until you trust it: pass --trust, or use /hooks inside Codex."


def install(arguments: Namespace) -> None:
    host, repo = host_named(arguments.host), _repo()
    if arguments.trust:
        if host.name != "codex":
            raise PevoError("--trust is only for Codex.", "leave it out.")
        require_installed(host)
    installation = _chosen(host, repo, user=arguments.user)
    changed = installation.install(force=arguments.force)
    if arguments.trust:
        changed += codex_trust.trust(installation)
    if repo:
        repos.register(str(repo.root))
    view, line = _result(installation, changed, "Installed")
    lines = [
        line,
        "" if host.has_projects or arguments.user else f"{host.title} loads plugins only from there.",
        "" if host.executable() else f"`{host.program}` is not on PATH. To get it: {host.package}",
        _TRUST if host.name == "codex" and not installation.manifest.extras else "",
        installation.layout.advice,
        "Its hooks hold paths of this machine, so do not commit them." if installation.target.project else "",
        f"Next: pevo doctor {host.name}",
    ]
    emit(arguments, view, filter(None, lines))


def update(arguments: Namespace) -> None:
    results = []
    for installation in _existing(arguments):
        changed = installation.install(force=arguments.force)
        if installation.manifest.extras and installation.host.executable():
            changed += [] if codex_trust.is_trusted(installation) else codex_trust.trust(installation)
        results.append(_result(installation, changed, "Updated"))
    emit(arguments, [view for view, _ in results], [line for _, line in results])


def uninstall(arguments: Namespace) -> None:
    host = host_named(arguments.host)
    installation = _chosen(host, _repo(), user=arguments.user)
    changed, kept = installation.uninstall(force=arguments.force)
    view, line = _result(installation, changed, "Removed")
    lines = [line if changed else f"Nothing of pevo's was in {view['folder']}."]
    lines += [f"Kept, since it is not as pevo wrote it: {path}" for path in kept]
    if installation.target.project and Installation(host, Target(None, ())).exists():
        lines.append("It is still installed for the user; --user removes that.")
    emit(arguments, {**view, "kept": list(map(str, kept))}, lines)


def doctor(arguments: Namespace) -> int:
    repo, views, lines = _repo(), [], []
    with supervised():
        for installation in _existing(arguments):
            folder = repo.root if repo else Path.cwd()
            findings = list(examine(installation, folder, _server(), live=arguments.live))
            views.append({**_view(installation), "findings": list(map(asdict, findings))})
            lines.append(f"{installation.host.title}, in {views[-1]['folder']}")
            for finding in findings:
                lines.append(f"  {finding.state:<8} {finding.check:<11} {finding.text}")
                if finding.fix:
                    lines.append(f"{'':23}Fix: {finding.fix}")
    emit(arguments, views, lines)
    return int(any(finding["state"] == "failed" for view in views for finding in view["findings"]))


def _repo() -> Repo | None:
    return find_repo(Path.cwd()) if Repo.at(Path.cwd()) else None


def _chosen(host: Host, repo: Repo | None, *, user: bool) -> Installation:
    if not (repo or user) and host.has_projects:
        raise PevoError(f"{Path.cwd()} is not inside a git repository.", "change to one, or pass --user.")
    project = repo.root if repo and host.has_projects and not user else None
    return Installation(host, Target(project, (repo.git_dir,) if repo else ()))


def _existing(arguments: Namespace) -> list[Installation]:
    repo, hosts = _repo(), [host_named(arguments.host)] if arguments.host else HOSTS.values()
    levels = [True] if arguments.user or not repo else [False, True]
    candidates = (_chosen(host, repo, user=user) for host in hosts for user in levels)
    by_folder = {one.host.folder(one.target): one for one in candidates}
    if found := [one for one in by_folder.values() if one.exists()]:
        return found
    name = host_named(arguments.host).name if arguments.host else None
    raise PevoError(f"pevo is not installed in {name or 'any host'} here.", f"pevo install {name or 'HOST'}")


def _view(installation: Installation) -> dict[str, Any]:
    host, target = installation.host, installation.target
    scope = "project" if target.project else "user"
    return {"host": host.name, "scope": scope, "folder": str(host.folder(target))}


def _result(installation: Installation, changed: list[Path], verb: str) -> tuple[dict[str, Any], str]:
    view = {**_view(installation), "changed": sorted(map(str, set(changed)))}
    what = f"skills, roles and hooks for {installation.host.title} in {view['folder']}"
    if not changed:
        return view, f"The {what} are up to date."
    return view, f"{verb} the {what} ({count(len(view['changed']), 'file')})."


def _server() -> dict[str, str] | None:
    """The one that hooks deliver to."""
    if found := running_server():
        return dict(zip(("PREFECT_API_URL", "PREFECT_API_AUTH_STRING"), found, strict=True))
    return dict(os.environ) if os.environ.get("PREFECT_API_URL") else None
