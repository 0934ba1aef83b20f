"""Opening a Codex thread in the right place, with the sandbox of an access level.

A thread remembers its directory, sandbox and approval policy, so a resume states them all. What
Codex then reports is checked, and a thread that could do more than its level is never used.
"""

from collections.abc import Callable, Mapping, Sequence
from posixpath import dirname, join

from agentnave.adapters.providers.channels.json_rpc import Handler
from agentnave.adapters.providers.codex.hooks import config_without, hooks_to_turn_off
from agentnave.adapters.providers.codex.protection import PATHS_TO_PROTECT
from agentnave.adapters.providers.codex.temp_folder import FIND_FOLDER, TempFolder, folder_in
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    json_text,
    list_at,
    text_at,
    value_at,
)
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant, can_run
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolKind

SendCall = Callable[[str, JsonObject, Handler, Handler], None]

SANDBOXED_LEVELS = (Access.READ_ONLY, Access.EDIT, Access.ASK)

# With `never`, Codex would refuse by itself and report nothing. Its own reviewer could approve.
_ASK_US = {"approvalPolicy": "on-request", "approvalsReviewer": "user"}
_FULL = {"sandbox": "danger-full-access", "approvalPolicy": "never", "approvalsReviewer": "user"}
_CWD_ALONE: JsonObject = {
    "network_access": False,
    "exclude_tmpdir_env_var": True,
    "exclude_slash_tmp": True,
}
_SANDBOX_MODES = {"workspaceWrite": "workspace-write", "dangerFullAccess": "danger-full-access"}
_PROFILE = "agentnave"
_MATCHES_NOTHING = "/.agentnave-none/*.none"
_FIRST_NAMES = tuple(dict.fromkeys(path.partition("/")[0] for path in PATHS_TO_PROTECT))


class ThreadOpener:
    def __init__(
        self, request: Request, call: SendCall, on_open: Handler, on_error: Handler
    ) -> None:
        self._request = request
        self._call = call
        self._on_open = on_open
        self._on_error = on_error
        self._open_lookups = 0
        self._writes = can_run(ToolKind.EDIT, Grant.of(request))
        self._protected: list[str] = []
        self._hooks_off: list[str] = []
        self._awaits_temp_folder = False
        self._temp_folder: TempFolder | None = None
        self.overrides_rules = False
        """The user has execpolicy rules, and the thread's sandbox holds in spite of them."""

    @property
    def extra_roots(self) -> list[str]:
        """What is writable besides `cwd`."""
        return [self._temp_folder.path] if self._temp_folder else []

    def begin(self) -> None:
        request = self._request
        if request.access in SANDBOXED_LEVELS:
            params = {"includeLayers": True, "cwd": request.cwd}
            self._ask("config/read", params, self._look_for_rules)
            self._ask("hooks/list", {"cwds": [request.cwd]}, self._on_hooks)
            if self._writes:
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

    def _look_for_rules(self, config: JsonObject) -> None:
        sources = [value_at(layer, "name") for layer in list_at(config, "layers")]
        named = (text_at(at, "dotCodexFolder") or dirname(text_at(at, "file")) for at in sources)
        folders = dict.fromkeys(filter(None, named))
        self.overrides_rules |= not folders
        for folder in folders:
            self._look_up("fs/readDirectory", f"{folder}/rules", self._on_rules, self._on_no_rules)
        if self._writes:
            self._look_up("fs/readDirectory", self._request.cwd, self._on_cwd, self._on_no_cwd)

    def _on_rules(self, listing: JsonObject) -> None:
        self.overrides_rules |= value_at(listing, "entries") != []

    def _on_no_rules(self, error: JsonObject) -> None:
        self.overrides_rules |= "(os error 2)" not in text_at(error, "message")

    def _on_cwd(self, listing: JsonObject) -> None:
        present = {text_at(entry, "fileName") for entry in list_at(listing, "entries")}
        for name in _FIRST_NAMES:
            if name in present:
                self._look_for_protected(name)

    def _on_no_cwd(self, _error: JsonObject) -> None:
        for name in _FIRST_NAMES:
            self._look_for_protected(name)

    def _look_for_protected(self, path: str) -> None:
        """Notes `path` if it is to be protected, or else looks for such paths inside it."""

        def on_found(metadata: JsonObject) -> None:
            if metadata.get("isSymlink") is True:
                return
            if path in PATHS_TO_PROTECT:
                self._protected.append(path)
            for inner in PATHS_TO_PROTECT:
                if dirname(inner) == path:
                    self._look_for_protected(inner)

        self._look_up("fs/getMetadata", join(self._request.cwd, path), on_found, lambda _: None)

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
        if self._open_lookups:
            return
        settings: JsonObject = _ASK_US | self._sandbox()
        settings["runtimeWorkspaceRoots"] = [self._request.cwd]
        more = config_without(self._hooks_off)
        if self._temp_folder:
            more |= self._temp_folder.config
        self._open(settings | {"config": settings.get("config", {}) | more})

    def _sandbox(self) -> JsonObject:
        """One of Codex's own modes where that is enough, since Codex itself can resume those."""
        if self.overrides_rules or self._protected:
            rules: JsonObject = dict.fromkeys(self.extra_roots, "write")
            if self._writes:
                rules[":workspace_roots"] = cwd_rules(self._protected)
            return {"config": profile_config(rules, despite_rules=self.overrides_rules)}
        if self._writes:
            limits = _CWD_ALONE | {"writable_roots": self.extra_roots}
            return {"sandbox": "workspace-write", "config": {"sandbox_workspace_write": limits}}
        return {"sandbox": "read-only"}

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

    def _open(self, settings: JsonObject) -> None:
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
        self._call(method, params, self._on_open, self._on_error)


def cwd_rules(protected: Sequence[str]) -> dict[str, str]:
    """The sandbox's rules for an editable `cwd`, by relative path."""
    return {".": "write", **dict.fromkeys(sorted(protected), "read")}


def profile_config(rules: Mapping[str, object], *, despite_rules: bool) -> JsonObject:
    """The config for a sandbox that reads everywhere, and writes only where `rules` say.

    A command that one of the user's execpolicy rules allows leaves the sandbox, unless the sandbox
    also denies a read. `despite_rules` adds such a denial.
    """
    denial = {_MATCHES_NOTHING: "deny"} if despite_rules else {}
    filesystem = {":root": "read", **denial, **rules}
    return {"default_permissions": _PROFILE, "permissions": {_PROFILE: {"filesystem": filesystem}}}


def objection_to(opened: JsonObject, request: Request, extra_roots: Sequence[str]) -> str | None:
    """Why the thread that Codex opened must not be used for this request."""
    if request.session_id and (cwd := text_at(opened, "cwd")) != request.cwd:
        return f"Codex would work in {cwd!r}, not in cwd."
    if request.access not in SANDBOXED_LEVELS:
        return None
    sandbox = value_at(opened, "sandbox")
    kind = text_at(sandbox, "type")
    writes_in_cwd_alone = (
        kind == "workspaceWrite"
        and all(root in (request.cwd, *extra_roots) for root in list_at(sandbox, "writableRoots"))
        and value_at(sandbox, "excludeSlashTmp") is True
        and value_at(sandbox, "excludeTmpdirEnvVar") is True
    )
    holds = kind == "readOnly" or (writes_in_cwd_alone and request.access is not Access.READ_ONLY)
    if not holds:
        return f"Codex's sandbox allows more than access {request.access}: {json_text(sandbox)}"
    if text_at(opened, "approvalsReviewer") != "user":
        return f"Codex would approve its own requests, which access {request.access} forbids."
    return None
