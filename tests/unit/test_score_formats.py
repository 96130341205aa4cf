"""The reports of benchmark tools."""

import json
import math
import random

import pytest
from support import benchmark_output as tools
from support.benchmark_output import GOALS, SECONDS, WRITERS
from support.score_reading import after, read

from prefect_evo.scores.reading import Case, NoScore
from prefect_evo.units import convert

CASES = {"parse": 990.0, "render": 250.0, "write": 1250.0}
LOG = '[INFO] starting 3 workers\n{"event": "ready", "port": 8000}\nBenchmarking takes a while: 12 s\n'
every_format = pytest.mark.parametrize("form", WRITERS)


def microseconds(value, unit):
    return convert(value, unit, "us") or 1e6 / convert(value, unit, "ops/s")


@every_format
@pytest.mark.parametrize("place", ["stdout", "stderr", "result"])
def test_every_case_is_a_task_and_the_score_is_their_geometric_mean(form, place):
    text = WRITERS[form](CASES, "us")
    reading = read(**{place: text if place == "result" else f"{LOG}{text}\nall done in 3.2 s\n"})
    found = [microseconds(value, reading.task_units[name]) for name, value in reading.tasks.items()]
    assert found == pytest.approx(list(CASES.values()))
    assert microseconds(reading.score, reading.unit) == pytest.approx(math.prod(CASES.values()) ** (1 / 3))
    assert reading.goal == GOALS[form]
    assert form.replace("_", "-").startswith(reading.source.split()[1]) and " and " not in reading.source


@every_format
@pytest.mark.parametrize(
    ("before", "later", "faster"),
    [
        (({"parse": 990}, "us"), ({"parse": 1.1}, "ms"), 0.9),
        (({"parse": 1.1}, "ms"), ({"parse": 990}, "us"), 1 / 0.9),
        ((CASES, "us"), ({**CASES, "parse": 7920}, "us"), 0.5),
    ],
    ids=["slower in a larger unit", "faster in a smaller unit", "the first of several cases"],
)
def test_a_change_is_measured_in_the_baselines_unit(form, before, later, faster):
    baseline = WRITERS[form](*before)
    ratio = after(baseline, WRITERS[form](*later)).score / read(baseline).score
    assert ratio == pytest.approx(faster if GOALS[form] == "max" else 1 / faster)


@every_format
def test_the_metric_chooses_one_case(form):
    text = WRITERS[form](CASES, "us")
    reading = read(text, "timeit #2" if form == "timeit_text" else "render")
    assert microseconds(reading.score, reading.unit) == pytest.approx(250)
    assert len(reading.tasks) == 3
    with pytest.raises(NoScore, match="no case named 'missing'; choose one of"):
        read(text, "missing")


@every_format
def test_generated_reports_give_the_values_written(form):
    rng = random.Random(form)
    for _ in range(25):
        unit = rng.choice(list(SECONDS))
        names = [f"case_{n}" + "_long" * rng.randrange(6) for n in range(rng.randint(1, 5))]
        cases = {
            name: round(rng.uniform(1, 9) * 10 ** rng.randrange(4 - (unit == "s") * 3), 2) for name in names
        }
        reading = read(WRITERS[form](cases, unit))
        found = [microseconds(value, reading.task_units[name]) for name, value in reading.tasks.items()]
        assert found == pytest.approx([value * SECONDS[unit] * 1e6 for value in cases.values()], rel=1e-3)


@every_format
def test_a_damaged_report_gives_a_finite_score_or_a_refusal(form):
    rng, text = random.Random(form), WRITERS[form](CASES, "us")
    junk = ["", "9" * 5000, "NaN", "null", "[]", '"x"', "[" * 3000, "-", "1e999", "\n", "\\ud800", "{}"]
    for _ in range(60):
        start = rng.randrange(len(text))
        damaged = text[:start] + rng.choice(junk) + text[start + rng.randrange(12) :]
        try:
            reading = read(metric=rng.choice([None, "parse"]), **{rng.choice(["stdout", "result"]): damaged})
        except NoScore:
            continue
        assert all(map(math.isfinite, [reading.score, *reading.tasks.values(), *reading.metrics.values()]))


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ('{"score": 1, "x": ' + "1" * 5000 + "}", "not valid JSON"),
        ('{"score": ' + "1" * 400 + "}", "not a finite"),
        ('{"score": 1, "x": ' + "[" * 700 + "]" * 700 + "}", "nested too deeply"),
        ("[" * 100_000, "not valid JSON"),
        ('{"machine_info": {}, "benchmarks": [3]}', "format pytest-benchmark"),
        ('{"parse": {"latency": {"value": NaN}}}', "not a finite"),
        (b"\xff\xfe\x00", "not valid JSON"),
    ],
    ids=range(7),
)
def test_a_malformed_result_file_is_refused(result, cause):
    with pytest.raises(NoScore, match=cause):
        read(result=result)


