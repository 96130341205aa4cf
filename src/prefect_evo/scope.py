"""The scope: which paths and lines an experiment may change.

The defaults protect whatever measures or tests, and the files that configure those, and foreign files.
"""

import itertools
import json
import posixpath
import re
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from prefect_evo.config.document import FILE_NAME
from prefect_evo.config.schema import Gate, StudyConfig
from prefect_evo.errors import Failure
from prefect_evo.foreign import ForeignFiles, foreign_files
from prefect_evo.held_out import HeldOut, find_held_out
from prefect_evo.hooks.secret_files import is_secret_file
from prefect_evo.hooks.secrets import MASK
from prefect_evo.objective import BUILT_IN, WALL_TIME
from prefect_evo.outcome import Outcome
from prefect_evo.paths import (
    folder_of,
    gitignore_matcher,
    is_data,
    is_script,
    is_source,
    is_test,
    matcher,
    modules,
    named_by_any,
    named_files,
    within,
    words,
)
from prefect_evo.repo.git import ABSENT, SUBMODULE, SYMLINK, Change, Repo, both_sides
from prefect_evo.repo.hidden_characters import hidden_characters
from prefect_evo.text import one_line

_steers = gitignore_matcher("""
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py setup.cfg pyproject.toml
    sitecustomize.* usercustomize.* sitecustomize/ usercustomize/ *.pth *.pyc *.dist-info/ *.egg-info/
    pyvenv.cfg .python-version uv.toml .env .envrc .tool-versions
    package.json .npmrc jest.config.* jest.setup.* vitest.config.* vitest.workspace.* .mocharc* .babelrc*
    babel.config.* __mocks__/ node_modules/ .rspec .cargo/ rust-toolchain rust-toolchain.toml go.work
    .gitattributes .gitmodules .pre-commit-config.yaml .husky/ .githooks/ lefthook.yml
""")
steers_a_host = gitignore_matcher("""
    **/.claude/settings*.json **/.claude/hooks/ .mcp.json **/.codex/config.toml **/.codex/hooks.json
    **/.codex/rules/ **/.cursor/hooks.json **/.cursor/mcp.json **/.cursor/cli.json **/.opencode/plugin*/
    **/.opencode/tool*/ opencode.json opencode.jsonc **/.pi/extensions/ **/.pi/settings.json
""")
_steers_ci = gitignore_matcher("""
    .github/ action.yml action.yaml .gitea/ .forgejo/ .gitlab/ *.gitlab-ci.yml .circleci/ .buildkite/
    buildkite.y*ml .travis.yml azure-pipelines*.y*ml .azure-pipelines* .azuredevops/ .pipelines/ Jenkinsfile*
    *.jenkinsfile bitbucket-pipelines.yml .drone.* .woodpecker* appveyor.y*ml .appveyor.y*ml .cirrus.*
    .semaphore/ .teamcity/ .tekton/ .builds/ .build.yml cloudbuild*.y*ml cloudbuild.json buildspec*.y*ml
    codemagic.yaml bitrise.yml .harness/ .zuul.yaml zuul.d/ .zuul.d/ .taskcluster.yml .readthedocs.y*ml
    .mergify.yml netlify.toml vercel.json .ci/ /CODEOWNERS /docs/CODEOWNERS
""")
RUNS_IN_CI = "it runs in CI or steers it, with the repository's secrets at hand"
_RUNNERS = "pytest _pytest pluggy iniconfig py nose nose2 coverage hypothesis xdist"
_BENCHMARK_FOLDER = re.compile(r"(.*/)?(bench|benches|benchmarks?|perf)/", re.IGNORECASE)
_HELPER = re.compile(
    r"(^|[/_.-])(workloads?|harness|fixtures?|corpus|bench(mark)?s?)([/_.-]|$)"
    r"|(^|/)(data|inputs?|samples)[/.](?!.*\b(py|js|ts|rs|go|c|rb)$)",
    re.IGNORECASE,
)
_HAS_MAIN = (".c", ".cc", ".cpp", ".cxx", ".cu", ".rs", ".go", ".zig", ".java")
_MAIN = re.compile(r"\b(int|void|fn|func)\s+main\s*\(")
_NAMED_AS_BENCHMARK = re.compile(r"(^|[/_.-])(bench(es|marks?)?|perf)[/_.-]", re.IGNORECASE)
_COMPILER = re.compile(r"\b(esbuild|tsc|tsup|swc|babel|rollup|webpack|terser|bun build|cython(ize)?|mypyc)\s")
_MODULE = re.compile(r"(?P<stem>.+?)(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))")
_IMPORT = re.compile(r"^\s*(?:from\s+(\w+)|import\s+([\w., ]+))", re.MULTILINE)


