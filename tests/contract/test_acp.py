"""The shared ACP channel, as an operator's agent meets it."""

import pytest

from agentnave.domain.events import (
    ApprovalRequested,
    ApprovalWithdrawn,
    ToolDenied,
    TurnEnded,
    VersionStated,
)
from tests.contract.acp_peer import CWD, OPTIONS, Peer, choice_in

COMMAND = {"kind": "execute", "title": "Run", "rawInput": {"command": "make test"}}


def able_to(**abilities):
    return {"initialize": {"protocolVersion": 1, "agentCapabilities": abilities}}


@pytest.mark.parametrize(
    ("stop_reason", "verdict"),
    [
        ("end_turn", ("succeeded", None)),
        ("refusal", ("blocked", "refused")),
        ("max_tokens", ("failed", "limit_reached")),
        ("max_turn_requests", ("failed", "limit_reached")),
        ("cancelled", ("failed", "unknown")),
        ("newly_invented", ("failed", "unknown")),
        ("", ("failed", "unknown")),
        (None, ("failed", "unknown")),
    ],
)
def test_only_end_turn_is_a_success_and_the_text_is_kept(stop_reason, verdict):
    peer = Peer().shake_hands()
    peer.say("Some text.")
    peer.end(stop_reason)

    assert (peer.verdict(), peer.result()["output"]) == (verdict, "Some text.")


@pytest.mark.parametrize(
    ("error", "reason", "delay"),
    [
        ({"code": -32000, "message": "Log in first"}, "not_signed_in", None),
        ({"code": -32000, "message": "Rate limit reached"}, "rate_limited", None),
        ({"code": -32601, "message": "No such thing"}, "cli_mismatch", None),
        (
            {"code": -32603, "data": {"message": "Oh", "http_status": 503}},
            "provider_unavailable",
            None,
        ),
        ({"code": 429, "message": "Usage limit reached. Resets in 2h 5m"}, "quota_exhausted", 7500),
    ],
)
def test_an_error_gives_its_reason(error, reason, delay):
    peer = Peer().shake_hands()
    peer.reply("session/prompt", error=error)

    found = peer.result()["error"]
    assert (found["reason"], found.get("retry_after_seconds")) == (reason, delay)


@pytest.mark.parametrize("replies", [{"initialize": {"protocolVersion": 2}}, {"session/new": {}}])
def test_an_agent_that_speaks_otherwise_is_a_mismatch_and_gets_no_prompt(replies):
    peer = Peer().shake_hands(replies)

    assert (peer.verdict(), peer.params_of("session/prompt")) == (("failed", "cli_mismatch"), [])


def test_the_version_in_the_greeting_is_stated_before_a_session_opens():
    greeting = {"protocolVersion": 1, "agentInfo": {"name": "guest", "version": "3.2.1"}}
    peer = Peer().shake_hands({"initialize": greeting}, until="session/new")

    assert peer.events == [VersionStated("3.2.1")]


def test_the_answer_is_our_sessions_last_message():
    peer = Peer().shake_hands()
    peer.say("Thinking aloud.", messageId="1")
    peer.say("The ", messageId="2")
    peer.say("A subagent speaks.", session="another")
    peer.update("agent_thought_chunk", content={"type": "text", "text": "Hm."})
    peer.say("answer.", messageId="2")
    peer.end()

    assert peer.result()["output"] == "The answer."


def test_replayed_history_is_neither_output_nor_work():
    peer = Peer(session_id="ours").shake_hands(until="session/load")
    peer.say("An old answer.")
    peer.update("tool_call", toolCallId="old", status="failed", **COMMAND)
    peer.shake_hands().end()

    assert (peer.verdict(), peer.progress.tool_calls) == (("failed", "empty_answer"), 0)


def test_resume_is_preferred_to_load_and_without_either_no_new_session_begins():
    both = able_to(loadSession=True, sessionCapabilities={"resume": {}})
    resumed = Peer(session_id="ours").shake_hands(both)
    refused = Peer(session_id="ours").shake_hands(able_to())

    assert [sent["method"] for sent in resumed.sent][1:] == ["session/resume", "session/prompt"]
    assert (refused.verdict(), len(refused.sent)) == (("failed", "session_not_found"), 1)


