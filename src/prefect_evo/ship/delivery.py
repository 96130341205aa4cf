"""Delivering a win: the branch, patch, push and pull request."""

from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.progress import progress
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.ship import seal
from prefect_evo.ship.github import GitHub
from prefect_evo.ship.options import ShipOptions, branch_taken
from prefect_evo.study.store import Study
from prefect_evo.text import one_line


def deliver(study: Study, options: ShipOptions, win: str, onto: str, commit: str) -> tuple[str | None, str]:
    """Write the patch, or make the branch. An equal one is reused. Returns the branch and its commit."""
    repo = study.repo
    if options.update:
        return _update_branch(study, options, onto, commit)
    if options.patch:
        Path(options.patch).write_bytes(repo.git("format-patch", "--stdout", "--binary", f"{onto}..{commit}"))
        return None, commit
    name = options.branch or f"pevo/{study.name}-{win}"
    tip = repo.resolve(f"refs/heads/{name}")
    if tip and _is_equal(repo, tip, onto, commit):
        return name, tip
    if tip and options.branch:
        raise branch_taken(name)
    commit = user_repo.signed(repo, onto, commit)
    seal.remember(study, commit)
    return user_repo.new_branch(repo, name, commit), commit


def _is_equal(repo: Repo, tip: str, onto: str, commit: str) -> bool:
    return repo.tree_of(tip) == repo.tree_of(commit) and repo.is_ancestor(onto, tip)


def _update_branch(study: Study, options: ShipOptions, onto: str, commit: str) -> tuple[str, str]:
    """Replace the study's one branch, unless somebody has changed it here or at the remote."""
    repo, ref = study.repo, f"refs/heads/{(name := options.branch or f'pevo/{study.name}')}"
    repo.git("update-ref", "-d", _pushed(study))
    pushed = options.remote and user_repo.fetched(repo, options.remote, ref, f"{_pushed(study)}-unchecked")
    tips = [tip for tip in (pushed, repo.resolve(ref)) if tip]
    equal = next((tip for tip in tips if _is_equal(repo, tip, onto, commit)), None)
    target = _newest(repo, options.onto)
    for tip in tips:
        if tip != equal and (theirs := seal.work_of_others(study, tip, onto, target)):
            raise PevoError(
                f"The branch {name} was left alone. It has a commit that is not pevo's, or that somebody "
                f"has changed: {one_line(theirs, 100)}",
                "merge or delete that branch, or give another with --branch.",
            )
    if pushed:
        repo.git("update-ref", _pushed(study), pushed)
    user_repo.move_branch(repo, name, commit := equal or seal.sealed(repo, onto, commit))
    return name, commit


def _newest(repo: Repo, branch: str) -> str:
    """Its commit, or that of its upstream if this is ahead. A reviewer may have merged that one."""
    own, upstream = repo.text("rev-parse", f"{branch}^{{commit}}"), repo.resolve(f"{branch}@{{upstream}}")
    return upstream if upstream and repo.is_ancestor(own, upstream) else own


def _pushed(study: Study) -> str:
    """The ref that holds the remote's branch as we last checked it. A push replaces only that."""
    return f"refs/pevo/{study.name}/pushed"


def publish(
    study: Study, options: ShipOptions, branch: str, title: str, text: Path, *, base: str | None, draft: bool
) -> str | None:
    """Push the branch and open a pull request, if asked to. Returns the pull request's address.

    `base` is the branch that it is stacked on.
    """
    if not options.remote:
        return None
    repo = study.repo
    replacing = repo.resolve(_pushed(study)) if options.update else None
    user_repo.push(repo, options.remote, branch, replacing=replacing)
    if not options.pull_request:
        return None
    github = GitHub(repo, options.remote, options.onto)
    if options.update and (address := github.open_request(branch)):
        github.rewrite(address, title, text, draft=draft)
        return address
    if base and github.is_from_fork:
        progress.warning(f"{branch} gets no pull request until {base} is merged, since that is in a fork.")
        return None
    return github.create(branch, title, text, base=base, draft=draft)
