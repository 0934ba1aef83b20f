"""Run records for tests of the stores."""

from dataclasses import replace

from agentnave.domain.access import Access
from agentnave.domain.event_log import EventPage, LoggedEvent
from agentnave.domain.failure import Reason
from agentnave.domain.record import RunRecord
from agentnave.domain.result import Error, ErrorCode, Result, Status
from agentnave.domain.usage import Usage
from tests.support.requests import make_request

NOW = 1_800_000_000.0


def live(run_id, session_id=None, at=NOW, **request):
    request = {"provider": "claude", "prompt": "do it", "cwd": "/project"} | request
    return RunRecord(run_id, make_request(**request), at, at, session_id)


def ended(record, output="done", **usage):
    result = Result(
        Status.SUCCEEDED, record.request.provider, output, record.session_id, 5, Usage(**usage)
    )
    return replace(record, result=result)


async def keep(store, record, **result):
    await store.add(record)
    await store.finish(ended(record, **result))


async def listed(store, finished=None):
    return [run.id for run in (await store.page(finished=finished, limit=100, cursor=None)).runs]


WITH_EVERY_FIELD = RunRecord(
    id="every-field",
    request=make_request(
        provider="claude",
        prompt="Robert'); DROP TABLE runs; -- \0 日本 \ud800",
        cwd="/project",
        session_id="session-0",
        timeout_seconds=12.5,
        options={"model": "small", "sandbox": True, "max_turns": 1, "max_budget_usd": 0.5},
        access=Access.EDIT,
        output_schema={"type": "object", "required": ["a"]},
        label="review",
        remote="build1",
        terminal=True,
    ),
    started_at=NOW,
    updated_at=NOW + 3,
    session_id="session-1",
    partial_text="half",
    events=EventPage(
        7, (LoggedEvent(0.5, "said", "hi"), LoggedEvent(1.0, "tool_end", "sh", "sh", "c", 0, "ok"))
    ),
    stderr="warning\n",
    result=Result(
        status=Status.FAILED,
        provider="claude",
        output="answer \udc80",
        session_id="session-1",
        duration_ms=3000,
        provider_usage=Usage(2, 0.25, 10, 20, 30),
        error=Error(ErrorCode.PROVIDER_ERROR, "Slow down.", "Wait.", "429", Reason.RATE_LIMITED, 9),
        partial=True,
        output_truncated=True,
        structured_json='{"a": 1}',
        model="small",
        auth_source="api key",
        transcript_path="/project/transcript.jsonl",
        denied_tools=("Bash",),
        changed_files=("a.py",),
        earlier_outputs=("first",),
        warnings=("shared directory",),
    ),
)
