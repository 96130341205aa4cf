"""What a baseline shows about a study's commands: their noise, their units and their quirks."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, computed_field

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.suites import Suite
from prefect_evo.objective import BUILT_IN, DEFAULT_MIN_GAIN, INSTRUCTIONS, Objective, fraction_in, same
from prefect_evo.score_kind import ScoreKind, quality_goal
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.stats.gains import deviation
from prefect_evo.study.records import Epoch
from prefect_evo.text import count
from prefect_evo.units import is_speed
from prefect_evo.workspace.isolation import Stray
from prefect_evo.workspace.spec import StudySpec


class Pairing(BaseModel, frozen=True):
    """Whether the two runs of a pair run together, how, and why."""

    together: bool = False
    by_signals: bool = False
    """Whether they take short turns, each stopped while the other runs, and are not pinned to one core."""
    reason: str = ""
    spread: float = 0.0
    """The standard deviation of one such pair, as a fraction of the score."""
    parallel: float = 0.0
    waiting: float = 0.0
    """The baseline's, as in `Usage`."""

    def takes_turns(self, config: StudyConfig) -> bool:
        """The setting may have changed since the baseline."""
        return self.by_signals or config.pairing == "unpinned"


class Baseline(BaseModel, frozen=True):
    """What the baseline showed of one command: how its score is read, what kind it is, and how it varies."""

    kind: ScoreKind = "quality"
    shape: ScoreShape | None = None
    """None until the benchmark has run once."""
    noisy: bool = False
    spread: float = 0.0
    runs: int = 2
    """The standard deviation of one run, and how many runs that is from."""
    built_in: list[str] = []
    """The metrics that we measure, because the baseline printed no figure of that name."""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_bytes: float = 0.0
    """What one run of the baseline took, or 0 if that is not known."""
    pairing: Pairing = Pairing()
    slows_when_shared: bool = False
    """Whether it got about twice as bad on half a core, as a time does even if it has no unit."""
    biased: bool = False
    """Whether the baseline scored differently in two workspaces."""
    seeded: bool = False
    """Whether the score was found to depend on `PEVO_SEED`."""
    dollars: float = 0.0
    """What one run of the baseline cost, by the study's cost metric."""
    curve_spread: float | None = None
    """How much the end of the learning curve varies. None if the benchmark reports no curve."""
    independent_tasks: bool = False
    """Whether the score is the mean of tasks whose noise has no part in common."""
    takes_subsets: bool = False
    """Whether the benchmark's source mentions `PEVO_TASKS`."""

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def found_noisy(self, scores: Sequence[float]) -> Self:
        """The same, once these runs of one commit have differed."""
        return self.but(noisy=True, spread=deviation(scores), runs=len(scores))

    @property
    def measures_speed(self) -> bool:
        return self.kind == "speed"

    def is_about_speed(self, objective: Objective) -> bool:
        """A bare number that varies and should fall is most likely a time."""
        return self.measures_speed or (self.noisy and not self.unit and not objective.maximize)

    @property
    def is_timing(self) -> bool:
        return self.measures_speed and "instruction" not in self.unit.lower()

    @property
    def measures_quality(self) -> bool:
        """Whether the score is something like an accuracy or a loss, which a machine's load does not move."""
        return self.kind == "quality"

    def may_drift(self, settings: Mapping[str, Any]) -> bool:
        """Whether the machine may scale the score, so that only the ratio within a pair can be trusted.

        A bare number that should fall may be a time, unless something shows that it is a loss or an error.
        """
        if not self.measures_quality or self.pairing.together:
            return not self.is_object
        if settings["goal"] == "max" or settings.get("score_kind") == "quality":
            return False
        name = settings.get("metric") or self.source
        return not (self.seeded or self.independent_tasks or quality_goal(name))

    @property
    def is_object(self) -> bool:
        """Whether the study looks for one best object, so that it does not matter how that was found."""
        return self.kind == "object"

    def should_keep_behaviour(self, config: StudyConfig) -> bool:
        """Whether the score is a cost of running the code, which is to do the same as before."""
        may_differ = config.score_only or self.measures_quality
        return not self.is_object and (bool(config.probe) or not may_differ)

    @property
    def is_built_in(self) -> bool:
        """Whether the score is one that we measure, of the whole command."""
        return self.source in (source for source, _ in BUILT_IN.values())

    @property
    def counts_instructions(self) -> bool:
        return self.source == BUILT_IN[INSTRUCTIONS][0]

    def same(self, first: float, second: float) -> bool:
        """Whether two scores are equal. Instruction counts move a little with paths and process ids."""
        if self.is_object:  # The same object, turned or in another order, differs by its rounding.
            return math.isclose(first, second, rel_tol=1e-10)
        return math.isclose(first, second, rel_tol=1e-3) if self.counts_instructions else same(first, second)

    def min_gain(self, config: StudyConfig) -> float:
        """The smallest gain that is kept, as a fraction of the parent's score."""
        return fraction_in(config.min_gain) if config.min_gain else self.default_min_gain

    @computed_field  # type: ignore[prop-decorator]
    @property
    def default_min_gain(self) -> float:
        """An exact count, such as of a simulator's cycles, has no gain that is too small."""
        is_count = self.is_timing and not (self.noisy or is_speed(self.unit))
        return DEFAULT_MIN_GAIN if self.is_built_in or (self.measures_speed and not is_count) else 0.0

    @property
    def source(self) -> str:
        return self.shape.source if self.shape else ""

    @property
    def unit(self) -> str:
        return self.shape.unit if self.shape else ""

    def metric_unit(self, name: str) -> str:
        return self.shape.metric_units.get(name, "") if self.shape else ""


