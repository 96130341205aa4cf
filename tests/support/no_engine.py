"""Flows and tasks as plain calls, for the tests that are not about Prefect.

Their real functions run, with their retries and states. Nothing is recorded, and a run has no id.
What a run shows in Prefect is built and then dropped. Any other request, such as for a block, goes to
the real server, which starts for it.
"""

import contextvars
import json
import logging
import os
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
from prefect import Task, flow_engine, task_engine
from prefect._internal.engine import resolve_custom_task_run_name
from prefect.client.base import PrefectHttpxSyncClient
from prefect.client.schemas.objects import State
from prefect.events.clients import AssertingEventsClient
from prefect.events.worker import EventsWorker
from prefect.futures import PrefectConcurrentFuture
from prefect.results import ResultRecord, ResultRecordMetadata
from prefect.runtime import task_run
from prefect.settings import Settings
from prefect.states import Completed, Crashed, Failed
from prefect.utilities.annotations import BaseAnnotation
from prefect.utilities.callables import call_with_parameters

_run_count = contextvars.ContextVar("run_count", default=0)
_copy_with_update = Settings.copy_with_update
_copies = {}


def install(patch):
    """Replace the engine until `patch` is undone."""
    send = PrefectHttpxSyncClient.send

    def answer(client, request, *args, **options):
        return _dropped(request) or send(client, request, *args, **options)

    events = SimpleNamespace(client_type=AssertingEventsClient, send=lambda event: event.model_dump_json())
    patch.setattr(flow_engine, "run_flow", _run_flow)
    patch.setattr(task_engine, "run_task", _run_task)
    patch.setattr(Task, "submit", _submit)
    patch.setitem(task_run.FIELDS, "run_count", _run_count.get)
    patch.setattr(PrefectHttpxSyncClient, "send", answer)
    patch.setattr(EventsWorker, "instance", lambda: events)
    patch.setattr(Settings, "copy_with_update", _copied_once)
    warnings.filterwarnings("ignore", "Artifact creation outside of a flow")
    for name in ("prefect.flow_runs", "prefect.task_runs"):  # Then `get_run_logger` needs no run.
        patch.setattr(logging.getLogger(name), "disabled", True)


def _copied_once(settings, *changes, **named):
    """New settings take a tenth of a second, and each run asks for the same three."""
    variables = sorted(item for item in os.environ.items() if item[0].startswith("PREFECT_"))
    if (key := (id(settings), repr((changes, named, variables)))) not in _copies:
        _copies[key] = settings, _copy_with_update(settings, *changes, **named)  # Kept, so its id is its own.
    return _copies[key][1]


def _dropped(request):
    match request.url.path.strip("/").split("/")[1:]:
        case ["flow_runs", "count"]:
            return httpx.Response(200, json=0, request=request)
        case ["flow_runs", "None"]:
            raise httpx.ConnectError("The run has no id.")
        case ["artifacts", *_]:
            stored = {**json.loads(request.content), "id": str(uuid.uuid4())}
            return httpx.Response(200, json=stored, request=request)
    return None


def _run_flow(flow, parameters, return_type, **_):
    if flow.should_validate_parameters:
        parameters = flow.validate_parameters(parameters)
    flow.serialize_parameters(parameters)
    state, _ = _call(flow.fn, parameters)
    return state if return_type == "state" else state.result()


def _run_task(task, parameters, return_type, **_):
    parameters = {name: _unwrapped(value) for name, value in parameters.items()}
    if task.task_run_name:
        resolve_custom_task_run_name(task, parameters)
    for count in range(1, task.retries + 2):
        token = _run_count.set(count)
        try:
            state, returned = _call(task.fn, parameters)
        finally:
            _run_count.reset(token)
        if not state.is_failed():
            break
        if task.retry_condition_fn and not task.retry_condition_fn(task, None, state):
            break
    return state if return_type == "state" or returned is state else state.result()


def _call(function, parameters):
    """The final state, and what the function returned."""
    try:
        returned = call_with_parameters(function, parameters)
    except Exception as error:  # noqa: BLE001
        return Failed(message=repr(error), data=error), None
    state = returned if isinstance(returned, State) else Completed(data=returned)
    if state.is_completed():  # Prefect takes a bare None for a result that was lost.
        state.data = ResultRecord(metadata=ResultRecordMetadata(), result=state.data)
    return state, returned


def _unwrapped(value):
    return value.unwrap() if isinstance(value, BaseAnnotation) else value


def _submit(task, *args, return_state=False, **named):
    def run():
        try:
            return Task.__call__(task, *args, **named, return_state=True)
        except BaseException as error:  # noqa: BLE001
            return Crashed(message=repr(error), data=error)

    thread = ThreadPoolExecutor(1)
    future = PrefectConcurrentFuture(uuid.uuid4(), thread.submit(contextvars.copy_context().run, run))
    thread.shutdown(wait=False)
    if return_state:
        future.wait()
        return future.state
    return future
