"""Opening a Codex thread in the right place, with the sandbox of an access level.

A thread remembers its directory, sandbox and approval policy, so a resume states them all. What
Codex then reports is checked, and a thread that could do more than its level is never used.
"""

from collections.abc import Callable
from posixpath import dirname

from agentnave.adapters.providers.channels.json_rpc import Handler
from agentnave.adapters.providers.common.wire import (
    JsonObject,
    json_text,
    list_at,
    text_at,
    value_at,
)
from agentnave.domain.access import Access
from agentnave.domain.request import Request

SendCall = Callable[[str, JsonObject, Handler, Handler], None]

SANDBOXED_LEVELS = (Access.READ_ONLY, Access.EDIT, Access.ASK)

# With `never`, Codex would refuse by itself and report nothing. Its own reviewer could approve.
_ASK_US = {"approvalPolicy": "on-request", "approvalsReviewer": "user"}
_FULL = {"sandbox": "danger-full-access", "approvalPolicy": "never", "approvalsReviewer": "user"}
_CWD_ALONE: JsonObject = {
    "writable_roots": [],
    "network_access": False,
    "exclude_tmpdir_env_var": True,
    "exclude_slash_tmp": True,
}
_SANDBOX_MODES = {"workspaceWrite": "workspace-write", "dangerFullAccess": "danger-full-access"}
_PROFILE = "agentnave"
_MATCHES_NOTHING = "/.agentnave-none/*.none"


class ThreadOpener:
    def __init__(
        self, request: Request, call: SendCall, on_open: Handler, on_error: Handler
    ) -> None:
        self._request = request
        self._call = call
        self._on_open = on_open
        self._on_error = on_error
        self._unread_folders = 0
        self.overrides_rules = False
        """The user has execpolicy rules, and the thread's sandbox holds in spite of them."""

    def begin(self) -> None:
        request = self._request
        if request.access in SANDBOXED_LEVELS:
            params = {"includeLayers": True, "cwd": request.cwd}
            self._call("config/read", params, self._look_for_rules, self._on_error)
        elif request.access is Access.FULL:
            self._open(_FULL)
        elif request.session_id:
            # Only a new thread shows what the user's config and folder trust come to.
            self._call("thread/start", {"ephemeral": True}, self._open_like, self._on_error)
        else:
            self._open({})

    def _look_for_rules(self, config: JsonObject) -> None:
        sources = [value_at(layer, "name") for layer in list_at(config, "layers")]
        named = (text_at(at, "dotCodexFolder") or dirname(text_at(at, "file")) for at in sources)
        folders = dict.fromkeys(filter(None, named))
        self._unread_folders = len(folders)
        if not folders:
            self._note_rules(found=True)
        for folder in folders:
            params = {"path": f"{folder}/rules"}
            self._call("fs/readDirectory", params, self._on_listing, self._on_no_listing)

    def _on_listing(self, listing: JsonObject) -> None:
        self._note_rules(found=value_at(listing, "entries") != [])

    def _on_no_listing(self, error: JsonObject) -> None:
        self._note_rules(found="(os error 2)" not in text_at(error, "message"))

    def _note_rules(self, *, found: bool) -> None:
        self.overrides_rules |= found
        self._unread_folders -= 1
        if self._unread_folders <= 0:
            sandbox = sandbox_despite_rules if self.overrides_rules else _plain_sandbox
            writes = self._request.access is not Access.READ_ONLY
            self._open({**_ASK_US, **sandbox(writes), "runtimeWorkspaceRoots": [self._request.cwd]})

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


def _plain_sandbox(writes: bool) -> JsonObject:
    if writes:
        return {"sandbox": "workspace-write", "config": {"sandbox_workspace_write": _CWD_ALONE}}
    return {"sandbox": "read-only"}


def sandbox_despite_rules(writes: bool) -> JsonObject:
    """A command that a rule allows leaves the sandbox, unless the sandbox also denies a read."""
    filesystem: JsonObject = {":root": "read", _MATCHES_NOTHING: "deny"}
    if writes:
        filesystem[":workspace_roots"] = {".": "write"}
    profile = {"permissions": {_PROFILE: {"filesystem": filesystem}}}
    return {"config": {"default_permissions": _PROFILE, **profile}}


def objection_to(opened: JsonObject, request: Request) -> str | None:
    """Why the thread that Codex opened must not be used for this request."""
    if request.session_id and (cwd := text_at(opened, "cwd")) != request.cwd:
        return f"Codex would work in {cwd!r}, not in cwd."
    if request.access not in SANDBOXED_LEVELS:
        return None
    sandbox = value_at(opened, "sandbox")
    kind = text_at(sandbox, "type")
    writes_in_cwd_alone = (
        kind == "workspaceWrite"
        and all(root == request.cwd for root in list_at(sandbox, "writableRoots"))
        and value_at(sandbox, "excludeSlashTmp") is True
        and value_at(sandbox, "excludeTmpdirEnvVar") is True
    )
    holds = kind == "readOnly" or (writes_in_cwd_alone and request.access is not Access.READ_ONLY)
    if not holds:
        return f"Codex's sandbox allows more than access {request.access}: {json_text(sandbox)}"
    if text_at(opened, "approvalsReviewer") != "user":
        return f"Codex would approve its own requests, which access {request.access} forbids."
    return None
