"""Codex's driver in orders of events, and with replies, that the real CLI seldom gives."""

import pytest

from agentnave.adapters.providers.codex.driver import CodexDriver
from agentnave.adapters.providers.codex.strict_schema import is_strict
from agentnave.application.ports.launcher import Directory
from agentnave.domain import events as ev
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.sandbox import Confinement
from tests.support.requests import make_request
from tests.support.transcripts import Playback

CWD_ALONE = {"type": "workspaceWrite", "excludeSlashTmp": True, "excludeTmpdirEnvVar": True}
VIOLATION = b"WARN recorded sandbox violation: resource=filesystem backend=seatbelt reason=%s\n"


class Codex(Playback):
    """Plays the app server's part by hand."""

    def __init__(self, access="full", greeting=None, **request):
        super().__init__("codex", {"prompt": "task", "cwd": "/w", "access": access, **request})
        self.call("begin_turn", "task", None)
        self.reply("initialize", greeting or {})

    def calls(self, method):
        return [message for message in self.sent if message.get("method") == method]

    def says(self, **message):
        self.play([{"stdout": message}])

    def reply(self, method, result=None, *, error=None):
        self.says(id=self.calls(method)[-1]["id"], result=result, error=error)

    def notify(self, method, **params):
        self.says(method=method, params={"threadId": "T", "turnId": "U", **params})

    def item(self, kind, **fields):
        for stage in ("started", "completed"):
            self.notify(f"item/{stage}", item={"type": kind, "id": "item", **fields})

    def open_thread(self, **opened):
        if self.calls("config/read"):
            self.reply("config/read", {"layers": [{"name": {"file": "/h/config.toml"}}]})
            for listing in self.calls("fs/readDirectory"):
                self.says(id=listing["id"], result={"entries": []})
            self.reply("hooks/list", {})
            self.notify("process/exited", stdout="/private\n/script\nLinux\n")
        usual = {"cwd": "/w", "sandbox": CWD_ALONE, "approvalsReviewer": "user"}
        method = "thread/resume" if self.request.session_id else "thread/start"
        self.reply(method, {"thread": {"id": "T"}, **usual, **opened})
        return self

    def under_way(self, **opened):
        self.open_thread(**opened).notify("turn/started", turn={"id": "U"})
        self.item("userMessage")
        return self

    def complete(self, answer=None, status="completed", error=None):
        if answer:
            self.item("agentMessage", text=answer, phase="final_answer")
        self.notify("turn/completed", turn={"id": "U", "status": status, "error": error})

    def steering(self):
        return [event.outcome for event in self.events if isinstance(event, ev.Steered)]

    def reason(self):
        return self.result().get("error", {}).get("reason")


def test_a_prompt_that_its_schema_takes_over_the_limit_is_refused():
    prompt, repository = "x" * 2**20, Directory("/w", in_git_repository=True)
    CodexDriver().check(make_request("codex", prompt, "/w"), repository)

    with pytest.raises(InvalidRequest, match="1048576"):
        CodexDriver().check(make_request("codex", prompt, "/w", output_schema={}), repository)


@pytest.mark.parametrize(
    ("access", "opened"),
    [
        ("read_only", {"sandbox": CWD_ALONE}),
        ("edit", {"sandbox": {"type": "dangerFullAccess"}}),
        ("edit", {"sandbox": CWD_ALONE | {"writableRoots": ["/other"]}}),
        ("edit", {"sandbox": CWD_ALONE | {"writableRoots": ["/private", "/"]}}),
        ("edit", {"sandbox": CWD_ALONE | {"excludeSlashTmp": False}}),
        ("edit", {"sandbox": CWD_ALONE | {"networkAccess": True}}),
        ("read_only", {"sandbox": {"type": "readOnly", "networkAccess": True}}),
        ("ask", {"approvalsReviewer": "auto_review"}),
        ("full", {"cwd": "/old"}),
    ],
)
def test_a_thread_that_could_do_more_than_was_asked_gets_no_prompt(access, opened):
    codex = Codex(access, session_id="T").open_thread(**opened)

    assert codex.calls("turn/start") == []
    assert codex.reason() == "cli_mismatch"


def test_rules_that_cannot_be_listed_are_taken_to_exist():
    codex = Codex("read_only")
    codex.reply("config/read", {"layers": [{"name": {"file": "/h/config.toml"}}]})
    codex.reply("fs/readDirectory", error={"message": "Permission denied (os error 13)"})
    codex.reply("hooks/list", {})
    codex.notify("process/exited", stdout="")

    config = codex.calls("thread/start")[0]["params"]["config"]
    assert "deny" in config["permissions"][config["default_permissions"]]["filesystem"].values()


