"""Copilot's guards and its lost events, in the cases that a real CLI does not show."""

import pytest

from agentnave.adapters.providers.copilot.driver import CopilotDriver
from agentnave.application.ports.launcher import Directory
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import Failed
from tests.contract.acp_peer import CWD, Peer, request_for

NO_EXTENSIONS = "No extensions loaded."


def loaded(hooks="No hooks loaded.", extensions=NO_EXTENSIONS):
    return f"**Hooks**\n{hooks}\n\n**Extensions**\n{extensions}\n"


def after_env(report, access="edit"):
    """It has answered `/env`."""
    copilot = Peer("copilot", access=access).shake_hands()
    copilot.say(report)
    copilot.end()
    return copilot


def event(copilot, kind, **data):
    copilot.notify("github.com/copilot/sessionEvent", type=kind, data=data)


@pytest.mark.parametrize("flag", ["--yolo", "--allow-tool=write", "--config-dir=/other"])
def test_a_flag_that_would_undo_a_level_is_refused(flag):
    CopilotDriver([flag]).check(request_for("copilot", "full"), Directory(CWD))

    with pytest.raises(InvalidRequest, match="AGENTNAVE_ARGS_COPILOT"):
        CopilotDriver([flag]).check(request_for("copilot", "edit"), Directory(CWD))


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (loaded("- sessionStart: mine.json"), None),
        (loaded("- preToolUse: mine.json"), "permission_denied"),
        (loaded(extensions="- helper"), "permission_denied"),
        ("Unknown command", "cli_mismatch"),
    ],
)
def test_the_task_is_sent_only_if_nothing_loaded_can_approve_a_call(report, reason):
    copilot = after_env(report)

    prompts = [params["prompt"][0]["text"] for params in copilot.params_of("session/prompt")]
    assert prompts == (["/env"] if reason else ["/env", "task"])
    assert [each.failure.reason for each in copilot.reported(Failed)] == [reason] * bool(reason)


@pytest.mark.parametrize(
    ("access", "kind", "is_stopped"),
    [("edit", "edit", True), ("ask", "execute", True), ("ask", "read", False)],
)
def test_a_call_that_should_have_asked_and_did_not_stops_the_run(access, kind, is_stopped):
    copilot = after_env(loaded(), access)

    copilot.update("tool_call", toolCallId="call", kind=kind, status="completed")

    assert bool(copilot.params_of("session/cancel")) is is_stopped
    assert bool(copilot.reported(Failed)) is is_stopped


def test_a_model_that_keeps_asking_for_what_is_refused_is_not_prompted_for_ever():
    copilot = Peer("copilot").shake_hands()

    for number in range(21):
        copilot.ask_permission(toolCallId=f"call-{number}", kind="execute")
        copilot.end()

    assert (copilot.waiting(), copilot.verdict()) == ([], ("blocked", "permission_denied"))


@pytest.mark.parametrize("has_event", [True, False])
def test_an_answer_whose_last_event_was_lost_has_a_warning(has_event):
    copilot = Peer("copilot").shake_hands()
    copilot.say("done")
    if has_event:
        event(copilot, "assistant.usage", initiator="user", finishReason="stop")
    copilot.end()

    assert copilot.verdict() == ("succeeded", None)
    assert bool(copilot.result().get("warnings")) is not has_event


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Error: 401 Unauthorized", "not_signed_in"),
        ("Error: 429 Too Many Requests", "rate_limited"),
    ],
)
def test_an_error_whose_event_was_lost_is_still_no_answer(text, reason):
    copilot = Peer("copilot").shake_hands()
    copilot.say(text)
    copilot.end()

    assert copilot.verdict()[1] == reason
