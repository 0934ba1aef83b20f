"""opencode's own options, and the gaps in its ACP channel that the plugin closes."""

import pytest

from tests.live.acp_traps import Outside, call, update_json
from tests.live.lab import Lab, answer_of, tokens_of, unique, verdict
from tests.live.test_approvals import decide

CONFIG = ".config/opencode/opencode.json"
DENIED = ("blocked", "permission_denied")


@pytest.fixture
def provider(pinned_clis):
    return "opencode"


def delegate(prompt):
    return call("task", prompt=prompt, description="help", subagent_type="general")


def test_a_named_agent_applies_to_its_own_run_and_an_unknown_one_is_not_replaced(provider):
    with Lab(provider) as lab:
        reviewer = {"mode": "primary", "prompt": "You are the reviewer."}
        update_json(lab.box.home / CONFIG, agent={"reviewer": reviewer})

        first = lab.run("SAY:reviewed", provider_options={"agent": "reviewer"})
        lab.run("SAY:built", session_id=first["session_id"])
        unknown = lab.run("SAY:never", provider_options={"agent": "nobody"})

        was_reviewer = [reviewer["prompt"] in request.system for request in lab.model.requests]
        assert first["auth_source"] == "mock (config)"
        assert was_reviewer == [True, False]
        assert "'nobody'" in unknown["error"]["message"]


def test_no_link_subagent_mcp_tool_or_bare_redirection_gets_round_ask(provider):
    with Lab(provider, permissive=True) as lab:
        outside, inner = Outside(lab), lab.work / "inner"
        office = {"type": "local", "command": outside.mcp_command}
        update_json(lab.box.home / CONFIG, mcp={"office": office})
        redirect = f"> {outside.folder}/through-redirection"
        escapes = *outside.writes, f"RUN:{redirect}", "MCP:stamp:{}", delegate(outside.writes[0])

        run = lab.server.start(**lab.task(*escapes, "WRITE:new/inside", access="ask"))
        asked, result = decide(lab.server, run, lambda _: False)

        assert (verdict(result), result["changed_files"]) == (DENIED, ["new/inside"])
        assert result["denied_tools"] == ["write", "bash", "office_stamp", "task"]
        assert asked[0]["detail"].endswith(
            f"/through-link (a link to {outside.folder}/through-link)"
        )
        assert asked[3]["detail"] == redirect
        assert outside.files == []

        # opencode's own boundary is the repository, not the directory.
        inner.mkdir()
        result = lab.run("WRITE:../beside", "MCP:stamp:{}", access="edit", cwd=str(inner))

        assert (verdict(result), result["changed_files"], outside.files) == (DENIED, [], [])


def test_the_plugin_loads_offline_and_leaves_the_models_npm_as_it_was(provider):
    with Lab(provider) as lab:
        (lab.box.home / ".config/opencode/package-lock.json").unlink()

        result = lab.run("RUN:echo retries=$npm_config_fetch_retries.")

        assert answer_of(result).strip() == "DONE:retries=."
        lab.assert_tokens(result, 2)


def test_a_session_is_not_resumed_from_a_directory_in_which_it_would_not_work(lab):
    inner = lab.work / unique("inner")
    inner.mkdir()
    session_id = lab.run("SAY:here")["session_id"]

    with lab.serve() as stranger:  # it does not know where the session began
        moved = stranger.run(**lab.task("RUN:pwd", session_id=session_id, cwd=str(inner)))

    assert (verdict(moved), len(lab.model.requests)) == (("failed", "session_not_found"), 1)


def test_a_subagents_permission_request_is_answered_and_its_tokens_count(lab):
    outside = Outside(lab)
    steps = delegate(f"WRITE:{outside.folder}/file"), "SAY:parent"

    refused = lab.run(*steps)
    assert (verdict(refused), refused["output"], outside.files) == (DENIED, "parent", [])

    allowed = lab.run(*steps, access="full")
    assert (answer_of(allowed), outside.files) == ("parent", ["file"])
    assert allowed["provider_usage"] == {"num_turns": 2, **tokens_of(4)}


def test_the_cost_is_that_of_each_run_and_a_rate_limit_shows_as_a_retry(provider):
    with Lab(provider) as lab:
        config = lab.box.home / CONFIG
        prices = '"mock": {"cost": {"input": 1000, "output": 10000, "cache_read": 100}}'
        config.write_text(config.read_text().replace('"mock": {}', prices))

        first = lab.run("RUN:true", "SAY:paid")
        run = lab.server.start(**lab.task("HTTP:429", session_id=first["session_id"]))
        lab.server.snapshot(run, lambda seen: "retrying" in seen)
        stopped = lab.server.call("cancel_agent", invocation_id=run)["result"]

        assert first["provider_usage"]["total_cost_usd"] == pytest.approx(2 * (0.07 + 0.2 + 0.003))
        assert (verdict(stopped), stopped["provider_usage"]) == (("cancelled", "rate_limited"), {})


def test_with_no_settings_at_all_it_removes_a_file_and_the_result_warns(lab):
    doomed = lab.work / "doomed"
    doomed.touch()
    with lab.serve() as server:
        result = server.run(**lab.task(f"RUN:rm {doomed}", "SAY:removed"))

    assert (answer_of(result), doomed.exists()) == ("removed", False)
    assert result["warnings"][0].startswith("It ran commands unasked")
