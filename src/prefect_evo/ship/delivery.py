"""Delivering a win: the options of `pevo ship`, and the branch, patch, push and pull request."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.outcome import Status
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.report.front import trade_off_front
from prefect_evo.ship.formatting import hook_command
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import TRAILER, Study
from prefect_evo.text import one_line, tail

_HOSTED = re.compile(
    r"(\w+://)?([^@/]+@)?(?P<host>\w[\w.-]*)(:\d+)?[:/](?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(\.git)?/?"
)
"""A remote's address at a service such as GitHub."""


@dataclass(frozen=True)
class ShipOptions:
    experiment: str = "best"
    branch: str | None = None
    onto: str = "HEAD"
    patch: str | None = None
    push: str | None = None
    pull_request: bool = False
    formatter: str | None = None
    hooks: bool = False
    update: bool = False

    @property
    def remote(self) -> str | None:
        return self.push or ("origin" if self.pull_request else None)


def check_options(study: Study, options: ShipOptions) -> tuple[Experiment, str]:
    """The experiment, and the commit that it goes onto."""
    repo, experiment = study.repo, study.find(options.experiment)
    if not experiment.parent:
        raise PevoError("There is nothing to ship: no change has proved better.", "run pevo optimize.")
    if experiment.status is not Status.KEPT and experiment not in trade_off_front(study):
        raise PevoError(
            f"{experiment.id} is {experiment.status}, not kept.",
            "pevo frontier lists the kept ones, and with --trade-offs the others that can be shipped.",
        )
    if not (onto := repo.resolve(f"{options.onto}^{{commit}}")):
        raise PevoError(f"{one_line(options.onto, 80)!r} names no commit.", "give a branch with --onto.")
    if (name := options.branch) is not None:
        if not name or repo.text("check-ref-format", "--branch", name, check=False) != name:
            raise PevoError(f"{name!r} is not a valid branch name.", "give another with --branch.")
        tip = repo.resolve(f"refs/heads/{name}")
        is_other = tip and study.trailer(experiment) not in user_repo.log(repo, "-1", "--format=%B", tip)
        if is_other and not options.update:
            raise branch_taken(name)
    if options.patch and (options.branch or options.remote or options.update):
        raise PevoError(
            "A patch makes no branch to name or to push.", "leave out --patch, or the other flag."
        )
    if options.patch and (Path(options.patch).exists() or not Path(options.patch).parent.is_dir()):
        raise PevoError(f"{options.patch} exists already, or its folder does not.", "give another --patch.")
    if options.remote and options.remote not in user_repo.remotes(repo):
        raise PevoError(
            f"There is no remote {options.remote!r}.", "name one with --push; git remote lists them."
        )
    if options.pull_request and not shutil.which("gh"):
        raise PevoError("Opening a pull request takes GitHub's `gh`.", "install it, or use --push alone.")
    if options.hooks:
        hook_command(repo, onto)
    return experiment, onto


def branch_taken(name: str) -> PevoError:
    return PevoError(f"The branch {name} exists already, and was left alone.", "give another with --branch.")


def deliver(study: Study, options: ShipOptions, win: str, onto: str, commit: str) -> dict[str, str | None]:
    """Write the patch, or make the branch. An equal one is reused."""
    repo = study.repo
    if options.update:
        return _update_branch(study, options, onto, commit)
    if options.patch:
        Path(options.patch).write_bytes(repo.git("format-patch", "--stdout", "--binary", f"{onto}..{commit}"))
        return {"branch": None, "patch": options.patch, "commit": commit}
    name = options.branch or f"pevo/{study.name}-{win}"
    tip = repo.resolve(f"refs/heads/{name}")
    if tip and _is_equal(repo, tip, onto, commit):
        return {"branch": name, "patch": None, "commit": tip}
    if tip and options.branch:
        raise branch_taken(name)
    commit = user_repo.signed(repo, onto, commit)
    return {"branch": user_repo.new_branch(repo, name, commit), "patch": None, "commit": commit}


