"""What each benchmark tool prints, made up from cases and a unit of time.

Every writer takes `{name: time}` and the unit of those times (ns, us, ms or s). A tool that always
reports in one unit converts, and one that reports a rate gives the inverse. Names are plain words.
"""

import json

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


def _in(cases, unit, to):
    return {name: float(f"{value * SECONDS[unit] / SECONDS[to]:.12g}") for name, value in cases.items()}


def _rates(cases, unit):
    return {name: 1 / value for name, value in _in(cases, unit, "s").items()}


def _text(*lines):
    return "\n".join(lines) + "\n"


def _json(value):
    return _text(json.dumps(value, indent=2))


def pytest_benchmark_table(cases, unit):
    rows = [
        f"{name:<24}{v:>14,.4f} (1.0){v * 3:>16,.4f} (2.50){v * 1.5:>16,.4f} (>1000.0)  12;7  {900 + n}  1"
        for n, (name, v) in enumerate(cases.items())
    ]
    header = f"{f'Name (time in {unit})':<24}   Min      Max      Mean   Outliers  Rounds  Iterations"
    rule = "-" * 100
    return _text(
        f"----- benchmark: {len(cases)} tests -----", header, rule, *rows, rule, "", "2 passed in 1.2s"
    )


def pytest_benchmark_json(cases, unit):
    tests = [
        {
            "name": name,
            "fullname": f"test_x.py::{name}",
            "stats": {"min": v, "mean": v * 1.5, "median": v * 1.2},
        }
        for name, v in _in(cases, unit, "s").items()
    ]
    return _json({"machine_info": {}, "benchmarks": tests, "version": "5.1.0"})


def pyperf_text(cases, unit):
    unit = "sec" if unit == "s" else unit
    return _text(
        *(f"....\n{name}: Mean +- std dev: {v:g} {unit} +- 0.01 {unit}" for name, v in cases.items())
    )


def pyperf_json(cases, unit):
    benchmarks = [
        {"metadata": {"name": name}, "runs": [{"warmups": [[1, v * 9]]}, {"values": [v * 0.5, v * 1.5]}]}
        for name, v in _in(cases, unit, "s").items()
    ]
    return _text(json.dumps({"benchmarks": benchmarks, "metadata": {"unit": "second"}, "version": "1.0"}))


def asv_text(cases, unit):
    unit = unit.replace("u", "\u03bc")
    rows = [f"[50.00%] ··· suite.{name:<40} {v:g}±0.01{unit}" for name, v in cases.items()]
    return _text("· Discovering benchmarks", "[25.00%] ··· Running (suite.all--)..", *rows)


def timeit_text(cases, unit):
    """timeit names no case: they are read as `timeit`, `timeit #2` and so on."""
    return _text(*(f"5000 loops, best of 5: {v:g} {unit[:-1]}sec per loop" for v in cases.values()))


def hyperfine_text(cases, unit):
    unit = unit.replace("u", "\u00b5")
    return _text(
        *(
            f"Benchmark {n}: {name}\n"
            f"  Time (mean ± \u03c3):   {v:.3f} {unit} ±   0.1 {unit}    [User: 1 ms, System: 2 ms]\n"
            f"  Range (min … max):    0.1 {unit} …  9999.0 {unit}    10 runs\n"
            for n, (name, v) in enumerate(cases.items(), 1)
        )
    )


def hyperfine_json(cases, unit):
    results = [
        {"command": name, "mean": v, "median": v * 0.9, "user": 0.1, "system": 0.2, "times": [v]}
        for name, v in _in(cases, unit, "s").items()
    ]
    return _json({"results": results})


def go_text(cases, unit):
    """A case `parse` is the benchmark `BenchmarkParse`."""
    rows = [
        f"Benchmark{name[0].upper()}{name[1:]}-2 \t   10000\t{v:14.3f} ns/op"
        "\t     512 B/op\t       3 allocs/op"
        for name, v in _in(cases, unit, "ns").items()
    ]
    return _text("goos: linux", "pkg: example.com/lib", *rows, "PASS", "ok  \texample.com/lib\t1.204s")


def cargo_bench_text(cases, unit):
    rows = [
        f"test tests::{name} ... bench: {v:>14,.2f} ns/iter (+/- 1,200.50)".replace(".00 ns", " ns")
        for name, v in _in(cases, unit, "ns").items()
    ]
    return _text(f"running {len(cases)} tests", *rows, "", "test result: ok. 0 passed; finished in 0.11s")


def criterion_text(cases, unit):
    unit = unit.replace("u", "\u00b5")
    return _text(
        *(
            (f"{name}\n{'':24}" if len(name) > 23 else f"{name:<24}")
            + f"time:   [{v * 0.9:.4f} {unit} {v:.4f} {unit} {v * 1.2:.4f} {unit}]\n"
            + f"{'':24}change: [-2.0565% -0.2521% +1.6377%] (p = 0.79 > 0.05)"
            for name, v in cases.items()
        )
    )


