"""Codex as a host. Its TUIs are threads of one app server, which shares its MCP servers."""

import json

import pytest

from tests.live.codex_client import app_server
from tests.live.test_hosts import outputs_seen, register, user_with
from tests.live.traits.codex import is_oldest


@pytest.mark.skipif(is_oldest(), reason="each of its threads starts a server of its own")
def test_two_threads_share_a_server_and_each_gets_only_its_own_result(pinned_clis):
    with user_with("codex", "claude") as (model, box):
        register(box, "codex")
        task = {"provider": "claude", "cwd": str(box.work), "prompt": "SAY:the answer"}
        with app_server(box) as codex:

            def call(thread, tool, **arguments):
                codex.run_turn(thread, f"MCP:{tool}:{json.dumps(arguments)}")
                return outputs_seen(model, "codex")[-1]

            owner, other = codex.new_thread(), codex.new_thread()
            call(owner, "start_agent", **task)

            assert "claude" in call(other, "list_agents"), "they do not share a server"
            assert '{"finished":[],"running":[]}' in call(other, "wait_agents")
            assert "the answer" in call(owner, "wait_agents")
