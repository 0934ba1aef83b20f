"""The Python API: the same use cases as the MCP tools, with no reply cut and no wait shortened."""

import builtins
import math
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal

from agentnave.api_values import ProviderInfo, RunList
from agentnave.application.use_cases.commands.call_back import ApprovalCallbacks, OnApproval
from agentnave.application.use_cases.commands.send import Sent
from agentnave.container import Container, running
from agentnave.domain.access import Access
from agentnave.domain.budget import Budget
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.event_log import LoggedEvent
from agentnave.domain.request import DEFAULT_TIMEOUT_SECONDS, Task
from agentnave.domain.result import Report, Result
from agentnave.domain.sessions import USUALLY_LISTED, Session
from agentnave.domain.views import View
from agentnave.domain.worktree import Action, Resolution
from agentnave.settings import PREFIX, Settings, SettingsError, read_settings, warn_of_unknown_names

PathText = str | os.PathLike[str]
SettingValue = PathText | float
AccessName = Access | Literal["read_only", "edit", "ask", "full", "inherit"]

_PAGE_CHARS = 1024 * 1024
_MOST_RUNS = 1000
_CLIENT = "python"


class Client:
    """What `agentnave.open` gives. Any number of tasks of its event loop may share it.

    A call that you can correct raises `RequestError`. A run that goes wrong, or cannot be
    launched, raises nothing: its `Result` says what happened. Cancelling a call ends no run.
    """

    def __init__(self, container: Container) -> None:
        self._services = services = container.services()
        self._resolver = container.resolver()
        self._session_lister = container.session_lister
        self._callbacks = ApprovalCallbacks(
            services.waiter, services.approver, container.background(), container.clock()
        )

    async def start(
        self,
        provider: str,
        prompt: str,
        *,
        cwd: PathText,
        access: AccessName | None = None,
        session_id: str | None = None,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        provider_options: Mapping[str, str | float | bool] | None = None,
        output_schema: Mapping[str, Any] | None = None,
        prompt_file: PathText | None = None,
        label: str | None = None,
        remote: str | None = None,
        network: bool = False,
        extra_dirs: Sequence[PathText] = (),
        allow_commands: Sequence[str] = (),
        verify: str | None = None,
        budget: Mapping[str, float] | None = None,
        handoff_from: str | None = None,
        isolate: bool | None = None,
        detach: bool = False,
        on_approval: OnApproval | None = None,
    ) -> str:
        """Start a run and return its invocation id. The arguments are those of `start_agent`.

        `await on_approval(approval)` answers each request of this run and of its follow-ups, with
        True, False or an `ApprovalAnswer`. If it raises, the request is denied.
        """
        if on_approval is not None:
            self._check_callback(on_approval)
        for key, value in (provider_options or {}).items():
            _require(f"provider_options.{key}", value, str | int | float, "a string or a number")
        _require("verify", verify, str | None, "a string")
        _require("handoff_from", handoff_from, str | None, "a string")
        _require("isolate", isolate, bool | None, "True or False")
        _require("detach", detach, bool, "True or False")
        _require("network", network, bool, "True or False")
        for name, items in (("extra_dirs", extra_dirs), ("allow_commands", allow_commands)):
            _require(name, items, list | tuple, "a list")
        invocation_id = await self._services.starter.start(
            Task.from_arguments(
                provider=provider,
                prompt=prompt,
                cwd=os.fspath(cwd),
                session_id=session_id,
                timeout_seconds=timeout_seconds,
                provider_options=provider_options and dict(provider_options),
                access=_access(access),
                output_schema=output_schema,
                prompt_file=None if prompt_file is None else os.fspath(prompt_file),
                label=label,
                remote=remote,
                network=network,
                extra_dirs=tuple(os.fspath(folder) for folder in extra_dirs),
                allow_commands=tuple(allow_commands),
                verify=verify,
                budget=_budget(budget),
                handoff_from=handoff_from,
                isolate=isolate,
                detach=detach,
            )
        )
        if on_approval is not None:
            self._callbacks.attach(invocation_id, on_approval)
        return invocation_id

    async def wait(self, invocation_id: str, *, timeout: float | None = None) -> Report:
        """Wait until the run finishes or asks for an approval, or for `timeout` seconds.

        `report.result` is set if it has finished, and `report.snapshot` if not. A request that
        `on_approval` answers does not end the wait.
        """
        return (await self.wait_many([invocation_id], timeout=timeout))[0]

    async def wait_many(
        self,
        invocation_ids: Iterable[str],
        *,
        until: Literal["all", "any"] = "all",
        timeout: float | None = None,
    ) -> builtins.list[Report]:
        """As `wait`, until all or any have finished. One report for each id, in their order."""
        if isinstance(invocation_ids, str):
            raise InvalidRequest("invocation_ids must be a list of ids")
        if until not in ("all", "any"):
            raise InvalidRequest('until must be "all" or "any"')
        ids = list(invocation_ids)
        reports = await self._callbacks.wait(
            ids, math.inf if timeout is None else timeout, for_all=until == "all"
        )
        by_id = {report.invocation_id: self._delivered(report) for report in reports}
        return [by_id[invocation_id] for invocation_id in ids]

    async def send(
        self,
        invocation_id: str,
        message: str | None = None,
        *,
        interrupt: bool = False,
        model: str | None = None,
        access: AccessName | None = None,
        output_schema: Mapping[str, Any] | None = None,
        verify: str | None = None,
        budget: Mapping[str, float] | None = None,
    ) -> Sent:
        """Steer or interrupt a live run, or continue a finished one under a new id."""
        _require("verify", verify, str | None, "a string")
        sent = await self._services.messenger.send(
            invocation_id,
            message,
            interrupt=interrupt,
            model=model,
            access=_access(access),
            output_schema=output_schema,
            verify=verify,
            budget=_budget(budget),
        )
        self._callbacks.pass_on(invocation_id, sent.invocation_id)
        return sent

    async def answer(
        self,
        invocation_id: str,
        request_id: str,
        *,
        allow: bool,
        reason: str | None = None,
        remember: str | None = None,
    ) -> None:
        """Allow or deny the request in `report.snapshot.approval`."""
        # The text "no" would count as true.
        _require("allow", allow, bool, "True or False")
        await self._services.approver.answer(invocation_id, request_id, allow, reason, remember)

    async def cancel(self, invocation_id: str) -> Result:
        """End the run, and return once its processes are gone. A finished run keeps its result."""
        result = self._delivered(await self._services.canceller.cancel(invocation_id)).result
        assert result is not None
        return result

    async def resolve_changes(
        self, invocation_id: str, action: Literal["apply", "discard", "undo"]
    ) -> Resolution:
        """Apply, discard or undo a finished run's changes. Needs `toolsets="workspace"`."""
        if self._resolver is None:
            raise InvalidRequest('resolve_changes needs agentnave.open(toolsets="workspace")')
        if action not in tuple(Action):
            raise InvalidRequest(f"action must be one of {', '.join(Action)}")
        return await self._resolver.resolve(invocation_id, Action(action))

    def events(self, invocation_id: str) -> AsyncIterator[LoggedEvent]:
        """The run's events as they come, from the first that is kept, until the run finishes."""
        return self._services.reader.follow(invocation_id)

    async def read(self, invocation_id: str, view: str = "events") -> AsyncIterator[str]:
        """One of `read_agent`'s views, such as "diff", in pages. On a live run, what there is."""
        if view not in tuple(View):
            raise InvalidRequest(f"view must be one of {', '.join(View)}")
        cursor = None
        while True:
            page = await self._services.reader.read(invocation_id, View(view), cursor, _PAGE_CHARS)
            if page.text:
                yield page.text
            if page.next_cursor in (None, cursor, "0"):
                return
            cursor = page.next_cursor

    async def list(
        self,
        *,
        state: Literal["running", "finished"] | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> RunList:
        """A page of runs, newest first. Its `next_cursor` leads to the next, if there is one."""
        if state not in (None, "running", "finished"):
            raise InvalidRequest('state must be "running" or "finished"')
        if type(limit) is not int or not 1 <= limit <= _MOST_RUNS:
            raise InvalidRequest(f"limit must be from 1 to {_MOST_RUNS}")
        _require("cursor", cursor, str | None, "a next_cursor")
        finished = None if state is None else state == "finished"
        listing = await self._services.lister.list(finished=finished, limit=limit, cursor=cursor)
        return self._services.redactor.mask(RunList.of(listing))

    async def providers(self, provider: str | None = None) -> builtins.list[ProviderInfo]:
        """Every provider, or the one named. Only then is the CLI asked about itself."""
        services, inspector = self._services, self._services.inspector
        reports = (
            await inspector.locate_all()
            if provider is None
            else [await inspector.inspect(provider)]
        )
        sandbox = await inspector.sandbox()
        found = (ProviderInfo.of(report, sandbox, services.policy) for report in reports)
        return [services.redactor.mask(info) for info in found]

    async def list_sessions(
        self,
        provider: str,
        cwd: PathText,
        *,
        limit: int = USUALLY_LISTED,
        remote: str | None = None,
    ) -> builtins.list[Session]:
        """That CLI's own sessions in `cwd`, newest first, whoever began them."""
        _require("limit", limit, int, "a whole number")
        found = await self._session_lister().newest(provider, os.fspath(cwd), limit, remote)
        return found.sessions

    def _check_callback(self, on_approval: object) -> None:
        if not callable(on_approval):
            raise InvalidRequest("on_approval must be an async function")
        if self._services.policy.person_approves:
            raise InvalidRequest(
                "on_approval would let a program allow what only the user can "
                '(AGENTNAVE_APPROVER=user); omit it, or open with approver="manager"'
            )

    def _delivered(self, report: Report) -> Report:
        if report.result:
            self._services.unsent_results.mark_sent(_CLIENT, report.invocation_id)
        return report


@asynccontextmanager
async def open(
    environ: Mapping[str, str] | None = None, /, **settings: SettingValue
) -> AsyncGenerator[Client]:
    """Give a `Client`. Leaving the block, in any way, ends every run that is not detached.

    `environ` replaces `os.environ` as the source of settings and the CLIs' environment. A keyword
    such as `max_access="full"` outranks its `AGENTNAVE_` variable, and takes the same text.
    Raises `SettingsError`.
    """
    environ = dict(os.environ if environ is None else environ)
    container = Container(settings=settings_from(environ, settings), environ=environ)
    async with running(container):
        yield Client(container)


def settings_from(environ: Mapping[str, str], keywords: Mapping[str, object]) -> Settings:
    flags = {name.upper(): _setting_text(name, value) for name, value in keywords.items()}
    settings = read_settings(environ, flags)
    warn_of_unknown_names(settings)
    return settings


def _setting_text(name: str, value: Any) -> str:
    try:
        return str(value) if isinstance(value, int | float) else os.fsdecode(value)
    except TypeError:
        raise SettingsError(
            f"Invalid {name}: expected a number, a path, or text as in {PREFIX}{name.upper()}."
        ) from None


def _access(name: AccessName | None) -> Access | None:
    try:
        return None if name is None else Access(name)
    except ValueError:
        raise InvalidRequest(f"access must be one of {', '.join(Access)}") from None


def _budget(limits: Mapping[str, Any] | None) -> Budget | None:
    try:
        return None if limits is None else Budget(**limits)
    except TypeError:
        raise InvalidRequest("budget takes only tool_calls, tokens and cost_usd") from None


def _require(name: str, value: object, kind: Any, wording: str) -> None:
    if not isinstance(value, kind):
        raise InvalidRequest(f"{name} must be {wording}")
