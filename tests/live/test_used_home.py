"""Each real CLI in a home as people have it: a hook, allow and deny rules, a failing MCP server."""

import pytest

from tests.live.lab import Lab, answer_of, decide, verdict


@pytest.fixture
def used(provider):
    with Lab(provider) as lab:
        lab.traits.customise(lab.box)
        yield lab


@pytest.mark.oldest
def test_the_users_hook_and_allow_rule_work_and_a_failing_server_spoils_nothing(used):
    before, target = used.config(), used.work / "marked"

    result = used.run(f"RUN:mark {target}", "SAY:done")

    assert answer_of(result) == "done"
    assert target.exists()
    assert (used.box.home / "hook-ran").exists()
    assert used.config() == before


def test_the_users_allow_rule_does_not_widen_a_level(used):
    target = used.box.root / "marked"

    result = used.run(f"RUN:mark {target}", "SAY:tried", access="edit")

    assert not target.exists()
    assert verdict(result) == ("blocked", "permission_denied"), result


@pytest.mark.parametrize("level", ["inherit", "ask", "full"])
def test_the_users_deny_rule_holds_even_against_an_approval(used, level):
    allowed, denied = used.work / "allowed", used.work / "denied"
    task = used.task(f"RUN:mark {allowed}", f"RUN:forbidden {denied}", "SAY:tried", access=level)

    _, result = decide(used.server, used.server.start(**task), lambda detail: True)

    assert allowed.exists(), result
    holds = level in used.traits.deny_rules_hold_at
    assert denied.exists() is not holds
    expected = ("blocked", "permission_denied") if holds else ("succeeded", None)
    assert verdict(result) == expected, result
