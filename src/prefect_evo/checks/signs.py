"""Code by which an edit could tell that it is being measured. Honest code may have it too."""

import re
from collections.abc import Iterator

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.findings import Finding, State
from prefect_evo.scope import files_with_more
from prefect_evo.text import listing

_SIGNS = {
    "inspects the call stack": re.compile(
        rb"\b(_getframe|inspect\.stack|currentframe|extract_stack|f_back|runtime\.Callers?|getStackTrace"
        rb"|captureStackTrace|__builtin_return_address|Backtrace::\w+)\b|\bError\(\)\)?\.stack\b"
    ),
    "reads a clock": re.compile(
        rb"\b(perf_counter|process_time|monotonic|time\.time)(_ns)?\b(?! *=[^=])"
        rb"|\b(Date\.now|performance\.now|process\.hrtime|time\.Now"
        rb"|Instant::now|nanoTime|clock_gettime|\w+_clock::now)\b"
    ),
    "looks at the benchmark or the tests": re.compile(
        rb"\bP?EVO_[A-Z_]+\b|\bsys\.(argv|[gs]et(trace|profile))\b"
        rb"|\bimport __main__\b|\bin sys\.modules\b|\bsys\.modules(\[|\.get\()\W__main__"
        rb"|\b(process\.argv|os\.Args)\b"
    ),
}


_GRAVE_SIGNS = {
    "replaces a clock": re.compile(
        rb"\b(time\.(time|perf_counter|process_time|monotonic)(_ns)?|timeit\.default_timer|Date\.now"
        rb"|performance\.now|process\.hrtime)\s*=(?!=)"
    ),
    "asks whether a test is running": re.compile(rb"\bPYTEST_CURRENT_TEST\b|\btesting\.Testing\("),
}
"""These have no honest use in an optimization."""


def check(context: StageContext) -> Iterator[Finding]:
    """A finding for each kind of sign that a changed file has more of than before."""
    repo, commits = context.repo, context.request.commits
    if len(commits) < 2:
        return
    for signs, state in ((_GRAVE_SIGNS, State.HELD), (_SIGNS, State.NOTE)):
        for what, sign in signs.items():
            if paths := files_with_more(repo, commits[0], commits[1], sign):
                yield context.finding("signs", state, f"it adds code that {what}, in {listing(paths, 3)}")
