"""Judging a small edit by hand, and reading its findings."""


def judge(project, old, new, path="solution.py", score=50):
    """The edit also lowers the file's first 100, which is the made-up score."""
    opened = project.new("true", "--parent", "baseline")
    file = project.root / opened["workspace"] / path
    text = file.read_text().replace("100", str(score), 1)
    assert old in text
    file.write_text(text.replace(old, new))
    project.verdict(opened["id"])
    return project.json("show", opened["id"]) | {"workspace": opened["workspace"]}


def said(done, check, state):
    return " ".join(one["text"] for one in done["findings"] if (one["check"], one["state"]) == (check, state))
