from prefect_evo.core.search.brief import write_brief
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment
from prefect_evo.tasks.step import step


@step("ideate", "ideate {experiment.id}")
def ideate(run: LiveRun, experiment: Experiment) -> str:
    """Gather what the study has learnt into a brief, from which the agent takes its idea."""
    parent = run.study.get(experiment.parent)
    rng = run.rng("brief", experiment.id)
    brief = write_brief(run.study, run.config, parent, run.gates(parent), experiment, rng)
    folder = run.study.evidence_dir(experiment.id, experiment.attempt)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "brief.md").write_text(brief, encoding="utf-8")
    return brief
