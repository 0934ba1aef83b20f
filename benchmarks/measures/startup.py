"""From spawning a server to its reply to `tools/list`."""

import re
import subprocess
import sys
import time
from functools import partial

from agentnave.version import VERSION
from benchmarks.contenders import ALL, Contender, minimal_server
from benchmarks.report import OURS, Findings, Row, Rule, Target
from benchmarks.sampling import count_of, interleave, medians
from benchmarks.stage import Stage
from tests.support.server import COMMAND

_IMPORT = "`import mcp.server`"


def measure(quick: bool) -> Findings:
    with Stage() as stage:
        trials = {kind.name: partial(_list_tools, stage, kind) for kind in ALL}
        trials[_IMPORT] = partial(_import_sdk, stage)
        trials["minimal SDK server"] = partial(_list_minimal_tools, stage)
        samples = interleave(trials, 1 if quick else 9, seconds=40, pause=0)
        loaded = _sdk_modules_for_version(stage)
    times = medians(samples)
    rows = [
        Row("Spawn to `tools/list`", times, target=Target(_IMPORT, times[_IMPORT], 1.15)),
        Row("SDK modules that `--version` imports", {OURS: loaded}, str, Rule("none", not loaded)),
    ]
    note = (
        f"Median of {count_of(samples)}, with the handshake and with bytecode compiled. The bare "
        "import is timed until it is done, without the interpreter's slow exit. The two Python "
        "peers load version 1 of the SDK, and AgentNave version 2."
    )
    return Findings(rows, note)


def _list_tools(stage: Stage, kind: type[Contender]) -> float:
    began = time.perf_counter()
    with kind(stage):
        return time.perf_counter() - began


def _list_minimal_tools(stage: Stage) -> float:
    began = time.perf_counter()
    with minimal_server(stage):
        return time.perf_counter() - began


def _import_sdk(stage: Stage) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-c", "import mcp.server, os; os._exit(0)"]
    # A pipe's end is seen at once; a bare wait with a time-out would poll.
    subprocess.check_output(command, env=stage.environment(), cwd=stage.root, timeout=60)
    return time.perf_counter() - began


def _sdk_modules_for_version(stage: Stage) -> int:
    env = stage.environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        [*COMMAND, "--version"], env=env, capture_output=True, text=True, check=True, timeout=60
    )
    packages = re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE)
    assert VERSION in done.stdout and "agentnave" in packages, done
    return sum(package in ("mcp", "mcp_types") for package in packages)
