"""The provider for AWS."""

import threading
import time
from functools import cached_property
from typing import Any

from pydantic import Field

from prefect_evo.backends.providers.base import calls
from prefect_evo.backends.providers.virtual_machine import VirtualMachineProvider, VirtualMachineSettings
from prefect_evo.backends.sandbox.provider import NAME_LABEL, OWNER_LABEL, CreateRequest
from prefect_evo.errors import MachineLost
from prefect_evo.hooks import secrets
from prefect_evo.progress import progress

RENEW_SECONDS = 600
_making_client = threading.Lock()
_ALIVE = {"Name": "instance-state-name", "Values": ["pending", "running", "stopping", "stopped"]}


class AwsSettings(VirtualMachineSettings):
    credentials: str | None = Field(
        None,
        description="The name of a prefect-aws credentials block. If empty, AWS's usual sources are used.",
    )
    region: str | None = Field(None, description="If empty, that of the credentials.")
    image: str = Field(description="The id of a Linux AMI with cloud-init, such as Ubuntu's.")
    instance_type: str = Field("c7i.large", description="It sets the CPU, the memory and any GPU.")
    disk_gb: int = Field(30, ge=8, description="The size of the root volume.")
    subnet: str | None = Field(None, description="If empty, one of the default VPC.")
    security_groups: list[str] = Field(
        [], description="Their ids. One must admit SSH from the flow's machine."
    )


@calls("AWS", "aws")
class Aws(VirtualMachineProvider[AwsSettings]):
    """EC2 instances, reached with SSH. It needs the extra `aws`."""

    _client: Any = None
    _renew_at = 0.0

    def launch(self, request: CreateRequest, cloud_config: str, public_key: str) -> str:
        if not self.settings.security_groups:
            progress.warning("No security group is set, and a VPC's default one admits no SSH from outside.")
        root = self._ec2.describe_images(ImageIds=[self.settings.image])["Images"][0]["RootDeviceName"]
        disk = {"VolumeSize": self.settings.disk_gb, "DeleteOnTermination": True}
        interface: dict[str, object] = {"DeviceIndex": 0, "DeleteOnTermination": True}
        interface["AssociatePublicIpAddress"] = not self.settings.private_address
        if self.settings.subnet:
            interface["SubnetId"] = self.settings.subnet
        if self.settings.security_groups:
            interface["Groups"] = self.settings.security_groups
        labels = {**request.labels, "Name": request.name}
        tags = [{"Key": key, "Value": value} for key, value in labels.items()]
        (instance,) = self._ec2.run_instances(
            ImageId=self.settings.image,
            InstanceType=self.settings.instance_type,
            MinCount=1,
            MaxCount=1,
            ClientToken=request.name,
            UserData=cloud_config,
            InstanceInitiatedShutdownBehavior="terminate",
            BlockDeviceMappings=[{"DeviceName": root, "Ebs": disk}],
            NetworkInterfaces=[interface],
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
        )["Instances"]
        waiter = self._ec2.get_waiter("instance_running")
        waiter.wait(InstanceIds=[instance["InstanceId"]], WaiterConfig={"Delay": 3, "MaxAttempts": 200})
        return str(instance["InstanceId"])

    def address(self, machine: str) -> str:
        for instance in self._instances("instance-id", machine):
            return str(instance["PrivateIpAddress" if self.settings.private_address else "PublicIpAddress"])
        raise MachineLost(f"The instance {machine} is gone.")

    def terminate(self, machine: str) -> None:
        if self._instances("instance-id", machine):
            self._ec2.terminate_instances(InstanceIds=[machine])

    def machines(self, owner: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for one in self._instances(f"tag:{OWNER_LABEL}", owner):
            found |= {tag["Value"]: one["InstanceId"] for tag in one["Tags"] if tag["Key"] == NAME_LABEL}
        return found

    def _instances(self, key: str, value: str) -> list[dict[str, Any]]:
        filters = [_ALIVE, {"Name": key, "Values": [value]}]
        pages = self._ec2.get_paginator("describe_instances").paginate(Filters=filters)
        return list(pages.search("Reservations[].Instances[]"))

    @property
    def _ec2(self) -> Any:
        """A new client every ten minutes, since the role that a cached one has assumed expires."""
        with _making_client:
            if time.time() > self._renew_at:
                credentials = self._credentials
                options = credentials.aws_client_parameters.get_params_override()
                options |= {"region_name": credentials.region_name} if credentials.region_name else {}
                self._client = credentials.get_boto3_session().client("ec2", **options)
                self._renew_at = time.time() + RENEW_SECONDS
            return self._client

    @cached_property
    def _credentials(self) -> Any:
        from prefect_aws import AwsCredentials

        name = self.settings.credentials
        credentials: Any = AwsCredentials.load(name) if name else AwsCredentials()
        if credentials.aws_secret_access_key:
            secrets.register(credentials.aws_secret_access_key.get_secret_value())
        credentials.region_name = self.settings.region or credentials.region_name
        return credentials
