"""The holder of detached runs: a server with no host, which exits when its last run has ended.

Its stdin is a socket to the server that started it. That brings the settings, and takes one line.
"""

import os
import pickle
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import anyio

from agentnave.adapters.control import wire
from agentnave.adapters.control.detacher import READY
from agentnave.adapters.control.listener import ControlCall
from agentnave.application.ports.store import StoreError
from agentnave.application.running.isolation import Batch
from agentnave.application.running.run import wait_until
from agentnave.commands.signals import STOPPING
from agentnave.commands.until_signal import running_until
from agentnave.container import Container
from agentnave.domain.errors import RequestError
from agentnave.domain.lifecycle import Ending
from agentnave.domain.request import Task
from agentnave.settings import Settings, SettingsError

# A result that the journal cannot take yet, as on a full disk, exists only in this process.
_UNSAVED_SECONDS = 3600
_FIRST_CALL_SECONDS = 60


def main() -> None:
    if os.fork():
        os._exit(0)
    starter = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    with starter.makefile("rb") as file:
        settings, environ = pickle.load(file)
    try:
        anyio.run(_hold, _container(settings, environ), starter)
    except SettingsError as error:
        starter.sendall(f"{error}\n".encode(errors="replace"))


def _container(settings: Settings, environ: Mapping[str, str]) -> Container:
    # With the terminal toolset, it would take over other servers' windows.
    own = replace(settings, toolsets=settings.toolsets - {"terminal"}, keep_warm_seconds=0)
    return Container(settings=own, environ=environ, detaching=None)


async def _hold(container: Container, starter: socket.socket) -> None:
    async with running_until(STOPPING, container) as (services, _):
        listener = container.control_listener()
        assert listener is not None

        async def start(call: ControlCall, task: object, worktrees: dict[str, str]) -> object:
            batch = Batch(first_worktrees=worktrees)
            call.on_close.append(batch.complete)
            run_id = await services.starter.start(wire.parsed(Task, task), batch)
            await _end_unless_stored(container, run_id)
            return run_id, worktrees

        listener.handlers["start"] = start
        await _until_first_caller(starter, READY + os.fsencode(listener.path) + b"\n")
        await _until_idle(container)
        listener.stop_accepting()
        await container.retrying_store().until_saved(_UNSAVED_SECONDS)


async def _end_unless_stored(container: Container, run_id: str) -> None:
    """No server could wait for it or cancel it. It is held back, and so has not begun."""
    run = container.registry().live.get(run_id)
    with suppress(StoreError):
        if await container.retrying_store().get(run_id):
            return
    if run:
        run.end(Ending.CANCELLED)
    raise RequestError(
        "The journal cannot be written, so a detached run could not be found again. Start it "
        "without detach, and tell the user."
    )


async def _until_first_caller(starter: socket.socket, greeting: bytes) -> None:
    """The starter closes its end once it has connected, and so does its death."""
    try:
        starter.sendall(greeting)
    except OSError:
        return
    with anyio.move_on_after(_FIRST_CALL_SECONDS):
        await anyio.wait_readable(starter)


async def _until_idle(container: Container) -> None:
    live, listener = container.registry().live, container.control_listener()
    assert listener is not None
    while live or listener.may_get_work:
        if run := next(iter(live.values()), None):
            await wait_until([run], lambda run=run: run.invocation.result)
        else:
            await listener.until_a_call_settles()
