"""What a run will do and what it may cost, in words."""

from prefect_evo.budget.cost import DEFAULT_DOLLARS, TOKENS_FOR_A_DOLLAR, Cap
from prefect_evo.coding_agents.base import role_spec
from prefect_evo.config.schema import StudyConfig
from prefect_evo.text import count, duration, listing, one_line


def outlook(config: StudyConfig, default_dollars: float = DEFAULT_DOLLARS) -> str:
    search = config.search
    agents = listing(one_line(agent, 60) for agent in config.agents)
    at_once = min(search.parallel, search.experiments or 1)
    size = (
        f"A run makes up to {count(search.experiments, 'experiment')} with {agents}, "
        f"{at_once} at a time, in at most {duration(search.time_limit)}."
    )
    cap = Cap.of(vars(search), default_dollars)
    if cap.is_default and not role_spec(config):
        return size
    limits = [f"${cap.dollars:g}"] if cap.dollars else []
    if cap.tokens:
        limits.append(count(cap.tokens, "token"))
    elif cap.dollars and role_spec(config):
        limits.append(f"{count(round(cap.dollars * TOKENS_FOR_A_DOLLAR), 'token')} where there is no price")
    if limits:
        return f"{size} Its budget is {', or '.join(limits)}."
    return f"{size} Each experiment calls a model on your account, and no budget limits what that costs."
