"""opencode's refusals, and how its driver behaves when the plugin is silent or brings bad news."""

import pytest

from agentnave.adapters.providers.opencode.driver import OpenCodeDriver
from agentnave.application.ports.launcher import Directory
from agentnave.domain.errors import InvalidRequest
from tests.contract.acp_peer import CWD, Peer, request_for


@pytest.mark.parametrize(
    ("options", "extra_args", "problem"),
    [({"agent": "plan"}, (), "its own permissions"), ({}, ("--pure",), "AGENTNAVE_ARGS_OPENCODE")],
)
def test_what_would_defeat_a_level_is_refused(options, extra_args, problem):
    request = request_for("opencode", "edit", options=options)

    with pytest.raises(InvalidRequest, match=problem):
        OpenCodeDriver(extra_args).check(request, Directory(CWD))


@pytest.mark.parametrize(
    ("paths", "choice"),
    [
        ([f"{CWD}/a", f"{CWD}/b"], "allow_once"),
        ([f"{CWD}/a", "/elsewhere/b"], "reject_once"),
        ([None], "reject_once"),
        (None, "reject_once"),
    ],
)
def test_an_edit_needs_the_plugins_list_of_its_files_and_each_must_be_in_cwd(paths, choice):
    opencode = Peer("opencode", access="edit").shake_hands()
    if paths:
        opencode.notify("_agentnave/edit", toolCallId="call", paths=paths)

    assert opencode.ask_permission(kind="edit", locations=[{"path": f"{CWD}/a"}]) == choice


def test_the_channels_own_figure_of_the_last_request_is_never_reported():
    opencode = Peer("opencode").shake_hands()
    opencode.update("usage_update", cost={"amount": 9.5, "currency": "USD"})
    opencode.end(usage={"inputTokens": 70, "outputTokens": 20})

    assert opencode.usage() == {}


def test_a_figure_that_one_request_lacks_is_left_out():
    opencode = Peer("opencode").shake_hands()
    opencode.notify("_agentnave/step", tokens={"input": 5, "output": 1}, cost=0.5)
    opencode.notify("_agentnave/step", tokens={"input": 0, "output": 0}, cost=0)
    opencode.end()

    assert opencode.usage() == {"num_turns": 2}


@pytest.mark.parametrize(
    ("told", "name", "reason", "delay"),
    [
        ({"status": 429, "retryAfter": 30}, "APIError", "rate_limited", 30),
        ({"status": 529}, "APIError", "provider_unavailable", None),
        ({"status": 401, "sessionId": "a subagent's"}, "APIError", "unknown", None),
        ({}, "ContextOverflowError", "limit_reached", None),
    ],
)
def test_the_apis_status_decides_the_reason(told, name, reason, delay):
    opencode = Peer("opencode").shake_hands()
    opencode.notify("_agentnave/error", **told)
    error = {"code": -32603, "message": "Internal error: No.", "data": {"errorName": name}}
    opencode.reply("session/prompt", error=error)

    found = opencode.result()["error"]
    assert (found["reason"], found.get("retry_after_seconds")) == (reason, delay)


def ended_with(**reply):
    opencode = Peer("opencode").shake_hands()
    opencode.notify("_agentnave/text", partId="part", text="words")
    opencode.notify("_agentnave/reply", text="words", **reply)
    opencode.say("words")  # the channel's own copy comes late
    opencode.end()
    return opencode


@pytest.mark.parametrize(
    ("reason", "verdict"),
    [
        ("stop", ("succeeded", None)),
        ("tool-calls", ("failed", "empty_answer")),
        ("length", ("failed", "limit_reached")),
        ("content-filter", ("blocked", "refused")),
        ("error", ("failed", "provider_unavailable")),
        ("unknown", ("failed", "provider_unavailable")),
        ("brand-new", ("failed", "unknown")),
        (None, ("failed", "unknown")),
    ],
)
def test_the_last_finish_reason_decides_and_the_text_is_kept_once(reason, verdict):
    opencode = ended_with(reason=reason)

    assert (opencode.verdict(), opencode.result()["output"]) == (verdict, "words")


def test_a_reply_with_usage_and_no_known_finish_reason_gets_a_warning():
    result = ended_with(reason="unknown", hasUsage=True).result()

    assert (result["status"], result["output"]) == ("succeeded", "words")
    assert "may be cut off" in result["warnings"][0]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ProviderAuthError", "not_signed_in"),
        ("MessageOutputLengthError", "limit_reached"),
        ("ContentFilterError", "refused"),
        ("StructuredOutputError", "schema_mismatch"),
        ("BrandNewError", "unknown"),
    ],
)
def test_an_error_counts_even_if_the_turn_ends_like_any_other(name, reason):
    opencode = Peer("opencode").shake_hands()
    opencode.notify("_agentnave/error", name=name, text="No.")
    opencode.end()

    assert opencode.verdict()[1] == reason


@pytest.mark.parametrize(("wait", "cancels"), [(600, 0), (601, 1)])
def test_only_a_long_wait_is_cut_short(wait, cancels):
    opencode = Peer("opencode").shake_hands()
    opencode.notify("_agentnave/retry", sessionId="a subagent's", text="Slow down.", wait=wait)

    assert len(opencode.params_of("session/cancel")) == cancels
