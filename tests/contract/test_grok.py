"""Grok's refusals, and the races and broken hooks that the real CLI cannot be made to show."""

import pytest

from agentnave.adapters.providers.grok.driver import GrokDriver
from agentnave.application.ports.launcher import Directory
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.events import Steer, Steered, TurnEnded
from tests.contract.acp_peer import CWD, Peer, request_for

USAGE = {"input_tokens": 7, "cache_creation_input_tokens": 1, "output_tokens": 2}


class Grok(Peer):
    def __init__(self, **fields):
        super().__init__("grok", **fields)
        self.shake_hands()

    def start(self, prompt_id):
        self.notify("_x.ai/queue/changed", runningPromptId=prompt_id)

    def finish(self, prompt_id, text, stop_reason="end_turn", **more):
        self.say(text)
        self.update("response_completed", usage=USAGE)
        self.update("turn_completed", prompt_id=prompt_id, stop_reason=stop_reason, **more)

    def outcomes(self):
        return [event.outcome for event in self.reported(Steered)]


@pytest.mark.parametrize(
    ("access", "options", "extra_args", "problem"),
    [
        ("inherit", {"agent": "explore", "max_turns": 2}, (), "max_turns"),
        ("edit", {"agent": "explore"}, (), "its own tools"),
        ("inherit", {"permission_mode": "wild"}, (), "one of"),
        ("edit", {"permission_mode": "plan"}, (), "conflicts"),
        ("full", {"permission_mode": "default"}, (), "conflicts"),
        ("ask", {}, ("--always-approve",), "AGENTNAVE_ARGS_GROK"),
        ("read_only", {}, ("--agent-profile=mine.md",), "AGENTNAVE_ARGS_GROK"),
    ],
)
def test_what_cannot_be_honoured_is_refused(access, options, extra_args, problem):
    with pytest.raises(InvalidRequest, match=problem):
        GrokDriver(extra_args).check(request_for("grok", access, options=options), Directory(CWD))


@pytest.mark.parametrize(
    ("options", "needed"),
    [
        ({}, None),
        ({"permission_mode": "plan", "sandbox": "strict"}, None),
        ({"permission_mode": "acceptEdits"}, Access.EDIT),
        ({"permission_mode": "auto"}, Access.FULL),
        ({"permission_mode": "bypassPermissions"}, Access.FULL),
        ({"sandbox": "OFF"}, Access.FULL),
    ],
)
def test_options_amount_to_a_level(options, needed):
    assert GrokDriver().access_needed(options) is needed


def test_each_of_the_operators_flags_goes_to_the_command_that_takes_it():
    driver = GrokDriver(("--plugin-dir", "tools", "--disable-web-search"))
    spec = driver.open(request_for("grok", options={"sandbox": "--help"})).launch_spec

    assert " ".join(spec.args) == (
        "--disable-web-search --sandbox=--help agent --no-leader --plugin-dir tools stdio"
    )


@pytest.mark.parametrize(
    ("name", "status", "decisions"),
    [
        ("agent:agentnave:pre_tool_use[0]", "success", [None, "deny"]),
        ("agent:agentnave:pre_tool_use[0]", "failed", ["deny", "deny"]),
        ("global:mine", "success", ["deny", "deny"]),
    ],
)
def test_a_call_passes_the_gate_only_after_our_hook_has_made_it_ask(name, status, decisions):
    grok = Grok(access="ask")
    run = {"name": name, "status": {"status": status}}
    grok.update("hook_execution", tool_name="run_terminal_command", runs=[run])

    replies = [grok.ask("_x.ai/hooks/run", toolName="run_terminal_command") for _ in decisions]

    assert [reply["result"].get("decision") for reply in replies] == decisions


@pytest.mark.parametrize(
    ("path", "choice"),
    [
        ("src/a", "allow_once"),
        ("unresolved/a", "reject_once"),
        ("link/a", "reject_once"),
        ("~/a", "reject_once"),
        (f"{CWD}-other/a", "reject_once"),
    ],
)
def test_an_edit_needs_a_path_that_leads_into_cwd(path, choice):
    grok = Grok(access="edit")
    grok.links |= {f"{CWD}/link/a": "/elsewhere/a", f"{CWD}/unresolved/a": None}

    assert grok.ask_permission(title="write", kind="edit", rawInput={"file_path": path}) == choice


def test_a_call_to_a_tool_that_never_existed_is_no_denial():
    grok = Grok(access="edit")
    error = {"content": {"text": "Tool not found: imagined"}}
    grok.update("tool_call", toolCallId="1", title="imagined", status="failed", content=[error])
    grok.say("Done without it.")
    grok.end()

    assert grok.verdict() == ("succeeded", None)


def test_a_hook_run_for_a_call_that_never_reached_the_gate_lets_no_later_call_through():
    grok = Grok(access="ask")
    run = {"name": "agent:agentnave:pre_tool_use[0]", "status": {"status": "success"}}
    grok.update("hook_execution", tool_name="write", runs=[run])
    grok.update("response_completed", usage=USAGE)

    assert grok.ask("_x.ai/hooks/run", toolName="write")["result"]["decision"] == "deny"


