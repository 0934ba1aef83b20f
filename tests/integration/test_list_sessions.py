"""`list_sessions` on transcripts that a test wrote, and on a stand-in ACP agent."""

import json
import os
import re
import shlex
import sys
from hashlib import sha256
from pathlib import Path

import pytest

import agentnave
from agentnave.application.team import list_sessions
from tests.support.manual import example, play
from tests.support.standin import standin_env
from tests.support.standin_server import StandinServer
from tests.support.waiting import eventually, is_alive

AGENT = Path(__file__).parents[1] / "support/listing_agent.py"
SECRET = "hunter2-0123456789-abcdefghij"


class Site:
    def __init__(self, root):
        self.root, self.home, self.plan = root, root / "home", root / "plan.json"
        self.work = root / "work" / "a-b"
        self.work.mkdir(parents=True)
        command = shlex.join([sys.executable, "-I", str(AGENT), str(self.plan)])
        self.settings = {"TOOLSETS": "team", "ACP_OWN": command}

    def serve(self, **settings):
        return StandinServer(self.root, env={"MY_API_KEY": SECRET}, **self.settings, **settings)

    def write(self, name, records, modified):
        (path := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(one, separators=(",", ":")) + "\n" for one in records))
        os.utime(path, (modified, modified))
        return path

    def claude(self, name, *records, modified=0):
        project = re.sub(r"[^a-zA-Z0-9]", "-", str(self.work))
        return self.write(f".claude/projects/{project}/{name}.jsonl", records, modified)

    def said(self, text, **more):
        return {"type": "user", "message": {"content": text}, "cwd": str(self.work), **more}

    def ask(self, provider, **more):
        return {"provider": provider, "cwd": str(self.work), **more}

    def heard(self):
        return list(map(json.loads, self.plan.with_suffix(".heard").read_text().splitlines()))

    def agent_is_alive(self):
        return is_alive(int(self.plan.with_suffix(".pid").read_text()))


@pytest.fixture
def site(tmp_path):
    standin_env(tmp_path)
    return Site(tmp_path.resolve())


def titles(reply):
    return {session["session_id"]: session["title"] for session in reply["sessions"]}


def test_the_manual_shows_a_real_list(site):
    site.claude("5eea01a1-0001", site.said("Fix the build"), modified=1798282975)

    with site.serve() as server:
        play(example("team", "list_sessions"), server, site.work)


def test_transcripts_are_listed_newest_first_with_their_best_title(site):
    long = "word " * 40_000
    site.claude("plain", site.said("<command-name>"), site.said("Fix\n it"), modified=60)
    named = ({"customTitle": "old"}, site.said(long), {"customTitle": "new"}, {"aiTitle": "guess"})
    site.claude("named", site.said("first"), *named, modified=120)
    site.claude("huge", site.said(long), modified=30)
    site.claude("neighbours", site.said("private", cwd=str(site.root / "work/a/b")), modified=90)
    site.claude("subagents", {"type": "mode"}, site.said("part", isSidechain=True))
    site.claude("damaged").write_bytes(b"\xff{\n[[")
    os.mkfifo(site.claude("empty").with_name("pipe.jsonl"))
    (site.root / "link").symlink_to(site.work)

    with site.serve() as server:
        reply = server.call("list_sessions", provider="claude", cwd=str(site.root / "link"))
        newest = server.call("list_sessions", **site.ask("claude", limit=1))
        none = server.call("list_sessions", provider="claude", cwd=str(site.root))

    assert reply == {
        "sessions": [
            {"session_id": "named", "title": "new", "updated_at": "1970-01-01T00:02:00Z"},
            {"session_id": "plain", "title": "Fix it", "updated_at": "1970-01-01T00:01:00Z"},
            {"session_id": "huge", "title": f"{long[:119]}…", "updated_at": "1970-01-01T00:00:30Z"},
        ],
        "unreadable": 1,
    }
    assert newest == {"sessions": reply["sessions"][:1], "more": True, "unreadable": 1}
    assert none == {"sessions": []}


