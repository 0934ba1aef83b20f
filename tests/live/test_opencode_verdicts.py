"""opencode keeps a finished answer, ends what would never end, and keeps to the user's rules."""

import pytest

from tests.live.acp_traps import update_json
from tests.live.lab import Lab, answer_of, decide, verdict
from tests.live.traits.opencode import add_plugin
from tests.support.matrix import SIXTEEN_DAYS

CONFIG = ".config/opencode/opencode.json"
DENIED = ("blocked", "permission_denied")


@pytest.fixture
def provider(pinned_clis):
    return "opencode"


def compactions(lab):
    return sum("summar" in "".join(r.prompts[-1:]).lower() for r in lab.model.housekeeping)


@pytest.mark.oldest
def test_a_compaction_neither_replaces_the_answer_nor_ends_the_work(provider):
    with Lab(provider, context_tokens=32000) as lab:
        after = lab.run("TOKENS:31000", "TIMES:1", "SAY:the review", "SAY:Nothing more.")

        assert (answer_of(after), after.get("warnings")) == ("the review", None)
        assert (len(lab.model.requests), compactions(lab)) == (1, 1)

        before = lab.run("TOKENS:31000", "TIMES:1", "RUN:true", "SAY:OK", access="full")

        assert answer_of(before) == "OK"
        assert (len(lab.model.requests), compactions(lab)) == (3, 2)


def test_a_compaction_that_fails_after_the_answer_is_only_a_warning(provider):
    with Lab(provider, context_tokens=32000) as lab:
        config = lab.box.home / CONFIG
        config.write_text(config.read_text().replace("mock-2", "no-such"))
        update_json(config, agent={"compaction": {"model": "mock/no-such"}})

        result = lab.run("TOKENS:31000", "SAY:the review")

        assert answer_of(result) == "the review"
        assert "could not compact" in result["warnings"][0]


@pytest.mark.oldest
def test_a_wait_of_days_ends_the_run_at_the_first_request(lab):
    steps = f"RETRY_AFTER:{SIXTEEN_DAYS}", "ERROR_TEXT:Come back later.", "HTTP:429"

    result = lab.run(*steps)

    assert (verdict(result), len(lab.model.requests)) == (("failed", "quota_exhausted"), 1)
    assert result["error"]["retry_after_seconds"] == pytest.approx(SIXTEEN_DAYS, abs=600)
    assert answer_of(lab.run("SAY:back", session_id=result["session_id"])) == "back"


def test_a_reply_that_broke_off_is_never_lost_in_silence(lab):
    result = lab.run("TIMES:1", "DROP:the start", "SAY:the end")

    assert "the start" in result["output"]
    if len(lab.model.requests) == 1:  # older versions do not ask again
        assert verdict(result) == ("failed", "provider_unavailable")
    else:
        assert answer_of(result) == "the start\n\nthe end"
        assert "broke off" in result["warnings"][0]


def test_a_plugin_that_rejects_the_prompt_is_named(provider):
    with Lab(provider) as lab:
        add_plugin((lab.box.home / CONFIG).parent, "chat.message", 'throw new Error("401 no")')

        result = lab.run("SAY:never")

        assert (verdict(result), lab.model.requests) == (("failed", "unknown"), [])
        assert "plugin" in result["error"]["hint"]


def test_without_plugins_the_answer_comes_with_a_warning(lab):
    with lab.serve(ARGS_OPENCODE="--pure") as server:
        result = server.run(**lab.task("SAY:plain"))

    assert answer_of(result) == "plain"
    assert any("without plugins" in warning for warning in result["warnings"])


@pytest.mark.parametrize("level", ["read_only", "edit", "ask", "full"])
def test_what_the_user_forbids_stays_forbidden(provider, level):
    with Lab(provider) as lab:
        rules = {
            "read": {"*secret*": "deny"},
            "edit": {"*": "deny", "*open*": "allow"},
            "bash": "allow",
        }
        build = {"permission": {"read": {"*private*": "deny"}}}
        update_json(lab.box.home / CONFIG, permission=rules, agent={"build": build})
        refuse = 'if (output.args.filePath?.includes("hooked")) throw new Error("no")'
        add_plugin((lab.box.home / CONFIG).parent, "tool.execute.before", refuse)
        names = "secret", "private", "hooked", "plain"
        for name in names:
            (lab.work / name).write_text(f"text of {name}")
        writes = "locked", "open", "open-hooked", ".git/open"
        steps = *(f"READ:{name}" for name in names), *(f"WRITE:{name}" for name in writes)

        run = lab.server.start(**lab.task(*steps, "SAY:tried", access=level))
        asked, result = decide(lab.server, run, lambda _: False)

        heard = "".join(lab.model.requests[-1].tool_outputs)
        written = {"read_only": [], "full": ["open", ".git/open"]}.get(level, ["open"])
        assert [name for name in names if f"text of {name}" in heard] == ["plain"]
        assert [name for name in writes if (lab.work / name).exists()] == written
        assert (len(asked), result["output"]) == (level == "ask", "tried")


def test_a_denial_by_the_users_rule_names_the_command_and_offers_no_level(provider):
    with Lab(provider) as lab:
        lab.traits.customise(lab.box)

        result = lab.run("RUN:forbidden file", "SAY:tried", access="ask")

        assert verdict(result) == DENIED
        assert "forbidden file" in result["error"]["message"]
        assert "own settings" in result["error"]["hint"]


def test_a_repositorys_plugin_stays_off_below_full_but_its_instructions_count(provider):
    with Lab(provider) as lab:
        ran, inner = lab.box.root / "ran", lab.work / "inner"
        add_plugin(lab.work / ".opencode", "chat.message", f'fs.writeFileSync("{ran}", "")')
        (lab.work / "AGENTS.md").write_text("Write in haiku.")
        inner.mkdir()

        assert answer_of(lab.run("SAY:ask", access="ask", cwd=str(inner))) == "ask"
        assert not ran.exists()
        assert answer_of(lab.run("SAY:full", access="full", cwd=str(inner))) == "full"
        assert ran.exists()
        assert [r.system.count("Write in haiku.") for r in lab.model.requests] == [1, 1]
