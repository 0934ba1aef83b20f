"""A real OpenSSH server on loopback, with keys and a configuration that live as long as it does."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.waiting import eventually

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Sshd:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()

    def prefix(self, port=None, key="user"):
        """Reads none of the user's own configuration, keys or known hosts."""
        options = {
            "BatchMode": "yes",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "HostKeyAlias": "throw-away",
            "UserKnownHostsFile": self.folder / "known_hosts",
            "GlobalKnownHostsFile": os.devnull,
            "KexAlgorithms": "curve25519-sha256",
        }
        return [
            *(shutil.which("ssh"), "-F", os.devnull, "-i", str(self.folder / key)),
            *(f"-o{name}={value}" for name, value in options.items()),
            *("-p", str(port or self.port), f"{getpass.getuser()}@127.0.0.1"),
        ]


@contextmanager
def running_sshd(folder):
    server = Sshd(folder)
    for key in ("host", "user", "stranger"):
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
        subprocess.run(keygen, check=True)
    (folder / "known_hosts").write_text(f"throw-away {(folder / 'host.pub').read_text()}")
    (folder / "banner").write_text("Authorised use only.\n")
    # The login shell reads this in place of the user's own files, and greets on stdout.
    (folder / ".bashrc").write_text("echo Welcome back\n")
    (folder / "config").write_text(
        f"""
        ListenAddress 127.0.0.1:{server.port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        Banner {folder}/banner
        SetEnv HOME={folder}
        PidFile none
        StrictModes no
        UsePAM no
        PermitUserRC no
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        """
    )
    if os.geteuid() == 0:
        with suppress(OSError):  # Its service would have made this.
            Path("/run/sshd").mkdir(exist_ok=True)
    command = [SSHD, "-D", "-f", folder / "config", "-E", folder / "log"]
    with subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(server.port))
            assert process.poll() is None, (folder / "log").read_text()
            yield server
        finally:
            process.terminate()
