"""Epochs: which base commit a run measures, and whether its scores compare with the stored ones."""

import hashlib
import json
import os
from dataclasses import dataclass
from typing import Any

from prefect_evo.backends.start import is_remote
from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.schema import SETTINGS, StudyConfig
from prefect_evo.config.setting import Effect
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.purposes import HOLDOUT
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.paths import named_by_any, outside_scripts, within
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import ABSENT, Repo
from prefect_evo.scope import Scope
from prefect_evo.score_kind import kind_of
from prefect_evo.scores.shape import READER, StoredRun, reread
from prefect_evo.search.consent import require_agreement
from prefect_evo.study.records import Epoch, Measurement
from prefect_evo.study.store import Study
from prefect_evo.text import listing
from prefect_evo.workspace.files import has_junk_name
from prefect_evo.workspace.isolation import require_isolation
from prefect_evo.workspace.links import Link, fingerprint
from prefect_evo.workspace.spec import StudySpec, python_roots

_TARGET = "the target"
_TOOLS = {".claude", ".codex", ".cursor", ".opencode", ".pi", ".evo"}
IMPORTED = "imported"
"""In the fingerprint of an epoch that another tool measured."""
UNCALIBRATED = "uncalibrated"
"""In that of an epoch whose agents have started, and whose baseline has had only its first run."""


@dataclass(frozen=True)
class EpochSpec:
    """The base commit that a run measures, and how."""

    spec: StudySpec
    base: str
    scope: Scope
    fingerprint: dict[str, str]
    new_epoch: str | None
    """Why a baseline must be measured; None if the stored one stands."""
    warnings: list[str]


def resolve_epoch(
    repo: Repo,
    config: StudyConfig,
    study: Study | None = None,
    *,
    rebase: bool = False,
    tip: str | None = None,
    allow_dirty: bool = False,
) -> EpochSpec:
    """Stay in the study's epoch if its scores still compare, or else describe a new one.

    With `tip`, the commit of a followed branch, the base moves there and the checkout does not matter.
    """
    if study:
        require_agreement(study)
    head, epoch = tip or repo.head(), study.latest_epoch() if study else None
    if config.warm_start and is_remote(config.search.backend):
        raise PevoError("Checkpoints do not travel to other machines.", "drop warm_start, or measure here.")
    if is_remote(config.search.backend) and (beside := [one for one in config.link if one.startswith("../")]):
        fix = "have `setup` fetch it, or measure here."
        raise PevoError(
            f"{beside[0]} lies outside the repository, and does not travel to other machines.", fix
        )
    if config.confine is True or not is_remote(config.search.backend):
        require_isolation(config)
    links = tuple(Link.to(repo.root, name) for name in config.link)
    scope = Scope(repo, head, config)
    digests = _fingerprint(repo, config, links)
    base, reason, warnings = head, None, []
    if epoch is None:
        reason = "the study began"
    elif UNCALIBRATED in epoch.fingerprint:
        reason = epoch.reason
    elif rebase:
        reason = "it was rebased"
    elif tip and tip != epoch.base:
        reason = f"the branch that it follows moved to {tip[:10]}"
    else:
        if changed := _changed(repo, config, epoch, digests):
            reason = f"{listing(changed, 20)} changed"
        elif IMPORTED in epoch.fingerprint:
            reason = "the scores so far were imported"
        elif study and (misread := _misreading(study, epoch)):
            reason = f"its earlier scores cannot be trusted: {misread}"
        newer = {change.path for change in repo.changes(epoch.base, head) if change.new_mode != ABSENT}
        scripts = named_by_any(config.commands, newer)
        # New commands come with their scripts, so the base moves only if the pinned one lacks those.
        if head != epoch.base and not (changed and scripts):
            base, scope = epoch.base, Scope(repo, epoch.base, config)
            unused = f", without your changes to {listing(sorted(scripts))}" if scripts else ""
            warnings.append(
                f"HEAD has moved. The study stays on its base {base[:10]}{unused}; "
                "pevo optimize --rebase starts from HEAD."
            )
    for link in links:
        if link.shared and any(within(path, {link.name}) for path in scope.files):
            raise PevoError(
                f"The linked path {link.name} is too large to copy, and holds tracked files.",
                "link the ignored files or folders inside it instead.",
            )
    if not tip:
        refuse = bool(reason) and base == head and not allow_dirty
        warnings += _uncommitted(repo, config, scope, refuse=refuse)
    if absent := ".gitmodules" in scope.files and user_repo.absent_submodules(repo, base):
        warnings.append(f"Submodules will be empty ({listing(absent)}). Run git submodule update --init.")
    python_path = python_roots(scope.files) if config.python_path is None else tuple(config.python_path)
    if study and epoch and not reason:
        _store_settings(study, epoch, config, digests)
    known = Calibration.model_validate(epoch.calibration) if epoch and not reason else Calibration()
    spec = known.applied_to(StudySpec(repo, config, links, python_path))
    return EpochSpec(spec, base, scope, digests, reason, warnings)


