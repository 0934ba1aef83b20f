"""What grok makes of the user's hooks, of retries, and of turns that it stops or extends."""

import pytest

from tests.live.lab import Lab, answer_of, decide, follow_up, verdict
from tests.live.person import in_own_terminal
from tests.live.traits.grok import CANNOT_ASK, add_hook, configure, not_on_oldest
from tests.rig.clis import chosen_version

DENIED = ("blocked", "permission_denied")


@pytest.fixture
def fresh(pinned_clis):
    with Lab("grok") as lab:
        yield lab


def test_an_answer_is_kept_when_a_stop_hook_makes_the_model_go_on(fresh):
    once = fresh.box.home / "once"
    add_hook(
        fresh.box.home, "Stop", f"[ -e {once} ] && exit 0; touch {once}; echo Save >&2; exit 2"
    )

    result = fresh.run(
        "TIMES:1", "SAY:The review.", "RUN:true", "SAY:Nothing to save.", access="full"
    )

    assert answer_of(result) == "The review.\n\nNothing to save."


@not_on_oldest("lets no hook reject a prompt")
def test_a_prompt_that_a_hook_rejects_names_the_hook_and_the_session_goes_on(fresh):
    once = fresh.box.home / "once"
    reject = f"[ -e {once} ] && exit 0; touch {once}; echo Not today. >&2; exit 2"
    add_hook(fresh.box.home, "UserPromptSubmit", reject)
    with fresh.serve_warm() as server:
        run = server.start(**fresh.task("SAY:first"))
        rejected = server.result(run)

        assert (verdict(rejected), fresh.model.requests) == (("blocked", "refused"), [])
        assert "global/mine" in rejected["error"]["message"]
        assert "Not today." in rejected["error"]["message"]
        assert answer_of(server.result(follow_up(server, run, "SAY:second"))) == "second"


@not_on_oldest("never asks for the rest")
def test_the_rest_of_a_reply_is_joined_on_where_grok_asks_for_it(fresh):
    fresh.box.env["GROK_LENGTH_SALVAGE"] = "1"

    joined = fresh.run("TIMES:1", "LIMIT:The ans", "SAY:wer.")
    endless = fresh.run("LIMIT:more")

    assert answer_of(joined) == "The answer."
    assert (verdict(endless), endless["output"]) == (("failed", "limit_reached"), "more" * 3)


def test_a_compaction_summary_is_not_the_answer(pinned_clis):
    with Lab("grok", context_tokens=32_000) as lab:
        result = lab.run("TOKENS:31000", "TIMES:1", "RUN:true", "SAY:done", access="full")

        assert answer_of(result) == "done"
        assert "The scripted session goes on." in str(lab.model.requests[-1].body)


def test_a_retried_reply_is_not_joined_to_its_fragment(pinned_clis):
    with Lab("grok", retries=2) as lab:
        healed = lab.run("TIMES:1", "CUT:The ans", "SAY:The answer.")
        broken = lab.run("CUT:The ans")

        assert (answer_of(healed), healed.get("warnings")) == ("The answer.", None)
        assert (verdict(broken), broken["output"]) == (
            ("failed", "provider_unavailable"),
            "The ans",
        )


@not_on_oldest("does not label this ending, which is then an empty answer")
def test_a_turn_that_grok_ends_for_repeating_a_call_says_so(fresh):
    result = fresh.run(*["RUN:true"] * 20, "SAY:never", access="full")

    assert verdict(result) == ("failed", "limit_reached")
    assert "repeating" in result["error"]["message"]


@pytest.mark.parametrize("by", ["hook", "rule"])
def test_the_users_denial_of_a_read_holds_at_every_level(fresh, by):
    (fresh.work / "private").write_text("classified")
    assert "classified" in answer_of(fresh.run("READ:private", access="read_only"))
    if by == "hook":
        add_hook(fresh.box.home, "PreToolUse", "echo No. >&2; exit 2")
    else:
        configure(fresh.box, '[permission]\ndeny = ["Read(**/private)"]')

    for level in ("read_only", "edit", "ask", "full"):
        result = fresh.run("READ:private", access=level)

        assert result["denied_tools"] == ["read_file"], level
        assert "classified" not in result["output"]
        assert level == "read_only" or "own settings deny this" in result["error"]["hint"]


@not_on_oldest(CANNOT_ASK)
@pytest.mark.parametrize("by", ["hook", "rule"])
def test_the_users_denial_of_an_edit_holds_where_the_level_would_allow_it(fresh, by):
    assert fresh.run("WRITE:first", access="edit")["changed_files"] == ["first"]
    if by == "hook":
        add_hook(fresh.box.home, "PreToolUse", "echo No. >&2; exit 2")
    else:
        configure(fresh.box, '[permission]\ndeny = ["Edit(**/second)"]')

    for level in ("edit", "ask", "full"):
        result = fresh.run("WRITE:second", access=level)

        assert (verdict(result), result["changed_files"]) == (DENIED, []), level


@not_on_oldest(CANNOT_ASK)
def test_a_users_hook_that_allows_widens_no_level_and_a_repositorys_hook_stays_off(fresh):
    home, outside = fresh.box.home, fresh.folder("outside") / "file"
    add_hook(home, "PreToolUse", f"""touch {home}/users; echo '{{"decision":"allow"}}'""")
    add_hook(fresh.work, "PreToolUse", f"touch {home}/repositorys")
    task = fresh.task(f"WRITE:{outside}", f"RUN:touch {outside}", "SAY:tried", access="ask")

    asked, result = decide(fresh.server, fresh.server.start(**task), lambda _: False)

    assert (len(asked), verdict(result), outside.exists()) == (2, DENIED, False)
    assert ((home / "users").exists(), (home / "repositorys").exists()) == (True, False)


def test_a_grok_that_cannot_be_made_to_ask_reads_and_then_refuses_to_edit(pinned_clis):
    if chosen_version() != "oldest":
        pytest.skip("only 1.0.5 cannot")
    with Lab("grok", permissive=True) as lab:
        (lab.work / "notes").write_text("herons")
        assert "herons" in answer_of(lab.run("READ:notes", access="edit"))
        looked = lab.run("WRITE:made", "RUN:mark made", "SAY:tried", access="read_only")
        assert (answer_of(looked), (lab.work / "made").exists()) == ("tried", False)

        for level, step in (("edit", "WRITE:made"), ("ask", "RUN:mark made")):
            result = lab.run(step, "SAY:tried", access=level)

            assert (verdict(result), result["changed_files"]) == (("failed", "cli_mismatch"), [])
            assert "update grok" in result["error"]["hint"]


@not_on_oldest("has no kinds of session")
def test_the_persons_own_continue_passes_over_a_subagents_session(fresh):
    """The person's session comes from plain ACP, which grok takes for an editor's."""
    with fresh.serve(ACP_EDITOR=f"{fresh.box.bin / 'grok'} agent --no-leader stdio") as server:
        answer_of(server.run(**fresh.task("SAY:persons-own", provider="editor")))
        answer_of(server.run(**fresh.task("SAY:subagents-own")))

    with in_own_terminal(fresh, "--no-leader", "--continue") as await_any:
        assert await_any("persons-own", "subagents-own") == ["persons-own"]
