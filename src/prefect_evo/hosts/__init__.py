"""Hosts: the coding agents that users already have. A file for each says how it is run and set up."""

from prefect_evo.errors import PevoError
from prefect_evo.hosts.base import Host
from prefect_evo.hosts.claude_code import ClaudeCode
from prefect_evo.hosts.codex import Codex
from prefect_evo.hosts.cursor import Cursor
from prefect_evo.hosts.hermes import Hermes
from prefect_evo.hosts.openclaw import OpenClaw
from prefect_evo.hosts.opencode import Opencode
from prefect_evo.hosts.pi import Pi
from prefect_evo.text import one_line

HOSTS: dict[str, Host] = {
    host.name: host for host in (ClaudeCode(), Codex(), Cursor(), Hermes(), OpenClaw(), Opencode(), Pi())
}


def find_host(name: str) -> Host | None:
    spelling = "-".join(name.lower().replace("_", " ").split())
    return next((host for host in HOSTS.values() if spelling in (host.name, host.program)), None)


def host_named(name: str) -> Host:
    if host := find_host(name):
        return host
    raise PevoError(f"{one_line(name, 60)!r} is not a host.", f"choose one of {', '.join(HOSTS)}.")


def hosts_on_path() -> list[Host]:
    return [host for host in HOSTS.values() if host.executable()]
