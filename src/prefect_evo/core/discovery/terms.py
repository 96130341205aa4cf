"""What the user chose for a discovery, as the settings of a study that has no benchmark yet."""

from prefect_evo.core.config.load import validated
from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.errors import PevoError
from prefect_evo.core.hosts import hosts_on_path
from prefect_evo.core.models.adviser import adviser_spec


def terms(agent: str | None, model: str | None, timeout: float | str | None, *, confine: bool) -> StudyConfig:
    agent = agent or (None if model else next((host.name for host in hosts_on_path()), None))
    search = {
        key: value for key, value in (("agent", agent), ("agent_timeout", timeout)) if value is not None
    }
    values = {
        "benchmark": "none",
        "goal": "min",
        "confine": confine,
        "search": search,
        "llm": {"model": model or None},
    }
    settings = validated(StudyConfig, values, "the options")
    if settings.agents[0].lower().startswith(("tuner", "block:pevo-tuner-agent/")):
        raise PevoError(
            "Writing a benchmark takes a coding agent or a model"
            + ("." if agent else ", and no host is on PATH."),
            "pass --agent with a host such as claude-code, or with model:PROVIDER:NAME. "
            "Without one, pevo init suggests the commands that it recognises.",
        )
    if not adviser_spec(settings):
        raise PevoError("This agent cannot be the benchmark reviewer.", "add one with --model PROVIDER:NAME.")
    return settings
