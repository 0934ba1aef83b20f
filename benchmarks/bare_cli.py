"""One turn of a real CLI with no server and no keeper: its driver, over a plain subprocess."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from agentnave.adapters.providers.registry import build_driver
from agentnave.application.ports.driver import Conversation
from agentnave.application.ports.launcher import MergedJson, PrivateFile, Variable
from agentnave.domain import events as ev
from agentnave.domain.request import Request
from tests.rig import Sandbox

_PATIENCE_SECONDS = 120


def run_bare(provider: str, box: Sandbox, prompt: str) -> str:
    """The answer, once the CLI has exited."""
    conversation = build_driver(provider).open(Request(provider, prompt, str(box.work)))
    spec = conversation.launch_spec
    with subprocess.Popen(
        [box.bin / provider, *(_spelt_out(argument, box) for argument in spec.args)],
        env=box.env | {name: _spelt_out(value, box) for name, value in spec.env.items()},
        cwd=box.work,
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
    said = ""
    conversation.begin_turn(prompt)
    while True:
        cli.stdin.write(conversation.take_input())
        cli.stdin.flush()
        for event in conversation.take_events():
            assert not isinstance(event, ev.Failed), event
            if isinstance(event, ev.Said):
                said = said + event.text if event.continues else event.text
            elif isinstance(event, ev.TurnEnded):
                return said if event.answer is None else event.answer
        line = cli.stdout.readline()
        assert line, "the CLI left before its turn ended"
        conversation.receive(line)


def _spelt_out(value: Variable, box: Sandbox) -> str:
    if isinstance(value, PrivateFile):
        path = Path(tempfile.mkdtemp(dir=box.root), value.name)
        path.write_text(value.content)
        return str(path)
    return json.dumps(dict(value.value)) if isinstance(value, MergedJson) else value


def _signal_group(cli: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(cli.pid, number)
