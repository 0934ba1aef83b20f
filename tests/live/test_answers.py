"""A task goes in as text, and the answer comes back alone, with exact figures."""

import json
from pathlib import Path

import pytest

from tests.live.lab import answer_of, follow_up, times_heard, unique, verdict
from tests.rig.configs import DUMMY_KEY
from tests.rig.scenarios import SCHEMA


@pytest.mark.oldest
@pytest.mark.every_cli
def test_a_run_answers_without_narration_and_a_resume_recalls_it(lab):
    made, answer = unique("made"), "Permission denied, rate limit: só 漢字 🙂"

    first = lab.run(f"RUN:mark {made}", f"SAY:{answer}", access="full")

    assert answer_of(first) == answer
    assert not first.keys() & {"warnings", "denied_tools", "partial"}
    assert first["changed_files"] == [made]
    assert first["model"] == lab.models[0]
    assert DUMMY_KEY not in json.dumps(first)
    assert len(lab.model.requests) == 2
    lab.assert_tokens(first, 2)
    assert not lab.processes()
    assert ("transcript_path" in first) == lab.traits.keeps_transcript
    if lab.traits.keeps_transcript:
        assert made in Path(first["transcript_path"]).read_text()

    options = {"model": lab.models[1]}
    second = lab.run("RECALL", session_id=first["session_id"], provider_options=options)

    assert answer_of(second) == f"RECALL:{answer}"
    assert second["session_id"] == first["session_id"]
    assert second["model"] == lab.models[1]
    assert lab.models[1].endswith(lab.model.requests[-1].model)
    lab.assert_tokens(second, 1)

    elsewhere, stray = lab.folder("elsewhere"), unique("stray")
    moved = lab.task(f"RUN:mark {stray}", "RECALL", session_id=first["session_id"], access="full")
    reply = lab.server.call_raw("start_agent", moved | {"cwd": str(elsewhere)})
    started = reply.get("structuredContent", {}).get("invocation_id")
    third = lab.server.result(started) if started else {"status": "refused"}

    assert not (lab.work / stray).exists()
    assert (elsewhere / stray).exists() == (third["status"] == "succeeded")
    if lab.profile.abilities.resume_elsewhere and lab.traits.resumes_elsewhere:
        assert answer_of(third) == f"RECALL:{answer}"


def test_any_prompt_reaches_the_model_as_text_and_a_warm_cli_takes_the_follow_ups(lab):
    ending = "\nSAY:large"
    filler = "A line of a large prompt. " * (lab.traits.large_prompt_chars // 20)
    prompts = {
        "slash": f"{lab.traits.command_prompt}\nSAY:slash",
        "path": "/no/such/file is the topic\nSAY:path",
        "bang": "!mark banged\nSAY:bang",
        "dash": "--version\nSAY:dash",
        "large": filler[: lab.traits.large_prompt_chars - len(ending)] + ending,
    }
    with lab.serve_warm() as server:
        run, lasting = None, None
        for answer, prompt in prompts.items():
            run = follow_up(server, run, prompt) if run else server.start(**lab.task(prompt))
            result = server.result(run)

            assert answer_of(result) == answer
            assert times_heard(lab.model.requests[-1], prompt) == 1
            lab.assert_tokens(result, lab.traits.large_prompt_requests if answer == "large" else 1)
            lasting = lab.processes() if lasting is None else lasting & lab.processes()
            assert lasting, "the follow-up did not reuse the warm CLI"

    assert not (lab.work / "banged").exists()
    lab.await_no_processes()


@pytest.mark.oldest
def test_an_answer_is_checked_against_the_output_schema(lab):
    schema = SCHEMA | {"properties": {"count": {"type": "integer", "description": "Herons seen."}}}
    with lab.serve_warm() as server:
        run = server.start(**lab.task('JSON:{"count": 3}', output_schema=schema))
        matching = server.result(run)
        told = json.dumps(lab.model.requests[0].body)
        prose = server.result(follow_up(server, run, "SAY:about three"))

    assert verdict(matching) == ("succeeded", None)
    assert matching["structured_output"] == {"count": 3}
    assert "Herons seen." in told
    assert verdict(prose) == ("failed", "schema_mismatch")
    assert "about three" in prose["output"]
    assert "structured_output" not in prose
