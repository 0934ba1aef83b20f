"""Opening a Codex thread in the right place, with the sandbox of an access level.

A thread remembers its directory, sandbox and approval policy, so a resume states them all. What
Codex then reports is checked, and a thread that could do more than its level is never used.
"""

from collections.abc import Callable
from functools import partial
from posixpath import dirname

from agentnave.adapters.providers.channels.json_rpc import Handler
from agentnave.adapters.providers.codex.hooks import config_without, hooks_to_turn_off
from agentnave.adapters.providers.codex.sandbox import (
    MATCHES_NOTHING,
    path_rules,
    paths_to_hide,
    profile_config,
    relative_to_workspace,
)
from agentnave.adapters.providers.codex.sandbox_check import (
    TRIAL,
    cause_in_error,
    cause_in_result,
    sandbox_failure_in,
)
from agentnave.adapters.providers.codex.temp_folder import FIND_FOLDER, TempFolder, folder_in
from agentnave.adapters.providers.codex.variables import config_without_secrets
from agentnave.adapters.providers.common.levels import CONFINED
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    list_at,
    object_at,
    text_at,
    value_at,
)
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant
from agentnave.domain.request import Request
from agentnave.domain.sandbox import is_within

SendCall = Callable[[str, JsonObject, Handler, Handler], None]

# With `never`, Codex would refuse by itself and report nothing. Its own reviewer could approve.
_ASK_US = {"approvalPolicy": "on-request", "approvalsReviewer": "user"}
_FULL = {"sandbox": "danger-full-access", "approvalPolicy": "never", "approvalsReviewer": "user"}
_NO_SHARED_TEMP = {"exclude_tmpdir_env_var": True, "exclude_slash_tmp": True}
_SANDBOX_MODES = {"workspaceWrite": "workspace-write", "dangerFullAccess": "danger-full-access"}
# Codex 0.152 cannot start its sandbox if that hides two files. It has no such limit on folders.
_ONE_HIDDEN_FILE_ERROR = "Can't write data to file"


