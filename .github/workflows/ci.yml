name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
      - name: Let bubblewrap make namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  # .ci/run is for Debian and Ubuntu. This job runs the tests that need only git, Python and Node.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    env:
      DO_NOT_TRACK: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
      - name: Install GNU sed, with which the tests' agents edit
        run: |
          brew install gnu-sed
          echo "$(brew --prefix gnu-sed)/libexec/gnubin" >> "$GITHUB_PATH"
      - name: Install the pinned versions
        run: |
          uv venv --allow-existing
          uv pip install --compile-bytecode --constraints constraints.txt --editable . --requirements pyproject.toml --all-extras --group dev
      - name: The quick tier
        run: .venv/bin/pytest
      - name: Isolation, the Action and what differs on a Mac
        if: ${{ !cancelled() }}
        run: >-
          .venv/bin/pytest -m "not all_hosts"
          tests/e2e/test_isolation.py tests/e2e/test_action.py tests/e2e/test_inert_text.py tests/e2e/test_macos.py
