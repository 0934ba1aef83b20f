"""The real sandbox under a real keeper, with a small program in place of a CLI."""

import json
import os
import shutil
import sys
import uuid

import pytest

from agentnave.adapters.posix.sandbox import KeeperSandbox
from agentnave.adapters.providers.common.sandbox import rewritten
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.application.ports.sandbox import SandboxSpec
from agentnave.domain.events import CommandExited
from agentnave.domain.lines import LineSplitter
from tests.support.launching import PYTHON

# Linked where the machine has them. No coding CLI may ever be listed here.
_PROGRAMS = """
    bash bwrap cat chmod cp env git grep head ln ls mkdir mkfifo mv rm setsid sleep touch tr yes
"""
_CLI = """import json, os, subprocess, sys, threading
def run(name, argv):
    argv = [os.environ.get(word[1:], "") if word == "$SHELL" else word for word in argv]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=-1, stderr=-2)
    reply = json.dumps([name, done.returncode, done.stdout.decode(errors="replace")])
    with lock: print(reply, flush=True)
lock = threading.Lock()
for line in sys.stdin: threading.Thread(target=run, args=json.loads(line)).start()
"""


def link_programs(folder, *more):
    for name in (*_PROGRAMS.split(), *more):
        if (path := shutil.which(name)) and not (folder / name).exists():
            (folder / name).symlink_to(path)


async def working_sandbox(launcher, own_paths=()):
    """Skips the test where no sandbox works, except in CI."""
    if sys.platform != "linux":
        pytest.skip("these tests describe bubblewrap")
    sandbox = KeeperSandbox(launcher, own_paths)
    if problem := (await sandbox.report()).problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No sandbox: {problem}")
    return sandbox


def need_sandbox(server):
    if " " in (sandbox := server.call("list_providers")["sandbox"]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(sandbox)


class SandboxedCli:
    """`events` and `exits` collect what the sandbox has told the server."""

    def __init__(self, process, sandbox):
        self.process, self.events, self.exits = process, [], []
        self._sandbox, self._replies = sandbox, {}
        self._lines = {False: LineSplitter(), True: LineSplitter()}

    @classmethod
    async def start(cls, site, writable=None, *, environ=None, cwd=None, own_paths=(), **spec):
        link_programs(site.bin)
        launcher, cwd = site.launcher(environ), cwd or site.work
        sandbox = await working_sandbox(launcher, own_paths)
        folders = tuple(map(str, (cwd,) if writable is None else writable))
        wanted = SandboxSpec(folders, **{"network": False, "can_ask": False, **spec})
        launch = LaunchSpec(("-I", "-S", "-c", _CLI), sandbox=wanted).confined_by(sandbox)
        return cls(await launcher.launch(PYTHON, launch, str(cwd), str(uuid.uuid4())), sandbox)

    def begin(self, command):
        return self.begin_program("sh", "-c", rewritten(command))

    def begin_program(self, *argv):
        """The CLI itself runs this, outside the sandbox."""
        name = str(uuid.uuid4())
        self.process.write(json.dumps([name, argv]).encode() + b"\n")
        return name

    async def outcome(self, name):
        """The exit code and the output."""
        while name not in self._replies:
            output = await self.process.read()
            assert output and not output.is_stderr, output
            for line in self._lines[output.is_from_sandbox].feed(output.data):
                if output.is_from_sandbox:
                    self._note(self._sandbox.events_in(line))
                else:
                    replied, *outcome = json.loads(line)
                    self._replies[replied] = outcome
        return tuple(self._replies.pop(name))

    def _note(self, events):
        for event in events:
            (self.exits if isinstance(event, CommandExited) else self.events).append(event)

    async def run(self, command):
        return await self.outcome(self.begin(command))

    async def output(self, command):
        """Of a command that must succeed."""
        code, output = await self.run(command)
        assert code == 0, output
        return output