GO = """pkg: example.com/a
BenchmarkParse-2 \t 10000\t 104523 ns/op\t 512 B/op\t 3 allocs/op
BenchmarkParse-2 \t 10000\t 990000 ns/op\t 512 B/op\t 3 allocs/op
BenchmarkParse-2 \tsetting up
   10000\t 100000 ns/op\t 512 B/op\t 3 allocs/op
BenchmarkSort/size-100-2 \t 500\t 20.5 ns/op\t 0 B/op\t 0 allocs/op
"""


@pytest.mark.parametrize(
    ("metric", "score", "unit"),
    [
        *((name, 104523, "ns/op") for name in ("BenchmarkParse", "BenchmarkParse-2", "parse")),
        ("size-100", 20.5, "ns/op"),
        ("ns/op", math.sqrt(104523 * 20.5), "ns/op"),
        ("B/op", 512, "B/op"),
        ("allocations", 3, "allocs/op"),
        ("BenchmarkSort B/op", 0, "B/op"),
    ],
)
def test_go_gives_the_median_of_the_column_that_is_named(metric, score, unit):
    reading = read(GO, metric)
    assert (reading.score, reading.unit, reading.goal) == (pytest.approx(score), unit, "min")


def test_go_names_are_the_same_on_any_number_of_cores():
    names = ["BenchmarkParse", "BenchmarkSort/size-100"]
    assert list(read(GO).tasks) == list(read(GO.replace("-2 ", " ")).tasks) == names
    both = "BenchmarkA \t 1\t 8 ns/op\nBenchmarkA-8 \t 1\t 2 ns/op\n"
    assert read(both).tasks == {"BenchmarkA": 8, "BenchmarkA-8": 2}


def test_go_tells_packages_apart_and_reads_its_json_events():
    text = "pkg: a\nBenchmarkX-2 \t 1\t 8 ns/op\npkg: b\nBenchmarkX-2 \t 1\t 2 ns/op\n"
    events = (
        json.dumps({"Action": "output", "Package": "a", "Output": text[n : n + 20]}) for n in range(0, 80, 20)
    )
    assert read(text).tasks == read("\n".join(events)).tasks == {"a.BenchmarkX": 8, "b.BenchmarkX": 2}


def test_bytes_and_allocations_are_secondary_metrics():
    reading = read(GO, limited=["b/op", "benchmarksort"])
    assert reading.metrics == {"bytes": 512, "allocations": 3, "b/op": 512, "benchmarksort": 20.5}
    for writer in (tools.benchmarkdotnet_table, tools.benchmarkdotnet_json):
        reading = read(writer({"a": 1, "b": 2}, "us"))
        assert convert(reading.metrics["bytes"], reading.metric_units["bytes"], "B") == 3072


JMH = """Benchmark                  (size)   Mode  Cnt     Score    Error   Units
S.sum                          10  thrpt    5  1234,500 ± 12,300   ops/s
S.sum:gc.alloc.rate.norm       10  thrpt    5    24,000 ±  0,001    B/op
S.sum                         100  thrpt         99,000            ops/s
"""
GOOGLE = """Benchmark           Time             CPU   Iterations
BM_Sum/8         7.00 ns         7.53 ns      1831551
BM_Sum/8         9.00 ns         7.35 ns      1831551
BM_Sum/8_mean    8.00 ns         7.44 ns            2
BM_Sum/8_stddev  0.07 ns         0.12 ns            2
BM_Sum/8_cv      0.90 %          1.70 %             2
BM_Sum_BigO      0.82 N          0.82 N
BM_B_mean        5.00 ms         5.00 ms            3
BM_B_median      4.00 ms         4.00 ms            3
BM_B_stddev      1.00 ms         1.00 ms            3
"""
ASV = """[20.00%] ··· b.mem_list        2.42k
[30.00%] ··· b.time_broken    failed
[50.00%] ··· b.time_two           ok
[50.00%] ··· ======== ============ =============
             --                  kind
             -------- --------------------------
                n         a b            c
             ======== ============ =============
                10      457±20ns        n/a
              100000   3.83±0.1ms    1.5±0.05m
             ======== ============ =============
"""
CATCH = """benchmark name                       samples       iterations    mean
-------------------------------------------------------------------------------
a name that is
wrapped at 20                                  100             3     651.15 us
"""
DOTNET = "| Method | N | Mean |\n|---|---|---:|\n| **Sum** | **10** | **1,234.5 ns** |\n| Sum | 99 | NA |\n"


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        (JMH, {"S.sum[size=10]": (1234.5, "ops/s"), "S.sum[size=100]": (99, "ops/s")}),
        (GOOGLE, {"BM_Sum/8": (8, "ns"), "BM_B": (4, "ms")}),
        (
            ASV,
            {
                "b.mem_list": (2.42, "kB"),
                "b.time_two(10, a b)": (457, "ns"),
                "b.time_two(100000, a b)": (3.83, "ms"),
                "b.time_two(100000, c)": (1.5, "min"),
            },
        ),
        (CATCH, {"a name that is wrapped at 20": (651.15, "us")}),
        (DOTNET, {"Sum(N=10)": (1234.5, "ns")}),
        (
            "Name (time in ms)  OPS (Kops/s)  Rounds\n----\ntest_a[x y]  1.5  9\n",
            {"test_a[x y]": (1.5, "Kops/s")},
        ),
        (tools.vitest_table({"a": 1}, "ms") * 2, {"lib.bench.js > suite > a": (1000, "ops/s")}),
    ],
    ids=["jmh", "google", "asv", "catch2", "dotnet", "pytest", "vitest"],
)
def test_other_layouts_of_a_tool(text, tasks):
    reading = read(text)
    assert {name: (value, reading.task_units[name]) for name, value in reading.tasks.items()} == tasks


