"""The provider for Azure."""

import base64
import contextlib
import time
from functools import cached_property
from typing import Any

from pydantic import Field, SecretStr

from prefect_evo.backends.providers.base import calls, revealed
from prefect_evo.backends.providers.virtual_machine import VirtualMachineProvider, VirtualMachineSettings
from prefect_evo.backends.sandbox.provider import NAME_LABEL, OWNER_LABEL, CreateRequest
from prefect_evo.errors import PevoError

_NETWORK_API, _SCHEDULES_API, _RESOURCES_API = "2024-05-01", "2018-09-15", "2021-04-01"
_URN = "publisher", "offer", "sku", "version"
_PARTS = {
    "microsoft.network/networkinterfaces": _NETWORK_API,
    "microsoft.network/publicipaddresses": _NETWORK_API,
    "microsoft.compute/disks": "2023-04-02",
    "microsoft.devtestlab/schedules": _SCHEDULES_API,
}
"""What is made with a machine, in the order in which it can be deleted, with the version of its API."""


class AzureSettings(VirtualMachineSettings):
    subscription: str = Field(description="Its id.")
    resource_group: str = Field(description="One that exists.")
    location: str = Field(description="That of the subnet, such as westeurope.")
    subnet: str = Field(
        description="Its resource id. Its security group must admit SSH from the flow's machine."
    )
    size: str = Field("Standard_D2s_v5", description="It sets the CPU, the memory and any GPU.")
    image: str = Field(
        "Canonical:ubuntu-24_04-lts:server:latest",
        description="A URN or a resource id, of Linux with cloud-init.",
    )
    disk_gb: int = Field(30, ge=30, description="The size of the system's disk.")
    tenant_id: str | None = Field(None, description="Of a service principal.")
    client_id: str | None = Field(None, description="Of that service principal.")
    client_secret: SecretStr | None = Field(None, description="If empty, Azure's usual sources are used.")
    authority: str | None = Field(None, description="Where to sign in, if not at the public cloud.")
    endpoint: str = Field("https://management.azure.com", description="The resource manager.")


