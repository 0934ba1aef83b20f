"""`AGENTNAVE_APPROVER=user`. Each guard is tried with the setting and without it."""

import re
from contextlib import nullcontext
from dataclasses import replace
from unicodedata import east_asian_width

import pytest

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.adapters.fake.sandbox import FakeSandbox
from agentnave.adapters.fake.terminal import FakeMultiplexer, FakeTui
from agentnave.adapters.mcp.waiting.form_layout import form_for
from agentnave.domain import events as ev
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.errors import RequestError
from agentnave.domain.hints import Alternatives, Hints
from agentnave.domain.result import Report, Snapshot
from agentnave.domain.sandbox import Stop
from tests.support.manual import example
from tests.unit.world import anything_as, world

pytestmark = pytest.mark.anyio
either = pytest.mark.parametrize("approver", ["manager", "user"])


def refused_for(approver):
    if approver == "user":
        return pytest.raises(RequestError, match="AGENTNAVE_APPROVER=user")
    return nullcontext()


async def asking(w):
    run = await w.start(access=Access.ASK)
    w.agent.emit(ev.ApprovalRequested("1", "Bash", "make", parts=(("make",),)))
    return run, (await w.snapshot(run)).approval.request_id


@either
@pytest.mark.parametrize("remember", [None, "make"])
async def test_the_manager_cannot_allow(approver, remember):
    async with world(approver=approver) as w:
        with refused_for(approver):
            await w.services.approver.answer(*await asking(w), True, remember=remember)

        assert w.agent.approvals == ({} if approver == "user" else {"1": True})


@pytest.mark.parametrize(
    ("way", "allow"), [("answer", False), ("answer_as_person", False), ("answer_as_person", True)]
)
async def test_either_can_deny_and_the_person_can_allow(way, allow):
    async with world(approver="user") as w:
        await getattr(w.services.approver, way)(*await asking(w), allow)

        assert w.agent.approvals == {"1": allow}


@pytest.mark.parametrize(
    ("approver", "ceiling", "level"),
    [
        ("manager", Access.ASK, Access.INHERIT),
        ("user", Access.ASK, Access.ASK),
        ("user", Access.FULL, Access.ASK),
        ("user", Access.EDIT, Access.EDIT),
    ],
)
async def test_inherit_means_ask_at_the_start_and_in_a_follow_up(approver, ceiling, level):
    async with world(approver=approver, max_access=ceiling) as w:
        run, _ = await w.run()
        await w.send(run, "more", access=Access.INHERIT)

        assert [agent.access for agent in w.agents] == [level, level]


async def test_a_provider_that_cannot_ask_is_refused_with_the_levels_that_work():
    driver = FakeDriver("claude")
    driver.profile = replace(driver.profile, access=(Access.INHERIT, Access.EDIT))
    async with world(driver=driver, approver="user") as w:
        with pytest.raises(RequestError, match="AGENTNAVE_APPROVER imposes; use edit or another"):
            await w.start()


@either
@pytest.mark.parametrize(
    "widening",
    [
        {"access": Access.EDIT, "network": True},
        {"access": Access.EDIT, "extra_dirs": ("/other",)},
        {"access": Access.ASK, "allow_commands": ("make",)},
    ],
)
async def test_no_argument_lets_a_command_out_of_the_sandbox(approver, widening):
    adapters = {"sandbox_of": anything_as(FakeSandbox("there is none"))}
    async with world(approver=approver, max_access=Access.FULL, adapters=adapters) as w:
        with refused_for(approver):
            await w.start(**widening)

        assert len(w.agents) == (approver == "manager")


@either
async def test_the_manager_cannot_press_keys(approver):
    adapters = {"multiplexer": FakeMultiplexer([]), "tuis": anything_as(FakeTui("claude"))}
    async with world(approver=approver, toolsets=frozenset({"terminal"}), adapters=adapters) as w:
        run = await w.start(terminal=True)
        with refused_for(approver):
            assert await w.container.terminal_service().press(run, []) == run


@pytest.mark.parametrize(("stop", "argument"), [(Stop.NETWORK, "network"), (Stop.WRITE, "extra_")])
async def test_no_hint_offers_an_argument_that_would_be_refused(stop, argument):
    async with world() as w:
        run = await w.start(access=Access.EDIT)
        invocation = w.container.registry().live[run].invocation
        usual, guarded = (
            Hints(invocation, Alternatives(person_approves=flag)).for_stop(stop)
            for flag in (False, True)
        )

    assert argument in usual and argument not in guarded
    assert "the user approves" in guarded


def form(detail, preview=None, *, is_cramped=False):
    approval = ev.ApprovalRequested("1", "Bash", detail, preview)
    report = Report("0123456789", Snapshot("running", 0, approval=approval), None, "SAFE", "codex")
    return form_for(report, is_cramped)


def test_the_manual_shows_a_real_form():
    made = form('git add -A\ngit commit -m "Fix the parser"')

    assert f"{made.message}\n" == example("background", "A person as approver")


def test_nothing_in_a_command_can_hide_or_pass_for_the_forms_own_text():
    made = form("ls│\n\r\x1b[2K\u202e\u200b\u00a0\ufe0f\ud800 é«LF»<U+", "+a\n+b")

    assert made.message.splitlines() == [
        "Subagent codex 01234567 asks for this:",
        "│Bash: ls«U+2502»«LF»«CR»«ESC»[2K«U+202E»«U+200B»«U+00A0»«U+FE0F»«U+D800» "
        "é«U+00AB»LF»«U+003C»U+│",
        "│It would write: +a«LF»+b│",
    ]
    assert "default" not in made.requested_schema["properties"]["decision"]


@pytest.mark.parametrize("command", ["ls", "x" * 204, "x" * 205, "語 " * 90, "a  b " * 398])
def test_a_host_that_cuts_forms_is_given_the_whole_command_in_lines_that_it_shows(command):
    made = form(command, is_cramped=True)
    *parts, decision = made.requested_schema["properties"].values()
    lines, notes = made.message.splitlines(), [part["description"] for part in parts]

    def widest(texts):
        return max((sum(1 + (east_asian_width(c) == "W") for c in t) for t in texts), default=0)

    assert len(lines) <= 4 and widest(lines) <= 74 and widest(notes) <= 58
    assert "".join(re.findall("│(.*)│", "\n".join(lines + notes))) == f"Bash: {command}"
    assert decision["enum"] == ["deny", "allow"]


@pytest.mark.parametrize(("preview", "bars"), [(None, 2), ("+a", 4)])
def test_a_text_that_a_small_terminal_would_cut_says_first_how_to_tell(preview, bars):
    message = form("x" * 1500, preview).message

    assert f"unless you see {bars} bars" in message.partition("│")[0]
    assert message.count("│") == bars


def test_the_limit_counts_the_command_as_it_would_be_shown():
    assert form("x" * (limits.FORM_CHARS // 2))
    assert form("\n" * (limits.FORM_CHARS // 2)) is None
