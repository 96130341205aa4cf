"""A real sshd on loopback, with a home folder of its own."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from support.clouds.boxes import kill_with
from support.server import free_port, wait_until

SSHD = "/usr/sbin/sshd"
USER = getpass.getuser()


def key_pair(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.read_text(), path.with_suffix(".pub").read_text()


class Sshd:
    def __init__(self, folder, host_secret, authorized, address="127.0.0.1", port=None):
        if not Path(SSHD).exists():
            pytest.skip("it needs sshd")
        self.home, self.port = folder / "home", port or free_port()
        self.home.mkdir(parents=True)
        (folder / "host").touch(0o600)
        (folder / "host").write_text(host_secret)
        (folder / "authorized").write_text(authorized)
        (folder / "config").write_text(
            f"ListenAddress {address}:{self.port}\nHostKey {folder}/host\n"
            f"AuthorizedKeysFile {folder}/authorized\n"
            "StrictModes no\nPidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"MaxStartups 100\nSetEnv HOME={self.home} BOX={self.home} "
            f'"PATH={folder}/bin:{os.environ["PATH"]}"\n'
        )
        (self.home / ".bashrc").write_text("echo Welcome\n")
        with contextlib.suppress(PermissionError):  # Only root needs it.
            Path("/run/sshd").mkdir(exist_ok=True)
        self._folder, self._address = folder, address
        self.start()

    def start(self):
        config, log = self._folder / "config", self._folder / "log"
        self._process = subprocess.Popen([SSHD, "-D", "-f", config, "-E", log], env={})

        def listens():
            assert self._process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex((self._address, self.port)) == 0

        wait_until(listens)

    def disconnect(self):
        """End sshd and its sessions. The jobs that they started run on."""
        with contextlib.suppress(psutil.Error):
            for session in psutil.Process(self._process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if session.name().startswith("sshd"):
                        session.kill()
        self._process.kill()
        self._process.wait()

    def stop(self):
        self.disconnect()
        kill_with("BOX", str(self.home))


def own_ssh(folder, config=""):
    """A PATH on which ssh reads this config, and not the user's."""
    (folder / "bin").mkdir(parents=True)
    (folder / "ssh_config").write_text(f"{config}Host *\nIdentityAgent none\nIdentitiesOnly yes\n")
    (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
    (folder / "bin/ssh").chmod(0o755)
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}"}


class Ssh:
    """The host `box`, as a user would have it in their ssh config and known_hosts."""

    snapshots = None

    def __init__(self, folder):
        folder.mkdir()
        (_, public), (host_secret, self.host_key) = key_pair(folder / "key"), key_pair(folder / "its")
        self.sshd = Sshd(folder / "sshd", host_secret, public)
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.sshd.port} {self.host_key}")
        config = f"Host box\nHostName 127.0.0.1\nPort {self.sshd.port}\nIdentityFile {folder}/key\n"
        self.env = own_ssh(folder, f"{config}UserKnownHostsFile {self.known_hosts}\n")
        host = f"hosts={USER}@127.0.0.1:{self.sshd.port}"
        self.settings = ["ssh", host, host, f"private_key=file:{folder}/key", f"host_keys={self.host_key}"]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.sshd.stop()

    def alive(self):
        return list(self.sshd.home.glob(".cache/pevo/sandboxes/*/pevo-*"))

    def lose(self, folder):
        kill_with("BOX", str(self.sshd.home))
        shutil.rmtree(folder, ignore_errors=True)


class Manual(Ssh):
    def __init__(self, folder):
        super().__init__(folder)
        shared = (
            f"ssh -oControlMaster=auto -oControlPersist=20 -oControlPath=/tmp/pevo-test-{self.sshd.port} box"
        )
        self.settings = ["manual", f"prefixes={shared}", f"prefixes={shared}"]