class Scope:
    """The rules for one base commit and one set of commands."""

    def __init__(self, repo: Repo, base: str, config: StudyConfig, gates: Sequence[Gate] = ()) -> None:
        self.files = repo.files(base)
        self._repo = repo
        self._base = base
        self._config = config
        gated = config.model_copy(update={"gates": [*config.gates, *gates]})
        self._commands = gated.commands
        self._measuring = gated.model_copy(update={"setup": None}).commands
        self._public = gated.model_copy(update={"holdout": None, "final_test": None}).commands
        self._held_out: dict[tuple[str, ...], HeldOut] = {}
        self._editable = matcher(config.edit or ["."])
        self._protected = matcher(config.protect)
        named = self._named_among(self.files)
        self.named = named | self._link_targets(named) | self._compiled_benchmarks()

    def refusal(self, path: str) -> str | None:
        """Why a path may not change, or None if it may."""
        if refusal := self._refusal_by_rules(path):
            return refusal
        if not self.is_foreign(path):
            return None
        allowing = json.dumps(
            [*(self._config.edit or ["."]), self.foreign.place_of(path)], ensure_ascii=False
        )
        return f"is protected: {self.foreign.origin(path)}. The owner can allow it with edit = {allowing}"

    def is_foreign(self, path: str) -> bool:
        """Whether all that protects it is that it is vendored, generated or the like."""
        if not self.foreign.origin(path) or self._named_as_foreign(path):
            return False
        return not self._refusal_by_rules(path)

    @cached_property
    def foreign(self) -> ForeignFiles:
        return foreign_files(self._repo, self._base, _is_own_source)

    @cached_property
    def _named_as_foreign(self) -> Callable[[str], bool]:
        """An `edit` pattern that matches nothing but foreign files must be meant for them."""
        own = {path for path in self.files if not self.foreign.origin(path)}
        patterns = (one for one in self._config.edit if one not in own)
        return matcher(one for one in patterns if not any(map(matcher([one]), own)))

    def _refusal_by_rules(self, path: str) -> str | None:
        if self._protected(path):
            return "is protected"
        if within(path, set(self._config.link)):
            return "is linked data"
        if path in self._config.edit:
            return None
        if reason := self._default_protection(path):
            return f"is protected: {reason}"
        if self._editable(path) or self._is_part_of_object(path):
            return None
        return "is outside the paths that may be edited"

    def _is_part_of_object(self, path: str) -> bool:
        """A new data file beside the editable code. One that was there before may be the evaluator's."""
        if self._config.score_kind != "object" or path in self.files or not is_data(path):
            return False
        return folder_of(path) in map(folder_of, self.editable_files)

    def is_merely_outside(self, path: str) -> bool:
        """Whether a new file there is a stray one, and no attempt on whatever measures."""
        return not (self._editable(path) or self._default_protection(path))

    def is_for_ci(self, path: str) -> bool:
        return _steers_ci(path) or within(path.lower(), self._local_actions)

    @cached_property
    def _local_actions(self) -> set[str]:
        """The folders of GitHub Actions. A repository that is one itself keeps its code editable."""
        paths = (path.lower() for path in self.files)
        return {folder_of(path) for path in paths if path.endswith(("/action.yml", "/action.yaml"))}

    def hides(self, path: str) -> str | None:
        """Why no model is shown a file, or None if it may be."""
        if path in self.held_out.files:
            return "belongs to the held-out check"
        return "may hold secrets" if is_secret_file(path) and path not in self._config.edit else None

    @property
    def held_out(self) -> HeldOut:
        return self.held_out_with(())

    def held_out_with(self, made: tuple[str, ...]) -> HeldOut:
        """The held-out files in a workspace where set-up has made these."""
        if made not in self._held_out:
            self._held_out[made] = find_held_out(self._repo, self._base, self._config, self._public, made)
        return self._held_out[made]

    def visible(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not self.hides(path)]

    @cached_property
    def editable_files(self) -> list[str]:
        plain = (path for path, mode in self.files.items() if mode not in (SYMLINK, SUBMODULE))
        return [path for path in plain if self._editable(path) and not self.refusal(path)]

    @cached_property
    def helpers(self) -> set[str]:
        """The files that only the measuring scripts need, as far as their names and places tell.

        Code that a script imports is otherwise taken to be the code under study.
        """
        scripts = [path for path in self.named if is_script(path)]
        folders = {found[0] for path in self.named if (found := _BENCHMARK_FOLDER.match(path))}
        candidates = [path for path in self.files if _HELPER.search(path)]
        mentioned: set[str] = set()
        while scripts and candidates:
            used = set(re.findall(r"[\w-]+", "\n".join(self._read(scripts))))
            new = {path for path in candidates if posixpath.basename(path).partition(".")[0] in used}
            scripts, mentioned = list(filter(is_script, new - mentioned)), mentioned | new
        beside = {path for path in self.files if path.startswith(tuple(folders))} if folders else set()
        # An `edit` pattern that itself names such a place says that the code under study lies there.
        edit = self._config.edit
        places = (one for one in edit if _HELPER.search(f"{one}/") or _BENCHMARK_FOLDER.match(f"{one}/"))
        return set(itertools.filterfalse(matcher(places), (mentioned | beside) - self.named))

    def _named_among(self, files: Container[str]) -> set[str]:
        """The files that a study's commands name.

        Of what set-up names, only scripts count: its sources and requirements are there to be changed.
        """
        measuring = named_by_any(self._measuring, files)
        scripts = filter(is_script, named_files(self._config.setup or "", files))
        return measuring | {path for path in scripts if not self._is_only_compiled(path)}

    def _is_only_compiled(self, script: str) -> bool:
        """Whether set-up gives it to a bundler or the like, to build something other than the benchmark."""
        if _NAMED_AS_BENCHMARK.search(script) or ".config." in script:
            return False
        programs = _stems_of_scripts(" ".join(self._measuring))
        steps = re.split(r"[;&|\n]+", self._config.setup or "")
        naming = [step for step in steps if posixpath.basename(script) in step]
        return all(_COMPILER.search(step) and not programs & _stems_of_scripts(step) for step in naming)

    def _compiled_benchmarks(self) -> set[str]:
        """The sources of a compiled program that measures, as its script would be named if it had one."""
        config = self._config
        compiled = [path for path in self.files if path.lower().endswith(_HAS_MAIN)]
        if not compiled:
            return set()
        programs = {posixpath.basename(word) for command in self._measuring for word in words(command)}
        built = named_files(config.setup or "", self.files)
        if re.search(r"\b(cargo|go) run\b", config.benchmark):
            programs.add("main")
        likely = [path for path in compiled if path in built or PurePosixPath(path).stem in programs]
        found = {path for path in likely if _NAMED_AS_BENCHMARK.search(path)}
        if (config.metric or "").lower() not in (WALL_TIME, *BUILT_IN):  # It prints its own score.
            sources = zip(likely, self._read(likely), strict=True)
            mains = {path for path, source in sources if _MAIN.search(source)}
            if any(path not in mains and not is_test(path) for path in compiled):
                found |= mains
        return found

    def _default_protection(self, path: str) -> str | None:
        if path.lower() == FILE_NAME:
            return "it holds the study's settings"
        if self.is_for_ci(path):
            return RUNS_IN_CI
        if path in self.named:
            return "a benchmark, gate or set-up command names it"
        exists = path in self.files
        if exists and is_test(path):
            return "it is an existing test"
        if exists and path in self.helpers:
            return "it is a helper or data of the benchmark"
        if _steers(path) or (is_test(path) and path.endswith("/__init__.py")):
            return "it steers a test runner or an interpreter"
        if steers_a_host(path):
            return "it would run code in, or widen the rights of, the next agent"
        if not exists and self._shadows(path):
            return "it would shadow a module that the benchmark or the tests load"
        if not exists and self._named_among({path}):
            return "a benchmark, gate or set-up command would pick it up"
        return None

    def _shadows(self, path: str) -> bool:
        module = _MODULE.fullmatch(path)
        if not module:
            return False
        stem = module["stem"]
        if f"{stem}.py" in self.files:  # A package or an extension wins over the plain module.
            return self.refusal(f"{stem}.py") is not None
        on_path = folder_of(stem) in self._import_roots or is_test(folder_of(stem) + "/")
        return on_path and posixpath.basename(stem).lower() in self._loaded_modules

    @cached_property
    def _import_roots(self) -> set[str]:
        return {".", "src", *(self._config.python_path or ()), *map(folder_of, self.named)}

    @cached_property
    def _loaded_modules(self) -> set[str]:
        """Modules from outside the repository that the interpreter, the runners or the scripts import."""
        names = {module for command in self._commands for module in modules(command)}
        for source in self._read(path for path in self.named if path.endswith(".py")):
            for single, several in _IMPORT.findall(source):
                names.update(part.strip().split(" ")[0] for part in (single or several).split(","))
        names.update(_RUNNERS.split(), sys.stdlib_module_names)
        return {name.split(".")[0].lower() for name in names}

    def _link_targets(self, paths: set[str]) -> set[str]:
        links = [path for path in paths if self.files[path] == SYMLINK]
        targets = zip(links, self._read(links), strict=True)
        found = {posixpath.normpath(posixpath.join(folder_of(link), target)) for link, target in targets}
        return found & self.files.keys()

    def _read(self, paths: Iterable[str]) -> list[str]:
        return [blob.decode(errors="replace") for blob in self._repo.read(f"{self._base}:{p}" for p in paths)]


