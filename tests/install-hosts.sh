#!/usr/bin/env bash
# Installs the hosts that the tests drive into .hosts: Claude Code and Codex or, with `all`, all six.
# Two benchmark libraries come from npm with them.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .hosts && cd .hosts
[ -e package.json ] || echo '{"private": true}' > package.json
export PATH=$PWD/node_modules/.bin:$PATH DO_NOT_TRACK=1

add() { npm install --save-exact --no-audit --no-fund --no-update-notifier --loglevel error "$@"; }

add @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 benchmark@2.1.4 tinybench@4.0.1
if [ "${1:-}" = all ]; then
  add node@24.24.0 # First, since OpenClaw refuses to install under an older one.
  add opencode-ai@1.19.5 @earendil-works/pi-coding-agent@1.10.0 openclaw@2026.9.6
  uv venv -q --allow-existing --python '>=3.11,<3.14' hermes
  uv pip install -q --compile-bytecode --python hermes hermes-agent==0.19.0
  ln -sf ../../hermes/bin/hermes node_modules/.bin/hermes
fi
