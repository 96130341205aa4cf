"""`pevo ship --split`: one branch for each independent win, and stacks for those that need each other."""

from dataclasses import replace

from prefect_evo.backends.start import open_executor
from prefect_evo.budget.pool import Account
from prefect_evo.coding_agents.base import Agent
from prefect_evo.errors import PevoError
from prefect_evo.evaluation.pipeline import Driver, run_all
from prefect_evo.inert import commit_message
from prefect_evo.search.consent import require_agreement
from prefect_evo.search.origins import merged_alone, origins_of
from prefect_evo.ship.author import choose_agent, ship_account
from prefect_evo.ship.edits import Edit, edits_of
from prefect_evo.ship.evaluator import NotShipped, ShipEvaluator, settings_of
from prefect_evo.ship.finishing import delivered, finish
from prefect_evo.ship.github import GitHub
from prefect_evo.ship.offers import MOST_OPEN, Offers
from prefect_evo.ship.options import ShipOptions, check_options
from prefect_evo.ship.parts import Division, Part
from prefect_evo.ship.rebase import nothing_new
from prefect_evo.ship.result import ShipResult, SplitResult
from prefect_evo.ship.reviews import answer_reviews
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import ALONE, Study


def ship_split(study: Study, options: ShipOptions, driver: Driver = run_all) -> SplitResult:
    """With `--update --pr` it first answers reviews, and then fills the room that is left."""
    win, onto = check_options(study, options)
    require_agreement(study)
    account, offers, revised = ship_account(study, options), Offers(), list[ShipResult]()
    if options.tends_requests:
        offers, revised = _tended(study, options, onto, driver, account)
    edits, left_out = _new_edits(study, options, win, onto, offers)
    room = MOST_OPEN - len(offers.open) if options.tends_requests else len(edits)
    branches: list[ShipResult] = []
    if edits and (room > 0 or offers.outdated):
        agent = choose_agent(study, options) if options.polish else None
        with open_executor(study.repo, settings_of(study)) as executor:
            evaluator = ShipEvaluator(study, win, onto, executor, driver, account, is_part=True)
            standing = [part for part in offers.parts if part.stack[0] not in offers.outdated]
            division = Division(evaluator, standing, offers.closed)
            for edit in edits:
                division.add(edit)
            left_out += division.left_out.values()
            branches = _shipped(division, options, agent, offers, room, left_out)
    else:
        left_out += (_waits(edit.origin.id) for edit in edits)
    if not (branches or options.tends_requests):
        raise _nothing_shipped(win, left_out)
    addresses = [*(pull.url for pull in offers.open), *(result.pull_request for result in branches)]
    return SplitResult(_ranked(branches), left_out, revised, list(dict.fromkeys(filter(None, addresses))))


def _tended(
    study: Study, options: ShipOptions, onto: str, driver: Driver, account: Account
) -> tuple[Offers, list[ShipResult]]:
    assert options.remote
    github, revised = GitHub(study.repo, options.remote, options.onto), []
    offers = Offers.read(study, github, options.remote, _stem(study, options), onto)
    for pull in offers.open:
        part = next((one for one in offers.parts if one.branch == pull.branch), None)
        if not (part and part.commit):
            continue
        if result := answer_reviews(study, options, github, pull, part.commit, driver, account):
            part.commit, part.tree = result.commit, study.repo.tree_of(result.commit)
            offers.outdated = [one for one in offers.outdated if one is not part]
            revised.append(result)
    return offers, revised


def _new_edits(
    study: Study, options: ShipOptions, win: Experiment, onto: str, offers: Offers
) -> tuple[list[Edit], list[str]]:
    """Those that are neither merged nor on offer, and a sentence for each that was closed."""
    alone = merged_alone(study, onto)
    whole = study.named_between(study.path_to(win)[0].sha, onto) - alone
    steps = (
        study.get(name)
        for one in whole & study.contained_in(win)
        for name in study.contained_in(study.get(one))
    )
    merged = {*alone, *offers.merged, *(one.id for one in origins_of(study, steps))}
    offered = [edit for part in offers.parts if part not in offers.outdated for edit in part.edits]
    edits, left_out = [], []
    for edit in edits_of(study, win, with_others=options.experiment == "best"):
        name = edit.origin.id
        if name in merged or any(name == one.origin.id or edit.repeats(one) for one in offered):
            continue
        if any(name == one.origin.id or edit.repeats(one) for one in offers.closed):
            left_out.append(f"{name} is not offered, because a pull request with its change was closed.")
        else:
            edits.append(edit)
    return edits, left_out