def test_an_interrupt_or_a_message_waits_until_the_prompt_is_in_the_history():
    codex = Codex()
    codex.call("steer", "m", "more")
    codex.call("interrupt")
    codex.open_thread().notify("turn/started", turn={"id": "U"})
    assert codex.calls("turn/steer") == codex.calls("turn/interrupt") == []

    codex.item("userMessage")

    assert len(codex.calls("turn/steer")) == len(codex.calls("turn/interrupt")) == 1


def test_a_message_that_comes_too_late_is_refused_before_the_turn_ends():
    codex = Codex().under_way()
    codex.call("steer", "m", "more")
    codex.complete("first")
    codex.reply("turn/steer", error={"code": -32600, "message": "no active turn to steer"})

    assert codex.events[-2:] == [ev.Steered("m", ev.Steer.REFUSED), ev.TurnEnded("first")]
    assert codex.steering() == [ev.Steer.REFUSED]


def test_a_message_that_was_accepted_and_then_dropped_is_given_back():
    codex = Codex().under_way()
    codex.call("steer", "m", "more")
    codex.reply("turn/steer", {})
    codex.complete(status="interrupted")

    assert codex.steering() == [ev.Steer.JOINS, ev.Steer.REFUSED]


def test_a_message_that_was_filed_without_an_answer_gets_one_and_is_not_sent_again():
    codex = Codex().under_way()
    codex.call("steer", "m", "more")
    codex.reply("turn/steer", {})
    codex.item("agentMessage", text="first")
    codex.item("userMessage", clientId="m")
    codex.complete()
    assert codex.calls("turn/start")[-1]["params"]["input"] == []

    codex.notify("turn/started", turn={"id": "U"})
    codex.complete("second")

    result = codex.result()
    assert (result["earlier_outputs"], result["output"]) == (["first"], "second")
    assert "warnings" not in result


@pytest.mark.parametrize(
    "last", [{"type": "agentMessage", "phase": "commentary", "text": "Hm."}, {"type": "webSearch"}]
)
def test_narration_is_no_answer(last):
    codex = Codex().under_way()
    codex.item("agentMessage", text="Let me look.", phase=last.get("phase"))
    codex.item(last["type"], **last)
    codex.complete()

    assert codex.reason() == "empty_answer"


def test_a_repeated_or_replayed_token_report_is_not_counted():
    def report(turn, total):
        last = {"inputTokens": 10, "cachedInputTokens": 4, "outputTokens": 1}
        usage = {"total": {"totalTokens": total}, "last": last}
        codex.notify("thread/tokenUsage/updated", turnId=turn, tokenUsage=usage)

    codex = Codex().under_way()
    for turn, total in (("earlier", 11), ("U", 11), ("U", 22), ("U", 22), ("U", 33)):
        report(turn, total)

    assert codex.result()["provider_usage"] == {
        "input_tokens": 12,
        "cached_input_tokens": 8,
        "output_tokens": 2,
    }


def test_a_method_that_codex_no_longer_has_is_a_cli_mismatch():
    codex = Codex()
    message = "Invalid request: unknown variant `thread/start`, expected one of `a`, `b`"
    codex.reply("thread/start", error={"code": -32600, "message": message})

    assert codex.reason() == "cli_mismatch"


@pytest.mark.parametrize(
    ("method", "params", "reply"),
    [
        ("item/commandExecution/requestApproval", {}, {"decision": "decline"}),
        ("item/fileChange/requestApproval", {}, {"decision": "decline"}),
        ("item/permissions/requestApproval", {"permissions": {"network": {}}}, {"permissions": {}}),
        ("item/tool/requestUserInput", {}, {"answers": {}}),
        ("mcpServer/elicitation/request", {}, {"action": "decline"}),
        ("item/tool/call", {}, None),
    ],
)
def test_no_request_is_left_to_hang_and_none_is_granted(method, params, reply):
    codex = Codex("edit").under_way()
    codex.says(id=1, method=method, params=params)

    assert (codex.sent[-1]["id"], codex.sent[-1].get("result")) == (1, reply)
    assert ("error" in codex.sent[-1]) == (reply is None)


def test_an_approval_shows_all_that_it_grants_and_can_be_withdrawn():
    codex = Codex("ask").under_way()
    params = {"command": "make", "cwd": "/other", "networkApprovalContext": {"host": "a.invalid"}}
    codex.says(id=0, method="item/commandExecution/requestApproval", params=params)
    [approval] = codex.approvals.values()
    assert approval.detail == "make (in /other) (network access to a.invalid)"

    codex.notify("serverRequest/resolved", requestId=0)
    assert codex.approvals == {}
    written = len(codex.sent)
    codex.call("answer", approval.request_id, True, None)

    assert len(codex.sent) == written


