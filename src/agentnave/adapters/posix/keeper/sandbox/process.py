"""One confined command, from its start to its end."""

from __future__ import annotations

import contextlib
import os

from ..signals import CATCHABLE, KILL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence


class ConfinedProcess:
    """`passed` descriptors become 3, 4 and so on. The command leads a process group."""

    placeholders: Collection[str] = ()
    """The names of the empty folders that stand for protected paths."""

    def __init__(
        self, argv: Sequence[str], variables: Mapping[str, str], passed: Sequence[int] = ()
    ) -> None:
        self.output, writer = os.pipe()
        """Its stdout and stderr together."""
        # Copied out of the way first, since one may have the number that another is to get.
        sources = list(enumerate((writer, writer, *passed), 1))
        spare = max(len(sources), *(fd for _, fd in sources)) + 1
        actions: list[tuple[object, ...]] = [
            *((os.POSIX_SPAWN_DUP2, fd, spare + number) for number, fd in sources),
            *((os.POSIX_SPAWN_DUP2, spare + number, number) for number, _ in sources),
            *((os.POSIX_SPAWN_CLOSE, spare + number) for number, _ in sources),
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        ]
        try:
            self._pid = os.posix_spawn(
                argv[0],
                list(argv),
                variables,
                file_actions=actions,
                setpgroup=0,
                setsigdef=CATCHABLE,
                setsigmask=(),
            )
        except BaseException:
            os.close(self.output)
            raise
        finally:
            os.close(writer)
        self._status: int | None = None

    def has_ended(self) -> bool:
        if self._status is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            self._status = status if pid else None
        return self._status is not None

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, KILL)

    def wait(self) -> int:
        """Its exit code, as a shell would give it."""
        if self._status is None:
            self._status = os.waitpid(self._pid, 0)[1]
        if os.WIFSIGNALED(self._status):
            return 128 + os.WTERMSIG(self._status)
        return os.WEXITSTATUS(self._status)

    def undo_forbidden_changes(self) -> None:
        """For those that the sandbox cannot prevent. It is called now and then, while it runs."""

    def failed_connections(self) -> set[str] | None:
        """As `ConnectionCounters.failures`."""
        return None

    def finish(self) -> tuple[list[str], list[str]]:
        """Tidies up after `wait`.

        Returns the protected paths whose change was undone, and those that the command created.
        """
        os.close(self.output)
        return [], []
