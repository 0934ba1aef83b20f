"""The arguments of the core tools. Every host pays for these words on every turn."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from agentnave.adapters.mcp.tool import Arguments, MaybeEncoded
from agentnave.application.use_cases.queries.read import View
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.request import DEFAULT_TIMEOUT_SECONDS, Task


def _only_plain_values(options: dict[str, Any]) -> dict[str, Any]:
    for key, value in options.items():
        if not isinstance(value, str | int | float):
            raise ValueError(f"{key} must be a string, a number or a boolean")
    return options


Text = Annotated[str, Field(min_length=1)]
WaitSeconds = Annotated[float, Field(ge=0, le=limits.WAIT_SECONDS)]
AlsoWait = Annotated[WaitSeconds | None, Field(description="Also wait this long, as wait_agent.")]
Options = Annotated[dict[str, Any], MaybeEncoded, AfterValidator(_only_plain_values)]
Cursor = Annotated[str | None, Field(description="next_cursor of the previous page.")]


class TaskArguments(Arguments):
    provider: str
    prompt: Text = Field(description="The whole task. The agent sees nothing of your context.")
    cwd: Text = Field(description="Absolute path of an existing directory.")
    session_id: Text | None = Field(
        None, description='Continue that session. "latest": the last for this provider and cwd.'
    )
    timeout_seconds: float = Field(DEFAULT_TIMEOUT_SECONDS, gt=0, le=limits.TIMEOUT_SECONDS)
    provider_options: Options | None = Field(
        None,
        description='Such as {"model", "effort"}; list_providers has each provider\'s keys. '
        "Omitted ones follow the CLI's own settings.",
    )
    access: Access | None = Field(
        None,
        description="read_only; edit: files in cwd; ask: also commands, each approved by you; "
        "full: anything, unasked; inherit (default): the CLI's settings, which often deny edits. "
        "A resumed session keeps its level.",
    )
    output_schema: Annotated[dict[str, Any], MaybeEncoded] | None = Field(
        None, description="JSON Schema; the checked answer is result.structured_output."
    )
    prompt_file: Text | None = Field(None, description="Absolute path; its text follows prompt.")
    label: Text | None = Field(None, description="A short name, shown in lists and waits.")
    remote: Text | None = Field(None, description="Run on that machine; paths are its own.")
    team_memory: bool = Field(False, description="Have it read and update TEAM_MEMORY.md in cwd.")

    def task(self) -> Task:
        return Task.from_arguments(
            **{name: getattr(self, name) for name in TaskArguments.model_fields}
        )


class StartArguments(TaskArguments):
    wait_timeout_seconds: AlsoWait = None


class InvocationArguments(Arguments):
    invocation_id: Text


class WaitArguments(InvocationArguments):
    wait_timeout_seconds: WaitSeconds = 30


class WaitManyArguments(Arguments):
    invocation_ids: Annotated[list[Text], MaybeEncoded] | None = Field(
        None,
        max_length=limits.KEPT_RESULTS + limits.QUEUED_RUNS,
        description="Default: all your runs whose results you have not been sent.",
    )
    until: Literal["all", "any"] = "all"
    wait_timeout_seconds: WaitSeconds | None = Field(
        None, description="Default: the longest allowed."
    )


class ListArguments(Arguments):
    state: Literal["running", "finished"] | None = None
    limit: int = Field(20, ge=1, le=1000)
    cursor: Cursor = None


class ReadArguments(InvocationArguments):
    view: View = View.EVENTS
    cursor: Cursor = None


class SendArguments(InvocationArguments):
    message: Text | None = None
    interrupt: bool = Field(
        False, description="Stop the turn and its command first. Alone, it ends the run."
    )
    model: Text | None = Field(None, description="Switch model from the next turn.")
    access: Access | None = Field(None, description="For a finished run only.")
    wait_timeout_seconds: AlsoWait = None


class AnswerArguments(InvocationArguments):
    request_id: Text
    allow: bool = Field(strict=True)
    reason: str | None = Field(None, max_length=2000, description="Why it is denied.")
    wait_timeout_seconds: AlsoWait = None


class ProvidersArguments(Arguments):
    provider: str | None = None
