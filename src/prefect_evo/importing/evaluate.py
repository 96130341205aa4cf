"""Runs an evaluator that was written for OpenEvolve as a benchmark. It needs only the standard library."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import json
import math
import numbers
import os
import shutil
import sys
import tempfile
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any


@dataclasses.dataclass
class EvaluationResult:
    metrics: dict[str, Any]
    artifacts: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> EvaluationResult:
        return cls(metrics)


def load(path: Path) -> types.ModuleType:
    if not importlib.util.find_spec("openevolve"):
        for name in ("openevolve", "openevolve.evaluation_result"):
            sys.modules[name] = types.ModuleType(name)
            vars(sys.modules[name])["EvaluationResult"] = EvaluationResult
    sys.path.insert(0, str(path.parent))
    return importlib.import_module(path.stem)


def figures(metrics: dict[str, Any]) -> dict[str, float]:
    real = {key: one for key, one in metrics.items() if isinstance(one, numbers.Real)}
    return {key: float(one) for key, one in real.items() if not isinstance(one, bool)}


def score_of(metrics: dict[str, Any], ignored: list[str]) -> float:
    known = figures(metrics)
    if "combined_score" in known:
        return known["combined_score"]
    values = [one for key, one in known.items() if key not in ignored and not math.isnan(one)]
    if not values:
        sys.exit(f"The evaluator returned no figure: {metrics}")
    return sum(values) / len(values)


def evaluate(evaluator: types.ModuleType, program: str, options: argparse.Namespace) -> EvaluationResult:
    stages: list[Callable[..., Any]] = []
    while options.cascade is not None and hasattr(evaluator, name := f"evaluate_stage{len(stages) + 1}"):
        stages.append(getattr(evaluator, name))
    thresholds, total = [*(options.cascade or ()), math.inf], EvaluationResult({})
    for stage, threshold in zip(stages or [evaluator.evaluate], thresholds):  # noqa: B905 - for Python 3.9.
        result = stage(program, **options.arguments)
        if isinstance(result, dict):
            nested = isinstance(result.get("metrics"), dict)
            result = EvaluationResult(result["metrics"] if nested else result, result.get("artifacts", {}))
        total.metrics.update(result.metrics)
        total.artifacts.update(result.artifacts)
        if score_of(total.metrics, options.ignore) < threshold:
            break
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluator", type=Path)
    parser.add_argument("program", type=Path)
    parser.add_argument("--cascade", type=json.loads, help="the thresholds between stages, as JSON")
    parser.add_argument("--ignore", type=json.loads, default=[], help="metrics left out of the mean, as JSON")
    parser.add_argument("--arguments", type=json.loads, default={}, help="for the evaluator, as JSON")
    options = parser.parse_args()
    target, traces = (os.environ.pop(name, None) for name in ("EVO_RESULT_PATH", "EVO_TRACES_DIR"))
    if options.program.suffix == ".py":  # Evaluators tend to give broken code a score of zero.
        compile(options.program.read_bytes(), str(options.program), "exec")
    evaluator, program = options.evaluator.resolve(), options.program.resolve()
    os.chdir(evaluator.parent)
    with tempfile.TemporaryDirectory() as folder:
        result = evaluate(load(evaluator), shutil.copy(program, folder), options)
    score, error = score_of(result.metrics, options.ignore), result.metrics.get("error")
    if error and isinstance(error, str) and not score:
        sys.exit(f"The evaluator reported an error: {error}\n{result.artifacts or ''}")
    if traces:
        summary = result.artifacts or figures(result.metrics)
        trace = {"task_id": "evaluation", "score": score, "summary": summary}
        Path(traces, "task_evaluation.json").write_text(json.dumps(trace, default=str))
    report = json.dumps({"score": score, "metrics": figures(result.metrics)})
    if target:
        Path(target).write_text(report)
    print(report, flush=True)
    os._exit(0)  # A thread that the evaluator gave up on would hold the process.


if __name__ == "__main__":
    main()
