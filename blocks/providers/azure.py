import base64
import contextlib
import time
from functools import cached_property
from typing import Any

from pydantic import Field, SecretStr

from prefect_evo.blocks.providers.base import explained, revealed
from prefect_evo.blocks.providers.virtual_machine import Boot, VirtualMachineProvider
from prefect_evo.core.sandbox.provider import NAME_LABEL, OWNER_LABEL, Order

_explained = explained("Azure", "azure")
_NETWORK_API, _SCHEDULES_API = "2024-05-01", "2018-09-15"


class AzureProvider(VirtualMachineProvider):
    """Azure virtual machines, reached with SSH. It needs the extra `azure`."""

    _block_type_name = "Pevo Azure Provider"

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

    @_explained
    def launch(self, order: Order, boot: Boot) -> str:
        from azure.mgmt.compute.models import VirtualMachine

        machine = VirtualMachine(
            {"location": self.location, "tags": order.labels, "properties": self._spec(order, boot)}
        )
        started = self._compute.virtual_machines.begin_create_or_update(
            self.resource_group, order.name, machine
        )
        # A machine that shuts itself down is still billed. This schedule deallocates it.
        group = f"/subscriptions/{self.subscription}/resourceGroups/{self.resource_group}/providers"
        schedule = {
            "status": "Enabled",
            "taskType": "ComputeVmShutdownTask",
            "dailyRecurrence": {"time": time.strftime("%H%M", time.gmtime(time.time() + self.lifetime + 60))},
            "timeZoneId": "UTC",
            "targetResourceId": f"{group}/Microsoft.Compute/virtualMachines/{order.name}",
        }
        path = f"{group}/Microsoft.DevTestLab/schedules/shutdown-computevm-{order.name}"
        self._request("PUT", path, _SCHEDULES_API, {"location": self.location, "properties": schedule})
        started.result()
        return order.name

    @_explained
    def address(self, machine: str) -> str:
        found = self._compute.virtual_machines.get(self.resource_group, machine)
        interface = self._request("GET", found.network_profile.network_interfaces[0].id, _NETWORK_API)
        addresses = interface["ipConfigurations"][0]["properties"]
        if self.private_address:
            return str(addresses["privateIPAddress"])
        return str(self._request("GET", addresses["publicIPAddress"]["id"], _NETWORK_API)["ipAddress"])

    @_explained
    def terminate(self, machine: str) -> None:
        """Its disk, interface and address go with it."""
        from azure.core.exceptions import ResourceNotFoundError

        with contextlib.suppress(ResourceNotFoundError):
            self._compute.virtual_machines.begin_delete(
                self.resource_group, machine, force_deletion=True
            ).result()

    @_explained
    def machines(self, owner: str) -> dict[str, str]:
        found = self._compute.virtual_machines.list(self.resource_group)
        return {
            one.tags.get(NAME_LABEL, ""): one.name
            for one in found
            if (one.tags or {}).get(OWNER_LABEL) == owner
        }

    def _spec(self, order: Order, boot: Boot) -> dict[str, Any]:
        """In the service's own spelling: the SDK sends a dict as it is."""
        urn = dict(zip(("publisher", "offer", "sku", "version"), self.image.split(":"), strict=False))
        key = {"path": f"/home/{self.user}/.ssh/authorized_keys", "keyData": boot.public_key}
        address: dict[str, Any] = {"subnet": {"id": self.subnet}}
        if not self.private_address:
            address["publicIPAddressConfiguration"] = {
                "name": order.name,
                "sku": {"name": "Standard"},
                "properties": {"deleteOption": "Delete", "publicIPAllocationMethod": "Static"},
            }
        interface = {
            "deleteOption": "Delete",
            "ipConfigurations": [{"name": order.name, "properties": address}],
        }
        return {
            "hardwareProfile": {"vmSize": self.size},
            "storageProfile": {
                "imageReference": {"id": self.image} if self.image.startswith("/") else urn,
                "osDisk": {"createOption": "FromImage", "deleteOption": "Delete", "diskSizeGB": self.disk_gb},
            },
            "osProfile": {
                "computerName": order.name,
                "adminUsername": self.user,
                "customData": base64.b64encode(boot.cloud_config.encode()).decode(),
                "linuxConfiguration": {"disablePasswordAuthentication": True, "ssh": {"publicKeys": [key]}},
            },
            "networkProfile": {
                "networkApiVersion": "2022-11-01",
                "networkInterfaceConfigurations": [{"name": order.name, "properties": interface}],
            },
        }

    def _request(self, method: str, path: str, version: str, body: object = None) -> Any:
        """For the few resources that the compute client has no calls for."""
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
            {"authority": self.authority, "disable_instance_discovery": True} if self.authority else {}
        )
        credential = (
            ClientSecretCredential(self.tenant_id or "", self.client_id or "", secret, **where)
            if (secret := revealed(self.client_secret))
            else DefaultAzureCredential(**where)
        )
        scopes = [f"{self.endpoint}/.default"]
        return ComputeManagementClient(
            credential, self.subscription, base_url=self.endpoint, credential_scopes=scopes
        )
