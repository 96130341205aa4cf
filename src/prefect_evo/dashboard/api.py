"""The routes of the page. They are not for other programs, which have `--json`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Query, Response
from fastapi.responses import JSONResponse

from prefect_evo.dashboard.commands import Launcher, change_search, in_flight
from prefect_evo.dashboard.live_view import live_view
from prefect_evo.dashboard.shipper import Shipper
from prefect_evo.dashboard.views import comparison_view, epoch_view, experiment_view
from prefect_evo.errors import PevoError
from prefect_evo.hooks.secrets import mask_json
from prefect_evo.repo.git import Repo
from prefect_evo.report.render import render
from prefect_evo.report.study_sections import report_on
from prefect_evo.steering import directives, holding, pruning
from prefect_evo.steering.orders import abort_experiment, require_live_run
from prefect_evo.study.records import Note, Order
from prefect_evo.study.store import Study, find_study, study_names
from prefect_evo.text import listing, one_line

Roots = Callable[[], list[str]]
Text = Annotated[str, Body(embed=True)]
MaybeText = Annotated[str | None, Body(embed=True)]
OrderKind = Annotated[Literal["pause", "resume", "stop", "abort"], Body(embed=True)]


def routes(roots: Roots, launcher: Launcher) -> APIRouter:
    """The dashboard's routes. Only the repositories that `roots` lists can be reached."""
    router, shipper, repos = APIRouter(), Shipper(), dict[str, Repo]()

    def repo_at(root: str) -> Repo:
        if root not in roots():
            raise PevoError(f"{one_line(root)} is not served here.", "choose a study at the top.")
        found = repos.get(root) or Repo.at(Path(root))
        if not (found and found.git_dir.is_dir()):
            fix = "if you moved it, run pevo dashboard in its new folder, or pevo register there for pevo up."
            raise PevoError(f"The repository is no longer at {one_line(root)}.", fix)
        return repos.setdefault(root, found)

    def opened(repo: str, study: Annotated[str, Query(min_length=1)]) -> Iterator[Study]:
        with find_study(repo_at(repo), study) as found:
            yield found

    Opened = Annotated[Study, Depends(opened)]

    @router.get("/studies")
    def studies() -> Any:
        found, served = [], roots()
        for root in served:
            about = {"repo": root, "name": _short_name(root, served)}
            try:
                names, current = study_names(repo_at(root))
            except PevoError as error:
                found.append(about | {"problem": str(error)})
            else:
                found += [about | {"study": name} for name in sorted(names, key=lambda one: one != current)]
        return mask_json(found)

    @router.get("/state")
    def state(study: Opened) -> Response:
        activity = launcher.activity(study)  # First, so that an idle study is never shown with older figures.
        view = live_view(study) | {"activity": activity, "ship": shipper.state(study)}
        view |= {"in_flight": in_flight(study), "can_abort": bool(study.live_run())}
        return _masked(view | {"run_error": launcher.error(study) or view["run_error"]})

    @router.get("/decision")
    def decision(study: Opened) -> Response:
        return _masked(asdict(report_on(study)))

    @router.get("/epoch")
    def epoch(study: Opened, number: int | None = None) -> Response:
        return JSONResponse(epoch_view(study, number))

    @router.get("/experiment")
    def experiment(study: Opened, name: str) -> Response:
        return _masked(experiment_view(study, study.find(name)))

    @router.get("/comparison")
    def comparison(study: Opened, old: str, new: str) -> Response:
        return _masked(comparison_view(study, study.find(old), study.find(new)))

    @router.get("/report")
    def report(study: Opened) -> Response:
        return Response(render(study, "html"), media_type="application/octet-stream")

    @router.post("/start")
    def start(study: Opened, experiments: Annotated[int, Body(embed=True)]) -> None:
        launcher.start(study, experiments)

    @router.post("/order")
    def order(study: Opened, kind: OrderKind) -> None:
        if kind == "stop":
            launcher.stop(study)
        else:
            study.add(Order(kind, require_live_run(study).number))

    @router.post("/abort")
    def abort(study: Opened, name: Text) -> None:
        abort_experiment(study, name)

    @router.post("/ship")
    def ship(study: Opened, name: Text) -> None:
        shipper.start(study, name)

    @router.post("/cancel-ship")
    def cancel_ship(study: Opened) -> None:
        shipper.cancel(study)

    @router.post("/settings")
    def settings(study: Opened, search: Annotated[dict[str, Any], Body(embed=True)]) -> str:
        return change_search(study, search)

    @router.post("/prune")
    def prune(study: Opened, name: Text, reason: Text, exhausted: Annotated[bool, Body()] = False) -> None:
        pruning.prune(study, name, one_line(reason, 500), exhausted=exhausted)

    @router.post("/accept")
    def accept(study: Opened, name: Text, reason: MaybeText = None) -> str:
        released = holding.accept(study, name, reason or "")
        return f"Accepted. Released, and so kept: {listing(released) or 'none'}."

    @router.post("/restore")
    def restore(study: Opened, name: Text) -> None:
        pruning.restore(study, name)

    @router.post("/note")
    def note(study: Opened, text: Text, name: MaybeText = None) -> None:
        directives.add_note(study, text, name)

    @router.post("/remove-note")
    def remove_note(study: Opened, text: Text, created_at: Text) -> None:
        for found in study.all(Note, created_at=created_at):
            if mask_json(found.text) == text:
                directives.remove_note(study, found)

    @router.post("/direct")
    def direct(study: Opened, text: Text, name: MaybeText = None) -> None:
        directives.direct(study, text, study.find(name) if name else None)

    @router.post("/withdraw")
    def withdraw(study: Opened, name: Text) -> None:
        directives.withdraw(study, directives.find(study, name))

    return router


def _masked(view: Any) -> Response:
    return JSONResponse(mask_json(view))


def _short_name(root: str, roots: list[str]) -> str:
    """The fewest last folders of a repository's path that tell it from the others."""
    parts, others = Path(root).parts, [Path(other).parts for other in roots if other != root]
    sizes = (size for size in range(1, len(parts)) if all(one[-size:] != parts[-size:] for one in others))
    return str(Path(*parts[-next(sizes, len(parts)) :]))
