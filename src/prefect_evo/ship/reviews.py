"""What an open pull request asks of its author: comments of people who may write, and checks that failed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from prefect_evo.budget.pool import Account
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.pipeline import Driver
from prefect_evo.inert import inert, markdown_text
from prefect_evo.progress import progress
from prefect_evo.ship.evaluator import NotShipped
from prefect_evo.ship.github import GitHub, Pull
from prefect_evo.ship.options import LONGEST_REVIEW, ShipOptions
from prefect_evo.ship.result import ShipResult
from prefect_evo.ship.revising import ship_revised
from prefect_evo.study.records import SeenEvent
from prefect_evo.study.store import Study
from prefect_evo.text import tail

_OURS = "<!-- prefect-evo -->"
"""With a personal token, our replies are those of somebody who may write."""
_MOST_FOR_CHECKS = 2
"""How often one pull request is revised for its checks. One that fails for another reason would go on."""


def answer_reviews(
    study: Study, options: ShipOptions, github: GitHub, pull: Pull, tip: str, driver: Driver, account: Account
) -> ShipResult | None:
    """Revise it for all that is new, and reply there. What could not be tried is left for the next time."""
    asked = dict(_comments(study, github, pull)) | dict(_failed_checks(study, github, pull, tip))
    if not asked:
        return None
    review = "\n\n".join(asked.values())[:LONGEST_REVIEW]
    revising = replace(options, split=False, update=False, branch=pull.branch, revise=review)
    result = None
    try:
        result = ship_revised(study, revising, driver, account)
        reply = f"{result.reply}\nIt is proven as good as before. The gain is now {result.gain_text(3)}."
    except NotShipped as refusal:
        reply = refusal.cause.partition("\n")[0]
    except PevoError as error:
        progress.warning(f"The review of {pull.branch} has no answer yet. {error.cause}")
        return None
    study.add(*map(SeenEvent, asked))
    lines = (markdown_text(inert(line), limit=3000) for line in reply.splitlines() if line.strip())
    github.comment(pull.url, "\n\n".join([*lines, f"A model wrote this reply. {_OURS}"]))
    return result


def _comments(study: Study, github: GitHub, pull: Pull) -> Iterator[tuple[str, str]]:
    """Each that has had no answer, under a name of its own."""
    may_write = cache(partial(github.may_write, pull.url))
    for path in ("issues/{number}/comments", "pulls/{number}/reviews", "pulls/{number}/comments"):
        for comment in github.listed(pull.url, path):
            name, text = f"{pull.url} {path.format(number='')} {comment['id']}", comment["body"] or ""
            is_request = text.strip() and comment.get("state") not in ("APPROVED", "DISMISSED", "PENDING")
            if not is_request or text.rstrip().endswith(_OURS) or study.last(SeenEvent, event=name):
                continue
            if may_write((comment["user"] or {}).get("login", "")):
                yield name, f"{_place_of(comment)}:\n{text}"


def _place_of(comment: dict[str, Any]) -> str:
    if "path" not in comment:
        return "A comment"
    lines = tail(comment["diff_hunk"], 600)
    return f"A comment on {comment['path']}, at the last of these lines:\n{lines}\nIt says"


def _failed_checks(study: Study, github: GitHub, pull: Pull, tip: str) -> Iterator[tuple[str, str]]:
    kind = f"{pull.url} checks "
    tried = [one.event for one in study.all(SeenEvent) if one.event.startswith(kind)]
    if kind + tip in tried or len(tried) >= _MOST_FOR_CHECKS:
        return
    try:
        runs = github.listed(pull.url, f"commits/{tip}/check-runs", "check_runs")
        statuses = github.listed(pull.url, f"commits/{tip}/status", "statuses")
    except PevoError as error:
        progress.warning(
            f"Its checks were not read, which takes `checks: read` and `statuses: read`. {error.cause}"
        )
        return
    failed = []
    for run in runs:
        if run["conclusion"] in ("failure", "timed_out"):
            said = [run["output"].get(key) or "" for key in ("title", "summary", "text")]
            output = "\n".join([*said, github.job_log(pull.url, run["id"])])
            failed.append(f"The check {run['name']} failed:\n{tail(output, 12_000)}")
    for status in statuses:
        if status["state"] == "failure":
            failed.append(f"The check {status['context']} failed: {status['description']}")
    if failed:
        yield kind + tip, "\n\n".join(failed)
