"""Starts the CLI. A failure to start raises `Refusal`, so it never looks like the CLI's exit."""

from __future__ import annotations

import errno
import os

from . import Refusal
from .signals import CATCHABLE

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)


def could_not_start(what: str, error: OSError) -> Refusal:
    problem = f"Could not start {what}: {error.strerror}."
    if error.errno in _SHORTAGES:
        return Refusal(
            f"{problem} The machine is short of descriptors, processes or memory.",
            "Retry when other runs have finished, or lower AGENTNAVE_MAX_CONCURRENT.",
        )
    return Refusal(problem)


def start(argv: list[str], env: dict[str, str], cwd: str, stdio: tuple[int, ...] = ()) -> int:
    """Start the CLI and return its pid. This process moves to `cwd` too.

    `stdio` replaces the CLI's stdin, stdout and stderr. The CLI leads a new process group, so that
    a `kill 0` in it does not reach the keeper.
    """
    try:
        os.chdir(cwd)
        return os.posix_spawn(
            argv[0],
            argv,
            env,
            file_actions=[(os.POSIX_SPAWN_DUP2, fd, n) for n, fd in enumerate(stdio)],
            setpgroup=0,
            # An ignored or blocked signal would stay so across exec.
            setsigdef=CATCHABLE,
            setsigmask=(),
        )
    except ValueError as error:
        raise Refusal(f"Could not start {argv[0]}: {error}.") from None
    except OSError as error:
        if error.errno == errno.ENOENT and os.path.isdir(cwd):
            problem = f"Could not start {argv[0]}: the interpreter that it names was not found."
            raise Refusal(problem, "Ask the user to install it again.", missing=True) from None
        raise could_not_start(argv[0], error) from None


def spawn(argv: list[str], env: dict[str, str], cwd: str) -> tuple[int, int, int, int]:
    """Start the CLI on pipes. Return its pid and our ends of its stdin, stdout and stderr."""
    ends: list[int] = []
    try:
        for _ in range(3):
            ends.extend(os.pipe())
        its_in, stdin, stdout, its_out, stderr, its_err = ends
        pid = start(argv, env, cwd, (its_in, its_out, its_err))
        ends = [its_in, its_out, its_err]
    except OSError as error:
        raise could_not_start(argv[0], error) from None
    finally:
        # After a failure this closes our ends too: removing the private files needs a descriptor.
        for fd in ends:
            os.close(fd)
    for fd in (stdin, stdout, stderr):
        os.set_blocking(fd, False)
    return pid, stdin, stdout, stderr
