"""A run that prints a great many events before its answer."""

from functools import partial

from benchmarks import processes
from benchmarks.contenders import WITH_START_AND_WAIT, Contender, Released, enter
from benchmarks.report import OURS, Findings, Row, Target, mib
from benchmarks.sampling import count_of, interleave, medians, timed
from benchmarks.stage import BLOCK_MB, Order, Stage


def measure(quick: bool) -> Findings:
    size = 10 if quick else 100
    with Stage() as stage:
        stage.write_events()
        servers = {kind.name: enter(stage, kind) for kind in (*WITH_START_AND_WAIT, Released)}
        trials = {name: partial(_flood, server, size) for name, server in servers.items()}
        samples = interleave(trials, 1 if quick else 7, seconds=45)
        peaks = {name: processes.peak_memory(server.pid) for name, server in servers.items()}
        tenfold = _flood(servers[OURS], 10 * size)
        tenfold_peak = processes.peak_memory(servers[OURS].pid)
    times = medians(samples)
    best = min((name for name in times if name not in (OURS, Released.name)), key=times.__getitem__)
    small, large = f"{size} MB", f"{10 * size:,} MB"
    rows = [
        Row(f"{small} of events", times, target=Target(best, times[best], 0.5)),
        Row(f"{large} of events", {OURS: tenfold}, target=Target(small, times[OURS], 11)),
        Row(f"Peak memory after {small}", peaks, mib),
        Row(
            f"Peak memory after {large}", {OURS: tenfold_peak}, mib, Target(small, peaks[OURS], 1.1)
        ),
    ]
    note = (
        f"Start to result, median of {count_of(samples)}; the larger size runs once. Lines of "
        "1,000 bytes: text, a tool call and its result, in turn. Linear and flat are judged with "
        "10% of slack. The peak is the server process's RSS. claude-code-mcp reads no events."
    )
    return Findings(rows, note)


def _flood(server: Contender, megabytes: int) -> float:
    seconds = timed(server.run, Order("flood", megabytes // BLOCK_MB))
    server.tidy()
    return seconds
