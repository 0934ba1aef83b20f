"""The port for a machine on which CLIs run.

The machine may be remote, so its paths must be resolved through this port and never locally.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from agentnave.application.ports.sandbox import Sandbox, SandboxSpec
from agentnave.domain.failure import Exit


@dataclass(frozen=True, slots=True)
class PrivateFile:
    """Stands for the path of a file that only the user can read. It is removed with the run."""

    name: str
    content: str
    merged_into: tuple[str, ...] = ()
    """JSON files of the machine's. The first that exists is copied, with `content` merged into it
    key by key. A path may start with a variable."""


@dataclass(frozen=True, slots=True)
class MergedJson:
    """A variable's JSON value. It is merged key by key into the user's value, if there is one."""

    value: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class FolderCopy:
    """A variable's value: a private copy of the user's folder that the variable names.

    The JSON and Markdown files at its top are copied, its folders are links to the user's, and
    other files are left out. No sandboxed command can write to it. It is removed with the run.
    """

    default_root: str
    """The user's folder if the variable is not set. It may start with `~`."""
    without: tuple[str, ...]
    """Names at its top to leave out."""
    shared: tuple[str, ...]
    """Folders that must outlast the run. They are made in the user's folder if it lacks them."""


@dataclass(frozen=True, slots=True)
class AddedWords:
    """Goes in front of the user's value of a variable, such as NODE_OPTIONS, if there is one."""

    text: str


Argument = str | PrivateFile
Variable = str | PrivateFile | MergedJson | FolderCopy | AddedWords


@dataclass(frozen=True, slots=True)
class LaunchSpec:
    """The arguments and variables with which a driver wants its CLI started."""

    args: tuple[Argument, ...] = ()
    env: Mapping[str, Variable] = field(default_factory=dict[str, Variable])
    """Added to the machine's own environment."""
    exits_on_eof: bool = True
    """Whether the CLI leaves promptly when its stdin closes. If not, it is signalled at once."""
    sandbox: SandboxSpec | None = None
    sandbox_rules: Mapping[str, object] | None = None
    """`sandbox`, as the machine's `Sandbox` words it for the launcher."""
    mount_points: Mapping[str, tuple[str, ...]] = field(default_factory=dict[str, tuple[str, ...]])
    """By folder, the empty folders that the CLI's own sandbox may leave there. They are removed."""

    def confined_by(self, sandbox: Sandbox) -> Self:
        return (
            replace(self, sandbox_rules=sandbox.rules_for(self.sandbox)) if self.sandbox else self
        )


@dataclass(frozen=True, slots=True)
class Program:
    provider: str
    """Selects the operator's `AGENTNAVE_BIN_<PROVIDER>`."""
    executable: str


@dataclass(frozen=True, slots=True)
class Location:
    path: str | None
    shadowed: tuple[str, ...] = ()
    """Other copies of the executable, which come later in the search."""
    searched: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Directory:
    path: str
    """With every link resolved."""
    in_git_repository: bool = False


@dataclass(frozen=True, slots=True)
class FilePattern:
    """A glob under a root folder.

    The root is the value of `root_variable` if that is set, and otherwise `default_root`, which may
    start with `~`.
    """

    root_variable: str
    default_root: str
    glob: str


@dataclass(frozen=True, slots=True)
class Output:
    data: bytes
    is_stderr: bool = False
    is_from_sandbox: bool = False


class Process(Protocol):
    """A running CLI, with everything that it starts."""

    def write(self, data: bytes) -> None:
        """Queue bytes for its stdin. This never blocks or raises, even if the CLI does not read."""
        ...

    def grant_pass(self, command: str) -> None:
        """Have the stand-in shell run this command outside the sandbox, once."""
        ...

    def set_deadline(self, seconds: float | None) -> None:
        """End the CLI and its descendants that many seconds from now, even if the server is paused.

        A later call replaces the deadline, and None clears it, unless it has already passed. Set it
        before a large `write`, since both travel in order.

        Output printed before the deadline stays readable, and later output is dropped. So whatever
        `read` gives came in time. If the deadline ended the CLI, its `Exit` has `timed_out`.
        """
        ...

    async def read(self) -> Output | None:
        """The next piece of output, or None once the CLI has exited and all its output was read.

        Cancelling loses nothing. A CLI whose output is not read has to wait, so memory does not
        grow.
        """
        ...

    async def stop(self, *, gently: bool = False) -> Exit:
        """End the CLI and all its descendants within 2 s, and return once they are gone.

        `gently` first closes stdin, and gives a CLI that `exits_on_eof` a moment to exit. Nobody
        has to read meanwhile: the last of the output stays readable afterwards, up to a limit.
        Every call returns the same value, even after the CLI has exited by itself.
        """
        ...


class ProcessLauncher(Protocol):
    """Any method may raise `LaunchError` when the machine cannot be reached."""

    async def resolve_directory(self, cwd: str, what: str = "cwd") -> Directory:
        """Raises `InvalidRequest`, which calls it `what`, unless it is absolute, exists and lies
        in an allowed root."""
        ...

    async def read_file(self, path: str, limit: int) -> bytes:
        """Raises `InvalidRequest`, naming the file, unless it is absolute, regular, readable,
        at most `limit` bytes long and in an allowed root."""
        ...

    async def real_path(self, path: str) -> str | None:
        """Where an absolute path leads once every link is followed, whether or not it exists.

        None if that is not certain: for an invalid path, a link that leads nowhere, or `..` after
        a link.
        """
        ...

    async def find_file(self, pattern: FilePattern) -> str | None:
        """The path of the newest file that matches, or None."""
        ...

    async def find_files(self, pattern: FilePattern) -> list[tuple[str, float]]:
        """Each match, with the time at which it was last written, newest first."""
        ...

    async def read_ends(self, path: str, size: int) -> tuple[bytes, bytes] | None:
        """A file's first `size` bytes, and the last `size` of the rest.

        It is for a file that `find_files` gave, so the allowed roots do not apply. None if that has
        gone, or is not regular. Raises `InvalidRequest` if it cannot be read.
        """
        ...

    async def locate(self, program: Program) -> Location: ...

    async def launch(
        self, program: Program, spec: LaunchSpec, cwd: str | None, invocation_id: str
    ) -> Process:
        """Start the program, in a private empty directory if `cwd` is None.

        Raises `LaunchError` if it could not start. Cancelling leaves nothing running.
        """
        ...
