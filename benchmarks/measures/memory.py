"""The PSS of a server with all its helpers, at rest and for each live run."""

import time

from benchmarks import processes
from benchmarks.contenders import ALL, Contender, Released, minimal_server, warm_up
from benchmarks.report import OURS, Findings, Row, Rule, Target, mib
from benchmarks.stage import Order, Stage

_MINIMAL = "minimal SDK server"
_SETTLE_SECONDS = 0.5
_MIB_A_RUN = 5


def measure(quick: bool) -> Findings:
    live = 3 if quick else 8
    with Stage() as stage:
        # One at a time, since servers that share libraries would lower each other's PSS.
        with minimal_server(stage) as minimal:
            floor = _pss(stage, minimal.process.pid)
        readings = {kind.name: _readings(stage, kind, live) for kind in (*ALL, Released)}
    fresh, used, per_run = (
        {name: figures[index] for name, figures in readings.items()} for index in range(3)
    )
    target = Target(_MINIMAL, floor, 1.15)
    rule = Rule(f"≤ {_MIB_A_RUN} MiB", per_run[OURS] <= _MIB_A_RUN)
    rows = [
        Row("Memory after `tools/list`", fresh | {_MINIMAL: floor}, mib, target, of_release=1),
        Row("Memory at rest after a run", used, mib, target, of_release=1),
        Row(f"Memory for each of {live} live runs", per_run, mib, rule, of_release=1),
    ]
    note = (
        "PSS of the server and its descendants, without the stand-ins; one reading each, with the "
        "SDK loaded. After a run, AgentNave's includes the spare keeper."
    )
    return Findings(rows, note)


def _readings(stage: Stage, kind: type[Contender], live: int) -> tuple[float, float, float]:
    with kind(stage) as server:
        server.await_loading()
        fresh = _pss(stage, server.pid)
        warm_up(server)
        used = _pss(stage, server.pid)
        orders = [Order("hold") for _ in range(live)]
        with stage.gate_shut():
            handles = [server.start(order, stage.work) for order in orders]
            for order in orders:
                stage.await_pid(order)
            busy = _pss(stage, server.pid)
        for order, handle in zip(orders, handles, strict=True):
            order.check(server.wait(handle))
        server.tidy()
    return fresh, used, (busy - used) / live


def _pss(stage: Stage, pid: int) -> float:
    time.sleep(_SETTLE_SECONDS)
    own = (p for p in processes.family(pid) if str(stage.claude) not in processes.command_line(p))
    total = sum(map(processes.pss, own))
    assert total, "/proc gives no PSS here"
    return total
