"""opencode, over `opencode acp` and a small plugin that lasts for one run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

from agentnave.adapters.providers.channels.acp.conversation import (
    UNKNOWN_USAGE,
    AcpConversation,
    AcpStage,
)
from agentnave.adapters.providers.channels.acp.errors import failure_of, retrying
from agentnave.adapters.providers.channels.acp.sessions import (
    choices_in,
    config_option,
    require_listed,
)
from agentnave.adapters.providers.channels.acp.steps import GiveUp, Steps
from agentnave.adapters.providers.channels.acp.tool_call import (
    AcpToolCall,
    error_of,
    text_of,
)
from agentnave.adapters.providers.common.arguments import VERSION_PROBE, refuse_flags
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.adapters.providers.common.levels import CONFINED, WITHOUT_SANDBOX
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    amount_at,
    count_at,
    list_at,
    text_at,
)
from agentnave.application.ports.driver import Conversation, Probe, ProbeOutput
from agentnave.application.ports.launcher import (
    Directory,
    FilePattern,
    LaunchSpec,
    MergedJson,
    PrivateFile,
    Variable,
)
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import Described, Spent, ToolDenied
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Grant, can_run, decide
from agentnave.domain.provider import (
    Abilities,
    Interrupt,
    ModelInfo,
    OptionKind,
    ProbeResult,
    Profile,
)
from agentnave.domain.request import OptionValue, Request
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths
from agentnave.domain.usage import TOKEN_FIGURES, Usage

_PLUGIN_VARIABLE = "OPENCODE_AGENTNAVE_PLUGIN"
_PLUGIN_PREFIX = "true; "

# The last rule that matches wins. Edits and commands have rules of their own wherever they are,
# so `external_directory` opens reads alone.
_READS: JsonObject = {
    "read": {"*": "allow", "*.env": "ask", "*.env.*": "ask", "*.env.example": "allow"},
    **dict.fromkeys(("grep", "glob", "list", "todowrite", "skill", "external_directory"), "allow"),
}
# A subagent would follow its own permissions, not these.
_NEVER = dict.fromkeys(("task", "question", "plan_enter", "plan_exit"), "deny")

_DENIALS = ("The user has specified a rule", "The user rejected")
_REMOVED = "Model tried to call unavailable tool"
# A call to any other missing tool is a slip of the model's, which no access level would cure.
_REMOVABLE = ("bash", "edit", "write", "apply_patch", "task", "webfetch", "websearch")
_MODEL = re.compile(r"^[^\s/]+/\S+$", re.MULTILINE)


class OpenCodeDriver:
    profile = Profile(
        name="opencode",
        executable="opencode",
        options={"model": OptionKind.TEXT, "agent": OptionKind.TEXT},
        access=WITHOUT_SANDBOX,
        abilities=Abilities(interrupt=Interrupt.COMPLETE, switch_model=True),
        sign_in="run `opencode auth login`",
        tested_version="1.19.5",
    )

    def __init__(self, extra_args: Sequence[str] = ()) -> None:
        self._extra_args = tuple(extra_args)

    def access_needed(self, options: Mapping[str, OptionValue]) -> Access | None:
        return None

    def check(self, request: Request, directory: Directory) -> None:
        if request.access in CONFINED:
            refuse_flags(request, self._extra_args, ("--pure",))
        if request.option("agent") and request.access in CONFINED:
            raise InvalidRequest(
                f"an opencode agent brings its own permissions, so access {request.access} "
                "cannot hold; omit provider_options.agent, or use access inherit or full"
            )

    def open(self, request: Request) -> Conversation:
        spec = LaunchSpec(("acp", *self._extra_args), _environment(Grant.of(request)))
        return _OpenCodeConversation(spec, request)

    def probes(self) -> Sequence[Probe]:
        return [VERSION_PROBE, Probe(LaunchSpec(("models",)), _usable_models)]

    def transcript(self, session_id: str, cwd: str) -> FilePattern | None:
        """Its sessions are rows in a database."""
        return None


@cache
def _plugin() -> PrivateFile:
    source = files("agentnave.adapters.providers.opencode").joinpath("plugin.js")
    return PrivateFile("agentnave.js", source.read_text(encoding="utf-8"))


def was_removed(tool: str, error: str, access: Access) -> bool:
    """Whether a call failed because the access level has taken its tool away."""
    return _REMOVED in error[:200] and tool in _REMOVABLE and access is not Access.FULL


def agent_for(access: Access) -> str:
    return f"agentnave-{access}"


def _permissions(access: Access) -> JsonObject:
    """opencode asks about each tool that can run at this level, and offers no other."""
    if can_run(ToolKind.OTHER, access):
        return {"*": "ask", **_READS, **_NEVER}
    return {"*": "deny", **_READS, **({"edit": "ask"} if can_run(ToolKind.EDIT, access) else {})}


def _environment(grant: Grant) -> dict[str, Variable]:
    access = grant.access
    config: JsonObject = {
        "plugin": [f"{{env:{_PLUGIN_VARIABLE}}}"],
        "experimental": {"continue_loop_on_deny": True},  # or a refusal leaves no answer
    }
    env: dict[str, Variable] = {_PLUGIN_VARIABLE: _plugin(), "OPENCODE_AGENTNAVE_ACCESS": access}
    # A subagent's requests never reach the driver, so the plugin gets their answer in advance.
    env["OPENCODE_AGENTNAVE_SUBAGENTS"] = decide(ToolCall("task", ToolKind.OTHER), grant)
    # With any plugin, it first waits for its own `npm install`, which retries for over a minute
    # when offline. The plugin keeps this variable from the model's commands.
    env["npm_config_fetch_retries"] = "0"
    if access in CONFINED:
        # Global rules would lose to an agent's own. This agent exists in this process alone, so
        # a later resume cannot fall back into it.
        agent = {"mode": "primary", "permission": _permissions(access)}
        config["agent"] = {agent_for(access): agent}
        env["OPENCODE_PURE"] = "0"
    return {**env, "OPENCODE_CONFIG_CONTENT": MergedJson(config)}


def _usable_models(output: ProbeOutput) -> ProbeResult:
    """It lists the models of the providers that it can reach, which is what signing in gives."""
    models = tuple(map(ModelInfo, _MODEL.findall(output.stdout)))
    return ProbeResult(signed_in=bool(models) if output.exit_code == 0 else None, models=models)


def spent_in(step: JsonObject, *, is_ours: bool) -> Spent:
    def tokens(*path: str) -> int:
        return count_at(step, "tokens", *path) or 0

    usage = Usage(
        num_turns=1 if is_ours else None,
        total_cost_usd=amount_at(step, "cost") or None,  # zero is a model with no prices
        input_tokens=tokens("input") + tokens("cache", "write"),
        cached_input_tokens=tokens("cache", "read"),
        output_tokens=tokens("output") + tokens("reasoning"),
    )
    gaps: set[str] = set() if usage.total_cost_usd else {"total_cost_usd"}
    if not (usage.input_tokens or usage.cached_input_tokens):
        gaps |= TOKEN_FIGURES  # the model's API gave no counts
    return Spent(usage.without(gaps), frozenset(gaps))


class _OpenCodeConversation(AcpConversation):
    """Usage comes from the plugin alone: the channel's own figure is of the last request."""

    def __init__(self, launch_spec: LaunchSpec, request: Request) -> None:
        super().__init__(launch_spec, request)
        self._api_error: JsonObject = {}
        self._edited_paths: dict[str, list[str]] = {}
        """By call id, from the plugin. The channel leaves out where a patch moves a file to."""

    def resume(self, session_id: str) -> Steps:
        # It would resume a session from anywhere, and then work in the session's old directory.
        yield from require_listed(session_id, self.request.cwd)
        yield from super().resume(session_id)

    def configure(self, model: str | None) -> Steps:
        if config_option(self.session, "model").get("options") == []:
            raise GiveUp(Failure(Reason.NOT_SIGNED_IN, "opencode has no provider to call."))
        access = self.request.access
        agent = agent_for(access) if access in CONFINED else self.request.option("agent")
        if not agent and self.request.session_id:
            # It remembers the session's last agent. The user's default comes first in the list.
            agent = next(iter(choices_in(config_option(self.session, "mode"))), None)
        if agent:
            yield from self.choose("mode", agent, "agent")
        yield from super().configure(model)

    def tool_name(self, update: JsonObject) -> str:
        kind = text_at(update, "kind")
        return "bash" if kind == "execute" else text_at(update, "title") or kind

    def subject(self, call: AcpToolCall) -> str:
        return super().subject(call).removeprefix(_PLUGIN_PREFIX)

    def describe(self, call: AcpToolCall) -> ToolCall:
        described = super().describe(call)
        if described.kind is not ToolKind.EDIT:
            return replace(described, detail=described.detail.removeprefix(_PLUGIN_PREFIX))
        # Our agent's rules make it ask about every edit.
        paths = self._edited_paths.get(call.id, [])
        detail = "\n".join(paths) or described.detail
        return ToolCall(call.name, ToolKind.EDIT, detail, spelt_paths(paths))

    def exit_code_in(self, ending: JsonObject) -> int | None:
        return count_at(ending, "rawOutput", "metadata", "exit")

    def is_denial(self, call: AcpToolCall, ending: JsonObject) -> bool:
        # Where it can, it hands the call to a stand-in tool, which completes.
        text = text_of(ending) if ending.get("title") == "Invalid Tool" else error_of(ending)
        return text.startswith(_DENIALS) or was_removed(call.name, text, self.request.access)

    def on_notification(self, method: str, params: JsonObject) -> None:
        if self.stage is not AcpStage.PROMPTED:
            return
        match method:
            case "_agentnave/step":
                self.emit(spent_in(params, is_ours=self.is_ours(params)))
            case "_agentnave/edit":
                paths = [text_at(path) for path in list_at(params, "paths")]
                self._edited_paths[text_at(params, "toolCallId")] = paths
            case "_agentnave/denied":
                self.emit(ToolDenied(text_at(params, "tool") or "tool"))
            case "_agentnave/error" if self.is_ours(params):
                self._api_error = params
            case "_agentnave/key" if self.is_ours(params) and text_at(params, "in"):
                source = f"{text_at(params, 'of')} ({text_at(params, 'in')})"
                self.emit(Described(auth_source=source))
            case "_agentnave/retry":
                cause = failure_from(text_at(params, "message"))
                self.emit(retrying(cause, count_at(params, "attempt")))
            case _:
                super().on_notification(method, params)

    def failure_in(self, error: JsonObject) -> Failure:
        if text_at(error, "data", "errorName") == "ContextOverflowError":
            return replace(failure_of(error), reason=Reason.LIMIT_REACHED)
        failure = failure_of(error, status=count_at(self._api_error, "status"))
        delay = amount_at(self._api_error, "retryAfter") or failure.retry_after_seconds
        return replace(failure, retry_after_seconds=delay)

    def end_turn(self, failure: Failure | None = None, structured: str | None = None) -> None:
        if self.interrupted and self.stage is AcpStage.PROMPTED:
            self.emit(UNKNOWN_USAGE)  # it never reports the request that was cut short
        self._api_error = {}
        self._edited_paths.clear()
        super().end_turn(failure, structured)
