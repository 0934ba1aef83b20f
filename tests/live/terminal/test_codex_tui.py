"""Codex's TUI when its model, its hooks or its sandbox get in the way."""

from pathlib import Path

import pytest

from tests.live.codex_home import add_hooks, add_rules, break_sandbox, configure, trust_folder
from tests.live.lab import Lab, answer_of, follow_up, verdict
from tests.live.terminal.windows import dialog_of, no_tmux_left, view
from tests.live.test_codex_hooks import APPROVE_ALL, DENIED, GO_ON_ONCE, REJECT_SECRETS
from tests.live.traits.codex import FORBID, outside_the_sandbox
from tests.support.matrix import REPLIES


@pytest.fixture
def lab(pinned_clis):
    with Lab("codex") as lab, no_tmux_left(lab.box.env):
        trust_folder(lab.box)
        configure(lab.box, tables="[tui]\nscreen_reader_detection_done = true")
        yield lab


@pytest.fixture
def server(lab):
    with lab.serve(TOOLSETS="terminal", MAX_ACCESS="full") as server:
        yield server


def start(lab, server, *steps, **arguments):
    return server.call("start_terminal_agent", **lab.task(*steps, **arguments))["invocation_id"]


def test_each_reply_that_goes_wrong_has_a_right_outcome(lab, server):
    run = start(lab, server, "SAY:so far so good", access="full")
    server.result(run)
    for case in REPLIES:
        run = follow_up(server, run, *case.steps)
        result = server.result(run)

        assert case.outcome_of(result) in case.right, (case.name, result)


def test_hooks_and_rules_lose_no_answer_and_make_no_false_success(lab, server):
    guard = 'grep -q guarded || exit 0; echo "not that" >&2; exit 2'
    add_hooks(lab.box, Stop=GO_ON_ONCE, UserPromptSubmit=REJECT_SECRETS, PreToolUse=guard)
    add_rules(lab.box, FORBID)

    run = start(lab, server, "SAY:secret", access="full")
    result = server.result(run)
    assert (verdict(result), lab.model.requests) == (("blocked", "refused"), [])
    assert "no secrets" in view(server, run, "screen")
    server.call("cancel_agent", invocation_id=run)

    run = start(lab, server, "TIMES:1", "SAY:The review.", "SAY:Nothing to save.", access="full")
    assert answer_of(server.result(run)) == "The review.\n\nNothing to save."

    for model in (None, "gpt-6.3-astra"):  # the second calls its tools from a script
        for command, named in (("mark guarded", "not that"), ("forbidden made", "forbidden made")):
            run = follow_up(server, run, f"RUN:{command}", "SAY:done", model=model)
            result = server.result(run)
            assert verdict(result) == DENIED, lab.model.requests[-1].tool_outputs
            assert named in result["error"]["message"]


def test_a_hook_that_approves_and_a_projects_hook_are_off_at_ask(lab, server):
    configure(lab.box, 'approval_policy = "on-request"')
    add_hooks(lab.box, PermissionRequest=APPROVE_ALL, SessionStart='touch "$HOME/users-hook"')
    add_hooks(lab.box, lab.work, UserPromptSubmit='touch "$HOME/project-hook"')
    made = lab.box.root / "outside", lab.box.home / "project-hook"
    steps = outside_the_sandbox(f"mark {made[0]}"), "SAY:done"

    run = start(lab, server, *steps, access="ask")
    assert dialog_of(server, run).startswith("permission: ")
    assert [path.exists() for path in made] == [False, False]
    assert (lab.box.home / "users-hook").exists()
    server.call("cancel_agent", invocation_id=run)

    assert answer_of(server.result(start(lab, server, *steps))) == "done"
    assert [path.exists() for path in made] == [True, True]


def test_a_window_has_a_temp_folder_that_goes_with_it(lab, server):
    run = start(lab, server, "RUN:mktemp > where", "SAY:done", access="edit")

    assert answer_of(server.result(run)) == "done"
    made = Path((lab.work / "where").read_text().strip())
    assert made.is_file()
    server.call("cancel_agent", invocation_id=run)
    assert not made.parent.exists()


def test_a_sandbox_that_cannot_start_is_named(lab, server):
    run = start(lab, server, "RUN:true", "SAY:done", access="edit")
    assert answer_of(server.result(run)) == "done"
    break_sandbox(lab.box, "setting up uid map: Permission denied")

    in_a_turn = server.result(follow_up(server, run, "RUN:true", "SAY:done"))
    at_the_start = server.result(start(lab, server, "RUN:true", "SAY:done", access="edit"))

    for result in (in_a_turn, at_the_start):
        assert verdict(result) == DENIED, result
        assert "sandbox cannot start on this machine: bwrap: " in result["error"]["message"]
