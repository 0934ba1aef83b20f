"""`agentnave-mcp --print-config HOST`: prints a registration to paste into that host."""

import os
import sys
import tomllib
from collections.abc import Mapping

from agentnave.adapters.hosts.registration import located, register
from agentnave.adapters.hosts.table import HOSTS, NAME, Host
from agentnave.commands.streams import print_out
from agentnave.settings import Settings, SettingsError


def print_config(
    host: str, settings: Settings, environ: Mapping[str, str], flags: Mapping[str, str]
) -> None:
    """The advice goes to stderr, so that stdout can be redirected into a file."""
    if _would_be_twice_in_its_file(HOSTS[host], environ):
        raise SettingsError(
            f"Nothing was written: that file has {NAME} already, and a second would break it. "
            f"To replace it, run `{HOSTS[host].removal}`, and then this command again."
        )
    registration = register(HOSTS[host], settings, environ, flags)
    print_out(registration.text)
    sys.stderr.write(f"\n{registration.advice}")


def _would_be_twice_in_its_file(host: Host, environ: Mapping[str, str]) -> bool:
    """Whether stdout is appended to the host's own TOML file, which has a registration."""
    if not (host.removal and host.file):
        return False
    file = os.path.expanduser(located(host, host.file, environ))
    try:
        if not os.path.samestat(os.fstat(sys.stdout.fileno()), os.stat(file)):
            return False
        with open(file, "rb") as content:
            return NAME in tomllib.load(content).get("mcp_servers", {})
    except (OSError, ValueError):
        return False