@pytest.mark.parametrize(("cwd", "is_resumed"), [(CWD, True), ("/box/other", False)])
def test_a_session_must_be_listed_for_this_directory_on_any_page(cwd, is_resumed):
    lists = able_to(loadSession=True, sessionCapabilities={"list": {}})
    peer = Peer(session_id="ours").shake_hands(lists, until="session/list")
    peer.reply("session/list", {"sessions": [], "nextCursor": "2"})
    peer.reply("session/list", {"sessions": [{"sessionId": "ours", "cwd": cwd}]})

    assert peer.params_of("session/list") == [{"cwd": CWD}, {"cwd": CWD, "cursor": "2"}]
    assert bool(peer.params_of("session/load")) == is_resumed


@pytest.mark.parametrize("prompt", ["/init", "\ufeff \n/init", "$memory show", "!ls"])
def test_a_prompt_that_looks_like_a_command_gets_a_line_in_front(prompt):
    [params] = Peer(prompt=prompt).shake_hands().params_of("session/prompt")

    assert params["prompt"] == [{"type": "text", "text": f"Task:\n{prompt}"}]


@pytest.mark.parametrize(
    ("access", "options", "choice"),
    [
        ("full", OPTIONS, "allow_once"),
        ("inherit", OPTIONS, "reject_once"),
        ("ask", OPTIONS, None),
        ("full", OPTIONS[::2], "cancelled"),
        ("ask", OPTIONS[::2], "cancelled"),
    ],
)
def test_permission_follows_the_level_and_is_never_for_always(access, options, choice):
    assert Peer(access=access).shake_hands().ask_permission(options, **COMMAND) == choice


def test_of_two_options_of_one_kind_the_first_is_taken():
    options = [{"optionId": name, "kind": "allow_once"} for name in ("plain", "and-switch-mode")]

    assert Peer(access="full").shake_hands().ask_permission(options, **COMMAND) == "plain"


@pytest.mark.parametrize(("commands", "parts"), [(["ls -l"], 1), (["ls '", "rm a #'"], 0)])
def test_no_prefix_can_approve_a_list_of_commands(commands, parts):
    peer = Peer(access="ask").shake_hands()
    peer.ask_permission(kind="execute", rawInput={"commands": commands})

    assert [len(approval.parts) for approval in peer.reported(ApprovalRequested)] == [parts]


def test_a_denial_names_the_command_and_the_level_that_would_allow_it():
    peer = Peer().shake_hands()
    peer.ask_permission(**COMMAND)

    [denial] = peer.reported(ToolDenied)
    assert (denial.detail, denial.least_access) == ("make test", "ask")


def test_an_approval_shows_every_path_and_is_answered_once():
    peer = Peer(access="ask").shake_hands()
    peer.ask_permission(kind="move", locations=[{"path": "old"}, {"path": "/etc/new"}])
    before = len(peer.sent)
    peer.call("answer", "1", True, None)
    peer.call("answer", "1", False, None)

    assert peer.reported(ApprovalRequested) == [
        ApprovalRequested("1", "move", f"{CWD}/old\n/etc/new")
    ]
    assert [choice_in(reply) for reply in peer.sent[before:]] == ["allow_once"]


KIMIS_ARGUMENTS = [{"content": {"type": "text", "text": '{"command": "make test && make clean"}'}}]
UNKNOWN = "The exact command is unknown. The agent says only: Run"


@pytest.mark.parametrize(
    ("earlier", "asked", "detail"),
    [
        ({}, {"rawInput": {"command": ["sh", "-c", "rm a; ls"]}}, "sh -c 'rm a; ls'"),
        ({}, {"rawInput": {"command": "rm", "args": ["-r", "a b"]}}, "rm -r 'a b'"),
        ({}, {"rawInput": {"CommandLine": "make test"}}, "make test"),
        ({}, {"rawInput": {"commands": ["make test"]}}, "make test"),
        (
            {},
            {"rawInput": {"commands": ["ls", {"command": "rm", "args": ["a"]}]}},
            "[1] ls\n[2] rm a",
        ),
        ({}, {"rawInput": {"commands": ["ls", 7]}}, UNKNOWN + ' {"commands":["ls",7]}'),
        ({"rawInput": {"command": "make test"}}, {}, "make test"),
        ({"content": KIMIS_ARGUMENTS}, {}, "make test && make clean"),
        ({}, {"content": KIMIS_ARGUMENTS}, UNKNOWN),
        ({}, {"rawInput": {"script": "make"}}, UNKNOWN + ' {"script":"make"}'),
        ({}, {}, UNKNOWN),
    ],
)
def test_an_approval_shows_the_whole_command_or_says_that_it_cannot(earlier, asked, detail):
    peer = Peer(access="ask").shake_hands()
    peer.update("tool_call", toolCallId="call", kind="execute", status="pending", **earlier)
    peer.ask_permission(title="Run", **asked)

    assert [approval.detail for approval in peer.reported(ApprovalRequested)] == [detail]


