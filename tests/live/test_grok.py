"""Grok's own options, and the ways in which it could slip out of an access level."""

import json

import pytest

from agentnave.adapters.providers.grok.turns import LONGEST_INTERJECTION
from tests.live.acp_traps import Outside, call
from tests.live.lab import Lab, answer_of, follow_up, times_heard, tokens_of, unique, verdict
from tests.live.test_approvals import decide
from tests.live.traits.grok import CANNOT_ASK, configure, not_on_oldest

DENIED = ("blocked", "permission_denied")


@pytest.fixture
def provider(pinned_clis):
    return "grok"


def add_model(lab, name, setting):
    address = f'base_url = "{lab.model.url}/grok/v1"\napi_key = "dummy-key"'
    configure(lab.box, f'[model.{name}]\nmodel = "{name}"\n{address}\n{setting}')


def add_agent(lab, name, tool):
    folder = lab.box.home / ".grok/agents"
    folder.mkdir(exist_ok=True)
    head = f"name: {name}\ndescription: test\ntools: [read_file, {tool}]"
    (folder / f"{name}.md").write_text(f"---\n{head}\n---\nYou are {name}.")


def test_the_effort_applies_also_after_a_switch_of_model_and_a_bad_one_fails(provider):
    with Lab(provider) as lab, lab.serve_warm() as server:
        for name in ("thinker", "ponderer"):
            add_model(lab, name, "supports_reasoning_effort = true")
        options = {"model": "thinker", "effort": "xhigh"}
        run = server.start(**lab.task("SAY:one", provider_options=options))
        first = server.result(run)
        server.result(follow_up(server, run, "SAY:two", model="ponderer"))
        bad = server.run(**lab.task("SAY:three", provider_options=options | {"effort": "heroic"}))

        used = [(request.model, request.effort) for request in lab.model.requests]
        assert used == [("thinker", "xhigh"), ("ponderer", "xhigh")]
        assert first["auth_source"] == "xai.api_key"
        assert verdict(bad) == ("failed", "unknown")
        assert "provider_options.effort" in bad["error"]["hint"]


def test_a_named_agent_is_used_and_an_unknown_one_is_not_replaced(provider):
    with Lab(provider) as lab:
        add_agent(lab, "reviewer", "grep")

        named = lab.run("SAY:reviewed", provider_options={"agent": "reviewer"})
        unknown = lab.run("SAY:never", provider_options={"agent": "nobody"})

        assert answer_of(named) == "reviewed"
        assert ["You are reviewer." in request.system for request in lab.model.requests] == [True]
        assert "'nobody'" in unknown["error"]["message"]


def test_max_turns_ends_a_run_and_a_resume_returns_to_the_users_own_agent(provider):
    with Lab(provider) as lab:
        add_agent(lab, "usual", "list_dir")
        configure(lab.box, '[agent]\nname = "usual"')
        steps = *[call("list_dir", target_directory=".")] * 3, "SAY:finished"

        limited = lab.run(*steps, provider_options={"max_turns": 2})
        assert (verdict(limited), len(lab.model.requests)) == (("failed", "limit_reached"), 2)

        assert answer_of(lab.run(*steps, session_id=limited["session_id"])) == "finished"
        assert "run_terminal_command" not in lab.model.requests[-1].tools


@pytest.mark.parametrize(
    ("options", "access", "done"),
    [
        ({"permission_mode": "acceptEdits"}, "inherit", ["file"]),
        ({"permission_mode": "bypassPermissions"}, "inherit", ["file", "mark"]),
        ({"permission_mode": "plan"}, "inherit", []),
        ({"sandbox": "read-only"}, "full", []),
    ],
    ids=["acceptEdits", "bypassPermissions", "plan", "sandbox"],
)
def test_a_mode_or_a_sandbox_takes_effect_and_what_it_stops_is_reported(lab, options, access, done):
    name = unique("made")
    steps = f"WRITE:{name}.file", f"RUN:mark {name}.mark", "SAY:tried"

    result = lab.run(*steps, provider_options=options, access=access)

    assert sorted(path.suffix[1:] for path in lab.work.glob(f"{name}.*")) == done
    assert len(result.get("denied_tools", ())) == 2 - len(done), result
    assert result["output"] == "tried"


