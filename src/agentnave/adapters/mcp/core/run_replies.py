"""A run's report as JSON, with each long part cut to a given size. Every cut says so."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from agentnave.adapters.mcp.tool import Json, present
from agentnave.domain.result import Error, Report, Result, Snapshot
from agentnave.domain.text import json_size, prefix_within

_NAME_CHARS = 256
_DETAILS = 'read_agent(view="details")'
_LEFT_OUT = 'structured_output did not fit; read it with read_agent(view="structured_output").'


def run_reply(report: Report, allowance: int, *, with_structured: bool = True) -> Json:
    """`allowance` bounds each text and each list by itself."""
    reply = present(invocation_id=report.invocation_id, label=report.label)
    if report.result:
        result = _result(report.result, allowance, with_structured)
        return reply | {"state": "finished", "result": result}
    assert report.snapshot
    return reply | {"state": "running", "snapshot": _snapshot(report.snapshot, allowance)}


def _snapshot(snapshot: Snapshot, allowance: int) -> Json:
    approval = snapshot.approval
    return {
        "phase": snapshot.phase,
        "elapsed_ms": snapshot.elapsed_ms,
        "last_event_age_ms": snapshot.last_event_age_ms,
    } | present(
        session_id=_name(snapshot.session_id),
        last_action=snapshot.last_action,
        tool_calls=snapshot.tool_calls,
        queue_position=snapshot.queue_position,
        retrying=snapshot.retrying and asdict(snapshot.retrying),
        approval=approval
        and {
            "request_id": _name(approval.request_id),
            "tool": _name(approval.tool),
            "detail": _cut(approval.detail, allowance, _DETAILS),
        },
        dialog=snapshot.dialog and _cut(snapshot.dialog, allowance, 'read_agent(view="screen")'),
    )


def _result(result: Result, allowance: int, with_structured: bool) -> Json:
    output = _cut(result.output, allowance, 'read_agent(view="output")')
    reply = {
        "status": result.status,
        "provider": result.provider,
        "output": output,
        "session_id": _name(result.session_id),
        "provider_usage": result.provider_usage.known(),
        "duration_ms": result.duration_ms,
        "error": result.error and _error(result.error, allowance),
    } | present(
        partial=result.partial or None,
        output_truncated=result.output_truncated or output is not result.output or None,
        model=_name(result.model),
        auth_source=_name(result.auth_source),
        transcript_path=_name(result.transcript_path, 4 * _NAME_CHARS),
    )
    notes: list[str] = []
    if result.structured_json is not None and with_structured:
        reply["structured_output"] = json.loads(result.structured_json)
    elif result.structured_json is not None:
        notes.append(_LEFT_OUT)
    for key in ("denied_tools", "changed_files"):
        names: Sequence[str] | None = getattr(result, key)
        if names or (names is not None and key == "changed_files"):
            reply[key] = shown = _first_items(names, allowance)
            if len(shown) < len(names):
                notes.append(f"{key} shows {len(shown)} of {len(names)}; {_DETAILS} has all.")
    earlier = _first_texts(result.earlier_outputs, allowance)
    warnings = _first_texts(result.warnings, allowance) + notes
    return reply | present(earlier_outputs=earlier, warnings=warnings)


def _error(error: Error, allowance: int) -> Json:
    # The end of stderr is what explains a failure.
    tail = error.details and prefix_within(error.details[::-1], allowance)[::-1]
    return {
        "code": error.code,
        "message": _cut(error.message, allowance, _DETAILS),
        "details": tail if tail == error.details else f"…{tail}",
    } | present(reason=error.reason, hint=error.hint, retry_after_seconds=error.retry_after_seconds)


def _name(text: str | None, limit: int = _NAME_CHARS) -> str | None:
    return text and prefix_within(text, limit)


def _cut(text: str, allowance: int, where: str) -> str:
    """The text itself if it fits."""
    shown = prefix_within(text, allowance)
    mark = f"… [cut at {len(shown)} of {len(text)} characters; {where} has all]"
    return text if len(text) - len(shown) <= len(mark) // 6 else shown + mark


def _first_items(items: Sequence[str], allowance: int) -> list[str]:
    shown: list[str] = []
    for item in items:
        if len(item) > allowance or (allowance := allowance - json_size(item) - 3) < 0:
            break
        shown.append(item)
    return shown


def _first_texts(texts: Sequence[str], allowance: int) -> list[str]:
    """The whole ones that fit, then the start of the next."""
    shown = _first_items(texts, allowance)
    if rest := texts[len(shown) :]:
        room = allowance - sum(json_size(text) + 3 for text in shown)
        shown.append(_cut(rest[0], room, _DETAILS))
        if rest[1:]:
            shown.append(f"[{len(rest) - 1} more; {_DETAILS} has all]")
    return shown
