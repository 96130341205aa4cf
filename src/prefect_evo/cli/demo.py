"""`pevo demo`: the real loop on the project in `prefect_evo/demo`."""

import shlex
import sys
import tempfile
from argparse import Namespace
from importlib.resources import files
from pathlib import Path

from prefect_evo.cli.common import emit, remark
from prefect_evo.core.git import run_git
from prefect_evo.core.project import find_repo, workspaces_dir
from prefect_evo.core.report.format import describe
from prefect_evo.core.workspace.files import remove


def demo(arguments: Namespace) -> None:
    root = Path(tempfile.mkdtemp(prefix="pevo-demo-"))
    remark(f"An archive of sensor readings is packed with xz at its default settings, in {root}.")
    from prefect_evo.cli.optimize import run_study  # On a fresh install these take seconds to load.
    from prefect_evo.core.config.write import write_study

    for source in (files("prefect_evo") / "demo").iterdir():
        if source.name.endswith(".py"):
            (root / source.name).write_bytes(source.read_bytes())
    python = shlex.quote(sys.executable)
    settings = {
        "objective": "Make the archive smaller, without losing a byte",
        "benchmark": f"{python} bench.py",
        "goal": "min",
        "gates": [f"{python} test_archive.py"],
        "holdout": f"{python} bench.py --other-stations",
        "edit": ["archive.py"],
        "search": {"experiments": 40, "stall": 0},
    }
    write_study(root, "default", settings)
    run_git("init", "-q", cwd=root)
    run_git("add", "--force", ".", cwd=root)
    repo = find_repo(root)
    repo.git("update-ref", "HEAD", repo.commit(repo.text("write-tree"), None, "Pack sensor readings"))
    try:
        summary = run_study(repo, None, {})
    finally:
        remove(workspaces_dir(repo, "default").parent)
    patch = repo.diff(summary["baseline"]["commit"], summary["best"]["commit"], "--unified=1").decode()
    lines = [
        "",
        f"To look around: cd {shlex.quote(str(root))} && pevo tree",
        "",
        *describe(summary),
        "",
        patch.rstrip(),
    ]
    emit(arguments, {**summary, "repo": str(root), "diff": patch}, lines)
