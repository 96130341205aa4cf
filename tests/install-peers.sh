#!/usr/bin/env bash
# Installs evo into .peers, for the tests of its files and, with `all`, OpenEvolve too, for the benchmarks.
set -euo pipefail
cd "$(dirname "$0")/.."

add() { uv venv -q --allow-existing ".peers/$1" && uv pip install -q --compile-bytecode --python ".peers/$1" "${@:2}"; }

add evo evo-hq-cli==0.8.0 evo-hq-agent==0.8.0
if [ "${1:-}" = all ]; then
  add openevolve openevolve==0.4.1
fi