def _shipped(
    division: Division,
    options: ShipOptions,
    agent: Agent | None,
    offers: Offers,
    room: int,
    left_out: list[str],
) -> list[ShipResult]:
    """The part with the most gain for a line goes first, once what it builds on has shipped."""
    outdated = {edit.origin.id: part.branch for part in offers.outdated for edit in part.edits}
    waiting, results = sorted(division.parts, key=lambda part: -part.gain_per_line), list[ShipResult]()
    judged_trees = {part: part.tree for part in waiting}
    while part := next((one for one in waiting if not one.below or one.below.commit), None):
        waiting.remove(part)
        branch = outdated.get(part.name)
        if branch and any(result.branch == branch for result in results):
            branch = None
        if not branch and room <= 0:
            left_out.append(_waits(part.name))
            continue
        try:
            results.append(_ship_part(division, options, agent, part, branch, judged_trees))
        except NotShipped as refusal:
            left_out.append(refusal.line)
        else:
            room -= 0 if branch else 1
    left_out += (f"{part.name} waits for {part.stack[-2].name}, which it builds on." for part in waiting)
    return results


def _ship_part(
    division: Division,
    options: ShipOptions,
    agent: Agent | None,
    part: Part,
    branch: str | None,
    judged_trees: dict[Part, str],
) -> ShipResult:
    """The part then stands for what has shipped, so that the next is stacked on that."""
    evaluator, below = division.evaluator_for(part.below, part.edits), part.below
    study, origins, tree = evaluator.study, [edit.origin for edit in part.edits], part.tree
    if below in judged_trees:
        assert below
        tree = _on_polished(study, judged_trees[below], tree, below.tree)
    judged = evaluator.against_branch(tree, part.name, is_new=True)
    evaluator.require_passing(judged.evaluation, judged.revision)
    finished = finish(evaluator, options, agent, judged, origins)
    chosen, description = finished.chosen, finished.description
    ideas = [] if description.text or len(origins) == 1 else [one.hypothesis for one in origins]
    trailers = [study.trailer(one) + ALONE for one in origins]
    message = commit_message(description.title, *ideas, body=description.text, trailers=trailers)
    commit = study.repo.commit(chosen.tree, evaluator.onto, message)
    result = replace(
        finished.result, experiment=part.name, commit=commit, base=below.branch if below else None
    )
    if options.update or options.branch:
        options = replace(options, branch=branch or f"{_stem(study, options)}-{part.name}")
    result = delivered(study, options, result, description, evaluator.logs / part.name)
    part.tree, part.branch, part.commit = chosen.tree, result.branch, result.commit
    part.judged = chosen._replace(revision=chosen.revision.model_copy(update={"commit": result.commit}))
    return result


def _on_polished(study: Study, judged: str, above: str, polished: str) -> str:
    """The change from `judged` to `above`, on `polished`. A file with a conflict is taken from `above`."""
    repo = study.repo
    tree, conflicts = repo.merge(judged, above, polished)
    return repo.with_files_of(tree, above, lambda path: path in conflicts)


def _ranked(results: list[ShipResult]) -> list[ShipResult]:
    waiting, ranked = sorted(results, key=lambda result: -result.gain_per_line), []
    while waiting:
        unranked = {result.branch for result in waiting}
        ranked.append(first := next(result for result in waiting if result.base not in unranked))
        waiting.remove(first)
    return ranked


def _stem(study: Study, options: ShipOptions) -> str:
    return options.branch or f"pevo/{study.name}"


def _waits(name: str) -> str:
    return f"{name} waits, because {MOST_OPEN} pull requests are open."


def _nothing_shipped(win: Experiment, left_out: list[str]) -> PevoError:
    if not left_out:
        return nothing_new(win)
    cause = "\n".join(["No win was shipped.", *left_out])
    return PevoError(cause, "do what a line above says, or leave out --split to measure them together.")