@pytest.mark.parametrize(
    ("params", "is_covered"),
    [
        ({"command": "/bin/bash -lc 'make test'"}, True),
        ({"command": "/usr/bin/zsh -c make"}, True),
        ({"command": "/bin/bash -lc 'make; rm x'"}, False),
        ({"command": '/bin/bash -lc "make \\$(rm x)"'}, False),
        ({"command": "/w/bin/bash -lc make"}, False),
        ({"command": "/bin/bash -lc make more"}, False),
        ({"command": "/bin/bash -lc make", "cwd": "/other"}, False),
        ({"command": "/bin/bash -lc make", "kind": "writeStdin"}, False),
        ({"command": "/bin/bash -lc make", "additionalPermissions": {"network": {}}}, False),
        ({"command": "/bin/bash -lc pytest"}, False),
    ],
)
def test_an_approved_prefix_covers_the_models_own_command_and_nothing_more(params, is_covered):
    confinement = Confinement(approved_commands=("make",))
    codex = Codex("ask", confinement=confinement, allow_commands=("pytest",)).under_way()
    codex.says(id=0, method="item/commandExecution/requestApproval", params=params)

    assert (codex.sent[-1].get("result") == {"decision": "accept"}) is is_covered
    assert bool(codex.approvals) is not is_covered


def test_an_approval_for_a_patch_has_a_preview():
    codex = Codex("ask").under_way()
    changes = [
        {"path": "/a", "kind": {"type": "add"}, "diff": "one\n"},
        {"path": "/b", "kind": {"type": "update"}, "diff": "@@ -1,2 +1,2 @@\n same\n-old\n+new\n"},
    ]
    codex.notify("item/started", item={"type": "fileChange", "id": "p", "changes": changes})
    codex.says(id=0, method="item/fileChange/requestApproval", params={"itemId": "p"})

    assert [asked.preview for asked in codex.approvals.values()] == ["+one\n-old\n+new"]


@pytest.mark.parametrize(("is_sought", "reason"), [(False, "permission_denied"), (True, None)])
def test_a_stop_under_ask_is_a_denial_unless_an_approval_follows(is_sought, reason):
    codex = Codex("ask", confinement=Confinement(approved_commands=("make",))).under_way()
    codex.item("commandExecution", status="failed", aggregatedOutput="x: Read-only file system")
    if is_sought:
        params = {"command": "/bin/bash -lc make"}
        codex.says(id=0, method="item/commandExecution/requestApproval", params=params)
    codex.complete("done")

    assert codex.reason() == reason


@pytest.mark.parametrize(
    ("logged", "reason"),
    [(b"operation_not_permitted", "permission_denied"), (b"permission_denied", None)],
)
def test_only_the_sandboxs_own_errors_in_its_log_are_denials(logged, reason):
    codex = Codex("edit").under_way()
    codex.stderr(VIOLATION % logged)
    codex.reply("command/exec", {"exitCode": 0})
    codex.complete("done")

    assert codex.reason() == reason


@pytest.mark.parametrize(
    ("sandbox", "output", "reason"),
    [
        (CWD_ALONE, "OSError: [Errno 30] Read-only file system: '/x'", "permission_denied"),
        (CWD_ALONE, 'errors.c:7: "Read-only file system",', None),
        ({"type": "dangerFullAccess"}, "touch: /x: Read-only file system", None),
    ],
)
def test_a_commands_output_shows_a_denial_only_in_a_sandbox(sandbox, output, reason):
    codex = Codex("inherit").under_way(sandbox=sandbox)
    codex.item("commandExecution", status="failed", aggregatedOutput=output)
    codex.complete("done")

    assert codex.reason() == reason


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "is_taken"),
    [
        (
            closed(a=TEXT, b={"type": "array", "items": closed(c={"type": ["number", "null"]})}),
            True,
        ),
        (closed(a={"anyOf": [TEXT | {"enum": ["x", "y"]}, {"type": "null"}]}), True),
        ({"type": "array", "items": TEXT}, False),
        (closed(a=TEXT) | {"required": []}, False),
        (closed(a=TEXT) | {"additionalProperties": True}, False),
        (closed(a={"type": "object"}), False),
        (closed(a={"type": "array"}), False),
        (closed(a=True), False),
        (closed(a={"oneOf": [TEXT]}), False),
        (closed(a=TEXT | {"pattern": "(?=x)"}), False),
        (closed(a=closed(a=closed(a=closed(a=closed(a=TEXT))))), False),
    ],
)
def test_a_schema_is_strict_only_if_closed_complete_and_plain(schema, is_taken):
    assert is_strict(schema) is is_taken
