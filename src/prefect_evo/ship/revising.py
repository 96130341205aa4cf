"""`pevo ship --revise`: an agent answers a review, with one more commit on a branch that was shipped."""

from dataclasses import replace

from prefect_evo.backends.start import open_executor
from prefect_evo.budget.pool import Account
from prefect_evo.conventions.commits import commit_style
from prefect_evo.errors import AgentFailure, Failure, PevoError
from prefect_evo.evaluation.pipeline import Driver, run_all
from prefect_evo.inert import commit_message
from prefect_evo.paths import is_test
from prefect_evo.progress import progress
from prefect_evo.repo import user_repo
from prefect_evo.search.consent import require_agreement
from prefect_evo.search.origins import merged_alone
from prefect_evo.ship.author import Author, choose_agent, ship_account
from prefect_evo.ship.description import Description
from prefect_evo.ship.evaluator import NotShipped, ShipEvaluator, settings_of
from prefect_evo.ship.finishing import confirmed_result, with_project_checks, with_text
from prefect_evo.ship.github import GitHub
from prefect_evo.ship.leaks import require_no_secret
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.project_checks import ProjectChecks
from prefect_evo.ship.rebase import trailer_lines
from prefect_evo.ship.result import ShipResult
from prefect_evo.ship.rework import Rework
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line


def ship_revised(
    study: Study, options: ShipOptions, driver: Driver = run_all, account: Account | None = None
) -> ShipResult:
    """The revision must pass every check against the target, and be proven as good as the branch."""
    repo, (asked_for, target) = study.repo, check_options(study, options)
    require_agreement(study)
    branch = options.branch or _branch_of(study, options, asked_for, target)
    local, tip = _tips(study, options, branch)
    onto = repo.text("merge-base", tip, target, check=False)
    steps = experiments_on(study, onto, tip) if onto else []
    if not steps:
        cause = f"The branch {branch} has no win of this study that {options.onto} lacks."
        raise PevoError(cause, "name a branch of pevo ship with --branch, and its target with --onto.")
    if not (agent := choose_agent(study, options)):
        raise PevoError("The study has no agent that can answer a review.", "give one with --agent.")
    with open_executor(repo, settings_of(study)) as executor:
        account = account or ship_account(study, options)
        evaluator = ShipEvaluator(study, steps[-1], onto, executor, driver, account, is_part=True)
        _require_same_benchmark(evaluator, branch, tip)
        current = evaluator.scored(repo.tree_of(tip), "The branch")
        if not current.passed:
            raise _unchanged(branch, f"It cannot be measured: {current.evaluation.reason}.")
        progress.info(f"Revising {branch}.")
        with ProjectChecks(evaluator.spec, onto, options.formatter, hooks=options.hooks) as checks:
            try:
                revised, reply = Rework(Author(agent, evaluator), checks, current).run(
                    "reviser", may_grow=True, review=options.revise
                )
            except AgentFailure as failure:
                raise PevoError(
                    f"{branch} was left as it is: {failure}.", "see that the agent works."
                ) from None
            except Failure as failure:
                raise _unchanged(branch, f"The revision did not pass: {failure.reason}.") from None
            if not revised:
                raise _unchanged(branch, f"The agent changed nothing: {one_line(reply, 2000) or 'no reply'}")
            revised = with_project_checks(evaluator, checks, revised)
        result = confirmed_result(evaluator, revised, steps, [], is_part=True)
    subject, _, body = reply.strip().partition("\n")
    title = commit_style(repo, onto).subject(one_line(subject, 120) or "Answer the review")
    message = commit_message(title, body=body[:2000], trailers=trailer_lines(study, f"{onto}..{tip}"))
    commit = user_repo.signed(repo, tip, repo.commit(revised.tree, tip, message))
    require_no_secret(study, result.experiment, tip, commit, pushing=bool(options.remote))
    _advance(study, branch, local, commit)
    first_subject = user_repo.log(repo, "--reverse", "--format=%s", f"{onto}..{tip}").partition("\n")[0]
    result = replace(result, branch=branch, commit=commit, reply=reply.strip()[:3000])
    result = with_text(study, result, Description(first_subject), evaluator.logs)
    if options.remote:
        user_repo.push(repo, options.remote, branch)
    if options.remote and options.pull_request:
        return replace(result, pull_request=GitHub(repo, options.remote, options.onto).open_request(branch))
    return result


