"""Making reports fit a reply: shorten texts, then leave out structured output, then entries."""

from bisect import bisect_right
from collections.abc import Sequence

from agentnave.adapters.mcp.core.run_replies import run_reply
from agentnave.adapters.mcp.tool import Json, encode
from agentnave.domain.result import Report

# Below this an output says nothing, and it is better to send the entry whole next time.
_LEAST_ALLOWANCE = 160


def fit(reports: Sequence[Report], room: int) -> list[Json]:
    """Replies for the first reports, at least one, which take at most `room` together."""
    sizes = [_structured_size(report) for report in reports]
    if sum(sizes) <= room and len(reports) <= room // 100:
        whole = [run_reply(report, room) for report in reports]
        if _size(whole) <= room:
            return whole
    spare, kept = room, list[Report]()
    for report in reports:
        least = _size([run_reply(report, _LEAST_ALLOWANCE, with_structured=False)])
        if kept and least > spare:
            break
        spare -= least
        kept.append(report)
    structured: set[int] = set()
    for index in sorted(range(len(kept)), key=sizes.__getitem__):
        if sizes[index] <= spare:
            spare -= sizes[index]
            structured.add(index)

    def render(allowance: int) -> list[Json]:
        return [
            run_reply(report, allowance, with_structured=index in structured)
            for index, report in enumerate(kept)
        ]

    allowance = bisect_right(range(room), room, key=lambda tried: _size(render(tried))) - 1
    return render(max(allowance, 0))


def _structured_size(report: Report) -> int:
    return len((report.result and report.result.structured_json) or "")


def _size(replies: list[Json]) -> int:
    return len(encode(replies))
