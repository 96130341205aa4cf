"""Finding the commit that made the score worse: `pevo compare --bisect`."""

from typing import Any

from prefect_evo.errors import PevoError
from prefect_evo.profiling.text import describe_difference
from prefect_evo.progress import progress
from prefect_evo.repo.git import Repo
from prefect_evo.search.compare import Comparer
from prefect_evo.text import one_line


def require_line(repo: Repo, good: str, bad: str) -> None:
    if good == bad or not repo.is_ancestor(good, bad):
        fix = "give the good commit first, and one that came after it second. A shallow clone needs both."
        raise PevoError("To bisect, the old commit must be an ancestor of the new one.", fix)


def bisect(repo: Repo, comparer: Comparer, whole: dict[str, Any]) -> dict[str, Any]:
    """The first commit that has over half of the loss in `whole`, the comparison of the two ends."""
    case = _worst_case(whole)
    total, bad = _loss(whole, case), whole["new"]
    losses, good, skipped = {comparer.old: 0.0, bad: total}, [comparer.old], list[str]()
    while commit := next((one for one in _suspects(repo, good, bad) if one not in (bad, *skipped)), None):
        try:
            losses[commit] = _loss(comparer.compare(commit), case)
        except PevoError as error:
            progress.info(f"{commit[:10]} is skipped. {one_line(error.cause)}")
            skipped.append(commit)
            continue
        is_bad = losses[commit] > total / 2
        progress.info(
            f"{commit[:10]} is {'bad' if is_bad else 'good'}, with {losses[commit] / total:.0%} of the loss."
        )
        if is_bad:
            bad = commit
        else:
            good.append(commit)
    parents = repo.text("rev-parse", f"{bad}^@").split()
    before = next((one for one in parents if one in good), good[-1])
    return {
        "commit": bad,
        "subject": one_line(repo.text("log", "-1", "--no-show-signature", "--format=%s", bad)),
        "case": case,
        "share": (losses[bad] - losses[before]) / total,
        "unmeasured": [one for one in _suspects(repo, good, bad) if one != bad],
        "profile": describe_difference(comparer.profile(before), comparer.profile(bad)),
    }


def _suspects(repo: Repo, good: list[str], bad: str) -> list[str]:
    """The commits that may be the first bad one. The first of them halves the rest best."""
    lines = repo.text("rev-list", "--bisect-all", bad, *(f"^{one}" for one in good)).splitlines()
    return [line.split()[0] for line in lines]


def _worst_case(whole: dict[str, Any]) -> str | None:
    """None if the score as a whole is worse."""
    if whole["outcome"] == "worse":
        return None
    worse = [one for one in whole["cases"] if one["scored"] and one["outcome"] == "worse"]
    return str(min(worse, key=lambda one: one["gain"] or 0)["name"])


def _loss(result: dict[str, Any], case: str | None) -> float:
    change = next((one for one in result["cases"] if one["name"] == case), result)
    if change["gain"] is not None:
        return float(-change["gain"])
    return float(change["new_score"] - change["old_score"]) * (1 if result["goal"] == "min" else -1)
