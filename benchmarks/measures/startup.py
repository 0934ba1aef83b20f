"""From spawning a server to its reply to `tools/list`, and to the result of a first run."""

import re
import subprocess
import time
from functools import partial

from agentnave.version import VERSION
from benchmarks.contenders import ALL, ClaudeCodeMcp, Contender, Released, minimal_server
from benchmarks.report import OURS, Findings, Row, Rule, Target
from benchmarks.sampling import count_of, interleave, medians
from benchmarks.stage import Order, Stage
from tests.support.server import COMMAND

_MINIMAL = "minimal SDK server"


def measure(quick: bool) -> Findings:
    with Stage() as stage:
        trials = {kind.name: partial(_list_tools_and_run, stage, kind) for kind in (*ALL, Released)}
        trials[_MINIMAL] = partial(_list_minimal_tools, stage)
        samples = interleave(trials, 1 if quick else 15, seconds=90, pause=0)
        loaded = _sdk_modules_for_version(stage)
    listed, answered = (
        medians({name: [pair[index] for pair in pairs] for name, pairs in samples.items()})
        for index in range(2)
    )
    rival = ClaudeCodeMcp.name
    rows = [
        Row("Spawn to `tools/list`", listed, target=Target(rival, listed[rival], 1)),
        Row("Spawn to a first run's result", answered, of_release=1),
        Row("SDK modules that `--version` imports", {OURS: loaded}, str, Rule("none", not loaded)),
    ]
    note = (
        f"Median of {count_of(samples)}, with the handshake and with bytecode compiled. The run "
        "starts as soon as the tools are listed; the minimal server only lists its tool. The two "
        "Python peers load version 1 of the SDK, and AgentNave version 2."
    )
    return Findings(rows, note)


def _list_tools_and_run(stage: Stage, kind: type[Contender]) -> tuple[float, float]:
    began = time.perf_counter()
    with kind(stage) as server:
        listed = time.perf_counter() - began
        server.run(Order())
        answered = time.perf_counter() - began
        server.tidy()
    return listed, answered


def _list_minimal_tools(stage: Stage) -> tuple[float, float]:
    began = time.perf_counter()
    with minimal_server(stage):
        listed = time.perf_counter() - began
    return listed, listed


def _sdk_modules_for_version(stage: Stage) -> int:
    env = stage.environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        [*COMMAND, "--version"], env=env, capture_output=True, text=True, check=True, timeout=60
    )
    packages = re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE)
    assert VERSION in done.stdout and "agentnave" in packages, done
    return sum(package in ("mcp", "mcp_types") for package in packages)
