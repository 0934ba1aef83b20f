"""The guards, the decisions and the verdicts that concern the sandbox, on the fakes."""

from dataclasses import replace

import pytest

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.adapters.fake.sandbox import FakeSandbox
from agentnave.adapters.providers.common.levels import EVERY_LEVEL
from agentnave.adapters.providers.common.previews import preview_of
from agentnave.adapters.shell_parser import parts_of, with_parts
from agentnave.application.ports.sandbox import PrivatePaths
from agentnave.domain import events as ev
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.permissions import Grant, decide
from agentnave.domain.sandbox import Stop
from agentnave.domain.tool_call import ToolCall, ToolKind, ToolPath
from agentnave.settings import SettingsError, read_settings
from tests.unit.world import anything_as, world

pytestmark = pytest.mark.anyio

BROKEN = "bwrap failed; allow user namespaces"
HOME = PrivatePaths(("/home/.bashrc",), ("/home/.ssh",), ("/home/.ssh",))


def sandboxed_world(problem=None, *, is_ours=True, **settings):
    driver = FakeDriver("claude")
    driver.profile = replace(driver.profile, access=EVERY_LEVEL, uses_our_sandbox=is_ours)
    adapters = {"sandbox_of": anything_as(FakeSandbox(problem, HOME))}
    return world(driver=driver, adapters=adapters, **settings)


async def grant_of(w, **fields):
    invocation_id = await w.start(**fields)
    return Grant.of(w.container.registry().live[invocation_id].invocation.request)


def on_command(grant, text, **fields):
    return decide(with_parts(ToolCall("sh", ToolKind.COMMAND, command=text, **fields)), grant)


def on_edit(grant, path):
    return decide(ToolCall("write", ToolKind.EDIT, paths=(ToolPath(path, path),)), grant)


def asks(w, command):
    w.agent.emit(ev.ApprovalRequested(command, "sh", command, parts=parts_of(command)))


@pytest.mark.parametrize("access", [Access.READ_ONLY, Access.EDIT])
async def test_commands_run_sandboxed_or_not_at_all(access):
    async with sandboxed_world() as w:
        grant = await grant_of(w, access=access)
        assert on_command(grant, "a $(b) > c") == "sandbox"
        assert on_command(grant, "a", cli_objects=True) == "deny"
        assert (await w.run(access=access))[1].warnings == ()
    async with sandboxed_world(BROKEN, allow_commands=("a",)) as w:
        assert on_command(await grant_of(w, access=access), "a") == "deny"
        (warning,) = (await w.run(access=access))[1].warnings
        assert warning.startswith("No command can run") and BROKEN in warning


async def test_a_cli_with_its_own_sandbox_needs_ours_for_nothing():
    async with sandboxed_world(BROKEN, is_ours=False) as w:
        grant = await grant_of(w, access=Access.ASK, allow_commands=("a",))

        assert on_command(grant, "a") == "ask"
        assert (await w.run(access=Access.EDIT))[1].warnings == ()


async def test_only_the_operators_prefixes_leave_the_sandbox():
    async with sandboxed_world(allow_commands=("git push",)) as w:
        grant = await grant_of(w, access=Access.ASK, allow_commands=("pytest",))

    texts = ("pytest -q", "git push", "pytest && git push", "pytest; rm a", "git pull")
    assert " ".join(on_command(grant, text) for text in texts) == "sandbox allow sandbox ask ask"
    assert on_command(grant, "pytest", cli_objects=True) == "ask"


async def test_with_no_sandbox_allow_commands_needs_the_full_ceiling():
    task = {"access": Access.ASK, "allow_commands": ("pytest",)}
    async with sandboxed_world(BROKEN) as w:
        with pytest.raises(InvalidRequest, match=f"MAX_ACCESS=full.*{BROKEN}"):
            await w.start(**task)
    async with sandboxed_world(BROKEN, max_access=Access.FULL) as w:
        assert on_command(await grant_of(w, **task), "pytest") == "allow"
        assert "no sandbox" in (await w.run(**task))[1].warnings[0]


@pytest.mark.parametrize(
    ("ceiling", "task", "words"),
    [
        (Access.EDIT, {"access": Access.EDIT, "network": True}, "MAX_ACCESS=ask"),
        (Access.ASK, {"network": True}, "set access"),
        (Access.ASK, {"extra_dirs": ("/a",)}, "set access"),
        (Access.ASK, {"access": Access.EDIT, "extra_dirs": ("a",)}, "extra_dirs item a must"),
        (Access.ASK, {"access": Access.EDIT, "extra_dirs": ("/a",) * 33}, "at most 32"),
        (Access.ASK, {"access": Access.EDIT, "allow_commands": ("a",)}, 'only with access "ask"'),
        (Access.ASK, {"access": Access.ASK, "allow_commands": ("git *",)}, "no wildcard"),
    ],
)
async def test_a_widening_that_cannot_hold_is_refused(ceiling, task, words):
    async with sandboxed_world(max_access=ceiling) as w:
        with pytest.raises(InvalidRequest, match=words):
            await w.start(**task)
        assert w.agents == []


async def test_hidden_and_protected_paths_outrank_extra_dirs():
    task = {"access": Access.EDIT, "extra_dirs": ("/home", "/home/.ssh", "/other/.git/hooks")}
    async with sandboxed_world() as w:
        grant, (_, result) = await grant_of(w, **task), await w.run(**task)

    paths = ("/home/a", "/home/.bashrc", "/home/.SSH/key", "/home/a/.git/config", "/other/a")
    assert [on_edit(grant, path) for path in paths] == ["allow", *["deny"] * 4]
    assert (grant.writable, len(result.warnings)) == (("/project", "/home"), 2)


