"""The part of `--check` that finds out whether clean-up holds on this machine, by trying it."""

import contextlib
import json
import os
import signal
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import anyio

from agentnave.adapters.posix.keeper.process_table import ProcessTable, TableError, open_table
from agentnave.application.ports.launcher import LaunchSpec, Process, ProcessLauncher, Program
from agentnave.application.running.background import shielded
from agentnave.domain.errors import RequestError
from agentnave.domain.failure import LaunchError
from agentnave.domain.text import one_line

_PROGRAM = Path(__file__).with_name("stubborn_tree.py")
_START_SECONDS = 15
_LOOK_SECONDS = 0.4
"""Lets a keeper that is no subreaper tell the server what it has seen."""
_ENDINGS = {"when a run is stopped": False, "when its keeper is killed": True}


@dataclass(frozen=True, slots=True)
class CleanUpReport:
    lines: tuple[str, ...]
    holds: bool


async def try_clean_up(launcher: ProcessLauncher) -> CleanUpReport:
    table = open_table()
    try:
        table.all()
    except TableError as error:
        advice = "so starts are refused; run AgentNave outside any sandbox"
        return CleanUpReport((f"processes cannot be listed ({error}), {advice}",), holds=False)
    faults: dict[str, list[str]] = {}

    async def attempt(ending: str) -> None:
        try:
            faults[ending] = await _faults(launcher, table, kills_keeper=_ENDINGS[ending])
        except (LaunchError, RequestError, OSError) as error:
            faults[ending] = [f"the trial failed: {one_line(str(error), 200)}"]

    async with anyio.create_task_group() as group:
        for ending in _ENDINGS:
            group.start_soon(attempt, ending)
    lines = [f"processes are found through {table.source}"]
    for ending in _ENDINGS:
        outcome = "DOES NOT HOLD" if faults[ending] else "a stubborn process tree was ended"
        lines += [f"{ending}: {outcome}", *(f"  {fault}" for fault in faults[ending])]
    if table.hides_environments:
        lines.append("here a process can escape if its parent exits unseen; see docs/cleanup.md")
    return CleanUpReport(tuple(lines), holds=not any(faults.values()))


async def _faults(
    launcher: ProcessLauncher, table: ProcessTable, *, kills_keeper: bool
) -> list[str]:
    spec = LaunchSpec(("-I", "-S", str(_PROGRAM)))
    process = await launcher.launch(
        Program("self-test", sys.executable), spec, None, str(uuid.uuid4())
    )
    try:
        keeper, pids = await _announcement(process)
        started = {what: table.get(pid) for what, pid in pids.items()}
        if kills_keeper:
            if table.hides_environments:
                await anyio.sleep(_LOOK_SECONDS)
            # A keeper leads its CLI's session, so no other process can have this pid.
            os.kill(keeper, signal.SIGKILL)
    finally:
        ended = await shielded(process.stop())
    faults: list[str] = []
    for what, entry in started.items():
        if entry is None:
            faults.append(f"the trial failed: {what} did not start")
        elif (now := table.get(entry.pid)) and now.start_time == entry.start_time:
            with contextlib.suppress(ProcessLookupError):
                os.kill(entry.pid, signal.SIGKILL)
            warning = "a warning" if ended.survivor_warnings else "no warning"
            faults.append(f"left running, with {warning} in the result: {what}")
    return faults


async def _announcement(process: Process) -> tuple[int, dict[str, int]]:
    stdout = stderr = b""
    with anyio.move_on_after(_START_SECONDS):
        while output := await process.read():
            if output.is_stderr:
                stderr += output.data
            elif (stdout := stdout + output.data).endswith(b"\n"):
                return json.loads(stdout)
    said = stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise LaunchError(f"its program did not start ({said or 'no output'})")
