"""Reads opencode's figures and tool calls, which are the same headless and in its TUI."""

from agentnave.adapters.providers.common.wire import JsonObject, amount_at, count_at, text_at
from agentnave.adapters.providers.opencode.launch import COMMAND_PREFIX
from agentnave.domain.access import Access
from agentnave.domain.events import Event, Spent, ToolDenied, ToolEnded, ToolStarted
from agentnave.domain.usage import TOKEN_FIGURES, Usage

RULE_DENIAL = "The user has specified a rule"
REJECTION = "The user rejected"
_NO_OUTPUT = "(no output)"
_REMOVED = "Model tried to call unavailable tool"
# A call to any other missing tool is a slip of the model's, which no access level would cure.
_REMOVABLE = ("bash", "edit", "write", "apply_patch", "task", "webfetch", "websearch")


def was_removed(tool: str, error: str, access: Access) -> bool:
    """Whether a call failed because the access level has taken its tool away."""
    return _REMOVED in error[:200] and tool in _REMOVABLE and access is not Access.FULL


def as_written(command: str, access: Access) -> str:
    """Without the prefix that the plugin gives a redirection under `ask`."""
    has_prefix = access is Access.ASK and ">" in command
    return command.removeprefix(COMMAND_PREFIX) if has_prefix else command


def bare_output(output: str) -> str:
    return "" if output == _NO_OUTPUT else output


def call_started(report: JsonObject, access: Access) -> list[Event]:
    """A call of a tool that the level has removed comes as one of `invalid`."""
    tool, missing = text_at(report, "tool"), text_at(report, "missing")
    is_aside = report.get("isOurs") is False
    if tool == "invalid" and missing and access is not Access.FULL:
        return [ToolStarted(missing, is_aside=is_aside), ToolDenied(missing)]
    subject = as_written(text_at(report, "text"), access)
    return [ToolStarted(tool, subject, text_at(report, "callID"), is_aside)]


def call_ended(report: JsonObject, access: Access) -> list[Event]:
    tool, text, code = text_at(report, "tool"), text_at(report, "text"), count_at(report, "exit")
    error = text if (failed := report.get("failed") is True) else ""
    if error.startswith(REJECTION):
        return []  # whoever rejected it has reported that
    if (by_rule := error.startswith(RULE_DENIAL)) or was_removed(tool, error, access):
        subject = as_written(text_at(report, "subject"), access)
        return [ToolDenied(tool, subject, by_user_settings=by_rule)]
    call_id = text_at(report, "callID")
    return [ToolEnded(tool, call_id, failed or bool(code), code, bare_output(text))]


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
