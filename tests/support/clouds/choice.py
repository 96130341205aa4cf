"""A provider with its service running, saved as a block in the way that a user saves one."""

import contextlib
import importlib
import os
import shlex
import types

from support.clouds import KEY

_STAND_INS = {
    "ssh": "sshd.Ssh",
    "manual": "sshd.Manual",
    "e2b": "e2b.E2b",
    "daytona": "daytona.Daytona",
    "modal": "modal.Modal",
    "aws": "machines.Aws",
    "azure": "machines.Azure",
}
LIVE = shlex.split(os.environ.get("LIVE_PROVIDER", ""))
"""Opt-in: the words for `pevo provider add`, less the name. The contract then runs on that service too."""
PROVIDERS = list(_STAND_INS)


@contextlib.contextmanager
def provided(project, name, monkeypatch):
    if name == "live":
        running = contextlib.nullcontext(types.SimpleNamespace(settings=LIVE, env={}))
    else:
        module, kind = _STAND_INS[name].split(".")
        running = getattr(importlib.import_module(f"support.clouds.{module}"), kind)(
            project.outside / "cloud"
        )
    with running as cloud:
        for variable, value in {"THE_PROVIDERS": KEY, **cloud.env}.items():
            monkeypatch.setenv(variable, value)
        cloud.spec = save(project, cloud.settings)
        monkeypatch.delenv("THE_PROVIDERS")
        yield cloud


def save(project, settings):
    kind, *rest = settings
    return project.json("provider", "add", kind, "test", *rest, "--force")["backend"]
