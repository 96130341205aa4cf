#!/usr/bin/env bash
# Fetches the pinned libraries of the dashboard and the HTML report again, as their makers published them.
# It needs npm. After changing a version, run the browser tests: tests/e2e/test_dashboard*.py.
set -euo pipefail
vendor=$(cd "$(dirname "$0")/.." && pwd)/src/prefect_evo/report/web/vendor
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# fetch FOLDER PACKAGE@VERSION FILE...
fetch() {
  local folder=$work/vendor/$1 package=$2
  shift 2
  mkdir -p "$folder"
  rm -rf "$work/package"
  tar -xzf "$work/$(npm pack --silent --pack-destination "$work" "$package")" -C "$work"
  (cd "$work/package" && install -m 644 LICENSE* "$@" "$folder")
}

fetch preact preact@11.3.0 dist/preact.mjs hooks/dist/hooks.mjs
fetch signals @preact/signals@2.12.0 dist/signals.mjs
fetch signals-core @preact/signals-core@1.15.0 dist/signals-core.mjs
fetch htm htm@3.1.1 dist/htm.mjs
fetch d3 d3@7.9.2 dist/d3.min.js
fetch plot @observablehq/plot@0.6.19 dist/plot.umd.min.js
fetch d3-flame-graph d3-flame-graph@5.0.0 dist/d3-flamegraph.umd.min.js
fetch diff2html diff2html@3.8.16 bundles/js/diff2html.min.js bundles/css/diff2html.min.css

rm -rf "$vendor"
mv "$work/vendor" "$vendor"
