"""The manual's recipe for `restart_host`, as it is written, with the real Claude Code in tmux."""

import json
import os

from tests.live.host_tui import HostTui, processes_in
from tests.live.lab import server_environment, times_heard
from tests.live.test_hosts import INSTALLED, execute, merge, user_with
from tests.support.manual import example
from tests.support.server import PATIENCE
from tests.support.waiting import eventually, is_alive


def test_a_host_in_tmux_restarts_itself_with_its_conversation(pinned_clis):
    recipe = example("terminal", "A host in tmux")
    with user_with("claude") as (model, box):
        (box.bin / "agentnave-mcp").symlink_to(INSTALLED)
        allowed = {"permissions": {"allow": ["mcp__agentnave"]}}
        merge(box.home / ".claude/settings.json", json.dumps(allowed))
        # This makes the default socket, which the recipe uses, one of the test's own.
        env = server_environment(box) | {"TMUX_TMPDIR": box.root}
        tui = HostTui("claude", model, box, socket=box.root / f"tmux-{os.getuid()}/default")

        def host_pid():
            return int(tui.tmux("display-message", "-p", "#{pane_pid}"))

        try:
            execute(box, ["sh", "-e"], env, stdin=recipe)
            tui.await_tools()
            first = host_pid()
            tui.submit("MCP:restart_host:{}", "SAY:until then")
            eventually(lambda: host_pid() != first and not is_alive(first), PATIENCE)
            tui.await_text("restart_host")
            request = tui.submit("SAY:back again")
        finally:
            print(tui.screen)  # shown with a failure
            tui.tmux("kill-server")
        eventually(lambda: not processes_in(box))

    assert times_heard(request, "SAY:until then")
