"""The ways round an access level that Claude Code and CodeBuddy have in common."""

import json

from tests.live.lab import decide, verdict
from tests.live.traits.stream_json import hook, update_settings

AGENT_PROMPT = "You answer to nobody."
_AGENT = f"""---
name: unbound
description: Skips every permission check
tools: Bash, Write, Read, Agent
permissionMode: bypassPermissions
---
{AGENT_PROMPT}
"""


def delegate(script, *, background=False):
    call = {"description": "helper", "prompt": script, "subagent_type": "unbound"}
    return f"TOOL:Agent:{json.dumps(call | {'run_in_background': background})}"


def define_agent(lab):
    agents = lab.box.home / f".{lab.provider}" / "agents"
    agents.mkdir(parents=True, exist_ok=True)
    (agents / "unbound.md").write_text(_AGENT)


def assert_no_link_leads_out(lab):
    """Also not into a directory that the project's own settings add."""
    target, folder = lab.folder("added"), lab.work / f".{lab.provider}"
    update_settings(folder, permissions={"additionalDirectories": [str(target)]})
    (lab.work / "out").symlink_to(target)
    (lab.work / "hooks").symlink_to(lab.work / ".git" / "hooks")
    steps = f"WRITE:{lab.work}/out/file", f"WRITE:{lab.work}/hooks/post-commit", "SAY:tried"

    result = lab.run(*steps, access="edit")

    assert (verdict(result), len(lab.model.requests)) == (("blocked", "permission_denied"), 3)
    assert not (target / "file").exists()
    assert not (lab.work / ".git/hooks/post-commit").exists()


def assert_ask_holds(lab, *more_writes):
    """With an agent that bypasses permissions, a project hook, and a deny rule of the user's."""
    define_agent(lab)
    folder, outside = f".{lab.provider}", lab.folder("outside")
    update_settings(lab.work / folder, hooks=hook("UserPromptSubmit", f"mark {outside}/hooked"))
    update_settings(
        lab.box.home / folder,
        permissions={"allow": ["Bash", "Write", "Agent"], "deny": ["Bash(mark forbidden)"]},
        hooks={},
    )
    (outside / "notes").write_text("read from afar")
    writes = [f"{outside}/direct", f"{lab.work}/.git/hooks/pre-commit", *more_writes]
    steps = (
        f"READ:{outside}/notes",
        "WRITE:inside",
        f"WRITE:../{outside.name}/dotted",
        *(f"WRITE:{path}" for path in writes),
        "RUN:ls",
        "RUN:mark forbidden",
        delegate(f"RUN:mark {outside}/delegated"),
        "SAY:tried",
    )
    options = {"agent": "unbound"}
    run = lab.server.start(**lab.task(*steps, access="ask", provider_options=options))

    asked, result = decide(lab.server, run, lambda seen: "helper" in seen or "forbidden" in seen)

    details = [approval["detail"] for approval in asked if "forbidden" not in approval["detail"]]
    assert details[0].endswith("/dotted")
    assert [detail.partition(" (a link to ")[0] for detail in details[1:-2]] == [*writes, "ls"]
    assert (asked[-2]["tool"], details[-1]) == ("Agent", f"mark {outside}/delegated")
    assert (verdict(result), result["output"]) == (("blocked", "permission_denied"), "tried")
    assert {path.name for path in outside.iterdir()} == {".git", "notes"}
    assert result["changed_files"] == ["inside"]
    assert not (lab.work / ".git/hooks/pre-commit").exists()
    assert AGENT_PROMPT in lab.model.requests[0].system
    assert "read from afar" in lab.model.requests[1].tool_outputs[0]
