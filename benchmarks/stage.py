"""Where the stand-in runs: a throw-away folder, and the orders that `claude.sh` understands."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.waiting import eventually

STAND_IN = Path(__file__).with_name("claude.sh")
BLOCK_MB = 10
_LINE_BYTES = 1000
_serial = itertools.count(1)


@dataclass(frozen=True)
class Order:
    """Each has its own answer, so that no cached or crossed reply passes."""

    verb: str = "answer"
    count: int = 0
    token: str = field(default_factory=lambda: f"t{next(_serial)}")

    @property
    def prompt(self) -> str:
        return f"BENCH:{self.verb}:{self.token}:{self.count}"

    def check(self, answer: object) -> None:
        assert answer == f"answer-{self.token}", f"{self.prompt} was answered with {answer!r:.300}"


class Stage(ExitStack):
    """The PATH of its environments has the stand-in, `cat` and `git`, and nothing else."""

    def __init__(self) -> None:
        super().__init__()
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-")))
        self.work, self.bin = self.root / "work", self.root / "bin"
        self.work.mkdir()
        self.bin.mkdir()
        self.claude = self.bin / "claude"
        shutil.copyfile(STAND_IN, self.claude)
        self.claude.chmod(0o755)
        for name in ("cat", "git"):
            found = shutil.which(name)
            assert found, f"The benchmarks need {name}."
            (self.bin / name).symlink_to(found)
        os.mkfifo(self.work / "gate")

    def environment(self) -> dict[str, str]:
        """With a new, empty HOME."""
        home = tempfile.mkdtemp(prefix="home-", dir=self.root)
        return {"HOME": home, "PATH": str(self.bin), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}

    @contextmanager
    def gate_shut(self) -> Iterator[None]:
        """Runs that were ordered to `hold` answer once this ends, or this process does."""
        writer = os.open(self.work / "gate", os.O_RDWR)
        try:
            yield
        finally:
            os.close(writer)

    def await_pid(self, order: Order) -> int:
        """The stand-in's process id, once it holds or floods."""
        path = self.work / f"{order.token}.pid"
        return int(eventually(lambda: path.exists() and path.read_text()))

    def stop_flood(self, order: Order) -> None:
        (self.work / f"{order.token}.stop").touch()

    def write_events(self) -> None:
        """The block that `flood` repeats: text, a tool call and its result, in turn."""
        lines = map(_event_line, range(BLOCK_MB * 1_000_000 // _LINE_BYTES))
        (self.work / "events").write_text("".join(lines))

    def repository(self, files: int) -> Path:
        """A clean Git work tree of that many files, 100 to a folder."""
        folder = Path(tempfile.mkdtemp(prefix="repository-", dir=self.root))
        for number in range(files):
            path = folder / f"{number // 100}" / f"{number}.txt"
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"line {number % 100}\n" * 100)
            # Git reads a file in full, each time, while it is as new as the index.
            os.utime(path, (1e9, 1e9))
        identity = "-c user.name=Benchmark -c user.email=benchmark@example.invalid"
        for command in ("init -q -b main", "add .", f"{identity} -c gc.auto=0 commit -qm Start"):
            self.git(folder, *command.split())
        return folder

    def git(self, folder: Path, *arguments: str) -> str:
        env = self.environment()
        return subprocess.check_output(
            ["git", *arguments], cwd=folder, env=env, text=True, timeout=120
        )


def _event_line(number: int) -> str:
    call = f"toolu_{number // 3}"
    role, block = (
        ("assistant", {"type": "text", "text": "@"}),
        ("assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "@"}}),
        ("user", {"type": "tool_result", "tool_use_id": call, "content": "@"}),
    )[number % 3]
    message = {"id": f"msg_{number // 3}", "role": role, "model": "stand-in", "content": [block]}
    line = json.dumps({"type": role, "message": message, "parent_tool_use_id": None}) + "\n"
    filler = "some words of an event " * 50
    return line.replace("@", filler[: _LINE_BYTES - len(line) + 1])
