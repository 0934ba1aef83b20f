"""Stand-ins for a CLI, each staging one situation: `python tiny_programs.py NAME [ARGUMENTS]`.

Those that start others print one JSON line, the pids of all of them, once they are in place.
"""

import json
import os
import select
import signal
import sys
import time


def say(value):
    print(json.dumps(value), flush=True)


def idle():
    # Bounded, so that a failed test leaves nothing for long.
    time.sleep(300)
    os._exit(0)


def wait_to_be_seen():
    """On macOS an orphan can be traced only if its parent was seen."""
    if sys.platform == "darwin":
        time.sleep(0.2)
    while os.path.exists("../parents-wait") and not os.path.exists(f"../watched-{os.getpid()}"):
        time.sleep(0.002)


def child(
    *, session=False, bare=False, stubborn=False, orphan=False, job=False, piped=(), moved=False
):
    """Start a `sleep`, and return its pid once it is as described."""
    ready, tell = os.pipe()
    first = os.fork()
    if first == 0:
        if session:
            os.setsid()
        if orphan:
            wait_to_be_seen()
        if orphan and os.fork():
            os._exit(0)
        if stubborn:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for fd in piped:
            os.dup2(os.pipe()[fd], fd)
        if moved:  # As a server of MCP's Python SDK does.
            for source, target in (0, 12), (1, 13), (os.open(os.devnull, os.O_RDONLY), 0), (2, 1):
                os.dup2(source, target)
        if job:
            for number in (signal.SIGINT, signal.SIGQUIT):
                signal.signal(number, signal.SIG_IGN)
        os.write(tell, str(os.getpid()).encode())
        os.execve("/bin/sleep", ["sleep", "300"], {} if bare else os.environ)
    os.close(tell)
    with open(ready) as pipe:  # It ends with the exec.
        pid = int(pipe.read())
    if orphan:
        os.waitpid(first, 0)
    return pid


def describe(*arguments):
    files = {
        value: [open(value).read(), os.stat(value).st_mode & 0o777]  # noqa: SIM115
        for value in (*arguments, *os.environ.values())
        if "agentnave-" in value and os.path.isfile(value)
    }
    here = {"cwd": os.getcwd(), "listing": os.listdir(), "keeper": os.getppid(), "pid": os.getpid()}
    say({"args": arguments, "env": dict(os.environ), "files": files, **here})
    sys.stdin.read()


def echo():
    while data := os.read(0, 65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def fail():
    os.write(1, b"out")
    os.write(2, b"err")
    sys.exit(3)


def complains():
    for _ in range(5000):
        os.write(2, b"!")
        os.write(1, b".")


def deaf():
    say([os.getpid()])
    idle()


def closes_stdin():
    os.close(0)
    deaf()


def unruly(*_files):
    """Ignores SIGTERM, as do its children, which have each escaped in another way."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ways = ({}, {"session": True, "bare": True}, {"session": True, "orphan": True})
    say([os.getpid(), *(child(stubborn=True, **way) for way in ways)])
    idle()


def family(*_files):
    """Like `unruly`, but all of them yield to SIGTERM."""
    say([os.getpid(), child(), child(session=True, bare=True), child(session=True, orphan=True)])
    idle()


def leaves(*traits):
    """Starts one child, which holds stdout open, and exits when stdin ends or gives a line."""
    say([child(**dict.fromkeys(traits, True))])
    sys.stdin.readline()


def shell_tool(*traits):
    """Like a CLI's shell tool that runs `sleep 300 &`. It prints its pid, the shell's, the job's.

    The shell starts on a line of input or the file `start`, and goes on once there is a file `go`.
    """
    say(os.getpid())
    while not os.path.exists("start"):
        if select.select([0], [], [], 0.01)[0] and os.read(0, 1):
            break
    if (shell := os.fork()) == 0:
        os.setsid()
        say(os.getpid())
        while not os.path.exists("go"):
            time.sleep(0.01)
        job = child(**dict.fromkeys(traits, True))
        for name, pid in (("job", job), *([(f"creator-of-{job}", os.getpid())] if traits else ())):
            with open(name, "w") as file:
                file.write(str(pid))
        say(job)
        os._exit(0)
    os.waitpid(shell, 0)
    os.rename("job", "done")
    sys.stdin.read()


def with_helpers():
    """Leaves a plain child and a shell's `&` job; then MCP servers and a cut-short shell step."""
    from_a_shell = {"session": True, "orphan": True, "piped": [1]}
    leftovers = [child(), child(job=True, **from_a_shell)]
    servers = [child(piped=[0, 1], session=session) for session in (False, True)]
    moved = {"session": True, "piped": [0, 1], "moved": True}
    leftovers += child(job=True, **moved), child(session=True, moved=True)
    servers.append(child(**moved))
    say([leftovers, [*servers, child(**from_a_shell)]])
    sys.stdin.read()


def flood(fd, mebibytes):
    with open(int(fd), "wb", closefd=False) as stream:
        for _ in range(int(mebibytes)):
            stream.write(bytes(range(256)) * 4096)
    os.write(1, b"done")


def farewell(mebibytes):
    def on_sigterm(*_):
        flood(1, mebibytes)
        os._exit(0)

    signal.signal(signal.SIGTERM, on_sigterm)
    deaf()


def answers_twice(path):
    """Answers a line and creates `path`. On SIGTERM it prints much more, and exits with 7."""

    def answer_late(*_):
        flood(1, 2)
        os._exit(7)

    signal.signal(signal.SIGTERM, answer_late)
    say([os.getpid(), child()])
    sys.stdin.readline()
    print("in time\n" * 10_000, end="", flush=True)
    open(path, "w").close()
    idle()


def floods_until_held(path):
    """Creates `path` once its stdout has stayed full for a while, and goes on."""
    say([os.getpid()])
    os.set_blocking(1, False)
    written = 0
    while True:
        try:
            written += os.write(1, b"x" * 65536)
        except BlockingIOError:
            if not select.select([], [1], [], 0.3)[1] and not os.path.exists(path):
                with open(f"{path}.new", "w") as file:
                    file.write(str(written))
                os.rename(f"{path}.new", path)


def forks_on(path):
    """Keeps starting children that ignore SIGTERM, and lists them in `path`."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open(path, "a", buffering=1) as listing:
        for count in range(200):
            listing.write(f"{child(session=True)}\n")
            if count == 3:
                say([os.getpid()])
            time.sleep(0.02)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
