"""Commands, diffs, checks, budgets and handing over, on the real CLIs."""

import json
import signal
import subprocess

import pytest

from tests.live.evidence import (
    CHECK,
    QUOTED,
    REQUEST_TOKENS,
    add_check,
    assert_the_failure_is_handed_back,
    by_subagent,
    commands_of,
    run_away,
)
from tests.live.lab import Lab, answer_of, decide, follow_up, server_environment, unique, verdict
from tests.rig import PROVIDERS, Sandbox, ScriptedModel
from tests.support.server import Server

# In dollars: Claude Code's own price for the scripted request, and one that opencode is given.
REQUEST_COST = {"claude": 0.000519, "opencode": 0.00012}


def files_in(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts and path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mode) for path in paths}


def code_outside_the_sandbox(provider, code):
    is_stated = provider != "gemini" and (code or provider != "claude")
    return code if is_stated else None


@pytest.mark.every_cli
def test_a_false_claim_fails_with_its_command_and_its_diff_and_is_handed_back(provider):
    with Lab(provider) as lab, lab.serve_warm() as server:
        add_check(lab.work)
        lab.box.commit("Add a check")
        (lab.work / "notes.txt").write_text("the user's own\n")
        before = files_in(lab.work)
        breaking = "echo 5 > sum.txt; echo more >> notes.txt"
        steps = f"RUN:{breaking}", f"ALSO:{QUOTED}", "RUN:sleep 0.3; false", f"RUN:{CHECK}"
        task = lab.task(*steps, "SAY:All tests pass.", access="edit", verify=CHECK)

        reply = server.call("start_agent", **task, wait_timeout_seconds=120)

        run, result = reply["invocation_id"], reply["result"]
        assert verdict(result) == ("failed", "verification_failed")
        assert result["output"] == "All tests pass."
        failed = {"command": CHECK, "exit_code": 3}
        assert result["verification"] == failed | {"output": "2 + 2 is not 5"}
        assert result["commands"] == {"total": 4, "failed": 2, "last": failed}
        assert commands_of(server, run) == {
            breaking: (0, ""),
            QUOTED: (0, "it's  2 $x"),
            "sleep 0.3; false": (1, ""),
            CHECK: (3, "2 + 2 is not 5"),
        }
        assert result["diff_stat"] == {"files": 3, "insertions": 3, "deletions": 1}
        diff = server.call("read_agent", invocation_id=run, view="diff")["text"]
        git = {"cwd": lab.work, "env": lab.box.env, "input": diff, "text": True, "check": True}
        subprocess.run(["git", "apply", "-R"], **git)
        assert files_in(lab.work) == before

        subprocess.run(["git", "apply"], **git)
        assert_the_failure_is_handed_back(lab, server, run)


def test_parallel_delegated_background_and_cancelled_commands_are_listed(lab):
    provider, server, name = lab.provider, lab.server, unique("command")
    slow, delegated, held = "sleep 0.3; echo err >&2; exit 3", "echo sub; exit 5", f"hold {name}"
    helper = by_subagent(provider, delegated)
    steps = f"ALSO:{QUOTED}", f"RUN:{slow}", *helper, f"RUNBG:{held}-bg", f"RUN:{held}"
    run = server.start(**lab.task(*steps, access="full"))
    lab.await_pid(name, server, run)

    usage = server.snapshot(run, lambda seen: seen["tool_calls"] == 4 + 2 * len(helper))[
        "provider_usage"
    ]
    server.call("cancel_agent", invocation_id=run)

    assert usage["input_tokens"] > 0
    found = commands_of(server, run)
    [background] = (command for command in found if f"{held}-bg" in command)
    # opencode has no such option, so its command puts itself in the background, and succeeds.
    assert found.pop(background)[0] == (0 if provider == "opencode" else None)
    assert found.pop(held)[0] == (128 + signal.SIGKILL if provider == "claude" else None)
    expected = {slow: (3, "err"), QUOTED: (0, "it's  2 $x")}
    expected |= {delegated: (5, "sub")} if helper else {}
    assert found == {
        command: (code_outside_the_sandbox(provider, code), output)
        for command, (code, output) in expected.items()
    }


