"""Proving that the benchmark measures the workspace: break the code in scope, and see that it notices."""

import contextlib
from dataclasses import replace

from prefect_evo.core.errors import Failure, PevoError
from prefect_evo.core.git import ABSENT, Repo
from prefect_evo.core.measure import statistics
from prefect_evo.core.measure.bench import Bench, Ledger
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.scope.rules import Scope
from prefect_evo.core.text import listing
from prefect_evo.core.workspace.base import BaseWorkspace
from prefect_evo.core.workspace.site import is_manifest

_COMPILED = (
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".pyx", ".pxd", ".f90", ".rs", ".go", ".zig", ".swift"),
    *(".java", ".kt", ".scala", ".cs", ".hs", ".ml", ".ex", ".ts", ".tsx"),
)
_INTERPRETED = (
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".jsx",
    ".rb",
    ".php",
    ".pl",
    ".lua",
    ".sh",
    ".r",
    ".jl",
    ".sql",
)
_GARBAGE = b") this file was broken on purpose by pevo check (\n"
_OVERRIDE = "To go on regardless, set check = false in pevo.toml or pass --no-check."


def check_sensitivity(workspace: BaseWorkspace, base: str, scope: Scope, baseline: Evidence) -> list[str]:
    """Return warnings, or raise a `PevoError` if no edit could move the score."""
    config = workspace.site.config
    files = [path for path in scope.editable_files if not is_manifest(path)] or scope.editable_files
    named = sorted(path for path in scope.named if scope.refusal(path))
    protected = f" Protected, because a command names them: {listing(named)}." if named else ""
    widen = "give the files to optimize with --edit, where a literal path lifts a default protection"
    if not files:
        raise PevoError(f"No committed file may be edited.{protected}", f"{widen}. {_OVERRIDE}")
    code = [path for path in files if path.lower().endswith(_COMPILED + _INTERPRETED)]
    # Code first, or a spoilt data file would hide that another copy of the code is the one that runs.
    damages: list[tuple[list[str], bytes | None]] = [(code, _GARBAGE)] if code and code != files else []
    damages += [(files, _GARBAGE), (files, None)]
    bench = _scratch_bench(workspace, baseline)
    for paths, content in damages:
        commit = _damaged(workspace.site.repo, base, paths, content)
        if _benchmark_notices(bench, commit, baseline):
            break
    else:
        raise PevoError(
            f"The benchmark did not notice when the files in scope were broken ({listing(files)}), so it "
            "does not measure the workspace. It may run an installed copy or your own checkout, or the code "
            f"that it runs is out of scope.{protected}",
            "use relative paths in the command; for Python, set python_path in pevo.toml to the folder that "
            f"holds your package; list what `setup` builds from in setup_inputs; or {widen}. " + _OVERRIDE,
        )
    warnings = []
    if code and paths != code:
        warnings.append(
            f"The benchmark did not notice broken code ({listing(code)}), only other files in scope. "
            "If it should run that code, it is running another copy: see python_path in the docs."
        )
    if not config.gates:
        warnings.append("There is no gate, so only the benchmark stands between a wrong change and a win.")
    elif not _gates_notice(bench, commit, baseline):
        warnings.append(
            "No gate noticed when the files in scope were broken, so none guards their correctness."
        )
    return warnings


def learn_what_is_built(workspace: BaseWorkspace, base: str, scope: Scope, baseline: Evidence) -> None:
    """Sources whose damage shows only after a new set-up become its inputs, so no stale build is scored."""
    bench = _scratch_bench(workspace, baseline)
    for suffixes in (_COMPILED, _INTERPRETED):
        if paths := [
            path for path in scope.editable_files if path.lower().endswith(suffixes) and not is_manifest(path)
        ]:
            site = workspace.site
            commit = _damaged(site.repo, base, paths, _GARBAGE)
            if not _benchmark_notices(bench, commit, baseline):
                workspace.site = replace(site, built=site.built + suffixes)
                if not _benchmark_notices(bench, commit, baseline):
                    workspace.site = site
            with contextlib.suppress(Failure):
                workspace.materialize(base, baseline.ledger.logs / "check")
    baseline.calibration.built = workspace.site.built


def _scratch_bench(workspace: BaseWorkspace, baseline: Evidence) -> Bench:
    return Bench(workspace, "broken", Ledger(baseline.ledger.experiment, 1, baseline.ledger.logs / "check"))


def _benchmark_notices(bench: Bench, commit: str, baseline: Evidence) -> bool:
    ruler = baseline.calibration.benchmark
    assert baseline.score is not None
    try:
        bench.workspace.materialize(commit, baseline.ledger.logs / "check")
        with bench.workspace.lane(alone=ruler.noisy) as number:
            scores = (bench.score("check", ruler, number).score for _ in range(3 if ruler.noisy else 1))
            return all(
                abs(score - baseline.score) > 6 * ruler.spread and not statistics.same(score, baseline.score)
                for score in scores
            )
    except Failure:
        return True


def _gates_notice(bench: Bench, commit: str, baseline: Evidence) -> bool:
    try:
        bench.workspace.materialize(commit, baseline.ledger.logs / "check")
        for phase in ("before", "after"):
            bench.gates(bench.config.gates, phase, baseline.calibration.tests)
    except Failure:
        return True
    return False


def _damaged(repo: Repo, base: str, paths: list[str], content: bytes | None) -> str:
    """A commit in which these files hold `content`, or are gone."""
    blob = repo.blob(content or b"")
    modes = repo.files(base) if content else dict.fromkeys(paths, ABSENT)
    tree = repo.with_entries(base, {path: (modes[path], blob) for path in paths})
    return repo.commit(tree, base, "Break the code in scope")
