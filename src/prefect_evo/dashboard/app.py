"""The page and its routes, on loopback and behind a token."""

import secrets
import socket
import sqlite3
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from prefect_evo.config.advice import advice_for, refused_value
from prefect_evo.dashboard.api import Roots, routes
from prefect_evo.dashboard.commands import Launcher
from prefect_evo.errors import PevoError
from prefect_evo.hooks import repos
from prefect_evo.hooks.secrets import mask
from prefect_evo.report.page import WEB, page
from prefect_evo.service.origins import guarded
from prefect_evo.service.server import dashboard_token

LARGEST_REQUEST = 100_000
_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(roots: Roots, token: str, *, deployed: bool = False) -> ASGIApp:
    """The token is never put in a cookie, which the browser would send to every port of this machine."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def admit(request: Request, onward: Callable[[Request], Awaitable[Response]]) -> Response:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = bearer or request.query_params.get("token", "")
        has_token = secrets.compare_digest(given.encode(), token.encode())
        if not (has_token or request.url.path.startswith("/static/")):
            return PlainTextResponse("Open the link that pevo dashboard or pevo up printed.", 401)
        if int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
            return JSONResponse({"error": "That is over 100 kB.\nFix: send less text."}, 413)
        response = await onward(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(PevoError)
    @app.exception_handler(OSError)
    @app.exception_handler(sqlite3.Error)
    def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, PevoError):
            error = error.for_study(request.query_params.get("study"))
        return JSONResponse({"error": mask(str(error))}, 400)

    @app.exception_handler(RequestValidationError)
    def explain(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        cause = f"`{problem['loc'][-1]}` cannot be {refused_value(problem)}."
        return refuse(request, PevoError(cause, advice_for(problem)))

    @app.get("/")
    def index() -> Response:
        more = {"title": "pevo", "icon": "/static/icon.svg", "style": "/static/style.css"}
        html, policy = page("/static/report/{}".format, "/static/main.js", sources="'self'", **more)
        return HTMLResponse(html, headers={"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"})

    app.include_router(routes(roots, Launcher(deployed=deployed)), prefix="/api")
    app.mount("/static/report", StaticFiles(directory=WEB))
    app.mount("/static", StaticFiles(directory=_STATIC))
    return guarded(app)


def serve(listener: socket.socket, roots: Roots, *, deployed: bool = False) -> None:
    app = create_app(roots, dashboard_token(), deployed=deployed)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)).run([listener])


if __name__ == "__main__":  # As a child of `pevo up`, whose own repository comes first.
    port, first = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", int(port)))
    serve(listener, lambda: sorted(repos.registered(), key=lambda root: root != first), deployed=True)
