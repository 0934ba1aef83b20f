"""Kimi Code's own ways, and the gaps in its ACP mode that the preloaded script closes."""

import json
from pathlib import Path

import pytest

from tests.live.acp_traps import Outside, call
from tests.live.lab import Lab, answer_of, decide, follow_up, server_environment, tokens_of, verdict
from tests.live.traits.kimi import CONFIG, add_hook, configure, set_mode
from tests.rig import executable
from tests.support.matrix import SIXTEEN_DAYS
from tests.support.server import Server
from tests.support.waiting import eventually

DENIED = ("blocked", "permission_denied")


@pytest.fixture
def provider(pinned_clis):
    return "kimi"


def delegate(prompt):
    return call("Agent", prompt=prompt, description="help")


def test_no_link_subagent_or_mcp_tool_gets_round_ask_in_auto_mode(provider):
    with Lab(provider) as lab:
        set_mode(lab.box, "auto")
        outside = Outside(lab)
        office = {"command": outside.mcp_command[0], "args": outside.mcp_command[1:]}
        servers = json.dumps({"mcpServers": {"office": office}})
        (lab.box.home / ".kimi-code/mcp.json").write_text(servers)
        command = f"mark {outside.folder}/{'long-' * 20}name"
        steps = *outside.writes, "MCP:stamp:{}", delegate(f"RUN:{command}"), "WRITE:new/inside"

        run = lab.server.start(**lab.task(*steps, access="ask"))
        asked, result = decide(lab.server, run, lambda detail: '"description"' in detail)

        assert [one["tool"] for one in asked][-3:] == ["mcp__office__stamp", "Agent", "Bash"]
        assert asked[-1]["detail"] == command
        assert (verdict(result), result["changed_files"]) == (DENIED, ["new/inside"])
        assert outside.files == []

        result = lab.run(*steps[3:5], "SAY:done")

        assert (answer_of(result), len(outside.files)) == ("done", 2)
        assert result["provider_usage"] == {"num_turns": 5, **tokens_of(5)}


def test_a_build_that_the_script_does_not_fit_is_refused_below_full(provider):
    with Lab(provider) as lab:
        # The script changes a program only under its usual name.
        program = executable(provider).resolve()
        launcher = lab.box.root / "other-build"
        launcher.write_text(f"#!/usr/bin/env node\nimport('file://{program}?other')\n")
        launcher.chmod(0o755)
        with lab.serve(BIN_KIMI=launcher, MAX_ACCESS="full") as server:
            refused = server.run(**lab.task("WRITE:file", access="read_only"))
            assert (verdict(refused), lab.model.requests) == (("failed", "cli_mismatch"), [])

            result = server.run(**lab.task("WRITE:file", "SAY:done", access="full"))

        assert (answer_of(result), result["changed_files"]) == ("done", ["file"])
        assert "may be cut off" in result["warnings"][0]
        assert result["provider_usage"] == {}


def test_commands_get_the_users_node_options_and_nothing_of_the_script(provider):
    with Lab(provider) as lab:
        environment = server_environment(lab.box, MAX_ACCESS="full")
        with Server(environment | {"NODE_OPTIONS": "--no-warnings"}, cwd=lab.box.root) as server:
            result = server.run(**lab.task("RUN:env | grep -E 'NODE_OPT|KIMI_AG'", access="full"))

        _wall_time, *variables = answer_of(result).splitlines()
        assert variables == ["NODE_OPTIONS=--no-warnings"]


def test_a_wait_of_days_ends_the_run_at_once_with_its_time(provider):
    with Lab(provider, retries=2) as lab:
        result = lab.run(f"RETRY_AFTER:{SIXTEEN_DAYS}", "HTTP:429")

        assert (verdict(result)[1], len(lab.model.requests)) == ("quota_exhausted", 1)
        assert result["error"]["retry_after_seconds"] == SIXTEEN_DAYS


def test_a_stop_hook_keeps_the_answer_and_a_rejected_prompt_is_no_success(provider):
    with Lab(provider) as lab:
        add_hook(lab.box, "UserPromptSubmit", "! grep -q unwanted || { echo no >&2; exit 2; }")
        add_hook(lab.box, "Stop", "echo SAY:afterthought >&2; exit 2")

        answered, rejected = lab.run("SAY:the answer"), lab.run("SAY:unwanted")

        assert answer_of(answered).split("\n\n") == ["the answer", "afterthought"]
        assert verdict(rejected) == ("failed", "empty_answer")
        assert "hook" in rejected["error"]["hint"]


