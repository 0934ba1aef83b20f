"""The process that runs a run's sandboxed commands.

It and the client script talk through files in a private folder. For each command the client, whose
pid is N,

1. writes `N.request`;
2. writes N to the FIFO `calls`;
3. waits for the FIFO `N.output`, by opening the FIFO `bell`, which the service opens once it has
   made that. If another's call has rung the bell, the client makes `N.output` itself;
4. copies `N.output` to its stdout, and exits with the code in `N.status`.

A read-only mount does not stop a write to a FIFO. So the request is a regular file, which a
sandboxed command cannot create.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import shlex
import sys
import threading
import time
from urllib.parse import unquote

from . import OUTSIDE, Unavailable, client, passes
from .command import CANNOT_RUN, CommandRunner, Job, note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from .rules import Rules


class Service:
    """`notes` is the descriptor for lines to the server. `moved_path` goes in front of PATH."""

    def __init__(
        self, rules: Rules, given: Mapping[str, Any], folder: str, notes: int, moved_path: list[str]
    ) -> None:
        self._rules = rules
        self._layers_caches = given["layers_caches"]
        self._wrapping: str = given["stand_in"]["wrapping"] if given["stand_in"] else ""
        self._is_prefix = bool(given["stand_in"] and given["stand_in"]["is_prefix"])
        self._folder = folder
        self._notes = notes
        self._moved_path = moved_path
        self._runner: CommandRunner | None = None
        self._making_runner = threading.Lock()
        self._is_ending = False

    def serve(self, calls: int, lifeline: int) -> None:
        """Returns once `lifeline` has closed and every command has been ended."""
        threads: list[threading.Thread] = []
        unread = b""
        with contextlib.suppress(Unavailable, OSError):  # The first command reports the cause.
            self._get_runner()
        while lifeline not in select.select([calls, lifeline], (), ())[0]:
            *lines, unread = (unread + os.read(calls, 4096)).split(b"\n")
            threads = [thread for thread in threads if thread.is_alive()]
            for line in filter(bytes.isdigit, lines):
                threads.append(threading.Thread(target=self._answer, args=(int(line),)))
                threads[-1].start()
        self._is_ending = True
        for thread in threads:
            thread.join()
        if self._runner:
            self._runner.mechanism.close()

    def _get_runner(self) -> CommandRunner:
        with self._making_runner:
            if self._runner is None:
                self._runner = CommandRunner(self._rules, self._layers_caches, self._tell_server)
            return self._runner

    def _answer(self, pid: int) -> None:
        call = os.path.join(self._folder, str(pid))

        def is_wanted() -> bool:
            return not self._is_ending and _is_alive(pid)

        with open(f"{call}.request", "rb") as file:
            form, text, cwd, path, _ = map(os.fsdecode, file.read().split(b"\0"))
        os.unlink(f"{call}.request")
        output = _Output(f"{call}.output", f"{self._folder}/bell", is_wanted)
        command = self._unwrapped(text) if form == client.WRAPPED else unquote(text)
        keeps_directory = self._is_prefix or form == client.ENCODED_KEEPING_DIRECTORY
        path = os.pathsep.join((*self._moved_path, path))
        with contextlib.ExitStack() as after_reply:
            try:
                if form == client.WRAPPED and passes.take(self._folder, command):
                    code = OUTSIDE
                else:
                    job = Job(command, cwd, path, output.write, is_wanted, keeps_directory)
                    code = self._get_runner().run(job, after_reply)
            except Exception as error:
                self._tell_server(note("failure", command, str(error)))
                output.write(f"[The sandbox failed: {error}]\n".encode(errors="replace"))
                code = CANNOT_RUN
            try:
                with open(f"{call}.status", "w") as file:
                    file.write(f"{code}\n")
            finally:
                output.close()
        if self._runner:
            self._runner.mechanism.expect_another()
        while is_wanted():
            time.sleep(0.05)
        for leftover in (f"{call}.status", f"{call}.output"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(leftover)

    def _unwrapped(self, text: str) -> str:
        found = self._wrapping and re.fullmatch(self._wrapping, text, re.DOTALL)
        if found and self._is_prefix:
            with contextlib.suppress(ValueError):
                return " ".join(shlex.split(found[1]))
        return found[1] if found else text

    def _tell_server(self, line: bytes) -> None:
        with contextlib.suppress(OSError):
            os.write(self._notes, line)


class _Output:
    """A client's FIFO. Nothing here waits for a client that has gone."""

    def __init__(self, path: str, bell: str, is_wanted: Callable[[], bool]) -> None:
        self._path, self._bell = path, bell
        self._is_wanted = is_wanted
        self._fd: int | None = None
        # For the client to do this would take a program's start, which is a tenth of the whole.
        with contextlib.suppress(OSError):
            os.mkfifo(path, 0o600)
        self._ring()

    def write(self, data: bytes) -> None:
        while data and (fd := self._open()) is not None and self._is_wanted():
            try:
                data = data[os.write(fd, data) :]
            except BlockingIOError:
                select.select((), [fd], (), 0.05)
            except BrokenPipeError:
                return

    def close(self) -> None:
        if (fd := self._open()) is not None:
            os.close(fd)

    def _open(self) -> int | None:
        while self._fd is None:
            try:
                self._fd = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:  # The client has not opened it yet.
                if not self._is_wanted():
                    break
                self._ring()
                time.sleep(0.0005)
        return self._fd

    def _ring(self) -> None:
        with contextlib.suppress(OSError):  # No client is waiting.
            os.close(os.open(self._bell, os.O_WRONLY | os.O_NONBLOCK))


def _is_alive(pid: int) -> bool:
    try:
        if sys.platform == "linux":
            # A CLI may wait for the output to close before it reaps a client that it has killed.
            with open(f"/proc/{pid}/stat", "rb") as file:
                return not file.read().rpartition(b") ")[2].startswith(b"Z")
        os.kill(pid, 0)
    except OSError:
        return False
    return True
