"""Test suites: what a runner's output says, and what a gate showed on the baseline."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel

from prefect_evo.config.schema import StudyConfig
from prefect_evo.hooks.secrets import mask
from prefect_evo.process.command import Finished
from prefect_evo.text import one_line, plain

SLOW_SECONDS = 10
"""A gate that takes longer runs whole only on a would-be win."""
LONG_SECONDS = 60
"""One that takes longer is traced only in part, and gets no second try to look for chance."""
_SHARE_OF_A_RUN, _LONGEST_FOR_EACH_WIN = 1 / 96, 300
_MOST_FAILING, _MOST_FAILING_SHARE = 100, 0.25

Runner = Literal["pytest", "unittest", "go", "vitest", "jest", ""]
_RUNNERS: dict[Runner, str] = {
    "pytest": r"^=* ?(\d+ \w+, )*\d+ passed(, \d+ [\w ]+)* in [\d.]+s",
    "unittest": r"^Ran \d+ tests? in ",
    "go": r"^(ok  |FAIL)\t\S+\t",
    "vitest": r"^ +Test Files +\d+ ",
    "jest": r"^Test Suites: +\d+ ",
}
_FAILED_TEST = re.compile(
    r"^(?:FAILED|ERROR) (\S+::[^\s\[]+(?:\[.*?\](?= - |$))?|\S+\.py\b)"  # pytest
    r"|^(?:FAIL|ERROR): (\w+ \(.*\))|^\s*--- FAIL: (\S+)"  # unittest, Go
    r"|^test (.+) \.\.\. FAILED|^\s*not ok \d+ - (.+)|^\s*(?:FAIL +\S+ >|\u25cf) (.+)"  # Rust, TAP, Jest
    r"|^\s*\u2716 (.+) \([\d.]+ms\)$|^\s*\d+ - (\S+) \([A-Za-z ]+\)$",  # Node, CTest
    re.MULTILINE,
)
_PASSED = re.compile(r"\b(\d+) (?:passed|passing)\b|^Ran (\d+) tests?\b|^[#\u2139] pass (\d+)$", re.MULTILINE)
_FAILED = re.compile(
    r"\b(\d+) (?:tests? )?(?:failed|failing)\b|\b(\d+) errors? in [\d.]+s|\b(?:failures|errors)=(\d+)"
    r"|^[#\u2139] fail (\d+)$",
    re.MULTILINE,
)
_OUT_OF = re.compile(r"tests failed out of (\d+)$", re.MULTILINE)
_CUT_SHORT = re.compile(
    r"!!! (stopping after|Interrupted)|^INTERNALERROR|^panic: |\[(build|setup) failed\]|^Bail out!"
    r"|^error: could not compile|^error: (doc)?test failed(?![\s\S]*\d+ targets? failed)",
    re.MULTILINE,
)
_SCRIPT = re.compile(r"^[>$] (.*&&.*)", re.MULTILINE)
_GOES_ON_IF_TESTS_PASS = re.compile(r"(^|&&)(?! *cd )[^&]*(test|jest|mocha|tox|check)[^&]*&&")


def failed_tests(output: str) -> list[str]:
    """The tests that a test runner's output names as failed."""
    found = ("".join(groups) for groups in _FAILED_TEST.findall(plain(output)))
    return list(dict.fromkeys(one_line(mask(name), 120) for name in found))


@dataclass(frozen=True)
class TestRun:
    """What one run of a gate printed about its tests."""

    __test__ = False

    runner: Runner
    passed: int | None
    """By its summary. Code that exits early or skips tests cannot keep that up."""
    failed: list[str]
    failures: int
    """By its summary, or else the number of those that it named."""
    total: int
    is_cut_short: bool
    scripts: list[str]
    """Those that a package manager said it ran."""

    @classmethod
    def of(cls, finished: Finished) -> Self:
        text = plain(f"{finished.stdout.tail.text()}\n{finished.stderr.tail.text()}")
        runners = [name for name, sign in _RUNNERS.items() if re.search(sign, text, re.MULTILINE)]
        runner: Runner = runners[0] if runners else ""
        passed, failed = _sum_of(_PASSED, text), failed_tests(text)
        failures = _sum_of(_FAILED, text) or len(failed)
        total = _sum_of(_OUT_OF, text) or (passed or 0) + (0 if runner == "unittest" else failures)
        is_cut_short = finished.timeout is not None or finished.exit_code < 0 or _CUT_SHORT.search(text)
        return cls(runner, passed, failed, failures, total, bool(is_cut_short), _SCRIPT.findall(text))

    def has_few_failures(self, command: str, total: int) -> bool:
        """Whether it ran to its end, and named a few of `total` tests as failed."""
        if self.is_cut_short or any(map(_GOES_ON_IF_TESTS_PASS.search, [command, *self.scripts])):
            return False
        return bool(self.failed) and self.failures <= min(_MOST_FAILING, _MOST_FAILING_SHARE * total)


def _sum_of(pattern: re.Pattern[str], text: str) -> int | None:
    counts = [int("".join(groups)[:9]) for groups in pattern.findall(text)]
    return sum(counts) if counts else None


class Suite(BaseModel, frozen=True):
    """What a gate showed on the baseline."""

    seconds: float = 0.0
    runner: Runner = ""
    failing: list[str] = []
    """The tests that fail there already."""
    failures: int = 0
    exit_code: int = 0

    @property
    def is_slow(self) -> bool:
        return self.seconds > SLOW_SECONDS

    @property
    def is_long(self) -> bool:
        return self.seconds > LONG_SECONDS

    @property
    def part_seconds(self) -> float:
        """The most time for the tests that reach one change."""
        return min(max(self.seconds / 4, SLOW_SECONDS), 2 * LONG_SECONDS)

    def waits_for_the_best(self, config: StudyConfig) -> bool:
        """Whether it takes too much of a run to be run whole on each win."""
        longest = min(_LONGEST_FOR_EACH_WIN, _SHARE_OF_A_RUN * config.search.time_limit)
        return self.is_slow and self.seconds > longest

    def has_no_new_failure(self, run: TestRun, exit_code: int) -> bool:
        if run.is_cut_short or exit_code != self.exit_code or run.failures > self.failures:
            return False
        return bool(run.failed) and set(run.failed) <= set(self.failing)
