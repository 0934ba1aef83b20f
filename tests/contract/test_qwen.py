"""Qwen Code's tool guard and its signs of a retry, in the cases that a real CLI does not show."""

import pytest

from agentnave.adapters.providers.qwen.driver import QwenDriver
from agentnave.application.ports.launcher import Directory
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import ApprovalRequested, Retrying, ToolDenied, ToolEnded
from tests.contract.acp_peer import CWD, Peer, request_for

GUARDED = {"protocolVersion": 1, "_meta": {"qwen-code/external-tool-guard-ready": "required-v1"}}
STATISTICS = "qwen/status/session/stats"
FAILED_REQUEST = "[log_1a2b3c] post http://api.invalid/v1 failed with status 429 in 5ms - error\n"


def guarded(access, **fields):
    return Peer("qwen", access=access, **fields).shake_hands({"initialize": GUARDED})


def guard(qwen, tool, **arguments):
    params = {"toolCallId": "call", "toolName": tool, "arguments": arguments}
    reply = qwen.ask("qwen/control/external_tool_guard/prepare", **params)
    return reply and reply["result"]


@pytest.mark.parametrize("flag", ["--bare", "--yolo", "--approval-mode=auto"])
def test_a_flag_that_would_undo_a_level_is_refused(flag):
    with pytest.raises(InvalidRequest, match="AGENTNAVE_ARGS_QWEN"):
        QwenDriver([flag]).check(request_for("qwen", "edit"), Directory(CWD))


@pytest.mark.parametrize("access", ["read_only", "edit", "ask"])
def test_no_session_opens_unless_it_confirms_its_guard(access):
    qwen = Peer("qwen", access=access).shake_hands()

    assert (qwen.verdict()[1], qwen.params_of("session/new")) == ("cli_mismatch", [])
    assert guarded(access).params_of("session/prompt")


def test_an_unknown_tool_is_denied_whatever_name_the_call_first_had():
    qwen = guarded("edit")
    qwen.update("tool_call", toolCallId="call", kind="read", _meta={"toolName": "read_file"})

    assert guard(qwen, "brand_new", file_path="notes")["allowed"] is False
    assert qwen.reported(ToolDenied) == [ToolDenied("brand_new")]
    assert guard(qwen, "read_file", file_path="notes") == {"allowed": True}


def test_an_approval_shows_the_command_that_runs_and_its_directory():
    qwen = guarded("ask")

    assert guard(qwen, "run_shell_command", command="make", args=["-n"], directory="/lib") is None
    assert [asked.detail for asked in qwen.reported(ApprovalRequested)] == ["make\n(in /lib)"]


def test_an_interrupt_refuses_the_waiting_call_and_later_ones():
    qwen = guarded("ask")
    guard(qwen, "run_shell_command", command="make")
    qwen.call("interrupt")

    assert qwen.sent[-1]["result"]["allowed"] is False
    assert guard(qwen, "read_file", file_path="notes")["allowed"] is False


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("sed -i s/a/b/ /etc/hosts", False),
        ("sed s/a/b/ /etc/hosts '-'Ei", False),
        ("bash -c 'sed --in-place s/a/b/ /etc/hosts'", False),
        ("X=1 sed -i s/a/b/ /etc/hosts", True),
        ("sed -n 1p /etc/hosts", True),
    ],
)
def test_a_sed_that_may_skip_the_shell_does_not_run_unseen(command, runs):
    qwen = guarded("edit", sandbox=True)

    assert guard(qwen, "run_shell_command", command=command)["allowed"] is runs
    assert qwen.reported(ToolDenied) == []


def test_a_failed_request_is_a_retry_unless_the_model_is_speaking():
    qwen = guarded("edit")
    qwen.play([{"stderr": FAILED_REQUEST[:30]}, {"stderr": FAILED_REQUEST[30:]}])
    qwen.say("first ")
    qwen.play([{"stderr": FAILED_REQUEST}])
    qwen.say("half")
    qwen.end()
    qwen.reply(STATISTICS, {"models": {}})

    assert qwen.reported(Retrying) == [Retrying("rate_limited", 1)]
    assert qwen.result()["output"] == "first half"


def test_without_statistics_the_answer_stands_and_has_no_usage():
    qwen = guarded("edit")
    qwen.say("done")
    qwen.say("", _meta={"usage": {"inputTokens": 5, "totalTokens": 7}})
    qwen.end()
    qwen.reply(STATISTICS, error={"code": -32601, "message": "Method not found"})

    assert (qwen.verdict(), qwen.usage()) == (("succeeded", None), {})


@pytest.mark.parametrize(
    ("ending", "code"),
    [({"outcome": "completed"}, 0), ({"outcome": "cancelled"}, None), ({"signal": 9}, None)],
)
def test_a_command_that_was_killed_has_no_exit_code(ending, code):
    qwen = guarded("edit")
    result = {"type": "shell_result", "exitCode": 0, **ending}
    qwen.update("tool_call", toolCallId="call", kind="execute", status="failed", rawOutput=result)

    assert [ended.exit_code for ended in qwen.reported(ToolEnded)] == [code]