class ProbeStrength(BaseModel, frozen=True):
    """How many planted faults a probe noticed, and those that it did not."""

    caught: int
    missed: list[str]

    @property
    def share(self) -> float:
        return self.caught / (self.caught + len(self.missed)) if self.missed else 1

    @property
    def is_weak(self) -> bool:
        return self.share < 1 / 2

    def __str__(self) -> str:
        return f"noticed {self.caught} of {count(self.caught + len(self.missed), 'planted fault')}"


class Calibration(BaseModel):
    """What an epoch knows of its commands: their baselines, and what later runs have shown."""

    benchmark: Baseline = Baseline()
    holdout: Baseline | None = None
    screen: Baseline | None = None
    """None also if the screen prints no score."""
    metrics: dict[str, float] = {}
    """The baseline's secondary metrics."""
    seeds: list[int] = []
    """Those of the baseline's runs. Where runs are costly, every experiment is run on them in this order."""
    tests: dict[str, int] = {}
    """How many tests each gate passed on the baseline."""
    suites: dict[str, Suite] = {}
    """What else each gate showed there, by its name."""
    scoreless_gates: list[str] = []
    """The gates that printed nothing like a score on the baseline."""
    built: tuple[str, ...] = ()
    incremental: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    """All three as in `StudySpec`."""
    reached: dict[str, bool] = {}
    """The files that were broken one at a time, each with whether the benchmark noticed."""
    warnings: list[str] = []
    multi_machine: bool = False
    """Whether a stored score may be from another machine than the one that is measuring."""
    exclusive: dict[str, str] = {}
    """The commands that cannot run beside another, each with how that showed. Their keys read `gate NAME`."""
    flaky: dict[str, list[str]] = {}
    """The commands that failed and passed on the same sound code, each with the tests that it named."""
    failures: dict[str, int] = {}
    """On how many edits each command has failed."""
    probe_varying: list[tuple[str, int]] = []
    """The words of the probe's output that differ between two runs of the baseline."""
    probe_seeds: list[int] = []
    """The seeds on which the probe has lately shown a difference."""
    probe_strength: ProbeStrength | None = None
    recorded: str = ""
    """How many calls were recorded and how many missed, in words."""
    replays_benchmark: bool = False
    """Whether some are the benchmark's own calls of functions."""
    repeats: str | None = None
    """How the benchmark repeats its input, if it is known to."""
    strays: list[Stray] | None = None
    """What the baseline itself tries to write outside its workspace. None if that is not known."""
    unconfirmed: list[str] = []
    """The wins that were kept while the benchmark seemed deterministic, and must be measured again."""

    no_probe: bool = False
    """Whether a model has tried in vain to write one."""
    asked_for_workload: bool = False
    design: str = ""
    """The design that was last announced, in words."""
    planned_pairs: int | None = None
    """The most pairs that it allows a verdict, if runs are costly."""
    scope: list[list[str]] | None = None
    """The `edit` and `protect` against which its wins were last checked."""

    @classmethod
    def of(cls, epoch: Epoch) -> Self:
        known = cls.model_validate(epoch.calibration)
        known.benchmark = known.benchmark.but(kind=epoch.score_kind)
        return known

    def new_among(self, strays: Iterable[Stray]) -> list[Stray]:
        """One for each place, where the baseline does nothing of the kind."""
        known = {(one.kind, one.place) for one in self.strays or ()}
        found = {(one.kind, one.place): one for one in strays}
        return [stray for key, stray in found.items() if key not in known]

    @property
    def repeats_warning(self) -> list[str]:
        if not self.repeats:
            return []
        return [
            f"The benchmark repeats its input: {self.repeats}. A cache of results would look like a gain. "
            "To mend it, give each call an input of its own, or time one pass and leave repeating to pevo."
        ]

    def applied_to(self, spec: StudySpec) -> StudySpec:
        """The spec, with what was learnt about set-up."""
        return replace(spec, built=self.built, incremental=self.incremental, stale=self.stale)
