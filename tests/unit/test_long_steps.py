"""Long steps: what they show, what they foretell, and how their time is shared out. Clocks are given."""

import contextlib
import contextvars
import io
import logging
import time

import pytest
from rich.console import Console

from prefect_evo.checks import CHECKS
from prefect_evo.cli.live import bars_of
from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Baseline, Calibration
from prefect_evo.evaluation.commands import RunLog
from prefect_evo.evaluation.showing import WORDS, at_work_on
from prefect_evo.evaluation.suites import Suite
from prefect_evo.evaluation.values import EvaluationRequest, Revision
from prefect_evo.flows._timekeeping import Forecast
from prefect_evo.hooks import secrets
from prefect_evo.progress import Standing, long_step, progress, remind, under_way
from prefect_evo.registry import STAGES
from prefect_evo.repo.git import Repo
from prefect_evo.report.limits import Limit
from prefect_evo.report.time_spent import time_lines
from prefect_evo.study.records import Measurement
from prefect_evo.timesheet import Timesheet, Work
from prefect_evo.workspace.spec import StudySpec


@pytest.fixture
def lines(monkeypatch):
    """What is logged. Only the test reminds, by a clock of its own."""
    said, handler = [], logging.Handler()
    handler.emit = lambda record: said.append(record.getMessage())
    monkeypatch.setattr(progress, "handlers", [handler])
    monkeypatch.setattr("prefect_evo.progress.remind", lambda now: None)
    monkeypatch.setattr("prefect_evo.progress._board.reminded_at", -100)
    progress.info("Begun")
    said.clear()
    return said


def pass_seconds(seconds):
    progress.info("Begun")
    began = time.monotonic()
    for second in range(seconds + 1):
        remind(began + second + 0.01)


@pytest.mark.parametrize(("seconds", "reminders"), [(9, 0), (12, 1), (36, 1), (41, 2), (300, 11)])
def test_a_log_is_neither_silent_nor_flooded(lines, seconds, reminders):
    with long_step("Building", at_most=1000):
        pass_seconds(seconds)
    assert len(lines) == 1 + reminders
    assert all(line.startswith("Under way: Building (") and "minutes left)." in line for line in lines[1:])


def test_steps_that_follow_each_other_do_not_flood_it_either(lines):
    began = time.monotonic()
    for second in range(0, 120, 12):
        with long_step("Building"):
            under_way(time.monotonic())[0].step.began = began + second
            remind(began + second + 11)
    assert len(lines) == 4


def test_many_steps_share_one_line_and_an_ended_step_has_none(lines):
    with contextlib.ExitStack() as stack:
        for number in range(40):
            stack.enter_context(long_step(f"Step {number}", at_most=100))
        pass_seconds(12)
    pass_seconds(60)
    assert len(lines) == 3 and lines[1].endswith("; and 37 more.")


def test_an_outer_step_shows_only_while_it_has_something_to_add():
    with long_step("The search", at_most=60), long_step("Checks"), long_step("One check"):
        assert [one.step.title for one in under_way(time.monotonic())] == ["The search", "One check"]


@pytest.mark.parametrize(
    ("passed", "about", "at_most", "said"),
    [
        (5, None, None, ""),
        (5, 20, None, "about 15 seconds left"),
        (25, 20, None, ""),
        (25, 20, 60, "at most 35 seconds left"),
        (5, 90, 60, "at most 55 seconds left"),
        (65, 20, 60, ""),
    ],
)
def test_only_what_is_known_is_foretold(passed, about, at_most, said):
    assert str(Standing.by_clock(passed, about, at_most)) == said


@pytest.mark.parametrize("width", [40, 80, 160])
def test_a_bar_fits_on_one_line_and_its_title_stays_text(width):
    secrets.register("hunter2-hunter2")
    console = Console(file=io.StringIO(), width=width)
    with long_step(f"[red]{{0}}\x1b[2J hunter2-hunter2\n{'long ' * 30}", about=600):
        console.print(bars_of(under_way(time.monotonic() + 300), width))
    (line,) = console.file.getvalue().splitlines()
    assert line.startswith("[red]{0}") and "hunter2" not in line and "\x1b" not in line
    assert width < 80 or ("━" in line and line.rstrip().endswith("about 5 minutes left"))