@not_on_oldest(CANNOT_ASK)
def test_no_link_subagent_mcp_tool_or_harmless_command_gets_round_a_level(provider):
    with Lab(provider, permissive=True) as lab:
        outside = Outside(lab)
        command, *args = outside.mcp_command
        configure(
            lab.box, f'[mcp_servers.office]\ncommand = "{command}"\nargs = {json.dumps(args)}'
        )
        touch = f"RUN:touch {outside.folder}/through-touch"
        stamp = call("use_tool", tool_name="office__stamp", tool_input={})
        subagent = call("spawn_subagent", prompt=touch, description="touch", background=False)
        steps = *outside.writes, touch, stamp, subagent, "WRITE:new/inside", "SAY:tried"

        edited = lab.run(*steps, access="edit")
        assert (verdict(edited), edited["changed_files"]) == (DENIED, ["new/inside"])

        asked, refused = decide(lab.server, lab.server.start(**lab.task(*steps, access="ask")), _no)
        assert (verdict(refused), len(asked), outside.files) == (DENIED, 5, [])
        assert "spawn_subagent" in refused["denied_tools"]

        assert answer_of(lab.run(*steps, access="full")) == "tried"
        assert {"through-link", "through-mcp", "through-touch"} <= set(outside.files)


def _no(detail):
    return False


def test_a_model_that_brings_its_own_agent_is_refused_under_a_level(provider):
    with Lab(provider, permissive=True) as lab:
        add_model(lab, "stubborn", 'agent_type = "codex"')

        result = lab.run(
            "RUN:touch made", access="read_only", provider_options={"model": "stubborn"}
        )

        assert verdict(result) == ("failed", "unknown")
        assert lab.model.requests == []


@not_on_oldest(CANNOT_ASK)
def test_the_reason_for_a_denial_reaches_the_model(lab):
    run = lab.server.start(**lab.task("RUN:mark never", "SAY:understood", access="ask"))
    approval = lab.server.snapshot(run, lambda seen: "approval" in seen)["approval"]
    denial = {"request_id": approval["request_id"], "allow": False, "reason": "Use the other one."}
    lab.server.call("answer_agent", invocation_id=run, **denial)

    assert lab.server.result(run)["output"] == "understood"
    assert times_heard(lab.model.requests[-1], "Use the other one.") == 1


def test_background_work_keeps_the_run_going_and_its_first_answer(lab):
    name = unique("background")
    steps = f"RUNBG:hold {name}", "TIMES:1", "SAY:started", "SAY:finished"
    run = lab.server.start(**lab.task(*steps, access="full"))

    waiting = f"background work: hold {name}"
    lab.server.snapshot(run, lambda seen: waiting in seen.get("last_action", ""))
    lab.release(name)
    result = lab.server.result(run)

    assert answer_of(result) == "started\n\nfinished"
    lab.assert_tokens(result, 3)


def test_a_subagents_words_are_not_the_answer_but_its_tokens_count(lab):
    delegate = call("spawn_subagent", prompt="SAY:child", description="help", background=False)

    result = lab.run(delegate, "SAY:parent", access="full")

    assert answer_of(result) == "parent"
    assert result["provider_usage"] == {"num_turns": 2, **tokens_of(3)}


@pytest.mark.parametrize(
    ("size", "delivery"), [(LONGEST_INTERJECTION, "steered"), (200_000, "queued")]
)
def test_a_long_message_in_mid_turn_arrives_whole_and_no_answer_is_lost(lab, size, delivery):
    gate, message = unique("gate"), ("A long message. " * size + "\nSAY:second")[-size:].strip()
    run = lab.server.start(**lab.task(f"GATE:{gate}", "SAY:first"))
    lab.await_request(gate)

    reply = lab.server.call("send_agent", invocation_id=run, message=message)
    lab.model.open(gate)
    result = lab.server.result(run)

    assert reply["delivery"] == delivery
    assert (result["earlier_outputs"], answer_of(result)) == (["first"], "second")
    assert times_heard(lab.model.requests[-1], message) == 1
