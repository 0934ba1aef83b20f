"""A real subagent reaches the mailboxes through an AgentNave registration of its own."""

import json

from tests.live.lab import Lab, answer_of, server_environment
from tests.support.server import COMMAND


def mcp(tool, **arguments):
    return f"MCP:{tool}:{json.dumps(arguments)}"


def test_a_subagent_exchanges_messages_but_cannot_start_another(pinned_clis):
    with Lab("claude") as lab:
        shared = {"STATE_DIR": lab.box.root / "state", "TOOLSETS": "team"}
        settings = {
            name: str(value)
            for name, value in server_environment(lab.box, **shared).items()
            if name.startswith("AGENTNAVE_")
        }
        registration = {"command": COMMAND[0], "args": COMMAND[1:], "env": settings}
        config = lab.box.home / ".claude.json"
        known = json.loads(config.read_text()) if config.exists() else {}
        config.write_text(json.dumps(known | {"mcpServers": {"agentnave": registration}}))
        tools = ("read_messages", "post_message", "start_agent", "start_agents")
        allowed = {"permissions": {"allow": [f"mcp__agentnave__{tool}" for tool in tools]}}
        (lab.work / ".claude").mkdir()
        (lab.work / ".claude/settings.local.json").write_text(json.dumps(allowed))

        manager = lab.enter_context(lab.serve(**shared))
        manager.call("post_message", mailbox="worker", message="mind the gap")
        run = manager.start(
            **lab.task(
                mcp("read_messages", mailbox="worker"),
                mcp("start_agent", **lab.task("nested work")),
                mcp("start_agents", tasks=[lab.task("nested work")]),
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
