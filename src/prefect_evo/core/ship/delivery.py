"""Delivering a win: the options of `pevo ship`, and the branch, patch, push and pull request."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from prefect_evo.core import user_repo
from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.outcome import Status
from prefect_evo.core.report.front import trade_off_front
from prefect_evo.core.ship.formatting import hook_command
from prefect_evo.core.study.records import Experiment
from prefect_evo.core.study.store import Study
from prefect_evo.core.text import one_line, tail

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
        if tip and study.trailer(experiment) not in user_repo.log(repo, "-1", "--format=%B", tip):
            raise branch_taken(name)
    if options.patch and (options.branch or options.remote):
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


def deliver(repo: Repo, options: ShipOptions, name: str, onto: str, commit: str) -> dict[str, str | None]:
    """Write the patch, or make the branch: `name`, unless the options have one. An equal one is reused."""
    if options.patch:
        Path(options.patch).write_bytes(repo.git("format-patch", "--stdout", "--binary", f"{onto}..{commit}"))
        return {"branch": None, "patch": options.patch, "commit": commit}
    name = options.branch or name
    tip = repo.resolve(f"refs/heads/{name}")
    if tip and repo.tree_of(tip) == repo.tree_of(commit) and repo.is_ancestor(onto, tip):
        return {"branch": name, "patch": None, "commit": tip}
    if tip and options.branch:
        raise branch_taken(name)
    commit = user_repo.signed(repo, onto, commit)
    return {"branch": user_repo.new_branch(repo, name, commit), "patch": None, "commit": commit}


def publish(repo: Repo, options: ShipOptions, branch: str, title: str, text: Path) -> str | None:
    """Push the branch and open a pull request, if asked to. Returns the pull request's address."""
    if not options.remote:
        return None
    user_repo.push(repo, options.remote, branch)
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
    if fork and upstream and fork["owner"] != upstream["owner"]:
        flags.append("--repo={host}/{owner}/{name}".format_map(upstream.groupdict()))
    flags += [f"--title={one_line(title, 200)}", f"--body-file={text}"]
    return _as_user(repo, branch, "gh", "pr", "create", *flags).rpartition("\n")[2]


def _as_user(repo: Repo, branch: str, *argv: str) -> str:
    """Run a program with the user's own hooks and logins."""
    done = subprocess.run(argv, cwd=repo.root, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise PevoError(
            f"{argv[0]} {argv[1]} failed: {tail(done.stderr.decode(errors='replace'), 600)}",
            f"mend that, and do it by hand: the branch {branch} is ready.",
        )
    return done.stdout.decode(errors="replace").strip()
