"""What the real Claude Code cannot be made to say on demand, and what is refused before launch."""

import pytest

from agentnave.adapters.providers.registry import build_driver
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import Steer, Steered
from tests.support.scenes import CWD, Scene, check

BARE_INIT = {"type": "system", "subtype": "init", "session_id": "s", "uuid": "u"}
INIT = BARE_INIT | {"capabilities": ["msg_lifecycle_v1"]}
USAGE = {"input_tokens": 7, "cache_creation_input_tokens": 3, "output_tokens": 2}


def result(text="done", **fields):
    return {"type": "result", "subtype": "success", "result": text, **fields}


def system(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


def tasks(*names, **fields):
    listed = [{"task_id": name, "description": name, **fields} for name in names]
    return system("background_tasks_changed", tasks=listed)


def lifecycle(message_id, state):
    return {"type": "command_lifecycle", "command_uuid": message_id, "state": state}


def asks(tool, source="flagSettings", **tool_input):
    asked = {"subtype": "can_use_tool", "tool_name": tool, "input": tool_input}
    rule = {"matched_ask_rule": {"source": source}}
    return {"type": "control_request", "request_id": "r", "request": asked | rule}


def steers(scene):
    return [event.outcome for event in scene.events if isinstance(event, Steered)]


def test_a_spent_usage_limit_names_the_moment_it_resets():
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 900}}
    scene = Scene("claude").hear(INIT, limit, result("Wait.", is_error=True, api_error_status=429))

    assert scene.verdict() == ("failed", "quota_exhausted")
    assert scene.progress.failure.resets_at == 900


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ([result(stop_reason="refusal")], ("blocked", "refused")),
        ([result("")], ("failed", "empty_answer")),
        ([result(subtype="error_max_turns")], ("failed", "limit_reached")),
        ([result(subtype="error_max_structured_output_retries")], ("failed", "schema_mismatch")),
        (
            [{"type": "assistant", "error": "billing_error"}, result(is_error=True)],
            ("failed", "quota_exhausted"),
        ),
        ([result(permission_denials=[{"tool_name": "Bash"}])], ("blocked", "permission_denied")),
    ],
)
def test_structured_fields_decide_the_verdict(lines, verdict):
    assert Scene("claude").hear(INIT, *lines).verdict() == verdict


@pytest.mark.parametrize(("session_id", "cost"), [(None, {"total_cost_usd": 0.5}), ("s", {})])
def test_a_running_cost_counts_only_from_a_known_start(session_id, cost):
    scene = Scene("claude", session_id=session_id)
    scene.hear(INIT, result(usage=USAGE, total_cost_usd=0.5))

    assert scene.result()["provider_usage"] == {"input_tokens": 10, "output_tokens": 2, **cost}


def test_a_task_that_ends_during_the_answer_still_gets_its_turn():
    running, idle = (system("session_state_changed", state=name) for name in ("running", "idle"))
    scene = Scene("claude").hear(running, INIT, tasks("build"), tasks(), result("first"))
    assert scene.progress.turn_end is None

    scene.hear(INIT, result("built", origin={"kind": "task-notification"}), idle)

    assert scene.result()["output"] == "first\n\nbuilt"


def test_the_clis_own_housekeeping_is_not_waited_for():
    scene = Scene("claude").hear(INIT, tasks("tidy", ambient=True), result())

    assert scene.verdict() == ("succeeded", None)


def test_a_late_task_report_does_not_answer_the_next_prompt():
    scene = Scene("claude").hear(INIT, result("first"))
    scene.call("begin_turn", "next", None)

    scene.hear(INIT, result("report", origin={"kind": "task-notification"}))
    scene.hear(lifecycle(scene.sent[-1]["uuid"], "started"), INIT, result("second"))

    assert scene.result()["output"] == "second"


def test_a_cli_that_cannot_say_where_a_message_went_is_not_steered():
    scene = Scene("claude")
    scene.call("steer", "m", "more")
    scene.hear(BARE_INIT)

    assert (steers(scene), len(scene.sent)) == ([Steer.REFUSED], 1)


def test_an_interrupt_that_cancels_a_waiting_message_ends_the_turn_and_hands_it_back():
    scene = Scene("claude").hear(INIT)
    scene.call("steer", "m", "more")
    scene.call("interrupt")

    scene.hear(lifecycle("m", "queued"), result("first"), lifecycle("m", "cancelled"))

    assert steers(scene) == [Steer.FOLLOWS, Steer.REFUSED]
    assert scene.progress.turn_end.interrupted
    assert scene.progress.earlier_outputs == ["first"]


