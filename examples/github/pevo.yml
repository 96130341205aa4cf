# Save this as .github/workflows/pevo.yml, and replace OWNER with the owner of the copy of prefect-evo that you use.
name: pevo

on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:
  pull_request:

jobs:
  optimize:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    concurrency: pevo
    permissions:
      contents: write
      pull-requests: write
      checks: read
      statuses: read
      actions: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install . pytest pytest-benchmark && npm install -g @anthropic-ai/claude-code
      - uses: OWNER/prefect-evo@main
        with:
          agent: claude-code
          max-dollars: 10
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  compare:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install . pytest pytest-benchmark
      - uses: OWNER/prefect-evo@main