def experiments_on(study: Study, base: str, tip: str) -> list[Experiment]:
    """Those that a branch names in its trailers, oldest first. The study may have been reset since."""
    found = (study.last(Experiment, id=name) for name in sorted(study.named_between(base, tip)))
    return [one for one in found if one and one.parent and one.commit]


def _branch_of(study: Study, options: ShipOptions, win: Experiment, target: str) -> str:
    """The one branch that ends with this win, or else the study's only one. A split has no best branch."""
    query = f"--no-merged={target}", "--format=%(refname:lstrip=2)", "refs/heads"
    shipped, of_win = [], []
    for name in study.repo.text("for-each-ref", *query).splitlines():
        if not (steps := study.named_between(target, ref := f"refs/heads/{name}")):
            continue
        shipped.append(name)
        if max(steps) == win.id and (options.experiment != "best" or win.id not in merged_alone(study, ref)):
            of_win.append(name)
    if len(found := of_win or shipped) == 1:
        return found[0]
    if found:
        raise PevoError(f"The review may be of {listing(found)}.", "name the branch with --branch.")
    raise PevoError(
        f"No branch of this study waits to be merged into {options.onto}.",
        "run pevo ship first. If you have the branch checked out, name its target with --onto.",
    )


def _tips(study: Study, options: ShipOptions, branch: str) -> tuple[str | None, str]:
    """The branch's commit here, and the newer of that and the remote's."""
    repo, ref = study.repo, f"refs/heads/{branch}"
    local = repo.resolve(ref)
    pushed = options.remote and user_repo.fetched(
        repo, options.remote, ref, f"refs/pevo/{study.name}/revised"
    )
    if local and (not pushed or repo.is_ancestor(pushed, local)):
        return local, local
    if not pushed:
        raise PevoError(f"There is no branch {branch}.", "git branch lists them. With --push, it is fetched.")
    if local and not repo.is_ancestor(local, pushed):
        cause = f"The branch {branch} has other commits here than at {options.remote}, and was left alone."
        raise PevoError(cause, "merge the two, and revise it again.")
    return local, pushed


def _require_same_benchmark(evaluator: ShipEvaluator, branch: str, tip: str) -> None:
    changed = {one.path for one in evaluator.study.repo.changes(evaluator.onto, tip) if not is_test(one.path)}
    if measuring := sorted(changed & (evaluator.scope.named | evaluator.scope.helpers)):
        raise _unchanged(branch, f"It changes {listing(measuring)}, so its scores do not compare.")


def _advance(study: Study, branch: str, expected: str | None, commit: str) -> None:
    """Move the branch forward, unless somebody has committed to it meanwhile."""
    repo, ref = study.repo, f"refs/heads/{branch}"
    repo.pin(f"{study.name}/revision", commit)
    by_hand = f"the revision is the commit {commit[:12]}, which git cherry-pick takes."
    if repo.resolve(ref) != expected:
        raise PevoError(f"The branch {branch} has moved meanwhile, and was left alone.", by_hand)
    if repo.text("symbolic-ref", "-q", "HEAD", check=False) == ref:
        user_repo.fast_forward(repo, commit, by_hand)
    else:
        user_repo.move_branch(repo, branch, commit)


def _unchanged(branch: str, why: str) -> NotShipped:
    return NotShipped(f"{branch} was left as it is. {why}", "ask in other words, or make the change by hand.")