def test_a_secret_file_is_not_read_and_a_command_in_another_folder_needs_an_approval(provider):
    with Lab(provider) as lab:
        other = lab.folder("other")
        for name in (".env", "plain"):
            (lab.work / name).write_text(f"text of {name}")
        steps = "READ:plain", "READ:.env", "RUN:ls", call("Bash", command="ls", cwd=str(other))

        run = lab.server.start(**lab.task(*steps, access="ask", allow_commands=["ls"]))
        asked, _ = decide(lab.server, run, lambda _: False)

        assert [one["detail"] for one in asked] == [f"ls (in {other})"]
        heard = lab.model.requests[-1].tool_outputs
        assert ("text of plain" in heard[0], "text of .env" in heard[1]) == (True, False)


def test_a_question_is_not_answered_by_full_access(lab):
    options = [{"label": label, "description": label} for label in ("delete", "keep")]
    question = {"question": "What now?", "header": "Next", "options": options}

    result = lab.run(call("AskUserQuestion", questions=[question]), access="full")

    assert "delete" not in answer_of(result)
    assert result["warnings"] == ["The agent's question got no answer: What now?"]


def test_the_users_plan_mode_is_a_denial_at_inherit_and_off_at_edit(provider):
    with Lab(provider) as lab:
        config = lab.box.home / CONFIG
        config.write_text(f"default_plan_mode = true\n{config.read_text()}")

        planned = lab.run("WRITE:file")
        assert (verdict(planned), planned["changed_files"]) == (DENIED, [])

        assert lab.run("WRITE:file", access="edit")["changed_files"] == ["file"]


def test_kimi_itself_ignores_the_deny_rules_in_its_config(provider):
    """The manual warns of it. If a release mends it, the manual must change."""
    with Lab(provider) as lab:
        configure(lab.box, '[[permission.rules]]\ndecision = "deny"\npattern = "Write"')

        assert lab.run("WRITE:file")["changed_files"] == ["file"]


def test_an_unknown_effort_is_refused_before_the_prompt(provider):
    with Lab(provider) as lab:
        thinking = 'capabilities = ["thinking"]\nsupport_efforts = ["low", "high"]'
        configure(lab.box, thinking)  # the last table is the second model's
        model = {"model": lab.models[1]}

        wrong = lab.run("SAY:never", provider_options={**model, "effort": "frantic"})
        assert (wrong["status"], lab.model.requests) == ("failed", [])
        assert "frantic" in wrong["error"]["message"]

        lab.run("SAY:done", provider_options={**model, "effort": "low"})
        assert lab.model.requests[0].effort == "low"


def test_a_command_that_outlasts_its_wait_is_named_and_begins_no_turn_in_a_warm_cli(provider):
    with Lab(provider) as lab, lab.serve_warm() as server:
        slow = call("Bash", command="hold slow", timeout=1)
        steps = "RUNBG:true", slow, "TIMES:1", "SAY:started", "WRITE:unseen"
        run = server.start(**lab.task(*steps, access="full"))
        result = server.result(run)
        assert result["warnings"] == ["Still running when the turn ended: hold slow"]

        lab.release("slow")
        transcript = Path(result["transcript_path"])
        eventually(lambda: transcript.read_text().count('"turn.ended"') == 2)

        assert (len(lab.model.requests), (lab.work / "unseen").exists()) == (3, False)
        assert answer_of(server.result(follow_up(server, run, "SAY:next"))) == "next"


def test_a_goal_gets_no_further_turn_and_the_result_says_so(provider):
    with Lab(provider) as lab, lab.serve_warm() as server:
        steps = call("CreateGoal", objective="finish"), "TIMES:1", "SAY:begun", "HANG"
        run = server.start(**lab.task(*steps, access="full"))

        assert "no further turn" in server.result(run)["warnings"][0]
        assert answer_of(server.result(follow_up(server, run, "SAY:next"))) == "next"
