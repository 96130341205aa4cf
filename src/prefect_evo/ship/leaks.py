"""Before a win ships: none of its commits may hold a secret, though it was kept before that was known."""

from prefect_evo.errors import PevoError
from prefect_evo.leaks.commits import commits_after, leaks_by_commit, require_clean_base
from prefect_evo.leaks.find import describe
from prefect_evo.study.store import Study


def require_no_secret(study: Study, win: str, onto: str, commit: str, *, pushing: bool) -> None:
    repo = study.repo
    if pushing:
        require_clean_base(repo, [onto])
    for sha, leaks in leaks_by_commit(repo, commits_after(repo, [commit], [onto])).items():
        step = min(study.named_between(f"{sha}^", sha), default=win)
        raise PevoError(
            f"{win} was not shipped, because the edit of {step} has a secret: {describe(leaks)}.",
            f"take that step out with pevo prune {step}. Then pevo new --from {step} opens its edit again: "
            "remove the secret there, and judge it with pevo run.",
        )
