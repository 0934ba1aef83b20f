"""What the domain knows of the sandbox in which commands run below `full`."""

from dataclasses import dataclass
from enum import StrEnum
from unicodedata import normalize


class Stop(StrEnum):
    """What a sandbox kept a command from."""

    WRITE = "write"
    PROTECTED = "protected"
    HIDDEN = "hidden"
    NETWORK = "network"
    SOCKET = "socket"
    FAILURE = "failure"
    """The sandbox itself could not be set up, so the command never began."""


STOP_WORDS = {
    Stop.WRITE: "a write",
    Stop.PROTECTED: "a change to a protected path",
    Stop.HIDDEN: "the use of a hidden path",
    Stop.NETWORK: "a connection",
    Stop.SOCKET: "a Unix socket",
    Stop.FAILURE: "a command from starting",
}


@dataclass(frozen=True, slots=True)
class Confinement:
    """What the run's machine and the operator add to its access level."""

    has_sandbox: bool = False
    """AgentNave's sandbox works there, and can take this CLI's commands."""
    off_limits: tuple[str, ...] = ()
    """The user's hidden and protected paths that lie in `cwd` or `extra_dirs`."""
    hidden: tuple[str, ...] = ()
    """The hidden paths that exist. Given only to a CLI that has a sandbox of its own."""
    protected: tuple[str, ...] = ()
    """Likewise, the protected paths that exist in `cwd` and `extra_dirs`, and are not links."""
    sandboxes_verify: bool = True
    """False only if the level is `full`, or the operator has approved the check's command."""
    approved_commands: tuple[str, ...] = ()
    """Prefixes that count as approved under `ask`."""


def is_within(path: str, folder: str) -> bool:
    """For resolved paths. Case and Unicode form are ignored, as some file systems ignore them."""
    inner, outer = (normalize("NFD", f"{each.rstrip('/')}/").casefold() for each in (path, folder))
    return inner.startswith(outer)


def away_from(cwd: str, paths: tuple[str, ...]) -> tuple[str, ...]:
    """Some CLIs keep work trees in their own folder, and a run must be able to work there."""
    return tuple(path for path in paths if not is_within(cwd, path))
