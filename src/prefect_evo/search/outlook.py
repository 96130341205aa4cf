"""What a run will do and what it may cost, in words."""

from prefect_evo.coding_agents.base import role_spec
from prefect_evo.config.schema import StudyConfig
from prefect_evo.text import count, duration, listing, one_line


def outlook(config: StudyConfig) -> str:
    search = config.search
    agents = listing(one_line(agent, 60) for agent in config.agents)
    size = (
        f"A run makes up to {count(search.experiments, 'experiment')} with {agents}, "
        f"{search.parallel} at a time, in at most {duration(search.time_limit)}."
    )
    if search.max_dollars:
        return f"{size} It starts no more once it has cost ${search.max_dollars:g}."
    if search.max_tokens:
        return f"{size} It starts no more once models have used {count(search.max_tokens, 'token')}."
    if role_spec(config):
        return f"{size} Each experiment calls a model on your account, and no budget limits what that costs."
    return size