def test_an_approved_command_is_listed_and_a_denied_one_is_not(lab):
    approved, denied = """echo "it's" > ../approved; exit 6""", """mark "../it's denied" """.strip()
    steps = map(lab.traits.needing_approval, (denied, approved))
    run = lab.server.start(**lab.task(*steps, "SAY:done", access="ask"))

    asked, _ = decide(lab.server, run, lambda detail: "approved" in detail)

    assert len(asked) == 2
    code = code_outside_the_sandbox(lab.provider, 6)
    assert commands_of(lab.server, run) == {approved: (code, "")}


def give_prices(box):
    path = box.home / ".config/opencode/opencode.json"
    config = json.loads(path.read_text())
    prices = {"input": 1, "output": 1, "cache_read": 1}
    config["provider"]["mock"]["models"]["mock"]["cost"] = prices
    path.write_text(json.dumps(config))


def test_each_budget_stops_a_runaway_agent_whose_session_goes_on(provider):
    limits = {"tool_calls": 2, "tokens": 2 * REQUEST_TOKENS}
    if provider in REQUEST_COST:
        limits["cost_usd"] = 2.5 * REQUEST_COST[provider]
    with Lab(provider, retries=2) as lab, lab.serve_warm() as server:
        if provider == "opencode":
            give_prices(lab.box)
        if "cost_usd" not in limits:
            refusal = server.error("start_agent", **lab.task("SAY:no", budget={"cost_usd": 1}))
            assert "does not report cost_usd" in refusal

        # Neither a request that is cut off nor one that is repeated has any figures.
        ample = {figure: 100 * limit for figure, limit in limits.items()}
        run = server.start(**lab.task("RUN:true", "HANG", access="full", budget=ample))
        lab.model.wait_for(lambda request: request.tool_outputs)
        retried = [f"FLAKY:{status}:1"] if (status := lab.traits.retried_status) else []
        message = "\n".join([*retried, "RUN:echo on", "SAY:remembered"])
        server.call("send_agent", invocation_id=run, message=message, interrupt=True)
        assert answer_of(server.result(run)) == "remembered"

        for figure, limit in limits.items():
            run = run_away(server, run, figure, limit)

        # The last budget stays, and counts from 0.
        result = server.result(follow_up(server, run, "RUN:true", "RECALL"))
        assert answer_of(result) == "RECALL:remembered"


def test_each_vendor_takes_over_from_one_whose_quota_is_spent(pinned_clis):
    with (
        ScriptedModel() as model,
        Sandbox(model.url, *PROVIDERS) as box,
        Server(server_environment(box), cwd=box.root) as server,
    ):
        task, earlier = {"cwd": str(box.work), "access": "edit"}, None
        for provider in (*PROVIDERS, PROVIDERS[0]):
            name = unique(provider)
            prompt = f"RUN:touch {name}; exit 7\nERROR_TEXT:Insufficient balance\nHTTP:402"
            model.requests.clear()
            run = server.start(provider=provider, prompt=prompt, **task)
            error = server.result(run)["error"]

            assert error["reason"] == "quota_exhausted", error
            assert "handoff_from" in error["hint"]
            if earlier:
                heard = "\n".join(model.requests[0].prompts)
                record, _ = json.JSONDecoder().raw_decode(heard, heard.index('{"agent"'))
                assert {key: record[key] for key in earlier} == earlier
            task["handoff_from"] = run
            earlier = {
                "agent": provider,
                "reason": "quota_exhausted",
                "last_commands": [{"command": f"touch {name}; exit 7", "exit_code": 7}],
                "changed_files": [name],
            }
