"""Driving terminal runs as a manager does, and looking at their tmux as a user does."""

import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.waiting import eventually


def private_socket(env):
    return Path(env["TMPDIR"], f"agentnave-tmux-{os.getuid()}", "s")


def tmux(env, *arguments, socket=None):
    """With the test's environment alone: tmux hands its caller's PATH to new panes."""
    command = ["tmux", "-u", "-f", os.devnull, "-S", socket or private_socket(env), *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def panes(env, socket=None):
    return tmux(env, "list-panes", "-a", "-F", "#{pane_id}", socket=socket).stdout.split()


def window_folders(env):
    return [path for path in private_socket(env).parent.glob("*/*") if path.is_dir()]


@contextmanager
def no_tmux_left(env, socket=None):
    """Windows outlive their server, so a test that fails would leave them."""
    try:
        yield
    finally:
        for pane in panes(env, socket):  # shown with a failure
            print(tmux(env, "capture-pane", "-p", "-t", pane, socket=socket).stdout)
        tmux(env, "kill-server", socket=socket)
        eventually(lambda: not panes(env, socket))
        if socket is None:  # the outermost, by whose end every socket's windows have closed
            eventually(lambda: not _window_processes(env))


def _window_processes(env):
    """A pane's keeper and its log's writer have the folder's name on their command lines."""
    listing = subprocess.run(["ps", "-A", "-ww", "-o", "args="], capture_output=True, text=True)
    return [folder for folder in window_folders(env) if folder.name in listing.stdout]


def dialog_of(server, invocation_id):
    """From one long wait, which the dialog must end."""
    for _ in range(3):
        reply = server.call("wait_agent", invocation_id=invocation_id, wait_timeout_seconds=50)
        assert reply["state"] == "running", reply
        if "dialog" in reply["snapshot"]:
            return reply["snapshot"]["dialog"]
    raise AssertionError(view(server, invocation_id, "screen"))


def allow_dialog(server, invocation_id, dialog):
    """Returns once it has closed, so that the next step's dialog is not confused with it."""

    def has_closed():
        reply = server.call("wait_agent", invocation_id=invocation_id, wait_timeout_seconds=0.05)
        return reply.get("snapshot", {}).get("dialog") != dialog

    assert dialog.startswith("permission: ")
    server.call("press_keys", invocation_id=invocation_id, keys=["Enter"])
    eventually(has_closed)


def view(server, invocation_id, name):
    return server.call("read_agent", invocation_id=invocation_id, view=name)["text"]


def row_of(server, invocation_id):
    rows = server.call("list_agents", limit=100)["agents"]
    return next(row for row in rows if row["invocation_id"] == invocation_id)


def session_of(started):
    return shlex.split(started["attach"])[-1]