@pytest.mark.parametrize(
    ("text", "metric", "cause"),
    [
        (DOTNET.replace("1,234.5", "1,234"), None, "ambiguous"),
        (JMH.replace("99,000", "≈ 10⁻⁴"), None, "finer time unit"),
        (tools.cargo_bench_text({"a::sum": 1, "b::sum": 2}, "ns"), "sum", "fits several cases"),
        (tools.hyperfine_text({"a": 1, "b": 2}, "ms"), "mean", "no case named"),
        (tools.hyperfine_json({"a": 1, "b": 2}, "ms"), "median", "no case named"),
    ],
    ids=range(5),
)
def test_a_report_in_doubt_is_refused(text, metric, cause):
    with pytest.raises(NoScore, match=cause):
        read(text, metric)


def test_cases_that_cannot_share_the_mean_are_left_out_with_a_warning():
    assert "b.mem_list" in read(ASV).warnings[0]
    reading = read(tools.catch2_text({"empty": 0, "full": 4}, "ns"))
    assert reading.score == 4 and "empty" in reading.warnings[0]


def test_a_report_that_lost_its_start_has_no_mean():
    text = tools.go_text(CASES, "ns")
    with pytest.raises(NoScore, match="may be lost"):
        read(text, truncated=(True, False))
    assert read(text, "write", truncated=(True, False)).score == 1250
    assert read(text, truncated=(False, True)).tasks
    assert read(tools.hyperfine_json(CASES, "ms"), truncated=(True, False)).tasks


@pytest.mark.parametrize("own", ['{"score": 7}', "7", "METRIC total=7"])
def test_a_score_that_the_benchmark_states_comes_before_a_format(own):
    assert read(f"{GO}{own}\n").score == 7


def test_a_figure_that_the_project_names_comes_before_part_of_a_cases_name():
    reading = read(tools.hyperfine_text({"./prog memory": 3}, "ms") + "memory: 480 MB", limited=["memory"])
    assert (reading.score, reading.metrics) == (3, {"memory": 480})


def ours(text):
    return [Case(name, float(value), "ms", "min") for name, value in map(str.split, text.splitlines())]


def test_a_chosen_format_is_the_only_source_and_its_errors_are_contained():
    assert read("a 2\nb 8", score_format=f"{__name__}.ours").score == 4
    with pytest.raises(NoScore, match=r"the format \S+ours \(ValueError"):
        read("a b c", score_format=f"{__name__}.ours")
    with pytest.raises(NoScore, match="nothing in the format go"):
        read("12", score_format="go")


def test_a_secret_reaches_neither_a_name_nor_the_line(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-secret")
    reading = read(result=tools.hyperfine_json({"fetch --key hunter2-secret": 1}, "ms"))
    assert "hunter2" not in repr(reading) and "[masked]" in reading.line


@pytest.mark.parametrize(
    ("skipped", "score"),
    [([], 40), (["BenchmarkRival"], 20), (["benchmarkrival"], 20), (["BenchmarkOURS", "BenchmarkRival"], 10)],
)
def test_a_skipped_case_does_not_count_however_it_is_capitalised(skipped, score):
    times = {"Ours": 10, "OURS": 40, "Rival": 160}
    text = "".join(f"Benchmark{name} \t 1000\t {time} ns/op\n" for name, time in times.items())
    assert read(text, skipped=skipped).score == pytest.approx(score)
