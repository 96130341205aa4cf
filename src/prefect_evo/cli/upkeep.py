"""Commands that tend the tree and the disk."""

from argparse import Namespace

from prefect_evo.cli.common import agrees, emit, open_study
from prefect_evo.core.control import pruning, tidying
from prefect_evo.core.errors import PevoError
from prefect_evo.core.text import count, listing, one_line


def prune(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        why = one_line(arguments.reason, 500)
        taken = pruning.prune(study, arguments.experiment, why, exhausted=arguments.exhausted)
        best = study.best().id
    what = "gets no more children" if arguments.exhausted else "pruned"
    emit(arguments, {"pruned": taken, "best": best}, [f"{listing(taken)}: {what}. The best is {best}."])


def restore(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        restored, best = pruning.restore(study, arguments.experiment), study.best().id
    emit(
        arguments,
        {"restored": restored, "best": best},
        [f"{listing(restored)}: restored. The best is {best}."],
    )


def collect_garbage(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        removed = [str(path) for path in tidying.collect_garbage(study, dry_run=arguments.dry_run)]
    verb = "Would remove" if arguments.dry_run else "Removed"
    emit(arguments, {"removed": removed}, [*removed, f"{verb} {count(len(removed), 'folder')}."])


def reset(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        effect = "deletes for good" if arguments.erase else "sets aside"
        warning = f"This {effect} the {count(study.last_number(), 'experiment')} of study {study.name!r}."
        if not (arguments.yes or agrees(f"{warning} Go ahead?")):
            raise PevoError(f"{warning} Nothing was changed.", "to go ahead, pass --yes.")
        archive = tidying.reset(study, erase=arguments.erase)
    kept = [f"What it held is kept: pevo tree --study {archive}"] if archive else []
    emit(arguments, {"study": study.name, "archive": archive}, [f"Study {study.name!r} is empty.", *kept])
