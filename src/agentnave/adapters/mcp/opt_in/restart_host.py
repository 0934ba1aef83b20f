"""`restart_host`, of the `terminal` toolset. It is served only with `AGENTNAVE_HOST_COMMAND`."""

from functools import partial
from typing import Annotated

from pydantic import Field

from agentnave.adapters.mcp.arguments import Arguments
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.shortening import Always, Whole
from agentnave.adapters.mcp.tool import ACTS, AnyTool, Tool
from agentnave.application.terminal.host_restart import HostRestarter
from agentnave.domain.errors import RequestError
from agentnave.domain.text import start_and_end

_SHORTENED = Always(partial(start_and_end, limit=600))


class RestartArguments(Arguments):
    dry_run: bool = Field(False, description="Only check, and show the command.")


class RestartReply(Reply):
    restarting: bool
    command: Annotated[str, _SHORTENED]
    last_attempt: Annotated[str | None, _SHORTENED] = None
    hint: Annotated[str | None, Whole()] = None


def restart_host_tool(restarter: HostRestarter) -> AnyTool:
    async def restart(given: RestartArguments, caller: Caller) -> RestartReply:
        if caller.watch_reply is None:
            raise RequestError(
                "Over HTTP this server has no host of its own, so the command might restart "
                "someone else's. Ask the user to restart yours; the runs here go on meanwhile."
            )
        if given.dry_run:
            return RestartReply.of(restarter.check(), restarting=False)
        plan = restarter.restart_after(caller.watch_reply())
        hint = "End your turn now. If no restart comes, dry_run tells why."
        return RestartReply.of(plan, restarting=True, hint=hint)

    return Tool(
        name="restart_host",
        title="Restart the host",
        description="Restart the program that you run in, with the user's own command, such as "
        "to load new settings. It happens just after the reply, so make it your turn's last call. "
        "Refused while it would end a run; detached runs and terminal windows go on.$restart_loss",
        arguments=RestartArguments,
        reply=RestartReply,
        annotations=ACTS,
        handler=restart,
    )
