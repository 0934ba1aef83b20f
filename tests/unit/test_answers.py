"""No finished answer is lost, and a run's state stays within its limits."""

import pytest

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.application.ports.schemas import SchemaCheckFailed
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.json_answer import json_in
from agentnave.domain.provider import Abilities, Interrupt
from tests.unit.test_verdict import END, outcome, verdict
from tests.unit.world import world

REVIEW = "The token check is wrong. " * 10 + "Fix it."
TOOL = ev.ToolStarted("Write", "notes")


def test_what_a_cli_draws_out_after_an_answer_follows_it():
    result = verdict(ev.Said("Review."), ev.AnswerHeld(), TOOL, ev.Said("Nothing to save"), END)
    assert (result.status, result.output) == ("succeeded", "Review.\n\nNothing to save")


@pytest.mark.parametrize("reported", [None, "", "Review."])
def test_a_held_answer_stands_once_if_nothing_follows(reported):
    assert verdict(ev.AnswerHeld("Review."), ev.TurnEnded(reported)).output == "Review."


def test_a_held_answer_outlasts_a_later_failure():
    result = verdict(ev.AnswerHeld("Review."), ev.Failed(Failure(Reason.RATE_LIMITED, "429")), END)
    assert (result.status, result.output, result.partial) == ("failed", "Review.", True)


@pytest.mark.parametrize("between", [(TOOL,), ()])
def test_a_long_message_before_a_short_last_one_is_kept_and_narration_is_not(between):
    result = verdict(ev.Said("Let me look."), TOOL, ev.Said(REVIEW), *between, ev.Said("Done"), END)
    assert (result.output, result.earlier_outputs) == ("Done", (REVIEW,))
    assert verdict(ev.Said("Let me look."), *between, ev.Said("Done"), END).earlier_outputs == ()
    assert verdict(ev.Said(f"{REVIEW}\n"), ev.TurnEnded(REVIEW)).earlier_outputs == ()


@pytest.mark.parametrize("nothing", [(), (ev.AnswerHeld(""),), (ev.AnswerHeld(),)])
def test_text_before_a_last_tool_call_is_the_partial_output_of_an_empty_answer(nothing):
    result = verdict(ev.Said("Review."), TOOL, *nothing, END)
    assert outcome(result) == ("failed", "empty_answer")
    assert (result.output, result.partial) == ("Review.", True)


def test_a_fragment_is_not_joined_to_the_answer_of_a_repeated_request():
    retry = ev.Retrying(Reason.PROVIDER_UNAVAILABLE, 1)
    words = (ev.Said(word, continues=True) for word in ("The whole", " answer"))
    assert verdict(ev.Said("The wh"), retry, *words, END).output == "The whole answer"
    assert verdict(ev.Said("Answer"), retry, END).output == "Answer"


@pytest.mark.parametrize(
    ("answer", "root_type", "found"),
    [
        ('Here you go: {"findings":[]}', None, '{"findings":[]}'),
        ('{"a": 1}\n\nAnything else?', None, '{"a":1}'),
        ('It is `{"a": "}"}`, I repeat, {"a":"}"}.', None, '{"a":"}"}'),
        ('See [1] and [2-3], {name} too: {"a": [1]}', "object", '{"a":[1]}'),
        ("The primes are [2, 3].", "array", "[2,3]"),
        ('See [1]: {"a": 1}', None, '{"a":1}'),
        ('Of [1, 2]: {"a": 1}', None, None),
        ('Either {"a": 1} or {"a": 2}.', "object", None),
        ('Cut off: {"all": [{"a": 1}, {"a', "object", None),
        ('Broken: {"x": oops, "y": {"a": 1}}', "object", None),
        ('Not JSON: {x: {"a": 1}}', "object", None),
        ("Nothing found: []", "array", "[]"),
        ("I could not finish.\n- [ ] review auth", "array", None),
        ("I could not do this; see argv[0], m[1, 2] and the []string parser", "array", None),
        ("Findings:\n[\n1,\n[2,3],\n[4", "array", None),
        ('Such as\n```\n{"a": 0}\n```\nMine:\n```json\n{"a": 1, "b', "object", None),
        ('Not finite: {"a": NaN}', "object", None),
        ("[1- " * 100_000 + "{}", "object", None),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_one_unambiguous_value_in_prose_is_taken(answer, root_type, found):
    assert getattr(json_in(answer, root_type), "text", None) == found


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("answer", "warns"),
    [
        ('Here you go: {"a": 1}', False),
        ('Found:\n```json\n{"a": 1}\n```\nRun it:\n```sh\nmake\n```', False),
        ('I did no review, and will not return {"a": 1}', True),
        ('Such as\n```\n{"a": 0}\n```\nbut really\n```\n{"a": 1}\n```', True),
    ],
)
async def test_a_value_that_may_not_be_meant_as_the_answer_has_a_warning(answer, warns):
    async with world() as w:
        _, result = await w.run(answer, output_schema={"type": "object"})
    assert (result.structured_json, bool(result.warnings)) == ('{"a":1}', warns)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("first", "later", "found", "warns"),
    [
        (ev.AnswerHeld('{"n": 1}'), "Saved.", 1, False),
        (ev.AnswerHeld('{"n": 1}'), '{"n": 2}', 1, True),
        (ev.AnswerHeld('{"n": 1}'), 'Saved: {"ok": true}', 1, True),
        (ev.AnswerHeld("Nearly done."), '{"n": 2}', 2, False),
        (ev.AnswerHeld("{}"), '{"n": 2}', 2, True),
        (ev.AwaitingBackground('{"n": 1}', "tests"), '{"n": 2}', 2, True),
    ],
)
async def test_what_a_hook_draws_out_never_replaces_a_fitting_answer(first, later, found, warns):
    async with world() as w:
        run = await w.start(output_schema={"type": "object", "required": ["n"]})
        w.agent.emit(first, ev.TurnEnded(later))
        (report,) = await w.services.waiter.wait([run], 60)
    result = report.result
    assert (result.structured_json, bool(result.warnings)) == (f'{{"n":{found}}}', warns)


