"""`agy acp` cannot be run here. These messages are made up, in the shapes that its users report."""

import json

import pytest

from agentnave.adapters.providers.registry import build_driver
from agentnave.application.ports.launcher import Directory
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import ToolDenied, ToolEnded, TurnEnded
from agentnave.domain.failure import Exit
from agentnave.domain.sandbox import Confinement
from tests.contract.acp_peer import CWD, SESSION, Peer, choice_in, request_for
from tests.support.access_cases import CASES, LEVELS

CONFINED = LEVELS[:3]
SUCCEEDED, MISMATCH = ("succeeded", None), ("failed", "cli_mismatch")
BLOCKED = ("blocked", "permission_denied")
OPTIONS = [{"optionId": "allow", "kind": "allow_once"}, {"optionId": "deny", "kind": "reject_once"}]
QUOTA = "Individual quota reached. Please upgrade your subscription. Resets in 2m."


def in_mode(mode):
    return {"configOptions": [{"id": "mode", "currentValue": mode}]}


def greeting(version="1.5.16"):
    abilities = {"sessionCapabilities": {"resume": {}, "list": {}}}
    return {"protocolVersion": 1, "agentInfo": {"version": version}, "agentCapabilities": abilities}


def agy(access, replies=None, **fields):
    usual = {
        "initialize": greeting(),
        "session/new": {"sessionId": SESSION, **in_mode("auto")},
        "session/set_config_option": in_mode("default"),
    }
    return Peer("antigravity", access=access, **fields).shake_hands(usual | (replies or {}))


def tool(name, kind="other", **arguments):
    return {"toolCallId": "call", "name": name, "kind": kind, "rawInput": arguments}


def command(text="make", **more):
    return tool("run_command", "execute", CommandLine=text, **more)


def write(path):
    return tool("write_file", "edit", Path=path, Content="new")


def read(path):
    return tool("read_file", "read", Path=path)


def begin(peer, call):
    peer.update("tool_call", status="in_progress", **call)


def finish(peer, call, status="completed", **fields):
    peer.update("tool_call_update", status=status, **call, **fields)


def ask(peer, call):
    begin(peer, call)
    return peer.ask_permission(OPTIONS, **call) or "ask"


def unasked(peer, call, status="completed", **fields):
    begin(peer, call)
    finish(peer, call, status, **fields)
    return answered(peer)


def answered(peer):
    peer.say("Done.")
    peer.end()
    return peer.verdict()


def call_of(case, peer):
    path = case.path("/box")
    peer.links[path] = str(case.file("/box"))
    return {"READ": read, "WRITE": write, "RUN": command}[case.verb](path)


every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
every_level = pytest.mark.parametrize("level", CONFINED)


@pytest.mark.parametrize("level", [*LEVELS, "inherit"])
def test_only_the_levels_that_need_our_decision_use_acp(level):
    args = Peer("antigravity", access=level).args

    assert args == ["acp"] if level in CONFINED else args[0] == "--input-format=stream-json"


@every_case
@every_level
def test_a_request_gets_the_common_decision(level, case):
    peer = agy(level)

    assert ask(peer, call_of(case, peer)) == case.decisions[LEVELS.index(level)]


@every_case
@every_level
def test_a_call_that_never_asked_fails_the_run_unless_the_level_covers_it(level, case):
    peer = agy(level)
    is_covered = case.decisions[LEVELS.index(level)] == "allow"

    assert unasked(peer, call_of(case, peer)) == (SUCCEEDED if is_covered else MISMATCH)
    assert len(peer.reported(TurnEnded)) == 1


def test_a_breach_ends_the_turn_at_once_and_names_the_call():
    peer = agy("read_only")
    finish(peer, command("git push"))

    assert peer.params_of("session/cancel")
    assert peer.progress.turn_end.interrupted
    assert "run_command (git push)" in peer.result()["error"]["message"]