def test_a_long_first_prompt_hides_no_session_whose_shell_has_moved(site):
    long = "word " * 40_000
    site.claude("moved", site.said(long), site.said(long, cwd=f"{site.work}/src"))
    offset = site.claude("cut", site.said("")).read_bytes().index(b"/")
    site.claude("cut", site.said("x" * (64 * 1024 - offset - 3)), site.said(long), modified=1)
    site.claude("unclear", site.said(long), site.said(long, cwd=f"{site.work}c"))

    with site.serve() as server:
        reply = server.call("list_sessions", **site.ask("claude"))

    assert (list(titles(reply)), reply["unreadable"]) == (["cut", "moved"], 1)


def test_a_format_that_is_not_known_is_never_an_empty_list(site):
    header = {"sessionId": "s", "projectHash": sha256(bytes(site.work)).hexdigest()}
    site.claude("unused", {"type": "file-history-snapshot"})
    site.write(".gemini/tmp/p/chats/session-0.jsonl", [], 0)
    (site.home / ".gemini/tmp/p/.project_root").write_text(str(site.work))
    site.plan.write_text(json.dumps({"pages": [{"result": {"sessions": [{"id": "s"}]}}]}))

    with site.serve() as server:
        for provider in ("claude", "gemini"):
            assert server.call("list_sessions", **site.ask(provider)) == {"sessions": []}
        site.claude("renamed", {"type": "user", "directory": str(site.work)})
        site.write(".gemini/tmp/p/chats/session-1.jsonl", [header, {"role": "user"}], 1)
        site.write(".gemini/tmp/p/chats/session-2.log", [{"id": "s"}], 2)
        for provider, named in {
            "claude": "renamed.jsonl is damaged, or in a format",
            "gemini": "session-2.log (and 1 more) is damaged",
            "own": "an entry of its list is damaged",
        }.items():
            assert named in server.error("list_sessions", **site.ask(provider))


def test_a_remote_lists_its_own_sessions(site):
    site.claude("near", site.said("here"))
    site.home = site.root / "far"
    site.claude("far", site.said("there"))
    far = shlex.join(["/usr/bin/env", "-i", f"HOME={site.home}", "PATH=/usr/bin:/bin"])

    with site.serve(REMOTE_FAR=far) as server:
        reply = server.call("list_sessions", **site.ask("claude", remote="far"))

    assert titles(reply) == {"far": "there"}


def test_geminis_sessions_go_by_their_own_time_and_an_unused_start_is_none(site):
    def chat(file, name, minute, *texts, modified, **header):
        header |= {"sessionId": name, "projectHash": sha256(bytes(site.work)).hexdigest()}
        said = [{"type": "user", "content": [{"text": t}]} for t in ("<session_context>", *texts)]
        update = {"$set": {"lastUpdated": f"1970-01-01T00:0{minute}:00Z"}}
        site.write(f".gemini/tmp/p/chats/session-{file}.jsonl", [header, *said, update], modified)

    chat(1, "summarised-later", 1, "one", modified=900)
    chat(2, "resumed", 2, "two", modified=800)
    chat(3, "resumed", 3, "two", modified=700)
    chat(4, "newest", 4, "four", modified=240)
    chat(5, "unused", 5, modified=300)
    chat(6, "subagents", 6, "six", modified=360, kind="subagent")
    (site.home / ".gemini/tmp/p/.project_root").write_text(str(site.work))

    with site.serve() as server:
        reply = server.call("list_sessions", **site.ask("gemini"))
        newest = server.call("list_sessions", **site.ask("gemini", limit=1))

    assert [*titles(reply).items()] == [
        ("newest", "four"),
        ("resumed", "two"),
        ("summarised-later", "one"),
    ]
    assert titles(newest) == {"newest": "four"}
    assert "unreadable" not in reply


