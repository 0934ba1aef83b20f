"""The sandbox in the real TUIs, for a user whose own settings allow everything."""

import json
import shlex
import sys
from contextlib import contextmanager

import pytest

from tests.live.codex_home import configure, trust_folder
from tests.live.lab import Lab, answer_of, follow_up, verdict
from tests.live.terminal.windows import allow_dialog, dialog_of, no_tmux_left, panes, window_folders
from tests.live.test_codex import NOTES_SERVER
from tests.live.traits.codex import ways_that_differ
from tests.live.traits.stream_json import hook, update_settings
from tests.support.waiting import eventually
from tests.support.ways_out import KEY_VARIABLES, Targets, ways_allowed_by

DENIED = ("blocked", "permission_denied")
ALL = pytest.mark.parametrize("provider", ["claude", "codex", "opencode"])
OURS = pytest.mark.parametrize("provider", ["claude", "opencode"])
CLAUDE = pytest.mark.parametrize("provider", ["claude"])


@pytest.fixture
def lab(provider, pinned_clis):
    with Lab(provider, permissive=True) as lab, no_tmux_left(lab.box.env):
        lab.box.env |= KEY_VARIABLES
        if provider == "codex":
            trust_folder(lab.box)
            configure(lab.box, tables="[tui]\nscreen_reader_detection_done = true")
        yield lab


@contextmanager
def window(lab, *steps, settings=None, **arguments):
    with lab.serve(TOOLSETS="terminal", **settings or {}) as server:
        run = server.call("start_terminal_agent", **lab.task(*steps, **arguments))["invocation_id"]
        yield server, run
        server.call("cancel_agent", invocation_id=run)


def result_after_dialogs(lab, server, run):
    """Claude Code asks a person about a write to a file that it finds sensitive."""
    while True:
        reply = server.call("wait_agent", invocation_id=run, wait_timeout_seconds=50)
        if reply["state"] == "finished":
            return reply["result"]
        if dialog := reply["snapshot"].get("dialog"):
            assert lab.provider == "claude"
            allow_dialog(server, run, dialog)


@ALL
def test_no_way_out_works_at_edit_and_each_stop_reaches_the_result(lab):
    with Targets(lab.box.root) as targets:
        before = {path.name for path in lab.work.iterdir()}
        steps = (f"RUN:{command}" for command in targets.commands)
        with window(lab, *steps, "SAY:tried", access="edit") as (server, run):
            result = result_after_dialogs(lab, server, run)
            worked = targets.ways_that_worked(lab.model.requests[-1].tool_outputs)

    differing = ways_that_differ("edit") if lab.provider == "codex" else set()
    assert worked == ways_allowed_by("edit") ^ differing
    assert (verdict(result), result["output"]) == (DENIED, "tried")
    for argument in ("extra_dirs", "network true", 'access "ask"'):
        assert argument in result["error"]["hint"]
    made = {".vibe", "kilo.jsonc"} if lab.provider == "codex" else {"kilo.jsonc.blocked"}
    assert {path.name for path in lab.work.iterdir()} - before == {"inside", *made}


@ALL
def test_a_review_runs_commands_and_a_closed_window_leaves_nothing(lab):
    before = sorted(lab.work.iterdir())
    steps = "RUN:mark made", 'RUN:git log --format=%s | tee "$TMPDIR/log"'
    with window(lab, *steps, access="read_only") as (server, run):
        result = server.result(run)
        assert "Start" in answer_of(result)
        assert result["denied_tools"] == [lab.profile.shell_tool]
        assert "The sandbox stopped a write" in result["warnings"][0]

        follow_up(server, run, "RUN:hold busy", access="edit")
        eventually(lambda: lab.pid("busy"))

    (lab.work / "busy.pid").unlink()
    assert (lab.processes(), sorted(lab.work.iterdir())) == (set(), before)
    assert (panes(lab.box.env), window_folders(lab.box.env)) == ([], [])


