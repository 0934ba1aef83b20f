"""Runs Git commands, several at once if need be, and none past the deadline."""

from __future__ import annotations

import os
import selectors
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence

from . import Unknown

_SAFE_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # Stops a lazy fetch in versions without the variable above.
    "LC_ALL": "C",
}
_SAFE_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null")
_READ_BYTES = 1024 * 1024
_KEPT_ERROR_BYTES = 4096
_WAKE_SECONDS = 0.2
"""How soon a wait notices that the deadline was brought forward."""


class TimeLimit:
    def __init__(self, seconds: float) -> None:
        self._at = time.monotonic() + seconds

    def expire(self) -> None:
        """May be called from another thread."""
        self._at = float("-inf")

    def check(self) -> float:
        """The seconds that are left. Raises `TimeoutError` if there are none."""
        left = self._at - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left


class Command:
    def __init__(self, process: subprocess.Popen[bytes], deadline: TimeLimit) -> None:
        self._process = process
        self._deadline = deadline

    def output(self, purpose: str, also_fine: int = 0) -> bytes:
        """Waits for the end. `purpose` completes "git could not", should it fail."""
        process, said = self._process, b""
        pieces: list[bytes] = []
        with selectors.DefaultSelector() as selector:
            for pipe in filter(None, (process.stdout, process.stderr)):
                selector.register(pipe, selectors.EVENT_READ)
            while selector.get_map():
                for key, _ in selector.select(min(self._deadline.check(), _WAKE_SECONDS)):
                    if not (data := os.read(key.fd, _READ_BYTES)):
                        selector.unregister(key.fd)
                    elif key.fileobj is process.stdout:
                        pieces.append(data)
                    else:
                        said = (said + data)[:_KEPT_ERROR_BYTES]
        # It has closed its pipes, so it is exiting. A wait with a time-out would poll and sleep.
        code = process.wait()
        self.end()
        if code not in (0, also_fine):
            line = said.decode(errors="replace").strip().partition("\n")[0]
            raise Unknown(f"git could not {purpose}: {line[:200] or f'exit code {code}'}")
        return b"".join(pieces)

    def end(self) -> None:
        with self._process:
            self._process.kill()


class Git:
    """Call `close` to end the commands that still run."""

    def __init__(self, environ: Mapping[str, str], deadline: TimeLimit) -> None:
        kept = {k: v for k, v in environ.items() if not k.startswith(("GIT_", "AGENTNAVE_"))}
        self.search_path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(kept)))
        self.environ = {**kept, **_SAFE_VARIABLES}
        self.inherited: tuple[int, ...] = ()
        """Descriptors that each command holds open for as long as it lives."""
        self._deadline = deadline
        self._program: str | None = None
        self._commands: list[Command] = []

    def start(
        self,
        arguments: Sequence[str | bytes],
        variables: Mapping[str, str | bytes | None],
        stdin: int = subprocess.DEVNULL,
        stdout: int = subprocess.PIPE,
    ) -> Command:
        """A variable whose value is None is removed."""
        self._deadline.check()
        self._program = self._program or shutil.which("git", path=self.search_path)
        if self._program is None:
            raise Unknown("git is not on PATH")
        environ = {**self.environ, **variables}
        process = subprocess.Popen(
            [self._program, *_SAFE_OPTIONS, *arguments],
            env={name: os.fsdecode(value) for name, value in environ.items() if value is not None},
            cwd="/",
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            pass_fds=self.inherited,
        )
        self._commands.append(Command(process, self._deadline))
        return self._commands[-1]

    def close(self) -> None:
        while self._commands:
            self._commands.pop().end()
