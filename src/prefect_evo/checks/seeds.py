"""A fixed seed is no proof: where the measured code fixes one, the gain must hold on other seeds.

The reported gain is still the one on the code's own seed.
"""

import itertools
from collections.abc import Iterator, Sequence

from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.comparison import ask_of
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import ranked_pairs
from prefect_evo.evaluation.purposes import RESEEDED
from prefect_evo.evaluation.seeds import (
    changed_seeds,
    draw_seed,
    fixed_seeds,
    measured_files,
    shift_seeds,
    shifted,
)
from prefect_evo.evaluation.values import Comparison, Pair, Sample
from prefect_evo.findings import Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.scope import Scope
from prefect_evo.stats.budget import ASSURED_PAIRS
from prefect_evo.stats.decide import Answer
from prefect_evo.text import listing

_SAME_PAIRS = 2
"""If this many other seeds give both sides their usual scores, the score does not depend on the seed."""


def check(context: StageContext) -> Iterator[Finding]:
    found, config, model = context.evaluation.comparison, context.config, context.baseline
    if not found or len(context.request.commits) < 2 or config.noise == "deterministic" or config.all_tasks:
        return
    if model.is_object:
        return
    if model.noisy and not model.measures_quality:  # A timing's seed makes its input, and decides no luck.
        return
    repo, (parent, commit) = context.repo, context.request.commits
    edited = changed_seeds(repo, parent, commit)[0]
    ours, theirs = ({pair[side].score for pair in found.pairs} for side in (0, 1))
    if edited and len(ours) == 1 < len(theirs):
        reason = f"it fixes the seed in {listing(edited, 3)}, so its score may be luck"
        raise Failure(Outcome.SEED_CHANGE, reason)
    if model.seeded and not edited:
        return
    scope = Scope(repo, parent, config)
    paths = sorted({*fixed_seeds(repo, commit, measured_files(config, scope)), *edited})
    editable = [path for path in paths if not scope.refusal(path)]
    in_command = shifted(config.benchmark.encode(), 1) != config.benchmark.encode()
    if not (paths or in_command):
        return
    places = listing([*paths, "the benchmark's command"] if in_command else paths, 3)
    try:
        elsewhere = _on_other_seeds(context, found, paths, in_command=True)
        if not elsewhere and editable and (editable != paths or in_command):  # It may check its own input.
            elsewhere = _on_other_seeds(context, found, editable, in_command=False)
    finally:
        for side in (context.candidate, context.parent):
            side.workspace.materialize(side.revision.commit or "", context.request.logs)
    if not elsewhere:
        said = f"its gain was not tried on other seeds, because the benchmark fails with another in {places}"
        yield context.finding("seeds", State.NOT_RUN, said)
    elif elsewhere is found:
        yield context.finding("seeds", State.PASSED, f"its score does not depend on the seed in {places}")
    elif elsewhere.answer is Answer.YES:
        said = f"its gain holds with other seeds in {places}: {elsewhere.describe(model.unit)}"
        yield context.finding("seeds", State.PASSED, said)
    else:
        shown = f"other seeds show {elsewhere.describe(model.unit)}"
        raise Failure(Outcome.SEED_CHANGE, f"its gain may be the luck of the seed in {places}: {shown}")


def _on_other_seeds(
    context: StageContext, usual: Comparison, paths: Sequence[str], *, in_command: bool
) -> Comparison | None:
    """The usual comparison if the seed does not matter, and None if the parent cannot run with another."""
    model, pairs, drawn = context.baseline, _pairs(context, paths, in_command=in_command), list[Pair]()
    try:
        while not model.noisy and all(pair.repeats(usual.pairs[0], model) for pair in drawn):
            if len(drawn) == _SAME_PAIRS:
                return usual
            drawn.append(next(pairs))
        design = ranked_pairs(context.config, model, 2 * ASSURED_PAIRS)
        return ask_of(itertools.chain(drawn, pairs), context.objective, usual.question, design)
    except Failure as failure:
        if failure.outcome is Outcome.INFRASTRUCTURE:
            return None
        failure.reason = f"with other seeds, {failure.reason}"
        raise


def _pairs(context: StageContext, paths: Sequence[str], *, in_command: bool) -> Iterator[Pair]:
    """Each pair adds one number to every seed. The parent goes first, since a seed may fail both sides."""
    candidate, parent = context.candidate, context.parent

    def run(side: CommandRunner, offset: int) -> Sample:
        commit = shift_seeds(context.repo, side.revision.commit or "", paths, offset)
        runner = context.runner(side.revision.model_copy(update={"commit": commit}), side.workspace)
        if in_command:
            runner.benchmark = shifted(context.config.benchmark.encode(), offset).decode()
        return runner.sample(RESEEDED, context.baseline, seed=offset)

    while True:
        offset = draw_seed(context.log.rng, RESEEDED)
        with context.blaming_parent():
            theirs = run(parent, offset)
        yield Pair(run(candidate, offset), theirs)
