"""What the drivers report of commands, and of usage while a turn is running."""

import pytest

from agentnave.adapters.providers.antigravity.tui import AntigravityTui
from agentnave.adapters.providers.codebuddy.shell_report import bare_output
from agentnave.adapters.providers.codex.transcript import signals_in
from agentnave.adapters.providers.codex.wrapping import unwrapped
from agentnave.domain.budget import Budget
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.usage import Usage
from tests.rig.clis import PROVIDERS
from tests.support.requests import make_request
from tests.support.transcripts import Playback, load

REQUEST = {"prompt": "go", "cwd": "/work"}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_request_counts_once_before_the_turn_ends(provider):
    fixture = load(provider, "answer")
    playback, inputs = Playback(provider, fixture["request"]), set()
    for step in fixture["steps"]:
        if not playback.play([step]).progress.turn_end:
            inputs.add(playback.progress.usage_so_far.input_tokens)

    each = 120 if provider == "gemini" else 70
    assert inputs == {None, each, 2 * each}
    assert playback.progress.usage_so_far == playback.progress.usage


def test_claudes_replies_count_once_though_a_sub_agents_come_between():
    def reply(reply_id, agent=None):
        body = {"id": reply_id, "usage": {"input_tokens": 10, "output_tokens": 1}}
        return {"type": "assistant", "message": body, "parent_tool_use_id": agent}

    end = {"type": "message_delta", "usage": {"input_tokens": 10, "output_tokens": 7}}
    lines = reply("a"), reply("b", "task"), reply("a"), {"type": "stream_event", "event": end}
    playback = Playback("claude", REQUEST).play([{"call": ["begin_turn", "go", None]}])

    playback.play({"stdout": line} for line in lines)

    assert playback.progress.usage_so_far == Usage(None, None, 20, 0, 7)


@pytest.mark.parametrize(("limit", "flag"), [(0, "1e-09"), (1, "1"), (5, "2.0")])
def test_claude_is_given_the_lower_of_two_limits_of_cost(limit, flag):
    request = REQUEST | {
        "budget": Budget(cost_usd=limit),
        "options": {"max_budget_usd": 2},
    }

    assert Playback("claude", request).args[-1] == f"--max-budget-usd={flag}"


def test_antigravitys_window_takes_no_budget():
    with pytest.raises(InvalidRequest, match="does not report tool_calls"):
        Budget(tool_calls=1).check("antigravity", AntigravityTui.profile.budgets)


def test_a_call_of_groks_subagent_does_not_cut_the_answer_short():
    fixture = load("grok", "answer")
    steps = fixture["steps"]
    last_text = max(place for place, step in enumerate(steps) if "agent_message_chunk" in str(step))
    call = {"sessionUpdate": "tool_call", "toolCallId": "aside", "title": "read_file"}
    params = {"sessionId": "a subagent's", "update": call}
    steps.insert(last_text, {"stdout": {"method": "session/update", "params": params}})

    playback = Playback("grok", fixture["request"]).play(steps)

    assert playback.progress.tool_calls == 2
    assert playback.result()["output"] == fixture["expected"]["output"]


@pytest.mark.parametrize(
    ("wrapped", "command"),
    [
        ("/bin/bash -lc false", "false"),
        (r'''/bin/zsh -c "echo \"it's\" "'$x \$y'"\\n"''', r"""echo "it's" $x \$y\n"""),
        ("/bin/bash -lc 'a\nb'", "a\nb"),
        ("/bin/bash -lc 'unclosed", ""),
        ("/bin/bash -lc one two", ""),
        ("./bash -lc true", ""),
    ],
)
def test_codexs_wrapping_is_taken_off_only_if_that_is_certain(wrapped, command):
    assert unwrapped(wrapped) == command


def test_a_command_in_codexs_window_has_its_own_duration():
    item = {"type": "CommandExecution", "command": ["bash", "-lc", "a  b"], "exit_code": 1}
    payload = {
        "type": "item_completed",
        "item": item,
        "started_at_ms": 500,
        "completed_at_ms": 2000,
    }
    progress = Playback("codex", REQUEST).progress
    for signal in signals_in(
        {"type": "event_msg", "payload": payload}, make_request("codex", **REQUEST)
    ):
        progress.apply(signal, 9)

    [command] = progress.commands.take_unsaved()
    assert (command.command, command.exit_code, command.seconds) == ("a  b", 1, 1.5)


@pytest.mark.parametrize(
    ("report", "output"),
    [
        ("Command: ls\nStdout: a\n\nStderr: b\n\nExit Code: 1\nSignal: (none)\nNote", "a\nb\nNote"),
        (
            "Command: ls\nStdout: a\nExit Code: 0\n\nStderr: (empty)\nExit Code: 1\nSignal: (none)",
            "a\nExit Code: 0",
        ),
        ("Command: ls\nStatus: timed out", "Command: ls\nStatus: timed out"),
    ],
)
def test_codebuddys_labels_are_taken_off_only_a_whole_report(report, output):
    assert bare_output("ls", report) == output
