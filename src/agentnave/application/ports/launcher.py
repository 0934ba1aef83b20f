"""A machine on which CLIs run. It may be a remote one, so all its paths are resolved here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from agentnave.domain.failure import Exit


@dataclass(frozen=True, slots=True)
class PrivateFile:
    """Stands for the path of a file that only the user can read, and that ends with the run."""

    name: str
    content: str


@dataclass(frozen=True, slots=True)
class MergedJson:
    """A variable's JSON value, laid key by key over the value that the user has set, if any."""

    value: Mapping[str, Any]


Argument = str | PrivateFile
Variable = str | PrivateFile | MergedJson


@dataclass(frozen=True, slots=True)
class LaunchSpec:
    """A driver's part of a launch."""

    args: tuple[Argument, ...] = ()
    env: Mapping[str, Variable] = field(default_factory=dict[str, Variable])
    """Added to the machine's own environment."""
    exits_on_eof: bool = True
    """Whether the CLI leaves promptly when its stdin closes. If not, it is signalled at once."""


@dataclass(frozen=True, slots=True)
class Program:
    provider: str
    """Selects the operator's `AGENTNAVE_BIN_<PROVIDER>`."""
    executable: str


@dataclass(frozen=True, slots=True)
class Location:
    path: str | None
    shadowed: tuple[str, ...] = ()
    """Other copies, which `path` hides."""
    searched: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Directory:
    path: str
    """With every link resolved."""
    in_git_repository: bool = False


@dataclass(frozen=True, slots=True)
class FilePattern:
    """A glob under a folder that a variable can move; `default_root` may start with `~`."""

    root_variable: str
    default_root: str
    glob: str


@dataclass(frozen=True, slots=True)
class Output:
    data: bytes
    is_stderr: bool = False


class Process(Protocol):
    """A running CLI, with everything that it starts."""

    def write(self, data: bytes) -> None:
        """Queue bytes for its stdin. Never blocks and never raises, read or not."""
        ...

    async def read(self) -> Output | None:
        """The next piece of output, or None once the CLI has exited and its output is drained.

        Cancelling loses nothing. Unread output holds the CLI back, so memory stays flat.
        """
        ...

    async def stop(self, *, gently: bool = False) -> Exit:
        """End the CLI and all its descendants within 2 s, and return once they are gone.

        `gently` first closes stdin and gives a CLI that `exits_on_eof` a moment to leave. It
        needs no reader; the last of the output stays readable afterwards, up to a bound. Every
        call, also after the CLI's own exit, returns the same value.
        """
        ...


class ProcessLauncher(Protocol):
    """Any method may raise `LaunchError` when the machine cannot be reached."""

    async def resolve_directory(self, cwd: str) -> Directory:
        """Raises `InvalidRequest` unless it is absolute, exists and lies in an allowed root."""
        ...

    async def read_file(self, path: str, limit: int) -> bytes:
        """Raises `InvalidRequest`, naming the file, unless it is absolute, regular, readable,
        at most `limit` bytes long and in an allowed root."""
        ...

    async def real_path(self, path: str) -> str | None:
        """Where an absolute path leads once every link is followed, whether or not it exists.

        None if it is not a valid path.
        """
        ...

    async def find_file(self, pattern: FilePattern) -> str | None:
        """The newest match."""
        ...

    async def locate(self, program: Program) -> Location: ...

    async def launch(
        self, program: Program, spec: LaunchSpec, cwd: str | None, invocation_id: str
    ) -> Process:
        """Start the program, in a private empty directory if `cwd` is None.

        Raises `LaunchError` if it could not start. Cancelling leaves nothing running.
        """
        ...
