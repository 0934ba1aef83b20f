"""`start_agent`, and the arguments that describe a task.

`start_agents` and `start_terminal_agent` take `TaskArguments` too, so a new start argument is
declared only here. It reaches the field of `RunOptions` or `Task` that has the same name.
"""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from agentnave.adapters.mcp.arguments import (
    AlsoWait,
    Arguments,
    BudgetGiven,
    InBackground,
    JsonObject,
    MaybeEncoded,
    Text,
)
from agentnave.adapters.mcp.callers import Caller
from agentnave.adapters.mcp.core.run_reply import (
    WaitReply,
    reply_about_run,
)
from agentnave.adapters.mcp.tool import (
    ACTS,
    AnyTool,
    Tool,
)
from agentnave.adapters.mcp.waiting.wait import Wait
from agentnave.application.services import Services
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.request import DEFAULT_TIMEOUT_SECONDS, Task


def _only_plain_values(options: dict[str, Any]) -> dict[str, Any]:
    for key, value in options.items():
        if not isinstance(value, str | int | float):
            raise ValueError(f"{key} must be a string, a number or a boolean")
    return options


ProviderOptions = Annotated[dict[str, Any], MaybeEncoded, AfterValidator(_only_plain_values)]


def _one_as_a_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Texts = Annotated[tuple[Text, ...], BeforeValidator(_one_as_a_list), MaybeEncoded]


class TaskArguments(Arguments):
    provider: str
    prompt: Text = Field(description="The whole task. The agent sees nothing of your context.")
    cwd: Text = Field(description="Absolute path of an existing directory.")
    session_id: Text | None = Field(
        None, description='Continue that session. "latest": the last for this provider and cwd.'
    )
    timeout_seconds: float = Field(DEFAULT_TIMEOUT_SECONDS, gt=0, le=limits.TIMEOUT_SECONDS)
    provider_options: ProviderOptions | None = Field(
        None,
        description='Such as {"model", "effort"}; list_providers has each provider\'s keys. '
        "Omitted ones follow the CLI's own settings.",
    )
    access: Access | None = None
    network: bool = Field(False, strict=True, description="For sandboxed commands.")
    extra_dirs: Texts = Field((), description="Writable as cwd is.")
    allow_commands: Texts = Field(
        (), description='With ask: prefixes, such as "git diff", that run sandboxed, unasked.'
    )
    output_schema: JsonObject | None = Field(
        None, description="JSON Schema; the checked answer is result.structured_output."
    )
    verify: str = Field("", description="A shell command that must pass after the answer.")
    budget: BudgetGiven | None = Field(None, description="Any of tool_calls, tokens, cost_usd.")
    handoff_from: Text | None = Field(None, description="A finished invocation_id to take over.")
    prompt_file: Text | None = Field(None, description="Absolute path; its text follows prompt.")
    label: Text | None = Field(None, description="A short name, shown in lists and waits.")
    remote: Text | None = Field(None, description="Run on that machine; paths are its own.")
    team_memory: bool = Field(False, description="Have it read and update TEAM_MEMORY.md in cwd.")
    isolate: bool | None = Field(
        None,
        strict=True,
        description="Work in a Git worktree that copies cwd; then use resolve_changes. "
        "Follow-ups and handoff_from go on there.",
    )
    detach: bool = Field(
        False, strict=True, description="Go on even if this session ends; list_agents finds it."
    )

    def task(self) -> Task:
        given = {name: getattr(self, name) for name in TaskArguments.model_fields}
        return Task.from_arguments(**given | {"budget": self.budget and self.budget.budget()})


class StartArguments(TaskArguments):
    wait_timeout_seconds: AlsoWait = None
    background: InBackground = False


def start_agent_tool(services: Services) -> AnyTool:
    async def start(given: StartArguments, caller: Caller) -> WaitReply | Wait[WaitReply]:
        invocation_id = await services.starter.start(given.task())
        services.unsent_results.track(caller.client, invocation_id)
        return reply_about_run(
            services, caller, invocation_id, given.wait_timeout_seconds, background=given.background
        )

    return Tool(
        name="start_agent",
        title="Start a subagent",
        description="Hand a task to another vendor's coding CLI. Set wait_timeout_seconds to "
        "get the result in this call, or start several and call wait_agents once. Always set "
        "access. Planning, review and retries stay with you.",
        arguments=StartArguments,
        reply=WaitReply,
        annotations=ACTS,
        handler=start,
    )
