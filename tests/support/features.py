"""The sandbox, worktrees and detaching, switched on for runs of the stand-in under load.

The soak and the kill tests share this. A wrong outcome raises `AssertionError`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from tests.support.repositories import repository
from tests.support.sandboxed import link_programs
from tests.support.standin import standin_env
from tests.support.waiting import is_alive
from tests.support.workspace import registered

NAMES = ("sandbox", "isolate", "detach")


def names_in(text):
    """The features in a list with commas."""
    names = frozenset(filter(None, text.split(",")))
    if unknown := names - set(NAMES):
        raise ValueError(f"no feature {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    return names


class Features:
    """`on` has the features that the server allows. `used` is those of one run."""

    def __init__(self, folder, on):
        self.folder, self.on = folder, on
        self.work, self.project = folder / "work", folder / "project"
        self.temporary, self.notes = folder / "tmp", folder / "notes"
        for each in (self.work, self.temporary, self.notes):
            each.mkdir(exist_ok=True)
        standin_env(folder)
        if "sandbox" in on:
            link_programs(folder / "bin", "readlink")
        if "isolate" in on:
            repository(self.project, "file", "sub/file")

    @property
    def settings(self):
        settings = {"TOOLSETS": "team,workspace"} if "isolate" in self.on else {}
        return settings | ({"STATE_DIR": self.folder / "state"} if "detach" in self.on else {})

    @property
    def env(self):
        # A keeper inherits no variable but the loader's, and `processes` must know it by one.
        return {"TMPDIR": self.temporary, "LD_LIBRARY_PATH": self.folder / "no-libraries"}

    def task(self, used, token, script):
        """A run that writes the file `token`, and then goes on with `script`.

        In the sandbox, a command writes it. A second command is still running during `script`.
        """
        task = {"provider": "claude", "cwd": str(self.project if "isolate" in used else self.work)}
        task |= dict.fromkeys(used & {"isolate", "detach"}, True)
        if "sandbox" in used:
            stubborn = f"trap '' TERM; echo began; sleep 3600; : {token} stays"
            task["access"] = "edit"
            script = (
                f"write({str(self.notes / token)!r}, os.environ['AGENTNAVE_SHELL']); "
                f"shell('readlink /proc/self/ns/pid > {token}'); "
                f"begin_shell({stubborn!r}).stdout.readline(); {script}"
            )
        elif "isolate" in used:
            script = f"write({token!r}, {token!r}); {script}"
        return task | {"prompt": script}

    def check(self, used, token, result):
        """That the run's file is where it belongs, and that its sandbox has gone."""
        if result["status"] == "succeeded" and used - {"detach"}:
            folder = Path(result["worktree"]) if "isolate" in used else self.work
            text = (folder / token).read_text()
            if "sandbox" in used:
                is_other = text.strip() != os.readlink("/proc/self/ns/pid")
                assert text.startswith("pid:") and is_other, f"it had no sandbox: {text}"
            if "isolate" in used:
                assert result["changed_files"] == [token], f"wrong changed_files: {result}"
                assert not (self.project / token).exists(), "it wrote to the original"
        if (note := self.notes / token).exists():
            assert not Path(note.read_text()).parents[1].exists(), "its sandbox's folder is left"
            left = [pid for pid, line in self.processes().items() if f": {token} stays" in line]
            assert not left, f"its sandboxed command {left} outlived the result"

    def resolve(self, server, run, token, result, action):
        """Applies or discards the run's worktree, if that was kept."""
        if not ((worktree := result.get("worktree")) and Path(worktree).exists()):
            return
        has_written = Path(worktree, token).exists()
        server.call("resolve_changes", invocation_id=run, action=action)
        assert not Path(worktree).exists(), f"its worktree is left after {action}"
        if action == "apply" and has_written:
            (self.project / token).unlink()  # Or each later worktree would be larger.

    def processes(self):
        """The command line of whatever names the folder, has it in a variable, or works in it."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                command, environ = (
                    (process / name).read_bytes() for name in ("cmdline", "environ")
                )
                facts = command + environ + bytes((process / "cwd").readlink())
                if bytes(self.folder) in facts and is_alive(process.name):
                    found[int(process.name)] = os.fsdecode(command).replace("\0", " ").strip()
        return found

    def files_left(self):
        """What should be gone once every run has ended, and its worktree is resolved."""
        left = [f"temporary file {path.name}" for path in self.temporary.iterdir()]
        # The sandbox's placeholders are the only other files that can be there.
        left += [f"placeholder {path.name}" for path in self.work.iterdir() if not _is_token(path)]
        if "isolate" in self.on:
            left += [f"worktree {path}" for path in registered(self.project)]
            strange = set(os.listdir(self.project)) - {".git", "file", "sub"}
            left += [f"{name} in the original" for name in strange]
        return left


def _is_token(path):
    return re.fullmatch(r"run[\d-]+", path.name)
