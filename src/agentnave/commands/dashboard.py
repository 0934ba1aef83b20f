"""Serving the dashboard until a signal. It is one more client of the journal, and serves no MCP."""

import logging
import os
import secrets
import socket
import stat
import sys
from collections.abc import Mapping
from dataclasses import replace

import anyio

from agentnave.adapters.http.server import WebServer, listen
from agentnave.adapters.web.app import build_app
from agentnave.commands.signals import stopping_unless_nohup
from agentnave.container import Container, running
from agentnave.settings import MOST_KEPT_DAYS, MOST_KEPT_RUNS, PREFIX, Settings, SettingsError

_ADDRESS = "127.0.0.1"

logger = logging.getLogger(__name__)


def serve_dashboard(port: int, settings: Settings, environ: Mapping[str, str]) -> None:
    if settings.state_dir is None:
        raise SettingsError(
            f"--dashboard shows the journal, so it needs --state-dir or {PREFIX}STATE_DIR, "
            "with the value that your servers have."
        )
    settings = replace(
        settings,
        # Apply, discard and undo need the first. With `terminal` it would take over windows.
        toolsets=frozenset({"workspace"}),
        # Looking must delete nothing, and the servers may keep more than the defaults do.
        keep_runs=MOST_KEPT_RUNS,
        keep_days=MOST_KEPT_DAYS,
    )
    with listen(_ADDRESS, port, "the port of --dashboard") as listener:
        anyio.run(_serve, Container(settings=settings, environ=environ), listener)


async def _serve(container: Container, listener: socket.socket) -> None:
    # It is in no file, variable or argument, where a command could find it.
    token = secrets.token_urlsafe(32)
    with anyio.open_signal_receiver(*stopping_unless_nohup()) as signals:
        async with running(container) as services, anyio.create_task_group() as group:
            web = WebServer(build_app(services, container.dashboard(), token, _ADDRESS))
            group.start_soon(web.serve, [listener])
            _announce(f"http://{_ADDRESS}:{listener.getsockname()[1]}/#token={token}")
            await anext(signals)
            await web.hang_up()
            group.cancel_scope.cancel()


def _announce(address: str) -> None:
    log = os.fstat(sys.stderr.fileno())
    if stat.S_ISREG(log.st_mode) and log.st_nlink:
        logger.warning(
            "The token is being written to a file. Keep that in the journal's folder, where no "
            "sandboxed command can read it."
        )
    sys.stderr.write(f"agentnave: dashboard at {address}\n")
