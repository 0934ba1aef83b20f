import pytest

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.invocation import Invocation
from agentnave.domain.lifecycle import Ending
from agentnave.domain.outcome import RunOutcome
from agentnave.domain.redaction import Redactor
from agentnave.domain.result import Result, Status
from agentnave.domain.usage import Usage
from agentnave.domain.verdict import result_of
from tests.support.requests import make_request

END = ev.TurnEnded()
SECRET = "hunter2-hunter2"


def verdict(*events, ending=Ending.COMPLETED, outcome=None, **request):
    request = make_request("fake", "task", "/project", **request)
    invocation = Invocation("id", request, FakeDriver().profile, Redactor([SECRET]))
    invocation.observe(events, 0)
    invocation.end(ending)
    return result_of(invocation, outcome or RunOutcome())


def outcome(result):
    return result.status, result.error and result.error.reason


def test_the_answer_is_what_was_said_after_the_last_tool_call():
    result = verdict(
        ev.SessionOpened("s"),
        ev.Said("Let me look."),
        ev.ToolStarted("shell", "ls"),
        ev.Said("Two ", continues=True),
        ev.Said("files.", continues=True),
        ev.Spent(Usage(input_tokens=1)),
        ev.Spent(Usage(input_tokens=2, output_tokens=5)),
        END,
    )
    usage = Usage(input_tokens=3, output_tokens=5)
    assert result == Result(Status.SUCCEEDED, "fake", "Two files.", "s", 0, usage)


@pytest.mark.parametrize(
    "events", [(), (ev.Said(" \n"),), (ev.Said("Let me look."), ev.ToolStarted("shell"))]
)
def test_success_without_an_answer_is_a_failure(events):
    assert outcome(verdict(*events, END)) == ("failed", "empty_answer")


def test_the_answers_own_words_decide_nothing():
    result = verdict(ev.Said("permission denied; rate limit; 401 not logged in"), END)
    assert (result.status, result.error) == ("succeeded", None)


def test_a_denied_tool_blocks_the_run_and_keeps_its_answer():
    denied = ev.ToolDenied("Bash")
    result = verdict(ev.SessionOpened("s"), denied, denied, ev.Said("I could not."), END)
    assert outcome(result) == ("blocked", "permission_denied")
    assert (result.output, result.denied_tools) == ("I could not.", ("Bash",))
    assert "send_agent" in result.error.hint
    assert '"ask"' in result.error.hint


def test_under_read_only_a_denial_is_only_listed_unless_it_cost_the_answer():
    answered = verdict(ev.ToolDenied("Write"), ev.Said("Review."), END, access=Access.READ_ONLY)
    assert (answered.status, answered.denied_tools) == ("succeeded", ("Write",))
    silent = verdict(ev.ToolDenied("Write"), END, access=Access.READ_ONLY)
    assert outcome(silent) == ("blocked", "permission_denied")


@pytest.mark.parametrize("reason", list(Reason))
def test_every_reason_has_a_status_and_a_hint(reason):
    result = verdict(ev.Failed(Failure(reason, "no")), END)
    needs_a_person = reason in ("not_signed_in", "permission_denied", "refused")
    assert outcome(result) == ("blocked" if needs_a_person else "failed", reason)
    assert result.error.hint.endswith(".")


def test_signed_out_names_the_command_that_signs_in():
    result = verdict(ev.Failed(Failure(Reason.NOT_SIGNED_IN, "no")), END)
    assert "`fake login`" in result.error.hint


def test_a_reset_time_becomes_a_delay():
    failure = Failure(Reason.QUOTA_EXHAUSTED, "spent", resets_at=1090.2)
    result = verdict(ev.Failed(failure), END, outcome=RunOutcome(wall_time=1000))
    assert result.error.retry_after_seconds == 91


def test_a_time_out_keeps_the_session_the_text_and_the_reason_for_retrying():
    events = ev.SessionOpened("s"), ev.Said("Half"), ev.Retrying(Reason.RATE_LIMITED, 3)
    result = verdict(*events, ending=Ending.TIMED_OUT)
    assert outcome(result) == ("timed_out", "rate_limited")
    assert (result.session_id, result.output, result.partial) == ("s", "Half", True)


def test_text_after_background_work_follows_the_first_answer():
    result = verdict(ev.AwaitingBackground("First.", "a build"), ev.TurnEnded("It passed."))
    assert result.output == "First.\n\nIt passed."


def test_a_fresh_conversation_in_place_of_the_one_asked_for_is_a_failure():
    result = verdict(ev.SessionOpened("new"), ev.Said("Hi!"), END, session_id="old")
    assert outcome(result) == ("failed", "session_not_found")
    assert (result.output, result.session_id) == ("", "old")


def test_a_figure_with_a_gap_is_left_out():
    spent = ev.Spent(Usage(num_turns=1, input_tokens=70))
    result = verdict(spent, ev.Spent(Usage(num_turns=1), frozenset({"input_tokens"})), END)
    assert result.provider_usage == Usage(num_turns=2)


@pytest.mark.parametrize(
    ("exit", "code", "reason", "words"),
    [
        (Exit(code=0), "provider_error", "empty_answer", "code 0"),
        (Exit(code=3), "provider_error", "crashed", "code 3"),
        (Exit(code=143), "provider_error", "crashed", "SIGTERM"),
        (Exit(signal="SIGKILL"), "provider_error", "crashed", "SIGKILL"),
        (Exit(lost="The keeper got SIGKILL."), "supervision_lost", None, "SIGKILL"),
    ],
)
def test_leaving_in_mid_turn_fails_and_says_how(exit, code, reason, words):
    result = verdict(ending=Ending.EXITED, outcome=RunOutcome(exit=exit))
    assert (result.status, result.error.code, result.error.reason) == ("failed", code, reason)
    assert words in result.error.message


def test_what_a_cli_prints_after_its_turn_changes_nothing():
    late = ev.Said("Bye"), ev.Failed(Failure(Reason.UNKNOWN, "interrupted")), END
    assert verdict(ev.Said("Answer"), END, *late) == verdict(ev.Said("Answer"), END)


def test_an_answer_past_the_limit_is_cut_between_characters_and_says_so():
    result = verdict(ev.TurnEnded("x" + "é" * limits.ANSWER_BYTES))
    assert len(result.output.encode()) == limits.ANSWER_BYTES - 1
    assert result.output_truncated
    assert "8 MiB" in result.warnings[0]


def test_no_secret_reaches_a_result():
    key = "sk-ant-" + "a1" * 20
    result = verdict(
        ev.Said(SECRET[:5]),
        ev.Said(SECRET[5:], continues=True),
        ev.Warned(f"Authorization: Bearer {'b' * 30}"),
        ev.Failed(Failure(Reason.UNKNOWN, f"bad key {key} at https://me:pa55@proxy")),
        END,
    )
    for secret in (SECRET, key, "b" * 30, "pa55"):
        assert secret not in repr(result)
    assert result.output == "[redacted]"
