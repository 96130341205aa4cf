"""What a pull has brought that can run, and the user's agreement to it.

A pull records what this clone did not have. The record stays here, so no study can vouch for itself.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from prefect_evo.config.document import has_study
from prefect_evo.config.fields import as_list
from prefect_evo.config.load import load_config
from prefect_evo.config.schema import SETTINGS
from prefect_evo.errors import NotAgreed, PevoError
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.registry import parse_spec
from prefect_evo.repo.git import Repo
from prefect_evo.search.written_probes import Script, saved_scripts
from prefect_evo.study.records import NodeGate, Run
from prefect_evo.study.store import Study, study_names

HOW_TO_AGREE = "if you agree to them, repeat your pevo pull with --trust."
_HARMLESS = ("name", "confine")
"""A stored `confine` can only isolate more."""


@dataclass(frozen=True)
class Command:
    """A gate that was added, a probe that a model wrote, or a stored setting."""

    kind: Literal["gate", "probe", "setting"]
    name: str
    text: str

    @property
    def digest(self) -> str:
        meaning = [self.kind, self.name if self.kind == "setting" else "", self.text]
        return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()


@dataclass
class _Arrivals:
    digests: list[str] = field(default_factory=list)
    """Those of the commands that the user has not agreed to."""
    run: int | None = None
    """The number of the last run that another clone made."""


def note_arrivals(study: Study, probes: Mapping[str, bytes]) -> None:
    """Call it inside the transaction that stores a pull's rows, before its probes are written.

    Other connections then still show what this clone had.
    """
    arrivals, commands = _read(study), [*_commands(study)]
    commands += [Command("probe", name, Script.read(name, content).text) for name, content in probes.items()]
    new = {command.digest for command in commands} - _in_settings_file(study.repo)
    for name in study_names(study.repo)[0]:
        with Study(study.repo, name) as before:
            new -= {command.digest for command in _commands(before)} - set(_read(before).digests)
            if name == study.name and (run := study.last_run()) and run != before.last_run():
                arrivals.run = run.number
    arrivals.digests = sorted(new.union(arrivals.digests))
    _write(study, arrivals)


def waiting(study: Study) -> list[Command]:
    """What could run and has no agreement. Stored settings are used only if pevo.toml lacks the study."""
    if not (digests := set(_read(study).digests)):
        return []
    commands = [command for command in _commands(study) if command.digest in digests]
    if has_study(study.repo.root, study.name):
        commands = [command for command in commands if command.kind != "setting"]
    own = _in_settings_file(study.repo) if commands else set()
    return [command for command in commands if command.digest not in own]


def agree(study: Study, commands: Iterable[Command]) -> None:
    if agreed := {command.digest for command in commands}:
        with study.turn("sharing"):
            arrivals = _read(study)
            arrivals.digests = sorted(set(arrivals.digests) - agreed)
            _write(study, arrivals)


def require_agreement(study: Study) -> None:
    if commands := waiting(study):
        raise NotAgreed(f"{describe(study, commands)}\nNone of them was run.", HOW_TO_AGREE)


def describe(study: Study, commands: Iterable[Command]) -> str:
    """Each in full. A character that a terminal would hide or obey is spelt out."""
    lines = [f"Study {study.name} came with commands that are not from this clone:"]
    for command in commands:
        lines.append(f"  {command.kind} {_spelt_out(command.name)}:")
        lines += [f"    | {_spelt_out(line)}" for line in command.text.rstrip("\n").split("\n")]
    return "\n".join(lines)


def own_last_run(study: Study) -> Run | None:
    """The last run, unless it was pulled. Its agents, its backend and its processes are another's then."""
    run = study.last_run()
    return run if run and run.number != _read(study).run else None


def _commands(study: Study) -> Iterator[Command]:
    for gate in study.all(NodeGate):
        yield Command("gate", gate.name, gate.command)
    for file, script in saved_scripts(study).items():
        yield Command("probe", file.name, script.text)
    if epoch := study.latest_epoch():
        yield from _settings(epoch.config)


def _settings(config: dict[str, Any]) -> Iterator[Command]:
    """All that are not the default, less mere amounts, so that a new setting cannot be overlooked."""
    for key, setting in SETTINGS.items():
        table, _, name = key.rpartition(".")
        value = ((config.get(table) or {}) if table else config).get(name, setting.default)
        if key == "search.agent":  # Only pevo.toml names who edits, and these can do nothing else.
            value = [one for one in as_list(value or []) if parse_spec(one)[0] not in ("command", "tuner")]
            value = value or None
        is_switch = setting.users_only or isinstance(setting.default, bool)
        is_amount = isinstance(value, int | float) and not is_switch
        if key not in _HARMLESS and value != setting.default and not is_amount:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield Command("setting", key, text)


def _in_settings_file(repo: Repo) -> set[str]:
    """The digests of what the user's pevo.toml holds, for any study."""
    commands: list[Command] = []
    for name in study_names(repo)[0]:
        with contextlib.suppress(PevoError):
            config = load_config(repo.root, name)
            commands += _settings(mask_json(config.model_dump()))
            commands += [Command("gate", "", command) for command in config.commands]
    return {command.digest for command in commands}


def _spelt_out(text: str) -> str:
    return "".join(one if one.isprintable() or one == "\t" else ascii(one)[1:-1] for one in text)


def _file(study: Study) -> Path:
    return study.folder / "pulled.json"


def _read(study: Study) -> _Arrivals:
    return _Arrivals(**json.loads(locations.read(_file(study)) or "{}"))


def _write(study: Study, arrivals: _Arrivals) -> None:
    locations.write(_file(study), json.dumps(asdict(arrivals)))
