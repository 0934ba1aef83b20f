"""The team toolset, through the real server."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from tests.support.journal import SharedJournal, all_messages
from tests.support.server import PATIENCE

ROOM = 2000
TEAM_TOOLS = {"list_sessions", "start_agents", "post_message", "read_messages", "replace_in_file"}


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    with SharedJournal(tmp_path_factory.mktemp("team")) as journal:
        yield journal


@pytest.fixture(scope="module")
def server(journal):
    return journal.serve()


@pytest.fixture(scope="module")
def strict(journal):
    """A second server on the same journal, with every limit at its tightest."""
    return journal.serve(MAX_OUTPUT_CHARS=ROOM, MAX_WAIT_SECONDS=0.1, MAX_ACCESS="read_only")


def tools_of(server):
    return {tool["name"]: tool for tool in server.request("tools/list")["tools"]}


def fitting(server, tool, **arguments):
    reply = server.call_raw(tool, arguments)
    assert len(reply["content"][0]["text"]) <= ROOM
    jsonschema.validate(reply["structuredContent"], tools_of(server)[tool]["outputSchema"])
    return reply["structuredContent"]


def texts(reply):
    return [message["text"] for message in reply["messages"]]


def test_the_tools_and_team_memory_come_only_with_their_settings(journal, server):
    plain = journal.serve(TOOLSETS="", STATE_DIR="")
    assert tools_of(server).keys() - tools_of(plain).keys() == TEAM_TOOLS | {"prune_agents"}
    assert "team_memory" not in json.dumps(tools_of(plain))
    assert "team_memory" in tools_of(server)["start_agent"]["inputSchema"]["properties"]
    assert "$ref" not in json.dumps(tools_of(server))
    assert "no argument" in plain.error("start_agent", **journal.task(team_memory=True))


def test_nothing_of_the_journal_or_the_team_is_imported_by_default():
    code = "import sys, agentnave.commands.serve; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "agentnave.container" in modules
    assert [name for name in modules if "sqlite" in name or "application.team" in name] == []


def test_without_the_journal_mailboxes_say_what_they_need(journal):
    server = journal.serve(STATE_DIR="")
    assert "AGENTNAVE_STATE_DIR" in server.error("post_message", mailbox="a", message="b")


def test_a_batch_can_wait_for_its_results_which_then_count_as_sent(journal, server):
    tasks = [{"prompt": f"answer('{word}')"} for word in ("one", "two")]

    reply = server.call(
        "start_agents", defaults=journal.task(), tasks=tasks, wait_timeout_seconds=50
    )

    outputs = {run["invocation_id"]: run["result"]["output"] for run in reply["finished"]}
    assert [outputs[agent["invocation_id"]] for agent in reply["agents"]] == ["one", "two"]
    assert not outputs.keys() & {r["invocation_id"] for r in server.call("wait_agents")["finished"]}


@pytest.mark.parametrize(("other", "seconds"), [({}, 0.1), ({"cwd": "relative"}, 3600)])
def test_a_batch_goes_on_when_its_wait_expires_or_a_refusal_ends_it(
    journal, server, other, seconds
):
    defaults = journal.task() | {"prompt": "hang()"}

    reply = server.call(
        "start_agents", defaults=defaults, tasks=[{}, other], wait_timeout_seconds=seconds
    )

    assert len(reply.get("running", ())) == (0 if other else 2)
    for agent in reply["agents"][: reply["started"]]:
        assert server.call("cancel_agent", **agent)["result"]["status"] == "cancelled"


def test_one_bad_task_does_not_stop_the_others(journal, server):
    tasks = [
        {},
        {"cwd": "relative"},
        "not an object",
        {"colour": "red"},
        {"access": "full"},
        {"prompt": "answer('own')", "label": None},
    ]
    defaults = journal.task("answer('shared')", label="batch")
    reply = server.call("start_agents", tasks=tasks, defaults=defaults)
    first, *failed, last = reply["agents"]
    assert reply["started"] == 2
    for entry, words in zip(failed, ("absolute", "object", "colour", "MAX_ACCESS"), strict=True):
        assert words in entry["error"]
    finished = server.call("wait_agents")["finished"]
    assert {
        run["invocation_id"]: (run.get("label"), run["result"]["output"]) for run in finished
    } == {first["invocation_id"]: ("batch", "shared"), last["invocation_id"]: (None, "own")}


def test_a_batch_always_fits_its_reply(journal, strict):
    tasks = [{'"\n' * 50: 1}] * 10
    reply = fitting(strict, "start_agents", tasks=tasks, defaults=journal.task())
    assert [list(entry) for entry in reply["agents"]] == [["error"]] * 10
    assert "at most 10" in strict.error("start_agents", tasks=[journal.task()] * 11)


def test_team_memory_adds_its_direction_only_when_asked(journal, server):
    def heard(**arguments):
        task = journal.task("answer(turn['prompt'])", **arguments)
        return server.run(**task)["output"].removeprefix(task["prompt"])

    server.call("post_message", mailbox="unasked", message="never in a prompt")
    assert heard() == ""
    assert "read TEAM_MEMORY.md" in (direction := heard(team_memory=True))
    assert "add to it" in direction
    assert "add to it" not in heard(team_memory=True, access="read_only")
    assert "blank" in server.error("start_agent", **journal.task(" ", team_memory=True))


def test_messages_are_read_once_by_default_and_again_by_cursor(server, strict):
    sent = ["one", "two\0'; DROP TABLE messages; --", "日本"]
    for count, text in enumerate(sent, 1):
        posted = server.call("post_message", mailbox=" Plan", message=text, sender="lead")
        assert posted["unread"] == count
    assert {"name": "plan", "unread": 3, "total": 3} in strict.call("read_messages")["mailboxes"]

    first = strict.call("read_messages", mailbox="plan", limit=2)
    assert (texts(first), first["unread"], first["messages"][0]["sender"]) == (sent[:2], 1, "lead")
    assert texts(server.call("read_messages", mailbox="plan")) == sent[2:]
    assert texts(server.call("read_messages", mailbox="plan")) == []
    assert texts(server.call("read_messages", mailbox="plan", cursor="0")) == sent
    later = server.call("read_messages", mailbox="plan", cursor=first["next_cursor"])
    assert texts(later) == sent[2:]


def test_a_wait_ends_with_a_message_from_another_server_or_at_the_limit(server, strict):
    arguments = {"mailbox": "awaited", "wait_timeout_seconds": 3600}
    assert strict.call("read_messages", **arguments)["messages"] == []
    waiting = server.submit("tools/call", {"name": "read_messages", "arguments": arguments})
    server.call("read_messages", mailbox="another")
    assert not waiting.done()
    strict.call("post_message", mailbox="awaited", message="here")
    assert texts(waiting.result(PATIENCE)["result"]["structuredContent"]) == ["here"]


def test_competing_readers_never_get_the_same_message(server, strict):
    def drain(reader):
        taken = []
        while new := texts(reader.call("read_messages", mailbox="jobs", limit=1)):
            taken += new
        return taken

    for number in range(40):
        server.call("post_message", mailbox="jobs", message=f"{number:02}")
    with ThreadPoolExecutor(4) as pool:
        taken = [text for part in pool.map(drain, [server, strict] * 2) for text in part]
    assert sorted(taken) == [f"{number:02}" for number in range(40)]


def test_a_long_message_comes_in_parts_that_join_up(server, strict):
    whole = 'say "é"\n\x01' * 700
    server.call("post_message", mailbox="long", message=whole)
    parts = []
    while (page := fitting(strict, "read_messages", mailbox="long"))["messages"]:
        parts += page["messages"]
        assert page["unread"] == int(parts[-1].get("continues", False))
    assert "".join(part["text"] for part in parts) == whole
    assert all_messages(strict, "long") == parts


def test_a_long_list_of_mailboxes_says_how_many_are_left_out(strict):
    for number in range(20):
        strict.call("post_message", mailbox=f"{number:080}", message="x")
    assert fitting(strict, "read_messages")["remaining"] > 0


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("post_message", {"mailbox": "a\nb", "message": "x"}, "one line"),
        ("post_message", {"mailbox": "a", "message": " "}, "blank"),
        ("post_message", {"mailbox": "a", "message": "x" * 100_001}, "100000"),
        ("read_messages", {"mailbox": "a", "cursor": "last"}, "Unknown cursor"),
        ("read_messages", {"cursor": "0"}, "needs its mailbox"),
    ],
)
def test_bad_mail_is_refused(server, tool, arguments, words):
    assert words in server.error(tool, **arguments)


def test_a_replacement_needs_a_known_run_and_the_right_to_edit(journal, server, strict, tmp_path):
    run = server.start(**journal.task())
    server.result(run)
    file = journal.work / "code.py"
    file.write_text("a = 1\nb = 2\n")
    edit = {"invocation_id": run, "path": "code.py", "old_text": "2", "new_text": "3"}
    assert "MAX_ACCESS=read_only" in strict.error("replace_in_file", **edit)
    assert "Unknown" in server.error("replace_in_file", **edit | {"invocation_id": "other"})
    assert "ALLOWED_ROOTS" in journal.serve(ALLOWED_ROOTS=tmp_path).error("replace_in_file", **edit)
    assert server.call("replace_in_file", **edit) == {"path": "code.py", "line": 2}
    assert file.read_text() == "a = 1\nb = 3\n"
