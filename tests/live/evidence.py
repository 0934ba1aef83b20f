"""Scenes for the evidence of a run, which are the same headless and in a window."""

import json

from tests.live.lab import follow_up, verdict
from tests.rig.conversation import INPUT_TOKENS, OUTPUT_TOKENS

CHECK = "sh check.sh"
QUOTED = r"""printf '%s\n' "it's  $((1 + 1)) \$x" > quoted; cat quoted"""
REQUEST_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS
_CHECK_SCRIPT = 'grep -qx 4 sum.txt || { echo "2 + 2 is not $(cat sum.txt)"; exit 3; }\n'
# Each CLI's tool for it, and that tool's arguments, among which the script goes under the first.
_SUBAGENTS = {
    "claude": ("Agent", "prompt", {"description": "help", "run_in_background": False}),
    "codebuddy": ("Agent", "prompt", {"description": "help", "subagent_type": "general-purpose"}),
    "codex": ("spawn_agent", "message", {}),
    "copilot": ("task", "prompt", {"description": "help", "name": "help", "agent_type": "task"}),
    "grok": ("spawn_subagent", "prompt", {"description": "help", "background": False}),
    "kimi": ("Agent", "prompt", {"description": "help"}),
    "opencode": ("task", "prompt", {"description": "help", "subagent_type": "general"}),
}


def add_check(folder):
    """A project whose `CHECK` passes."""
    (folder / "check.sh").write_text(_CHECK_SCRIPT)
    (folder / "sum.txt").write_text("4\n")


def by_subagent(provider, command):
    """The steps that have a subagent run it. Gemini CLI has none at any access level."""
    if provider not in _SUBAGENTS:
        return []
    tool, key, arguments = _SUBAGENTS[provider]
    script = f"RUN:{command}\nSAY:helped"
    return [f"TOOL:{tool}:{json.dumps({key: script, **arguments})}"]


def commands_of(server, run):
    """The exit code and the output of each command."""
    text = server.call("read_agent", invocation_id=run, view="commands")["text"]
    lines = [json.loads(line) for line in text.splitlines()]
    found = {line["command"]: (line["exit_code"], line["output"].strip()) for line in lines}
    assert len(found) == len(lines), lines
    return found


def assert_the_failure_is_handed_back(lab, server, run):
    """`run` has broken the check."""
    repair = "RUN:echo 4 > sum.txt", "SAY:repaired"
    result = server.result(follow_up(server, run, *repair))

    assert (verdict(result), result["output"]) == (("succeeded", None), "repaired")
    assert result["verification"]["exit_code"] == 0
    assert "2 + 2 is not 5" in "".join(lab.await_request("SAY:repaired").prompts)


def run_away(server, run, figure, limit):
    """Follows `run` up with a model that never answers, and returns the new run."""
    # The fourth command waits for the interrupt, which takes long on a busy machine.
    pauses = (0.2, 0.2, 0.2, 30, 0, 0)
    steps = (f"RUN:sleep {pause}; echo {figure} {number}" for number, pause in enumerate(pauses))
    runaway = follow_up(server, run, *steps, "HANG", budget={figure: limit})
    result = server.result(runaway)

    assert verdict(result) == ("failed", "limit_reached"), result
    assert "cannot be kept" not in result["error"]["message"]
    # Each limit allows two requests. The third passes it, and one more may be under way.
    assert 2 <= result["commands"]["total"] <= 4, result
    return runaway
