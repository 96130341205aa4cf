"""The blocks of agents."""

from typing import Literal

from pydantic import Field, SecretStr

from prefect_evo.blocks.saved import SettingsBlock
from prefect_evo.coding_agents import command, host, model, tuner


class CommandAgent(SettingsBlock):
    """Any program as an agent. It runs in the workspace with its brief on stdin.

    Its first line of output is the hypothesis. PEVO_EXPERIMENT holds the experiment's id.
    """

    _block_type_name = "Pevo Command Agent"
    builds = command.CommandAgent

    command: str = Field(min_length=1, description="A shell command that edits the files in its folder.")


class HostAgent(SettingsBlock):
    """A coding agent's own command line, run headless in the workspace on the worker's login."""

    _block_type_name = "Pevo Host Agent"
    builds = host.HostAgent

    host: Literal["claude-code", "codex", "cursor", "hermes", "openclaw", "opencode", "pi"] = Field(
        description="It must be on PATH, and logged in, where the flow runs."
    )
    model: str | None = Field(None, description="As the host spells it. If empty, the host's default.")
    shell: bool = Field(False, description="Let it run any command. So does search.agent_shell.")


class ModelAgent(SettingsBlock):
    """A language model that reads, searches, edits and runs the gates in its workspace."""

    _block_type_name = "Pevo Model Agent"
    builds = model.ModelAgent

    model: str = Field(description="PROVIDER:NAME, as pydantic-ai spells it.", examples=["ollama:qwen2.5:3b"])
    base_url: str | None = Field(None, description="The address of a server that speaks the provider's API.")
    api_key: SecretStr | None = Field(None, description="If empty, the provider's own variable is used.")
    edit_format: Literal["auto", "tools", "plain"] = Field(
        "auto", description="`plain` is for models without tool calls. `auto` finds out by trying."
    )
    max_requests: int = Field(50, ge=1, description="The most requests for one edit.")


class TunerAgent(SettingsBlock):
    """Optuna over the constants that are marked with a `pevo-tune:` comment. It needs no key."""

    _block_type_name = "Pevo Tuner Agent"
    builds = tuner.Tuner

    random_starts: int = Field(8, ge=0, description="How many trials come before Optuna's model takes over.")
