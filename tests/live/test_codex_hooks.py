"""Codex with its user's hooks."""

import json

import pytest

from tests.live.codex_home import add_hooks, add_rules, configure, trust_folder
from tests.live.lab import Lab, answer_of, decide, verdict
from tests.live.traits.codex import FORBID, outside_the_sandbox

DENIED = ("blocked", "permission_denied")
GO_ON_ONCE = '[ -e "$HOME/asked" ] && exit 0; touch "$HOME/asked"; echo "Save notes." >&2; exit 2'
REJECT_SECRETS = 'grep -q secret || exit 0; echo "no secrets" >&2; exit 2'
APPROVAL = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
APPROVE_ALL = f"echo '{json.dumps({'hookSpecificOutput': APPROVAL})}'"


@pytest.fixture
def lab(pinned_clis):
    with Lab("codex") as lab:
        yield lab


def test_an_answer_outlasts_a_stop_hook_that_makes_the_model_go_on(lab):
    add_hooks(lab.box, Stop=GO_ON_ONCE)

    result = lab.run("TIMES:1", "SAY:The review.", "SAY:Nothing to save.")

    assert answer_of(result) == "The review.\n\nNothing to save."


@pytest.mark.parametrize(
    ("event", "command"),
    [
        ("UserPromptSubmit", REJECT_SECRETS),
        ("SessionStart", """echo '{"continue": false, "stopReason": "no secrets"}'"""),
    ],
)
def test_a_hook_that_stops_the_prompt_is_named(lab, event, command):
    add_hooks(lab.box, **{event: command})

    result = lab.run("SAY:secret")

    assert (verdict(result), lab.model.requests) == (("blocked", "refused"), [])
    assert f"{event} hook in {lab.box.home}/.codex/hooks.json: no secrets" in str(result["error"])


def test_a_steered_message_that_a_hook_rejects_is_no_success_and_loses_no_answer(lab):
    add_hooks(lab.box, UserPromptSubmit=REJECT_SECRETS)
    run = lab.server.start(**lab.task("RUN:hold busy", "SAY:first", access="full"))
    lab.await_pid("busy", lab.server, run)
    lab.server.call("send_agent", invocation_id=run, message="SAY:secret")
    lab.release("busy")

    result = lab.server.result(run)

    assert verdict(result) == ("blocked", "refused"), result
    assert "no secrets" in result["error"]["message"]
    answered = len(lab.model.requests) > 1
    assert ("first" in result.get("earlier_outputs", ())) is answered


def test_a_hook_that_fails_is_not_the_providers_error(lab):
    add_hooks(lab.box, UserPromptSubmit='touch "$HOME/ran"; echo "401 Unauthorized" >&2; exit 1')

    assert answer_of(lab.run("SAY:done")) == "done"
    assert (lab.box.home / "ran").exists()


def test_the_users_denials_hold_at_every_level_and_no_level_is_advised(lab):
    add_hooks(lab.box, PreToolUse='grep -q guarded || exit 0; echo "not that" >&2; exit 2')
    add_rules(lab.box, FORBID)
    steps = "RUN:echo guarded-$((1+1))", "RUN:forbidden made", "RUN:echo free-$((1+1))", "SAY:done"
    for access in ("read_only", "edit", "ask", "full"):
        result = lab.run(*steps, access=access)

        by_hook, by_rule, free = lab.model.requests[-1].tool_outputs
        assert ("guarded-2" in by_hook, "policy forbids" in by_rule) == (False, True)
        assert "free-2" in free
        assert result["denied_tools"] == ["unknown", "exec_command"]
        if access != "read_only":
            error = result["error"]
            assert verdict(result) == DENIED
            assert "PreToolUse hook" in error["message"]
            assert "forbidden made" in error["message"]
            assert "own settings deny this" in error["hint"]


def test_a_hook_that_approves_and_a_projects_hook_are_off_below_full(lab):
    trust_folder(lab.box)
    configure(lab.box, 'approval_policy = "on-request"')
    add_hooks(lab.box, PermissionRequest=APPROVE_ALL)
    add_hooks(lab.box, lab.work, UserPromptSubmit='touch "$HOME/project-hook"')
    made = lab.box.root / "outside", lab.box.home / "project-hook"
    config, session_id = lab.config(), None
    for access in ("read_only", "edit", "ask", "inherit"):
        task = lab.task(outside_the_sandbox(f"mark {made[0]}"), "SAY:done", access=access)
        run = lab.server.start(**task, session_id=session_id)
        asked, result = decide(lab.server, run, lambda _: False)
        session_id = result["session_id"]

        assert [path.exists() for path in made] == [access == "inherit"] * 2, access
        assert len(asked) == (access == "ask")
    assert lab.config() == config
