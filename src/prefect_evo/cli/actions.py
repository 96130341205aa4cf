"""Commands that add to a study."""

from argparse import Namespace

from prefect_evo.cli.common import emit, open_study
from prefect_evo.core.config.load import load_config, validated
from prefect_evo.core.config.schema import Gate
from prefect_evo.core.control.notes import add_note
from prefect_evo.core.errors import PevoError
from prefect_evo.core.search.gates import gates_below
from prefect_evo.core.store.records import NodeGate, Status
from prefect_evo.hooks.secrets import mask


def note(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        added = add_note(
            study, arguments.text, *(getattr(arguments, key, None) for key in ("experiment", "task"))
        )
    emit(
        arguments, {"text": added.text, "experiment": added.experiment}, ["Noted. Later briefs will hold it."]
    )


def add_gate(arguments: Namespace) -> None:
    gate = validated(Gate, {key: getattr(arguments, key) for key in Gate.model_fields}, "the options")
    if mask(gate.command) != gate.command:
        raise PevoError("The gate's command holds a secret, which would be stored.", "refer to it as $NAME.")
    with open_study(arguments) as study:
        node = study.find(arguments.experiment)
        if node.status is not Status.KEPT or node.epoch != study.epoch().number:
            raise PevoError(
                f"{node.id} will have no more children to gate.", "pevo frontier lists those that may."
            )
        taken = [*load_config(study.repo.root, study.name).gates, *study.db.select(NodeGate)]
        if gate.name in (vars(one)["name"] for one in taken):
            raise PevoError(f"There is a gate named {gate.name} already.", "give another --name.")
        study.db.add(NodeGate(node.id, gate.name, gate.command, gate.phase))
    emit(
        arguments,
        {"experiment": node.id, **gate.model_dump()},
        [f"Gate {gate.name} binds all below {node.id}."],
    )


def list_gates(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        gates = gates_below(study, load_config(study.repo.root, study.name), study.find(arguments.experiment))
    lines = [f"{gate.name} ({gate.phase} the benchmark): {gate.command}" for gate in gates]
    emit(arguments, [gate.model_dump() for gate in gates], lines or ["There is no gate."])
