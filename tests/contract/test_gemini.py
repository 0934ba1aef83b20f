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


def reply(gemini, text):
    gemini.say(text)
    gemini.update("usage_update", used=12)


def retry(gemini, cause, attempt=3):
    notice = f"[Retry {attempt}/4] {cause}. Retrying in 1s..."
    gemini.update("agent_thought_chunk", content={"text": notice})


COUNTED = {"inputTokens": 10, "outputTokens": 2}


@pytest.mark.parametrize(
    ("stop_reason", "verdict", "words"),
    [
        ("max_tokens", ("failed", "limit_reached"), "context window"),
        ("max_turn_requests", ("failed", "limit_reached"), "loop"),
        ("cancelled", ("failed", "unknown"), "cancelled"),
        ("newly_invented", ("failed", "unknown"), "newly_invented"),
        (None, ("failed", "unknown"), "none"),
    ],
)
def test_a_stop_reason_has_geminis_own_meaning(stop_reason, verdict, words):
    gemini = Peer("gemini").shake_hands()
    reply(gemini, "Some text.")
    gemini.end(stop_reason)

    assert (gemini.verdict(), gemini.result()["output"]) == (verdict, "Some text.")
    assert words in gemini.result()["error"]["message"]


@pytest.mark.parametrize(
    ("cause", "reason"),
    [
        ("NO_FINISH_REASON", "provider_unavailable"),
        ("NO_RESPONSE_TEXT", "empty_answer"),
        ("THINKING_ONLY_RESPONSE", "empty_answer"),
        ("MALFORMED_FUNCTION_CALL", "empty_answer"),
        ("UNEXPECTED_TOOL_CALL", "empty_answer"),
        ("MAX_TOKENS_EXCEEDED", "limit_reached"),
        ("SAFETY_BLOCKED", "refused"),
        ("RECITATION_BLOCKED", "refused"),
        ("OTHER_BLOCKED", "refused"),
        ("NEWLY_INVENTED", "provider_unavailable"),
    ],
)
def test_a_fragment_is_no_answer_when_its_retry_brings_no_text(cause, reason):
    gemini = Peer("gemini").shake_hands()
    gemini.say("The ans")
    retry(gemini, cause)
    gemini.end(usage=COUNTED)

    assert gemini.verdict()[1] == reason


@pytest.mark.parametrize(("attempt", "warns"), [(2, False), (3, True)])
def test_a_last_attempt_after_invalid_tool_calls_has_a_warning(attempt, warns):
    gemini = Peer("gemini").shake_hands()
    retry(gemini, "MALFORMED_FUNCTION_CALL", attempt)
    reply(gemini, "I will now write the file.")
    gemini.end(usage=COUNTED)

    assert (gemini.verdict(), "warnings" in gemini.result()) == (("succeeded", None), warns)


def test_a_reply_that_breaks_off_after_a_tool_call_has_a_warning():
    gemini = Peer("gemini").shake_hands()
    reply(gemini, "Let me look.")
    gemini.update("tool_call", toolCallId="glob__1", status="completed")
    gemini.say("The ans")
    gemini.end(usage=COUNTED)

    assert "broken off" in gemini.result()["warnings"][0]


@pytest.mark.parametrize(
    ("contexts", "written", "thought", "warns"),
    [
        ([70_000], 60_000, 5_535, True),
        ([70_000], 2_000, 500, False),
        ([10_000, 80_000], 66_000, 0, True),
        ([40_000, 80_000], 66_000, 0, False),
    ],
)
def test_a_last_reply_that_may_fill_the_output_limit_has_a_warning(
    contexts, written, thought, warns
):
    gemini = Peer("gemini").shake_hands()
    for used in contexts:
        gemini.update("tool_call", toolCallId="glob__1", status="completed")
        gemini.say("Some text.")
        gemini.update("usage_update", used=used)
    read = sum(contexts) - written
    gemini.end(usage={"inputTokens": read, "outputTokens": written, "thoughtTokens": thought})

    assert ("output limit" in str(gemini.result().get("warnings"))) == warns


def test_an_answer_stands_when_a_hook_asks_for_more_and_the_model_has_none():
    gemini = Peer("gemini").shake_hands()
    reply(gemini, "The answer.")
    reply(gemini, "")
    retry(gemini, "NO_RESPONSE_TEXT")
    reply(gemini, "")
    gemini.end(usage=COUNTED)

    assert (gemini.verdict(), gemini.result()["output"]) == (("succeeded", None), "The answer.")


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


@pytest.mark.parametrize(
    ("version", "is_refused", "warnings"),
    [("0.61.0", True, 0), ("0.70.1", False, 1), ("0.72.0", False, 0)],
)
def test_a_resume_is_refused_only_on_versions_known_to_spoil_it(version, is_refused, warnings):
    agent = {"agentCapabilities": {"loadSession": True}, "agentInfo": {"version": version}}

    gemini = Peer("gemini", session_id="ours")
    gemini.shake_hands({"initialize": {"protocolVersion": 1, **agent}})

    assert (gemini.params_of("session/load") == []) == is_refused
    assert len(gemini.progress.warnings) == warnings
