"""What test runners print, and the part of a suite that reaches a change."""

from types import SimpleNamespace

import pytest

from prefect_evo.evaluation.suites import Suite, TestRun
from prefect_evo.imports import ImportGraph


def run_of(text):
    stdout, stderr = (SimpleNamespace(tail=SimpleNamespace(text=lambda one=one: one)) for one in (text, ""))
    return TestRun.of(SimpleNamespace(stdout=stdout, stderr=stderr, timeout=None, exit_code=1))


OUTPUTS = {
    "pytest": "FAILED tests/a.py::test_{0} - assert 0\n1 failed, 19 passed, 2 warnings in 0.51s",
    "unittest": "FAIL: test_{0} (a.A.test_{0})\nRan 20 tests in 0.1s\n\nFAILED (failures=1)",
    "cargo": (
        "test a::{0} ... FAILED\ntest result: FAILED. 19 passed; 1 failed;\n"
        "error: test failed\nerror: 1 target failed"
    ),
    "ctest": (
        "95% tests passed, 1 tests failed out of 20\n\nThe following tests FAILED:\n\t  3 - {0} (Failed)"
    ),
    "node": "\u2716 reads {0} (1.2ms)\n\u2139 pass 19\n\u2139 fail 1",
    "jest": "  \u25cf a \u203a {0}\nTest Suites: 1 total\nTests:       1 failed, 19 passed, 20 total",
}


@pytest.mark.parametrize("runner", OUTPUTS)
def test_an_old_failure_is_told_from_a_new_one(runner):
    old, new = (run_of(OUTPUTS[runner].format(name)) for name in ("old", "new"))
    assert (old.total, old.failures, old.has_few_failures("make", old.total)) == (20, 1, True)
    suite = Suite(failing=old.failed, failures=1, exit_code=1)
    assert (suite.has_no_new_failure(old, 1), suite.has_no_new_failure(new, 1)) == (True, False)
    assert not suite.has_no_new_failure(old, 139)


@pytest.mark.parametrize(
    "text",
    [
        "> npm run test:specs && npm run test:unit\n\u2716 old (1ms)\n\u2139 pass 99\n\u2139 fail 1",
        "--- FAIL: TestOld (0.00s)\npanic: index out of range",
        "--- FAIL: TestOld (0.00s)\nFAIL\ta/b [build failed]",
        (
            "test old ... FAILED\ntest result: FAILED. 19 passed; 1 failed;\nerror: test failed, "
            "to rerun pass `--lib`"
        ),
    ],
)
def test_a_run_that_ended_early_hides_other_tests(text):
    assert not run_of(text).has_few_failures("make", 100)


@pytest.mark.parametrize(
    "files",
    [
        {"bench.py": "import pkg", "src/pkg/__init__.py": "from .hot import work", "src/pkg/hot.py": ""},
        {"t/bench.js": "require('..')", "index.js": "import a from './lib/hot.js'", "lib/hot.ts": ""},
        {"bench.c": '#include "lib.h"', "include/lib.h": "#include <hot.h>", "src/hot.c": ""},
        {"benches/a.rs": "use toy::work;", "src/lib.rs": "mod hot;", "src/hot.rs": ""},
        {"a_test.go": "", "a.go": 'import (\n\t"x.org/a/internal/hot"\n)', "internal/hot/hot.go": ""},
    ],
    ids=["python", "javascript", "c", "rust", "go"],
)
def test_imports_lead_from_a_benchmark_to_its_code(files):
    suffix = next(iter(files)).rpartition(".")[2]
    graph = ImportGraph(files | {f"examples/cold.{suffix}": ""})
    assert list(graph.imported_by([next(iter(files))]).items()) == list(zip(files, range(3), strict=True))
