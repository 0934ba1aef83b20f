"""How Kimi Code's driver behaves when the preloaded script is silent, or brings bad news."""

import pytest

from tests.contract.acp_peer import CWD, Peer

USAGE = {"inputOther": 5, "inputCacheCreation": 2, "inputCacheRead": 3, "output": 1}


def ready_kimi(access="inherit", **fields):
    kimi = Peer("kimi", access=access, **fields)
    kimi.notify("_agentnave/ready")
    return kimi.shake_hands()


def report(kimi, kind, agent="main", **fields):
    kimi.notify(f"_agentnave/{kind}", agentId=agent, turnId=0, **fields)


def ask_about(kimi, tool, **arguments):
    report(kimi, "asks", toolCallId="call", toolName=tool, toolInput=arguments)
    return kimi.ask_permission(toolCallId="0:call", title=tool)


@pytest.mark.parametrize("access", ["read_only", "edit", "ask"])
def test_without_the_script_no_confined_level_opens_a_session(access):
    kimi = Peer("kimi", access=access).shake_hands()

    assert (kimi.verdict(), kimi.params_of("session/new")) == (("failed", "cli_mismatch"), [])
    assert ready_kimi(access).params_of("session/prompt")


def test_without_the_script_an_answer_has_a_warning():
    kimi = Peer("kimi", access="full").shake_hands()
    kimi.say("perhaps a fragment")
    kimi.end()

    assert kimi.verdict() == ("succeeded", None)
    assert "may be cut off" in kimi.result()["warnings"][0]


@pytest.mark.parametrize(
    ("tool", "path", "choice"),
    [
        ("Write", f"{CWD}/a", "allow_once"),
        ("Write", "/elsewhere/a", "reject_once"),
        ("Read", "/elsewhere/a", "allow_once"),
        ("NewTool", f"{CWD}/a", "reject_once"),
    ],
)
def test_a_request_is_decided_by_the_reported_tool_and_arguments(tool, path, choice):
    assert ask_about(ready_kimi("edit"), tool, path=path) == choice


def test_a_request_with_no_report_is_refused():
    kimi = ready_kimi("edit")

    assert kimi.ask_permission(toolCallId="0:call", title="Write") == "reject_once"


@pytest.mark.parametrize(
    ("policy", "choice"),
    [("sensitive-file-access-ask", "reject_once"), ("git-control-path-access-ask", "allow_once")],
)
def test_a_read_of_a_file_of_secrets_is_not_covered(policy, choice):
    kimi = ready_kimi("edit")
    report(kimi, "objects", toolCallId="call", policy=policy)

    assert ask_about(kimi, "Read", path="file") == choice


def test_usage_adds_subagents_and_is_left_out_if_a_request_has_none():
    kimi = ready_kimi()
    report(kimi, "usage", usage=USAGE)
    report(kimi, "usage", agent="helper", usage=USAGE)
    counted = kimi.usage()
    report(kimi, "usage", usage=dict.fromkeys(USAGE, 0))

    tokens = {"input_tokens": 14, "cached_input_tokens": 6, "output_tokens": 2}
    assert (counted, kimi.usage()) == ({"num_turns": 2, **tokens}, {})


@pytest.mark.parametrize(("agent", "reason"), [("main", "limit_reached"), ("helper", None)])
def test_only_the_main_agents_error_fails_the_turn(agent, reason):
    kimi = ready_kimi()
    report(kimi, "step_started")
    kimi.say("so far")
    report(kimi, "step_ended", providerFinishReason="completed")
    report(kimi, "turn_ended", agent, error={"code": "loop.max_steps_exceeded", "message": "No."})
    kimi.end()

    assert kimi.verdict()[1] == reason


def test_a_notice_of_compaction_is_not_the_answer():
    kimi = ready_kimi()
    report(kimi, "step_started")
    kimi.say("the answer")
    kimi.say("Compacting conversation context…")
    report(kimi, "step_ended", providerFinishReason="completed")
    kimi.end()

    assert kimi.result()["output"] == "the answer"
