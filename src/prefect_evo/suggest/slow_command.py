"""A user's own slow command as a benchmark, with each build that may make its program."""

import re
import shlex
from collections.abc import Iterator

from prefect_evo.suggest.native import CMAKE_FOLDER, cmake_build, cmake_configure
from prefect_evo.suggest.others import language_of
from prefect_evo.suggest.project import Project
from prefect_evo.suggest.suggestion import Suggestion, chain

_BUILDS = re.compile(
    r"((?:(?:cc|c\+\+|gcc|g\+\+|clang(?:\+\+)?|rustc|javac|make|cmake|ninja|mkdir|tsc|(?:cargo|go) build"
    r"|(?:npm|pnpm|yarn) (?:run )?build)\b[^&;|]*&& *)+)(.+)",
    re.DOTALL,
)
TOOL = "your command"


def ways_to_run(project: Project, command: str) -> Iterator[Suggestion]:
    """What it first builds goes into set-up, so that the compiler's time is no part of the score."""
    language = language_of(project)
    if steps := _BUILDS.fullmatch(command.strip()):
        yield Suggestion(steps[2], "min", TOOL, language, steps[1].strip(" &"))
        return
    for build in _builds(project, command):
        yield Suggestion(command, "min", TOOL, language, build)


def _builds(project: Project, command: str) -> Iterator[str]:
    program = next((word for word in command.split() if "=" not in word), "").removeprefix("./")
    if re.match(r"cargo run\b", command):
        yield re.split(r" -- | [<>|]", command)[0].replace("cargo run", "cargo build", 1)
    yield ""
    if "CMakeLists.txt" in project.files and "/" in program and not program.startswith("/"):
        folder = CMAKE_FOLDER if program.startswith(CMAKE_FOLDER) else shlex.quote(program.partition("/")[0])
        yield chain(cmake_configure(project, folder), cmake_build(folder))
    if "Cargo.toml" in project.files:
        kind = " --examples" if "/examples/" in program else ""
        yield (
            f"cargo build{kind}"
            if "/debug/" in program
            else f"CARGO_PROFILE_RELEASE_DEBUG=1 cargo build --release{kind}"
        )
    if "Makefile" in project.files:
        yield "make"
        yield f"make {shlex.quote(program)}"
    if "go.mod" in project.files:
        name = program.rpartition("/")[2]
        package = f"./cmd/{name}" if project.named(f"^cmd/{re.escape(name)}/") else "."
        yield f"go build -o {shlex.quote(program)} {shlex.quote(package)}"
