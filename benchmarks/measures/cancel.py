"""From the cancel call until it has been answered and the CLI's process is gone."""

import os
import select
import time
from functools import partial

from benchmarks.contenders import (
    WITH_START_AND_WAIT,
    AgentDispatch,
    AgentNave,
    Contender,
    Released,
    enter,
)
from benchmarks.report import Findings, Row, Target
from benchmarks.sampling import PAUSE_SECONDS, count_of, interleave, medians
from benchmarks.stage import Order, Stage


def measure(quick: bool) -> Findings:
    with Stage() as stage:
        kinds = (*WITH_START_AND_WAIT, Released)
        trials = {kind.name: partial(_cancel, enter(stage, kind)) for kind in kinds}
        with stage.gate_shut():
            samples = interleave(trials, 2 if quick else 15, seconds=40)
    times = medians(samples)
    target = Target(AgentDispatch.name, times[AgentDispatch.name], 2)
    note = (
        f"Median of {count_of(samples)}, on a busy stand-in that dies of SIGTERM. AgentNave asks "
        "first, and replies once the whole tree is gone. agent-dispatch kills without asking or "
        "confirming. agentprism closes stdin and waits 2 s before it signals."
    )
    row = Row("Cancel, until the process is gone", times, target=target, of_release=1)
    return Findings([row], note)


def _cancel(server: Contender) -> float:
    order = Order("hold")
    handle = server.start(order, server.stage.work)
    process = os.pidfd_open(server.stage.await_pid(order))

    def is_gone(patience: float) -> bool:
        return bool(select.select([process], [], [], patience)[0])

    try:
        time.sleep(PAUSE_SECONDS)
        assert not is_gone(0), "the stand-in left before the cancel"
        began = time.perf_counter()
        server.cancel(handle)
        assert is_gone(0 if isinstance(server, AgentNave) else 10), (
            f"{server.name} left the CLI running"
        )
        return time.perf_counter() - began
    finally:
        os.close(process)
