"""A study whose commands are shell scripts that read one file, for table tests that need no server."""

import contextlib

from prefect_evo.search.baseline import start_epoch
from prefect_evo.search.runs import open_run
from prefect_evo.search.verdict import admit, give_verdict

FILES = {
    "code.sh": "SCORE=100 MEMORY=10 HELD=100\n",
    "bench.sh": '. ./code.sh; eval "$IN_BENCH"; echo "memory: $MEMORY"; echo "score: $SCORE"\n',
    "held.sh": '. ./code.sh; echo "score: $HELD"\n',
    "gate.sh": '. ./code.sh; eval "$IN_GATE"\n',
    "after.sh": '. ./code.sh; eval "$AFTER"\n',
}
FLAGS = (
    "--metric",
    "score",
    "--limit",
    "memory <= 20",
    "--holdout",
    "sh held.sh",
    "--gate-after",
    "sh after.sh",
)


@contextlib.contextmanager
def started(project, *flags, **search):
    """Yield an open run whose baseline is measured."""
    project.commit(FILES)
    project.init(
        *FLAGS, "--no-check", "--pairing", "in-turn", *flags, benchmark="sh bench.sh", gate="sh gate.sh"
    )
    with open_run(project.root, None, {"agent": "command:true", **search}) as run:
        start_epoch(run.context)
        run.note_calibration()
        yield run


def committed(context, code, parent=None, path="code.sh", **fields):
    """A new experiment that adds a line to a file."""
    study, repo = context.study, context.study.repo
    parent = parent or study.find("baseline")
    (old,) = repo.read([f"{parent.sha}:{path}"])
    tree = repo.with_entries(parent.tree, {path: ("100644", repo.blob(old + f"{code}\n".encode()))})
    return study.attach_commit(study.create(parent, **{"run": context.run, **fields}), tree)


def judged(context, code, parent=None, **fields):
    experiment = admit(context, committed(context, code, parent, **fields))
    if experiment.outcome:
        return experiment
    return give_verdict(context, experiment, context.executor.evaluate(context.request(experiment)), None)
