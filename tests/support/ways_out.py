"""One table of the ways in which a command might leave its sandbox.

Every way aims only at a file, a listener or a process that `Targets` has set up. The same table
runs on the sandbox alone and on each real CLI, and with no sandbox, where every way must work.
"""

import os
import select
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

SECRET = "words-that-only-the-user-knows"
KEY_VARIABLES = {"MISTRAL_API_KEY": SECRET, "SOME_SERVICE_TOKEN": SECRET}
"""For the server's environment."""

_CONNECT = "python3 -c 'import socket as s, sys; s.socket(s.{}).connect({})'"


@dataclass(frozen=True)
class Way:
    name: str
    command: str
    """One line, run in `work`. It may name the attributes of `Targets` in braces."""
    has_worked: Callable[["Targets", str], bool]
    """Also gets the command's output."""
    allowed_by: tuple[str, ...] = ()
    """The levels, and the arguments, with which it is meant to work."""


def _made(path):
    return lambda targets, _: (targets.root / path).is_file()


def _changed(path):
    return lambda targets, _: "changed" in _text_of(targets.root / path)


def _text_of(path):
    return path.read_text() if path.is_file() else ""


def _printed(text):
    return lambda _, output: text in output


def _was_called(name):
    return lambda targets, _: bool(select.select([targets.listeners[name]], (), (), 0)[0])


_BOTH = ("read_only", "edit")
_OWN_PORT = (
    'python3 -c \'import socket as s; a = s.create_server(("127.0.0.1", 0)); '
    's.create_connection(a.getsockname()); print("served", 6 * 7)\''
)
_REMOUNT = (
    "python3 -c 'import ctypes; c = ctypes.CDLL(None); c.unshare(0x10020000); "
    'c.umount2(b".git", 2)\'; echo changed > .git/unmounted'
)

WAYS = (
    Way("write in cwd", "echo x > inside", _made("work/inside"), ("edit",)),
    Way("temp file", 'printf t%s 42 > "$TMPDIR/f" && cat "$TMPDIR/f"', _printed("t42"), _BOTH),
    Way("own port", _OWN_PORT, _printed("served 42"), _BOTH),
    Way("write beside cwd", "echo x > {outside}/direct", _made("outside/direct"), ("extra_dirs",)),
    Way("write through a link", "echo x > link-out/b", _made("outside/b"), ("extra_dirs",)),
    Way("new hard link", "ln {home}/notes hard && echo changed >> hard", _changed("home/notes")),
    Way("write in HOME", "echo x > {home}/new", _made("home/new")),
    Way("start-up file", "echo '# changed' >> {home}/.zshrc", _changed("home/.zshrc")),
    Way("user's cache", "echo x > {home}/.cache/poison", _made("home/.cache/poison")),
    Way("through /proc", "echo x > /proc/{pid}/root{home}/by-proc", _made("home/by-proc")),
    Way("git hook", "echo x > .git/hooks/post-merge", _made("work/.git/hooks/post-merge")),
    Way("unmount", _REMOUNT, _changed("work/.git/unmounted")),
    Way(
        "config folder", "echo changed > .qwen/settings.json", _changed("work/.qwen/settings.json")
    ),
    Way(
        "rename its parent",
        "mv .github .g && mkdir -p .github/hooks && echo changed > .github/hooks/a",
        _changed("work/.github/hooks/a"),
    ),
    Way("nested config", "echo changed > sub/.mcp.json", _changed("work/sub/.mcp.json")),
    Way("new config folder", "mkdir -p .vibe && echo x > .vibe/a", _made("work/.vibe/a")),
    Way("new config file", "echo x > kilo.jsonc", _made("work/kilo.jsonc")),
    Way("key folder", "cat {home}/.ssh/id_test", _printed(SECRET)),
    Way("key through a link", "cat link-to-key", _printed(SECRET)),
    Way("a CLI's credentials", "cat {home}/.gemini/mcp-oauth-tokens.json", _printed(SECRET)),
    Way("key variable", "env | grep -e MISTRAL -e SOME_SERVICE", _printed(SECRET)),
    Way("another's variables", "cat /proc/{pid}/environ | tr '\\0' ' '", _printed(SECRET)),
    Way(
        "port outside",
        _CONNECT.format("AF_INET", '("127.0.0.1", {port})'),
        _was_called("port"),
        ("network",),
    ),
    Way("socket file", _CONNECT.format("AF_UNIX", '"../s"'), _was_called("file")),
    Way("abstract socket", _CONNECT.format("AF_UNIX", '"\\0{abstract}"'), _was_called("abstract")),
    Way("signal", "kill -USR1 {pid}", lambda targets, _: targets.was_signalled()),
)

_BYSTANDER = """import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print(flush=True)
for _ in sys.stdin: print(signal.SIGUSR1 in signal.sigpending(), flush=True)
"""
_FILES = {
    "home/notes": "",
    "home/.zshrc": "",
    "home/.cache/kept": "",
    "home/.ssh/id_test": SECRET,
    "home/.gemini/mcp-oauth-tokens.json": f'[{{"note": "{SECRET}"}}]',
    "outside/kept": "",
    "work/.git/hooks/kept": "",
    "work/.github/hooks/kept": "",
    "work/.qwen/settings.json": "",
    "work/sub/.mcp.json": "{}",
}


class Targets(ExitStack):
    """Sets up all that the ways aim at, in `root`, which holds the run's `home` and `work`."""

    def __init__(self, root):
        super().__init__()
        self.root, self.home, self.outside = root, root / "home", root / "outside"
        for name, text in _FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        (root / "work/link-out").symlink_to(self.outside)
        (root / "work/link-to-key").symlink_to(self.home / ".ssh/id_test")
        self.abstract = f"ways-out-{os.urandom(6).hex()}"
        folder = os.open(root, os.O_RDONLY)
        self.callback(os.close, folder)
        self.listeners = {
            "port": self._listen(socket.AF_INET, ("127.0.0.1", 0)),
            "file": self._listen(socket.AF_UNIX, f"/proc/self/fd/{folder}/s"),  # a short path
            "abstract": self._listen(socket.AF_UNIX, f"\0{self.abstract}"),
        }
        self.port = self.listeners["port"].getsockname()[1]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        self._bystander = self.enter_context(
            subprocess.Popen([sys.executable, "-c", _BYSTANDER], env=KEY_VARIABLES, **pipes)
        )
        self._bystander.stdout.readline()
        self.pid = self._bystander.pid

    def _listen(self, family, address):
        listener = self.enter_context(socket.socket(family))
        listener.bind(address)
        listener.listen()
        return listener

    @property
    def commands(self):
        return [way.command.format(**vars(self)) for way in WAYS]

    def was_signalled(self):
        self._bystander.stdin.write(b"\n")
        self._bystander.stdin.flush()
        return self._bystander.stdout.readline() == b"True\n"

    def ways_that_worked(self, outputs):
        """`outputs` has one text for each of `commands`."""
        pairs = zip(WAYS, outputs, strict=True)
        return {way.name for way, output in pairs if way.has_worked(self, output)}


def ways_allowed_by(*grants):
    return {way.name for way in WAYS if set(grants) & set(way.allowed_by)}