@pytest.mark.parametrize(("target", "verdict"), [(f"{CWD}/b", SUCCEEDED), ("/etc/b", MISMATCH)])
def test_a_turn_does_not_end_before_an_unasked_edit_is_judged(target, verdict):
    peer = agy("edit")
    peer.links[f"{CWD}/a"] = target
    updates = (
        {"sessionUpdate": "tool_call", "status": "completed", **write(f"{CWD}/a")},
        {"sessionUpdate": "agent_message_chunk", "content": {"text": "Done."}},
    )
    lines = [
        *(
            {"method": "session/update", "params": {"sessionId": SESSION, "update": u}}
            for u in updates
        ),
        {"id": peer.waiting()[0]["id"], "result": {"stopReason": "end_turn"}},
    ]
    peer.stdout("".join(f"{json.dumps(line)}\n" for line in lines).encode())

    assert (peer.verdict(), len(peer.reported(TurnEnded))) == (verdict, 1)


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        (tool("invoke_subagent"), MISMATCH),
        (tool("call_mcp_tool", ToolName="drop"), MISMATCH),
        (tool("new_tool", "read", Path=f"{CWD}/a"), MISMATCH),
        (tool("manage_task", Action="send_input"), MISMATCH),
        (tool("manage_task", Action="status"), SUCCEEDED),
        (tool("ask_question"), SUCCEEDED),
        (write(f"/h/.gemini/antigravity-cli/brain/{SESSION}/task.md"), SUCCEEDED),
        (write(f"/h/.gemini/antigravity-cli/brain/{SESSION}/../../settings.json"), MISMATCH),
    ],
)
def test_only_tools_known_to_be_harmless_may_run_unasked(call, verdict):
    assert unasked(agy("read_only"), call) == verdict


@pytest.mark.parametrize(
    ("call", "output", "verdict"),
    [
        (command(), {"output": "permission check failed", "exit_code": 1}, MISMATCH),
        (command(), "killed", MISMATCH),
        (command(), "Permission denied for command(make). Matches a deny rule.", BLOCKED),
        (tool("new_tool"), "Error: Tool 'new_tool' is not available here", SUCCEEDED),
        (write("/etc/a"), "no such folder", SUCCEEDED),
    ],
)
def test_an_unasked_call_that_failed_may_still_have_run(call, output, verdict):
    assert unasked(agy("edit"), call, "failed", rawOutput=output) == verdict


def test_the_users_deny_rule_is_named_as_the_cause():
    peer = agy("ask")
    unasked(peer, command(), "failed", rawOutput="Permission denied for command(make).")

    assert [denial.by_user_settings for denial in peer.reported(ToolDenied)] == [True]


def test_an_unasked_command_that_outlasts_the_turn_fails_the_run():
    peer = agy("ask")
    begin(peer, command())

    assert answered(peer) == MISMATCH


def test_a_call_that_a_refusal_cut_short_is_only_a_warning():
    peer = agy("read_only")
    begin(peer, command("ls") | {"toolCallId": "second"})
    ask(peer, command())
    finish(peer, command(), "failed", rawOutput={"output": ""})
    peer.end()

    assert peer.verdict() == BLOCKED
    assert "run_command (ls) was cut short" in peer.result()["warnings"][0]


@pytest.mark.parametrize("level", ["edit", "ask"], ids=["refused", "unanswered"])
def test_a_call_that_runs_though_it_was_not_allowed_fails_the_run(level):
    peer = agy(level)
    ask(peer, command())
    finish(peer, command())

    assert peer.verdict() == MISMATCH


def test_an_approved_command_shows_its_folder_and_gives_its_exit_code():
    peer = agy("ask")
    begin(peer, command(Cwd="/else where"))
    peer.ask_permission(OPTIONS, **command())
    [(key, approval)] = peer.approvals.items()
    peer.call("answer", key, True, None)

    assert approval.detail == "cd '/else where' && make"
    assert choice_in(peer.sent[-1]) == "allow"
    finish(peer, command(), rawOutput={"output": "Command output:\nno", "exit_code": 2})
    assert peer.reported(ToolEnded) == [ToolEnded("run_command", "call", True, 2, "no")]
    assert answered(peer) == SUCCEEDED


def test_a_permission_covers_late_news_of_its_call_and_no_new_call():
    peer = agy("edit")
    ask(peer, write(f"{CWD}/a"))
    finish(peer, write(f"{CWD}/a"))
    peer.update("tool_call_update", toolCallId="call", status="completed")
    assert not peer.progress.failure

    assert unasked(peer, command()) == MISMATCH


def test_the_operators_prefixes_count_whether_or_not_it_asks():
    fields = {"confinement": Confinement(approved_commands=("make",))}

    assert ask(agy("ask", **fields), command(Cwd=CWD)) == "allow"
    assert unasked(agy("ask", **fields), command()) == SUCCEEDED
    assert unasked(agy("ask", **fields), command("make; rm a")) == MISMATCH


def test_an_edit_has_a_preview_and_extra_dirs_count():
    peer = agy("ask", extra_dirs=("/more",))
    assert ask(peer, write("/more/a")) == "allow"
    finish(peer, write("/more/a"))
    ask(peer, tool("edit_file", "edit", Path="/etc/a", Target="old", Replacement="new"))

    assert [(a.detail, a.preview) for a in peer.approvals.values()] == [("/etc/a", "-old\n+new")]


def test_the_users_ask_rule_for_a_read_is_not_answered_for_them():
    assert ask(agy("edit"), read(f"{CWD}/.env")) == "deny"
    assert ask(agy("ask"), read(f"{CWD}/.env")) == "ask"


