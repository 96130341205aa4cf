"""Delivering a win: the branch, patch, push and pull request."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from prefect_evo.errors import PevoError
from prefect_evo.inert import inert
from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.repo.token import token_variables
from prefect_evo.ship import seal
from prefect_evo.ship.options import ShipOptions, branch_taken
from prefect_evo.study.store import Study
from prefect_evo.text import one_line, tail

_HOSTED = re.compile(
    r"(\w+://)?([^@/]+@)?(?P<host>\w[\w.-]*)(:\d+)?[:/](?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(\.git)?/?"
)
"""A remote's address at a service such as GitHub."""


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
    study: Study, options: ShipOptions, branch: str, title: str, text: Path, *, draft: bool = False
) -> str | None:
    """Push the branch and open a pull request, if asked to. Returns the pull request's address."""
    if not options.remote:
        return None
    repo = study.repo
    replacing = repo.resolve(_pushed(study)) if options.update else None
    user_repo.push(repo, options.remote, branch, replacing=replacing)
    if not options.pull_request:
        return None
    target = repo.text("rev-parse", "--symbolic-full-name", options.onto, check=False)
    remotes = user_repo.remotes(repo)
    named = next((one for one in remotes if target.startswith(f"refs/remotes/{one}/")), None)
    base = target.removeprefix("refs/heads/").removeprefix(f"refs/remotes/{named}/")
    receiver = named or ("upstream" if "upstream" in remotes else options.remote)
    fork = _HOSTED.fullmatch(user_repo.remote_url(repo, options.remote))
    upstream = _HOSTED.fullmatch(user_repo.remote_url(repo, receiver))
    flags = [f"--head={fork['owner'] + ':' if fork else ''}{branch}"]
    if base != target:
        flags.append(f"--base={base}")
    where = []
    if fork and upstream and fork["owner"] != upstream["owner"]:
        where.append("--repo={host}/{owner}/{name}".format_map(upstream.groupdict()))
    gh, title = partial(_gh, repo, branch), inert(one_line(title, 200))
    if options.update and (address := _open_request(gh, branch, fork and fork["owner"], where)):
        # The `gh pr edit` of Ubuntu 24.04 asks for a field that GitHub has retired.
        url = urlsplit(address)
        project, _, number = url.path.rpartition("/pull/")
        content = "-f", f"title={title}", "-F", f"body=@{text}"
        gh("api", f"repos{project}/pulls/{number}", "-X", "PATCH", f"--hostname={url.hostname}", *content)
        if draft:
            gh("pr", "ready", "--undo", address)
        return address
    if draft:
        flags.append("--draft")
    return gh("pr", "create", *flags, *where, f"--title={title}", f"--body-file={text}").rpartition("\n")[2]


def _open_request(gh: Callable[..., str], branch: str, owner: str | None, where: list[str]) -> str | None:
    """The address of the branch's open pull request. A stranger's fork may have a branch of the same name."""
    fields = "--json=url,isCrossRepository,headRepositoryOwner"
    found = json.loads(gh("pr", "list", f"--head={branch}", "--state=open", fields, *where))
    owners = ((one["url"], one["isCrossRepository"] and one["headRepositoryOwner"]["login"]) for one in found)
    return next((str(url) for url, other in owners if not other or other == owner), None)


def _gh(repo: Repo, branch: str, *words: str) -> str:
    env = {**os.environ, **token_variables}
    done = subprocess.run(
        ["gh", *words], cwd=repo.root, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode:
        raise PevoError(
            f"gh {words[0]} failed: {tail(done.stderr.decode(errors='replace'), 600)}",
            f"mend that, and do it by hand: the branch {branch} is ready.",
        )
    return done.stdout.decode(errors="replace").strip()