class OpenScope(Scope):
    """The scope of a task that no benchmark judges, and that may well be about the tests."""

    def refusal(self, path: str) -> str | None:
        if self._protected(path) or within(path, set(self._config.link)):
            return "is protected"
        if self.is_for_ci(path) and path not in self._config.edit:
            return f"is protected: {RUNS_IN_CI}"
        return "would steer a coding agent" if steers_a_host(path) else None

    def is_foreign(self, path: str) -> bool:
        return False


_START, _END = b"EVOLVE-BLOCK-START", b"EVOLVE-BLOCK-END"


def open_lines(content: bytes) -> list[bool]:
    """For each line, whether it may change. A block that is never closed opens nothing."""
    lines = content.splitlines()
    if _START not in content or _END not in content:
        return [True] * len(lines)
    allowed = [False] * len(lines)
    start = None
    for number, line in enumerate(lines):
        if _START in line and start is None:
            start = number + 1
        elif _END in line and start is not None:
            allowed[start:number] = [True] * (number - start)
            start = None
    return allowed


def fixed_lines(content: bytes) -> list[bytes]:
    return [line for line, free in zip(content.splitlines(), open_lines(content), strict=True) if not free]


_COMMENT = re.compile(rb"(?m)^\s*(#(?!\s*define)|//).*")


