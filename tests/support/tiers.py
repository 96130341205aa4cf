"""Which tests are left out of the quick tier, and which start first."""

PROGRAMS = {"server", "cloud", "brain", "chromium"}
"""Fixtures that start a large program."""

QUICK_STUDIES = {
    "contract/test_compare.py",
    "contract/test_store.py",
    "e2e/test_bad_input.py",
    "e2e/test_loop.py",
    "e2e/test_model_agent.py",
    "e2e/test_parallel.py",
    "unit/test_stages.py",
}
"""A test that makes a repository costs about a second, so only those of these files are quick."""

LONGEST = (
    "e2e/test_ways.py",
    "e2e/test_up.py",
    "contract/test_clusters.py",
    "e2e/test_server.py",
    "e2e/test_action.py",
)
"""One of their tests, started last, would leave the other workers idle."""


def is_slow(item):
    if PROGRAMS & set(item.fixturenames):
        return True
    return "bare" in item.fixturenames and _file_of(item) not in QUICK_STUDIES


def longest_first(items):
    return sorted(items, key=lambda item: _file_of(item) not in LONGEST)


def _file_of(item):
    return f"{item.path.parent.name}/{item.path.name}"
