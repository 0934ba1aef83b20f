"""`agentnave.testing`, and through it the rules that the Python API adds to the use cases."""

import json

import pytest

import agentnave
from agentnave import testing

pytestmark = pytest.mark.anyio


def silent(agent, text):
    agent.use_tool("think")


async def test_agents_echo_by_default_and_reports_follow_the_order_of_the_ids():
    async with testing.open() as nave:
        first, second = [await nave.start("codex", text, cwd="/p") for text in "ab"]
        reports = await nave.wait_many([second, first, second])

    assert [report.result.output for report in reports] == ["b", "a", "b"]


async def test_events_arrive_while_the_run_is_live_and_a_message_joins_its_turn():
    agents = []

    def script(agent, text):
        agents.append(agent)
        agent.use_tool("shell", "make")

    async with testing.open(script) as nave:
        run = await nave.start("claude", "go", cwd="/p", provider_options={"model": "m"})
        async for event in nave.events(run):
            if "make" in event.text:
                assert (await nave.send(run, "faster")).delivery == "steered"
                agents[0].reply("made")
        assert (await nave.wait(run, timeout=0)).result.output == "made"

    [agent] = agents
    assert (agent.provider, agent.cwd, agent.model) == ("claude", "/p", "m")
    assert agent.received == ["go", "faster"]


async def test_a_denied_approval_blocks_the_run_and_only_a_boolean_answers_it():
    def script(agent, text):
        agent.ask("shell", "rm x", lambda allowed: agent.reply(str(allowed)))

    async with testing.open(script) as nave:
        run = await nave.start("codex", "go", cwd="/p", access="ask")
        request_id = (await nave.wait(run)).snapshot.approval.request_id
        with pytest.raises(agentnave.RequestError, match="True or False"):
            await nave.answer(run, request_id, allow="no")
        await nave.answer(run, request_id, allow=False)
        result = (await nave.wait(run)).result

    assert (result.status, result.output, result.denied_tools) == ("blocked", "False", ("shell",))


async def test_the_fakes_take_each_providers_real_option_keys_and_check_schemas():
    options = {"skip_git_repo_check": True}
    async with testing.open() as nave:
        with pytest.raises(agentnave.RequestError, match="no option"):
            await nave.start("claude", "go", cwd="/p", provider_options=options)
    async with testing.open(lambda agent, _: agent.reply('{"n": 1}')) as nave:
        run = await nave.start(
            "codex", "go", cwd="/p", provider_options=options, output_schema={"required": ["n"]}
        )
        assert json.loads((await nave.wait(run)).result.structured_json) == {"n": 1}


async def test_what_a_script_raises_fails_its_run_and_then_the_test():
    with pytest.raises(KeyError, match="go"):
        async with testing.open(lambda agent, text: {}[text]) as nave:
            report = await nave.wait(await nave.start("grok", "go", cwd="/p"))

    assert report.result.error.reason == "crashed"


@pytest.mark.parametrize(
    ("ids", "until", "words"), [("an-id", "all", "list of ids"), ([], "first", "until")]
)
async def test_a_misshapen_wait_is_refused(ids, until, words):
    async with testing.open() as nave:
        with pytest.raises(agentnave.RequestError, match=words):
            await nave.wait_many(ids, until=until)


async def test_a_closed_client_keeps_its_results_and_starts_nothing():
    async with testing.open(silent) as nave:
        run = await nave.start("claude", "go", cwd="/p")

    assert (await nave.wait(run)).result.status != "succeeded"
    with pytest.raises(agentnave.RequestError, match="not running"):
        await nave.start("claude", "go", cwd="/p")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"max_acess": "full"}, "max_acess is not a setting"),
        ({"max_concurrent": 0}, "MAX_CONCURRENT"),
        ({"allowed_roots": ["/a"]}, "as in AGENTNAVE_ALLOWED_ROOTS"),
    ],
)
async def test_a_bad_keyword_is_a_settings_error(setting, words):
    with pytest.raises(agentnave.SettingsError, match=words):
        async with testing.open(**setting):
            pass
