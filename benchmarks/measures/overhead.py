"""Time added to a bare stand-in run, from start to result."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median

from benchmarks.contenders import ALL, AgentPrism, ClaudeCodeMcp, enter
from benchmarks.report import OURS, Findings, Row, Target
from benchmarks.sampling import interleave, timed
from benchmarks.stage import Order, Stage

_BARE, _ONE_CALL = "bare run", "one call"
_NOTE = (
    "Medians of up to {most} runs, less the bare run's. AgentNave's time includes the CLI's exit "
    "and the check that none of its descendants is left. agentprism replies with the CLI still "
    "alive (ending it is not timed), and calls `git` in any folder. agent-dispatch polls every "
    "250 ms. claude-code-mcp reads plain text, in one blocking call. Paced runs are 100 ms apart; "
    "back to back, each starts at the result of the last."
)

Runner = Callable[[Order, Path], object]


def measure(quick: bool) -> Findings:
    most = 5 if quick else 50
    with Stage() as stage:
        servers = {kind.name: enter(stage, kind) for kind in ALL}
        runners: dict[str, Runner] = {name: server.run for name, server in servers.items()}
        runners[_ONE_CALL] = servers[OURS].run_in_one_call
        runners[_BARE] = partial(_run_bare, stage.claude, stage.environment())

        def burst(runner: Runner, cwd: Path, length: int) -> list[float]:
            times = [timed(runner, Order(), cwd) for _ in range(length)]
            servers[AgentPrism.name].tidy()
            # The first of several had a pause before it.
            return times[1:] or times

        def case(title: str, cwd: Path, length: int, bursts: int) -> list[Row]:
            trials = {name: partial(burst, runner, cwd, length) for name, runner in runners.items()}
            samples = interleave(trials, bursts, seconds=45)
            return _rows(title, {name: median(chain(*runs)) for name, runs in samples.items()})

        repository = stage.repository(files=100)
        for server in servers.values():
            server.run(Order(), repository)
        rows = [
            *case("paced", stage.work, 1, most),
            *case("back to back", stage.work, 6, most // 5),
            *case("paced, in a small Git repository", repository, 1, most),
        ]
    return Findings(rows, _NOTE.format(most=most))


def _rows(title: str, times: dict[str, float]) -> list[Row]:
    bare = times.pop(_BARE)
    added = {name: seconds - bare for name, seconds in times.items()}
    one_call, blocking = added.pop(_ONE_CALL), added.pop(ClaudeCodeMcp.name)
    return [
        Row(
            f"Time added, start and wait, {title}",
            added | {_BARE: bare},
            target=Target(AgentPrism.name, added[AgentPrism.name], 1),
        ),
        Row(
            f"Time added, one call, {title}",
            {OURS: one_call, ClaudeCodeMcp.name: blocking},
            target=Target(f"{ClaudeCodeMcp.name} (stretch)", blocking, 1),
        ),
    ]


def _run_bare(claude: Path, env: dict[str, str], order: Order, cwd: Path) -> None:
    line = json.dumps({"type": "user", "message": {"role": "user", "content": order.prompt}})
    command = [claude, "--input-format=stream-json"]
    # With a time-out `subprocess` would poll for the exit, and so flatter every server.
    output = subprocess.check_output(command, input=f"{line}\n", cwd=cwd, env=env, text=True)
    order.check(json.loads(output.splitlines()[-1])["result"])
