"""The `terminal` toolset."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import Field

from agentnave.adapters.mcp.core import reply_schemas as replies
from agentnave.adapters.mcp.core.arguments import (
    AlsoWait,
    InvocationArguments,
    StartArguments,
    Text,
)
from agentnave.adapters.mcp.core.run_handlers import RunHandlers
from agentnave.adapters.mcp.core.tools import task_tailoring
from agentnave.adapters.mcp.tool import (
    ACTS,
    AnyTool,
    Caller,
    Json,
    MaybeEncoded,
    Tool,
    hints,
    present,
)
from agentnave.application.ports.multiplexer import Watch
from agentnave.application.services import Services
from agentnave.application.terminal.mode import TerminalMode
from agentnave.application.terminal.service import KEY_NAMES, WindowLocation
from agentnave.settings import Settings

_WATCH = "switch: move the user's attached tmux client to it; terminal: open an emulator on it."
_PLACE: Json = dict.fromkeys(
    ("pane", "attach", "attach_read_only", "log_path", "watch"), replies.TEXT
)


class StartTerminalArguments(StartArguments):
    watch: Watch | None = Field(None, description=_WATCH)


class WatchArguments(InvocationArguments):
    watch: Literal["switch", "terminal"] | None = Field(None, description=_WATCH)


class PressArguments(InvocationArguments):
    keys: Annotated[list[Text], MaybeEncoded] = Field(
        min_length=1,
        max_length=20,
        description=f"In order: {', '.join(KEY_NAMES)}, one letter or digit, or such as C-c.",
    )
    wait_timeout_seconds: AlsoWait = None


def terminal_tools(
    mode: TerminalMode, providers: Collection[str], services: Services, settings: Settings
) -> list[AnyTool]:
    runs = RunHandlers(services)
    terminal = mode.operator(services.starter, Watch(settings.watch))

    async def start(given: StartTerminalArguments, call: Caller) -> Json:
        where = await terminal.open(given.task(), given.watch)
        services.unsent_results.track(call.client, where.invocation_id)
        # With no window to attach to, the result says why.
        seconds = given.wait_timeout_seconds or (None if where.address else 0)
        return await runs.reply(where.invocation_id, seconds, call, **_place(where))

    async def watch(given: WatchArguments, call: Caller) -> Json:
        where = await terminal.watch(given.invocation_id, given.watch and Watch(given.watch))
        return {"invocation_id": where.invocation_id, **_place(where)}

    async def press(given: PressArguments, call: Caller) -> Json:
        invocation_id = await terminal.press(given.invocation_id, given.keys)
        return await runs.reply(invocation_id, given.wait_timeout_seconds or 0, call)

    return [
        Tool(
            "start_terminal_agent",
            "Start a subagent in a terminal",
            "As start_agent, but the CLI's own interface runs in a tmux window that the user can "
            "watch and type in; give them attach. Use it only if they want that. The window stays "
            "open after a turn and outlives this server, until timeout_seconds or cancel_agent. "
            "The other tools take its invocation_id or pane. If a wait gives snapshot.dialog, "
            'tell the user, or see read_agent(view="screen") and use press_keys.',
            StartTerminalArguments,
            replies.record(replies.RUN["properties"], **_PLACE)
            | {"required": replies.RUN["required"]},
            ACTS,
            start,
            task_tailoring(services.policy, settings)
            | {"provider": {"enum": list(providers)}, "remote": None, "output_schema": None},
        ),
        Tool(
            "watch_agent",
            "Show a subagent's window",
            "Bring a terminal run's window before the user. Also gives its attach commands.",
            WatchArguments,
            replies.record({"invocation_id": replies.TEXT}, **_PLACE),
            hints(),
            watch,
        ),
        Tool(
            "press_keys",
            "Press keys in a subagent's window",
            'Answer the dialog of a terminal run. Check read_agent(view="screen") first: a key '
            "can approve anything on the user's machine. Then wait again.",
            PressArguments,
            replies.RUN,
            ACTS,
            press,
        ),
    ]


def _place(where: WindowLocation) -> Json:
    address = asdict(where.address) if where.address else {}
    return present(pane=where.pane, **address, watch=where.watch)