@calls("Azure", "azure")
class Azure(VirtualMachineProvider[AzureSettings]):
    """Azure virtual machines, reached with SSH. It needs the extra `azure`."""

    def launch(self, request: CreateRequest, cloud_config: str, public_key: str) -> str:
        from azure.mgmt.compute.models import VirtualMachine

        place = {"location": self.settings.location, "tags": request.labels}
        machine = VirtualMachine({**place, "properties": self._spec(request, cloud_config, public_key)})
        try:
            machines = self._compute.virtual_machines
            started = machines.begin_create_or_update(self.settings.resource_group, request.name, machine)
            self._schedule_end(request.name)
            started.result()
        except Exception:
            with contextlib.suppress(PevoError):  # Its address may exist, although it does not.
                self.terminate(request.name)
            raise
        return request.name

    def _schedule_end(self, name: str) -> None:
        """A machine that shuts itself down is still billed. This schedule deallocates it."""
        group, end = f"{self._group}/providers", time.gmtime(time.time() + self.settings.lifetime + 60)
        schedule = {
            "status": "Enabled",
            "taskType": "ComputeVmShutdownTask",
            "dailyRecurrence": {"time": time.strftime("%H%M", end)},
            "timeZoneId": "UTC",
            "targetResourceId": f"{group}/Microsoft.Compute/virtualMachines/{name}",
        }
        path = f"{group}/Microsoft.DevTestLab/schedules/shutdown-computevm-{name}"
        body = {"location": self.settings.location, "properties": schedule}
        self._request("PUT", path, _SCHEDULES_API, body)

    def address(self, machine: str) -> str:
        found = self._compute.virtual_machines.get(self.settings.resource_group, machine)
        interface = self._request("GET", found.network_profile.network_interfaces[0].id, _NETWORK_API)
        addresses = interface["properties"]["ipConfigurations"][0]["properties"]
        if self.settings.private_address:
            return str(addresses["privateIPAddress"])
        public = self._request("GET", addresses["publicIPAddress"]["id"], _NETWORK_API)
        return str(public["properties"]["ipAddress"])

    def terminate(self, machine: str) -> None:
        """Delete a machine, and then whatever Azure has left of it."""
        from azure.core.exceptions import ResourceNotFoundError

        with contextlib.suppress(ResourceNotFoundError):
            self._compute.virtual_machines.begin_delete(self.settings.resource_group, machine).result()
        query = {"$filter": f"substringof('{machine}', name)"}
        left = self._request("GET", f"{self._group}/resources", _RESOURCES_API, **query)["value"]
        for kind, version in _PARTS.items():
            for part in (one for one in left if one["type"].lower() == kind and machine in one["name"]):
                self._request("DELETE", part["id"], version)

    def machines(self, owner: str) -> dict[str, str]:
        found = self._compute.virtual_machines.list(self.settings.resource_group)
        ours = (one for one in found if (one.tags or {}).get(OWNER_LABEL) == owner)
        return {one.tags.get(NAME_LABEL, ""): one.name for one in ours}

    def _spec(self, request: CreateRequest, cloud_config: str, public_key: str) -> dict[str, Any]:
        """A machine's description, in the service's own spelling: the SDK sends a dict as it is."""
        image = {"id": self.settings.image}
        if not self.settings.image.startswith("/"):
            image = dict(zip(_URN, self.settings.image.split(":"), strict=False))
        disk = {"createOption": "FromImage", "deleteOption": "Delete", "diskSizeGB": self.settings.disk_gb}
        key = {"path": f"/home/{self.settings.user}/.ssh/authorized_keys", "keyData": public_key}
        address: dict[str, Any] = {"subnet": {"id": self.settings.subnet}}
        if not self.settings.private_address:
            address["publicIPAddressConfiguration"] = {
                "name": request.name,
                "sku": {"name": "Standard"},
                "properties": {"deleteOption": "Delete", "publicIPAllocationMethod": "Static"},
            }
        configuration = {"name": request.name, "properties": address}
        interface = {"deleteOption": "Delete", "ipConfigurations": [configuration]}
        return {
            "hardwareProfile": {"vmSize": self.settings.size},
            "storageProfile": {"imageReference": image, "osDisk": disk},
            "osProfile": {
                "computerName": request.name,
                "adminUsername": self.settings.user,
                "customData": base64.b64encode(cloud_config.encode()).decode(),
                "linuxConfiguration": {"disablePasswordAuthentication": True, "ssh": {"publicKeys": [key]}},
            },
            "networkProfile": {
                "networkApiVersion": "2022-11-01",
                "networkInterfaceConfigurations": [{"name": request.name, "properties": interface}],
            },
        }

    def _request(self, method: str, path: str, version: str, body: object = None, **query: str) -> Any:
        """Send a raw request, for the few resources that the compute client has no calls for."""
        from azure.core.rest import HttpRequest

        request = HttpRequest(method, path, params={"api-version": version, **query}, json=body)
        response = self._compute.send_request(request)
        response.raise_for_status()
        return response.json() if response.content else None

    @property
    def _group(self) -> str:
        return f"/subscriptions/{self.settings.subscription}/resourceGroups/{self.settings.resource_group}"

    @cached_property
    def _compute(self) -> Any:
        from azure.identity import ClientSecretCredential, DefaultAzureCredential
        from azure.mgmt.compute import ComputeManagementClient

        settings, where = self.settings, {}
        if settings.authority:
            where = {"authority": settings.authority, "disable_instance_discovery": True}
        if secret := revealed(settings.client_secret):
            principal = settings.tenant_id or "", settings.client_id or ""
            login = ClientSecretCredential(*principal, secret, **where)
        else:
            login = DefaultAzureCredential(**where)
        scopes = [f"{settings.endpoint}/.default"]
        return ComputeManagementClient(
            login, settings.subscription, base_url=settings.endpoint, credential_scopes=scopes
        )
