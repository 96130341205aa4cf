"""The provider for Azure."""

import base64
import contextlib
import time
from functools import cached_property
from typing import Any

from pydantic import Field, SecretStr

from prefect_evo.core.providers.base import explained, revealed
from prefect_evo.core.providers.virtual_machine import Boot, VirtualMachineProvider, VirtualMachineSettings
from prefect_evo.core.sandbox.provider import NAME_LABEL, OWNER_LABEL, CreateRequest

_explained = explained("Azure", "azure")
_NETWORK_API, _SCHEDULES_API = "2024-05-01", "2018-09-15"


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


class Azure(VirtualMachineProvider[AzureSettings]):
    """Azure virtual machines, reached with SSH. It needs the extra `azure`."""

    @_explained
    def launch(self, request: CreateRequest, boot: Boot) -> str:
        from azure.mgmt.compute.models import VirtualMachine

        machine = VirtualMachine(
            {
                "location": self.settings.location,
                "tags": request.labels,
                "properties": self._spec(request, boot),
            }
        )
        started = self._compute.virtual_machines.begin_create_or_update(
            self.settings.resource_group, request.name, machine
        )
        # A machine that shuts itself down is still billed. This schedule deallocates it.
        group = f"/subscriptions/{self.settings.subscription}"
        group += f"/resourceGroups/{self.settings.resource_group}/providers"
        schedule = {
            "status": "Enabled",
            "taskType": "ComputeVmShutdownTask",
            "dailyRecurrence": {
                "time": time.strftime("%H%M", time.gmtime(time.time() + self.settings.lifetime + 60))
            },
            "timeZoneId": "UTC",
            "targetResourceId": f"{group}/Microsoft.Compute/virtualMachines/{request.name}",
        }
        path = f"{group}/Microsoft.DevTestLab/schedules/shutdown-computevm-{request.name}"
        self._request(
            "PUT", path, _SCHEDULES_API, {"location": self.settings.location, "properties": schedule}
        )
        started.result()
        return request.name

    @_explained
    def address(self, machine: str) -> str:
        found = self._compute.virtual_machines.get(self.settings.resource_group, machine)
        interface = self._request("GET", found.network_profile.network_interfaces[0].id, _NETWORK_API)
        addresses = interface["ipConfigurations"][0]["properties"]
        if self.settings.private_address:
            return str(addresses["privateIPAddress"])
        return str(self._request("GET", addresses["publicIPAddress"]["id"], _NETWORK_API)["ipAddress"])

    @_explained
    def terminate(self, machine: str) -> None:
        """Delete a machine, with its disk, interface and address."""
        from azure.core.exceptions import ResourceNotFoundError

        with contextlib.suppress(ResourceNotFoundError):
            self._compute.virtual_machines.begin_delete(
                self.settings.resource_group, machine, force_deletion=True
            ).result()

    @_explained
    def machines(self, owner: str) -> dict[str, str]:
        found = self._compute.virtual_machines.list(self.settings.resource_group)
        return {
            one.tags.get(NAME_LABEL, ""): one.name
            for one in found
            if (one.tags or {}).get(OWNER_LABEL) == owner
        }

    def _spec(self, request: CreateRequest, boot: Boot) -> dict[str, Any]:
        """A machine's description, in the service's own spelling: the SDK sends a dict as it is."""
        urn = dict(
            zip(("publisher", "offer", "sku", "version"), self.settings.image.split(":"), strict=False)
        )
        key = {"path": f"/home/{self.settings.user}/.ssh/authorized_keys", "keyData": boot.public_key}
        address: dict[str, Any] = {"subnet": {"id": self.settings.subnet}}
        if not self.settings.private_address:
            address["publicIPAddressConfiguration"] = {
                "name": request.name,
                "sku": {"name": "Standard"},
                "properties": {"deleteOption": "Delete", "publicIPAllocationMethod": "Static"},
            }
        interface = {
            "deleteOption": "Delete",
            "ipConfigurations": [{"name": request.name, "properties": address}],
        }
        return {
            "hardwareProfile": {"vmSize": self.settings.size},
            "storageProfile": {
                "imageReference": {"id": self.settings.image} if self.settings.image.startswith("/") else urn,
                "osDisk": {
                    "createOption": "FromImage",
                    "deleteOption": "Delete",
                    "diskSizeGB": self.settings.disk_gb,
                },
            },
            "osProfile": {
                "computerName": request.name,
                "adminUsername": self.settings.user,
                "customData": base64.b64encode(boot.cloud_config.encode()).decode(),
                "linuxConfiguration": {"disablePasswordAuthentication": True, "ssh": {"publicKeys": [key]}},
            },
            "networkProfile": {
                "networkApiVersion": "2022-11-01",
                "networkInterfaceConfigurations": [{"name": request.name, "properties": interface}],
            },
        }

    def _request(self, method: str, path: str, version: str, body: object = None) -> Any:
        """Send a raw request, for the few resources that the compute client has no calls for."""
        from azure.core.rest import HttpRequest

        response = self._compute.send_request(
            HttpRequest(method, path, params={"api-version": version}, json=body)
        )
        response.raise_for_status()
        return response.json()["properties"]

    @cached_property
    def _compute(self) -> Any:
        from azure.identity import ClientSecretCredential, DefaultAzureCredential
        from azure.mgmt.compute import ComputeManagementClient

        where: dict[str, Any] = (
            {"authority": self.settings.authority, "disable_instance_discovery": True}
            if self.settings.authority
            else {}
        )
        credential = (
            ClientSecretCredential(
                self.settings.tenant_id or "", self.settings.client_id or "", secret, **where
            )
            if (secret := revealed(self.settings.client_secret))
            else DefaultAzureCredential(**where)
        )
        scopes = [f"{self.settings.endpoint}/.default"]
        return ComputeManagementClient(
            credential, self.settings.subscription, base_url=self.settings.endpoint, credential_scopes=scopes
        )
