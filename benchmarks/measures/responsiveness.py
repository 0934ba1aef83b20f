"""How long a tool call takes while another run floods the server with events."""

import math
import time
from functools import partial
from itertools import chain

from benchmarks.contenders import WITH_START_AND_WAIT, Contender, enter
from benchmarks.report import OURS, Findings, Row, Target
from benchmarks.sampling import PAUSE_SECONDS, count_of, interleave, rounds, timed
from benchmarks.stage import Order, Stage
from tests.support.waiting import is_alive

_GAP_SECONDS = 0.002
_MOST_BLOCKS = 1000


def measure(quick: bool) -> Findings:
    calls, seconds = (30, 1) if quick else (250, 2.5)
    with Stage() as stage:
        stage.write_events()
        trials = {
            kind.name: partial(_idle_then_flooded, enter(stage, kind), calls, seconds)
            for kind in WITH_START_AND_WAIT
        }
        samples = interleave(trials, 1 if quick else 3, seconds=30)
    idle, flooded = (
        {name: list(chain(*(pair[phase] for pair in pairs))) for name, pairs in samples.items()}
        for phase in (0, 1)
    )
    idle_p99, flooded_p99 = ({name: _p99(s[name]) for name in s} for s in (idle, flooded))
    rows = [
        Row("Tool call when idle, p99", idle_p99),
        Row("Tool call in a flood, p99", flooded_p99, target=Target("idle", idle_p99[OURS], 10)),
    ]
    note = (
        "The call is a wait for a run that has finished, one at a time and 2 ms apart. AgentNave "
        f"answered {len(flooded[OURS])} in the flood, and each server at least {count_of(flooded)}."
    )
    return Findings(rows, note)


def _idle_then_flooded(server: Contender, calls: int, seconds: float) -> tuple[list[float], ...]:
    stage, earlier, flood = server.stage, Order(), Order("flood", _MOST_BLOCKS)
    finished = server.run(earlier)

    def call() -> float:
        time.sleep(_GAP_SECONDS)
        return timed(lambda: earlier.check(server.wait(finished)))

    time.sleep(PAUSE_SECONDS)
    idle = [call() for _ in rounds(calls, seconds)]
    handle = server.start(flood, stage.work)
    pid = stage.await_pid(flood)
    flooded = [call() for _ in rounds(calls, seconds)]
    assert is_alive(pid), "the flood ended before the calls did"
    stage.stop_flood(flood)
    flood.check(server.wait(handle))
    server.tidy()
    return idle, flooded


def _p99(times: list[float]) -> float:
    return sorted(times)[math.ceil(0.99 * len(times)) - 1]
