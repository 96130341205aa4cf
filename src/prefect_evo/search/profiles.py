"""The stored profile of a kept experiment, and the hot spot that each of its children is dealt."""

from collections import Counter

from prefect_evo.errors import MachineLost
from prefect_evo.evaluation.pipeline import PROFILE
from prefect_evo.evaluation.profile import is_worth_profiling
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.profiling.text import describe_profile
from prefect_evo.progress import progress
from prefect_evo.report.profiles import profile_file, stored_profile
from prefect_evo.search.context import RunContext
from prefect_evo.search.run_budget import baseline_of
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study

_WORTH_DEALING = 0.03


def profile_text(study: Study, experiment: Experiment, most: int = 10) -> str:
    """Its hot spots beside its parent's; empty if it has none."""
    found = stored_profile(study, experiment.id)
    if not found or found.problem:
        return ""
    return describe_profile(found, stored_profile(study, experiment.parent), most)


def needs_profile(context: RunContext, experiment: Experiment) -> bool:
    config, study = context.config, context.study
    model = baseline_of(study)
    wanted = config.search.profiling and is_worth_profiling(config, model) and not config.is_metered
    return wanted and not profile_file(study, experiment.id).exists()


def take_profile(context: RunContext, experiment: Experiment, *, again: bool = False) -> Profile:
    """Profile an experiment once, however many ask at the same time. A failure is stored too."""
    study = context.study
    with study.turn(f"profile-{experiment.id}"):
        if not again and (found := stored_profile(study, experiment.id)):
            return found
        request = context.request(experiment, experiment, PROFILE)
        try:
            found = context.executor.evaluate(request.but(parent=None, logs=request.logs / "profile")).profile
        except MachineLost as lost:
            found = Profile(problem=lost.cause.removesuffix("."))
        locations.write(profile_file(study, experiment.id), mask(found.model_dump_json()))
    before = stored_profile(study, experiment.parent)
    if found.problem and not again and not (before and before.problem):
        progress.warning(f"{experiment.id} has no profile: {found.problem}.")
    return found


def deal_hot_spot(study: Study, experiment: Experiment) -> str:
    """The largest hot spot of its parent that the fewest experiments in flight have."""
    found = stored_profile(study, experiment.parent)
    spots = [one.name for one in (found.hot_spots[:10] if found else ()) if one.self_share >= _WORTH_DEALING]
    if len(spots) < 2:
        return ""
    with study.turn("hot-spots"):
        others = (one.id for one in study.unfinished() if one.id != experiment.id)
        taken = Counter(locations.read(study.folder / name / "hot-spot") for name in others)
        dealt = min(spots, key=taken.__getitem__)
        locations.write(study.folder / experiment.id / "hot-spot", dealt)
    return dealt
