"""Give pevo and OpenEvolve the same model and number of tries, and score both results with the exact checker.

The model is reached through OPENAI_API_KEY and, unless it is OpenAI's, OPENAI_BASE_URL.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from evaluator import SECONDS, evaluate

HERE = Path(__file__).resolve().parent


def run_pevo(folder: Path, options: argparse.Namespace) -> Path:
    for command in (
        "init -q",
        "add .",
        "-c user.name=compare -c user.email=compare@localhost commit -qm Start",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    flags = [f"--agent=model:openai:{options.model}", f"--experiments={options.tries}", "--json"]
    said = subprocess.check_output([sys.executable, "-m", "prefect_evo", "optimize", *flags], cwd=folder)
    status = json.loads(said)
    print(f"pevo used {status['spent']['tokens']} tokens.", file=sys.stderr)
    subprocess.run(["git", "checkout", "-q", status["best"]["commit"]], cwd=folder, check=True)
    return folder / "packing.py"


def run_openevolve(folder: Path, options: argparse.Namespace) -> Path:
    address = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
    config = {
        "llm": {"models": [{"name": options.model}], "api_base": address},
        "prompt": {"system_message": tomllib.loads((HERE / "pevo.toml").read_text())["objective"]},
        "evaluator": {"timeout": SECONDS, "cascade_evaluation": False, "parallel_evaluations": 2},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    flags = ["packing.py", "evaluator.py", "--config=config.yaml", f"--iterations={options.tries}"]
    subprocess.run([*shlex.split(options.openevolve), *flags], cwd=folder, stdout=sys.stderr, check=True)
    return folder / "openevolve_output/best/best_program.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="as its provider spells it")
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--openevolve", default="uvx --from openevolve==0.4.1 --with scipy openevolve-run")
    options = parser.parse_args()
    if "OPENAI_API_KEY" not in os.environ:
        parser.error("set OPENAI_API_KEY.")
    home = Path(tempfile.mkdtemp(prefix="circle-packing-"))
    print("| Tool | Sum of radii | Minutes | Program |\n|---|---|---|---|")
    for name, run in (("pevo", run_pevo), ("OpenEvolve", run_openevolve)):
        shutil.copytree(HERE, home / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        began = time.monotonic()
        program = run(home / name, options)
        minutes = (time.monotonic() - began) / 60
        print(
            f"| {name} | {evaluate(str(program))['combined_score']!r} | {minutes:.1f} | {program} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
