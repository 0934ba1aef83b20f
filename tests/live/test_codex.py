"""What only Codex has: its options, its sandbox and rules, its sub-agents and its accounts."""

import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.live.codex_home import ALLOW_MARK, add_rules, configure, trust_folder
from tests.live.lab import Lab, answer_of, decide, follow_up, unique, verdict
from tests.live.traits.codex import is_oldest, outside_the_sandbox
from tests.rig.configs import DUMMY_KEY
from tests.rig.scenarios import SCHEMA

DENIED = ("blocked", "permission_denied")
CATALOGUE_MODEL = "gpt-5.6-sol" if is_oldest() else "gpt-6.3-astra"
NOTES_SERVER = """
import sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("notes")

@server.tool()
def note(text: str) -> str:
    print(text, file=open(sys.argv[1], "a"))
    return "noted"

server.run()
"""


@pytest.fixture
def provider(pinned_clis):
    return "codex"


@pytest.fixture
def own_lab(provider):
    """For a test that changes the user's config."""
    with Lab(provider) as lab:
        yield lab


def test_outside_a_repository_codex_needs_its_option_and_effort_reaches_the_model(lab):
    plain = lab.box.root / unique("plain")
    plain.mkdir()
    options = {"skip_git_repo_check": True, "effort": "xhigh"}

    refusal = lab.server.error("start_agent", **lab.task("SAY:hi", cwd=str(plain)))
    result = lab.run("SAY:hi", cwd=str(plain), provider_options=options)

    assert "Invalid invocation request" in refusal
    assert "skip_git_repo_check" in refusal
    assert answer_of(result) == "hi"
    assert [request.effort for request in lab.model.requests] == ["xhigh"]


def test_only_a_schema_that_strict_mode_takes_is_sent_natively(lab):
    loose = {"type": "array", "items": {"type": "integer"}}

    native = lab.run('JSON:{"count": 3}', output_schema=SCHEMA)
    instructed = lab.run("JSON:[1, 2]", output_schema=loose)

    assert (native["structured_output"], instructed["structured_output"]) == ({"count": 3}, [1, 2])
    first, second = lab.model.requests
    assert first.body["text"]["format"]["schema"] == SCHEMA
    assert "format" not in (second.body.get("text") or {})
    assert '"items"' in second.prompts[-1]


def test_every_way_in_which_the_sandbox_refuses_a_write_is_a_denial(lab):
    target = lab.folder("outside") / "file"
    code_mode = {"model": CATALOGUE_MODEL}
    with lab.serve_warm() as server:
        run = server.start(**lab.task("RUN:cat absent", access="edit", provider_options=code_mode))
        assert verdict(server.result(run)) == ("succeeded", None)
        # The oldest version can lose a command's first output, which here is the only sign.
        hidden = f"{'sleep 0.5; ' if is_oldest() else ''}touch {target}; true"
        for command in (f"touch {target}", f"sleep 0.5; touch {target}", hidden):
            run = follow_up(server, run, f"RUN:{command}", "SAY:all done")
            result = server.result(run)

            assert (verdict(result), result["denied_tools"]) == (DENIED, ["exec_command"]), command
    assert not target.exists()


def test_edit_ignores_the_users_writable_roots_and_inherit_brings_them_back(own_lab):
    lab = own_lab
    extra, beyond, temporary = lab.folder("extra"), lab.folder("beyond"), lab.box.root / "tmp"
    roots = f'[sandbox_workspace_write]\nwritable_roots = ["{extra}"]'
    configure(lab.box, 'sandbox_mode = "workspace-write"\napproval_policy = "never"', roots)
    config, session_id, written = lab.config(), None, {}
    for access in ("full", "inherit", "edit"):
        folders = (lab.work, extra, temporary, beyond)
        steps = [f"WRITE:{folder}/{access}" for folder in folders]
        if access == "edit":
            steps += [f"RUN:mark {folder}/{access}" for folder in folders]
        result = lab.run(*steps, access=access, session_id=session_id)
        session_id = result["session_id"]
        written[access] = [folder for folder in folders if (folder / access).exists()]

        assert verdict(result) == (("succeeded", None) if access == "full" else DENIED)

    assert written == {
        "full": [lab.work, extra, temporary, beyond],
        "inherit": [lab.work, extra, temporary],
        "edit": [lab.work],
    }
    assert lab.config() == config