def _store_settings(study: Study, epoch: Epoch, config: StudyConfig, digests: dict[str, str]) -> None:
    """Keep an epoch that goes on in step with the rule by which its edits are judged."""
    judging = {key.partition(".")[0] for key, one in SETTINGS.items() if one.effect is Effect.RULE}
    settings = mask_json(epoch.config | config.model_dump(include=judging))
    if (settings, digests) != (epoch.config, epoch.fingerprint):
        study.change(Epoch, {"number": epoch.number}, config=settings, fingerprint=digests)


def _fingerprint(repo: Repo, config: StudyConfig, links: tuple[Link, ...]) -> dict[str, str]:
    """A digest for each thing that gives a score its meaning. Files in the repository go with the base."""
    parts = {
        **_meaning(config.model_dump()),
        "linked data": [(link.name, fingerprint(link.source, strict=False)[0]) for link in links],
        "a script outside the repository": [*map(_digest, _outside_scripts(repo, config))],
    }
    return {name: _digest(json.dumps(part).encode()) for name, part in parts.items()}


def _meaning(settings: dict[str, Any]) -> dict[str, Any]:
    """Of dumped settings, what gives a score its meaning. A key that they lack has its default."""
    config = StudyConfig.model_construct(**settings)
    return {
        **{key: getattr(config, key) for key, one in SETTINGS.items() if one.effect is Effect.EPOCH},
        _TARGET: config.target,
        "the use of GPUs": bool(config.gpus),  # Which ones are free may differ from day to day.
    }


def _changed(repo: Repo, config: StudyConfig, epoch: Epoch, digests: dict[str, str]) -> list[str]:
    """The names of the digests that are not the epoch's."""
    # For a digest that an earlier release did not store, there are only the settings, which are masked.
    then, now = _meaning(epoch.config), _meaning(config.model_dump())
    alike = {name: digests[name] for name in now if mask_json(then[name]) == mask_json(now[name])}
    stored = alike | epoch.fingerprint
    changed = [name for name in digests if digests[name] != stored.get(name)]
    if _TARGET in changed and not _uses_target(repo, config, epoch.base):
        changed.remove(_TARGET)
    return changed


def _uses_target(repo: Repo, config: StudyConfig, base: str) -> bool:
    commands = config.commands
    scripts = repo.read(f"{base}:{path}" for path in named_by_any(commands, repo.files(base)))
    texts = [*map(os.fsencode, commands), *scripts, *_outside_scripts(repo, config)]
    return any("{target}" in one for one in commands) or any(b"PEVO_TARGET" in text for text in texts)


def _outside_scripts(repo: Repo, config: StudyConfig) -> list[bytes]:
    return [path.read_bytes() for one in config.commands for path in outside_scripts(one, repo.root)]


def _misreading(study: Study, epoch: Epoch) -> str | None:
    """Read an older release's logs by today's rules. If all was read rightly, store today's shapes."""
    calibration, objective = Calibration.model_validate(epoch.calibration), epoch.objective
    limited = [limit.metric for limit in objective.limits]
    for name, purposes in (("benchmark", ("baseline", "screen")), ("holdout", (HOLDOUT,))):
        model, held_out = getattr(calibration, name), name == "holdout"
        if not (model and model.shape) or model.shape.reader == READER:
            continue
        runs: list[StoredRun] = []
        for kept in (study.get(epoch.baseline), *study.wins(epoch)):
            own = study.all(Measurement, experiment=kept.id, subject=kept.id, attempt=kept.attempt)
            run = next((run for run in own if run.purpose in purposes), None)
            log = study.evidence_dir(kept.id, kept.attempt) / (run.log if run else "")
            if run and run.score is not None and log.is_file():
                runs.append((log.read_text(encoding="utf-8", errors="replace"), run.score, run.metrics))
            elif not runs:
                break
        if held_out and not runs:  # Its logs are gone, and the benchmark's were read rightly.
            continue
        shape = reread(model.shape, objective.metric, [] if held_out else limited, runs)
        if isinstance(shape, str):
            return "the held-out check's score is read differently now" if held_out else shape
        setattr(calibration, name, model.but(shape=shape, kind=kind_of(epoch.config, shape.unit)))
        study.update_calibration(**calibration.model_dump())
    return None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _uncommitted(repo: Repo, config: StudyConfig, scope: Scope, *, refuse: bool) -> list[str]:
    edited, untracked = (
        [path for path in paths if path != FILE_NAME and not within(path, set(config.link))]
        for paths in repo.uncommitted()
    )
    untracked = [path for path in untracked if not (has_junk_name(path) or within(path, _TOOLS))]
    loose = {*edited, *untracked}
    vital = {path for path in edited if not scope.refusal(path)} | loose.intersection(config.edit)
    vital |= named_by_any(config.commands, loose)
    if vital and refuse:
        raise PevoError(
            f"There are uncommitted changes in {listing(sorted(vital))}, and only commits are measured.",
            "commit or stash them. To go on without them, "
            "pass --allow-dirty to pevo optimize, pevo new or pevo check.",
        )
    if not loose:
        return []
    names = listing([*sorted(vital), *sorted(loose - vital)])
    advice = "To include them, commit them and run pevo optimize --rebase."
    return [f"Uncommitted changes are not measured: {names}. {advice}"]
