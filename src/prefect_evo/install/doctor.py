"""Proving that a host's hooks deliver, in both directions."""

import json
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any, Literal

from prefect_evo.budget.pool import Account, Budget
from prefect_evo.errors import AgentFailure
from prefect_evo.hooks import client, dispatch, locations, repos, sender
from prefect_evo.hosts.base import Call
from prefect_evo.hosts.layout import hook_command
from prefect_evo.hosts.session import run_host
from prefect_evo.install import codex_trust
from prefect_evo.install.installation import Installation
from prefect_evo.process.command import Finished, run_command
from prefect_evo.process.threads import wait_until
from prefect_evo.text import listing, one_line
from prefect_evo.workspace.environment import inherited

DELIVERY_SECONDS = 30
_QUESTION = "A hook has told you the probe's word. Answer with that word alone."


@dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "warning", "failed"]
    text: str
    fix: str = ""


def examine(
    installation: Installation, folder: Path, server: Mapping[str, str] | None, *, live: bool
) -> Iterator[Finding]:
    """Check that a host's hooks deliver.

    `server` holds the variables that lead to Prefect. With `live`, the host itself runs for one turn.
    """
    host, user = installation.host, "" if installation.target.project else " --user"
    if found := host.executable():
        yield Finding("host", "ok", f"It is at {found}.")
    else:
        state: Literal["failed", "warning"] = "failed" if live else "warning"
        yield Finding("host", state, f"`{host.program}` is not on PATH.", f"install it: {host.package}")
    if faults := installation.faults():
        text = f"Missing or out of date: {listing(map(str, faults), 3)}."
        yield Finding("files", "failed", text, f"pevo install {host.name}{user}")
        return
    yield Finding("files", "ok", "Its skills, roles and hooks are up to date.")
    if host.name == "codex" and found and not codex_trust.is_trusted(installation):
        fix = f"pevo install codex{user} --trust"
        yield Finding("trust", "failed", "Codex does not trust our hooks.", fix)
    if (place := locations.locate(str(folder))) and place.root not in repos.registered():
        yield Finding("repository", "failed", "It is not registered, so it sends no events.", "pevo register")
    with tempfile.TemporaryDirectory() as scratch:
        trial = _Probe(installation, folder, Path(scratch))
        yield trial.through_host() if live and found else trial.directly()
        if event := trial.event():
            yield _delivery(event, server)


class _Probe:
    def __init__(self, installation: Installation, folder: Path, scratch: Path) -> None:
        self._advice = installation.layout.advice
        self._host = installation.host
        self._folder = folder
        self._scratch = scratch
        self._word = secrets.token_hex(4)
        (scratch / client.WORD).write_text(self._word)

    def event(self) -> str:
        return locations.read(self._scratch / client.HEARD)

    def directly(self) -> Finding:
        said = json.dumps({"hook_event_name": "SessionStart", "cwd": str(self._folder)})
        command = ["/bin/sh", "-c", hook_command(self._host.name)]
        finished = self._run(command, {"PATH": "", "PEVO_HOOK_DEBUG": "1"}, timeout=30, stdin=said)
        if self._word in finished.output:
            return Finding("hook", "ok", "The installed command answers. --live has the host itself call it.")
        text = f"The installed command failed: {one_line(finished.output.rpartition(chr(10))[2])}"
        return Finding("hook", "failed", text, f"see that {locations.state_dir()} can be written.")

    def through_host(self) -> Finding:
        host = self._host
        try:
            call = Call(_QUESTION, "none", None, 300, self._scratch, hooked=True)
            words = run_host(host, call, self._run, Account(Budget())).words
        except AgentFailure as failure:
            fix = f"see that `{host.program}` works and is logged in."
            return Finding("hook", "failed", f"{failure}", fix)
        if self._word in words:
            return Finding("hook", "ok", f"{host.title} called the hook, and its model read the answer.")
        fix = self._advice or f"update {host.title}, and see that its hooks are turned on."
        what = "did not call the hook"
        if self.event():
            what = "called the hook, but its model did not repeat the answer"
        return Finding("hook", "failed", f"{host.title} {what}.", fix)

    def _run(self, argv: Sequence[str], env: Mapping[str, str], **options: Any) -> Finished:
        own = {"PWD": str(self._folder), "PEVO_PROBE": str(self._scratch)}
        variables = {**inherited(for_agent=True), **own, **env}
        return run_command(argv, cwd=self._folder, env=variables, log=self._scratch / "log", **options)


def _delivery(event: str, server: Mapping[str, str] | None) -> Finding:
    start = "start pevo up, or set PREFECT_API_URL and its key where the host runs."
    if not server:
        return Finding("prefect", "warning", "No server is running, so events wait on disk.", start)
    if event == client.NO_ROOM:
        return Finding("prefect", "failed", "The buffer of events is full.", start)
    dispatch.start_sender()
    url = server["PREFECT_API_URL"]
    try:
        api = sender.Server(server)
        if not wait_until(lambda: not api.missing([{"id": event}]), every=0.3, timeout=DELIVERY_SECONDS):
            text = f"The hook's event did not reach {url} in {DELIVERY_SECONDS} s."
            return Finding("prefect", "failed", text, "see that no pevo up delivers to another server.")
    except (OSError, HTTPException, ValueError, KeyError) as error:
        return Finding("prefect", "failed", f"{url} cannot be used: {one_line(str(error))}.", start)
    return Finding("prefect", "ok", f"The hook's event was read back from {url}.")
