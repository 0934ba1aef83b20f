"""The port for the operating-system sandbox of one machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from agentnave.domain.events import Event


@dataclass(frozen=True, slots=True)
class StandInShell:
    """Asks for a program named `bash` that runs its last argument in the sandbox.

    It is for a CLI whose commands the driver cannot rewrite. Every call of it is sandboxed, unless
    the call is the CLI's own, or its command has a pass.
    """

    variables: tuple[str, ...]
    """Each is set to its path. PATH gets its folder in front."""
    tool_variable: str
    """The CLI sets this for its tool's commands. The real bash then refuses to run one. Empty for
    a prefix, which the real bash starts."""
    own_call: str = "false"
    """A shell condition that holds if the call is not for a command of the model's."""
    wrapping: str = ""
    """A pattern for what the CLI puts around a command. Its one group is the command."""
    dotenv_names: str = ""
    """For a CLI that takes unset variables from a `.env` file, which a command could have written:
    a pattern for the names that are safe. The file's other names are set, to nothing."""
    is_prefix: bool = False
    """The CLI calls it with no `-c`, and the group in `wrapping` is quoted as for a shell. The
    working directory then carries over from one command to the next."""


@dataclass(frozen=True, slots=True)
class SandboxSpec:
    """What the sandboxed commands of one CLI process may do."""

    writable: tuple[str, ...]
    network: bool
    can_ask: bool
    """The model can have a command approved, which then runs outside."""
    stand_in: StandInShell | None = None


@dataclass(frozen=True, slots=True)
class SandboxReport:
    mechanism: str | None = None
    """Such as "bubblewrap". None if no sandbox works."""
    problem: str | None = None
    """Why none works, and what would help."""


@dataclass(frozen=True, slots=True)
class PrivatePaths:
    """The user's files that no level below `full` covers, as absolute paths."""

    protected: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    existing_hidden: tuple[str, ...] = ()


class Sandbox(Protocol):
    """An async method may raise `LaunchError` when the machine cannot be reached."""

    async def report(self) -> SandboxReport:
        """The outcome of a trial, which is made on the first call."""
        ...

    async def private_paths(self) -> PrivatePaths: ...

    async def protected_in(self, folders: Sequence[str]) -> tuple[str, ...]:
        """The protected paths that exist in them, links aside. The first folder is `cwd`.

        In a tree that is too large to search, only those at the top and the user's own are found.
        """
        ...

    def rules_for(self, spec: SandboxSpec) -> Mapping[str, object]:
        """What the machine's launcher needs in order to start the sandbox beside a CLI."""
        ...

    def inside(self, command: str) -> str:
        """A shell command that runs `command` in the sandbox of the launch that it is part of."""
        ...

    def events_in(self, note: bytes) -> Sequence[Event]:
        """Reads a line that the sandbox wrote for the server. Any other line gives nothing."""
        ...