class ThreadOpener:
    def __init__(
        self, request: Request, call: SendCall, on_open: Handler, on_error: Handler
    ) -> None:
        self._request = request
        self._call = call
        self._on_open = on_open
        self._on_error = on_error
        self._open_lookups = 0
        self._hidden = paths_to_hide(request)
        self._without_secrets: JsonObject = {}
        self._hooks_off: list[str] = []
        self._awaits_temp_folder = False
        self._temp_folder: TempFolder | None = None
        self.overrides_rules = False
        """The user has execpolicy rules, and the thread's sandbox holds in spite of them."""
        self.hides_one_file = False
        self.path_rules: dict[str, str] = {}

    def begin(self) -> None:
        request = self._request
        if request.access in CONFINED:
            params = {"includeLayers": True, "cwd": request.cwd}
            self._ask("config/read", params, self._on_config)
            self._ask("hooks/list", {"cwds": [request.cwd]}, self._on_hooks)
            self._open_lookups += 1
            self._awaits_temp_folder = True
            self._call("process/spawn", FIND_FOLDER, lambda _: None, self.on_process_exited)
        elif request.access is Access.FULL:
            self._open(_FULL)
        elif request.session_id:
            # Only a new thread shows what the user's config and folder trust come to.
            self._call("thread/start", {"ephemeral": True}, self._open_like, self._on_error)
        else:
            self._open({})

    def on_process_exited(self, report: JsonObject) -> None:
        """The only process that we have Codex start is the one that names the temp folder."""
        if self._awaits_temp_folder:
            self._awaits_temp_folder = False
            self._temp_folder = folder_in(report)
            self._end_lookup()

    def _on_hooks(self, listing: JsonObject) -> None:
        self._hooks_off = hooks_to_turn_off(listing)

    def _on_config(self, config: JsonObject) -> None:
        self._without_secrets = config_without_secrets(
            object_at(config, "config"), self._request.access
        )
        sources = [value_at(layer, "name") for layer in list_at(config, "layers")]
        named = (text_at(at, "dotCodexFolder") or dirname(text_at(at, "file")) for at in sources)
        folders = dict.fromkeys(filter(None, named))
        self.overrides_rules |= not folders
        for folder in folders:
            self._look_up("fs/readDirectory", f"{folder}/rules", self._on_rules, self._on_no_rules)

    def _on_rules(self, listing: JsonObject) -> None:
        self.overrides_rules |= value_at(listing, "entries") != []

    def _on_no_rules(self, error: JsonObject) -> None:
        self.overrides_rules |= "(os error 2)" not in text_at(error, "message")

    def _look_up(self, method: str, path: str, on_result: Handler, on_error: Handler) -> None:
        self._ask(method, {"path": path}, on_result, on_error)

    def _ask(
        self, method: str, params: JsonObject, on_result: Handler, on_error: Handler | None = None
    ) -> None:
        """The thread opens when the last such question is answered.

        With no `on_error`, an error fails the turn and the thread never opens.
        """

        def counted(handler: Handler) -> Handler:
            def handle(reply: JsonObject) -> None:
                handler(reply)
                self._end_lookup()

            return handle

        self._open_lookups += 1
        handle_error = counted(on_error) if on_error else self._on_error
        self._call(method, params, counted(on_result), handle_error)

    def _end_lookup(self) -> None:
        self._open_lookups -= 1
        if not self._open_lookups:
            self._open_sandboxed()

    def _open_sandboxed(self) -> None:
        request, temp = self._request, self._temp_folder
        denied = [*self._hidden, *([MATCHES_NOTHING] if self.overrides_rules else [])]
        self.path_rules = path_rules(request, temp, denied)
        settings: JsonObject = _ASK_US | self._sandbox()
        settings["runtimeWorkspaceRoots"] = [request.cwd]
        settings["config"] |= config_without(self._hooks_off) | self._without_secrets
        if temp:
            settings["config"] |= temp.config(request.access)
        self._open(settings, self._on_sandbox_error if self._hidden else None)

    def _sandbox(self) -> JsonObject:
        """One of Codex's own modes where that is enough, since Codex itself can resume those."""
        request, rules = self._request, self.path_rules
        if request.cwd in rules and set(rules.values()) == {"write"}:
            limits = {
                **_NO_SHARED_TEMP,
                "writable_roots": [path for path in rules if path != request.cwd],
                "network_access": request.options.network,
            }
            return {"sandbox": "workspace-write", "config": {"sandbox_workspace_write": limits}}
        in_profile = relative_to_workspace(rules, request.cwd)
        return {"config": profile_config(in_profile, request, self._temp_folder)}

    def _on_sandbox_error(self, error: JsonObject) -> None:
        """To hide a path, Codex needs its sandbox even to open a thread."""
        message = text_at(error, "message")

        def after_trial(cause: str) -> None:
            if not cause:
                return self._on_error(error)
            # No command can run at all, so a turn that needs none may as well go ahead.
            self._hidden = []
            return self._open_sandboxed()

        if _ONE_HIDDEN_FILE_ERROR in message and not self.hides_one_file:
            self._hide_only_one_file()
        elif sandbox_failure_in(message):
            self._call(
                "command/exec",
                TRIAL,
                lambda result: after_trial(cause_in_result(result)),
                lambda refusal: after_trial(cause_in_error(refusal)),
            )
        else:
            self._on_error(error)

    def _hide_only_one_file(self) -> None:
        """Codex's own credentials, if it has any. A file in a writable folder counts as two."""
        self.hides_one_file = True
        paths, self._hidden = self._hidden, []
        files: list[str] = []

        def on_found(path: str, metadata: JsonObject) -> None:
            if metadata.get("isDirectory") is True:
                self._hidden.append(path)
            elif not any(is_within(path, root) for root in Grant.of(self._request).writable):
                self._hidden = [one for one in self._hidden if one not in files]
                files.append(path)
                self._hidden.append(min(files, key=lambda one: ("codex/auth.json" not in one, one)))

        for path in paths:
            self._look_up("fs/getMetadata", path, partial(on_found, path), lambda _: None)

    def _open_like(self, fresh: JsonObject) -> None:
        example = {"threadId": text_at(fresh, "thread", "id")}
        self._call("thread/unsubscribe", example, lambda _: None, lambda _: None)
        copied = ("approvalPolicy", "approvalsReviewer", "runtimeWorkspaceRoots")
        settings = {key: fresh.get(key) for key in copied}
        if profile := text_at(fresh, "activePermissionProfile", "id"):
            settings["permissions"] = profile
        else:
            settings["sandbox"] = _SANDBOX_MODES.get(text_at(fresh, "sandbox", "type"), "read-only")
        self._open(settings)

    def _open(self, settings: JsonObject, on_error: Handler | None = None) -> None:
        request = self._request
        # A goal would have Codex start turns of its own, after the one that gave the result.
        config: JsonObject = {**settings.get("config", {}), "features.goals": False}
        if effort := request.option("effort"):
            config["model_reasoning_effort"] = effort
        params: JsonObject = {**settings, "config": config}
        if model := request.option("model"):
            params["model"] = model
        if request.session_id:
            params |= {"threadId": request.session_id, "cwd": request.cwd, "excludeTurns": True}
        # A new thread takes the process's directory. Naming it would mark it trusted for good.
        method = "thread/resume" if request.session_id else "thread/start"
        self._call(method, params, self._on_open, on_error or self._on_error)
