"""Small studies for the tests of the dashboard and the HTML report."""

from support.project import cost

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


def two_epochs(project):
    """A win and a loss in the first. Returns the win of the second."""
    quick(project)
    for score in (90, 95):
        judged(project, cost(score))
    project.commit({"solution.py": "COST = 50\n"})
    project.apart("optimize", "--rebase", "--experiments", 0, "--agent", "command:true")
    return judged(project, cost(40))


def html_report(project, dashboard, options=None):
    project.ok("report", "-o", project.outside / "report.html")
    return dashboard.visit((project.outside / "report.html").as_uri(), options)


def listed(page):
    return page.locator("#list tbody .id")