def test_a_refused_model_holds_back_this_prompt_and_the_next():
    scene = Scene("claude").hear(INIT, result())
    scene.call("begin_turn", "second", "other")
    refusal = {"subtype": "error", "request_id": scene.sent[-1]["request_id"], "error": "No."}
    scene.hear({"type": "control_response", "response": refusal})
    assert scene.progress.failure.reason == "model_not_found"

    scene.call("begin_turn", "third", None)

    assert [line["request"]["model"] for line in scene.sent[1:]] == ["other", "other"]


@pytest.mark.parametrize(
    ("access", "asked", "behavior"),
    [
        ("edit", asks("Write", file_path=f"{CWD}/src/a.py"), "allow"),
        ("edit", asks("Write", "userSettings", file_path=f"{CWD}/a.py"), "deny"),
        ("edit", asks("Write", file_path=f"{CWD}-2/a.py"), "deny"),
        ("edit", asks("Write", file_path="~/a.py"), "deny"),
        ("edit", asks("Write", file_path=f"{CWD}/.GIT/config"), "deny"),
        ("edit", asks("NotebookEdit", file_path="a", notebook_path="/b"), "deny"),
        ("edit", asks("Write"), "deny"),
        ("edit", asks("mcp__files__Read"), "deny"),
        ("read_only", asks("Write", file_path=f"{CWD}/a.py"), "deny"),
        ("inherit", asks("Read", file_path=f"{CWD}/a.py"), "deny"),
        ("full", asks("Bash", command="make"), "allow"),
    ],
)
def test_a_request_is_settled_at_once_by_the_access_level(access, asked, behavior):
    scene = Scene("claude", access=access).hear(INIT, asked)

    assert scene.sent[-1]["response"]["response"]["behavior"] == behavior


def test_an_approver_sees_a_foreign_tools_whole_input_until_it_is_withdrawn():
    scene = Scene("claude", access="ask").hear(INIT, asks("mcp__db__run", command="ls", drop=True))
    assert scene.approvals["r"].detail == '{"command":"ls","drop":true}'

    scene.hear({"type": "control_cancel_request", "request_id": "r"})
    scene.call("answer", "r", True, None)

    assert (scene.approvals, len(scene.sent)) == ({}, 1)


@pytest.mark.parametrize(
    ("schema", "is_native"),
    [
        ({"$schema": "any", "type": "object", "properties": {"$ref": {"type": "string"}}}, True),
        ({"type": "array"}, False),
        ({"type": "object", "properties": {"a": {"prefixItems": []}}}, False),
        ({"type": "object", "description": "x" * 200_000}, False),
    ],
)
def test_a_schema_that_the_cli_might_reject_goes_in_the_prompt(schema, is_native):
    scene = Scene("claude", output_schema=schema)

    assert any(arg.startswith("--json-schema=") for arg in scene.args) is is_native
    assert (scene.sent[0]["message"]["content"] == "task") is is_native


@pytest.mark.parametrize("provider", ["claude", "codebuddy"])
def test_what_would_undo_a_level_is_refused(provider):
    needed = build_driver(provider).access_needed
    assert needed({"permission_mode": "bypassPermissions"}) is Access.FULL
    assert needed({"permission_mode": "auto"}) is Access.FULL
    check(provider, "edit", ["--debug"], permission_mode="acceptEdits")
    check(provider, "inherit", ["--allowedTools=Bash"], permission_mode="plan")

    with pytest.raises(InvalidRequest, match="must be one of"):
        check(provider, permission_mode="fullAccess")
    with pytest.raises(InvalidRequest, match="drop permission_mode"):
        check(provider, "read_only", permission_mode="plan")
    with pytest.raises(InvalidRequest, match=f"--settings in AGENTNAVE_ARGS_{provider.upper()}"):
        check(provider, "ask", ["--settings={}"])


@pytest.mark.parametrize(
    ("version", "output"), [("2.1.222", "one two"), ("2.1.358", "two"), (None, "two")]
)
def test_two_messages_are_one_answer_only_where_a_cut_has_no_note(version, output):
    def says(text):
        body = {"id": text, "content": [{"type": "text", "text": text}]}
        return {"type": "assistant", "message": body}

    init = BARE_INIT | {"claude_code_version": version}

    assert (
        Scene("claude").hear(init, says("one "), says("two"), result("two")).progress.answer
        == output
    )
