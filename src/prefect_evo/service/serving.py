"""The runner of `pevo up`: it registers the blocks and the deployments of `prefect.yaml`, and serves them."""

import asyncio
import os
import sys
from datetime import timedelta
from importlib.resources import files
from typing import Any

import yaml
from prefect import get_client
from prefect.automations import Automation
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import EventTrigger, Posture
from prefect.events.schemas.deployment_triggers import DeploymentEventTrigger
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from tzlocal import get_localzone_name

from prefect_evo.hooks import locations
from prefect_evo.hooks.sender import is_local
from prefect_evo.service.block_types import register_blocks
from prefect_evo.service.server import HEARTBEAT_SECONDS, TAG, state_path

MOST_RUNS = 16
DEAD_RUNS = "pevo: mark dead runs as Crashed"


def deployments() -> list[RunnerDeployment]:
    """A deployment that exists keeps its schedules, and a trigger that the user switched off stays off."""
    declared = yaml.safe_load((files("prefect_evo") / "prefect.yaml").read_bytes())["deployments"]
    return [_deployment(entry) for entry in declared]


def set_nightly(cron: str) -> None:
    """Set the nightly schedule. `cron` may be `on`, which keeps the hour, or `off`."""
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name("nightly/nightly")
        ours = next((one for one in deployment.schedules if one.slug == "nightly"), None)
        if cron == "off":
            for schedule in deployment.schedules:
                client.update_deployment_schedule(deployment.id, schedule.id, active=False)
            return
        kept = getattr(ours and ours.schedule, "cron", "0 2 * * *")
        when = CronSchedule(cron=kept if cron == "on" else cron, timezone=_time_zone())
        if ours:
            client.update_deployment_schedule(deployment.id, ours.id, active=True, schedule=when)
        else:
            wanted = DeploymentScheduleCreate(schedule=when, active=True, slug="nightly")
            client.create_deployment_schedules(deployment.id, [wanted])


def serve(repo: str, nightly: str = "") -> None:
    """Serve the deployments. `repo` fills the forms that must have one and have none yet."""
    register_blocks()
    _watch_for_dead_runs()
    poll = 0.5 if is_local(os.environ["PREFECT_API_URL"]) else 10  # Prefect Cloud counts each request.
    runner = Runner("pevo", query_seconds=poll, prefetch_seconds=0, limit=MOST_RUNS, pause_on_shutdown=False)
    for deployment in deployments():
        if repo and deployment.name not in ("nightly", "host-event"):
            deployment.parameters = {"repo": repo, **deployment.parameters}
        runner.add_deployment(deployment)
    if nightly:
        set_nightly(nightly)
    locations.write(str(state_path("runner.ready")), str(os.getpid()))
    asyncio.run(runner.start())


def _deployment(entry: dict[str, Any]) -> RunnerDeployment:
    deployment = RunnerDeployment.from_entrypoint(
        entry["entrypoint"],
        entry["name"],
        description=entry["description"],
        tags=entry["tags"],
        triggers=[*map(_trigger, entry.get("triggers", ()))],
    )
    deployment.schedules = [
        DeploymentScheduleCreate(
            schedule=CronSchedule(cron=one["cron"], timezone=_time_zone()),
            active=one["active"],
            slug=one["slug"],
        )
        for one in entry.get("schedules", ())
    ]
    with get_client(sync_client=True) as client:
        try:
            stored = client.read_deployment_by_name(deployment.full_name)
        except ObjectNotFound:
            return deployment
    deployment.parameters, deployment.paused = stored.parameters, stored.paused
    deployment.schedules = [
        DeploymentScheduleCreate(**one.model_dump(include={"schedule", "active", "slug", "parameters"}))
        for one in stored.schedules
    ]
    for one in deployment.schedules:  # An earlier release left it without a time zone, which means UTC.
        if isinstance(one.schedule, CronSchedule) and not (one.active or one.schedule.timezone):
            one.schedule.timezone = _time_zone()
    return deployment


def _trigger(entry: dict[str, Any]) -> DeploymentEventTrigger:
    with get_client(sync_client=True) as client:
        enabled = all(stored.enabled for stored in client.read_automations_by_name(entry["name"]))
    return DeploymentEventTrigger(**entry, enabled=enabled)


def _time_zone() -> str:
    return get_localzone_name() or "UTC"


def _watch_for_dead_runs() -> None:
    """Add the automation that marks a run as crashed if it dies together with whatever started it."""
    trigger = EventTrigger(
        after={"prefect.flow-run.heartbeat"},
        expect={"prefect.flow-run.*"},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.id": f"prefect.tag.{TAG}"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        threshold=1,
        within=timedelta(seconds=3 * HEARTBEAT_SECONDS),
    )
    crash = ChangeFlowRunState(state=StateType.CRASHED, message="Its process stopped sending heartbeats.")
    with get_client(sync_client=True) as client:
        if not client.read_automations_by_name(DEAD_RUNS):
            Automation(name=DEAD_RUNS, trigger=trigger, actions=[crash]).create()


if __name__ == "__main__":
    serve(*sys.argv[1:])