def google_benchmark_table(cases, unit):
    rows = [
        f"{name:<24} {v:>10g} {unit:<4} {v * 0.9:>10g} {unit:<4} {20000:>10}" for name, v in cases.items()
    ]
    return _text("-" * 70, "Benchmark                Time             CPU   Iterations", "-" * 70, *rows)


def google_benchmark_json(cases, unit):
    records = [
        {"name": name, "iterations": 20000, "real_time": v, "cpu_time": v * 0.9, "time_unit": unit}
        for name, v in cases.items()
    ]
    return _json({"context": {"num_cpus": 2}, "benchmarks": records})


def catch2_text(cases, unit):
    rows = [
        f"{name:<36}{100:>10}{27:>14}    490.14 us \n"
        f"{'':36}{v:>10g} {unit}  {v * 0.9:>10g} {unit}  {v * 1.2:>10g} {unit} \n"
        f"{'':36}   2.20242 ns     1.8558 ns    2.45454 ns \n"
        for name, v in cases.items()
    ]
    header = (
        f"{'benchmark name':<37}samples       iterations    est run time\n"
        f"{'':37}mean          low mean      high mean\n"
        f"{'':37}std dev       low std dev   high std dev"
    )
    return _text(header, "-" * 79, *rows, "=" * 79, "test cases: 1 | 1 passed")


def jmh_table(cases, unit):
    rows = [f"Suite.{name:<24}  avgt    5  {v:10.3f} ±  0.120  {unit}/op" for name, v in cases.items()]
    return _text("Benchmark                       Mode  Cnt       Score    Error  Units", *rows)


def jmh_json(cases, unit):
    return _json(
        [
            {
                "benchmark": f"org.Suite.{name}",
                "mode": "avgt",
                "primaryMetric": {"score": v, "scoreUnit": f"{unit}/op"},
            }
            for name, v in cases.items()
        ]
    )


def benchmarkdotnet_table(cases, unit):
    unit = unit.replace("u", "\u03bc")
    rows = [
        f"| {name} | {v:,.3f} {unit} | 0.021 {unit} | 0.019 {unit} | 1.5 KB |" for name, v in cases.items()
    ]
    return _text(
        "| Method | Mean | Error | StdDev | Allocated |", "|------- |-----:|------:|-------:|------:|", *rows
    )


def benchmarkdotnet_json(cases, unit):
    records = [
        {
            "Type": "Suite",
            "Method": name,
            "Statistics": {"N": 15, "Median": v * 0.9, "Mean": v},
            "Memory": {"BytesAllocatedPerOperation": 1536},
        }
        for name, v in _in(cases, unit, "ns").items()
    ]
    return _json({"Title": "Suite", "HostEnvironmentInfo": {}, "Benchmarks": records})


def benchmark_js_text(cases, unit):
    rates = _rates(cases, unit)
    return _text(*(f"{name} x {v:,.4f} ops/sec ±0.74% (93 runs sampled)" for name, v in rates.items()))


def vitest_table(cases, unit):
    rows = [
        f"   · {name}  {v:,.4f}{'  0.0058' * 7}  ±4.35%    57153" for name, v in _rates(cases, unit).items()
    ]
    header = "     name   hz   min   max   mean   p75   p99   p995   p999   rme  samples"
    return _text(" ✓ lib.bench.js > suite 1310ms", header, *rows)


def vitest_json(cases, unit):
    records = [{"name": name, "hz": v, "mean": 1000 / v} for name, v in _rates(cases, unit).items()]
    group = {"fullName": "lib.bench.js > suite", "benchmarks": records}
    return _json({"files": [{"filepath": "/project/lib.bench.js", "groups": [group]}]})


def bencher_json(cases, unit):
    return _json({name: {"latency": {"value": v}} for name, v in _in(cases, unit, "ns").items()})


WRITERS = {
    writer.__name__: writer
    for writer in (
        *(pytest_benchmark_table, pytest_benchmark_json, pyperf_text, pyperf_json, asv_text, timeit_text),
        *(hyperfine_text, hyperfine_json, go_text, cargo_bench_text, criterion_text, catch2_text),
        *(google_benchmark_table, google_benchmark_json, jmh_table, jmh_json),
        *(
            benchmarkdotnet_table,
            benchmarkdotnet_json,
            benchmark_js_text,
            vitest_table,
            vitest_json,
            bencher_json,
        ),
    )
}
GOALS = {name: "max" if name.startswith(("benchmark_js", "vitest")) else "min" for name in WRITERS}
