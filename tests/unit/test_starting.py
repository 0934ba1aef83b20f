"""The guards, the queue and the rules on sessions."""

from dataclasses import replace

import pytest

from agentnave.adapters.fake.driver import FakeDriver
from agentnave.adapters.fake.launcher import FakeLauncher
from agentnave.domain import limits
from agentnave.domain.access import Access
from agentnave.domain.errors import RequestError, SessionBusy
from agentnave.domain.failure import LaunchError
from agentnave.domain.request import Task
from tests.unit.world import anything_as, world

pytestmark = pytest.mark.anyio


class OptionsMeanAccess(FakeDriver):
    def access_needed(self, options):
        return options.get("effort") and Access(options["effort"])


@pytest.mark.parametrize(
    ("settings", "task", "words"),
    [
        ({}, {"prompt": " \n"}, "prompt must not be blank"),
        ({}, {"prompt": "é" * (limits.PROMPT_BYTES // 2 + 1)}, "limit of 8388608 bytes"),
        ({}, {"prompt": "\ud800"}, "not valid Unicode"),
        ({}, {"cwd": "relative"}, "absolute"),
        ({}, {"provider": "other"}, "antigravity, claude"),
        ({}, {"session_id": "--help"}, 'must not start with "-"'),
        ({}, {"session_id": "a\nb"}, "one line"),
        ({}, {"session_id": "latest"}, "found no session"),
        ({}, {"timeout_seconds": float("nan")}, "timeout_seconds"),
        ({}, {"provider_options": {"colour": "red"}}, "it takes model, effort"),
        ({}, {"provider_options": {"model": "--yolo"}}, 'must not start with "-"'),
        ({}, {"provider_options": {"model": True}}, "must be a string"),
        ({}, {"output_schema": {"type": "thing"}}, "output_schema"),
        ({}, {"remote": "far"}, "AGENTNAVE_REMOTE_"),
        ({}, {"terminal": True}, "AGENTNAVE_TOOLSETS"),
        ({}, {"access": Access.FULL}, "AGENTNAVE_MAX_ACCESS=ask"),
        ({}, {"provider_options": {"effort": "full"}}, "AGENTNAVE_MAX_ACCESS=ask"),
        ({}, {"access": Access.READ_ONLY, "provider_options": {"effort": "edit"}}, "conflicts"),
        ({"max_access": Access.EDIT}, {"access": Access.ASK}, "AGENTNAVE_MAX_ACCESS=edit"),
        ({"excluded_providers": {"claude"}}, {"cwd": "relative"}, "excluded by this host"),
        ({"adapters": {"depth": anything_as(1)}}, {}, "AGENTNAVE_MAX_DEPTH=1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_refusal_says_why_and_starts_nothing(settings, task, words):
    async with world(driver=OptionsMeanAccess("claude"), **settings) as w:
        with pytest.raises(RequestError) as raised:
            await w.start(**task)
        assert words in str(raised.value)
        listing = await w.services.lister.list(finished=None, limit=9, cursor=None)
        assert (w.agents, listing.rows) == ([], [])


@pytest.mark.parametrize(
    ("ceiling", "granted"),
    [("read_only", "read_only"), ("edit", "edit"), ("ask", "inherit"), ("full", "inherit")],
)
async def test_a_low_ceiling_replaces_inherit(ceiling, granted):
    async with world(max_access=Access(ceiling)) as w:
        await w.start()
        assert w.agent.access == granted


async def test_a_level_that_the_provider_cannot_honour_is_refused():
    driver = FakeDriver("claude")
    driver.profile = replace(driver.profile, access={Access.INHERIT: "", Access.FULL: ""})
    async with world(driver=driver, max_access=Access.READ_ONLY) as w:
        with pytest.raises(RequestError, match=r"cannot honour .* AGENTNAVE_MAX_ACCESS"):
            await w.start()


async def test_a_prompt_file_follows_the_prompt():
    async with world() as w:
        w.launcher.files["/notes"] = "b\r\nc".encode("utf-16")
        await w.start("a", prompt_file="/notes")
        assert w.agent.received == ["a\n\nb\nc"]


async def test_a_missing_cli_is_a_result():
    async with world() as w:
        w.launcher.missing.add("claude")
        error = (await w.result(await w.start())).error
        assert (error.code, error.reason) == ("launch_error", "not_installed")


async def test_the_queue_is_first_in_first_out_and_its_time_does_not_count():
    async with world(max_concurrent=1) as w:
        first, second, third = [await w.start(name, timeout_seconds=10) for name in "abc"]
        waiting = await w.snapshot(third)
        assert (waiting.phase, waiting.queue_position) == ("preparing", 2)
        await w.advance(10)
        assert (await w.result(first)).status == "timed_out"
        await w.advance(9)
        assert (await w.snapshot(second)).phase == "running"
        assert (await w.snapshot(third)).queue_position == 1
        assert [agent.received for agent in w.agents] == [["a"], ["b"]]


async def test_a_queued_run_can_be_cancelled_without_ever_starting():
    async with world(max_concurrent=1) as w:
        _, second, third = [await w.start(name) for name in "abc"]
        assert (await w.services.canceller.cancel(second)).result.status == "cancelled"
        assert (await w.snapshot(third)).queue_position == 1
        assert len(w.agents) == 1


async def test_the_queue_has_a_limit():
    async with world(max_concurrent=1) as w:
        for _ in range(1 + limits.QUEUED_RUNS):
            await w.services.starter.start(Task("claude", "task", "/project"))
        with pytest.raises(RequestError, match="AGENTNAVE_MAX_CONCURRENT"):
            await w.start()


async def test_a_second_run_on_a_session_is_refused_naming_the_first():
    async with world(max_concurrent=2) as w:
        first = await w.start()
        with pytest.raises(SessionBusy, match=first):
            await w.start(session_id=w.agent.session_id)
        assert (await w.snapshot(await w.start())).phase == "running"


async def test_a_resume_keeps_its_level_until_another_is_asked_for():
    async with world() as w:
        _, result = await w.run(access=Access.EDIT)
        for access in (None, Access.READ_ONLY, None):
            await w.run(session_id=result.session_id, access=access)
        await w.run(session_id="never-seen")
        levels = [agent.access for agent in w.agents]
        assert levels == ["edit", "edit", "read_only", "read_only", "inherit"]


async def test_a_resume_elsewhere_is_refused_where_the_cli_would_work_in_the_old_place():
    async with world() as w:
        _, result = await w.run()
        with pytest.raises(RequestError, match="only in /project"):
            await w.start(session_id=result.session_id, cwd="/other")


async def test_latest_is_the_last_session_of_this_directory():
    async with world() as w:
        await w.run()
        await w.advance(1)
        _, last = await w.run()
        await w.run(cwd="/other")
        assert (await w.run(session_id="latest"))[1].session_id == last.session_id


async def test_latest_never_guesses_between_runs_that_overlapped():
    async with world() as w:
        await w.start(label="one")
        await w.start(label="two")
        await w.advance(1)
        for agent in w.agents:
            agent.reply("done")
        await w.settle()
        with pytest.raises(RequestError) as raised:
            await w.start(session_id="latest")
        assert f"{w.agents[0].session_id} (one)" in str(raised.value)
        assert f"{w.agents[1].session_id} (two)" in str(raised.value)


async def test_a_session_remembers_its_remote_and_each_remote_has_its_own_cap():
    far = FakeLauncher()
    async with world(max_concurrent=1, adapters={"remotes": {"far": far}}) as w:
        far.on_launch = w.launcher.on_launch
        await w.start()
        _, result = await w.run(remote="far")
        await w.run(session_id=result.session_id)
        assert (len(w.launcher.processes), len(far.processes)) == (1, 2)


async def test_an_unreachable_remote_is_a_launch_error():
    class Unreachable(FakeLauncher):
        async def resolve_directory(self, cwd):
            raise LaunchError("ssh: no route to host")

    async with world(adapters={"remotes": {"far": Unreachable()}}) as w:
        error = (await w.result(await w.start(remote="far"))).error
        assert (error.code, error.message) == ("launch_error", "ssh: no route to host")
