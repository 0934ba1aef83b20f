"""Claude Code, over stream-json."""

from collections.abc import Sequence

from agentnave.adapters.providers.channels.stream_json.calls import (
    KINDS,
    READ_TOOLS,
    SHELL_TOOL,
)
from agentnave.adapters.providers.channels.stream_json.driver import (
    OPTIONS,
    StreamJsonDriver,
)
from agentnave.adapters.providers.claude.conversation import ClaudeConversation
from agentnave.adapters.providers.common.arguments import VERSION_PROBE
from agentnave.adapters.providers.common.levels import CONFINED, EVERY_LEVEL
from agentnave.adapters.providers.common.plain_schema import plain_schema_text
from agentnave.adapters.providers.common.sandbox import sandbox_for
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    json_text,
    list_at,
    parse_object,
    text_at,
)
from agentnave.application.ports.driver import Conversation, Probe, ProbeOutput
from agentnave.application.ports.launcher import LaunchSpec
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant, can_run
from agentnave.domain.provider import (
    Abilities,
    Interrupt,
    ModelInfo,
    OptionKind,
    ProbeResult,
    Profile,
)
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolKind

_NO_HOOKS = {"disableAllHooks": True}
# An ask rule outranks every allow rule and mode, also in sub-agents, and leaves deny rules alone.
# Only a hook or the sandbox could still approve a call. Memories are written outside `cwd`.
_ASK_THE_DRIVER = {
    "permissions": {"ask": ["*"]},
    "sandbox": {"autoAllowBashIfSandboxed": False},
    "autoMemoryEnabled": False,
    **_NO_HOOKS,
}
# From inside it, a command could not reach ours. Under `ask` it stays, for approved commands.
_NO_OWN_SANDBOX = {"sandbox": {"enabled": False, "autoAllowBashIfSandboxed": False}}
_LEAST_COST = 1e-9  # it refuses a limit of 0
_BASIC_TOOLS = (*READ_TOOLS, "Write", "Edit", "NotebookEdit", SHELL_TOOL)


class ClaudeDriver(StreamJsonDriver):
    profile = Profile(
        name="claude",
        executable="claude",
        options={**OPTIONS, "max_budget_usd": OptionKind.AMOUNT},
        access=EVERY_LEVEL,
        uses_our_sandbox=True,
        abilities=Abilities(
            steer=True, interrupt=Interrupt.COMPLETE, switch_model=True, resume_elsewhere=True
        ),
        sign_in="run `claude auth login`",
        budgets=frozenset({"tool_calls", "tokens", "cost_usd"}),
        launch_budgets=frozenset({"tokens", "cost_usd"}),
        tested_version="2.1.358",
        shell_tool=SHELL_TOOL,
        oldest_version="2.1.222",
    )
    own_access_flags = ("--permission-prompt-tool", "--permission-prompts", "--managed-settings")
    config_folder = ("CLAUDE_CONFIG_DIR", "~/.claude")

    def open(self, request: Request) -> Conversation:
        args = _access_arguments(Grant.of(request))
        if request.options.budget.tokens is not None:
            args.append("--include-partial-messages")  # only these have a reply's output tokens
        if schema := plain_schema_text(request.options.output_schema):
            args.append(f"--json-schema={schema}")
        env = {"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"}
        all_args = (*self.arguments(request, *args), *_cost_arguments(request))
        spec = LaunchSpec(all_args, env, sandbox=sandbox_for(request))
        return ClaudeConversation(spec, request, enforces_schema=bool(schema))

    def probes(self) -> Sequence[Probe]:
        return (
            VERSION_PROBE,
            Probe(LaunchSpec(("auth", "status")), _sign_in),
            self.greeting_probe(_models, f"--settings={json_text(_NO_HOOKS)}"),
        )


def tool_arguments(grant: Grant) -> list[str]:
    """Limits the tools on offer, at a level that allows only some."""
    if grant.access not in CONFINED or can_run(ToolKind.OTHER, grant):
        return []
    tools = (tool for tool in _BASIC_TOOLS if can_run(KINDS[tool], grant))
    return [f"--tools={','.join(tools)}", "--strict-mcp-config"]


def _access_arguments(grant: Grant) -> list[str]:
    access = grant.access
    if access is Access.INHERIT:
        return []
    # `full` is the driver allowing each request, because the CLI refuses its bypass mode to root.
    args = [
        "--permission-mode=acceptEdits" if access is Access.FULL else "--permission-mode=default",
        "--permission-prompt-tool=stdio",
        "--disallowedTools=AskUserQuestion,EnterPlanMode",
    ]
    if access in CONFINED:
        sandboxes_all = grant.uses_sandbox and access is not Access.ASK
        settings = _ASK_THE_DRIVER | (_NO_OWN_SANDBOX if sandboxes_all else {})
        args.append(f"--settings={json_text(settings)}")
    return args + tool_arguments(grant)


def _cost_arguments(request: Request) -> list[str]:
    """It states a cost only at a turn's end, but can stop itself. The last such flag counts."""
    if (limit := request.options.budget.cost_usd) is None:
        return []
    limit = min(limit, float(request.option("max_budget_usd") or limit))
    return [f"--max-budget-usd={max(limit, _LEAST_COST)}"]


def _sign_in(output: ProbeOutput) -> ProbeResult:
    status = parse_object(output.stdout) or {}
    signed_in = status.get("loggedIn")
    if not isinstance(signed_in, bool):
        return ProbeResult()
    source = text_at(status, "apiKeySource") or text_at(status, "authMethod")
    return ProbeResult(signed_in=signed_in, auth_source=(signed_in and source) or None)


def _models(greeting: JsonObject) -> ProbeResult:
    return ProbeResult(
        models=tuple(
            ModelInfo(name, tuple(map(str, list_at(model, "supportedEffortLevels"))))
            for model in list_at(greeting, "models")
            if (name := text_at(model, "value"))
        )
    )
