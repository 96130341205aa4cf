"""`pevo profile`."""

from argparse import Namespace
from pathlib import Path

from prefect_evo.cli.common import emit, open_study
from prefect_evo.cli.flows import prefect_for
from prefect_evo.cli.tries import answer_with
from prefect_evo.errors import PevoError
from prefect_evo.execution.tries import TryContext, TryRequest
from prefect_evo.manual.experiments import manual_context, on_backend
from prefect_evo.process.supervisor import supervised
from prefect_evo.profiling.text import describe_function, functions_named
from prefect_evo.report.profiles import stored_profile
from prefect_evo.search.profiles import profile_text, take_profile


def profile(arguments: Namespace) -> int:
    if not arguments.experiment and TryContext.around(Path.cwd()):
        return answer_with(arguments, "profile", TryRequest(profile=True, function=arguments.function))
    with open_study(arguments) as study:
        experiment = study.find(arguments.experiment or "best")
        if not experiment.commit:
            raise PevoError(f"{experiment.id} has no edit to profile.", "pevo tree lists the others.")
        found = stored_profile(study, experiment.id)
        if not found or found.problem or arguments.again:
            context = manual_context(study)
            with supervised(), prefect_for(context.config.search.backend), on_backend(context) as started:
                found = take_profile(started, experiment, again=True)
        if found.problem:
            raise PevoError(
                f"{experiment.id} has no profile: {found.problem}.",
                "set `profile` in pevo.toml to a command that writes folded stacks or speedscope.",
            )
        text = f"Profile of {experiment.id}. {profile_text(study, experiment, 20)}"
        if arguments.function:
            paths = [one.file for one in functions_named(found, arguments.function) if one.file]
            contents = study.repo.read(f"{experiment.commit}:{path}" for path in paths)
            text = describe_function(found, arguments.function, dict(zip(paths, contents, strict=True)))
    emit(arguments, {"id": experiment.id, **found.model_dump(exclude={"problem", "weight"})}, [text])
    return 0
