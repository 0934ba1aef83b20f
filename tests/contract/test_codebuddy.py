"""The races and refusals of CodeBuddy that the real CLI cannot be made to show on demand."""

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
    assert replies(scene) == ["call"]

    scene.hear(OUTCOME)

    assert replies(scene) == ["call", "end"]


def test_a_result_that_overtook_its_answer_supplies_it():
    scene = begun().hear(hook("end", "stop"), RESULT | {"result": "Done."})

    assert scene.result()["output"] == "Done."


def test_a_request_of_several_lines_counts_once():
    scene = begun().hear(says("a", CALL), says("a", CALL), says("b", "Done."), RESULT)

    assert scene.result()["provider_usage"] == {
        "num_turns": 2,
        "input_tokens": 140,
        "cached_input_tokens": 60,
        "output_tokens": 40,
    }


def test_usage_with_a_request_missing_is_left_out():
    result = begun().hear(says("a", CALL, {}), says("b", "Done."), RESULT).result()

    assert (result["output"], result.get("provider_usage", {})) == ("Done.", {})


def test_an_error_in_the_models_name_is_not_its_answer():
    failure = RESULT | {"is_error": True, "errors": ["429 slow down"]}
    scene = begun().hear(says("a", "429 slow down", {}), failure)

    assert scene.verdict() == ("failed", "rate_limited")
    assert scene.result()["output"] == ""


def test_a_call_to_a_removed_tool_is_a_denial_and_not_a_failure():
    missing = "Tool Bash not found in agent cli."
    stale_error = RESULT | {"is_error": True, "errors": [missing]}
    result = begun().hear(says("a", missing, {}), says("b", "Gave up."), stale_error).result()

    assert (result["status"], result["output"]) == ("blocked", "Gave up.")
    assert result["denied_tools"] == ["Bash"]


def test_an_answer_lost_after_a_missing_tool_is_not_a_success():
    missing = "Tool Invented not found in agent cli."
    scene = begun().hear(says("a", missing, {}), hook("end", "stop"))
    scene.hear(RESULT | {"is_error": True, "errors": [missing]})

    assert scene.verdict() == ("failed", "unknown")
    assert "send_agent" in scene.progress.failure.hint


def test_an_approval_covers_one_call_with_one_input():
    scene = begun(access="ask").hear(hook("first", "access", "make"))
    scene.call("answer", "first", True, None)

    scene.hear(hook("same", "access", "make"), hook("altered", "access", "make install"))
    scene.hear(OUTCOME, hook("again", "access", "make"))

    assert replies(scene) == ["first", "same"]
    assert list(scene.approvals) == ["altered", "again"]
