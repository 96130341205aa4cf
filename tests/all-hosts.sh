#!/usr/bin/env bash
# Installs all six hosts that run offline, and drives each against a scripted model.
set -euo pipefail
cd "$(dirname "$0")/.."
bash tests/install-hosts.sh all
REQUIRE_HOSTS=1 uv run --all-extras pytest -m "" tests/contract/test_host_agents.py tests/contract/test_host_hooks.py "$@"
