"""CodeBuddy's own options, and the places where its `result` would mislead."""

import pytest

from tests.live.lab import Lab, follow_up, verdict
from tests.live.stream_json_traps import assert_ask_holds, assert_no_link_leads_out


@pytest.fixture
def provider(pinned_clis):
    return "codebuddy"


def test_no_edit_follows_a_link_out_of_cwd(provider):
    with Lab(provider) as lab:
        assert_no_link_leads_out(lab)


def test_nothing_gets_round_ask(provider):
    with Lab(provider, permissive=True) as lab:
        assert_ask_holds(lab, f"{lab.work}/.codebuddy/settings.local.json")


def test_options_take_effect_and_no_turn_is_given_a_stale_answer_or_denial(lab):
    outside = lab.folder("outside") / "file"
    options = {
        "model": "gpt-5.5",  # it sends an effort only for a model in its catalogue
        "effort": "high",
        "permission_mode": "acceptEdits",
        "fallback_model": lab.models[1],
    }
    steps = "WRITE:accepted", f"WRITE:{outside}", "RUN:ls", "SAY:edited"
    with lab.serve_warm() as server:
        run = server.start(**lab.task(*steps, provider_options=options))
        edited = server.result(run)

        assert (lab.model.requests[0].model, lab.model.requests[0].effort) == ("gpt-5.5", "high")
        assert (edited["output"], edited["denied_tools"]) == ("edited", ["Write", "Bash"])
        assert edited["changed_files"] == ["accepted"]
        assert not outside.exists()

        run = follow_up(server, run, "EMPTY")
        silent = server.result(run)

        assert (verdict(silent), silent["output"]) == (("failed", "empty_answer"), "")
        assert silent["provider_usage"] == {}

        stuck = server.result(follow_up(server, run, *["TOOL:Invented:{}"] * 3, "SAY:never"))

        assert verdict(stuck) == ("failed", "unknown")
        assert "Invented" in stuck["error"]["message"]
