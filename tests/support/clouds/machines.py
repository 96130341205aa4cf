"""AWS on moto, and Azure on a stand-in. A machine boots as an sshd with the keys of its cloud-config."""

import base64
import os
import shlex
import ssl
import subprocess
import threading
from urllib.parse import parse_qsl

import yaml

from support.clouds import KEY
from support.clouds.boxes import Service
from support.clouds.sshd import USER, Sshd, own_ssh
from support.server import free_port


class _Booting:
    snapshots = None
    quota = 1000
    has_systemd = True

    def __init__(self, folder):
        self.folder, self.port, self.running, self.made = folder, free_port(), {}, []
        self.env = own_ssh(folder)
        self.login = [f"user={USER}", f"port={self.port}"]

    def boot(self, name, address, cloud_config):
        assert cloud_config.startswith(b"#cloud-config\n") and address.startswith("127.")
        config = yaml.safe_load(cloud_config)
        self._run_early(self.folder / name, config["bootcmd"])
        keys = config["ssh_keys"]["ed25519_private"], config["ssh_authorized_keys"][0]
        self.running[name] = Sshd(self.folder / name, *keys, address, self.port)
        self.made.append(name)

    def _run_early(self, folder, commands):
        """As in cloud-init's first stage: systemd takes units, and `shutdown` finds no bus."""
        (units := folder / "units").mkdir(parents=True)
        (folder / "bin").mkdir()
        scripts = {
            "shutdown": "exit 1",
            "cloud-init": "true",
            "systemctl": f"""case $1 in
                start) grep -qx OnBootSec=7200 "{units}/$3" &&
                    grep -q poweroff "{units}/${{3%.timer}}.service" &&
                    touch "{units}/armed";;
                is-active) [ -e "{units}/armed" ] && echo active || echo inactive;;
            esac""",
        }
        for name, script in scripts.items():
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / "bin" / name).chmod(0o755)
        for command in commands if self.has_systemd else ():
            script = command.replace("/run/systemd/system", shlex.quote(str(units)))
            subprocess.run(["sh", "-ec", script], env={"PATH": f"{folder}/bin:{os.defpath}"}, check=True)

    def alive(self):
        return list(self.running)

    def lose(self, name):
        if sshd := self.running.pop(name, None):
            sshd.stop()


class Aws(Service, _Booting):
    """moto checks no key and keeps no quota, so this does that in front of it."""

    def __init__(self, folder):
        import boto3
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.test import Client

        Service.__init__(self)
        _Booting.__init__(self, folder)
        self._moto, self._turn = Client(DomainDispatcherApplication(create_backend_app)), threading.RLock()
        self.env |= {"AWS_ENDPOINT_URL": self.url, "AWS_EC2_METADATA_DISABLED": "true"}
        self.env |= dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(folder / "none"))
        self._ec2 = boto3.Session("GOOD", KEY, region_name="us-east-1").client("ec2", endpoint_url=self.url)

    def __enter__(self):
        from prefect_aws import AwsClientParameters, AwsCredentials

        super().__enter__()
        network = self._ec2.create_vpc(CidrBlock="127.0.0.0/16")["Vpc"]["VpcId"]
        subnet = self._ec2.create_subnet(VpcId=network, CidrBlock="127.0.1.0/24")["Subnet"]["SubnetId"]
        image = self._ec2.describe_images()["Images"][0]["ImageId"]
        for name, key in (("good", KEY), ("bad", f"{KEY}1")):
            where = AwsClientParameters(endpoint_url=self.url)
            keys = {
                "aws_access_key_id": name.upper(),
                "aws_secret_access_key": key,
                "region_name": "us-east-1",
            }
            AwsCredentials(**keys, aws_client_parameters=where).save(name, overwrite=True)
        self.settings = [
            "aws",
            "credentials=good",
            f"image={image}",
            f"subnet={subnet}",
            "private_address=true",
        ]
        self.settings += self.login
        return self

    def route(self, request, words):
        asked = dict(parse_qsl(request.body.decode()))
        if "Credential=GOOD/" not in request.headers["Authorization"]:
            return _aws_error(401, "AuthFailure")
        if asked["Action"] == "RunInstances" and len(self.running) >= self.quota:
            return _aws_error(400, "VcpuLimitExceeded")
        with self._turn:
            answer = self._moto.post("/", data=request.body, headers=dict(request.headers))
        if asked["Action"] == "RunInstances":
            assert asked["InstanceInitiatedShutdownBehavior"] == "terminate" and answer.status_code == 200
            name, address = (
                answer.text.split(f"<{tag}>")[1].split("<")[0] for tag in ("instanceId", "privateIpAddress")
            )
            self.boot(name, address, base64.b64decode(asked["UserData"]))
        if asked["Action"] == "TerminateInstances":
            self.lose(asked["InstanceId.1"])
        return answer.status_code, answer.data, "text/xml"


def _aws_error(status, code):
    error = f"<Response><Errors><Error><Code>{code}</Code><Message>No.</Message></Error></Errors></Response>"
    return status, error.encode(), "text/xml"


