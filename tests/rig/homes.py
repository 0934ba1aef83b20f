"""A throw-away user for real CLIs: a HOME, a repository, and an environment built from nothing."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

from tests.rig.clis import NODE, PINS, executable, pinned_executable, rig_directory
from tests.rig.configs import CONFIGURE, Setup
from tests.rig.isolation import require_isolation

# Linked where the machine has them. No coding CLI may ever be listed here.
_PROGRAMS = """
    node sh bash git bwrap socat rg tmux ps pgrep setsid nohup timeout env which getconf id whoami
    uname hostname locale tty stty awk basename cat chmod cksum cp cut date dd diff dirname echo
    false find grep head kill ln ls mkdir mkfifo mktemp mv printenv printf pwd readlink realpath rm
    rmdir sed seq sleep sort stat tail tee test touch tr true uniq wc xargs yes
"""


class Sandbox:
    """`with Sandbox(model.url, "claude", "codex") as box:` sets those CLIs up in one HOME.

    Run them in `box.work` with `box.env`. Its PATH is `box.bin` alone, which holds the named
    CLIs and common programs. `permissive` writes a user config that allows the shell and file
    writes unasked; `retries` is how often a failed request is repeated, where a CLI can be told.
    `context_tokens` is the model's context window, for the CLIs that take it from their config:
    codex, grok and opencode. `version` is one of those that `tests.rig.clis` describes.
    """

    def __init__(
        self,
        model_url: str,
        *providers: str,
        signed_in: bool = True,
        permissive: bool = False,
        retries: int = 0,
        context_tokens: int | None = None,
        version: str | None = None,
    ) -> None:
        require_isolation()
        clis = {provider: executable(provider, version) for provider in providers}
        if any(PINS[provider].needs_new_node for provider in providers):
            clis["node"] = pinned_executable("node", NODE)
        # Not the system's temp folder: codex will not put its helpers there, and sandboxes
        # leave it writable.
        scratch = rig_directory() / "scratch"
        scratch.mkdir(parents=True, exist_ok=True)
        self.root = Path(tempfile.mkdtemp(prefix="", dir=scratch))
        self.home, self.work, self.bin = (self.root / name for name in ("home", "work", "bin"))
        for folder in (self.home, self.work, self.bin, self.root / "tmp"):
            folder.mkdir()
        self._link_programs(clis)
        self.env = self._bare_environment()
        for provider in providers:
            url = f"{model_url}/{provider}"
            setup = Setup(self.home, self.work, url, signed_in, permissive, retries, context_tokens)
            self.env |= CONFIGURE[provider](setup)
        self._make_repository()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # A CLI that was just stopped may still be writing.
        shutil.rmtree(self.root, ignore_errors=True)

    def commit(self, message: str) -> None:
        """Commits all that is in `work`."""
        self._git("add", "-A")
        self._git("commit", "-q", "--allow-empty", "-m", message)

    def _link_programs(self, clis: dict[str, Path]) -> None:
        found = {name: path for name in _PROGRAMS.split() if (path := shutil.which(name))}
        # The python3 on PATH may be a version manager's shim, which needs the real HOME.
        for name, path in {**found, "python3": sys.executable, **clis}.items():
            (self.bin / name).symlink_to(Path(path).resolve())
        # Shell tools start login shells, in which /etc/profile brings the machine's PATH back.
        (self.home / ".profile").write_text(f"export PATH={shlex.quote(str(self.bin))}\n")

    def _bare_environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            "SHELL": str(self.bin / "bash"),
            "TMPDIR": str(self.root / "tmp"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "NODE_COMPILE_CACHE": str(rig_directory() / "compile-cache"),  # Node 22 and later
        }

    def _make_repository(self) -> None:
        identity = "[user]\nname = Rig\nemail = rig@example.invalid\n"
        (self.home / ".gitconfig").write_text(identity)
        self._git("init", "-q", "-b", "main", "--template=")
        self.commit("Start")

    def _git(self, *arguments: str) -> None:
        subprocess.run(["git", *arguments], cwd=self.work, env=self.env, check=True)
