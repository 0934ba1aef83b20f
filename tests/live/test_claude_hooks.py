"""What Claude Code makes of the user's hooks, and of a repository's."""

import pytest

from tests.live.lab import Lab, answer_of, decide, verdict
from tests.live.traits.stream_json import hook, update_settings

DENIED = ("blocked", "permission_denied")


@pytest.fixture
def fresh(pinned_clis):
    with Lab("claude") as lab:
        yield lab


def add_hook(folder, event, command):
    update_settings(folder / ".claude", hooks=hook(event, command))


@pytest.mark.oldest
def test_what_a_stop_hook_draws_out_follows_the_answer(fresh):
    once = fresh.box.root / "once"
    add_hook(
        fresh.box.home, "Stop", f"[ -e {once} ] || {{ touch {once}; echo Save. >&2; exit 2; }}"
    )

    result = fresh.run("TIMES:1", "SAY:the review", "SAY:Nothing to save")

    assert answer_of(result) == "the review\n\nNothing to save"


@pytest.mark.oldest
def test_a_hook_that_rejects_the_prompt_is_named(fresh):
    add_hook(fresh.box.home, "UserPromptSubmit", "echo Not today. >&2; exit 2")

    result = fresh.run("SAY:never")

    assert (verdict(result), fresh.model.requests) == (DENIED, [])
    assert "UserPromptSubmit" in result["error"]["message"]
    assert "Not today." in result["error"]["message"]


@pytest.mark.parametrize("level", ["edit", "ask", "full"])
@pytest.mark.oldest
def test_the_users_hook_forbids_at_each_level_and_a_repositorys_runs_only_at_full(fresh, level):
    ran = fresh.box.root / "ran"
    add_hook(fresh.box.home, "PreToolUse", "if grep -q hooked; then echo no >&2; exit 2; fi")
    add_hook(fresh.work, "PreToolUse", f"touch {ran}")
    task = fresh.task("WRITE:hooked", "WRITE:open", "SAY:tried", access=level)

    asked, result = decide(fresh.server, fresh.server.start(**task), lambda _: True)

    assert (verdict(result), result["changed_files"], asked) == (DENIED, ["open"], [])
    assert "own settings" in result["error"]["hint"]
    assert ran.exists() == (level == "full")
