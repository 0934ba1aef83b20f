"""Every driver against its CLI's transcripts. tests/support/transcripts.py has their format."""

import json
import re

import pytest

from agentnave.adapters.providers.registry import BUILT_IN, build_driver
from agentnave.domain.events import ToolEnded, ToolStarted, TurnEnded
from agentnave.domain.failure import Exit
from tests.rig.clis import PROVIDERS
from tests.support.transcripts import (
    FIXTURES,
    PROBES,
    Playback,
    findings_of,
    line_of,
    load,
    recorded_probes,
    recorded_runs,
    replay,
)

every_transcript = pytest.mark.parametrize(("provider", "name"), recorded_runs())

NOISE = ["", "Update available!", "\x1b[2K", "[1, 2]", '{"type": "new", "method": "new"}', '{"cut']


@pytest.mark.parametrize("provider", BUILT_IN)
def test_every_provider_has_fixtures_of_the_version_that_it_claims(provider):
    fixtures = [load(provider, name) for owner, name in recorded_runs() if owner == provider]
    recorded = {fixture["version"] for fixture in fixtures if not fixture["synthetic"]}

    assert {"succeeded", "failed", "blocked"} <= {one["expected"]["status"] for one in fixtures}
    assert recorded == {build_driver(provider).profile.tested_version} - {None}


def test_no_fixture_holds_a_path_of_the_recording_machine_or_a_key():
    telltale = re.compile(r"agentnave-rig|dummy-key|(?<![\w/])/(root|Users|home)/|127\.0\.0\.1")
    found = {path: telltale.search(path.read_text()) for path in FIXTURES.glob("*/*.json")}

    assert found
    assert {path: match for path, match in found.items() if match} == {}


@every_transcript
def test_a_driver_sends_what_was_recorded_and_no_sooner(provider, name):
    fixture = load(provider, name)
    playback = Playback(provider, fixture["request"])
    recorded = []

    assert playback.args == fixture["args"]
    for step in fixture["steps"]:
        if "stdin" in step:
            recorded.append(step["stdin"])
        else:
            assert playback.sent == recorded
            playback.play([step])
    assert playback.sent == recorded


@every_transcript
@pytest.mark.parametrize("chunk_bytes", [None, 1, 37], ids=["whole", "bytewise", "in-chunks"])
def test_a_transcript_gives_its_result_however_it_is_cut_up(provider, name, chunk_bytes):
    fixture = load(provider, name)

    assert replay(provider, fixture, chunk_bytes).result() == fixture["expected"]


@every_transcript
def test_stray_lines_change_nothing(provider, name):
    fixture = load(provider, name)
    noise = [{"stdout": line} for line in NOISE]
    steps = [
        each for step in fixture["steps"] for each in (*(noise if "stdout" in step else ()), step)
    ]

    assert replay(provider, fixture | {"steps": steps}).result() == fixture["expected"]


@every_transcript
def test_each_turn_ends_once_unless_the_cli_leaves(provider, name):
    fixture = load(provider, name)
    begun = sum(step.get("call", [""])[0] == "begin_turn" for step in fixture["steps"])
    ended = sum(isinstance(event, TurnEnded) for event in replay(provider, fixture).events)
    has_left = any("exit" in step for step in fixture["steps"])

    assert ended in ((begun - 1, begun) if has_left else (begun,))


@every_transcript
def test_a_tools_end_follows_its_start_and_has_the_same_id(provider, name):
    running = {}
    for event in replay(provider, load(provider, name)).events:
        if isinstance(event, ToolStarted):
            assert event.call_id
            running[event.call_id] = event.tool
        elif isinstance(event, ToolEnded):
            assert running.pop(event.call_id) == event.tool


@pytest.mark.parametrize("provider", BUILT_IN)
def test_a_command_that_worked_ends_with_an_exit_code_only_if_the_cli_stated_one(provider):
    events = replay(provider, load(provider, "answer")).events
    stated = None if provider in ("antigravity", "claude", "gemini") else 0

    ends = [(event.failed, event.exit_code) for event in events if isinstance(event, ToolEnded)]
    assert ends == [(False, stated)]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_profile_names_the_shell_tool_as_the_events_do(provider):
    assert replay(provider, load(provider, "answer")).progress.has_run_commands


@every_transcript
def test_a_transcript_cut_short_is_never_a_success(provider, name):
    fixture = load(provider, name)
    steps = fixture["steps"]
    last_turn = max(n for n, step in enumerate(steps) if "begin_turn" in step.get("call", ())[:1])
    for cut in range(last_turn + 1, len(steps)):
        if "stdout" not in steps[cut]:
            continue
        line = line_of(steps[cut]["stdout"])
        for fragment in (b"", line[: len(line) // 2]):
            playback = Playback(provider, fixture["request"]).play(steps[:cut])
            playback.stdout(fragment)
            playback.exit(Exit(0))

            assert playback.result()["status"] != "succeeded", json.dumps(steps[cut])


@pytest.mark.parametrize("provider", recorded_probes())
def test_probes_find_what_was_recorded(provider):
    fixture = load(provider, PROBES)

    assert findings_of(provider, fixture["outputs"]) == fixture["expected"]
    assert fixture["expected"]["version"] == fixture["version"]
