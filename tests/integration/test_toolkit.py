"""Fanning out and reading back, as a manager does it."""

import json
import os
import subprocess

import pytest

from tests.support.server import HANDSHAKE, STATELESS
from tests.support.waiting import eventually


def read_whole(server, run, view, room):
    text, cursor = "", None
    while True:
        reply = server.call_raw(
            "read_agent", {"invocation_id": run, "view": view, "cursor": cursor}
        )
        assert len(reply["content"][0]["text"]) <= room
        text += reply["structuredContent"]["text"]
        if (cursor := reply["structuredContent"]["next_cursor"]) is None:
            return text


def test_ten_tasks_cost_ten_starts_and_one_wait(serve):
    server = serve()
    for number in range(10):
        server.begin(f"answer('{number}')", label=f"task {number}")
    reply = server.call("wait_agents")
    answers = [(entry["label"], entry["result"]["output"]) for entry in reply["finished"]]
    assert (answers, reply["running"]) == ([(f"task {n}", str(n)) for n in range(10)], [])
    assert server.call("wait_agents") == {"finished": [], "running": []}

    listing = server.call("list_agents", limit=6)
    rest = server.call("list_agents", cursor=listing["next_cursor"])
    labels = [row["label"] for row in listing["agents"] + rest["agents"]]
    assert labels == [f"task {n}" for n in reversed(range(10))]
    assert (listing["usage"]["input_tokens"], listing["usage"]["incomplete"]) == (
        700,
        ["total_cost_usd"],
    )
    assert server.call("list_agents", state="running")["agents"] == []


def test_fifty_long_results_all_arrive_and_every_reply_fits(serve):
    server = serve(MAX_OUTPUT_CHARS=5000)
    runs = [server.begin(f"answer('{n}' + 'é\\\"\\n' * 5000)") for n in range(50)]
    arrived = []
    while len(arrived) < len(runs):
        raw = server.call_raw("wait_agents", {})
        reply = raw["structuredContent"]
        assert len(raw["content"][0]["text"]) <= 5000
        arrived += [entry["invocation_id"] for entry in reply["finished"]]
        assert reply.get("remaining", 0) + len(reply["running"]) == len(runs) - len(arrived)
        assert all(entry["result"]["output_truncated"] for entry in reply["finished"])
    assert sorted(arrived) == sorted(runs)
    assert read_whole(server, runs[7], "output", 5000) == "7" + 'é"\n' * 5000
    assert len(server.call_raw("list_agents", {"limit": 50})["content"][0]["text"]) <= 5000


def test_a_wait_for_any_and_an_unknown_id(server):
    slow, quick = server.begin("hang()"), server.begin()
    reply = server.call("wait_agents", invocation_ids=[slow, quick], until="any")
    ids = [[entry["invocation_id"] for entry in reply[key]] for key in ("finished", "running")]
    assert ids == [[quick], [slow]]
    assert "Unknown invocation_id" in server.error("wait_agents", invocation_ids=[slow, "nope"])
    server.call("cancel_agent", invocation_id=slow)


def test_a_wait_longer_than_the_host_allows_is_shortened(serve):
    server = serve("--max-wait-seconds", "0.2")
    reply = server.call("start_agent", **server.task("hang()"), wait_timeout_seconds=3600)
    assert (reply["state"], "snapshot" in reply) == ("running", True)


@pytest.mark.parametrize("era", [HANDSHAKE, STATELESS])
def test_progress_carries_the_last_action_to_a_client_that_gave_a_token(serve, tmp_path, era):
    server = serve(era=era)
    run = server.begin(f"tool('make test'); wait_for('{tmp_path}/go')")
    call = {"name": "wait_agent", "arguments": {"invocation_id": run}}
    waiting = server.submit("tools/call", {**call, "_meta": {"progressToken": "p"}})
    notice = eventually(lambda: server.notifications)[0]["params"]
    message = f"[claude {run[:8]}] tool: Bash make test"
    assert notice == {"progressToken": "p", "progress": 1, "message": message}
    (tmp_path / "go").touch()
    assert waiting.result(60)["result"]["structuredContent"]["state"] == "finished"


def test_events_and_output_are_resources(server):
    run = server.begin("tool('ls'); answer('two files')")
    server.result(run)
    listed = [entry["uri"] for entry in server.request("resources/list")["resources"]][:2]
    events, output = (server.request("resources/read", {"uri": u})["contents"][0] for u in listed)
    assert ("tool: Bash ls" in events["text"], output["text"]) == (True, "two files")
    assert len(server.request("resources/templates/list")["resourceTemplates"]) == 2
    unknown = server.submit("resources/read", {"uri": listed[0].replace(run, "nope")})
    assert "Unknown invocation_id" in unknown.result(60)["error"]["message"]


def test_a_prompt_file_is_read_as_saved_and_anything_else_is_refused_by_name(server, tmp_path):
    (tmp_path / "notes").write_bytes("Prüfe\r\ndas".encode("utf-16"))
    result = server.finish("answer(turn['prompt'][-9:])", prompt_file=str(tmp_path / "notes"))
    assert result["output"] == "Prüfe\ndas"
    (tmp_path / "binary").write_bytes(bytes(range(256)))
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(2**33)
    for name in ("binary", "empty", "folder", "pipe", "huge", "absent"):
        path = str(tmp_path / name)
        assert path in server.error("start_agent", **server.task(prompt_file=path))


def test_changed_files_are_listed_even_when_there_are_none(server, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "dirty").write_text("before")
    assert server.finish(cwd=str(tmp_path))["changed_files"] == []
    result = server.finish("write('dirty', 'after!'); write('new', '')", cwd=str(tmp_path))
    assert result["changed_files"] == ["dirty", "new"]


def test_what_a_reply_cuts_from_a_list_is_in_the_details(serve):
    server = serve(MAX_OUTPUT_CHARS=2000)
    subprocess.run(["git", "init", "-q", server.work], check=True)
    run = server.begin("[write(f'file-{n:03}', '') for n in range(500)]")
    assert 'of 500; read_agent(view="details")' in server.result(run)["warnings"][0]
    assert len(json.loads(read_whole(server, run, "details", 2000))["changed_files"]) == 500


def test_providers_are_listed_without_running_any(server):
    providers = server.call("list_providers")["providers"]
    assert [entry["name"] for entry in providers if entry["installed"]] == ["claude"]
    (missing,) = server.call("list_providers", provider="codex")["providers"]
    assert "AGENTNAVE_BIN_CODEX" in missing["hint"]


def test_a_long_structured_answer_comes_once_and_whole(serve):
    server = serve(MAX_OUTPUT_CHARS=3000)
    result = server.finish("answer(json.dumps(['x'] * 500))", output_schema={"type": "array"})
    assert (result["structured_output"], result["output"]) == (["x"] * 500, "")
    assert "read_agent" not in json.dumps(result)


def test_a_structured_answer_too_deep_to_send_is_left_to_read_agent(server):
    run = server.begin("answer('[' * 300 + ']' * 300)", output_schema={"type": "array"})
    result = server.result(run)
    assert (result["status"], "structured_output" in result) == ("succeeded", False)
    assert 'read_agent(view="structured_output")' in result["warnings"][0]
    assert read_whole(server, run, "structured_output", 2000) == "[" * 300 + "]" * 300
