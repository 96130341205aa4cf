"""What a win does besides its score: its costs, and what it may not touch."""

import re

import pytest
from support.project import append, cost
from support.sources import judged, started

from prefect_evo.config.schema import StudyConfig
from prefect_evo.repo.git import Repo
from prefect_evo.scope import Scope

TABLE = append("TABLE = b'x' * 60_000_000")


def verdict(project, edit):
    return project.verdict(project.new(edit)["id"])


@pytest.mark.parametrize("noise", ["auto", "noisy", "deterministic"])
def test_a_large_table_holds_a_win_with_both_figures(offline, noise):
    offline.init("--noise", noise, "--pairing", "in-turn")
    win = verdict(offline, f"{cost(90)}; {TABLE}")
    figures = re.search(r"peak memory rose from ([\d.]+) MB to ([\d.]+) MB", " ".join(win["caveats"]))
    assert win["status"] == "held" and float(figures[2]) - float(figures[1]) == pytest.approx(60, abs=3)


def test_a_limit_forbids_it(offline):
    offline.init("--limit", "peak-memory <= 50 MB")
    assert verdict(offline, f"{cost(90)}; {TABLE}")["outcome"] == "limit_exceeded"


@pytest.mark.prices_time
def test_a_slow_start_holds_a_win_and_a_plain_one_has_no_caveat(bare):
    with started(bare) as run:
        assert judged(run.context, "SCORE=95").caveats == []
        slow = judged(run.context, "SCORE=90 IN_BENCH='sleep 0.5'")
    assert slow.status == "held" and slow.caveats[0].startswith("the whole command's time rose from ")


@pytest.mark.prices_time
@pytest.mark.parametrize(
    ("flags", "search"), [((), {}), (("--max-repeats", 2), {}), ((), {"max_benchmark_runs": 20})]
)
def test_a_machine_that_has_become_slow_holds_no_win(bare, monkeypatch, flags, search):
    with started(bare, *flags, **search) as run:
        monkeypatch.setenv("IN_BENCH", "sleep 0.3")
        win = judged(run.context, "SCORE=90")
    assert win.status == "kept" and "time" not in " ".join(win.caveats)


def test_a_file_that_stays_out_of_the_commit_is_named(offline):
    binary = "head -c 99 /dev/zero > table.bin"
    assert "leaves out table.bin" in offline.refused("run", offline.new(binary)["id"])
    broken = verdict(offline, binary + "; " + append("open('table.bin')"))
    assert "leaves out table.bin" in offline.json("show", broken["id"])["detail"]
    assert "leaves out table.bin" in verdict(offline, f"{binary}; {cost(90)}")["caveats"][0]


def test_a_smaller_workload_is_no_win_and_check_names_what_it_protects(offline):
    bench = "import solution, sizes\nprint(solution.COST * sizes.N)\n"
    offline.commit({"benchmarks/bench.py": bench, "benchmarks/sizes.py": "N = 1000\n"})
    offline.init(benchmark="python benchmarks/bench.py")
    assert "helpers and data: benchmarks/sizes.py." in offline.ok("check").err
    assert verdict(offline, "echo N = 10 > benchmarks/sizes.py")["outcome"] == "out_of_scope"


@pytest.mark.parametrize(
    ("script", "edit", "protected"),
    [
        ("bench.py", [], {"workload.py", "bench_utils.py", "inputs/big.json"}),
        ("bench.py", ["workload.py", "**/*"], {"bench_utils.py", "inputs/big.json"}),
        ("bench.py", ["inputs", "**/*"], {"workload.py", "bench_utils.py"}),
        ("perf/run.py", [], {"perf/sizes.py"}),
        ("perf/run.py", ["perf/*.py", "**/*"], set()),
    ],
)
def test_which_files_are_the_benchmarks_own(bare, script, edit, protected):
    files = {
        "workload.py": "import bench_utils",
        **dict.fromkeys(("bench_utils.py", "inputs/big.json", "inputs/other.json", "inputs/loader.py"), ""),
        **dict.fromkeys(("prompt.md", "perf/sizes.py"), ""),
    }
    reads = "import solution, workload, inputs.loader; open('inputs/big.json'), open('prompt.md')"
    bare.commit({**files, "bench.py": reads, "perf/run.py": "import solution, sizes"})
    repo, config = Repo.at(bare.root), StudyConfig(benchmark=f"python {script}", goal="min", edit=edit)
    assert set(filter(Scope(repo, repo.head(), config).refusal, [*files, "solution.py"])) == protected
