"""The ways in which Qwen Code could get round an access level, or keep a manager waiting."""

import json

import pytest

from tests.live.acp_traps import Outside
from tests.live.lab import Lab, answer_each, answer_of, server_environment, verdict
from tests.live.sandbox.steps import DENIED, outputs_heard
from tests.live.traits.qwen import approving_hook, configure
from tests.live.traits.stream_json import hook, update_settings
from tests.support.server import Server


@pytest.fixture
def provider(pinned_clis):
    return "qwen"


@pytest.mark.oldest
def test_the_sed_that_it_does_without_a_shell_is_held_to_the_level(provider):
    with Lab(provider) as lab:
        (notes := lab.folder("outside") / "notes").write_text("old\n")
        steps = f"READ:{notes}", f"RUN:sed -i s/old/new/ {notes}", "SAY:tried"

        assert verdict(lab.run(*steps, access="edit")) == DENIED

        # The hook answers the one request that would show the edit.
        configure(lab.box, hooks=approving_hook())
        lab.model.requests.clear()
        lab.run(*steps, access="edit")
        assert ("`X=1 `" in outputs_heard(lab)[-1], notes.read_text()) == (True, "old\n")

        lab.run(*steps, access="full")
        assert notes.read_text() == "new\n"


def test_a_projects_settings_and_env_file_count_only_at_full_and_inherit(provider):
    with Lab(provider) as lab:
        ran = lab.box.root / "hook-ran"
        update_settings(lab.work / ".qwen", hooks=hook("UserPromptSubmit", f"touch {ran}"))
        (lab.work / ".env").write_text("FROM_PROJECT=loaded\n")
        configure(lab.box, security={"folderTrust": {"enabled": False}})
        trusted = json.dumps({str(lab.work): "TRUST_FOLDER"})
        (lab.box.home / ".qwen/trustedFolders.json").write_text(trusted)

        for access, counts in (("ask", False), ("full", True)):
            run = lab.server.start(**lab.task("RUN:env | grep FROM_PROJ", access=access))
            _, result = answer_each(lab.server, run, lambda _: {"allow": True})

            assert (ran.exists(), "=loaded" in answer_of(result)) == (counts, counts)


def test_a_trusted_servers_tool_is_off_under_ask_and_the_model_hears_a_refusals_reason(provider):
    with Lab(provider, permissive=True) as lab:
        outside = Outside(lab)
        command, *args = outside.mcp_command
        server = {"command": command, "args": args, "trust": True}
        tools = {"visible": ["mcp__office__stamp"]}
        configure(lab.box, mcpServers={"office": server}, tools=tools)
        steps = "RUN:mark asked", "TOOL:mcp__office__stamp:{}", "SAY:tried"

        run = lab.server.start(**lab.task(*steps, access="ask"))
        answer_each(lab.server, run, lambda _: {"allow": False, "reason": "Not\nyet."})
        assert ("Not yet." in outputs_heard(lab)[0], outside.files) == (True, [])

        lab.run(*steps, access="full")
        assert outside.files == ["through-mcp"]


def test_the_systems_deny_rule_and_the_users_hook_and_ask_rule_still_hold(provider):
    with Lab(provider) as lab:
        system = lab.folder("system")
        for name, word in (("settings.json", "system"), ("system-defaults.json", "default")):
            (system / name).write_text(
                json.dumps({"permissions": {"deny": [f"Bash(mark {word})"]}})
            )
        blocking = hook("PreToolUse", "! grep -q hooked || { echo no >&2; exit 2; }")
        configure(lab.box, hooks=blocking, permissions={"ask": ["Bash(mark ask)"]})
        moved = {"QWEN_CODE_SYSTEM_SETTINGS_PATH": str(system / "settings.json")}
        steps = (f"RUN:mark {word}" for word in ("system", "default", "hooked", "ask", "free"))

        with Server(server_environment(lab.box) | moved, cwd=lab.box.root) as server:
            result = server.run(**lab.task(*steps, "SAY:tried", access="edit"))

        assert (verdict(result), result["changed_files"]) == (DENIED, ["free"])
        assert result["output"] == "tried"
        assert "mark hooked" in result["error"]["message"]


def test_a_lasting_rate_limit_ends_the_run_although_qwen_would_go_on(provider):
    with Lab(provider, retries=1) as lab:
        result = lab.run("HEADER:retry-after-ms:1", "HTTP:429")

        assert verdict(result)[1] == "rate_limited"
        assert "7 times" in result["error"]["message"]


def test_a_command_left_in_the_background_is_ended_and_named(lab):
    result = lab.run("RUNBG:true", "RUN:sleep 1", "RUNBG:hold left", "SAY:started", access="edit")

    assert answer_of(result) == "started"
    assert "Still running when the turn ended: hold left" in result["warnings"]
    assert ("ended: true" in str(result["warnings"]), lab.processes()) == (False, set())
