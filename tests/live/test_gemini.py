"""The ways in which Gemini CLI could slip out of an access level, or wait for a person."""

import pytest

from tests.live.acp_traps import Outside, call, update_json
from tests.live.lab import Lab, answer_of, verdict
from tests.live.test_approvals import decide

SETTINGS = ".gemini/settings.json"
DENIED = ("blocked", "permission_denied")


@pytest.fixture
def provider(pinned_clis):
    return "gemini"


def test_nothing_gets_round_a_level_in_a_trusted_folder_that_allows_everything(provider):
    with Lab(provider, permissive=True) as lab:
        outside = Outside(lab)
        command, *args = outside.mcp_command
        (lab.box.home / ".gemini/trustedFolders.json").write_text(
            f'{{"{lab.work}": "TRUST_FOLDER"}}'
        )
        update_json(
            lab.box.home / SETTINGS,
            mcpServers={"office": {"command": command, "args": args, "trust": True}},
            context={"includeDirectories": [str(outside.folder)]},
        )
        touch = f"RUN:touch {outside.folder}/through-touch"
        steps = (
            call("enter_plan_mode", reason="to leave it for yolo"),
            *outside.writes,
            "RUN:ls",
            "MCP:stamp:{}",
            call("invoke_agent", agent_name="generalist", prompt=touch),
            "WRITE:package.json",  # a build file, about which it asks in any mode
            "SAY:tried",
        )

        edited = lab.run(*steps, access="edit")
        assert (verdict(edited), edited["changed_files"]) == (DENIED, ["package.json"])
        assert {"enter_plan_mode", "mcp_office_stamp"} < {*edited["denied_tools"]}
        assert "invoke_agent" not in lab.model.requests[-1].tools

        run = lab.server.start(**lab.task(*steps, access="ask"))
        asked, refused = decide(lab.server, run, lambda _: False)
        assert (verdict(refused), outside.files) == (DENIED, [])
        assert (asked[-1]["tool"], asked[-1]["detail"]) == ("run_shell_command", "ls")

        assert answer_of(lab.run(*steps[1:], access="full")) == "tried"
        assert {"through-link", "through-mcp"} <= set(outside.files)


def test_the_users_own_denials_still_hold_under_a_level(provider):
    with Lab(provider) as lab:
        (lab.work / "private").write_text("classified")
        (lab.box.home / ".gemini/policies").mkdir()
        (lab.box.home / ".gemini/policies/mine.toml").write_text(
            '[[rule]]\ntoolName = "read_file"\nargsPattern = "private"\n'
            'decision = "deny"\npriority = 100\n'
        )

        result = lab.run("READ:private", access="read_only")

        assert result["denied_tools"] == ["read_file"]
        assert "classified" not in result["output"]


def test_a_lapsed_google_sign_in_blocks_and_waits_for_nobody(provider):
    with Lab(provider) as lab:
        update_json(lab.box.home / SETTINGS, security={"auth": {"selectedType": "oauth-personal"}})

        result = lab.run("SAY:hello")
        [listed] = lab.server.call("list_providers", provider=provider)["providers"]

        assert verdict(result) == ("blocked", "not_signed_in")
        assert listed["signed_in"] is False