def _is_equal(repo: Repo, tip: str, onto: str, commit: str) -> bool:
    return repo.tree_of(tip) == repo.tree_of(commit) and repo.is_ancestor(onto, tip)


def _update_branch(study: Study, options: ShipOptions, onto: str, commit: str) -> dict[str, str | None]:
    """Replace the study's one branch, unless somebody has added to it here or at the remote."""
    repo, ref = study.repo, f"refs/heads/{(name := options.branch or f'pevo/{study.name}')}"
    repo.git("update-ref", "-d", _pushed(study))
    pushed = options.remote and user_repo.fetched(repo, options.remote, ref, _pushed(study))
    tips = [tip for tip in (pushed, repo.resolve(ref)) if tip]
    foreign = "--no-merges", "--invert-grep", "-F", f"--grep={TRAILER}{study.name}/", "--format=%h %s"
    if tips and (added := user_repo.log(repo, *foreign, *tips, f"^{onto}")):
        raise PevoError(
            f"The branch {name} was left alone. It has a commit that is not pevo's: {one_line(added, 100)}",
            "merge or delete that branch, or give another with --branch.",
        )
    equal = next((tip for tip in tips if _is_equal(repo, tip, onto, commit)), None)
    user_repo.move_branch(repo, name, commit := equal or user_repo.signed(repo, onto, commit))
    return {"branch": name, "patch": None, "commit": commit}


def _pushed(study: Study) -> str:
    """The ref that holds the remote's branch as we last saw it."""
    return f"refs/pevo/{study.name}/pushed"


def publish(study: Study, options: ShipOptions, branch: str, title: str, text: Path) -> str | None:
    """Push the branch and open a pull request, if asked to. Returns the pull request's address."""
    if not options.remote:
        return None
    repo = study.repo
    user_repo.push(
        repo, options.remote, branch, replacing=repo.resolve(_pushed(study)) if options.update else None
    )
    if not options.pull_request:
        return None
    target = repo.text("rev-parse", "--symbolic-full-name", options.onto, check=False)
    remotes = user_repo.remotes(repo)
    named = next((one for one in remotes if target.startswith(f"refs/remotes/{one}/")), None)
    base = target.removeprefix("refs/heads/").removeprefix(f"refs/remotes/{named}/")
    fork, upstream = (
        _HOSTED.fullmatch(user_repo.remote_url(repo, remote))
        for remote in (options.remote, named or ("upstream" if "upstream" in remotes else options.remote))
    )
    flags = [f"--head={fork['owner'] + ':' if fork else ''}{branch}", *[f"--base={base}"] * (base != target)]
    where = []
    if fork and upstream and fork["owner"] != upstream["owner"]:
        where.append("--repo={host}/{owner}/{name}".format_map(upstream.groupdict()))
    gh, content = (
        partial(_as_user, repo, branch, "gh", "pr"),
        [f"--title={one_line(title, 200)}", f"--body-file={text}"],
    )
    if options.update and (address := _open_request(gh, branch, fork and fork["owner"], where)):
        gh("edit", address, *content)
        return address
    return gh("create", *flags, *where, *content).rpartition("\n")[2]


def _open_request(gh: Callable[..., str], branch: str, owner: str | None, where: list[str]) -> str | None:
    """The address of the branch's open pull request. A stranger's fork may have a branch of the same name."""
    fields = "--json=url,isCrossRepository,headRepositoryOwner"
    found = json.loads(gh("list", f"--head={branch}", "--state=open", fields, *where))
    owners = ((one["url"], one["isCrossRepository"] and one["headRepositoryOwner"]["login"]) for one in found)
    return next((str(url) for url, other in owners if not other or other == owner), None)


def _as_user(repo: Repo, branch: str, *argv: str) -> str:
    """Run a program with the user's own hooks and logins."""
    done = subprocess.run(argv, cwd=repo.root, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise PevoError(
            f"{argv[0]} {argv[1]} failed: {tail(done.stderr.decode(errors='replace'), 600)}",
            f"mend that, and do it by hand: the branch {branch} is ready.",
        )
    return done.stdout.decode(errors="replace").strip()