def test_the_guards_apply_and_a_long_list_is_cut_to_fit(site):
    site.claude("leak", site.said(f"{'x' * 105} {SECRET}"), modified=100)
    for number in range(30):
        site.claude(f"s{number}", site.said("text " * 30), modified=number)
    guards = {"EXCLUDED_PROVIDERS": "codex", "ALLOWED_ROOTS": site.work, "MAX_OUTPUT_CHARS": 2000}

    with site.serve(**guards) as server:
        assert "excluded by this host" in server.error("list_sessions", **site.ask("codex"))
        outside = site.ask("claude", cwd=str(site.root))
        assert "AGENTNAVE_ALLOWED_ROOTS" in server.error("list_sessions", **outside)
        assert "knows no listing" in server.error("list_sessions", **site.ask("antigravity"))
        assert "AGENTNAVE_BIN_GROK" in server.error("list_sessions", **site.ask("grok"))
        reply = server.call("list_sessions", **site.ask("claude"))

    assert (
        reply["more"] and len(json.dumps(reply, separators=(",", ":"), ensure_ascii=False)) <= 2000
    )
    assert list(titles(reply))[:3] == ["leak", "s29", "s28"]
    assert SECRET[:7] not in titles(reply)["leak"]


def test_every_page_of_an_agent_is_read_and_other_folders_are_left_out(site):
    def listed(name, time=None, cwd=site.work):
        return {"sessionId": name, "cwd": str(cwd), "updatedAt": time}

    first = [listed("undated"), listed("old", "2026-01-01T12:00:00+09:00"), listed("x", cwd="/")]
    pages = [
        {"result": {"sessions": first, "nextCursor": "next"}},
        {"result": {"sessions": [listed("new", "2026-01-01T04:00:00.5Z"), 7]}},
    ]
    site.plan.write_text(json.dumps({"pages": pages}))

    with site.serve() as server:
        reply = server.call("list_sessions", **site.ask("own"))
        assert not site.agent_is_alive()

    assert reply["sessions"] == [
        {"session_id": "new", "title": None, "updated_at": "2026-01-01T04:00:00Z"},
        {"session_id": "old", "title": None, "updated_at": "2026-01-01T03:00:00Z"},
        {"session_id": "undated", "title": None, "updated_at": None},
    ]
    assert reply["unreadable"] == 1
    assert [call["method"] for call in site.heard()] == ["initialize", *["session/list"] * 2]
    assert site.heard()[-1]["params"] == {"cwd": str(site.work), "cursor": "next"}


def test_an_agent_that_cannot_list_is_refused_with_the_reason(site):
    plans = {
        "does not offer": {"list": None, "pages": []},
        "exited without an answer: out of pages": {"pages": []},
        "has no list": {"pages": [{"result": {}}]},
        "Ask the user to sign in to own": {"pages": [{"error": {"code": -32000, "message": "No"}}]},
        "bad key": {"pages": [{"error": {"code": 1, "message": f"bad key {SECRET}"}}]},
    }
    with site.serve() as server:
        for reason, plan in plans.items():
            site.plan.write_text(json.dumps(plan))
            refusal = server.error("list_sessions", **site.ask("own"))
            assert reason in refusal and SECRET not in refusal
            assert not site.agent_is_alive()


def test_a_cancelled_call_leaves_no_agent(site):
    site.plan.write_text(json.dumps({"pages": [], "hang": True}))
    with site.serve() as server:
        call = server.submit("tools/call", {"name": "list_sessions", "arguments": site.ask("own")})
        eventually(site.plan.with_suffix(".heard").exists)
        server.notify("notifications/cancelled", {"requestId": call.id})
        eventually(lambda: not site.agent_is_alive())


@pytest.mark.anyio
async def test_python_lists_sessions_and_gives_up_on_a_silent_agent(site, monkeypatch):
    site.claude("one", site.said(f"use {SECRET}"), modified=60)
    site.plan.write_text(json.dumps({"pages": [], "hang": True}))
    environ = standin_env(site.root, ACP_OWN=site.settings["ACP_OWN"]) | {"MY_API_KEY": SECRET}

    async with agentnave.open(environ) as nave:
        [session] = await nave.list_sessions("claude", site.work)
        monkeypatch.setattr(list_sessions, "SEARCH_SECONDS", 0.2)
        with pytest.raises(agentnave.RequestError, match="no answer within"):
            await nave.list_sessions("own", site.work)

    assert (session.session_id, session.updated_at.timestamp()) == ("one", 60)
    assert session.title.startswith("use ") and SECRET not in session.title