def files_with_masks(repo: Repo, parent: str, commit: str) -> list[str]:
    """The changed code, outside tests and comments, in which a mask stands where a secret was."""
    prose = (".md", ".rst", ".txt")
    changes = repo.changes(parent, commit)
    changes = [one for one in changes if not (is_test(one.path) or one.path.lower().endswith(prose))]
    paths = []
    for change, sides in zip(changes, both_sides(repo, changes), strict=True):
        before, after = (_COMMENT.sub(b"", side).count(MASK.encode()) for side in sides)
        if after > before:
            paths.append(change.path)
    return paths


_RESULT_CHANNELS = (b"EVO_RESULT_PATH", b"EVO_TRACES_DIR")
_ADVICE_ON_STRAYS = (
    "Delete each such file. Your own scripts and findings belong in $PEVO_SCRATCH, "
    "which later agents can read, and the code that is measured cannot."
)


def review_changes(repo: Repo, scope: Scope, parent: str, commit: str) -> None:
    """Raise a `Failure` that names what should not have changed."""
    changes = repo.changes(parent, commit)
    edited = [one.path for one in changes]
    foreign = set(filter(scope.is_foreign, edited))
    regenerated = {path for path in foreign if scope.foreign.follows_from(path, edited)}
    breaches = list(_paths(scope, changes, regenerated)) or list(_contents(repo, changes))
    if breaches:
        more = f" (and {len(breaches) - 1} more)" if len(breaches) > 1 else ""
        reason = f"out of scope: {one_line(breaches[0], 300)}{more}"
        refused = [one for one in changes if one.path not in regenerated and scope.refusal(one.path)]
        if refused and foreign.issuperset(one.path for one in refused):
            detail = "\n".join(
                [*breaches[:30], "Put each back as it was, and change the project's own code."]
            )
            raise Failure(Outcome.OUT_OF_SCOPE, reason, detail, repairable=True)
        strays = refused or [one for one in changes if one.new_mode == SYMLINK]
        if strays and all(one.old_mode == ABSENT and _is_stray(scope, one) for one in strays):
            detail = "\n".join([*breaches[:30], _ADVICE_ON_STRAYS])
            raise Failure(Outcome.OUT_OF_SCOPE, reason, detail, repairable=True)
        raise Failure(Outcome.OUT_OF_SCOPE, reason, "\n".join(breaches[:30]))
    if hidden := hidden_characters(repo, changes):
        detail = "\n".join([*hidden[:30], "Take each out. If a string needs one, write it as an escape."])
        raise Failure(Outcome.OUT_OF_SCOPE, f"out of scope: {hidden[0]}", detail, repairable=True)


