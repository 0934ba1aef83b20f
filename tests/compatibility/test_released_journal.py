"""A journal that a release wrote opens whole, and its runs can be continued."""

import json

import pytest

import agentnave
import agentnave.testing
from tests.compatibility import journal
from tests.compatibility.comparison import differences
from tests.compatibility.recorded import load
from tests.support.standin import standin_env


@pytest.fixture
def recorded(release, tmp_path):
    journal.lay_out(release, tmp_path)
    return load(release / "journal.json", tmp_path)


@pytest.fixture
def settings(tmp_path):
    return {"state_dir": tmp_path / "state", "keep_days": journal.KEEP_DAYS}


def reply_to(recorded, tool, **arguments):
    calls = recorded["calls"]
    return next(c["reply"] for c in calls if (c["tool"], c["arguments"]) == (tool, arguments))


def test_the_server_answers_as_the_release_did(recorded, tmp_path):
    # The killed run's error is not in the journal. The server that finds the run words it.
    killed = {"invocation_id": recorded["runs"]["killed"]}
    for error in (
        reply_to(recorded, "wait_agent", **killed)["result"]["error"],
        reply_to(recorded, "read_agent", **killed, view="details")["text"]["error"],
    ):
        del error["message"], error["hint"]
    with journal.serve(tmp_path) as server:
        for call in recorded["calls"]:
            reply = journal.ask(server, call["tool"], call["arguments"])
            assert list(differences(call["reply"], reply)) == [], call["arguments"]
        assert server.stderr == ""


@pytest.mark.anyio
async def test_the_python_api_gives_every_event(recorded, settings, tmp_path):
    async with agentnave.open(standin_env(tmp_path), **settings) as nave:
        for run in recorded["runs"].values():
            text = reply_to(recorded, "read_agent", invocation_id=run, view="events")["text"]
            events = [event async for event in nave.events(run)]
            assert events
            assert [event.line for event in events] == text.splitlines()
            assert [f"{e.seconds:.1f}s {e.kind}: {e.text}" for e in events] == text.splitlines()


def test_a_follow_up_keeps_the_session_options_and_schema(recorded, tmp_path):
    old = recorded["runs"]["succeeded"]
    session = reply_to(recorded, "wait_agent", invocation_id=old)["result"]["session_id"]
    with journal.serve(tmp_path) as server:

        def follow_up(value):
            message = f"write('argv', ' '.join(sys.argv)); answer({json.dumps(value)!r}, "
            message += f"structured_output={value!r})"
            sent = server.call("send_agent", invocation_id=old, message=message)
            return server.result(sent["invocation_id"])

        result = follow_up({"word": "again"})
        assert (result["structured_output"], result["session_id"]) == ({"word": "again"}, session)
        words = (server.work / "argv").read_text().replace("=", " ").split()
        for name, value in {"resume": session, **journal.OPTIONS}.items():
            assert words[words.index(f"--{name.replace('_', '-')}") + 1] == str(value)
        assert follow_up({"word": 1})["error"]["reason"] == "schema_mismatch"


@pytest.mark.anyio
async def test_a_follow_up_keeps_the_access_level(recorded, settings):
    def tell_access(agent, text):
        agent.reply(json.dumps({"word": f"{agent.provider} {agent.access} {agent.model}"}))

    async with agentnave.testing.open(tell_access, **settings) as nave:
        sent = await nave.send(recorded["runs"]["succeeded"], "Go on.")
        result = (await nave.wait(sent.invocation_id)).result
    assert json.loads(result.structured_json) == {"word": "claude edit recorded-model"}
