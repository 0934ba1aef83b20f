"""Many runs at once: none may answer until all are alive."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from benchmarks import processes
from benchmarks.contenders import ALL, AT_ONCE, Contender, Released, enter
from benchmarks.report import OURS, Findings, Row, Target
from benchmarks.sampling import count_of, interleave
from benchmarks.stage import Order, Stage


def measure(quick: bool) -> Findings:
    few, many = (4, 16) if quick else (25, AT_ONCE)
    with Stage() as stage:
        servers = [enter(stage, kind) for kind in (*ALL, Released)]
        trials = {server.name: partial(_both_sizes, server, few, many) for server in servers}
        samples = interleave(trials, 1 if quick else 5, seconds=80)
    few_wall, few_cpu, many_wall, many_cpu = (
        {name: median(costs[index] for costs in runs) for name, runs in samples.items()}
        for index in range(4)
    )
    base = f"at {few}"
    rows = [
        Row(f"Time a run, {few} at once", few_wall),
        Row(
            f"Time a run, {many} at once",
            many_wall,
            target=Target(base, few_wall[OURS], 1.5),
            of_release=1,
        ),
        Row(f"CPU a run, {few} at once", few_cpu),
        Row(
            f"CPU a run, {many} at once",
            many_cpu,
            target=Target(base, few_cpu[OURS], 1.5),
            of_release=1,
        ),
    ]
    note = (
        f"Median of {count_of(samples)}: from a batch's first start to its last result, over "
        "the number of runs. Every answer was correct. CPU covers the server and all that it "
        f"starts. The concurrency limits of AgentNave and agent-dispatch are raised to {AT_ONCE}."
    )
    return Findings(rows, note)


def _both_sizes(server: Contender, few: int, many: int) -> tuple[float, ...]:
    return (*_cost_per_run(server, few), *_cost_per_run(server, many))


def _cost_per_run(server: Contender, runs: int) -> tuple[float, float]:
    stage, orders = server.stage, [Order("hold") for _ in range(runs)]
    cpu_before, began = processes.cpu_seconds(server.pid), time.perf_counter()
    with ThreadPoolExecutor(runs) as pool:
        with stage.gate_shut():
            outcomes = pool.map(server.run, orders)
            for order in orders:
                stage.await_pid(order)
        list(outcomes)
        seconds = time.perf_counter() - began
    cpu = processes.cpu_seconds(server.pid) - cpu_before
    server.tidy()
    return seconds / runs, cpu / runs
