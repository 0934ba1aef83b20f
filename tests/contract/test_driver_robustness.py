"""Whatever a CLI prints, its driver does not raise, and the result can be sent as JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentnave.adapters.providers.registry import BUILT_IN, build_driver
from agentnave.application.ports.driver import ProbeOutput
from agentnave.domain.failure import Exit
from agentnave.domain.lines import LineSplitter
from tests.support.damage import ODD_VALUES, assert_sendable, paths_in, replaced, survive
from tests.support.transcripts import (
    PROBES,
    Playback,
    findings_of,
    line_of,
    load,
    plain,
    recorded_probes,
    recorded_runs,
)

TRANSCRIPTS = {
    provider: [load(provider, name) for owner, name in recorded_runs() if owner == provider]
    for provider in BUILT_IN
}
each_provider = pytest.mark.parametrize("provider", BUILT_IN)

json_values = st.sampled_from(ODD_VALUES) | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=5,
)
any_bytes = st.binary() | json_values.map(lambda value: line_of({"type": value, "id": value}))


@given(st.lists(st.binary() | st.just(b"\n")))
def test_the_splitter_gives_the_same_lines_for_any_chunks(chunks):
    splitter = LineSplitter()
    lines = [line for chunk in chunks for line in splitter.feed(chunk)]

    assert [*lines, b"".join(splitter.flush())] == b"".join(chunks).split(b"\n")


@each_provider
@given(data=st.data(), chunks=st.lists(st.tuples(st.booleans(), any_bytes), max_size=6))
def test_any_bytes_at_any_point_of_a_run_are_survived(provider, data, chunks):
    fixture = data.draw(st.sampled_from(TRANSCRIPTS[provider]))
    cut = data.draw(st.integers(1, len(fixture["steps"])))
    playback = Playback(provider, fixture["request"]).play(fixture["steps"][:cut])
    for is_stderr, chunk in chunks:
        (playback.stderr if is_stderr else playback.stdout)(chunk)
    playback.exit(Exit(1))

    assert_sendable(playback.result())


@each_provider
@settings(max_examples=300)
@given(data=st.data(), value=json_values)
def test_any_value_in_any_field_of_a_message_is_survived(provider, data, value):
    fixture = data.draw(st.sampled_from(TRANSCRIPTS[provider]))
    steps = fixture["steps"]
    fields = [path for path in paths_in(steps) if path[1:2] == ("stdout",) and path[2:]]
    damaged = replaced(steps, data.draw(st.sampled_from(fields)), value) if fields else steps

    assert_sendable(survive(provider, fixture["request"], damaged))


@each_provider
@given(stdout=st.text(), stderr=st.text(), exit_code=st.none() | st.integers(0, 255))
def test_a_probe_parses_any_text(provider, stdout, stderr, exit_code):
    for probe in build_driver(provider).probes():
        assert_sendable(plain(probe.parse(ProbeOutput(stdout, stderr, exit_code))))
        assert probe.is_complete is None or probe.is_complete(stdout) in (True, False)


@pytest.mark.parametrize("provider", recorded_probes())
@given(data=st.data(), value=json_values)
def test_a_probe_parses_any_value_in_any_field(provider, data, value):
    outputs = load(provider, PROBES)["outputs"]
    output = data.draw(st.sampled_from(outputs))
    messages = _messages_in(output["stdout"])
    damaged = replaced(messages, data.draw(st.sampled_from(list(paths_in(messages)))), value)
    output["stdout"] = "\n".join(m if isinstance(m, str) else json.dumps(m) for m in damaged)

    assert_sendable(findings_of(provider, outputs))


def _messages_in(text):
    try:
        return [json.loads(text)]
    except ValueError:
        lines = text.split("\n")
        return [each for line in lines for each in _messages_in(line)] if lines[1:] else lines
