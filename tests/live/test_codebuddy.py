"""CodeBuddy's own options, and the places where its `result` would mislead."""

import pytest

from tests.live.lab import Lab, answer_of, decide, follow_up, verdict
from tests.live.stream_json_traps import assert_ask_holds, assert_no_link_leads_out
from tests.live.traits.stream_json import hook, update_settings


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
        lab.assert_tokens(silent, 1)

        stuck = server.result(follow_up(server, run, *["TOOL:Invented:{}"] * 3, "SAY:never"))

        assert verdict(stuck) == ("failed", "unknown")
        assert "Invented" in stuck["error"]["message"]


def test_the_reply_to_a_repeated_request_is_the_answer(lab):
    with lab.serve_warm() as server:
        run = server.start(**lab.task("TOOL:Invented:{}", "SAY:recovered"))
        recovered = server.result(run)
        run = follow_up(server, run, "TIMES:1", "LIMIT:one, tw", "SAY:o, three")
        joined = server.result(run)

    assert (answer_of(recovered), recovered.get("warnings")) == ("recovered", None)
    assert (answer_of(joined), joined.get("warnings")) == ("one, two, three", None)
    lab.assert_tokens(joined, 2)


def test_a_cut_answer_is_noticed_when_the_cli_no_longer_asks_for_the_rest(lab):
    first = lab.run("LIMIT:first")
    resumed = lab.run("LIMIT:second", session_id=first["session_id"])

    assert (verdict(first), first["output"]) == (("failed", "limit_reached"), "first")
    assert (len(lab.model.requests), resumed["output"]) == (4, "second")
    assert verdict(resumed)[1] == "limit_reached" or "cut off" in resumed["warnings"][0]


def test_a_session_goes_on_after_the_cli_hung_over_two_cut_connections(lab):
    with lab.serve_warm() as server:
        run = server.start(**lab.task("CUT:piece"))
        cut = server.result(run)

        assert (verdict(cut), cut["output"]) == (("failed", "provider_unavailable"), "piece")
        assert answer_of(server.result(follow_up(server, run, "SAY:again"))) == "again"


def test_an_answer_that_quotes_a_notice_or_follows_an_approval_is_plain_success(lab):
    words = "Response was truncated due to length limit."
    run = lab.server.start(**lab.task("RUN:true", f"SAY:{words}", access="ask"))

    asked, result = decide(lab.server, run, lambda _: True)

    assert (len(asked), answer_of(result), result.get("warnings")) == (1, words, None)


def test_a_summary_is_not_the_answer(lab):
    result = lab.run("TOKENS:990000", "TIMES:1", "RUN:true", "SAY:OK", access="full")

    assert (answer_of(result), len(lab.model.housekeeping)) == ("OK", 1)


def test_what_a_stop_hook_draws_out_spoils_neither_this_answer_nor_the_next(provider):
    with Lab(provider) as lab, lab.serve_warm() as server:
        script = '[ -e ~/once ] && exit 0; touch ~/once; printf "GATE:late\\nSAY:notes" >&2; exit 2'
        update_settings(lab.box.home / ".codebuddy", hooks=hook("Stop", script))

        run = server.start(**lab.task("SAY:the review"))
        first = server.result(run)
        lab.await_request("SAY:notes")
        second = server.result(follow_up(server, run, "SAY:the next"))

        assert (answer_of(first), answer_of(second)) == ("the review", "the next")
        assert ["Stop hook" in warning for warning in first["warnings"]] == [True]
        assert not second.get("warnings")


def test_a_hook_that_rejects_the_prompt_is_named_and_its_error_is_not_the_providers(provider):
    with Lab(provider) as lab:
        reject = hook("UserPromptSubmit", "echo 401 Unauthorized >&2; exit 2")
        update_settings(lab.box.home / ".codebuddy", hooks=reject)

        result = lab.run("SAY:never")

        assert (verdict(result), lab.model.requests) == (("failed", "unknown"), [])
        assert "UserPromptSubmit hook" in result["error"]["message"]


@pytest.mark.parametrize("level", ["read_only", "edit", "ask", "full"])
def test_what_the_user_forbids_stays_forbidden(provider, level):
    with Lab(provider) as lab:
        update_settings(
            lab.box.home / ".codebuddy",
            hooks=hook("PreToolUse", "if grep -q hooked; then echo no >&2; exit 2; fi"),
            permissions={"deny": ["Read(secret)", "Edit(locked)", "Write(locked)"]},
        )
        names, writes = ("secret", "hooked", "plain"), ("locked", "new-hooked", "open")
        for name in names:
            (lab.work / name).write_text(f"text of {name}")
        reads = (f"READ:{lab.work / name}" for name in names)
        steps = *reads, *(f"WRITE:{lab.work / name}" for name in writes), "SAY:tried"

        run = lab.server.start(**lab.task(*steps, access=level))
        _, result = decide(lab.server, run, lambda _: True)

        heard = "".join(lab.model.requests[-1].tool_outputs)
        assert [name for name in names if f"text of {name}" in heard] == ["plain"]
        written = [name for name in writes if (lab.work / name).exists()]
        assert written == ([] if level == "read_only" else ["open"])
        assert result["output"] == "tried"
        assert result["denied_tools"] == ["Read", "Write"]
        assert level == "read_only" or "own settings" in result["error"]["hint"]


def test_an_error_after_a_tool_call_ends_the_turn_and_the_session_goes_on(lab):
    with lab.serve_warm() as server:
        run = server.start(**lab.task("RUN:true", "HTTP:429", access="full"))

        assert verdict(server.result(run)) == ("failed", "rate_limited")
        assert answer_of(server.result(follow_up(server, run, "SAY:back"))) == "back"
