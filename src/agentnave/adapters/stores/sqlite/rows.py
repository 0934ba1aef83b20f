"""Runs as rows, and back.

The JSON documents mirror the domain's dataclasses. A new field with a default needs nothing
more; renaming or removing one needs a migration.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter

from agentnave.application.ports.store import StoreError
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.record import EventPage, RunRecord, RunSummary
from agentnave.domain.request import Request
from agentnave.domain.result import Status
from agentnave.domain.usage import FIGURES, Usage

SUMMARY_COLUMNS = (
    "id, provider, cwd, access, started_at, updated_at, status, session_id, label, remote"
)
_LARGEST_INTEGER = 2**63 - 1


def storable(text: str | None) -> str | None:
    """SQLite takes no lone surrogate, which a file name that is not UTF-8 can hold."""
    return text and text.encode(errors="backslashreplace").decode()


def columns(record: RunRecord) -> dict[str, Any]:
    request, result = record.request, record.result
    usage = (result.provider_usage if result else Usage()).known()
    return {
        "id": record.id,
        "provider": request.provider,
        "remote": request.remote,
        "cwd": storable(request.cwd),
        "access": request.access.value,
        "label": storable(request.label),
        "session_id": storable(record.session_id),
        "started_at": record.started_at,
        "updated_at": record.updated_at,
        "status": result.status.value if result else None,
        **dict.fromkeys(FIGURES),
        **{name: value for name, value in usage.items() if abs(value) <= _LARGEST_INTEGER},
    }


def request_json(request: Request) -> bytes:
    return _dump(request)


def state_json(record: RunRecord) -> bytes:
    state = _plain(record)
    del state["request"]
    lines = record.events.lines[-limits.LOGGED_EVENTS :]
    state["events"] = EventPage(record.events.first + len(record.events.lines) - len(lines), lines)
    return _dump(state)


def to_record(request: bytes, state: bytes) -> RunRecord:
    try:
        return _records().validate_python({**json.loads(state), "request": json.loads(request)})
    except (ValueError, TypeError) as error:
        raise StoreError("this run's record in the journal is damaged") from error


def to_summary(row: tuple[Any, ...], *, crashed: bool) -> RunSummary:
    run_id, provider, cwd, access, started_at, updated_at, status, session_id, label, remote = row
    status = Status.FAILED if crashed else status and Status(status)
    return RunSummary(
        id=run_id,
        provider=provider,
        cwd=cwd,
        access=Access(access),
        started_at=started_at,
        ended_at=updated_at if status else None,
        status=status,
        session_id=session_id,
        label=label,
        remote=remote,
    )


@cache
def _records() -> TypeAdapter[RunRecord]:
    return TypeAdapter(RunRecord)


def _dump(value: object) -> bytes:
    text = json.dumps(value, default=_plain, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass")


def _plain(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(cast("Mapping[str, Any]", value))
    return {field.name: getattr(value, field.name) for field in fields(value)}
