"""The options of `pevo ship`, and what can be refused before anything is measured."""

import math
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from prefect_evo.conventions.policy import Policy, ai_policy
from prefect_evo.errors import PevoError
from prefect_evo.outcome import Status
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.report.findings import offers, price_of
from prefect_evo.report.front import trade_off_front
from prefect_evo.ship.project_checks import hook_command
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import one_line

LONGEST_REVIEW = 100_000


@dataclass(frozen=True)
class ShipOptions:
    experiment: str = "best"
    branch: str | None = None
    onto: str = "HEAD"
    trim: bool = False
    patch: str | None = None
    push: str | None = None
    pull_request: bool = False
    formatter: str | None = None
    hooks: bool = False
    update: bool = False
    split: bool = False
    revise: str | None = None
    polish: bool = True
    agent: str | None = None
    max_dollars: float | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From the flow's parameters or the command's flags."""
        options = cls(**{name: given[name] for name in cls.__annotations__})
        return replace(options, trim=False) if given["keep_all"] else options

    @property
    def remote(self) -> str | None:
        return self.push or ("origin" if self.pull_request else None)

    @property
    def tends_requests(self) -> bool:
        """Whether it looks after the study's pull requests, which goes on when there is no new win."""
        return self.split and self.update and self.pull_request


def check_options(study: Study, options: ShipOptions) -> tuple[Experiment, str]:
    """The experiment, and the commit that it goes onto."""
    repo, experiment = study.repo, study.find(options.experiment)
    _require_compatible(options)
    if options.revise is None and (experiment.parent or not options.tends_requests):
        _require_shippable(study, experiment)
    if options.split and experiment.status is not Status.KEPT:
        raise PevoError(f"{experiment.id} is a trade-off, so it has no wins to split.", "leave out --split.")
    if not (onto := repo.resolve(f"{options.onto}^{{commit}}")):
        raise PevoError(f"{one_line(options.onto, 80)!r} names no commit.", "give a branch with --onto.")
    if options.branch is not None:
        _require_branch_name(study, options, experiment, options.branch)
    if options.patch and (Path(options.patch).exists() or not Path(options.patch).parent.is_dir()):
        raise PevoError(f"{options.patch} exists already, or its folder does not.", "give another --patch.")
    if options.remote and options.remote not in user_repo.remotes(repo):
        raise PevoError(
            f"There is no remote {options.remote!r}.", "name one with --push; git remote lists them."
        )
    if options.pull_request:
        _require_welcome(repo, onto)
    if options.hooks:
        hook_command(repo, onto)
    return experiment, onto


def _require_compatible(options: ShipOptions) -> None:
    if options.patch and (options.branch or options.remote or options.update):
        raise PevoError(
            "A patch makes no branch to name or to push.", "leave out --patch, or the other flag."
        )
    if options.split and (options.patch or options.trim):
        raise PevoError("--split goes with neither --patch nor --trim.", "leave one of them out.")
    if options.max_dollars is not None and not 0 < options.max_dollars < math.inf:
        raise PevoError("--max-dollars must be a number above 0.", "to spend nothing, pass --no-polish.")
    if options.revise is None:
        return
    if options.split or options.patch or options.trim or options.update:
        cause = "--revise adds one commit to a branch, so it takes no --split, --patch, --trim or --update."
        raise PevoError(cause, "leave that out. --branch names the branch, and --push pushes it.")
    if not 0 < len(options.revise.strip()) <= LONGEST_REVIEW:
        cause = f"The review is empty, or has over {LONGEST_REVIEW:,} characters."
        raise PevoError(cause, 'give what the reviewer asked for, as in --revise "Name the constant".')


def _require_branch_name(study: Study, options: ShipOptions, experiment: Experiment, name: str) -> None:
    repo = study.repo
    if not name or repo.text("check-ref-format", "--branch", name, check=False) != name:
        raise PevoError(f"{name!r} is not a valid branch name.", "give another with --branch.")
    if options.update or options.split or options.revise:
        return
    tip = repo.resolve(f"refs/heads/{name}")
    if tip and experiment.id not in (one.experiment for one in study.trailers_in("--no-walk", tip)):
        raise branch_taken(name)


def _require_welcome(repo: Repo, onto: str) -> None:
    if (policy := ai_policy(repo, onto)) and policy.bans:
        raise PevoError(
            f"{policy_line(policy)} So no pull request was opened, and nothing was pushed.",
            "leave out --pr to get a branch for your own use, or ask the maintainers first.",
        )
    if not shutil.which("gh"):
        raise PevoError("Opening a pull request takes GitHub's `gh`.", "install it, or use --push alone.")


def policy_line(policy: Policy) -> str:
    rule = "bans" if policy.bans else "has a rule for"
    return (
        f'The project {rule} contributions such as this one. {policy.file}: "{one_line(policy.quote, 400)}"'
    )


def branch_taken(name: str) -> PevoError:
    return PevoError(f"The branch {name} exists already, and was left alone.", "give another with --branch.")


def _require_shippable(study: Study, experiment: Experiment) -> None:
    if not experiment.parent:
        if study.held():
            cause = "No win is kept yet. Each proven gain has a price that is yours to judge."
            raise _held(study, experiment, cause)
        raise PevoError("There is nothing to ship: no change has proved better.", "run pevo optimize.")
    if experiment.status is Status.KEPT:
        return
    for one in (experiment, *study.sources_of(experiment)):  # A trade-off holds what it builds on.
        if one.status is Status.HELD:
            why = "is held" if one is experiment else f"builds on {one.id}, which is held"
            raise _held(study, one, f"{experiment.id} {why}, so it does not ship.")
    if experiment not in trade_off_front(study):
        raise PevoError(
            f"{experiment.id} is {experiment.status}, not kept.",
            "pevo frontier lists the kept ones, and with --trade-offs the others that can be shipped.",
        )


def _held(study: Study, win: Experiment, cause: str) -> PevoError:
    if win.epoch != study.epoch().number:
        return PevoError(
            f"{cause} Its price: {'; '.join(price_of(win))}.",
            f"it is of an earlier epoch, so try its edit again: pevo new --from {win.id}",
        )
    held = offers(study, win)
    lines = [cause, *(line for offer in held for line in offer.lines())]
    fix = f"if the gain is worth its price, run {held[0].accept}, and ship again."
    return PevoError("\n".join(lines), fix)
