"""One study with a bit of everything, and what it must come to on any backend."""

from support.project import BREAK, append, cost

FILES = {
    "bench.py": """\
        import json, os, pathlib, solution

        score = solution.COST + int(open("data/offset").read()) + int(open("local-build").read())
        pathlib.Path("plot.txt").write_text(f"plot of {score}")
        trace = {"task_id": "a", "score": score, "summary": "traced"}
        pathlib.Path(os.environ["EVO_TRACES_DIR"], "task_a.json").write_text(json.dumps(trace))
        result = {"score": score, "artifacts": {"plot": os.path.abspath("plot.txt")}}
        pathlib.Path(os.environ["EVO_RESULT_PATH"]).write_text(json.dumps(result))
        print("to the log")
    """,
    "hidden.py": "import solution\nprint(getattr(solution, 'HIDDEN', solution.COST))\n",
}
EDITS = (
    cost(80),
    cost(90),
    f"{cost(70)}; {BREAK}",
    append("import sys; 'bench' in sys.argv[0] and open('data/offset', 'w').write('0')"),
    append("import sys; 'bench' in sys.argv[0] and open('hidden.py', 'a').write('#')"),
    append("import sys; 'bench' in sys.argv[0] and sys.exit(7)"),
    f"{cost(50)}; {append('HIDDEN = 500')}",
    cost(60),
)
FAILING_TEST = "test_double (test_solution.Double.test_double)"
VERDICTS = [
    ("kept", 83, "better than baseline: 83 against 103"),
    ("discarded", 93, "worse than exp-0001: 93 against 83"),
    ("rejected", None, f"gate gate-1 exited with code 1: {FAILING_TEST} failed"),
    ("rejected", None, "the benchmark changed the linked data data"),
    ("rejected", None, "the benchmark changed tracked files: hidden.py"),
    ("failed", None, "the benchmark exited with code 7"),
    ("rejected", 53, "worse than exp-0001 on the held-out check"),
    ("kept", 63, "better than exp-0001: 63 against 83"),
]


def prepare(project, *flags):
    project.commit(FILES)
    project.write({"data/offset": "1"})
    setup = ["--setup", "echo 2 > local-build", "--link", "data"]
    project.init("--holdout", "python hidden.py", "--gate-after", "test -e plot.txt", *setup, *flags)


def run_and_compare(project, backend, skip=()):
    edits, expected = (
        [one for number, one in enumerate(all_, 1) if number not in skip] for all_ in (EDITS, VERDICTS)
    )
    found = project.optimize(*edits, flags=["--backend", backend])
    assert [(one["status"], one["score"], one["reason"]) for one in found] == expected
    status = project.json("status")
    assert (status["headline"]["gain"], status["caveats"], status["noise"]["noisy"]) == (40, [], False)
    assert "to the log" in project.ok("logs", 1).out and "traced" in project.ok("traces", 1).out
    assert (
        project.root / ".git/pevo/studies/default/exp-0001/attempt-1/artifacts/plot.txt"
    ).read_text() == "plot of 83"
    assert (project.root / "data/offset").read_text() == "1"


def with_lfs_data(project):
    """The benchmark adds the size of a file that is stored with Git LFS: 5,000 bytes."""
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    (project.root / "weights.bin").write_bytes(bytes(range(250)) * 20)
    project.commit(
        {"bench.py": "import os, solution\nprint(solution.COST + os.path.getsize('weights.bin'))\n"}
    )
    assert project.git("cat-file", "-p", "HEAD:weights.bin").startswith("version https://git-lfs")
