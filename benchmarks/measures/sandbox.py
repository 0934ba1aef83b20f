"""What the sandbox adds to a command, as the CLI that runs it sees it."""

import json
import uuid
from pathlib import Path
from statistics import median

import anyio

from agentnave.adapters.posix.launcher import PosixLauncher
from agentnave.adapters.posix.sandbox import KeeperSandbox
from agentnave.adapters.providers.common.sandbox import rewritten
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.application.ports.sandbox import SandboxSpec, StandInShell
from benchmarks.report import OURS, Findings, Row, Rule
from benchmarks.stage import Stage
from tests.support.launching import PYTHON, read_all
from tests.support.sandboxed import link_programs

_MOST_SECONDS = 0.015
_COMMAND = "echo done"
# It stands in for a CLI, and prints each round's times: bare, rewritten, and through the stand-in.
_CLI = """import json, os, subprocess, sys, time
def timed(shell, command):
    time.sleep(0.02)
    began = time.perf_counter()
    assert subprocess.check_output([shell, "-c", command]) == b"done\\n"
    return time.perf_counter() - began
plain, rewritten, rounds = sys.argv[1:]
calls = ("bash", plain), ("bash", rewritten), (os.environ["SHELL"], plain)
print(json.dumps([[timed(*call) for call in calls] for _ in range(int(rounds))]))
"""


def measure(quick: bool) -> Findings:
    rounds, files = (5, 2000) if quick else (100, 50_000)
    rows: list[Row] = []
    with Stage() as stage:
        link_programs(stage.bin)
        small, large = stage.repository(100), stage.repository(files)
        cases = {
            "`read_only`": (small, ()),
            "`edit`, 100 files": (small, (str(small),)),
            f"`edit`, {files:,} files": (large, (str(large),)),
        }
        for name, (cwd, writable) in cases.items():
            times = anyio.run(_time_commands, stage, cwd, writable, rounds)
            added = median(rewritten - bare for bare, rewritten, _ in times)
            figures = {
                OURS: added,
                "by the stand-in shell": median(stand_in - bare for bare, _, stand_in in times),
                "bare command": median(bare for bare, _, _ in times),
            }
            target = Rule("≤ 15 ms", added <= _MOST_SECONDS)
            rows.append(Row(f"Time the sandbox adds to a command, {name}", figures, target=target))
    return Findings(rows, f"Median of {rounds} pairs of `{_COMMAND}`.")


async def _time_commands(
    stage: Stage, cwd: Path, writable: tuple[str, ...], rounds: int
) -> list[list[float]]:
    environ = stage.environment()
    for folder in (".cache", ".npm", ".ssh", ".aws"):
        Path(environ["HOME"], folder).mkdir()
    launcher = PosixLauncher(environ=environ)
    try:
        sandbox = KeeperSandbox(launcher)
        assert not (problem := (await sandbox.report()).problem), problem
        wanted = SandboxSpec(writable, False, False, StandInShell(("SHELL",), "UNUSED"))
        args = ("-I", "-S", "-c", _CLI, _COMMAND, rewritten(_COMMAND), str(rounds))
        spec = LaunchSpec(args, sandbox=wanted).confined_by(sandbox)
        process = await launcher.launch(PYTHON, spec, str(cwd), str(uuid.uuid4()))
        stdout, stderr = await read_all(process)
        assert not stderr, stderr
        return json.loads(stdout)
    finally:
        await launcher.aclose()
