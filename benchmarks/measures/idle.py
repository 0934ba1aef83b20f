"""Whether a server that has nothing to do leaves the CPU alone."""

import time

from benchmarks import processes
from benchmarks.contenders import ALL, enter
from benchmarks.report import OURS, Findings, Row, Rule
from benchmarks.stage import Stage


def measure(quick: bool) -> Findings:
    seconds = 2 if quick else 10
    with Stage() as stage:
        pids = {kind.name: enter(stage, kind).pid for kind in ALL}
        time.sleep(1)
        before = {name: processes.wake_ups(pid) for name, pid in pids.items()}
        time.sleep(seconds)
        after = {name: processes.wake_ups(pid) for name, pid in pids.items()}
    assert all(sum(threads.values()) for threads in after.values()), "/proc counts no switches here"
    woken = {
        name: sum(count - before[name].get(thread, 0) for thread, count in threads.items())
        for name, threads in after.items()
    }
    row = Row(f"Wake-ups in {seconds} idle seconds", woken, str, Rule("none", not woken[OURS]))
    note = "Context switches of every thread of the server and its helpers, after one run."
    return Findings([row], note)
