"""Reads from a request who is calling, how long it can wait, and what its host can do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, cast

import anyio
from mcp.server import ServerRequestContext
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from agentnave.adapters.hosts.table import HOSTS, longest_wait
from agentnave.adapters.mcp.sent_replies import SentReplies, UntilSent
from agentnave.application.use_cases.queries.wait import OnProgress
from agentnave.domain.result import Report
from agentnave.settings import Settings

Context = ServerRequestContext[Any, Any]

TASKS_EXTENSION = "io.modelcontextprotocol/tasks"

# A name that the client chose comes first, since it outlasts a session.
_IDENTIFYING_HEADERS = ("agentnave-client", "mcp-session-id")
_THREAD_ID_CHARS = 256
# Under `codex exec` the session ends with its turn, so there would be nobody to wake.
_TURNS_OF_A_LASTING_SESSION = ("user", "queue")


@dataclass(frozen=True, slots=True)
class Caller:
    """What a handler knows of its caller."""

    client: str
    """Tells this client's runs from those of the server's other clients."""
    room: int
    """The most characters that the reply may take."""
    max_wait_seconds: float
    on_progress: OnProgress | None = None
    takes_tasks: bool = False
    shows_forms: bool = False
    cuts_forms: bool = False
    """Whether it shows only the start of a form's message."""
    thread: str | None = None
    """Its Codex session, if that is on this machine and will outlast the turn."""
    watch_reply: Callable[[], UntilSent] | None = None
    """`SentReplies.watch` for this call. Only a host on stdio has it."""
    began: float = field(default_factory=anyio.current_time)

    @property
    def is_anonymous(self) -> bool:
        """Whether the client sent nothing that tells it from the server's other clients."""
        return not self.client

    def seconds_to_wait(self, asked: float) -> float:
        """Shortens a wait so that the whole call ends before the host's time-out."""
        return min(asked, self.max_wait_seconds - (anyio.current_time() - self.began))


def caller_of(context: Context, settings: Settings, sent: SentReplies | None = None) -> Caller:
    request_id = context.request_id
    params = context.session.client_params
    host = params.client_info.name if params else ""
    wants_progress = context.meta is not None and "progress_token" in context.meta
    declared = context.session.client_capabilities
    forms = declared.elicitation if declared else None
    return Caller(
        client=_client(context),
        room=settings.max_output_chars,
        max_wait_seconds=settings.max_wait_seconds or longest_wait(host),
        on_progress=_progress_reporter(context) if wants_progress else None,
        takes_tasks=takes_tasks(context),
        # A client that names no mode of elicitation has forms.
        shows_forms=forms is not None and (forms.form is not None or forms.url is None),
        cuts_forms=host == HOSTS["claude"].client_name,
        thread=_lasting_thread(context) if host == HOSTS["codex"].client_name else None,
        watch_reply=partial(sent.watch, request_id) if sent and request_id is not None else None,
    )


def takes_tasks(context: Context) -> bool:
    declared = context.session.client_capabilities
    is_stateless = context.protocol_version not in HANDSHAKE_PROTOCOL_VERSIONS
    return is_stateless and declared is not None and TASKS_EXTENSION in (declared.extensions or {})


def _lasting_thread(context: Context) -> str | None:
    meta = context.meta or {}
    thread, turn = meta.get("threadId"), meta.get("x-codex-turn-metadata")
    # Over HTTP, the host may be on another machine.
    if context.request is not None or not (isinstance(thread, str) and isinstance(turn, dict)):
        return None
    trigger = cast("dict[str, object]", turn).get("turn_trigger")
    return thread if trigger in _TURNS_OF_A_LASTING_SESSION else None


def _client(context: Context) -> str:
    """Codex serves several sessions over one connection, and names each in `_meta.threadId`."""
    connection, thread = _connection(context), (context.meta or {}).get("threadId")
    if thread is None:
        return connection
    return f"{connection}, thread {str(thread)[:_THREAD_ID_CHARS]}"


def _connection(context: Context) -> str:
    """Names the connection. `clientInfo` cannot, since every window of a host sends the same."""
    if context.request is None:
        return "stdio"
    for header in _IDENTIFYING_HEADERS:
        if value := context.request.headers.get(header):
            return f"{header}: {value}"
    return ""


def _progress_reporter(context: Context) -> OnProgress:
    # The protocol requires a rising number. How far a task has come is unknown, so count notices.
    notices = count(1)

    async def report(reports: Sequence[Report]) -> None:
        await context.session.report_progress(next(notices), None, progress_line(reports))

    return report


def progress_line(reports: Sequence[Report]) -> str:
    """Names the run that was heard from last, and its action."""
    live = [(report, report.snapshot) for report in reports if report.snapshot]
    acting = [pair for pair in live if pair[1].last_action]
    line = "no action yet"
    if latest := min(acting or live, key=lambda pair: pair[1].last_event_age_ms or 0, default=None):
        report, snapshot = latest
        name = " ".join(filter(None, (report.provider, report.invocation_id[:8], report.label)))
        line = f"[{name}] {snapshot.last_action or line}"
    if len(reports) == 1:
        return line
    return f"{len(reports) - len(live)} of {len(reports)} finished; {line}"
