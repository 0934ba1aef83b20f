"""A hint is true for its run: it offers nothing that cannot work, or that was just refused."""

import pytest

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.adapters.providers.registry import BUILT_IN
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.hints import Alternatives, Hints
from agentnave.domain.invocation import Invocation
from tests.support.requests import make_request
from tests.unit.test_verdict import END, verdict
from tests.unit.world import world

pytestmark = pytest.mark.anyio


async def error_after(w, *events, **fields):
    run = await w.start(**fields)
    w.agent.emit(*events, ev.TurnEnded("gave up"))
    return (await w.result(run)).error


@pytest.mark.parametrize("reason", list(Reason))
def test_send_agent_is_not_offered_without_a_session(reason):
    assert "send_agent" not in verdict(ev.Failed(Failure(reason, "no")), END).error.hint


@pytest.mark.parametrize("reason", list(Reason))
async def test_another_provider_is_not_offered_when_all_others_are_excluded(reason):
    async with world(excluded_providers=frozenset(BUILT_IN) - {"claude"}) as w:
        assert "another provider" not in (await error_after(w, ev.Failed(Failure(reason, "")))).hint


async def test_another_provider_is_offered_when_there_is_one():
    async with world() as w:
        error = await error_after(w, ev.Failed(Failure(Reason.QUOTA_EXHAUSTED, "spent", 99)))
    assert error.hint == (
        "Retry only after retry_after_seconds, or use another provider, "
        "with this invocation_id as handoff_from."
    )


async def test_a_command_that_the_manager_denied_is_named_and_not_offered_again():
    async with world() as w:
        run = await w.start(access=Access.ASK)
        w.agent.emit(ev.ApprovalRequested("1", "Bash", "rm -r build"))
        await w.services.approver.answer(run, (await w.snapshot(run)).approval.request_id, False)
        w.agent.emit(ev.ToolDenied("Bash"), ev.TurnEnded("gave up"))
        error = (await w.result(run)).error
    assert error.message == "Denied: Bash (rm -r build)."
    assert error.hint.startswith("You denied this.")
    assert "allow" not in error.hint


async def test_a_denial_under_ask_that_nobody_was_asked_about_says_so():
    async with world() as w:
        error = await error_after(w, ev.ToolDenied("Bash"), access=Access.ASK)
    assert error.hint.startswith("No approval was asked for")


@pytest.mark.parametrize(
    ("ceiling", "access", "least", "advice"),
    [
        ("full", "edit", None, 'access "ask" (you approve each action) or "full".'),
        ("ask", "edit", None, 'and access "ask" (you approve each action).'),
        ("ask", "inherit", "edit", '"edit" or "ask" (you approve each action).'),
        ("ask", "inherit", "ask", 'and access "ask" (you approve each action).'),
        ("edit", "edit", None, 'needs access "ask"; ask the user to raise AGENTNAVE_MAX_ACCESS.'),
        ("full", "full", None, "own settings deny this; ask the user to change them."),
    ],
)
async def test_a_denial_offers_only_levels_that_would_help(ceiling, access, least, advice):
    async with world(max_access=Access(ceiling)) as w:
        denied = ev.ToolDenied("Bash", least_access=least and Access(least))
        assert (await error_after(w, denied, access=Access(access))).hint.endswith(advice)


async def test_no_level_is_offered_for_what_the_users_own_settings_deny():
    async with world() as w:
        denied = ev.ToolDenied("Write", by_user_settings=True)
        error = await error_after(w, denied, access=Access.EDIT)
    assert error.hint.endswith("own settings deny this; ask the user to change them.")


async def test_a_level_that_the_runs_options_rule_out_is_not_offered():
    class Particular(FakeDriver):
        def check(self, request, directory):
            if request.access is not Access.INHERIT:
                raise InvalidRequest("that option conflicts with any level")

    async with world(driver=Particular("claude")) as w:
        hint = (await error_after(w, ev.ToolDenied("Bash"))).hint
    assert "conflicts with this run's provider_options" in hint
    assert "send_agent" not in hint


@pytest.mark.parametrize(
    ("event", "seconds", "cause", "offers_longer"),
    [
        (ev.ApprovalRequested("1", "Bash", "make test"), 9, "approval: Bash (make test)", False),
        (ev.DialogChanged("folder trust: ok?"), 9, "dialog was open (folder trust", False),
        (ev.AwaitingBackground("", "a build"), 9, "background work: a build", True),
        (ev.Said("Working"), 9, "(9) ran out.", True),
        (ev.Said("Working"), limits.TIMEOUT_SECONDS, "ran out.", False),
    ],
)
async def test_a_time_out_says_what_was_waiting(event, seconds, cause, offers_longer):
    async with world() as w:
        run = await w.start(access=Access.ASK, timeout_seconds=seconds)
        w.agent.emit(event)
        await w.advance(seconds)
        error = (await w.result(run)).error
    assert cause in error.message
    assert ("longer timeout_seconds" in error.hint) == offers_longer


def test_a_session_that_overflowed_is_not_to_be_continued():
    def hint(message):
        invocation = Invocation(
            "id", make_request("claude", "p", "/w", session_id="s"), FakeDriver().profile
        )
        return Hints(invocation, Alternatives()).for_failure(Failure(Reason.LIMIT_REACHED, message))

    assert "send_agent" not in hint("Prompt is too long")
    assert "send_agent" in hint("Reached the maximum number of turns")
