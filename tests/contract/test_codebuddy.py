"""The races and refusals of CodeBuddy that the real CLI cannot be made to show on demand."""

import pytest

from agentnave.adapters.providers.common.sandbox import rewritten
from tests.support.scenes import Scene

INIT = {"type": "system", "subtype": "init", "session_id": "s"}
USAGE = {"input_tokens": 100, "cache_read_input_tokens": 30, "output_tokens": 20}
CALL = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "make"}}
OUTCOME = {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "c"}]}}
RESULT = {"type": "result", "subtype": "success", "result": "stale"}


def greeting(subtype="success"):
    response = {"subtype": subtype, "request_id": "agentnave-1"}
    return {"type": "control_response", "response": response}


def begun(**request):
    return Scene("codebuddy", **request).hear(greeting(), INIT)


def says(message_id, block, usage=USAGE):
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    return {"type": "assistant", "message": {"id": message_id, "content": [block], "usage": usage}}


def streams(message_id, block, usage=USAGE):
    """The stream events of one reply."""
    is_text = isinstance(block, str)
    events = (
        {"type": "message_start", "message": {"id": message_id}},
        {"delta": {"text": block}} if is_text else {"content_block": block},
        *([] if is_text else [{"type": "message_delta", "delta": {}, "usage": usage}]),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
    )
    return [{"type": "stream_event", "event": event} for event in events]


def hook(request_id, callback_id, command=None):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    asked = {"callback_id": callback_id, "tool_use_id": "c", "input": call}
    return {"type": "control_request", "request_id": request_id, "request": asked}


def replies(scene):
    return [line["response"]["request_id"] for line in scene.sent if "response" in line]


def test_no_prompt_goes_to_a_cli_that_refused_the_hooks():
    scene = Scene("codebuddy", access="read_only").hear(greeting("error"))

    assert scene.verdict() == ("failed", "cli_mismatch")
    assert [line["type"] for line in scene.sent] == ["control_request"]


def test_the_result_is_held_back_until_the_lines_have_caught_up():
    scene = begun().hear(hook("call", "access", "make"), hook("end", "stop"), says("a", CALL))
    scene.hear(OUTCOME)
    assert replies(scene) == ["call"]

    scene.hear(*streams("b", "Done."))

    assert replies(scene) == ["call", "end"]


def test_a_result_that_overtook_its_answer_supplies_it():
    scene = begun().hear(hook("end", "stop"), RESULT | {"result": "Done."})

    assert scene.result()["output"] == "Done."


def test_a_result_before_the_final_hook_means_a_stop_hook_only_in_the_first_turn():
    turn = *streams("a", "Done."), hook("end", "stop"), RESULT
    assert "Stop hook" in begun().hear(*turn).result()["warnings"][0]

    scene = begun().hear(*turn[:-1], hook("last", "final"), RESULT)
    scene.call("begin_turn", "again", None)
    result = scene.hear(INIT, *turn).result()

    assert (result.get("warnings"), result["provider_usage"]["num_turns"]) == (None, 2)


def test_a_request_of_several_lines_counts_once():
    scene = begun().hear(*streams("a", CALL), says("a", CALL), *streams("b", "Done."), RESULT)

    assert scene.result()["provider_usage"] == {
        "num_turns": 2,
        "input_tokens": 140,
        "cached_input_tokens": 60,
        "output_tokens": 40,
    }


def test_usage_with_a_request_missing_is_left_out():
    result = begun().hear(*streams("a", CALL, {}), *streams("b", "Done."), RESULT).result()

    assert (result["output"], result.get("provider_usage", {})) == ("Done.", {})


def test_an_error_in_the_models_name_is_not_its_answer():
    failure = RESULT | {"is_error": True, "errors": ["429 slow down"]}
    scene = begun().hear(says("a", "429 slow down", {}), failure)

    assert scene.verdict() == ("failed", "rate_limited")
    assert scene.result()["output"] == ""


def test_a_call_to_a_removed_tool_is_a_denial_and_not_a_failure():
    missing = "Tool Bash not found in agent cli."
    stale_error = RESULT | {"is_error": True, "errors": [missing]}
    result = begun().hear(says("a", missing, {}), *streams("b", "Gave up."), stale_error).result()

    assert (result["status"], result["output"]) == ("blocked", "Gave up.")
    assert result["denied_tools"] == ["Bash"]


def test_an_answer_lost_after_a_missing_tool_is_not_a_success():
    missing = "Tool Invented not found in agent cli."
    scene = begun().hear(says("a", missing, {}), hook("end", "stop"))
    scene.hear(RESULT | {"is_error": True, "errors": [missing]})

    assert scene.verdict() == ("failed", "unknown")
    assert "Invented" in scene.progress.failure.message


def test_an_approval_covers_one_call_with_one_input():
    scene = begun(access="ask").hear(hook("first", "access", "make"))
    scene.call("answer", "first", True, None)

    scene.hear(hook("same", "access", "make"), hook("altered", "access", "make install"))
    scene.hear(OUTCOME, hook("again", "access", "make"))

    assert replies(scene) == ["first", "same"]
    assert list(scene.approvals) == ["altered", "again"]


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        ({}, ("succeeded", None)),
        ({"subtype": "error_during_execution", "errors": ["401 no"]}, ("blocked", "not_signed_in")),
        ({"is_error": True, "errors": ["Max turns (1) exceeded"]}, ("failed", "limit_reached")),
        ({"subtype": "brand_new"}, ("failed", "unknown")),
        ({"subtype": None}, ("failed", "unknown")),
    ],
)
def test_each_result_has_its_verdict_and_keeps_the_text(ending, verdict):
    scene = begun().hear(*streams("a", "Done."), RESULT | ending)

    assert (scene.verdict(), scene.result()["output"]) == (verdict, "Done.")


@pytest.mark.parametrize(
    ("notice", "reason"),
    [
        ("Response was repeatedly truncated due to length limit. The operation", "limit_reached"),
        ('Model service internal error, please enter "continue"', "provider_unavailable"),
        ("A brand new notice.", None),
    ],
)
def test_a_notice_is_never_the_answer_and_never_passes_in_silence(notice, reason):
    scene = begun().hear(*streams("a", "Done."), says("b", notice, {}), RESULT)

    assert (scene.verdict()[1], scene.result()["output"]) == (reason, "Done.")
    assert reason or notice in scene.result()["warnings"][0]


def test_a_second_call_with_the_id_of_a_rewritten_command_is_denied():
    scene = begun(access="edit", sandbox=True)

    scene.hear(hook("first", "access", "make"), hook("second", "access", "ls"))
    scene.hear(says("a", CALL), OUTCOME, hook("later", "access", "ls"))

    answers = [line["response"]["response"] for line in scene.sent if "response" in line]
    first, second, later = (answer["hookSpecificOutput"] for answer in answers)
    assert first["updatedInput"] == {"command": rewritten("make")}
    assert second["permissionDecision"] == "deny"
    assert later["updatedInput"] == {"command": rewritten("ls")}
