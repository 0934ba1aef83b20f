"""Gemini CLI's refusals, and what only a real account or a broken network would show."""

import pytest

from agentnave.adapters.providers.gemini.driver import GeminiDriver
from agentnave.application.ports.launcher import Directory
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import Retrying
from agentnave.domain.failure import Reason
from tests.contract.acp_peer import CWD, Peer, request_for


@pytest.mark.parametrize(
    ("fields", "extra_args", "problem"),
    [
        ({"access": "ask"}, ("-y",), "AGENTNAVE_ARGS_GEMINI"),
        ({"access": "edit"}, ("--admin-policy", "all.toml"), "AGENTNAVE_ARGS_GEMINI"),
        ({"session_id": "2"}, (), "list of sessions"),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, extra_args, problem):
    with pytest.raises(InvalidRequest, match=problem):
        GeminiDriver(extra_args).check(request_for("gemini", **fields), Directory(CWD))


@pytest.mark.parametrize(
    ("message", "reason", "delay"),
    [
        (
            "You have exhausted your capacity. Your quota will reset after 1h2m3s.",
            "quota_exhausted",
            3723,
        ),
        ("Requested entity was not found.", "model_not_found", None),
        ("Something broke.", "provider_unavailable", None),
    ],
)
def test_code_500_stands_for_any_error_so_the_wording_decides(message, reason, delay):
    gemini = Peer("gemini").shake_hands()
    gemini.reply("session/prompt", error={"code": 500, "message": message})

    error = gemini.result()["error"]
    assert (error["reason"], error.get("retry_after_seconds")) == (reason, delay)


def test_retries_are_told_from_the_models_thoughts():
    gemini = Peer("gemini").shake_hands()
    for thought in (
        '[Retry 1/10] {"error":{"code":429}}. Retrying in 4s...',
        "I will retry the rate limit test.",
        "[Retry 2/10] Request failed. Retrying in 8s...",
    ):
        gemini.update("agent_thought_chunk", content={"text": thought})

    assert gemini.reported(Retrying) == [
        Retrying(Reason.RATE_LIMITED, 1),
        Retrying(Reason.PROVIDER_UNAVAILABLE, 2),
    ]


def test_a_restarted_stream_and_a_mode_notice_leave_no_trace_in_the_answer():
    gemini = Peer("gemini").shake_hands()
    gemini.say("The ans")
    gemini.say("The answer", _meta={"retry": True, "reset": True})
    gemini.say("[MODE_UPDATE] default")
    gemini.say(".")
    gemini.end()

    assert gemini.result()["output"] == "The answer."


def test_the_model_that_answered_is_reported_and_its_thoughts_count_as_output():
    gemini = Peer("gemini", options={"model": "auto"}).shake_hands()
    gemini.update("usage_update")
    gemini.end(
        usage={"inputTokens": 10, "cachedReadTokens": 4, "outputTokens": 2, "thoughtTokens": 3},
        _meta={"quota": {"model_usage": [{"model": "flash"}]}},
    )

    result = gemini.result()
    assert result["model"] == "flash"
    assert result["provider_usage"] == {
        "num_turns": 1,
        "input_tokens": 6,
        "cached_input_tokens": 4,
        "output_tokens": 5,
    }


def test_tokens_are_left_out_once_a_subagent_has_spent_some_unseen():
    gemini = Peer("gemini").shake_hands()
    gemini.update("tool_call", toolCallId="invoke_agent__1", status="in_progress")
    gemini.end(usage={"inputTokens": 10, "outputTokens": 2})

    assert gemini.usage() == {}


def test_an_interrupted_turn_leaves_the_invocations_usage_unknown():
    gemini = Peer("gemini").shake_hands()
    gemini.update("usage_update")
    gemini.call("interrupt")
    gemini.end("cancelled")
    gemini.call("begin_turn", "instead")
    gemini.end(usage={"inputTokens": 10, "outputTokens": 2})

    assert gemini.usage() == {}
