"""Claude Code's permission requests. The user's hooks judge each first, and then the level."""

import re
from functools import partial

from agentnave.adapters.providers.channels.stream_json.calls import SHELL_TOOL, ToolUse
from agentnave.adapters.providers.channels.stream_json.conversation import StreamJsonConversation
from agentnave.adapters.providers.claude.settings import OUR_SOURCE, ToolSettings
from agentnave.adapters.providers.claude.user_hooks import Objection, UserHooks
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import JsonObject, object_at, text_at
from agentnave.domain.events import Warned
from agentnave.domain.permissions import Grant

USERS_DENIAL = re.compile(
    r"PreToolUse:\S+ hook|Permission to use .* has been denied\.$"
    r"|<tool_use_error>File is in a directory that is denied by your permission settings",
    re.DOTALL,
)
_REMOVED = re.compile(r" is disabled | exists but is not enabled ")
_TURN_IS_OVER = Objection("The turn is over.")
_NO_SETTINGS = Objection("The CLI did not show the user's hooks, so no call can run.", False)


class PermissionRequests:
    def __init__(self, conversation: StreamJsonConversation) -> None:
        self._conversation = conversation
        self._grant = Grant.of(conversation.request)
        self._settings_request: str | None = None
        self.hooks = UserHooks(conversation.send, self._grant.cwd)

    def on_request(self, request_id: str, asked: JsonObject, init: JsonObject) -> None:
        tool = text_at(asked, "tool_name")
        call = ToolUse(text_at(asked, "tool_use_id"), tool, object_at(asked, "input"))
        decide = partial(self._decide, request_id, call, asked)
        # A program that stands in for the CLI states no version, and has no settings to show.
        if self._grant.access not in CONFINED or "claude_code_version" not in init:
            decide(None)
            return
        if self.hooks.settings is None and self._settings_request is None:
            self._settings_request = self._conversation.control("get_settings")
        context: JsonObject = {
            "session_id": text_at(init, "session_id"),
            "transcript_path": "",
            "permission_mode": text_at(init, "permissionMode"),
        }
        if agent_id := text_at(asked, "agent_id"):
            context["agent_id"] = agent_id
        self.hooks.check(request_id, call, context, decide)

    def on_response(self, response: JsonObject) -> None:
        if text_at(response, "request_id") != self._settings_request:
            return
        self._settings_request = None
        if "sources" in (shown := object_at(response, "response")):
            self.hooks.use(ToolSettings.read(shown))
        else:
            self.hooks.give_up(_NO_SETTINGS)

    def end_turn(self) -> None:
        """The next turn reads the settings again, since the user may have changed them."""
        self.hooks.give_up(_TURN_IS_OVER)
        self.hooks.settings = None

    def _decide(
        self, request_id: str, call: ToolUse, asked: JsonObject, objection: Objection | None
    ) -> None:
        conversation = self._conversation
        objection = objection or self._objection_to_sandbox(call)
        if objection is None:
            objects = self._cli_objects(call, asked)
            conversation.submit(request_id, call, permission, self._grant, cli_objects=objects)
            return
        if not objection.is_a_denial:
            conversation.emit(Warned(objection.text))
        conversation.settle(request_id, call, permission, objection.text, by_user_settings=True)

    def _objection_to_sandbox(self, call: ToolUse) -> Objection | None:
        settings = self.hooks.settings
        is_sandboxed = self._grant.uses_sandbox and call.tool == SHELL_TOOL
        if is_sandboxed and settings and (problem := settings.problem_for_sandbox):
            return Objection(problem, is_a_denial=False)
        return None

    def _cli_objects(self, call: ToolUse, asked: JsonObject) -> bool:
        """Whether the CLI asks because of a rule of the user's, or a safety check of its own.

        That a path lies outside its working directory does not count: we resolve paths ourselves.
        """
        if asked.get("decision_reason_type") not in (None, "rule", "workingDir"):
            # Its checks of a command guard against what the sandbox stops too.
            if call.tool != SHELL_TOOL or self.hooks.settings is None:
                return True
            return self.hooks.settings.may_ask_about(call)
        if source := text_at(asked, "decision_reason_rule_source"):
            return source != OUR_SOURCE
        # Older versions do not say whose rule made them ask.
        source, settings = text_at(asked, "matched_ask_rule", "source"), self.hooks.settings
        if settings is None:
            return source != OUR_SOURCE
        return source not in ("", OUR_SOURCE) or settings.may_ask_about(call)


def is_worded_as_denial(error: str) -> bool:
    """Whether a tool's error says that the user's settings or the level stopped the call."""
    # A name that the model made up gets the first sentence alone.
    is_missing = error.startswith("<tool_use_error>Error: No such tool")
    return bool(USERS_DENIAL.match(error) or (is_missing and _REMOVED.search(error[:300])))


def permission(denial: str | None, new_input: JsonObject | None) -> JsonObject:
    if denial is not None:
        return {"behavior": "deny", "message": denial}
    return {"behavior": "allow", **({"updatedInput": new_input} if new_input else {})}