class Azure(Service, _Booting):
    def __init__(self, folder):
        Service.__init__(self)
        _Booting.__init__(self, folder)
        certificate, key = folder / "certificate", folder / "key"
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
        command = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-keyout",
            key,
            "-out",
            certificate,
        ]
        subprocess.run([*command, *subject], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket, self.url = context.wrap_socket(self.socket, True), self.url.replace("http", "https")
        self.env |= {"REQUESTS_CA_BUNDLE": str(certificate)}
        self.settings = [
            *(
                "azure",
                "subscription=s",
                "resource_group=g",
                "location=here",
                "subnet=/a/subnet",
                "tenant_id=t",
            ),
            *(
                "client_id=c",
                "client_secret=env:THE_PROVIDERS",
                f"authority={self.url}",
                f"endpoint={self.url}",
            ),
            *self.login,
        ]
        self.parts = {}
        """What outlasts its machine, as a schedule always does and an address may: its type and its name."""
        self._machines, self._scheduled, self._turn = {}, set(), threading.Lock()

    def route(self, request, words):
        match words:
            case ["GET", "t", "v2.0", ".well-known", "openid-configuration"]:
                ends = {f"{end}_endpoint": f"{self.url}/t/{end}" for end in ("token", "authorization")}
                return 200, {**ends, "issuer": f"{self.url}/t/v2.0"}
            case ["POST", "t", "token"]:
                if (secret := dict(parse_qsl(request.body.decode()))["client_secret"]) != KEY:
                    return 401, {"error": "invalid_client", "error_description": f"Invalid secret {secret}"}
                return 200, {"access_token": "granted", "expires_in": 3600, "token_type": "Bearer"}
        assert request.headers["Authorization"] == "Bearer granted" and request.query["api-version"]
        assert words[1:5] == ["subscriptions", "s", "resourceGroups", "g"]
        if words[5:] == ["resources"]:
            return 200, {
                "value": [{"type": kind, "name": name, "id": at} for at, (kind, name) in self.parts.items()]
            }
        if words[0] == "DELETE" and (at := "/" + "/".join(words[1:])) in self.parts:
            kind, name = self.parts.pop(at)
            assert "publicIP" not in kind or _resource("networkInterfaces", name) not in self.parts, "in use"
            return 204, b""
        match [words[0], *words[7:]]:
            case ["PUT", "virtualMachines", name]:
                with self._turn:
                    return self._create(name, request.json())
            case ["GET", "virtualMachines"]:
                return 200, {"value": [self._machines[name] for name in self.alive()]}
            case ["PUT", "schedules", name]:
                self._scheduled.add(
                    target := request.json()["properties"]["targetResourceId"].rpartition("/")[2]
                )
                assert name == f"shutdown-computevm-{target}" and target in self.running
                self.parts["/" + "/".join(words[1:])] = "microsoft.devtestlab/schedules", name
                return 201, request.json()
            case [_, _, name] if name not in self.running:
                return 404, {"error": {"code": "ResourceNotFound", "message": "It was not found."}}
            case ["GET", "virtualMachines", name]:
                return 200, self._machines[name]
            case ["DELETE", "virtualMachines", name]:
                self.lose(name)
                return 204, b""
            case ["GET", "networkInterfaces", name]:
                assert name in self._scheduled
                public = {"publicIPAddress": {"id": _resource("publicIPAddresses", name)}}
                return 200, {"properties": {"ipConfigurations": [{"properties": public}]}}
            case ["GET", "publicIPAddresses", name]:
                return 200, {"properties": {"ipAddress": f"127.0.2.{self.made.index(name) + 1}"}}

    def __exit__(self, *error):
        left = [name for _, name in self.parts.values() if not any(one in name for one in self.running)]
        super().__exit__(*error)
        assert not left

    def _create(self, name, body):
        from azure.mgmt.compute.models import VirtualMachine

        for kind in ("publicIPAddresses", "networkInterfaces"):
            self.parts[_resource(kind, name)] = f"Microsoft.Network/{kind}", name
        if len(self.running) >= self.quota:
            return 409, {
                "error": {"code": "OperationNotAllowed", "message": "It exceeds the approved quota."}
            }
        # The SDK's own models know the service's spelling.
        machine = VirtualMachine(body).properties
        (interface,) = machine.network_profile.network_interface_configurations
        public = interface.properties.ip_configurations[0].properties.public_ip_address_configuration
        owned = machine.storage_profile.os_disk, interface.properties, public.properties
        assert all(part.delete_option == "Delete" for part in owned) and machine.hardware_profile.vm_size
        assert (
            machine.storage_profile.image_reference.sku
            and machine.os_profile.linux_configuration.ssh.public_keys
        )
        interfaces = {"networkInterfaces": [{"id": _resource("networkInterfaces", name)}]}
        properties = {"provisioningState": "Succeeded", "networkProfile": interfaces}
        self._machines[name] = {**body, "name": name, "properties": properties}
        self.boot(name, f"127.0.2.{len(self.made) + 1}", base64.b64decode(machine.os_profile.custom_data))
        return 200, self._machines[name]


def _resource(kind, name):
    return f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/{kind}/{name}"