@pytest.mark.parametrize(
    ("stop_reason", "category", "verdict"),
    [
        ("end_turn", None, ("succeeded", None)),
        ("end_turn", "action_stationarity", ("failed", "limit_reached")),
        ("end_turn", "newly_invented", ("failed", "unknown")),
        ("cancelled", "max_turns_reached", ("failed", "limit_reached")),
        ("cancelled", "HookDenied", ("blocked", "refused")),
        ("cancelled", "PermissionRejected", ("blocked", "permission_denied")),
        ("cancelled", "PermissionCancelled", ("blocked", "permission_denied")),
        ("cancelled", "MidTurnAbort", ("failed", "unknown")),
        ("max_tokens", None, ("failed", "limit_reached")),
        ("refusal", None, ("blocked", "refused")),
        ("rate_limit", None, ("failed", "rate_limited")),
        ("error", None, ("failed", "unknown")),
        ("newly_invented", None, ("failed", "unknown")),
        (None, None, ("failed", "unknown")),
    ],
)
def test_only_a_plain_end_turn_is_a_success_and_the_text_is_kept(stop_reason, category, verdict):
    grok = Grok()
    grok.finish("first", "Some text.", stop_reason)
    grok.end(stop_reason, _meta={"cancellationCategory": category})

    assert (grok.verdict(), grok.result()["output"]) == (verdict, "Some text.")


@pytest.mark.parametrize(
    ("error_type", "reason"),
    [
        ("auth", "not_signed_in"),
        ("context_length", "limit_reached"),
        ("doom_loop_detected", "limit_reached"),
        ("empty_response", "empty_answer"),
        ("http", "provider_unavailable"),
        ("idle_timeout", "provider_unavailable"),
        ("max_tokens_truncation", "limit_reached"),
        ("rate_limited", "rate_limited"),
        ("newly_invented", "unknown"),
    ],
)
def test_an_errors_type_gives_its_reason_when_its_words_do_not(error_type, reason):
    grok = Grok()
    grok.update("retry_state", type="failed", error_type=error_type)
    grok.reply("session/prompt", error={"code": -32603, "message": "Internal error"})

    assert grok.verdict()[1] == reason


def test_the_fragment_before_a_retry_is_no_part_of_an_answer_that_is_held():
    grok = Grok()
    grok.say("The ans")
    grok.update("retry_state", type="retrying", attempt=1, error_type="http")
    grok.say("The answer.")
    grok.update("response_completed", usage=USAGE)
    grok.update("hook_execution", event_name="stop")
    grok.finish("first", "Saved.")
    grok.end()

    assert grok.result()["output"] == "The answer.\n\nSaved."


def test_a_grok_that_is_too_old_is_refused_at_its_greeting():
    grok = Peer("grok")
    grok.reply("initialize", {"protocolVersion": 1, "_meta": {"agentVersion": "1.0.4"}})

    assert grok.verdict() == ("failed", "cli_mismatch")


def test_a_message_waits_for_its_prompt_to_start_and_is_refused_if_that_never_does():
    started, failed = Grok(), Grok()
    for grok in (started, failed):
        grok.call("steer", "m", "also this")
        assert grok.params_of("_x.ai/interject") == []
    started.start("first")
    failed.reply("session/prompt", error={"code": -32603})

    assert [params["text"] for params in started.params_of("_x.ai/interject")] == ["also this"]
    assert failed.outcomes() == [Steer.REFUSED]


def test_a_message_that_just_misses_the_turn_is_answered_in_one_of_groks_own():
    grok = Grok()
    grok.start("first")
    grok.call("steer", "m", "also this")
    grok.finish("first", "One.")
    grok.end()
    grok.reply("_x.ai/interject")
    grok.start("fallback")
    grok.reply("_x.ai/session/info")
    grok.finish("fallback", "Two.")

    assert grok.reported(TurnEnded) == []

    grok.reply("_x.ai/session/info")

    result = grok.result()
    assert grok.outcomes() == [Steer.FOLLOWS, Steer.SEEN]
    assert (result["earlier_outputs"], result["output"]) == (["One."], "Two.")
    assert result["provider_usage"] == {
        "num_turns": 2,
        "input_tokens": 16,
        "cached_input_tokens": 0,
        "output_tokens": 4,
    }


def waiting_for_a_task():
    grok = Grok()
    grok.start("first")
    grok.update("background_tasks", tasks=[{"command": "make", "status": "running"}])
    grok.finish("first", "Started.")
    grok.end()
    grok.reply("_x.ai/session/info")
    assert grok.reported(TurnEnded) == []
    return grok


def test_a_background_task_that_ends_without_waking_the_model_ends_the_run():
    grok = waiting_for_a_task()
    grok.update("background_tasks", tasks=[{"command": "make", "status": "completed"}])
    grok.reply("_x.ai/session/info")

    assert (grok.verdict(), grok.result()["output"]) == (("succeeded", None), "Started.")


def test_a_failure_after_background_work_fails_the_run_and_keeps_the_first_answer():
    grok = waiting_for_a_task()
    grok.start("woken")
    grok.update("turn_completed", prompt_id="woken", stop_reason="rate_limit")

    assert (grok.verdict(), grok.result()["output"]) == (("failed", "rate_limited"), "Started.")


def test_an_interrupt_does_not_wait_for_background_work():
    grok = waiting_for_a_task()
    grok.call("interrupt")

    assert grok.reported(TurnEnded) == [TurnEnded(interrupted=True)]


@pytest.mark.parametrize(("flags", "cost"), [({}, 0.25), ({"costIsPartial": True}, None)])
def test_a_cost_is_reported_only_if_it_is_whole(flags, cost):
    grok = Grok()
    grok.finish("first", "Paid.", usage={"costUsdTicks": 2_500_000_000, **flags})
    grok.end()

    assert grok.usage().get("total_cost_usd") == cost
