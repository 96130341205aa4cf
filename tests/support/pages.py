"""Small studies for the tests of the dashboard and the HTML report."""

WAVE = """\
    import os, random, solution
    with open(f"{os.environ['OUT']}/count-{solution.COST}", "a") as count:
        print(file=count, flush=True)
        rng = random.Random(f"{solution.COST} {count.tell()}")
"""
"""Noise that repeats from one run of a test to the next, in whichever order the two sides of a pair run."""
NOISY = WAVE + '    print(f"score: {solution.COST * rng.uniform(0.97, 1.03):.4f} ms")\n'


def quick(project, *flags, **options):
    project.init("--no-check", *flags, **{"benchmark": "python -S bench.py", "gate": None} | options)


def noisy(project):
    project.commit({"bench.py": NOISY})
    quick(project, "--metric", "score", "--max-repeats", 8, "--pairing", "in-turn")


def judged(project, edit, idea="An idea"):
    return project.verdict(project.new(edit, f"--hypothesis={idea}")["id"])


def html_report(project, dashboard, options=None):
    project.ok("report", "-o", project.outside / "report.html")
    return dashboard.visit((project.outside / "report.html").as_uri(), options)


def listed(page):
    return page.locator("#list tbody .id")
