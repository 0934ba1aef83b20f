"""The manager's own check, on the fakes."""

import json

import pytest

import agentnave.testing
from agentnave.adapters.fake.sandbox import FakeSandbox
from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.evidence import Verification
from agentnave.domain.failure import Exit, Failure, Reason
from tests.unit.world import anything_as, world

pytestmark = pytest.mark.anyio


def checked_world(problem=None, **settings):
    return world(adapters={"sandbox_of": anything_as(FakeSandbox(problem))}, **settings)


async def answered(w, **task):
    run = await w.start(**{"verify": "make test", "access": Access.EDIT, **task})
    w.agent.reply("All tests pass.")
    await w.settle()
    return run


async def checked(w, run, code, output=""):
    w.checks[-1].print(output.encode())
    w.checks[-1].end(Exit(code))
    return await w.result(run)


async def test_a_failed_check_fails_the_run_and_keeps_the_answer():
    async with checked_world() as w:
        run = await answered(w)
        assert (await w.snapshot(run)).last_action == "verify: make test" and w.alive == []

        result = await checked(w, run, 2, f"first{'.' * 10**6}last")

    assert (result.status, result.output, result.partial) == ("failed", "All tests pass.", False)
    assert (result.error.code, result.error.reason) == ("provider_error", "verification_failed")
    output = result.verification.output
    assert (output[:5], output[-4:], len(output) <= 4000) == ("first", "last", True)


async def test_one_message_hands_the_failure_back_and_the_check_runs_again():
    async with checked_world() as w:
        run = await answered(w)
        await checked(w, run, 1, 'FAILED a\n"@b"')

        sent = await w.send(run)
        w.agent.reply("Fixed.")
        await w.settle()
        result = await checked(w, sent.invocation_id, 0, "ok")

    told = w.agent.received[0].splitlines()[-1]
    assert json.loads(told) == {"command": "make test", "exit_code": 1, "output": 'FAILED a\n"@b"'}
    assert "@" not in told
    assert (result.status, result.verification) == ("succeeded", Verification("make test", 0, "ok"))


async def test_a_follow_up_can_change_or_drop_the_check_and_the_schema():
    async with checked_world() as w:
        run = await answered(w, output_schema={"type": "object"})
        await checked(w, run, 1)
        changed = (await w.send(run, "again", verify="other", output_schema={})).invocation_id
        with pytest.raises(InvalidRequest, match="verify cannot change while a run lasts"):
            await w.send(changed, "now", verify="")
        w.agent.reply("No JSON.")
        await w.settle()
        result = await checked(w, changed, 0)
        assert (result.status, result.verification.command) == ("succeeded", "other")

        dropped = (await w.send(changed, "again", verify="")).invocation_id
        w.agent.reply("Done.")

        assert ((await w.result(dropped)).verification, len(w.checks)) == (None, 2)


async def test_no_check_runs_without_an_answer():
    async with checked_world() as w:
        run = await w.start(verify="make test")
        w.agent.emit(ev.Failed(Failure(Reason.RATE_LIMITED, "Later.")), ev.TurnEnded())

        assert ((await w.result(run)).error.reason, w.checks) == ("rate_limited", [])


async def test_the_time_out_and_a_cancel_end_the_check():
    async with checked_world() as w:
        late = await answered(w, timeout_seconds=10)
        w.checks[0].print(b"so far")
        await w.advance(10)
        result = await w.result(late)
        cancelled = (await w.services.canceller.cancel(await answered(w))).result

    assert (result.status, result.output) == ("timed_out", "All tests pass.")
    assert "while verify ran" in result.error.message
    assert result.verification == Verification("make test", None, "so far")
    assert (cancelled.status, cancelled.verification.exit_code) == ("cancelled", None)


async def test_a_check_that_was_killed_is_no_success():
    async with checked_world() as w:
        run = await answered(w)
        w.checks[0].end(Exit(signal="SIGKILL"))
        result = await w.result(run)

    assert (result.error.reason, result.verification.exit_code) == ("verification_failed", 137)
    assert "SIGKILL" in result.verification.output


async def test_a_message_sent_during_the_check_is_answered_and_checked_too():
    async with checked_world() as w:
        run = await answered(w)
        assert (await w.send(run, "one more thing")).delivery == "queued"
        w.checks[0].end(Exit(1))
        await w.settle()
        w.agent.reply("That too.")
        await w.settle()

        result = await checked(w, run, 0)

    assert (result.status, result.earlier_outputs) == ("succeeded", ("All tests pass.",))


@pytest.mark.parametrize(
    ("access", "writable"),
    [
        ("read_only", ()),
        ("edit", ("/project",)),
        ("ask", ("/project",)),
        ("inherit", ("/project",)),
    ],
)
async def test_below_full_it_is_sandboxed_even_if_the_operator_has_approved_it(access, writable):
    async with checked_world(allow_commands=("make",)) as w:
        await answered(w, access=Access(access))

        assert w.checks[0].spec.sandbox.writable == writable


async def test_with_no_sandbox_it_needs_full_or_the_operators_prefix():
    async with checked_world("it is off", allow_commands=("make",), max_access=Access.FULL) as w:
        with pytest.raises(InvalidRequest, match=r"it is off.*AGENTNAVE_ALLOW_COMMANDS"):
            await w.start(verify="make; pytest", access=Access.EDIT)
        await answered(w)
        await answered(w, verify="pytest", access=Access.FULL)

        assert [check.spec.sandbox for check in w.checks] == [None, None]


@pytest.mark.parametrize("verify", [" ", "a\0b", "a" * 8001])
async def test_a_check_that_is_no_command_is_refused(verify):
    async with checked_world() as w:
        with pytest.raises(InvalidRequest, match="verify must be"):
            await w.start(verify=verify)


async def test_a_users_own_tests_can_script_the_check():
    async with agentnave.testing.open(check=lambda command: (3, command)) as nave:
        report = await nave.wait(await nave.start("claude", "p", cwd="/a", verify="make"))

    assert report.result.verification == Verification("make", 3, "make")


async def test_an_interrupt_ends_the_check_which_runs_again_after_the_next_answer():
    async with checked_world() as w:
        run = await answered(w)

        assert (await w.send(run, "wrong way", interrupt=True)).delivery == "interrupted"
        await w.settle()
        assert w.agent.received == ["wrong way"]
        w.agent.reply("Turned round.")
        await w.settle()
        result = await checked(w, run, 0)

    assert (result.status, result.output, len(w.checks)) == ("succeeded", "Turned round.", 2)


@pytest.mark.parametrize(("verify", "words"), [(None, "It will be"), ("other", "Another check")])
async def test_the_agent_is_told_which_check_comes_next(verify, words):
    async with checked_world() as w:
        run = await answered(w)
        await checked(w, run, 1)

        await w.send(run, verify=verify)

    assert f"it failed. {words}" in w.agent.received[0]


@pytest.mark.parametrize("wrong", [["pytest"], False, 5])
async def test_the_python_api_refuses_what_is_no_string(wrong):
    async with agentnave.testing.open() as nave:
        await nave.wait(run := await nave.start("claude", "p", cwd="/a"))

        for name in ("verify", "handoff_from"):
            with pytest.raises(InvalidRequest, match=f"{name} must be a string"):
                await nave.start("claude", "p", cwd="/a", **{name: wrong})
        with pytest.raises(InvalidRequest, match="verify must be a string"):
            await nave.send(run, "again", verify=wrong)