def test_a_sentence_before_a_tool_call_is_kept_if_only_a_remark_follows():
    ruling, other = "Verdict: REJECT. auth.py:12 has a SQL injection.", "x" * 300

    def earlier(last):
        return verdict(
            ev.Said(ruling), TOOL, ev.Said(other), TOOL, ev.Said(last), END
        ).earlier_outputs

    assert earlier("Done.") == (ruling, other)
    assert earlier("I fixed the injection in auth.py.") == (other,)


@pytest.mark.anyio
async def test_an_answer_that_could_not_be_checked_is_no_mismatch_and_no_success():
    class Crashing:
        async def check_schema(self, schema):
            pass

        async def mismatch(self, schema, text):
            raise SchemaCheckFailed("the check crashed.", "Restart.")

    async with world(adapters={"schemas": Crashing()}) as w:
        _, result = await w.run("{}", output_schema={})
    assert (outcome(result), result.output) == (("failed", "unknown"), "{}")
    assert result.error.message.endswith("checked against output_schema: the check crashed.")
    assert result.error.hint == "Check output yourself. Restart."


@pytest.mark.anyio
async def test_an_interrupt_does_not_lose_an_answer_that_was_held():
    async with world() as w:
        run = await w.start()
        w.agent.emit(ev.AwaitingBackground("Review.", "a build"))
        await w.settle()
        await w.send(run, "go on", interrupt=True)
        w.agent.reply("next")
        assert (await w.result(run)).earlier_outputs == ("Review.",)


def test_thousands_of_answers_stay_within_the_limits_and_the_result_says_so():
    result = verdict(*(ev.Answered(str(number)) for number in range(5000)), ev.TurnEnded("last"))
    assert result.earlier_outputs == tuple(map(str, range(5000 - limits.EARLIER_OUTPUTS, 5000)))
    assert result.warnings == ("The first 4900 answers were past the limit of earlier_outputs.",)
    large = verdict(*(ev.Answered(letter * limits.ANSWER_BYTES) for letter in "abcdef"), END)
    assert [text[0] for text in large.earlier_outputs] == ["c", "d", "e", "f"]


@pytest.mark.anyio
async def test_approvals_past_the_limit_are_denied_and_lost_messages_are_summed_up():
    async with world(driver=FakeDriver("claude", Abilities(interrupt=Interrupt.COMPLETE))) as w:
        run = await w.start(access=Access.ASK)
        count = limits.PENDING_APPROVALS
        w.agent.emit(*(ev.ApprovalRequested(str(n), "Bash", "ls") for n in range(count + 2)))
        await w.settle()
        assert w.agent.approvals == {str(count): False, str(count + 1): False}
        for _ in range(limits.WARNINGS + 20):
            await w.send(run, "next", interrupt=True)
        w.agent.reply("done")
        warnings = (await w.result(run)).warnings
    assert len(warnings) == limits.WARNINGS + 1
    assert warnings[-1].startswith("More messages")
