"""A home folder in which each host talks to the scripted model, with telemetry and updates off."""

import json

QUIET = {
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "npm_config_offline": "true",
    "PI_OFFLINE": "1",
    "PI_TELEMETRY": "0",
    "PI_SKIP_VERSION_CHECK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": "127.0.0.1,localhost",
}


def furnish(home, url):
    """Return the environment. Whatever is not for loopback goes to the model's server, which refuses it."""
    provider = {
        "baseUrl": f"{url}/v1",
        "api": "openai-completions",
        "apiKey": "dummy-key",
        "models": [{"id": "m", "name": "m"}],
    }
    opencode = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy-key"},
        "models": {"m": {}},
    }
    files = {
        ".claude/settings.json": {"model": "claude-sonnet-4-5"},
        ".codex/config.toml": f"""\
model = "m"
model_provider = "x"
check_for_update_on_startup = false

# The tests' files lie in the temporary directory, which Codex would let commands write to.
[sandbox_workspace_write]
exclude_slash_tmp = true
exclude_tmpdir_env_var = true

[analytics]
enabled = false

[model_providers.x]
name = "x"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
""",
        ".config/opencode/opencode.json": {"model": "x/m", "provider": {"x": opencode}},
        ".pi/agent/models.json": {"providers": {"x": provider}},
        ".pi/agent/settings.json": {"defaultProvider": "x", "defaultModel": "m"},
        ".hermes/config.yaml": f"""\
model:
  provider: custom
  default: m
  base_url: {url}/v1
  api_key: dummy-key
  context_length: 128000
security:
  tirith_enabled: false
""",
        ".openclaw/openclaw.json": {
            "models": {"providers": {"x": provider}},
            "agents": {"defaults": {"model": {"primary": "x/m"}, "skipBootstrap": True}},
            "update": {"checkOnStart": False},
        },
    }
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    keys = {"ANTHROPIC_API_KEY": "sk-dummy-key", "OPENAI_API_KEY": "sk-dummy-key"}
    return {
        **QUIET,
        **keys,
        "HOME": str(home),
        "ANTHROPIC_BASE_URL": url,
        "HTTPS_PROXY": url,
        "HTTP_PROXY": url,
    }
