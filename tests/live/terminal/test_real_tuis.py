"""The real TUIs in real tmux. A launch is slow, so each test takes one window a long way."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.live.access_table import AccessTable
from tests.live.lab import Lab, answer_of, follow_up, times_heard, verdict
from tests.live.terminal.windows import (
    allow_dialog,
    dialog_of,
    no_tmux_left,
    panes,
    row_of,
    tmux,
    view,
    window_folders,
)
from tests.support.waiting import eventually, is_alive

COMMAND_LIKE = "!mark ran-1 ; $(mark ran-2) #(mark ran-3) \x1b[201~\r!mark ran-4 '\" %s"
DIALOG_WORDS = (
    "Trust this folder?\nDo you want to proceed?\n1. Yes\nenter to confirm · esc to cancel\n"
    "Permission required\nConnect a provider          esc\nPress enter to confirm or esc to cancel"
)


@pytest.fixture(params=["claude", "codex", "opencode"])
def lab(request, pinned_clis):
    """The user's own settings allow everything, so only the access level holds anything back."""
    with Lab(request.param, permissive=True) as lab, no_tmux_left(lab.box.env):
        if lab.provider == "codex":
            with (lab.box.home / ".codex/config.toml").open("a") as config:
                config.write(f'\n[projects."{lab.work}"]\ntrust_level = "trusted"\n')
                config.write("[tui]\nscreen_reader_detection_done = true\n")  # as after any start
        yield lab


@contextmanager
def serve(lab):
    with lab.serve(TOOLSETS="terminal", MAX_ACCESS="full") as server:
        try:
            yield server
        finally:
            print(server.stderr)


def test_a_window_takes_turns_survives_its_server_and_closes_clean(lab):
    env, config = lab.box.env, lab.config()
    with serve(lab) as server:
        task = lab.task(COMMAND_LIKE, DIALOG_WORDS, "GATE:first", "SAY:alpha", access="ask")
        started = server.call("start_terminal_agent", **task)
        first, pane = started["invocation_id"], started["pane"]
        assert times_heard(lab.await_request("GATE:first"), "!mark ran-1 ; $(mark ran-2)")
        eventually(lambda: "Permission required" in view(server, first, "screen"))
        waited = server.call("wait_agent", invocation_id=first, wait_timeout_seconds=1)
        assert "dialog" not in waited["snapshot"], "the prompt's echo was taken for a dialog"
        lab.model.open("first")
        result = server.result(first)
        assert (answer_of(result), result.get("warnings")) == ("alpha", None)
        session = result["session_id"]
        assert first in server.error("start_agent", **lab.task("SAY:x", session_id=session))

        # A person has left the input box in shell mode, where the follow-up would be a command.
        tmux(env, "send-keys", "-t", pane, "!")
        eventually(lambda: "shell mode" in view(server, pane, "screen").lower())
        lines = ["/clear", COMMAND_LIKE, "", "é" * 900, "SAY:beta", "ends in @word"]
        assert answer_of(server.result(follow_up(server, pane, *lines))) == "beta"
        heard = lab.await_request("SAY:beta")
        assert times_heard(heard, "\n".join(lines[2:])) == 1
        assert not times_heard(heard, "pasted_content")
        assert not list(lab.work.glob("ran-*"))
        assert "SAY:alpha" in view(server, first, "log")
        assert "SAY:alpha" in Path(started["log_path"]).read_text()

        asking = follow_up(
            server, pane, lab.traits.needing_approval("touch ../approved"), "SAY:gamma"
        )
        assert dialog_of(server, asking).startswith("permission: ")
        assert "dialog is open" in server.error("send_agent", invocation_id=asking, message="no")
        assert not (lab.box.root / "approved").exists()
        server.call("press_keys", invocation_id=pane, keys=["Enter"])
        assert server.result(asking)["output"] == "gamma"
        assert (lab.box.root / "approved").exists()

        hanging = follow_up(server, pane, "never answered", "HANG")
        lab.await_request("never answered")
        reply = server.call(
            "send_agent", invocation_id=hanging, interrupt=True, message="SAY:delta"
        )
        assert reply["delivery"] == "interrupted"
        assert answer_of(server.result(hanging)) == "delta"
        assert not times_heard(lab.await_request("SAY:delta"), "HANG SAY:delta")

        unattended = follow_up(server, pane, "GATE:away", "SAY:epsilon")
        lab.await_request("GATE:away")
        server.call("send_agent", invocation_id=unattended, message="SAY:zeta")
    lab.model.open("away")
    eventually(lambda: tmux(env, "capture-pane", "-p", "-t", pane).stdout.count("epsilon") > 1)

    with serve(lab) as server:
        result = server.result(unattended)
        assert (result["earlier_outputs"], result["session_id"]) == (["epsilon"], session)
        assert answer_of(result) == "zeta"
        assert answer_of(server.result(first)) == "alpha"

        signed_out = follow_up(server, pane, "HTTP:401")
        assert dialog_of(server, signed_out).startswith("sign-in: ")
        assert row_of(server, first)["pane_alive"] is True
        assert answer_of(server.call("cancel_agent", invocation_id=first)["result"]) == "alpha"
        assert not lab.processes()
        assert server.result(signed_out)["status"] == "cancelled"
        assert row_of(server, first)["pane_alive"] is False
    assert (panes(env), window_folders(env), lab.config()) == ([], [], config)


