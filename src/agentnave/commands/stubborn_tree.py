"""The program that the self-test of clean-up runs in place of a CLI.

It starts processes that are hard to end, prints one JSON line with its session and their pids,
and waits. Each ends by itself after a while, in case the self-test is interrupted.
"""

import json
import os
import signal
import subprocess
import time

_SECONDS = 20


def _job(command: str) -> int:
    """Runs a command with `&` in a shell that has its own session, as a CLI's shell tool does."""
    shell = ["/bin/sh", "-c", f"{command} >/dev/null 2>&1 & echo $!"]
    return int(subprocess.check_output(shell, start_new_session=True))


def _daemon() -> int:
    reader, writer = os.pipe()
    if (parent := os.fork()) == 0:
        os.setsid()
        if os.fork() == 0:
            os.write(writer, str(os.getpid()).encode())
            os.execve("/bin/sleep", ["sleep", str(_SECONDS)], {})
        os._exit(0)
    os.close(writer)
    os.waitpid(parent, 0)
    with open(reader) as pipe:
        return int(pipe.read())


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Its descendants inherit this.
    time.sleep(0.05)  # A real CLI also takes a moment before its first command.
    pids = {
        "a CLI that ignores SIGTERM": os.getpid(),
        "the background job of a shell that has exited": _job(f"/bin/sleep {_SECONDS}"),
        "a daemon that forked twice and emptied its environment": _daemon(),
    }
    os.write(1, json.dumps([os.getsid(0), pids]).encode() + b"\n")
    time.sleep(_SECONDS)


if __name__ == "__main__":
    main()