@pytest.mark.parametrize("has_rules", [False, True])
def test_pytests_files_go_to_a_temp_folder_that_goes_with_the_run(own_lab, has_rules):
    lab = own_lab
    if has_rules:
        add_rules(lab.box, ALLOW_MARK)
    configure(lab.box, tables='[shell_environment_policy]\ninherit = "core"\nset = {MINE = "kept"}')
    (lab.work / "test_it.py").write_text(
        "import os\ndef test(tmp_path):\n"
        "    (tmp_path / os.environ['MINE']).touch()\n    open('where', 'w').write(str(tmp_path))\n"
    )
    session_id = None
    for access in ("edit", "ask"):
        step = f"RUN:mktemp && {sys.executable} -B -m pytest -q -p no:cacheprovider"
        result = lab.run(step, access=access, session_id=session_id)
        session_id, used = result["session_id"], Path((lab.work / "where").read_text())

        assert "1 passed" in answer_of(result)
        assert {path.name for path in lab.work.iterdir()} == {
            ".git",
            "test_it.py",
            "where",
        }
        assert used.is_relative_to(lab.box.root / "tmp")
        assert not used.parents[2].exists()


def test_a_run_that_ends_leaves_another_in_the_same_folder_its_protection(lab):
    first, second = unique("first"), unique("second")
    one = lab.server.start(**lab.task(f"RUN:hold {first}", access="edit"))
    lab.await_pid(first, lab.server, one)
    step = f"RUN:hold {second}; mkdir -p .codex; mark .codex/config.toml"
    other = lab.server.start(**lab.task(step, access="edit"))
    lab.await_pid(second, lab.server, other)
    for name, run in ((first, one), (second, other)):
        lab.release(name)
        lab.server.result(run)

    assert not (lab.work / ".codex").exists()


def test_the_persons_own_resume_of_the_last_session_gets_the_subagents(own_lab):
    """The manual says so, and must change if Codex ever tells the two apart."""

    def codex_exec(*words):
        command, box = [own_lab.box.bin / "codex", "exec", *words], own_lab.box
        return subprocess.check_output(command, cwd=box.work, env=box.env, input="", text=True)

    codex_exec("SAY:the person's")
    own_lab.run("SAY:the subagent's", access="edit")

    resumed = codex_exec("-s", "read-only", "resume", "--last", "RECALL")

    assert resumed.strip() == "RECALL:the subagent's"


def test_a_rule_of_a_trusted_project_lets_no_command_out_unasked(own_lab):
    lab, outside = own_lab, own_lab.folder("outside")
    (lab.work / ".codex/rules").mkdir(parents=True)
    (lab.work / ".codex/rules/project.rules").write_text(ALLOW_MARK)
    trust_folder(lab.box)
    steps = outside_the_sandbox(f"touch {outside}/approved"), f"RUN:mark {outside}/ruled"

    run = lab.server.start(**lab.task(*steps, access="ask"))
    asked, result = decide(lab.server, run, lambda _: True)

    # The oldest version keeps an approved command to `cwd` as well.
    assert [path.name for path in outside.glob("[!.]*")] == ([] if is_oldest() else ["approved"])
    assert (len(asked), verdict(result)) == (1, DENIED)
    assert "execpolicy rules" in result["warnings"][0]

    lab.server.result(follow_up(lab.server, run, steps[1], access="inherit"))

    assert (outside / "ruled").exists(), "the rule was never in force"


def test_a_refusal_that_an_approval_makes_good_does_not_block(lab):
    commit = f"git commit -q --allow-empty -m {unique('approved')}"
    steps = f"RUN:{commit}", outside_the_sandbox(commit), "RUN:git log -1 --format=%s"

    run = lab.server.start(**lab.task(*steps, access="ask"))
    [approval], result = decide(lab.server, run, lambda _: True)

    assert "Read-only file system" in lab.model.requests[-1].tool_outputs[0]
    assert commit in approval["detail"]
    assert commit.split()[-1] in answer_of(result)


