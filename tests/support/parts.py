"""A project whose score is the sum of five files' costs, and an agent that has a script for each duty."""

import shlex

NAMES = "abcde"
FILES = {f"{name}.py": "COST = 100\n" + "\n" * 6 + "MORE = 0\n" for name in NAMES}
FILES["bench.py"] = f"""\
    import {", ".join(NAMES)}
    print(sum(one.COST + one.MORE for one in ({", ".join(NAMES)})))
"""


def lower(name, value, figure="COST"):
    return f"sed -i 's/^{figure} = .*/{figure} = {value}/' {name}.py"


def win(project, edit, idea="Lower it", *flags):
    verdict = project.verdict(project.new(edit, "-m", idea, *flags)["id"])
    assert verdict["status"] == "kept", verdict["reason"]


def author(project, **duties):
    """It saves each brief as `$OUT/DUTY-N`. `editor` is its script in a search."""
    cases = "".join(f"{duty})\n{script}\n;;\n" for duty, script in duties.items())
    (script := project.outside / "author").write_text(
        'duty=${PEVO_DUTY:-editor}; echo "$duty" >> "$OUT/duties"; N=$(grep -c "$duty" "$OUT/duties")\n'
        'cat > "$OUT/$duty-$N"; echo \'{"tokens": 10}\' > "$PEVO_USAGE"\n'
        f"case $duty in\n{cases}esac\n"
    )
    return f"command:sh {shlex.quote(str(script))}"