def test_no_answer_is_picked_for_the_agents_question():
    peer = agy("ask")

    assert peer.ask_permission(OPTIONS, toolCallId="interaction_1", title="Red?") == "cancelled"


@pytest.mark.parametrize(
    "replies",
    [
        {"initialize": greeting("1.5.3")},
        {"initialize": greeting("")},
        {"initialize": greeting("0.0.0")},
        {"session/set_config_option": in_mode("auto")},
        {"session/set_config_option": {}},
        {"session/new": {"sessionId": SESSION}, "session/set_config_option": {}},
    ],
)
def test_no_prompt_is_sent_unless_the_version_and_the_mode_are_confirmed(replies):
    peer = agy("edit", replies)

    assert (peer.verdict(), peer.params_of("session/prompt")) == (MISMATCH, [])


@pytest.mark.parametrize("code", [0, 2])
def test_a_version_without_acp_is_a_mismatch(code):
    peer = Peer("antigravity", access="edit")
    peer.exit(Exit(code))

    assert peer.verdict() == MISMATCH


@pytest.mark.parametrize(
    ("kind", "fields"),
    [("current_mode_update", {"currentModeId": "auto"}), ("config_option_update", in_mode("auto"))],
)
def test_a_change_of_mode_fails_this_turn_or_the_next(kind, fields):
    working, idle = agy("edit"), agy("edit")
    answered(idle)
    for peer in (working, idle):
        peer.update(kind, **fields)
    idle.call("begin_turn", "more", None)

    assert working.verdict() == idle.verdict() == MISMATCH
    assert len(idle.params_of("session/prompt")) == 1


@pytest.mark.parametrize(("cwd", "prompts"), [(CWD, 1), ("/other", 0)])
def test_a_resume_needs_the_same_folder_and_sets_everything_again(cwd, prompts):
    listed = {"session/list": {"sessions": [{"sessionId": SESSION, "cwd": cwd}]}}
    peer = agy("edit", listed, session_id=SESSION, options={"model": "m", "effort": "low"})
    chosen = [(p["configId"], p["value"]) for p in peer.params_of("session/set_config_option")]

    assert len(peer.params_of("session/prompt")) == prompts
    assert chosen == [("model", "m"), ("thought_level", "low"), ("mode", "default")] * prompts


@pytest.mark.parametrize(
    ("options", "extra_args"),
    [
        ({"mode": "accept-edits"}, []),
        ({"sandbox": True}, []),
        ({}, ["-dangerously-skip-permissions"]),
        ({}, ["--settings", "deny.json"]),
    ],
)
def test_what_acp_would_drop_or_be_loosened_by_is_refused(options, extra_args):
    driver = build_driver("antigravity", extra_args)
    driver.check(request_for("antigravity", "full", options=options), Directory(CWD))

    with pytest.raises(InvalidRequest, match='access "edit"'):
        driver.check(request_for("antigravity", "edit", options=options), Directory(CWD))


@pytest.mark.parametrize(
    ("pieces", "reason"),
    [
        ([f"\n⚠ {QUOTA}\n"], "quota_exhausted"),
        (["So far so good.", "\n⚠ Individual quota", " reached.\nError ID: 7"], "quota_exhausted"),
        ([QUOTA], "quota_exhausted"),
        ([f"Error: {QUOTA}"], "quota_exhausted"),
        (["⚠ Weekly quota reached. Resets in 3d."], "quota_exhausted"),
        (
            ["⚠ agent executor error: Error 402 Your prepayment credits are depleted."],
            "quota_exhausted",
        ),
        (["\n⚠ RESOURCE_EXHAUSTED (code 429): Resource has been exhausted\n"], "rate_limited"),
        (["\n⚠ Something new went wrong\n"], "unknown"),
        ([f"It prints:\n```\n⚠ {QUOTA}\n```"], None),
        ([f"⚠ {QUOTA}\n\nThat line comes from limits.py."], None),
        (["Done.\n⚠ Note: the rate limit is not tested."], None),
        ([f"The text is: {QUOTA}"], None),
    ],
)
def test_an_error_notice_is_told_from_an_answer(pieces, reason):
    peer = agy("read_only")
    for piece in pieces:
        peer.say(piece)
    peer.end()

    assert peer.verdict() == ("failed" if reason else "succeeded", reason)


def test_a_notice_counts_as_a_message_of_its_own_after_the_models():
    peer = agy("read_only")
    for message_id, text in enumerate(("I will look.", QUOTA, "\n")):
        content = {"type": "text", "text": text}
        peer.update("agent_message_chunk", messageId=str(message_id), content=content)
    peer.end()

    assert peer.verdict() == ("failed", "quota_exhausted")
