"""A task in Harbor's format, whose verifier runs without its container. Its solution is never read."""

import json
import re
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveFloat, ValidationError

from prefect_evo.config.advice import first_problem
from prefect_evo.errors import PevoError
from prefect_evo.importing.dockerfile import Image, lay_out, make_folder
from prefect_evo.importing.problem import Problem, copy_folder, under
from prefect_evo.text import decoded, listing, one_line

_VERIFIER, _DOCKERFILE = "tests/test.sh", "environment/Dockerfile"
_OWN = ("/tests", "/logs")
_SYSTEM = re.compile(
    r"/(usr(/local)?(/(s?bin|lib|share|src))?|s?bin|lib|etc|opt|var|tmp|root|home|mnt|srv)(?=/|$)"
)
_CANARY = re.compile(r"(?i)\A(\s*(<!--|#).*canary.*\n)+")
_FIX = "run this task with Harbor itself."
_HOW_IT_RUNS = """\
There is no container here. Its paths are in your folder: {places}. Only the files that you leave there are \
scored, so write each result into its file. Your code may use the container's paths. Copying an expected \
result from the tests does not solve the task."""


class _Verifier(BaseModel):
    timeout_sec: PositiveFloat = 600
    env: dict[str, str] = {}


class _Environment(BaseModel):
    os: str = "linux"
    workdir: str | None = None
    env: dict[str, str] = {}
    mcp_servers: list[Any] = []


class _Config(BaseModel):
    verifier: _Verifier = _Verifier()
    environment: _Environment = _Environment()
    steps: list[Any] = []


class HarborTask(Problem):
    adapter = "pevo_harbor.py"
    lies_with_solutions = True

    def __init__(self, folder: Path, python: str | None, score_kind: str) -> None:
        super().__init__(folder, python)
        self._score_kind, self._image = score_kind, Image()
        self._config = config = _read(self._needed("task.toml"))
        obstacles = {
            "several steps": config.steps,
            "Windows": config.environment.os.lower() != "linux",
            "MCP servers": config.environment.mcp_servers,
            "several containers": any(folder.glob("environment/*compose.y*ml")),
            "an image that has no Dockerfile": not (folder / _DOCKERFILE).is_file(),
        }
        if needs := [name for name, found in obstacles.items() if found]:
            raise PevoError(f"{folder.name} needs {listing(needs)}, and pevo runs no container.", _FIX)
        self._needed(_VERIFIER)
        instruction = decoded(self._needed("instruction.md").read_bytes())
        self._instruction = _CANARY.sub("", instruction).strip()

    def write_files(self, target: Path) -> None:
        target.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as context:
            copy_folder(self.folder / "environment", Path(context))
            self._image = image = lay_out(self.folder / _DOCKERFILE, Path(context), target)
        image.workdir = image.absolute(self._config.environment.workdir or ".")
        if image.workdir == "/" or re.search(r"(?<!\w)/app\b", self._instruction):
            make_folder("/app", image, target)
        make_folder(image.workdir, image, target)
        copy_folder(self.folder / "tests", target / "tests")
        for folder in [path for path in target.rglob("*") if path.is_dir() and not any(path.iterdir())]:
            (folder / ".gitkeep").touch()
        skipped = [f"`{one_line(step, 200)}`" for step in image.left_out]
        if (target / "tests/Dockerfile").exists():
            skipped.append("tests/Dockerfile")
        self.remarks.append(f"It has no container, so this machine must stand in for {listing(skipped, 10)}.")
        self.remarks.append("Agents can read its tests, and any expected result that lies among them.")

    def settings(self, place: str) -> dict[str, Any]:
        image, config = self._image, self._config
        mapped = sorted({_mapped_part(path, image.workdir) for path in image.paths} - {"", *_OWN})
        words = [under(place, _VERIFIER), "--workdir", image.workdir, "--paths", *mapped]
        variables = image.variables | config.environment.env | config.verifier.env
        variables.pop("VIRTUAL_ENV", None)  # The image's own is not here.
        if variables:
            words += ["--env", json.dumps(variables)]
        places = listing((f"{path} is {under(place, path)}" for path in mapped), 20)
        return {
            "objective": f"{_HOW_IT_RUNS.format(places=places)}\n\n{self._instruction}",
            "benchmark": self.command(place, *words),
            "goal": "max",
            "score_kind": self._score_kind,
            "edit": [under(place, path) for path in mapped],
            "protect": [under(place, "tests")],
            "timeout": config.verifier.timeout_sec,
        }

    def _needed(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise PevoError(f"There is no {name} in {self.folder}.", "give the folder of one Harbor task.")
        return self.folder / name


def _mapped_part(path: str, workdir: str) -> str:
    """Its start, up to the first name that is the task's own, so that /usr/bin stays this machine's."""
    system = found[0] if (found := _SYSTEM.match(path)) else ""
    if workdir in ("/root", "/home") and system == workdir:
        return workdir
    name = path.removeprefix(system)[1:].partition("/")[0]
    return f"{system}/{name}" if name else ""


def _read(path: Path) -> _Config:
    try:
        return _Config.model_validate(tomllib.loads(decoded(path.read_bytes())))
    except ValidationError as error:
        why = first_problem(error)
    except tomllib.TOMLDecodeError as error:
        why = str(error)
    raise PevoError(f"{path} cannot be read ({one_line(why)}).", "correct it.")
