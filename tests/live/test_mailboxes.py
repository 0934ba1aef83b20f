"""A real subagent reaches the mailboxes through an AgentNave registration of its own."""

import json

from tests.live.lab import Lab, answer_of, server_environment
from tests.live.test_hosts import INSTALLED, execute
from tests.support.manual import example


def mcp(tool, **arguments):
    return f"MCP:{tool}:{json.dumps(arguments)}"


def test_a_subagent_exchanges_messages_but_cannot_start_another(pinned_clis):
    with Lab("claude") as lab:
        shared = {"STATE_DIR": lab.box.home / ".local/state/agentnave", "TOOLSETS": "team"}
        (lab.box.bin / "agentnave-mcp").symlink_to(INSTALLED)
        registering = example("team", "From a subagent")
        execute(lab.box, ["sh", "-ec", registering], server_environment(lab.box))
        tools = ("read_messages", "post_message", "start_agent", "start_agents")
        allowed = {"permissions": {"allow": [f"mcp__agentnave__{tool}" for tool in tools]}}
        (lab.work / ".claude").mkdir()
        (lab.work / ".claude/settings.local.json").write_text(json.dumps(allowed))

        manager = lab.enter_context(lab.serve(**shared))
        manager.call("post_message", mailbox="worker", message="mind the gap")
        run = manager.start(
            **lab.task(
                mcp("read_messages", mailbox="worker"),
                mcp("start_agent", **lab.task("nested work", provider="codex")),
                mcp("start_agents", tasks=[lab.task("nested work", provider="codex")]),
                mcp("post_message", mailbox="manager", message="gap minded", sender="worker"),
            )
        )
        answer_of(manager.result(run))

        [message] = manager.call("read_messages", mailbox="manager")["messages"]
        assert (message["sender"], message["text"]) == ("worker", "gap minded")
        heard = repr(lab.model.requests[-1].history)
        assert "mind the gap" in heard
        assert "mind the gap" not in repr(lab.model.requests[0].history)
        assert heard.count("AGENTNAVE_MAX_DEPTH=1") == 2
        assert [row["invocation_id"] for row in manager.call("list_agents")["agents"]] == [run]
        lab.await_no_processes()
