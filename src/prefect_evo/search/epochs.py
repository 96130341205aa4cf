"""Epochs: which base commit a run measures, and whether its scores compare with the stored ones."""

import hashlib
import json
import os
from dataclasses import dataclass

from prefect_evo.backends.start import is_remote
from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.purposes import HOLDOUT
from prefect_evo.paths import named_by_any, outside_scripts, within
from prefect_evo.process.confine import require_bubblewrap
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import ABSENT, Repo
from prefect_evo.scope import Scope, commands_of
from prefect_evo.scores.shape import READER, StoredRun, reread
from prefect_evo.stats.budget import SETTINGS
from prefect_evo.study.records import Epoch, Measurement
from prefect_evo.study.store import Study
from prefect_evo.text import listing
from prefect_evo.workspace.files import has_junk_name
from prefect_evo.workspace.links import Link, fingerprint
from prefect_evo.workspace.spec import StudySpec, python_roots

_MEANING = {"benchmark", "goal", "metric", "limits", "gates", "holdout", "setup", "python_path", "noise"}
_ALSO_MEANING = ("score_format", "probe", "screen", "final_test", "tie_break", "cost_metric", "warm_start")
_TOOLS = {".claude", ".codex", ".cursor", ".opencode", ".pi", ".evo"}
IMPORTED = "imported"
"""In the fingerprint of an epoch that another tool measured."""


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
    head, epoch = tip or repo.head(), study.latest_epoch() if study else None
    if config.warm_start and is_remote(config.search.backend):
        raise PevoError("Checkpoints do not travel to other machines.", "drop warm_start, or measure here.")
    if config.confine:
        require_bubblewrap()
    links = tuple(Link.to(repo.root, name) for name in config.link)
    scope = Scope(repo, head, config)
    digests = _fingerprint(repo, config, links)
    base, reason, warnings = head, None, []
    if epoch is None:
        reason = "the study began"
    elif rebase:
        reason = "it was rebased"
    elif tip and tip != epoch.base:
        reason = f"the branch that it follows moved to {tip[:10]}"
    else:
        changed = [name for name in digests if digests[name] != epoch.fingerprint.get(name, digests[name])]
        if changed := changed + _other_changes(repo, config, epoch):
            reason = f"{listing(changed, 20)} changed"
        elif IMPORTED in epoch.fingerprint:
            reason = "the scores so far were imported"
        elif study and (misread := _misreading(study, epoch)):
            reason = f"its earlier scores cannot be trusted: {misread}"
        newer = {change.path for change in repo.changes(epoch.base, head) if change.new_mode != ABSENT}
        scripts = named_by_any(commands_of(config), newer)
        # New commands come with their scripts, so the base moves only if the pinned one lacks those.
        if head != epoch.base and not (changed and scripts):
            base, scope = epoch.base, Scope(repo, epoch.base, config)
            unused = f", without your changes to {listing(sorted(scripts))}" if scripts else ""
            warnings.append(
                f"HEAD has moved. The study stays on its base {base[:10]}{unused}; --rebase starts from HEAD."
            )
    for link in links:
        if link.shared and any(within(path, {link.name}) for path in scope.files):
            raise PevoError(
                f"The linked path {link.name} is too large to copy, and holds tracked files.",
                "link the ignored files or folders inside it instead.",
            )
    if not tip:
        warnings += _uncommitted(
            repo, config, scope, refuse=bool(reason) and base == head and not allow_dirty
        )
    if absent := ".gitmodules" in scope.files and user_repo.absent_submodules(repo, base):
        warnings.append(f"Submodules will be empty ({listing(absent)}). Run git submodule update --init.")
    python_path = python_roots(scope.files) if config.python_path is None else tuple(config.python_path)
    if study and epoch and not reason:
        _store_settings(study, epoch, config)
    known = Calibration.model_validate(epoch.calibration) if epoch and not reason else Calibration()
    return EpochSpec(
        known.applied_to(StudySpec(repo, config, links, python_path)), base, scope, digests, reason, warnings
    )