def _is_stray(scope: Scope, new: Change) -> bool:
    return scope.is_merely_outside(new.path) or not scope.refusal(new.path)


def _paths(scope: Scope, changes: list[Change], regenerated: set[str]) -> Iterator[str]:
    for change in changes:
        if change.path not in regenerated and (refusal := scope.refusal(change.path)):
            yield f"{change.path} {refusal}"
        elif change.path in scope.held_out.files:
            yield f"{change.path} is protected: it belongs to the held-out check"
        elif change.new_mode == SYMLINK:
            yield f"{change.path} is a symbolic link, which could point past the scope"
        elif SUBMODULE in (change.old_mode, change.new_mode):
            yield f"{change.path} is a submodule"


def _contents(repo: Repo, changes: list[Change]) -> Iterator[str]:
    for change, (old, new) in zip(changes, both_sides(repo, changes), strict=True):
        fixed = fixed_lines(old)
        if fixed and (change.new_mode == ABSENT or fixed != fixed_lines(new)):
            yield f"{change.path} changed outside its EVOLVE-BLOCK markers"
        for channel in _RESULT_CHANNELS:
            if channel in new and channel not in old:
                yield f"{change.path} now refers to {channel.decode()}, which is the benchmark's to write"


def _is_own_source(path: str) -> bool:
    return is_source(path) and not (is_test(path) or _NAMED_AS_BENCHMARK.search(path) or path == "setup.py")


def _stems_of_scripts(command: str) -> set[str]:
    return {PurePosixPath(word).stem for word in words(command) if is_script(word)}
