"""Commands, checks and budgets in the real TUIs."""

import pytest

from tests.live.evidence import (
    CHECK,
    QUOTED,
    REQUEST_TOKENS,
    add_check,
    assert_the_failure_is_handed_back,
    by_subagent,
    commands_of,
    run_away,
)
from tests.live.lab import Lab, answer_of, follow_up, verdict
from tests.live.terminal.windows import dialog_of, no_tmux_left, panes, row_of


@pytest.fixture(params=["claude", "codex", "opencode"])
def lab(request, pinned_clis):
    with Lab(request.param) as lab, no_tmux_left(lab.box.env):
        if lab.provider == "codex":
            with (lab.box.home / ".codex/config.toml").open("a") as config:
                config.write(f'\n[projects."{lab.work}"]\ntrust_level = "trusted"\n')
        yield lab


@pytest.fixture
def server(lab):
    with lab.serve(TOOLSETS="terminal", MAX_ACCESS="full") as server:
        yield server


def test_a_failed_check_leaves_the_window_open_for_the_repair(lab, server):
    add_check(lab.work)
    steps = "RUN:echo 5 > sum.txt", f"ALSO:{QUOTED}", "RUN:sleep 0.3; false", f"RUN:{CHECK}"
    task = lab.task(*steps, "SAY:All tests pass.", access="edit", verify=CHECK)
    started = server.call("start_terminal_agent", **task)
    run, pane = started["invocation_id"], started["pane"]

    result = server.result(run)

    assert verdict(result) == ("failed", "verification_failed")
    assert commands_of(server, run) == {
        "echo 5 > sum.txt": (0, ""),
        QUOTED: (0, "it's  2 $x"),
        "sleep 0.3; false": (1, ""),
        CHECK: (3, "2 + 2 is not 5"),
    }
    assert row_of(server, run)["pane_alive"] is True
    processes = lab.processes()
    assert_the_failure_is_handed_back(lab, server, run)
    assert panes(lab.box.env) == [pane]
    assert processes & lab.processes(), "the TUI was restarted"

    approved, denied = "echo yes > ../approved; exit 6", "echo no > ../denied"
    steps = map(lab.traits.needing_approval, (approved, denied))
    asking = follow_up(server, run, *steps, "SAY:asked", access="ask", verify="")
    assert "approved" in dialog_of(server, asking)
    server.call("press_keys", invocation_id=pane, keys=["Enter"])
    server.snapshot(asking, lambda seen: "../denied" in seen.get("dialog", ""))
    server.call("press_keys", invocation_id=pane, keys=["Escape"])
    server.result(asking)
    # No hook of Claude Code's tells a person's refusal from an interrupt.
    unknown = {denied: (None, "")} if lab.provider == "claude" else {}
    assert commands_of(server, asking) == {approved: (6, ""), **unknown}


def test_a_budget_stops_the_turn_and_keeps_the_window(lab, server):
    limits = {"tool_calls": 2, "tokens": 2 * REQUEST_TOKENS}
    if lab.provider == "claude":
        task = lab.task("SAY:no", budget={"tokens": limits.pop("tokens")})
        assert "does not report tokens" in server.error("start_terminal_agent", **task)
    delegated = "echo sub; exit 5"
    task = lab.task(*by_subagent(lab.provider, delegated), "SAY:remembered", access="full")
    started = server.call("start_terminal_agent", **task)
    run = started["invocation_id"]
    assert answer_of(server.result(run)) == "remembered"
    # Codex writes each subagent's calls to a transcript of its own.
    assert commands_of(server, run) == ({} if lab.provider == "codex" else {delegated: (5, "sub")})

    for figure, limit in limits.items():
        run = run_away(server, run, figure, limit)

    run = follow_up(server, run, "RECALL")
    assert answer_of(server.result(run)) == "RECALL:remembered"
    assert panes(lab.box.env) == [started["pane"]]

    run = follow_up(server, run, "RUN:hold cut")
    lab.await_pid("cut", server, run)
    server.call("send_agent", invocation_id=run, interrupt=True)
    server.result(run)
    codes = {command: code for command, (code, _) in commands_of(server, run).items()}
    # Codex writes a command down only at its end.
    assert codes == ({} if lab.provider == "codex" else {"hold cut": None})