def test_a_window_lowers_its_access_and_changes_model_in_place(lab):
    outside = lab.box.root / "outside"
    with serve(lab) as server:
        task = lab.task("RUN:detach stray", "RUN:hold busy", access="full")
        started = server.call("start_terminal_agent", **task)
        working, pane = started["invocation_id"], started["pane"]
        stray, busy = (lab.await_pid(name, server, working) for name in ("stray", "busy"))
        reply = server.call("send_agent", invocation_id=working, interrupt=True)
        assert reply["result"]["status"] == "cancelled"
        eventually(lambda: not is_alive(busy))

        (lab.work / "link").symlink_to(outside.parent)
        writes = (
            f"WRITE:{path}" for path in (lab.work / "inside", outside, lab.work / "link/outside")
        )
        steps = (*writes, f"RUN:mark {outside}", "SAY:one")
        result = server.result(follow_up(server, pane, *steps, access="edit", model=lab.models[1]))
        assert (verdict(result), result["output"]) == (("blocked", "permission_denied"), "one")
        assert (result["changed_files"], outside.exists()) == (["inside"], False)
        heard = lab.await_request("SAY:one")
        assert lab.models[1].endswith(heard.model)
        assert times_heard(heard, "RUN:hold busy")
        assert (panes(lab.box.env), is_alive(stray)) == ([pane], False)

        steps = (f"WRITE:{lab.work}/late", "RUN:mark late", "SAY:two")
        result = server.result(follow_up(server, pane, *steps, access="read_only"))
        assert (answer_of(result), (lab.work / "late").exists()) == ("two", False)
        server.call("cancel_agent", invocation_id=pane)
        assert not lab.processes()


def test_the_table_of_cases_holds_and_a_commands_end_is_reported(lab):
    with serve(lab) as server:

        def start(**task):
            return server.call("start_terminal_agent", **task)["invocation_id"]

        def approve(run, snapshot):
            if "dialog" not in snapshot:
                return False
            requests = len(lab.model.requests)
            allow_dialog(server, run, snapshot["dialog"])
            eventually(lambda: len(lab.model.requests) > requests)
            return True

        table = AccessTable(lab, server, start, approve)
        table.assert_holds(lab.traits.own_outcomes | lab.traits.own_terminal_outcomes)
        table.assert_the_commands_end_was_logged()
        server.call("cancel_agent", invocation_id=table.run)


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_folder_trust_is_left_to_a_person(provider, pinned_clis):
    with Lab(provider) as lab, no_tmux_left(lab.box.env), serve(lab) as server:
        task = lab.task("SAY:trusted", access="full") | {"cwd": str(lab.folder("new"))}
        run = server.call("start_terminal_agent", **task)["invocation_id"]
        assert dialog_of(server, run).startswith("folder trust: ")
        assert not lab.model.requests
        keys = ["Down", "Enter"] if provider == "claude" else ["Enter"]
        server.call("press_keys", invocation_id=run, keys=keys)
        assert answer_of(server.result(run)) == "trusted"
        if provider == "codex":  # its threads remember their sandbox
            steps = ("RUN:mark ../kept", lab.traits.needing_approval("mark ../kept"), "SAY:no")
            result = server.result(follow_up(server, run, *steps, access="inherit"))
            assert (result["status"], (lab.box.root / "kept").exists()) == ("blocked", False)
        server.call("cancel_agent", invocation_id=run)
