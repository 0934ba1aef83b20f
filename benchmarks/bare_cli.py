"""One turn of a real CLI with no server and no keeper: its driver, over a plain subprocess."""

import os
import signal
import subprocess
import threading
from contextlib import suppress

from agentnave.adapters.posix.client import launch_message
from agentnave.adapters.posix.keeper.machine import ThisMachine
from agentnave.adapters.posix.keeper.scratch import Scratch, new_path
from agentnave.adapters.posix.machine_rules import machine_rules
from agentnave.adapters.providers.registry import build_driver
from agentnave.application.ports.driver import Conversation
from agentnave.application.ports.launcher import Program
from agentnave.domain.event_log import EventLog
from agentnave.domain.progress import Progress
from agentnave.domain.redaction import Redactor
from agentnave.domain.request import Request
from tests.rig import Sandbox

_PATIENCE_SECONDS = 120


def run_bare(provider: str, box: Sandbox, prompt: str) -> str:
    """The answer, once the CLI has exited."""
    conversation = build_driver(provider).open(Request(provider, prompt, str(box.work)))
    spec = conversation.launch_spec
    # The keeper's own code makes the command line, the variables and the private files.
    machine = ThisMachine(**machine_rules(box.env, {provider: str(box.bin / provider)}, (), (), ()))
    launch = launch_message(Program(provider, provider), spec, str(box.work), "bare")
    argv, env, cwd = machine.prepare(launch, Scratch(new_path({"TMPDIR": str(box.root)})))
    with subprocess.Popen(
        argv,
        env=env,
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as cli:
        watchdog = threading.Timer(_PATIENCE_SECONDS, _signal_group, (cli, signal.SIGKILL))
        watchdog.start()
        try:
            answer = _take_turn(conversation, cli, prompt)
            if not spec.exits_on_eof:
                _signal_group(cli, signal.SIGTERM)
            cli.stdin.close()
            # Left unreaped, so that its group's id stays ours for the last signal.
            os.waitid(os.P_PID, cli.pid, os.WEXITED | os.WNOWAIT)
            assert watchdog.is_alive(), f"{provider} did not exit"
            return answer
        finally:
            watchdog.cancel()
            _signal_group(cli, signal.SIGKILL)


def _take_turn(conversation: Conversation, cli: subprocess.Popen[bytes], prompt: str) -> str:
    progress = Progress(None, EventLog(Redactor()), "", can_ask=False)
    conversation.begin_turn(prompt)
    while True:
        cli.stdin.write(conversation.take_input())
        cli.stdin.flush()
        for event in conversation.take_events():
            progress.apply(event, 0)
        assert not progress.failure, progress.failure
        if progress.answer is not None:
            return progress.answer
        line = cli.stdout.readline()
        assert line, "the CLI left before its turn ended"
        conversation.receive(line)


def _signal_group(cli: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(cli.pid, number)
