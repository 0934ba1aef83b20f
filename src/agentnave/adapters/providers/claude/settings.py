"""What matters to a tool call in Claude Code's answer to `get_settings`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from agentnave.adapters.posix.keeper.sandbox import CLIENT_VARIABLE
from agentnave.adapters.providers.channels.stream_json.calls import (
    EDIT_TOOLS,
    READ_TOOLS,
    ToolUse,
)
from agentnave.adapters.providers.common.wire import JsonObject, list_at, object_at, text_at

OUR_SOURCE = "flagSettings"
_FORMER_NAMES = {"Agent": "Task"}
# A rule about one of these covers the other tools of its kind.
_FAMILIES = {"Edit": EDIT_TOOLS, "Read": READ_TOOLS}
_NOT_LITERAL = re.compile(r"^\w+:(?!\*)|\[[^\]]*\]|\{[^}]*\}|\?")

# With one of these, the CLI's shell would run a file of the repository's before the sandbox starts.
_CHANGES_THE_SHELL = re.compile(
    r"(BASH_(ENV|FUNC_.*)|BASHOPTS|ENV|SHELL|SHELLOPTS|PS4|FPATH|PATH|HOME|ZDOTDIR|GCONV_PATH"
    r"|(LD|DYLD)_.*|CLAUDE_(CODE_SHELL.*|ENV_FILE|CONFIG_DIR|CODE_TMPDIR)|TMPDIR)"
)


def problem_for_sandbox(sources: Mapping[str, JsonObject]) -> str | None:
    """Why no command can be trusted to stay in the sandbox, given the settings by their source."""
    for source, settings in sources.items():
        is_the_repositorys = source in ("projectSettings", "localSettings")
        for name in object_at(settings, "env"):
            if name == CLIENT_VARIABLE or (
                is_the_repositorys and _CHANGES_THE_SHELL.fullmatch(name)
            ):
                return (
                    f"No command can run: env.{name} in Claude Code's {source} could take it out "
                    "of the sandbox. Ask the user to remove that."
                )
    return None


@dataclass(frozen=True, slots=True)
class ToolSettings:
    hook_groups: tuple[object, ...] = ()
    """The PreToolUse hooks in the user's own settings file, by matcher."""
    ask_rules: tuple[str, ...] = ()
    """Everyone's but ours."""
    problem_for_sandbox: str | None = None

    @classmethod
    def read(cls, response: JsonObject) -> Self:
        sources = {
            text_at(each, "source"): object_at(each, "settings")
            for each in list_at(response, "sources")
        }
        user, policy = sources.get("userSettings", {}), sources.get("policySettings", {})
        are_off = any(each.get("disableAllHooks") for each in (user, policy))
        are_off = are_off or policy.get("allowManagedHooksOnly")
        rules = (
            rule
            for source, settings in sources.items()
            for rule in list_at(settings, "permissions", "ask")
            if source != OUR_SOURCE and isinstance(rule, str)
        )
        return cls(
            () if are_off else tuple(list_at(user, "hooks", "PreToolUse")),
            tuple(rules),
            problem_for_sandbox(sources),
        )

    def hooks_for(self, call: ToolUse) -> list[JsonObject]:
        """The hooks that could deny the call. One that runs in the background cannot."""
        return [
            hook
            for group in self.hook_groups
            if _names_tool(text_at(group, "matcher"), call.tool)
            for hook in map(object_at, list_at(group, "hooks"))
            if not (hook.get("async") or hook.get("asyncRewake"))
            and _may_cover(text_at(hook, "if") or "*", call)
        ]

    def may_ask_about(self, call: ToolUse) -> bool:
        return any(_may_cover(rule, call) for rule in self.ask_rules)


def _names_tool(matcher: str, tool: str) -> bool:
    """A matcher is a list of names or else a JavaScript pattern, which Python may not read."""
    names = (tool, _FORMER_NAMES.get(tool, tool))
    if re.fullmatch(r"[\w|, -]+", matcher):
        return any(name.strip() in names for name in re.split("[|,]", matcher))
    try:
        return any(re.search(matcher, name) for name in names)
    except re.error:
        return True


def _may_cover(rule: str, call: ToolUse) -> bool:
    """Whether a rule such as `Bash(git push *)` might apply. In doubt it does.

    The CLI parses commands and paths to decide. Here it is enough that the call has the rule's
    words, in their order.
    """
    tool, _, pattern = rule.removesuffix(")").partition("(")
    is_named = (
        tool in (call.tool, _FORMER_NAMES.get(call.tool))
        or call.tool in _FAMILIES.get(tool, ())
        or call.tool.startswith(tool.partition("*")[0] if "*" in tool else f"{tool}__")
    )
    if not is_named:
        return False
    pattern, subject, position = _NOT_LITERAL.sub("*", pattern), call.as_tool_call().detail, 0
    for word in re.finditer(r"\w+", pattern):
        left = "" if pattern[: word.start()].endswith("*") else r"\b"
        right = "" if pattern[word.end() :].startswith("*") else r"\b"
        found = re.compile(left + word[0] + right, re.IGNORECASE).search(subject, position)
        if not found:
            return False
        position = found.end()
    return True