async def test_a_follow_up_keeps_what_its_level_can_use():
    async with sandboxed_world() as w:
        first = await w.start(access=Access.ASK, network=True, allow_commands=("a",))
        w.agent.reply("done")
        await w.result(first)

        sent = await w.send(first, "more", access=Access.EDIT)

        options = w.container.registry().live[sent.invocation_id].invocation.request.options
        assert (options.network, options.allow_commands) == (True, ())


async def stopped(w, stop, access, *then):
    invocation_id = await w.start(access=access)
    w.agent.emit(ev.CommandStopped(stop, "make", "make: it failed"), *then)
    w.agent.reply("the answer")
    return await w.result(invocation_id)


@pytest.mark.parametrize(
    ("stop", "access", "ceiling", "words"),
    [
        (Stop.WRITE, Access.EDIT, Access.ASK, "extra_dirs"),
        (Stop.NETWORK, Access.EDIT, Access.ASK, "session_id and network true"),
        (Stop.NETWORK, Access.EDIT, Access.EDIT, "raise AGENTNAVE_MAX_ACCESS"),
        (Stop.PROTECTED, Access.EDIT, Access.ASK, 'access "ask"'),
        (Stop.HIDDEN, Access.EDIT, Access.EDIT, "raise AGENTNAVE_MAX_ACCESS"),
        (Stop.SOCKET, Access.ASK, Access.ASK, "have it ask"),
    ],
)
async def test_a_stop_blocks_the_run_and_the_hint_names_the_argument(stop, access, ceiling, words):
    async with sandboxed_world(max_access=ceiling) as w:
        result = await stopped(w, stop, access)

    assert (result.status, result.output) == ("blocked", "the answer")
    assert "(make)" in result.error.message and "make: it failed" in result.error.message
    assert words in result.error.hint


async def test_a_review_that_was_stopped_succeeds_with_a_warning():
    async with sandboxed_world() as w:
        result = await stopped(w, Stop.WRITE, Access.READ_ONLY)

    assert (result.status, result.denied_tools) == ("succeeded", ("execute",))
    assert "make: it failed" in result.warnings[0] and 'access "edit"' in result.warnings[0]


async def test_a_stop_is_no_denial_once_the_model_has_asked():
    async with sandboxed_world() as w:
        result = await stopped(w, Stop.WRITE, Access.ASK, ev.ApprovalRequested("1", "sh", "make"))

    assert (result.status, result.denied_tools) == ("succeeded", ())


async def answer(w, invocation_id, allow=True, remember=None):
    approval = (await w.snapshot(invocation_id)).approval
    await w.services.approver.answer(invocation_id, approval.request_id, allow, None, remember)
    await w.settle()


async def test_a_remembered_prefix_is_approved_for_the_rest_of_the_run():
    async with sandboxed_world(keep_warm_seconds=60) as w:
        run = await w.start(access=Access.ASK)
        asks(w, "cd sub && make test")
        asks(w, "make all")
        await answer(w, run, remember="make")
        asks(w, "make clean")
        assert (await w.snapshot(run)).approval is None
        assert list(w.agent.approvals.values()) == [True] * 3

        asks(w, "make > log")
        await answer(w, run)
        w.agent.reply("done")
        await w.result(run)
        sent = await w.send(run, "more")
        asks(w, "make")
        assert (await w.snapshot(sent.invocation_id)).approval.detail == "make"


@pytest.mark.parametrize(
    ("command", "allow", "remember", "words"),
    [
        ("make test", True, "rm", "first words of the command"),
        ("make test", True, "mak", "first words of the command"),
        ("make test", False, "make", "allow true"),
        ("make $A", True, "make", "plain command"),
        ("make test", True, " ", "blank"),
    ],
)
async def test_a_wrong_remember_answers_nothing(command, allow, remember, words):
    async with sandboxed_world() as w:
        run = await w.start(access=Access.ASK)
        asks(w, command)

        with pytest.raises(InvalidRequest, match=words):
            await answer(w, run, allow, remember)

        assert (await w.snapshot(run)).approval and w.agent.approvals == {}


async def test_a_preview_is_masked_and_then_shortened():
    key = "k3y-" * 10
    async with world(environ={"A_TOKEN": key}) as w:
        run = await w.start(access=Access.ASK)
        w.agent.emit(ev.ApprovalRequested("1", "write", "/a", "x" * 995 + key + "y" * 500))

        preview = (await w.snapshot(run)).approval.preview

    assert (len(preview), "k3y" in preview, preview[-1]) == (1001, False, "…")


def test_a_preview_has_only_the_lines_that_change():
    assert preview_of([("a\nb\nc\n", "a\nx\ny\nc\n"), ("", "new\n")]) == "-b\n+x\n+y\n+new"


@pytest.mark.parametrize(
    "text",
    [
        "pytest,git diff",
        " pytest ,\n git diff, ",
        '["pytest", "git diff"]',
        '"pytest", "git diff"',
        "'pytest, git diff'",
    ],
)
def test_the_operators_prefixes_as_people_type_them(text):
    settings = read_settings({"AGENTNAVE_ALLOW_COMMANDS": text})

    assert settings.allow_commands == ("pytest", "git diff")


@pytest.mark.parametrize("text", ["pytest; git diff", "git *", 'pytest "git diff"', "[pytest]"])
def test_prefixes_that_would_never_match_stop_start_up(text):
    with pytest.raises(SettingsError, match="AGENTNAVE_ALLOW_COMMANDS"):
        read_settings({"AGENTNAVE_ALLOW_COMMANDS": text})
