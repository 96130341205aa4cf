"""Which gates bind where in the tree."""

from prefect_evo.core.config.schema import Gate, StudyConfig
from prefect_evo.core.store.records import Experiment, NodeGate
from prefect_evo.core.store.study import Study


def gates_below(study: Study, config: StudyConfig, parent: Experiment) -> list[Gate]:
    """The study's gates, then those added at `parent` and above it. One on a baseline outlasts its epoch."""
    added = study.db.select(NodeGate)
    if not added:
        return config.gates
    above = {step.id for step in (*study.path_to(parent), *study.db.select(Experiment, "parent IS NULL"))}
    inherited = (gate for gate in added if gate.experiment in above)
    return [*config.gates, *(Gate.model_validate(gate, from_attributes=True) for gate in inherited)]
