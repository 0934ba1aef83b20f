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
