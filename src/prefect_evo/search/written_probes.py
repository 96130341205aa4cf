"""The probes that models have written for a study: files in its folder, which the user may delete."""

import hashlib
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.values import Probe
from prefect_evo.hooks.secrets import mask
from prefect_evo.study.store import Study
from prefect_evo.text import decoded

GENERAL, WORKLOAD, COUNTER_EXAMPLE = "probe", "workload", "counter-example"
"""The stems of those that are written before the first experiment. A verifier's have a hash after theirs."""
LONGEST_SCRIPT = 60_000
_CPU_SECONDS, _CPU_SECONDS_TO_BUILD = 60, 600
"""For each process of a script. One that loops for ever must not take a benchmark's whole time limit."""
_SUFFIXES = {"python": ".py", "py": ".py", "sh": ".sh", "bash": ".sh", "shell": ".sh"}
_SUFFIXES |= dict.fromkeys(("js", "javascript", "node", "mjs", "cjs"), ".mjs")
_SCRIPT = re.compile(r"^(`{3,})[ \t]*(\w+)[^\n`]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL)
_RUNNER = re.compile(r"\b(uv|poetry|pdm|hatch|pipenv) run\b")


@dataclass(frozen=True)
class Script:
    suffix: str
    text: str

    @classmethod
    def in_answer(cls, answer: str) -> "Script | None":
        """The last fenced block in a language that we can run."""
        for _, language, text in reversed(_SCRIPT.findall(answer.replace("\r\n", "\n"))):
            suffix = _SUFFIXES.get(language.lower())
            if suffix and len(text.encode(errors="replace")) <= LONGEST_SCRIPT and "\0" not in text:
                is_commonjs = suffix == ".mjs" and not re.search(r"(?m)^import |\bawait import\(", text)
                return cls(".cjs" if is_commonjs else suffix, mask(text))
        return None

    @classmethod
    def read(cls, name: str, content: bytes) -> "Script":
        return cls(PurePosixPath(name).suffix, decoded(content)[:LONGEST_SCRIPT])

    def as_probe(self, config: StudyConfig, name: str, *, is_workload: bool = False) -> Probe:
        """It runs from the root, as a file there, so that relative imports work."""
        program = {".py": python_of(config), ".sh": "sh"}.get(self.suffix, "node")
        file = f"_pevo_probe{self.suffix}"
        seconds = _CPU_SECONDS_TO_BUILD if self.suffix == ".sh" else _CPU_SECONDS
        command = f'printf %s "$PEVO_PROBE_SCRIPT" > {file} && ulimit -t {seconds} && {program} {file}'
        return Probe(name=name, command=command, script=self.text, is_workload=is_workload)

    def save(self, study: Study, stem: str, *, is_one_of_many: bool = False) -> Path:
        if is_one_of_many:
            stem += f"-{hashlib.sha256(self.text.encode()).hexdigest()[:8]}"
        (folder := study.folder / "probes").mkdir(parents=True, exist_ok=True)
        (draft := folder / f"{stem}.new").write_text(self.text, encoding="utf-8")
        return draft.replace(folder / f"{stem}{self.suffix}")


def blocks_in(answer: str) -> Iterator[tuple[str, str]]:
    """Each fenced block, after the prose that leads up to it."""
    answer, end = answer.replace("\r\n", "\n"), 0
    for block in _SCRIPT.finditer(answer):
        yield answer[end : block.start()], block[0]
        end = block.end()


def saved_scripts(study: Study) -> dict[Path, Script]:
    suffixes = {*_SUFFIXES.values(), ".cjs"}
    files = sorted(one for one in study.folder.glob("probes/*") if one.suffix in suffixes)
    return {one: Script.read(one.name, one.read_bytes()) for one in files}


def written_probes(study: Study, config: StudyConfig) -> tuple[Probe, ...]:
    probes = []
    for file, script in saved_scripts(study).items():
        is_workload = file.stem.startswith(WORKLOAD)
        name = "the probe" if file.stem == GENERAL else file.name if is_workload else f"the probe {file.name}"
        if script.text.strip():
            probes.append(script.as_probe(config, name, is_workload=is_workload))
    return tuple(probes)


def python_of(config: StudyConfig) -> str:
    """The Python that the study's own commands use."""
    for command in (config.benchmark, *(gate.command for gate in config.gates)):
        if runner := _RUNNER.search(command):
            return f"{runner[0]} python"
        for word in re.findall(r"""[^\s;&|()<>'"`]+""", command):
            if re.fullmatch(r"py(thon|py)[\d.]*", (path := PurePosixPath(word)).name):
                return str(word)
            if path.parent.name == "bin" and path.name in ("pytest", "pyperf", "asv"):
                return shlex.quote(str(path.with_name("python")))
    return "python3"
