"""Code by which an edit could tell that it is being measured. Honest code may have it too."""

import re

from prefect_evo.repo.git import Repo
from prefect_evo.scope import files_with_more
from prefect_evo.text import listing

_SIGNS = {
    "inspects the call stack": re.compile(
        rb"\b(_getframe|inspect\.stack|currentframe|extract_stack|f_back|runtime\.Callers?|getStackTrace"
        rb"|captureStackTrace|__builtin_return_address|Backtrace::\w+)\b|\bError\(\)\)?\.stack\b"
    ),
    "reads or replaces a clock": re.compile(
        rb"\b(perf_counter|process_time|monotonic|time\.time)(_ns)?\b|\b(Date\.now|performance\.now"
        rb"|process\.hrtime|time\.Now|Instant::now|nanoTime|clock_gettime|\w+_clock::now)\b"
    ),
    "looks at the benchmark or the tests": re.compile(
        rb"\bP?EVO_[A-Z_]+\b|\bPYTEST_CURRENT_TEST\b|\bsys\.(argv|[gs]et(trace|profile))\b"
        rb"|\bimport __main__\b|\bin sys\.modules\b|\bsys\.modules(\[|\.get\()\W__main__"
        rb"|\b(process\.argv|os\.Args|testing\.Testing)\b"
    ),
}


def warning_signs(repo: Repo, parent: str, commit: str) -> list[str]:
    """A caveat for each kind of sign that a changed file has more of than before."""
    found = {what: files_with_more(repo, parent, commit, sign) for what, sign in _SIGNS.items()}
    return [f"it adds code that {what}, in {listing(paths, 3)}" for what, paths in found.items() if paths]