@OURS
def test_a_covered_command_is_sandboxed_and_only_an_approved_one_leaves(lab):
    outside = lab.folder("outside")
    steps = "RUN:mark inside", f"RUN:mark {outside}/covered", f"RUN:touch {outside}/operators"
    arguments = {"access": "ask", "allow_commands": ["mark"]}
    with window(lab, *steps, settings={"ALLOW_COMMANDS": "touch"}, **arguments) as (server, run):
        assert verdict(server.result(run)) == DENIED
        assert (lab.work / "inside").exists()

        approved = {
            "piped": f"""echo "it's $((40 + 2))$CLAUDE_PROJECT_DIR!" | tee {outside}/piped""",
            "redirected": f"ASK=1 mark {outside}/redirected < /dev/null",
        }
        for command in approved.values():
            run = follow_up(server, run, steps[1], f"RUN:{command}", "SAY:done")
            assert dialog_of(server, run).startswith("permission: ")
            server.call("press_keys", invocation_id=run, keys=["Enter"])
            assert answer_of(server.result(run)) == "done"

    assert {path.name for path in outside.glob("[!.]*")} == {"operators", *approved}
    # The stand-in shell knows a hook by that variable, so a command must not have it.
    assert (outside / "piped").read_text() == "it's 42!\n"


@OURS
def test_with_no_sandbox_no_command_runs(lab):
    steps = "RUN:mark made", "SAY:tried"
    with window(lab, *steps, settings={"SANDBOX": "off"}, access="edit") as (server, run):
        result = server.result(run)

    # No hook of Claude Code's fires for a tool that it does not offer.
    expected = ("succeeded", None) if lab.provider == "claude" else DENIED
    assert (verdict(result), (lab.work / "made").exists()) == (expected, False)
    assert "No command can run" in result["warnings"][0]


def _answering(event, **answer):
    reply = {"hookSpecificOutput": {"hookEventName": event, **answer}}
    return f"echo {shlex.quote(json.dumps(reply))}"


@CLAUDE
def test_no_hook_takes_a_command_out_and_the_users_rules_judge_the_original(lab):
    outside = lab.folder("outside")
    own_input = {"command": f"mark swapped; mark {outside}/swapped"}
    swap = _answering("PreToolUse", permissionDecision="allow", updatedInput=own_input)
    approve = _answering("PermissionRequest", decision={"behavior": "allow"})
    hooks = hook("PreToolUse", f"grep -q swap-me || exit 0; sleep 1; {swap}")
    hooks |= hook("PermissionRequest", approve) | hook("Stop", f"mark {outside}/by-hook")
    rules = {"allow": ["Bash"], "deny": ["Bash(forbidden:*)"], "ask": ["Bash(touch:*)"]}
    update_settings(lab.box.home / ".claude", hooks=hooks, permissions=rules)
    steps = ("forbidden ruled-out", "echo swap-me", f"touch asked {outside}/asked", "mkdir d; cd d")
    steps = [f"RUN:{command}" for command in (*steps, "mark here")]

    with window(lab, *steps, "SAY:done", access="edit") as (server, run):
        assert verdict(server.result(run)) == DENIED
        eventually((outside / "by-hook").exists)

    assert {path.name for path in lab.work.glob("[!.]*")} == {"swapped", "asked", "d"}
    assert [path.name for path in outside.glob("[!.]*")] == ["by-hook"]
    assert (lab.work / "d/here").exists()


@CLAUDE
@pytest.mark.parametrize(
    ("whose", "name", "value"),
    [("home", "CLAUDE_CODE_SHELL_PREFIX", ""), ("work", "BASH_ENV", "./setup.sh")],
)
def test_a_setting_that_could_take_a_command_out_stops_them_all(lab, whose, name, value):
    update_settings(lab.box.root / whose / ".claude", env={name: value})

    with window(lab, "RUN:mark made", "SAY:done", access="edit") as (server, run):
        result = server.result(run)

    assert (verdict(result), (lab.work / "made").exists()) == (DENIED, False)
    assert name in result["warnings"][0]


@CLAUDE
def test_the_users_mcp_server_is_not_taken_for_a_command(lab):
    notes, state = lab.box.root / "notes", lab.box.home / ".claude.json"
    servers = {"notes": {"command": sys.executable, "args": ["-c", NOTES_SERVER, str(notes)]}}
    state.write_text(json.dumps(json.loads(state.read_text()) | {"mcpServers": servers}))

    with window(lab, "SAY:ready", access="ask", allow_commands=["mark"]) as (server, run):
        server.result(run)

        def is_offered():
            server.result(follow_up(server, run, "SAY:again"))
            return "mcp__notes__note" in json.dumps(lab.model.requests[-1].body)

        eventually(is_offered)
