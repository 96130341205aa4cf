"""The profilers that need no set-up, as shell scripts around a benchmark.

Each runs `$PEVO_PROFILED` and leaves files whose names start with `$PEVO_PROFILE`. `$aside` is a folder
that it may use.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from prefect_evo.paths import COMPILED, is_peripheral

MISSING = 125
"""The exit code of a script whose profiler is not installed."""


@dataclass(frozen=True)
class Profiler:
    name: str
    measure: str
    script: str
    enough: float = 0
    """For one that samples: the benchmark is repeated until the editable code has this many samples."""
    slowdown: float = 1
    hook: str = ""
    """A file of `process` that the script finds in `$PEVO_PROFILER`."""


_RUN = '"$shell" -c "$PEVO_PROFILED"'


def _hooked(file: str, variable: str, mode: str) -> str:
    return f'printf %s "$PEVO_PROFILER" > "$aside/{file}"\nPEVO_PROFILE_MODE={mode} {variable} {_RUN}'


_python = partial(_hooked, "sitecustomize.py", 'PYTHONPATH="$aside${PYTHONPATH:+:$PYTHONPATH}"')
_node = partial(_hooked, "profiler.cjs", r'NODE_OPTIONS="${NODE_OPTIONS-} --require \"$aside/profiler.cjs\""')


def _valgrind(tool: str, options: str) -> str:
    options = f'--tool={tool} --trace-children=yes --{tool}-out-file="%q{{PEVO_PROFILE}}.%p" {options}'
    return f"command -v valgrind >/dev/null || exit {MISSING}\nvalgrind -q {options} {_RUN}"


_PY_SPY = f"""
spy=$(command -v "$PEVO_PY_SPY" || command -v py-spy) || exit {MISSING}
"$spy" record --subprocesses --nonblocking --full-filenames --rate "$PEVO_RATE" --format raw \\
  --output "$PEVO_PROFILE" -- "$shell" -c "$PEVO_PROFILED"
"""
_PERF = f"""
perf record -q -o "$aside/data" true 2>/dev/null || exit {MISSING}
perf record -q -N -F "$PEVO_RATE" --call-graph dwarf -o "$aside/data" -- "$shell" -c "$PEVO_PROFILED" &&
  DEBUGINFOD_URLS= perf script -i "$aside/data" -F ip,sym,srcline --full-source-path > "$PEVO_PROFILE"
"""
_GO = f"""
cat > "$aside/run" <<'END'
#!/bin/sh
case $1 in *.test) exec "$@" -test.cpuprofile="$PEVO_PROFILE.$$" ;; esac
exec "$@"
END
chmod +x "$aside/run"
GOFLAGS="${{GOFLAGS-}} -exec=$aside/run" {_RUN}
"""
_CALLGRIND = _valgrind("callgrind", "--separate-callers=8 --compress-strings=no --compress-pos=no")
_TIME: dict[str, tuple[Profiler, ...]] = {
    "python": (
        Profiler("py-spy", "the time", _PY_SPY, enough=1000),
        Profiler("cProfile", "the time", _python("time"), slowdown=3, hook="profiler.py"),
    ),
    "node": (Profiler("V8", "the time", _node("time"), enough=1000, hook="profiler.cjs"),),
    "native": (
        Profiler("perf", "the CPU time", _PERF, enough=500),
        Profiler("Callgrind", "the instructions", _CALLGRIND, slowdown=50),
    ),
}
_TIME["go"] = (Profiler("pprof", "the CPU time", _GO, enough=200), *_TIME["native"])
_MEMORY: dict[str, tuple[Profiler, ...]] = {
    "python": (
        Profiler("tracemalloc", "the memory at its peak", _python("memory"), slowdown=10, hook="profiler.py"),
    ),
    "node": (Profiler("V8", "the memory allocated", _node("memory"), hook="profiler.cjs"),),
    "native": (Profiler("Massif", "the heap at its peak", _valgrind("massif", ""), slowdown=20),),
}
_MEMORY["go"] = _MEMORY["native"]
_ON_A_VIRTUAL_MACHINE = (".java", ".kt", ".scala", ".cs", ".ex")


def profilers_for(editable: Collection[str], *, memory: bool) -> list[Profiler]:
    """Those to try, in order. The language with the most editable files comes first.

    cProfile stands in where py-spy may not run, as on macOS and in most sandboxes. It gives no shares by
    line, and overstates small functions that are called often.
    """
    paths = [path for path in editable if not is_peripheral(path)] or editable
    languages = Counter(filter(None, (_language(path.lower()) for path in paths)))
    return [one for name, _ in languages.most_common() for one in (_MEMORY if memory else _TIME)[name]]


def _language(path: str) -> str | None:
    if path.endswith(".py"):
        return "python"
    if path.endswith((".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".mts", ".cts")):
        return "node"
    if path.endswith(".go"):
        return "go"
    return "native" if path.endswith(COMPILED) and not path.endswith(_ON_A_VIRTUAL_MACHINE) else None
