"""`agentnave-mcp --print-config HOST`: prints a registration to paste into that host."""

import sys
from collections.abc import Mapping

from agentnave.adapters.hosts.registration import register
from agentnave.adapters.hosts.table import HOSTS
from agentnave.settings import Settings


def print_config(
    host: str, settings: Settings, environ: Mapping[str, str], flags: Mapping[str, str]
) -> None:
    """The advice goes to stderr, so that stdout can be redirected into a file."""
    registration = register(HOSTS[host], settings, environ, flags)
    sys.stdout.write(registration.text)
    sys.stdout.flush()
    sys.stderr.write(f"\n{registration.advice}")