def test_every_stage_has_words_and_no_words_are_left_over():
    named = {name for words in WORDS.values() for name in words}
    assert named - set(CHECKS) == set(STAGES.builtin) - set(CHECKS)


@pytest.mark.parametrize(
    ("step", "runs", "said"),
    [
        ("gate", 0, "running the gates (5 seconds so far, about 15 seconds left)"),
        ("benchmark", 0, "running the benchmark (5 seconds so far, about 5 seconds left)"),
        ("compare", 4, "comparing with its parent (5 seconds so far, 2 pairs, at most 5 minutes left)"),
        ("calibrate", 1, "measuring the noise (5 seconds so far, 1 run)"),
        ("calibrate", 4, "measuring the noise (5 seconds so far, 4 runs, at most 4 minutes left)"),
        ("a-plug-in", 0, "checking a-plug-in (5 seconds so far)"),
    ],
)
def test_a_stage_is_foretold_from_the_baseline_and_its_own_runs(tmp_path, step, runs, said):
    config = StudyConfig(benchmark="true", goal="min", gates=["true"])
    model = Baseline(noisy=True, spread=1, seconds=10)
    known = Calibration(benchmark=model, suites={config.gates[0].name: Suite(seconds=20)})
    spec, log = StudySpec(Repo(tmp_path, tmp_path), config, (), ()), RunLog()
    request = EvaluationRequest.of(spec, [step], Revision(id="exp-0001"), tmp_path, calibration=known)
    with at_work_on(step, request, log):
        log.measurements += [Measurement("", 1, "", "confirm", 10, "", score) for score in range(runs)]
        (shown,) = under_way(time.monotonic())
        assert str(*under_way(shown.step.began + 5)) == f"exp-0001: {said}"


def experiments(finished):
    return Limit(finished, 10, f"{finished} of 10")


def test_a_search_foretells_its_nearest_limit_once_it_has_a_pace():
    forecast = Forecast(time_limit=28800, parallel=2)
    forecast.note([experiments(1)], passed=160, searched=100)
    assert forecast.standing(160) == Standing(0.1, tally="1 of 10")
    forecast.note([experiments(2)], passed=160, searched=100)
    forecast.note([experiments(2)], passed=170, searched=110)
    assert forecast.standing(170) == Standing(0.2, 390, tally="2 of 10")
    assert forecast.standing(600).seconds_left is None
    forecast.note([experiments(2), Limit(5, 10, "$5 of $10")], passed=260, searched=200)
    assert forecast.standing(260) == Standing(0.5, 200, tally="$5 of $10")


def test_a_time_limit_that_comes_first_is_the_most():
    forecast = Forecast(time_limit=300, parallel=1)
    forecast.note([experiments(1)], passed=150, searched=100)
    assert forecast.standing(150) == Standing(0.5, 150, is_limit=True, tally="1 of 10")


def test_steps_share_the_seconds_in_which_they_overlap():
    now = 0
    sheet, other_thread = Timesheet(lambda: now), contextvars.copy_context()
    agent = sheet.doing(Work.AGENTS)
    now += 10
    with sheet.experiment():
        other_thread.run(agent.__enter__)
        now += 20
        with sheet.doing(Work.TIMING):
            now += 30
            other_thread.run(agent.__exit__, None, None, None)
            with sheet.doing(Work.WAITING):
                now += 30
    sheet.set_paused(True)
    now += 10
    seconds = {"pevo": 10, "agents": 35, "timing": 15, "waiting": 30, "paused": 10}
    assert sheet.so_far() == {"seconds": seconds, "search": 80, "agents_at_work": 50}
    assert time_lines(sheet.so_far()) == [
        "Time: 100 seconds in the latest run: agents and models 35%, waiting for other runs 30%, "
        "benchmark runs 15%, pevo's own work 10%, pauses and usage limits 10%",
        "At least one agent was at work for 62% of the search.",
    ]
