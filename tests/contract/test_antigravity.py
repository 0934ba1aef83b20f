"""`agy` cannot be run here. These lines follow its documentation and its users' reports."""

from pathlib import Path

import pytest

from agentnave.adapters.providers.registry import build_driver
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.failure import Exit
from tests.support.scenes import CWD, Scene, check

CAPTURES = Path(__file__).resolve().parents[2] / "../shared/recordings/antigravity"
INIT = {"event": "init", "conversation_id": "c"}
QUOTA = "Individual quota reached. Resets in 2m."


def answer(state="DONE"):
    step = {"step_index": 1, "state": state, "step_type": "agent_response", "text_delta": "Done."}
    return {"event": "step_update", "step_update": step}


def result(status="SUCCESS", **fields):
    return {"event": "result", "result": {"conversation_id": "c", "status": status, **fields}}


def test_every_option_stays_one_argument():
    options = {
        "agent": "--help",
        "mode": "plan",
        "sandbox": False,
        "project": "a b",
        "disable_slash_commands": True,
    }

    assert Scene("antigravity", options=options).args[2:] == [
        f"--add-dir={CWD}",
        "--agent=--help",
        "--mode=plan",
        "--sandbox=false",
        "--project=a b",
        "--disable-slash-commands=true",
    ]


def test_options_count_towards_the_ceiling_and_bad_values_are_refused():
    needed = build_driver("antigravity").access_needed
    assert needed({"sandbox": False}) is needed({"mode": "auto"}) is Access.FULL
    assert needed({"sandbox": True, "mode": "accept-edits"}) is Access.EDIT
    check("antigravity", print_timeout="1h30m", mode="plan")

    with pytest.raises(InvalidRequest, match="needs a unit"):
        check("antigravity", print_timeout="20")
    with pytest.raises(InvalidRequest, match="must be one of"):
        check("antigravity", mode="always-proceed")


@pytest.mark.parametrize(
    ("stderr", "lines", "verdict"),
    [
        ("tool auto-denied", [result("CANCELED")], ("blocked", "permission_denied")),
        ("[agy] print timeout after 5m", [answer("ACTIVE"), result()], ("failed", "limit_reached")),
        ("", [result("ERROR", error="timeout waiting for response")], ("failed", "limit_reached")),
        ("", [result("WAITING")], ("blocked", "permission_denied")),
        ("", [result("INVALID")], ("failed", "unknown")),
        ("", [answer(), result("ERROR", error=QUOTA)], ("failed", "quota_exhausted")),
        ("not logged into Antigravity", [answer(), result()], ("succeeded", None)),
    ],
)
def test_the_status_alone_does_not_decide(stderr, lines, verdict):
    scene = Scene("antigravity").hear(INIT).play([{"stderr": stderr}], chunk_bytes=3)

    assert scene.hear(*lines).verdict() == verdict


def test_an_old_error_does_not_fail_a_whole_new_answer():
    scene = Scene("antigravity", session_id="c").hear(INIT, answer(), result("ERROR", error=QUOTA))
    outcome = scene.result()

    assert (outcome["status"], outcome["output"]) == ("succeeded", "Done.")
    assert QUOTA in outcome["warnings"][0]


def test_an_old_version_that_lacks_a_flag_is_a_mismatch():
    scene = Scene("antigravity")
    scene.stderr(b"flag provided but not defined: -input-format\n")
    scene.exit(Exit(2))

    assert scene.verdict() == ("failed", "cli_mismatch")


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="the public captures are not in this repository")
@pytest.mark.parametrize(
    ("name", "verdict", "output", "tokens"),
    [
        ("fresh", ("succeeded", None), "MAGENTA-42\n", (10874, 7139, 451)),
        ("resumed", ("succeeded", None), "7731\n", (2436, 7139, 50)),
        ("plain", ("succeeded", None), "OK\n", (17586, 0, 26)),
        ("json-schema", ("succeeded", None), '{"ok":true}', (35757, 0, 124)),
        ("tool-error", ("succeeded", None), "Here are the results", (48609, 0, 247)),
        ("interrupted", ("cancelled", None), "", (7746, 0, 590)),
        ("permission-denied", ("blocked", "permission_denied"), "", (15123, 0, 475)),
        ("unknown-conversation", ("failed", "session_not_found"), "", None),
    ],
)
def test_a_public_capture_gives_its_result(name, verdict, output, tokens):
    [capture] = CAPTURES.glob(f"{name}-*.jsonl")
    own_id = Scene("antigravity").hear(capture.read_text()).progress.session_id
    session_id = {"resumed": own_id, "unknown-conversation": "another"}.get(name)

    scene = Scene("antigravity", session_id=session_id).hear(capture.read_text())
    usage = scene.progress.usage

    assert scene.verdict() == verdict
    assert scene.result()["output"][:20] == output
    assert tokens in (None, (usage.input_tokens, usage.cached_input_tokens, usage.output_tokens))
