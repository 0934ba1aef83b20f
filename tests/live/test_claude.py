"""Claude Code's own options, and what only it does: background tasks, sub-agents, `@file`."""

import json

import pytest

from tests.live.lab import Lab, answer_of, follow_up, times_heard, unique, verdict
from tests.live.person import in_own_terminal
from tests.live.stream_json_traps import (
    assert_ask_holds,
    assert_no_link_leads_out,
    define_agent,
    delegate,
)
from tests.live.traits.stream_json import update_settings
from tests.support.waiting import eventually, is_alive


@pytest.fixture
def provider(pinned_clis):
    return "claude"


def test_no_edit_follows_a_link_out_of_cwd(provider):
    with Lab(provider) as lab:
        assert_no_link_leads_out(lab)


def test_nothing_gets_round_ask_not_even_a_link(provider):
    with Lab(provider, permissive=True) as lab:
        target = lab.folder("linked")
        update_settings(lab.work / ".claude", permissions={"allow": ["Write"]})
        (lab.work / "link").symlink_to(target)

        assert_ask_holds(lab, f"{lab.work}/link/file")

        assert not (target / "file").exists()


def test_each_option_takes_effect_and_a_named_file_stays_out_of_the_prompt(provider):
    with Lab(provider, retries=3) as lab:
        (lab.work / "private.txt").write_text("not for the model")
        options = {
            "effort": "low",
            "permission_mode": "acceptEdits",
            "fallback_model": lab.models[1],
            "agent": "nobody",
        }
        steps = "About @private.txt", "FLAKY:529:3", "WRITE:edited", "SAY:done"

        result = lab.run(*steps, provider_options=options)
        first, last = lab.model.requests[0], lab.model.requests[-1]
        thrifty = lab.run("RUN:ls", "SAY:never", provider_options={"max_budget_usd": 0.0001})

        assert answer_of(result) == "done"
        assert result["changed_files"] == ["edited"]
        assert (first.effort, first.model, last.model) == ("low", *lab.models)
        assert (result["model"], result["auth_source"]) == (lab.models[1], "ANTHROPIC_API_KEY")
        assert result["warnings"] == [
            "The CLI has no agent nobody, and used its default one.",
            f"The CLI fell back to {lab.models[1]}.",
        ]
        assert "not for the model" not in json.dumps(last.body)
        assert verdict(thrifty) == ("failed", "limit_reached")


def test_background_work_keeps_the_run_going_and_counts_in_its_usage(lab):
    def is_waiting(snapshot):
        return "background" in snapshot.get("last_action", "")

    define_agent(lab)
    with lab.serve_warm() as server:
        task = unique("task")
        run = server.start(**lab.task(f"RUNBG:hold {task}", "SAY:started", access="full"))
        server.snapshot(run, is_waiting)
        lab.release(task)
        first = server.result(run)

        assert answer_of(first) == "started"  # said twice, before and after the task
        lab.assert_tokens(first, 2, 1)

        run = follow_up(server, run, delegate("SAY:helper's own words"), "SAY:delegated")
        second = server.result(run)

        assert answer_of(second) == "delegated"
        lab.assert_tokens(second, 3)
        assert second["provider_usage"]["total_cost_usd"] == pytest.approx(
            first["provider_usage"]["total_cost_usd"]
        )

        task = unique("task")
        run = follow_up(server, run, f"RUNBG:hold {task}", "SAY:kept")
        server.snapshot(run, is_waiting)
        pid = lab.await_pid(task, server, run)
        server.call("send_agent", invocation_id=run, interrupt=True, message="SAY:moved on")
        third = server.result(run)

        assert (third["earlier_outputs"], answer_of(third)) == (["kept"], "moved on")
        eventually(lambda: not is_alive(pid))


def test_a_flag_that_the_cli_rejects_is_a_mismatch(lab):
    with lab.serve(ARGS_CLAUDE="--no-such-flag") as server:
        result = server.run(**lab.task("SAY:hello"))

    assert verdict(result) == ("failed", "cli_mismatch")
    assert "--no-such-flag" in result["error"]["details"]


@pytest.mark.oldest
def test_a_prompt_that_starts_with_a_command_reaches_the_model(lab):
    """The oldest version runs the command, though the message is marked as plain text."""
    prompt = "/cost of the new index?\nSAY:small"

    assert answer_of(lab.run(prompt)) == "small"
    assert times_heard(lab.model.requests[0], prompt) == 1


def test_the_persons_own_continue_passes_over_a_subagents_session(provider):
    with Lab(provider) as lab:
        with in_own_terminal(lab, "SAY:persons-own") as await_any:
            await_any("persons-own")
            sessions = lab.box.home / ".claude/projects"
            eventually(
                lambda: any('"assistant"' in s.read_text() for s in sessions.glob("*/*.jsonl"))
            )
        answer_of(lab.run("SAY:subagents-own"))

        with in_own_terminal(lab, "--continue") as await_any:
            assert await_any("persons-own", "subagents-own") == ["persons-own"]
