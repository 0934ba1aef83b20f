"""The server's memory while it keeps, and pages out, a great many commands or a large diff."""

from benchmarks import processes
from benchmarks.contenders import AgentNave, enter
from benchmarks.report import OURS, Findings, Row, Target, mib
from benchmarks.stage import BLOCK_MB, Order, Stage

_COMMANDS_A_BLOCK = BLOCK_MB * 1000 // 3
_FILE_BYTES = 500_000


def measure(quick: bool) -> Findings:
    tenth = 1 if quick else 10
    with Stage() as stage:
        stage.write_events()
        (stage.root / "text").write_text(f"{'a line of text ' * 6}\n" * (_FILE_BYTES // 91))
        peaks = {
            f"{tenth * _COMMANDS_A_BLOCK:,} commands": [
                _peak_after(stage, Order("flood", blocks), "commands") for blocks in (1, tenth)
            ],
            f"a diff of {10 * tenth} MB": [
                _peak_after(stage, Order("copy", 2 * megabytes), "diff")
                for megabytes in (tenth, 10 * tenth)
            ],
        }
    rows = [
        Row(f"Peak memory with {name}", {OURS: large}, mib, Target("a tenth of it", small, 1.1))
        for name, (small, large) in peaks.items()
    ]
    return Findings(rows, "A new server's peak RSS, once every page of the view has been read.")


def _peak_after(stage: Stage, order: Order, view: str) -> float:
    ours = enter(stage, AgentNave)
    run = ours.run(order, stage.repository(1) if view == "diff" else stage.work)
    size, cursor = 0, "0"
    while cursor:
        page = ours.server.call("read_agent", invocation_id=run, view=view, cursor=cursor)
        size, cursor = size + len(page["text"]), page["next_cursor"]
    least = _FILE_BYTES if view == "diff" else _COMMANDS_A_BLOCK * 1000
    assert size > 0.99 * least * order.count, size
    return processes.peak_memory(ours.pid)
