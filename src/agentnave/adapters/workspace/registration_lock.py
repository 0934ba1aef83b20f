"""Lets one `git worktree` command at a time work on a repository, across threads and servers.

Git has no lock of its own for them, and each fails if it meets another's half-written registration.
"""

import fcntl
import os
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress

from agentnave.adapters.posix.keeper.snapshot.repository import git_folders_of

# Anybody who can read the folder can lock it, so nobody may hold the others up for good.
_MOST_SECONDS = 30
_PAUSE_SECONDS = 0.005


@contextmanager
def registration_lock(root: str, check_time: Callable[[], None]) -> Generator[None]:
    """Locks the shared Git folder itself, so nothing is written. `check_time` may end the wait.

    Where it cannot be locked, as on some network file systems, the block runs all the same.
    """
    with ExitStack() as stack:
        # That includes `check_time`'s TimeoutError, which the block's command then raises again.
        with suppress(OSError):
            folder = os.open(git_folders_of(os.fsencode(root))[1], os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, folder)
            give_up_at = time.monotonic() + _MOST_SECONDS
            while not _try_lock(folder) and time.monotonic() < give_up_at:
                check_time()
                time.sleep(_PAUSE_SECONDS)
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
