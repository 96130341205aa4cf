"""The routes of the page. They are not for other programs, which have `--json`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Response
from fastapi.responses import JSONResponse

from prefect_evo.core.config.load import load_config
from prefect_evo.core.config.write import write_study
from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.registry import BACKENDS, parse_spec
from prefect_evo.core.report.render import render
from prefect_evo.core.steering import directives, pruning
from prefect_evo.core.steering.directives import add_note
from prefect_evo.core.steering.orders import STEERABLE, require_live_run, steer
from prefect_evo.core.study.records import Order
from prefect_evo.core.study.store import Study, find_study, study_names
from prefect_evo.core.text import listing, one_line
from prefect_evo.dashboard import views
from prefect_evo.dashboard.launcher import Launcher
from prefect_evo.hooks.secrets import mask, mask_json

Roots = Callable[[], list[str]]
Text = Annotated[str, Body(embed=True)]
MaybeText = Annotated[str | None, Body(embed=True)]


def routes(roots: Roots) -> APIRouter:
    """The dashboard's routes. Only the repositories that `roots` lists can be reached."""
    router, launcher, repos = APIRouter(), Launcher(), dict[str, Repo]()

    def repo_at(root: str) -> Repo:
        found = (repos.get(root) or Repo.at(Path(root))) if root in roots() else None
        if not (found and found.git_dir.is_dir()):
            raise PevoError(f"{one_line(root)} is not served here.", "run pevo dashboard in it.")
        return repos.setdefault(root, found)

    def opened(repo: str, study: str) -> Iterator[Study]:
        with find_study(repo_at(repo), study) as found:
            yield found

    Opened = Annotated[Study, Depends(opened)]

    @router.get("/studies")
    def studies() -> Any:
        found = []
        for root in roots():
            try:
                names, current = study_names(repo_at(root))
            except PevoError as error:
                found.append({"repo": root, "problem": str(error)})
            else:
                found += [
                    {"repo": root, "study": name} for name in sorted(names, key=lambda one: one != current)
                ]
        return found

    @router.get("/state")
    def state(study: Opened, known: str = "") -> Response:
        view = views.state(study, known) | launcher.state(study)
        tree = {"tree": view.pop("tree")} if "tree" in view else {}  # It is as stored: without secrets.
        return JSONResponse(mask_json(view) | tree)

    @router.get("/experiment")
    def experiment(study: Opened, name: str) -> Any:
        return mask_json(views.detail(study, study.find(name)))

    @router.get("/diff")
    def diff(study: Opened, old: str, new: str) -> Any:
        return mask_json(views.diff(study, study.find(old), study.find(new)))

    @router.get("/report")
    def report(study: Opened) -> Response:
        return Response(render(study, "html"), media_type="application/octet-stream")

    @router.post("/start")
    def start(study: Opened, experiments: Annotated[int | None, Body(embed=True)] = None) -> None:
        launcher.start(study, experiments)

    @router.post("/order")
    def order(study: Opened, kind: Annotated[Literal["pause", "resume", "stop"], Body(embed=True)]) -> None:
        study.add(Order(kind, require_live_run(study).number))

    @router.post("/settings")
    def settings(study: Opened, search: Annotated[dict[str, str | int | float], Body(embed=True)]) -> None:
        _change_search(study, search)

    @router.post("/prune")
    def prune(study: Opened, name: Text, reason: Text, exhausted: Annotated[bool, Body()] = False) -> None:
        pruning.prune(study, name, one_line(reason, 500), exhausted=exhausted)

    @router.post("/restore")
    def restore(study: Opened, name: Text) -> None:
        pruning.restore(study, name)

    @router.post("/note")
    def note(study: Opened, text: Text, name: MaybeText = None) -> None:
        add_note(study, text, name)

    @router.post("/direct")
    def direct(study: Opened, text: Text, name: MaybeText = None) -> None:
        directives.direct(study, text, study.find(name) if name else None)

    @router.post("/withdraw")
    def withdraw(study: Opened, name: Text) -> None:
        directives.withdraw(study, directives.find(study, name))

    return router


def _change_search(study: Study, search: dict[str, Any]) -> None:
    if others := sorted(search.keys() - STEERABLE):
        raise PevoError(f"The dashboard does not set {listing(others)}.", "use pevo config set.")
    checked = load_config(study.repo.root, study.name, search).search.model_dump(include={*search})
    if (backend := checked.get("backend")) and (
        parse_spec(backend)[0] not in (*BACKENDS.paths, "block") or mask(backend) != backend
    ):
        raise PevoError(
            f"{one_line(backend, 80)!r} names no backend, or holds a secret.",
            f"start with one of {listing([*BACKENDS.paths, 'block'], 20)}.",
        )
    write_study(study.repo.root, study.name, {"search": checked}, make_current=False)
    steer(study, checked)
