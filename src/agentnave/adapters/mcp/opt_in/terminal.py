"""The `terminal` toolset: `start_terminal_agent`, `watch_agent` and `press_keys`."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    AlsoWait,
    InvocationArguments,
    MaybeEncoded,
    Text,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    WaitReply,
    reply_about_run,
)
from agentnave.adapters.mcp.core.start_agent import StartArguments
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.shortening import (
    Whole,
)
from agentnave.adapters.mcp.tool import (
    ACTS,
    AnyTool,
    Tool,
    hints,
)
from agentnave.adapters.mcp.waiting.wait import Wait
from agentnave.application.ports.multiplexer import Watch
from agentnave.application.services import Services
from agentnave.application.terminal.service import KEY_NAMES, TerminalService, WindowLocation

_WATCH = "switch: move the user's attached tmux client to it; terminal: open an emulator on it."


def terminal_tools(terminal: TerminalService, services: Services) -> list[AnyTool]:
    return [
        _start_tool(terminal, services),
        _watch_tool(terminal),
        _press_tool(terminal, services),
    ]


class WindowReply(Reply):
    invocation_id: str
    pane: str | None = None
    attach: Annotated[str | None, Whole()] = None
    attach_read_only: Annotated[str | None, Whole()] = None
    log_path: Annotated[str | None, Whole()] = None
    watch: Annotated[str | None, Whole()] = None

    @classmethod
    def of_window(cls, where: WindowLocation, **more: object) -> Self:
        return cls.of(where, **(asdict(where.address) if where.address else {}), **more)


class StartTerminalArguments(StartArguments):
    watch: Watch | None = Field(None, description=_WATCH)


class TerminalRunReply(WindowReply, WaitReply):
    pass


def _start_tool(terminal: TerminalService, services: Services) -> AnyTool:
    async def start(
        given: StartTerminalArguments, caller: Caller
    ) -> TerminalRunReply | Wait[TerminalRunReply]:
        where = await terminal.open(given.task(), given.watch)
        services.unsent_results.track(caller.client, where.invocation_id)
        # If no window opened, the reply must have the result, which says why.
        seconds = given.wait_timeout_seconds or (None if where.address else 0)
        make = partial(TerminalRunReply.of_window, where)
        return reply_about_run(
            services, caller, where.invocation_id, seconds, make, background=given.background
        )

    return Tool(
        name="start_terminal_agent",
        title="Start a subagent in a terminal",
        description="As start_agent, but the CLI's own interface runs in a tmux window that the "
        "user can watch and type in; give them attach, which watch_agent also has. Use it only "
        "if they want that. The window "
        "stays open after a turn and outlives this server, until timeout_seconds or cancel_agent. "
        "The other tools take its invocation_id or pane. If a wait gives snapshot.dialog, "
        'tell the user, or see read_agent(view="screen") and use press_keys.',
        arguments=StartTerminalArguments,
        reply=TerminalRunReply,
        annotations=ACTS,
        handler=start,
    )


class WatchArguments(InvocationArguments):
    watch: Literal["switch", "terminal"] | None = Field(None, description=_WATCH)


def _watch_tool(terminal: TerminalService) -> AnyTool:
    async def watch(given: WatchArguments, _: Caller) -> WindowReply:
        where = await terminal.watch(given.invocation_id, given.watch and Watch(given.watch))
        return WindowReply.of_window(where)

    return Tool(
        name="watch_agent",
        title="Show a subagent's window",
        description="Bring a terminal run's window before the user. Also gives its attach "
        "commands.",
        arguments=WatchArguments,
        reply=WindowReply,
        annotations=hints(),
        handler=watch,
    )


class PressArguments(InvocationArguments):
    keys: Annotated[list[Text], MaybeEncoded] = Field(
        min_length=1,
        max_length=20,
        description=f"In order: {', '.join(KEY_NAMES)}, one letter or digit, or such as C-c.",
    )
    wait_timeout_seconds: AlsoWait = None


def _press_tool(terminal: TerminalService, services: Services) -> AnyTool:
    async def press(given: PressArguments, caller: Caller) -> WaitReply | Wait[WaitReply]:
        invocation_id = await terminal.press(given.invocation_id, given.keys)
        return reply_about_run(services, caller, invocation_id, given.wait_timeout_seconds or 0)

    return Tool(
        name="press_keys",
        title="Press keys in a subagent's window",
        description='Answer the dialog of a terminal run. Check read_agent(view="screen") first: '
        "a key can approve anything on the user's machine. Then wait again.",
        arguments=PressArguments,
        reply=WaitReply,
        annotations=ACTS,
        handler=press,
    )
