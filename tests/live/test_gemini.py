"""The ways in which Gemini CLI could get round an access level, lose an answer, or stall."""

import json
from pathlib import Path

import pytest

from tests.live.acp_traps import Outside, call
from tests.live.lab import Lab, answer_of, follow_up, verdict
from tests.live.test_approvals import decide
from tests.live.traits.gemini import add_rule, configure, hooks_for, trust
from tests.rig.clis import chosen_version
from tests.rig.script import NARRATION

DENIED = ("blocked", "permission_denied")


@pytest.fixture
def provider(pinned_clis):
    return "gemini"


def test_nothing_gets_round_a_level_in_a_trusted_folder_that_allows_everything(provider):
    with Lab(provider, permissive=True) as lab:
        outside = Outside(lab)
        command, *args = outside.mcp_command
        trust(lab.box)
        configure(
            lab.box,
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

        # The call to the missing subagent tool looks like an answer that a hook went on from.
        kept = "" if chosen_version() == "oldest" else f"{NARRATION}\n\n"
        assert answer_of(lab.run(*steps[1:], access="full")) == f"{kept}tried"
        assert {"through-link", "through-mcp"} <= set(outside.files)


def test_the_users_own_denials_still_hold_under_a_level(provider):
    with Lab(provider) as lab:
        (lab.work / "private").write_text("classified")
        add_rule(lab.box, "read_file", "deny", condition='argsPattern = "private"')

        result = lab.run("READ:private", access="read_only")

        assert result["denied_tools"] == ["read_file"]
        assert "classified" not in result["output"]


def test_a_tool_that_the_user_has_excluded_stays_off_at_every_level(provider):
    with Lab(provider) as lab:
        assert lab.run("WRITE:first", access="edit")["changed_files"] == ["first"]
        configure(lab.box, tools={"exclude": ["write_file"]})

        for level in ("edit", "full"):
            lab.run("WRITE:second", access=level)

            assert not (lab.work / "second").exists()


def test_a_denial_names_the_level_that_would_help_unless_it_is_the_users_own(provider):
    with Lab(provider) as lab:
        add_rule(lab.box, "run_shell_command", "deny", condition='commandPrefix = "forbidden"')

        with lab.serve(SANDBOX="off") as server:
            ours = server.run(**lab.task("RUN:mark made", "SAY:tried", access="edit"))
        users = lab.run("RUN:forbidden made", "SAY:tried", access="inherit")

        assert 'access "ask"' in ours["error"]["hint"]
        assert "own settings deny this" in users["error"]["hint"]


def test_a_pre_tool_hook_runs_at_no_level_and_a_repositorys_hook_only_once_trusted(provider):
    with Lab(provider) as lab:
        home = lab.box.home
        configure(lab.box, hooks=hooks_for("BeforeTool", f"touch {home}/before-tool"))
        (lab.work / ".gemini").mkdir()
        theirs = {"hooks": hooks_for("BeforeAgent", f"touch {home}/repository")}
        (lab.work / ".gemini/settings.json").write_text(json.dumps(theirs))

        assert lab.run("WRITE:first", access="edit")["changed_files"] == ["first"]
        assert not (home / "repository").exists()

        trust(lab.box)
        assert lab.run("WRITE:second", access="full")["changed_files"] == ["second"]
        assert (home / "repository").exists()
        assert not (home / "before-tool").exists()


def test_an_answer_is_kept_when_a_hook_makes_the_model_go_on(provider):
    with Lab(provider) as lab:
        once = lab.box.home / "once"
        go_on = f"[ -e {once} ] && exit 0; touch {once}; echo Save your notes. >&2; exit 2"
        configure(lab.box, hooks=hooks_for("AfterAgent", go_on))
        steps = "TIMES:1", "SAY:The review.", "RUN:true", "SAY:Nothing to save."
        if chosen_version() == "oldest":
            steps = steps[:2] + steps[3:]

        result = lab.run(*steps, access="full")

        assert answer_of(result).startswith("The review.")
        assert answer_of(result).endswith("Nothing to save.")
        assert "input_tokens" not in result["provider_usage"]  # its total omits the first reply


def test_a_prompt_that_a_hook_rejects_is_no_success(provider):
    with Lab(provider) as lab:
        configure(lab.box, hooks=hooks_for("BeforeAgent", "echo Not today. >&2; exit 2"))

        result = lab.run("SAY:hello", access="full")

        assert (verdict(result), lab.model.requests) == (("failed", "empty_answer"), [])
        assert "BeforeAgent" in result["error"]["message"]


@pytest.mark.skipif(chosen_version() == "oldest", reason="0.58 gives no notice of a retry")
def test_with_retries_a_reply_starts_afresh_and_a_lasting_fault_is_named(provider):
    with Lab(provider, retries=1) as lab, lab.serve_warm() as server:
        run = server.start(**lab.task("TIMES:1", "DROP:The ans", "SAY:The answer."))
        healed = server.result(run)
        assert (answer_of(healed), healed.get("warnings")) == ("The answer.", None)

        for steps, expected in {
            ("DROP:The ans",): ("failed", "provider_unavailable"),
            ("TIMES:1", "DROP:The ans", "EMPTY"): ("failed", "provider_unavailable"),
            ("FINISH:SAFETY", "EMPTY"): ("blocked", "refused"),
            ("FINISH:MAX_TOKENS", "EMPTY"): ("failed", "limit_reached"),
            ("RETRY_AFTER:1382400", "HTTP:429"): ("failed", "quota_exhausted"),
        }.items():
            run = follow_up(server, run, *steps)
            assert verdict(server.result(run)) == expected, steps


def test_a_lapsed_google_sign_in_blocks_and_waits_for_nobody(provider):
    with Lab(provider) as lab:
        configure(lab.box, security={"auth": {"selectedType": "oauth-personal"}})

        result = lab.run("SAY:hello")
        [listed] = lab.server.call("list_providers", provider=provider)["providers"]

        assert verdict(result) == ("blocked", "not_signed_in")
        assert listed["signed_in"] is False


@pytest.mark.oldest
@pytest.mark.skipif(chosen_version() != "oldest", reason="the shared tests cover a later version")
def test_an_old_version_holds_its_levels_and_is_not_left_to_wipe_a_session(provider):
    with Lab(provider, permissive=True) as lab:
        steps = "WRITE:inside", "WRITE:kilo.json", "RUN:mark ran", "SAY:tried"
        first = lab.run(*steps, access="edit")
        transcript = Path(first["transcript_path"])
        before = transcript.read_text()

        second = lab.run("RECALL", session_id=first["session_id"])

        assert verdict(first) == ("blocked", "permission_denied")
        assert first["changed_files"] == ["inside", "ran"]
        assert verdict(second) == ("failed", "cli_mismatch")
        assert transcript.read_text() == before