def _store_settings(study: Study, epoch: Epoch, config: StudyConfig) -> None:
    """Keep what `pevo status` says about noise in step with settings that start no epoch."""
    if (settings := epoch.config | config.model_dump(include={*SETTINGS})) != epoch.config:
        study.change(Epoch, {"number": epoch.number}, config=settings)


def _fingerprint(repo: Repo, config: StudyConfig, links: tuple[Link, ...]) -> dict[str, str]:
    """A digest for each thing that gives a score its meaning. Files in the repository go with the base."""
    scripts = [path for command in commands_of(config) for path in outside_scripts(command, repo.root)]
    parts = {
        **config.model_dump(include=_MEANING),
        "linked data": [(link.name, fingerprint(link.source, strict=False)[0]) for link in links],
        "a script outside the repository": [_digest(path.read_bytes()) for path in scripts],
    }
    return {name: _digest(json.dumps(part).encode()) for name, part in parts.items()}


def _other_changes(repo: Repo, config: StudyConfig, epoch: Epoch) -> list[str]:
    """The settings that change what is measured and have no digest, if they differ from the epoch's."""
    old, commands = StudyConfig.model_construct(**epoch.config), commands_of(config)
    changed = [key for key in _ALSO_MEANING if getattr(old, key) != getattr(config, key)]
    if old.target != config.target:
        scripts = repo.read(f"{epoch.base}:{path}" for path in named_by_any(commands, repo.files(epoch.base)))
        scripts += [path.read_bytes() for command in commands for path in outside_scripts(command, repo.root)]
        if any("{target}" in one for one in commands) or b"PEVO_TARGET" in b" ".join(
            [*map(os.fsencode, commands), *scripts]
        ):
            changed.append("the target")
    return changed


def _misreading(study: Study, epoch: Epoch) -> str | None:
    """Read an older release's logs by today's rules. If all was read rightly, store today's shapes."""
    calibration, objective = Calibration.model_validate(epoch.calibration), epoch.objective
    limited = [limit.metric for limit in objective.limits]
    for model, purposes in (
        (calibration.benchmark, ("baseline", "screen")),
        (calibration.holdout, (HOLDOUT,)),
    ):
        if not (model and model.shape) or model.shape.reader == READER:
            continue
        runs: list[StoredRun] = []
        for kept in (study.get(epoch.baseline), *study.wins(epoch)):
            own = study.all(Measurement, experiment=kept.id, subject=kept.id, attempt=kept.attempt)
            run = next((run for run in own if run.purpose in purposes), None)
            if (
                run
                and run.score is not None
                and (log := study.evidence_dir(kept.id, kept.attempt) / run.log).is_file()
            ):
                runs.append((log.read_text(encoding="utf-8", errors="replace"), run.score, run.metrics))
            elif not runs:
                break
        held_out = model is calibration.holdout
        if held_out and not runs:  # Its logs are gone, and the benchmark's were read rightly.
            continue
        shape = reread(model.shape, objective.metric, [] if held_out else limited, runs)
        if isinstance(shape, str):
            return "the held-out check's score is read differently now" if held_out else shape
        setattr(calibration, "holdout" if held_out else "benchmark", model.but(shape=shape))
        study.change(Epoch, {"number": epoch.number}, calibration=calibration.model_dump())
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
    vital |= named_by_any(commands_of(config), loose)
    if vital and refuse:
        raise PevoError(
            f"There are uncommitted changes in {listing(sorted(vital))}, and only commits are measured.",
            "commit or stash them. To go on without them, pass --allow-dirty.",
        )
    if not loose:
        return []
    names = listing([*sorted(vital), *sorted(loose - vital)])
    return [f"Uncommitted changes are not measured: {names}. To include them, commit them and pass --rebase."]
