"""`prune_agents`, the tool that comes with the journal."""

from pydantic import Field

from agentnave.adapters.mcp.arguments import (
    Arguments,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.tool import (
    AnyTool,
    Tool,
    hints,
)
from agentnave.application.use_cases.commands.prune import Pruner

_IDS_SHOWN = 20


class PruneArguments(Arguments):
    older_than_days: float = Field(ge=0, description="Counted from a run's end; 0 means all.")
    dry_run: bool = Field(False, description="Only say what would be deleted.")


class PrunedReply(Reply):
    count: int
    dry_run: bool
    oldest_ids: tuple[str, ...]


def journal_tools(pruner: Pruner) -> list[AnyTool]:
    async def prune(given: PruneArguments, _: Caller) -> PrunedReply:
        ids = await pruner.prune(given.older_than_days, dry_run=given.dry_run)
        return PrunedReply(
            count=len(ids), dry_run=given.dry_run, oldest_ids=tuple(ids[:_IDS_SHOWN])
        )

    return [
        Tool(
            name="prune_agents",
            title="Delete old subagent runs",
            description="Delete finished runs from the journal for good, also those of other "
            "servers that share it. Running ones stay. Try dry_run first.",
            arguments=PruneArguments,
            reply=PrunedReply,
            annotations=hints(destructive=True, idempotent=True),
            handler=prune,
        )
    ]
