"""A throw-away machine for a `ProcessLauncher`, and ways to read what its processes say."""

import json
import os
import shutil
import sys
import uuid
from pathlib import Path

import anyio
import anyio.to_thread

from agentnave.adapters.posix.keeper.process_table import open_table
from agentnave.adapters.posix.launcher import PosixLauncher
from agentnave.adapters.remote.launcher import RemoteLauncher
from agentnave.application.ports.launcher import LaunchSpec, Program
from tests.support.waiting import eventually, is_alive

PYTHON = Program("stand_in", os.path.realpath(sys.executable))
SHELL = Program("stand_in", "sh")
TINY_PROGRAMS = str(Path(__file__).with_name("tiny_programs.py"))


def local(environ, **rules):
    return PosixLauncher(environ=environ, **{"system_folders": (), **rules})


def portable(environ, **rules):
    return local(environ, portable=True, **rules)


def through(*command, quote=str):
    """A factory of remote launchers whose machine has the given environment and no other."""

    def build(environ, binaries=None, **rules):
        pins = {f"AGENTNAVE_BIN_{name.upper()}": path for name, path in (binaries or {}).items()}
        variables = [quote(f"{name}={value}") for name, value in (environ | pins).items()]
        prefix = [*command, "/usr/bin/env", "-i", *variables]
        return RemoteLauncher(name="far", prefix=prefix, environ={"PATH": os.defpath}, **rules)

    return build


class Site:
    """`build(environ, **rules)` makes a launcher for a machine with that environment."""

    def __init__(self, root, build):
        self.root = root.resolve()
        self.home, self.work, self.bin, self.tmp = folders = [
            self.root / name for name in ("home", "work", "bin", "tmp")
        ]
        for folder in folders:
            folder.mkdir()
        (self.bin / "python3").symlink_to(PYTHON.executable)
        (self.bin / "sh").symlink_to(shutil.which("sh"))
        self.environ = {"HOME": str(self.home), "PATH": str(self.bin), "TMPDIR": str(self.tmp)}
        self.id = str(uuid.uuid4())
        self._build = build
        self._launchers = []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for launcher in self._launchers:
            await launcher.aclose()

    def launcher(self, environ=None, **rules):
        self._launchers.append(self._build(self.environ | (environ or {}), **rules))
        return self._launchers[-1]

    def processes(self):
        """The pids of the programs that work in `work`, keepers aside."""
        table = open_table()
        return sorted(table.carrying(f"PWD={self.work}", [entry.pid for entry in table.all()]))

    async def start(self, name, *arguments, launcher=None, cwd="", invocation_id=None, **spec):
        """Launch one of the tiny programs, in `work` unless told otherwise."""
        return await (launcher or self.launcher()).launch(
            PYTHON,
            LaunchSpec(("-I", "-S", TINY_PROGRAMS, name, *arguments), **spec),
            str(self.work) if cwd == "" else cwd,
            invocation_id or str(uuid.uuid4()),
        )

    async def spare_keeper(self, launcher):
        """Run something, and return the pid of the keeper that then waits for the next run."""
        await self.run(SHELL, "-c", ":", launcher=launcher)
        while not (waiting := list(launcher._spares.waiting())):
            await anyio.sleep(0.01)
        await waiting[-1].ready
        return waiting[-1].pid

    async def run(self, program, *arguments, launcher=None):
        """The stdout of a program that must succeed."""
        process = await (launcher or self.launcher()).launch(
            program, LaunchSpec(arguments), str(self.work), str(uuid.uuid4())
        )
        stdout, stderr = await read_all(process)
        assert (await process.stop()).code == 0, stderr
        return stdout.decode()


def script(path, text="#!/bin/sh\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


async def read_all(process):
    """Its stdout and its stderr, to their end."""
    streams = bytearray(), bytearray()
    while output := await process.read():
        assert 0 < len(output.data) <= 64 * 1024
        if not output.is_from_sandbox:
            streams[output.is_stderr].extend(output.data)
    return tuple(map(bytes, streams))


async def first_line(process):
    """The JSON line with which a tiny program says that it is ready."""
    data = b""
    while b"\n" not in data:
        output = await process.read()
        assert output and not output.is_stderr, output
        data += output.data
    return json.loads(data.partition(b"\n")[0])


async def until(condition):
    """`eventually`, with the event loop left running."""
    return await anyio.to_thread.run_sync(eventually, condition)


def living(pids):
    return [pid for pid in pids if is_alive(pid)]


def parent_of(pid):
    """For a test to signal. If the parent has gone, this fails, and never names the adopter."""
    table, ancestors = open_table(), [pid]
    while ancestors[-1] != os.getpid():
        entry = table.get(ancestors[-1]) if ancestors[-1] > 1 else None
        assert entry, f"{pid} has gone, or no longer descends from this test"
        ancestors.append(entry.parent)
    assert len(ancestors) > 2, f"{pid} is this test's own child"
    return ancestors[1]
