"""The tools that are always served. A description says when to use one, and what to do next."""

from agentnave.adapters.mcp.core import arguments as args
from agentnave.adapters.mcp.core import reply_schemas as replies
from agentnave.adapters.mcp.core.query_handlers import QueryHandlers
from agentnave.adapters.mcp.core.run_handlers import RunHandlers
from agentnave.adapters.mcp.tool import ACTS, READS, AnyTool, Json, Tool, hints
from agentnave.application.services import Services
from agentnave.application.use_cases.queries.read import WINDOW_VIEWS, View
from agentnave.domain.policy import Policy
from agentnave.settings import Settings


def task_tailoring(policy: Policy, settings: Settings) -> dict[str, Json | None]:
    """For any tool that takes `TaskArguments`."""
    return {
        "provider": {"enum": list(policy.providers), "description": policy.provider_lists},
        "remote": {"enum": sorted(settings.remote)} if settings.remote else None,
        "team_memory": {} if "team" in settings.toolsets else None,
        # The base contract lets a client send null for these two.
        "session_id": {"type": ["string", "null"]},
        "provider_options": {"type": ["object", "null"]},
    }


def core_tools(services: Services, settings: Settings) -> list[AnyTool]:
    runs, queries = RunHandlers(services), QueryHandlers(services)
    hidden_views = () if "terminal" in settings.toolsets else WINDOW_VIEWS
    return [
        Tool(
            "start_agent",
            "Start a subagent",
            "Hand a task to another vendor's coding CLI. Returns an invocation_id at once; then "
            "call wait_agent, or start several and call wait_agents once. Set access if it must "
            "edit files or run commands. Planning, review and retries stay with you.",
            args.StartArguments,
            replies.RUN,
            ACTS,
            runs.start,
            task_tailoring(services.policy, settings),
        ),
        Tool(
            "wait_agent",
            "Wait for a subagent",
            "Wait for one run; prefer one long wait to many short ones. finished: check "
            "result.status, and follow error.hint. running: it goes on, so wait again; if "
            "snapshot.approval is set, call answer_agent first.",
            args.WaitArguments,
            replies.RUN,
            READS,
            runs.wait,
        ),
        Tool(
            "cancel_agent",
            "Cancel a subagent",
            "Stop a run and every process it started; returns once they are gone. Edits already "
            "made stay. A finished run keeps its result.",
            args.InvocationArguments,
            replies.RUN,
            hints(destructive=True, idempotent=True),
            runs.cancel,
        ),
        Tool(
            "wait_agents",
            "Wait for several subagents",
            "Wait for many runs in one call; needs no arguments. Entries are as in wait_agent. "
            "Call again while running is not empty or remaining is set.",
            args.WaitManyArguments,
            replies.MANY_RUNS,
            READS,
            runs.wait_many,
        ),
        Tool(
            "list_agents",
            "List subagent runs",
            "List runs, newest first, with usage totals. Use it to find an id that you have lost.",
            args.ListArguments,
            replies.LISTING,
            READS,
            queries.list_runs,
        ),
        Tool(
            "read_agent",
            "Read a subagent run",
            "Read the whole of something that a reply cut, or see what a run has been doing "
            "(events). details has the full lists, error or approval. Repeat with next_cursor "
            "until it is null; on a live run it marks where to go on later.",
            args.ReadArguments,
            replies.PAGE,
            READS,
            queries.read,
            {"view": {"enum": [view.value for view in View if view not in hidden_views]}},
        ),
        Tool(
            "send_agent",
            "Talk to a subagent",
            "Send a message to a run. If it is running, the message joins its turn (delivery "
            "steered) or comes next (queued). If it has finished, its session continues under the "
            "new invocation_id returned (resumed): use that to follow up, or to give a blocked "
            "run more access. It keeps its options and output_schema; to change those, use "
            "start_agent with its session_id. Then wait.",
            args.SendArguments,
            replies.SENT,
            ACTS,
            runs.send,
        ),
        Tool(
            "answer_agent",
            "Answer a subagent's approval request",
            "Allow once, or deny, the action in snapshot.approval. Read its detail first: it runs "
            "on the user's machine. Then wait again.",
            args.AnswerArguments,
            replies.RUN,
            ACTS,
            runs.answer,
        ),
        Tool(
            "list_providers",
            "List providers",
            "See which CLIs are installed. Name one for its sign-in state, models, efforts, "
            "options, access levels and abilities. Costs no model turn.",
            args.ProvidersArguments,
            replies.PROVIDERS,
            READS,
            queries.providers,
            {"provider": {"enum": list(services.policy.providers)}},
        ),
    ]
