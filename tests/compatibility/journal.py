"""Makes a journal with every kind of run in it, and opens copies of a recorded one."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.compatibility.recorded import ROOT, save
from tests.support.standin import standin_env
from tests.support.standin_server import StandinServer
from tests.support.waiting import eventually

FILE = "journal.sqlite3"
KEEP_DAYS = 36500
"""The most that the setting takes. With the default, a server would delete the recorded runs."""
TEXT = "Grüße, 世界 🌍"
SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
OPTIONS = {"model": "recorded-model", "effort": "low", "max_budget_usd": 2.5}
VIEWS = ("events", "output", "structured_output", "stderr", "prompt", "details")


def serve(folder):
    return StandinServer(folder, STATE_DIR=folder / "state", TOOLSETS="team", KEEP_DAYS=KEEP_DAYS)


def lay_out(release, folder):
    """Put a copy of the release's journal where `serve(folder)` opens it."""
    _copy(release / FILE, folder / "state" / FILE, ROOT, str(folder))


def ask(server, tool, arguments):
    """The reply, with the views that hold JSON parsed, so that they too may gain keys."""
    reply = server.call(tool, **arguments)
    for row in reply.get("agents", ()):
        row["age_seconds"] = row["age_seconds"] >= 0  # the figure grows with every second
    if arguments.get("view") in ("details", "structured_output") and reply["text"]:
        return reply | {"text": json.loads(reply["text"])}
    return reply


def capture(release, folder):
    """Write the journal into `release`, with the answers that this code gives about it."""
    writing, reading = folder / "writing", folder / "reading"
    writing.mkdir()
    with serve(writing) as server:
        runs = _fill(server, writing)
        server.process.kill()
        server.process.wait()
    _copy(writing / "state" / FILE, release / FILE, str(writing), ROOT)
    lay_out(release, reading)
    with serve(reading) as server:
        calls = [
            {"tool": tool, "arguments": arguments, "reply": ask(server, tool, arguments)}
            for tool, arguments in _questions(runs)
        ]
    save(release / "journal.json", {"runs": runs, "calls": calls}, reading)


def _copy(source, target, old_root, new_root):
    target.parent.mkdir(parents=True, exist_ok=True)
    for suffix in ("", "-wal"):
        if (file := source.with_name(source.name + suffix)).exists():
            shutil.copy(file, f"{target}{suffix}")
    with closing(sqlite3.connect(target, isolation_level=None)) as database:
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table'"
        ).fetchall()
        for table, column in columns:
            database.execute(
                f'UPDATE "{table}" SET "{column}" = replace("{column}", :old, :new) '
                f'WHERE instr("{column}", :old)',
                {"old": old_root, "new": new_root},
            )
        database.execute("VACUUM")  # freed pages would still hold the old path


def _fill(server, folder):
    subprocess.run(["git", "init", "-q"], cwd=server.work, env=standin_env(folder), check=True)
    runs = {}

    def finish(name, prompt, **more):
        runs[name] = server.begin(prompt, label=f"{name} é", **more)
        server.result(runs[name])

    def start_hanging(name):
        prompt = f"tool('sleep 60'); say('half way: {TEXT}'); hang()"
        runs[name] = run = server.begin(prompt, label=name)
        eventually(lambda: server.call("read_agent", invocation_id=run, view="output")["text"])
        return run

    def answer(word):
        return f"answer(json.dumps({{'word': {word!r}}}), structured_output={{'word': {word!r}}})"

    work = f"tool('make é'); write('né.txt', 1); print({TEXT!r}, file=sys.stderr, flush=True)"
    work += "; subprocess.Popen(['/bin/sleep', '600'])"  # the server ends it, with a warning
    settings = {"access": "edit", "provider_options": OPTIONS, "output_schema": SCHEMA}
    runs["succeeded"] = run = server.begin(
        f"{work}; wait_for({str(folder / 'go')!r}); {answer('first')}", label=TEXT, **settings
    )
    server.snapshot(run, lambda snapshot: snapshot.get("tool_calls"))
    # A message that names a model is never steered, so it makes a second turn.
    server.call("send_agent", invocation_id=run, message=answer(TEXT), model=OPTIONS["model"])
    (folder / "go").touch()
    server.result(run)

    denial = [{"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "make"}}]
    finish("failed", f"say('so far'); print({TEXT!r}, file=sys.stderr); sys.exit(3)")
    finish("blocked", f"answer('not allowed', permission_denials={denial!r})")
    run = start_hanging("cancelled")
    server.call("send_agent", invocation_id=run, message=f"# {TEXT}", model="other")
    server.call("cancel_agent", invocation_id=run)

    server.call("post_message", mailbox="Jobs", message=f"read: {TEXT}", sender="manager")
    server.call("read_messages", mailbox="Jobs")
    server.call("post_message", mailbox="Jobs", message=f"unread:\n{TEXT}")
    server.call("post_message", mailbox="büro", message="also unread", sender="é")

    run = start_hanging("killed")
    with serve(folder) as other:  # it sees only what has reached the journal
        eventually(lambda: other.call("read_agent", invocation_id=run, view="output")["text"])
    return runs


def _questions(runs):
    yield "list_agents", {}
    for run in runs.values():
        yield "wait_agent", {"invocation_id": run}
        for view in VIEWS:
            if view != "structured_output" or run == runs["succeeded"]:
                yield "read_agent", {"invocation_id": run, "view": view}
    yield "read_messages", {}
    yield "read_messages", {"mailbox": "jobs"}
    yield "read_messages", {"mailbox": "jobs", "cursor": "0"}
    yield "read_messages", {"mailbox": "büro"}
    yield "read_messages", {}