def test_an_approval_is_withdrawn_when_its_call_ends():
    peer = Peer(access="ask").shake_hands()
    peer.ask_permission(**COMMAND)
    peer.update("tool_call_update", toolCallId="call", status="failed")

    assert peer.reported(ApprovalWithdrawn) == [ApprovalWithdrawn("1")]
    assert choice_in(peer.sent[-1]) == "cancelled"


def test_an_approval_is_withdrawn_when_the_agent_cancels_its_request():
    peer = Peer(access="ask").shake_hands()
    peer.ask_permission(**COMMAND)
    peer.notify("$/cancel_request", requestId="another")
    assert peer.reported(ApprovalWithdrawn) == []

    peer.notify("$/cancel_request", requestId="asked")

    assert peer.reported(ApprovalWithdrawn) == [ApprovalWithdrawn("1")]


def test_the_asking_mode_is_found_among_grouped_choices():
    option = {"id": "mode", "options": [{"group": "careful", "options": [{"value": "default"}]}]}
    session = {"sessionId": "ours", "configOptions": [option]}
    peer = Peer(access="ask").shake_hands({"session/new": session})

    [chosen] = peer.params_of("session/set_config_option")
    assert chosen["value"] == "default"


@pytest.mark.parametrize("provider", ["guest", "grok", "gemini"])
def test_a_conversation_holds_no_more_after_many_turns_than_after_one(provider):
    peer = Peer(provider, access="ask").shake_hands()

    def entries_after(turns):
        for turn in turns:
            peer.update("tool_call", toolCallId=f"never-ends-{turn}", **COMMAND)
            peer.ask_permission(toolCallId=f"unanswered-{turn}", **COMMAND)
            peer.say("Done.")
            peer.end()
            peer.call("begin_turn", "again")
        holders = peer.conversation, peer.conversation.approvals
        kept = (value for holder in holders for value in vars(holder).values())
        return sum(len(value) for value in kept if isinstance(value, dict | list | set))

    assert entries_after(range(1)) == entries_after(range(1, 50))


def test_under_ask_the_agent_is_taken_out_of_a_mode_that_approves_by_itself():
    modes = {"currentModeId": "yolo", "availableModes": [{"id": "yolo"}, {"id": "default"}]}
    peer = Peer(access="ask").shake_hands({"session/new": {"sessionId": "ours", "modes": modes}})

    assert peer.params_of("session/set_mode") == [{"sessionId": "ours", "modeId": "default"}]


@pytest.mark.parametrize("method", ["fs/write_text_file", "terminal/create", "_vendor/question"])
def test_any_other_request_is_refused_at_once(method):
    assert Peer(access="full").shake_hands().ask(method)["error"]["code"] == -32601


def test_an_interrupt_in_the_handshake_ends_the_turn_and_keeps_the_session_usable():
    peer = Peer()
    peer.call("interrupt")
    peer.shake_hands()

    assert peer.reported(TurnEnded) == [TurnEnded(interrupted=True)]

    peer.call("begin_turn", "instead")

    assert [sent["method"] for sent in peer.sent] == ["initialize", "session/new", "session/prompt"]


def test_an_interrupt_cancels_approvals_old_and_new():
    peer = Peer(access="ask").shake_hands()
    peer.ask_permission(**COMMAND)
    peer.call("interrupt")

    assert choice_in(peer.sent[-1]) == peer.ask_permission(**COMMAND) == "cancelled"

    peer.reply("session/prompt", error={"code": -32603, "message": "Aborted"})

    assert peer.verdict() == ("cancelled", None)


def test_a_cancel_that_may_have_overtaken_its_prompt_is_repeated_once():
    peer = Peer().shake_hands()
    peer.call("interrupt")
    peer.say("Still ")
    peer.say("going.")

    assert len(peer.params_of("session/cancel")) == 2