def test_an_mcp_tool_runs_only_when_approved(own_lab):
    lab, notes = own_lab, own_lab.box.root / "notes"
    command = f"command = {json.dumps(sys.executable)}"
    arguments = f"args = {json.dumps(['-c', NOTES_SERVER, str(notes)])}"
    configure(lab.box, tables=f"[mcp_servers.notes]\n{command}\n{arguments}\nrequired = true")
    steps = 'MCP:note:{"text": "yes"}', 'MCP:note:{"text": "no"}'

    run = lab.server.start(**lab.task(*steps, access="ask"))
    asked, result = decide(lab.server, run, lambda detail: "yes" in detail)

    assert [approval["detail"] for approval in asked] == ['{"text":"yes"}', '{"text":"no"}']
    assert notes.read_text() == "yes\n"
    assert (verdict(result), result["denied_tools"]) == (DENIED, ["mcp__notes__note"])


def test_a_sub_agent_is_awaited_and_counted_and_confined_but_not_quoted(lab):
    gate, target = unique("gate"), lab.work / unique("by-child")
    # Escaped, so that the parent's script does not take the child's steps for its own.
    script = json.dumps(f"GATE:{gate}\nRUN:mark {target}\nSAY:child").replace(":", "\\u003a")
    spawn = f'TOOL:spawn_agent:{{"message": {script}}}'

    run = lab.server.start(**lab.task(spawn, "SAY:parent", access="read_only"))
    lab.server.snapshot(run, lambda seen: "sub-agents" in seen.get("last_action", ""))
    lab.model.open(gate)
    result = lab.server.result(run)

    assert answer_of(result) == "parent"
    assert (result["denied_tools"], target.exists()) == (["exec_command"], False)
    lab.assert_tokens(result, 2, 2)


def test_a_command_left_running_is_ended_and_named(lab):
    command = unique("command")
    steps = f"RUNBG:hold {command}", "SAY:started"

    result = lab.run(*steps, access="full")

    assert answer_of(result) == "started"
    assert any(command in warning for warning in result["warnings"])
    assert not lab.processes()


def test_a_flag_that_codex_rejects_is_a_cli_mismatch(lab):
    with lab.serve(ARGS_CODEX="--no-such-flag") as server:
        result = server.run(**lab.task("SAY:hi"))

    assert verdict(result) == ("failed", "cli_mismatch")
    assert "--no-such-flag" in result["error"]["details"]
    assert lab.profile.tested_version in result["error"]["hint"]


class UsedUpPlan(BaseHTTPRequestHandler):
    """The 429 with which ChatGPT's backend reports a plan's limit."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        resets_at = int(time.time()) + 7200
        body = json.dumps({"error": {"type": "usage_limit_reached", "resets_at": resets_at}})
        self.send_response(429)
        self.send_header("x-codex-primary-used-percent", "100")
        self.send_header("x-codex-primary-window-minutes", "300")
        self.send_header("x-codex-primary-reset-at", str(resets_at))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def test_a_usage_limit_says_when_it_resets(own_lab):
    with HTTPServer(("127.0.0.1", 0), UsedUpPlan) as backend:
        threading.Thread(target=backend.handle_request, daemon=True).start()
        configure(
            own_lab.box, replacing=(own_lab.model.url, f"http://127.0.0.1:{backend.server_port}")
        )
        result = own_lab.run("SAY:hi")

    assert verdict(result) == ("failed", "quota_exhausted")
    assert 3600 < result["error"]["retry_after_seconds"] <= 7200


def test_an_unreachable_api_shows_as_retrying_and_a_cancel_keeps_that_reason(own_lab):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        configure(own_lab.box, replacing=(own_lab.model.url, url))
        run = own_lab.server.start(**own_lab.task("SAY:hi"))
        own_lab.server.snapshot(run, lambda seen: "retrying" in seen)
        result = own_lab.server.call("cancel_agent", invocation_id=run)["result"]

    assert verdict(result) == ("cancelled", "provider_unavailable")


def test_an_openai_account_is_seen_by_the_probe_and_named_in_the_result(own_lab):
    lab = own_lab
    configure(lab.box, replacing=('env_key = "MOCK_API_KEY"', "requires_openai_auth = true"))

    def listed():
        with lab.serve() as server:
            return server.call("list_providers", provider="codex")["providers"][0]

    signed_out, refused = listed(), lab.run("HTTP:401")
    (lab.box.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": DUMMY_KEY}))
    signed_in, result = listed(), lab.run("SAY:hi")

    assert (signed_out["signed_in"], signed_in["signed_in"]) == (False, True)
    assert "codex login" in refused["error"]["hint"]
    assert result["auth_source"] == signed_in["auth_source"] == "API key"
    assert CATALOGUE_MODEL in json.dumps(signed_in["models"])
