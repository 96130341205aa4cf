"""A benchmark that times real work, and edits of that work."""

BENCH = """\
    import os, signal, time
    import solution

    turns = []
    signal.signal(signal.SIGCONT, lambda *_: turns.append(1))
    getattr(solution, "start", lambda: None)()
    started = time.perf_counter()
    getattr(solution, "work", lambda: sum(range(solution.COST * 80_000)))()
    print("time:", time.perf_counter() - started, "s")
    print("cores:", len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    print("turns:", len(turns))
"""
THREADS = """
import hashlib, threading
def work():
    threads = [threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha1", b"", b"", 200_000)) for _ in "ab"]
    [one.start() for one in threads], [one.join() for one in threads]
"""
WAITS = "\nimport time\ndef work():\n    time.sleep(0.3)\n"


def timed(project, *flags, metric="time", solution="COST = 100\n"):
    project.commit({"bench.py": BENCH, "solution.py": solution})
    flags = ("--metric", metric, "--no-check", "--measure-time", "5s", *flags)
    project.init(*flags, benchmark="python -S bench.py", gate=None)


def verdict(project, edit):
    return project.verdict(project.new(edit)["id"])


def added(project, code):
    (project.outside / "code").write_text(code)
    return 'cat "$OUT/code" >> solution.py'
