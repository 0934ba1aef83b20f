"""The tool that comes with the journal."""

from pydantic import Field

from agentnave.adapters.mcp.core.reply_schemas import COUNT, FLAG, TEXT, list_of, record
from agentnave.adapters.mcp.tool import AnyTool, Arguments, Caller, Json, Tool, hints
from agentnave.application.use_cases.commands.prune import Pruner

_IDS_SHOWN = 20


class PruneArguments(Arguments):
    older_than_days: float = Field(ge=0, description="Counted from a run's end; 0 means all.")
    dry_run: bool = Field(False, description="Only say what would be deleted.")


def journal_tools(pruner: Pruner) -> list[AnyTool]:
    async def prune(given: PruneArguments, _: Caller) -> Json:
        ids = await pruner.prune(given.older_than_days, dry_run=given.dry_run)
        return {"count": len(ids), "dry_run": given.dry_run, "oldest_ids": [*ids[:_IDS_SHOWN]]}

    return [
        Tool(
            "prune_agents",
            "Delete old subagent runs",
            "Delete finished runs from the journal for good, also those of other servers that "
            "share it. Running ones stay. Try dry_run first.",
            PruneArguments,
            record({"count": COUNT, "dry_run": FLAG, "oldest_ids": list_of(TEXT)}),
            hints(destructive=True, idempotent=True),
            prune,
        )
    ]
