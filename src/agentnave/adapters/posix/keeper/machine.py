"""Looks up directories, files and programs on the machine that runs the CLI.

The operator's rules, such as the allowed roots, are applied here. Arguments and results are plain
values, because they may cross a connection.
"""

from __future__ import annotations

import os
import stat

from . import MARKER, Refusal, environment, paths
from .executables import SYSTEM_FOLDERS, ExecutableSearch, is_executable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence
    from typing import Any

    from .sandbox.start import SandboxService
    from .scratch import Scratch


def bin_setting(provider: str) -> str:
    return "AGENTNAVE_BIN_" + provider.upper().replace("-", "_")


class ThisMachine:
    def __init__(
        self,
        environ: Mapping[str, str],
        binaries: Mapping[str, str],
        allowed_roots: Sequence[str] = (),
        withheld: Collection[str] = (),
        system_folders: Sequence[str] = SYSTEM_FOLDERS,
        worktrees: str | None = None,
    ) -> None:
        """`worktrees` is the folder of AgentNave's own, if it makes any."""
        self._worktrees = worktrees
        self._environ = environ
        self._binaries = binaries
        self._roots = allowed_roots
        self._withheld = withheld
        self._search = ExecutableSearch(environ, system_folders)

    def resolve_directory(self, cwd: str, what: str = "cwd") -> tuple[str, bool]:
        """The real path, and whether it is in a Git repository. `what` names it in a refusal."""
        path = self._resolve(cwd, what)
        # Check the path as given too, because `realpath` drops `missing/..` without looking.
        if not (os.path.isdir(cwd) and os.path.isdir(path)):
            raise Refusal(f"{what} {_quote(cwd)} is not an existing directory")
        if not os.access(path, os.X_OK):
            raise Refusal(f"{what} {_quote(cwd)} cannot be entered: permission denied")
        folder = path
        while not os.path.exists(os.path.join(folder, ".git")):
            if folder == os.path.dirname(folder):
                return path, False
            folder = os.path.dirname(folder)
        return path, True

    def read_file(self, path: str, limit: int) -> bytes:
        real = self._resolve(path, "the file")
        try:
            # Opening a FIFO would block, and opening a device may act on it.
            if not stat.S_ISREG(os.stat(real).st_mode):
                raise Refusal(f"the file {_quote(path)} is not a regular file")
            with open(os.open(real, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                content = file.read(limit + 1)
        except OSError as error:
            raise Refusal(f"the file {_quote(path)} cannot be read: {error.strerror}") from None
        if len(content) > limit:
            raise Refusal(f"the file {_quote(path)} is larger than the limit of {limit} bytes")
        return content

    def real_path(self, path: str) -> str | None:
        return paths.real_path(path)

    def find_file(self, root_variable: str, default_root: str, pattern: str) -> str | None:
        matches = self.find_files(root_variable, default_root, pattern)
        return matches[0][0] if matches else None

    def find_files(
        self, root_variable: str, default_root: str, pattern: str
    ) -> list[tuple[str, float]]:
        import glob

        variables = environment.inherited(self._environ, self._withheld)
        root = self._expand(variables.get(root_variable) or default_root)
        if not os.path.isabs(root):
            return []
        matches = glob.iglob(os.path.join(glob.escape(root), pattern), recursive=True)
        return sorted(((path, _modified(path)) for path in matches), key=lambda each: -each[1])

    def read_ends(self, path: str, size: int) -> tuple[bytes, bytes] | None:
        try:
            if not stat.S_ISREG((status := os.stat(path)).st_mode):
                return None
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                start = file.read(size)
                file.seek(max(len(start), status.st_size - size))
                return start, file.read(size)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Refusal(f"the file {_quote(path)} cannot be read: {error.strerror}") from None

    def locate(self, provider: str, name: str) -> tuple[str | None, list[str], list[str]]:
        """The executable, the copies that it hides, and the places searched."""
        name = self._chosen(provider, name)
        if os.sep in name:
            return (name if os.path.isabs(name) and is_executable(name) else None), [], [name]
        copies = list(self._search.copies(name))
        return (copies[0] if copies else None), copies[1:], self._search.places(name)

    def try_sandbox(self, given: Mapping[str, Any]) -> tuple[str | None, bool, str | None]:
        """The mechanism that works, whether it can layer caches, and else the problem."""
        from .sandbox import Unavailable
        from .sandbox.trial import try_sandbox

        try:
            return (*try_sandbox(given, environment.inherited(self._environ, self._withheld)), None)
        except (Unavailable, Refusal) as problem:
            return None, False, str(problem).rstrip(".")

    def private_paths(self, given: Mapping[str, Any]) -> tuple[list[str], list[str], list[str]]:
        """The protected paths, the hidden ones, and those of them that have something to hide."""
        from .sandbox.rules import expand, has_something_to_hide

        protected, hidden = (expand(given[name], self._environ) for name in ("protected", "hidden"))
        return protected, hidden, list(filter(has_something_to_hide, hidden))

    def protected_paths(self, given: Mapping[str, Any]) -> list[str]:
        from .sandbox.rules import Rules
        from .sandbox.scan import existing_protected_paths

        return existing_protected_paths(Rules(given, self._environ, given["writable"][0], temp=""))

    def start_sandbox(
        self, launch: Mapping[str, Any], cli_env: dict[str, str], cwd: str, scratch: Scratch
    ) -> SandboxService | None:
        """Starts the service for the CLI's commands, if the launch asks for one."""
        if not (given := launch.get("sandbox")):
            return None
        from .sandbox.start import SandboxService

        for folder in given["writable"]:
            if self.resolve_directory(folder)[0] != folder:
                raise Refusal(f"{_quote(folder)} has become a link since the run was started.")
        environ = environment.inherited(self._environ, self._withheld)
        self._fit_to_worktree(environ, cwd)
        return SandboxService(given, {**environ, MARKER: cli_env[MARKER]}, cli_env, cwd, scratch)

    def prepare(
        self, launch: Mapping[str, Any], scratch: Scratch
    ) -> tuple[list[str], dict[str, str], str]:
        """Turn the server's launch message into a command line, an environment and a directory."""
        executable = self._executable(launch["provider"], launch["executable"])
        # Checked again: a run may have queued for long, and a link may have moved meanwhile.
        cwd = launch["cwd"]
        cwd = os.path.realpath(scratch.folder()) if cwd is None else self.resolve_directory(cwd)[0]
        env = environment.inherited(self._environ, self._withheld)
        env["PATH"] = self._search.path_for(executable)
        self._fit_to_worktree(env, cwd)
        given = launch["env"].items()
        env.update({name: self._text(value, env, cwd, scratch, name) for name, value in given})
        env.update({"PWD": cwd, MARKER: launch["invocation_id"]})
        arguments = [self._text(value, env, cwd, scratch) for value in launch["args"]]
        return [executable, *arguments], env, cwd

    def _text(
        self, value: Any, env: Mapping[str, str], cwd: str, scratch: Scratch, variable: str = ""
    ) -> str:
        """An argument, or the value of `variable`. The server's `_plain` makes the tuples."""
        if isinstance(value, str):
            return value
        kind, *fields = value
        users = env.get(variable, "")
        if kind == "words":
            return f"{fields[0]} {users}".rstrip()
        if kind == "file":
            name, content, *merged_into = fields
            return scratch.file(name, environment.merged_file(merged_into, content, env))
        if kind == "copy":
            default_root, without, shared = fields
            source = os.path.join(cwd, self._expand(users or default_root))
            return scratch.copy_of(source, without, shared)
        try:
            return environment.merged_json(users, fields[0])
        except ValueError:
            raise Refusal(
                f"{variable} is not a JSON object, so this run's settings cannot be added.",
                f"Correct {variable}, or name it in AGENTNAVE_WITHHOLD_ENV.",
            ) from None

    def _fit_to_worktree(self, environ: dict[str, str], cwd: str) -> None:
        if self._worktrees:
            from .worktrees import variables_for, worktree_around

            if found := worktree_around(cwd, self._worktrees):
                environ.update(variables_for(environ, *found))

    def _executable(self, provider: str, name: str) -> str:
        name = self._chosen(provider, name)
        setting = bin_setting(provider)
        hint = f"Use another provider, or ask the user to install it or set {setting} to its path."
        if os.sep not in name:
            if found := next(self._search.copies(name), None):
                return found
            places = ", ".join(self._search.places(name))
            raise Refusal(f"{name} was not found. Looked in: {places}.", hint, missing=True)
        if not os.path.isabs(name):
            raise Refusal(f"{name} is not an absolute path.", hint, missing=True)
        if not os.path.exists(name):
            raise Refusal(f"{name} was not found.", hint, missing=True)
        if not is_executable(name):
            raise Refusal(f"{name} is not an executable file.", hint, missing=True)
        return name

    def _chosen(self, provider: str, name: str) -> str:
        return self._expand(self._binaries.get(provider) or name)

    def _expand(self, path: str) -> str:
        home = self._environ.get("HOME")
        return home + path[1:] if home and (path == "~" or path.startswith("~/")) else path

    def _resolve(self, path: str, what: str) -> str:
        if not os.path.isabs(path):
            raise Refusal(f"{what} must be an absolute path, and {_quote(path)} is not")
        try:
            if "\0" in path:
                raise ValueError
            real = paths.resolve(path)
        except (ValueError, OSError):
            raise Refusal(f"{what} {_quote(path)} is not a valid path") from None
        roots = [self._expand(root) for root in self._roots]
        judged = [real]
        if roots and self._worktrees:
            from .worktrees import place_in_origin

            judged.append(place_in_origin(real, self._worktrees))
        inside = (
            os.path.join(place, "").startswith(os.path.join(paths.resolve(root), ""))
            for root in roots
            if os.path.isabs(root)
            for place in judged
        )
        if roots and not any(inside):
            raise Refusal(
                f"{what} {_quote(path)} is, once resolved, outside AGENTNAVE_ALLOWED_ROOTS "
                f"({', '.join(roots)})"
            )
        return real


def _quote(path: str) -> str:
    return repr(path if len(path) <= 300 else path[:300] + "...")


def _modified(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0.0
