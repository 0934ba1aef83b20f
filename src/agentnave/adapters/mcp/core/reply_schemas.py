"""The output schemas of the core tools. They allow more keys, since replies may gain some."""

from collections.abc import Iterable

from agentnave.adapters.mcp.tool import Json
from agentnave.domain.failure import Reason
from agentnave.domain.inbox import Delivery
from agentnave.domain.result import Status

TEXT: Json = {"type": "string"}
COUNT: Json = {"type": "integer"}
FLAG: Json = {"type": "boolean"}
TEXT_OR_NULL: Json = {"type": ["string", "null"]}


def one_of(values: Iterable[str]) -> Json:
    return {"type": "string", "enum": [str(value) for value in values]}


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def record(required: Json, **optional: Json) -> Json:
    return {"type": "object", "properties": required | optional, "required": list(required)}


_STATE = one_of(("running", "finished"))
_USAGE_FIGURES: Json = {
    "num_turns": COUNT,
    "total_cost_usd": {"type": "number"},
    "input_tokens": COUNT,
    "cached_input_tokens": COUNT,
    "output_tokens": COUNT,
}
_ERROR = record(
    {"code": TEXT, "message": TEXT, "details": TEXT_OR_NULL},
    reason=one_of(Reason),
    hint=TEXT,
    retry_after_seconds=COUNT,
)
_SNAPSHOT = record(
    {
        "phase": one_of(("preparing", "running", "stopping")),
        "elapsed_ms": COUNT,
        "last_event_age_ms": {"type": ["integer", "null"]},
    },
    session_id=TEXT,
    last_action=TEXT,
    tool_calls=COUNT,
    queue_position=COUNT,
    retrying=record({"reason": TEXT, "attempt": COUNT}),
    approval=record({"request_id": TEXT, "tool": TEXT, "detail": TEXT}),
    dialog=TEXT,
)
_RESULT = record(
    {
        "status": one_of(Status),
        "provider": TEXT,
        "output": TEXT,
        "session_id": TEXT_OR_NULL,
        "provider_usage": record({}, **_USAGE_FIGURES),
        "duration_ms": COUNT,
        "error": _ERROR | {"type": ["object", "null"]},
    },
    partial=FLAG,
    output_truncated=FLAG,
    structured_output={"description": "The answer, as output_schema describes it."},
    model=TEXT,
    auth_source=TEXT,
    transcript_path=TEXT,
    denied_tools=list_of(TEXT),
    changed_files=list_of(TEXT),
    earlier_outputs=list_of(TEXT),
    warnings=list_of(TEXT),
)


def run_reply(**more: Json) -> Json:
    return record(
        {"invocation_id": TEXT, "state": _STATE} | more,
        label=TEXT,
        snapshot=_SNAPSHOT,
        result=_RESULT,
    )


RUN = run_reply()
SENT = run_reply(delivery=one_of(Delivery))
MANY_RUNS = record({"finished": list_of(RUN), "running": list_of(RUN)}, remaining=COUNT, hint=TEXT)
PAGE = record({"text": TEXT, "next_cursor": TEXT_OR_NULL})
LISTING = record(
    {
        "agents": list_of(
            record(
                {"invocation_id": TEXT, "state": _STATE, "provider": TEXT, "age_seconds": COUNT},
                status=one_of(Status),
                label=TEXT,
                cwd=TEXT,
                remote=TEXT,
                session_id=TEXT,
                needs_answer=FLAG,
                pane=TEXT,
                pane_alive=FLAG,
            )
        ),
        "usage": record({}, **_USAGE_FIGURES, incomplete=list_of(TEXT)),
    },
    next_cursor=TEXT,
)
PROVIDERS = record(
    {
        "providers": list_of(
            record(
                {"name": TEXT, "installed": FLAG},
                path=TEXT,
                excluded=FLAG,
                last_limit=record(
                    {"reason": TEXT, "seconds_ago": COUNT}, retry_after_seconds=COUNT
                ),
                version=TEXT,
                tested_version=TEXT,
                signed_in=FLAG,
                auth_source=TEXT,
                options={"type": "object", "additionalProperties": TEXT},
                access={
                    "type": "object",
                    "additionalProperties": record({"commands": TEXT}, needs=TEXT),
                },
                abilities=record({"steer": FLAG, "interrupt": TEXT, "switch_model": TEXT}),
                models=list_of(record({"id": TEXT}, efforts=list_of(TEXT))),
                more_models=COUNT,
                shadowed=list_of(TEXT),
                warnings=list_of(TEXT),
                hint=TEXT,
            )
        )
    }
)
