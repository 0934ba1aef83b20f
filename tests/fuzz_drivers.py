"""Coverage-guided fuzzing of the line splitter and every driver. It needs atheris:

    uv run --with atheris python -m tests.fuzz_drivers -max_total_time=120

An input picks a transcript and damages it. Keep what this finds as a test in tests/contract.
"""

import sys

import atheris

with atheris.instrument_imports(include=["agentnave"]):
    from agentnave.adapters.providers.registry import BUILT_IN, build_driver
    from agentnave.application.ports.driver import ProbeOutput
    from agentnave.domain.lines import LineSplitter, LineTooLong
    from tests.support.damage import ODD_VALUES, assert_sendable, paths_in, replaced, survive
    from tests.support.transcripts import (
        PROBES,
        line_of,
        load,
        plain,
        recorded_probes,
        recorded_runs,
    )

    PROBES_BY_PROVIDER = {provider: build_driver(provider).probes() for provider in BUILT_IN}

RUNS = [(provider, load(provider, name)) for provider, name in recorded_runs()]
PROBE_RUNS = [
    (probe, output)
    for provider in recorded_probes()
    for probe, output in zip(
        PROBES_BY_PROVIDER[provider], load(provider, PROBES)["outputs"], strict=True
    )
]
LINE_LIMIT = 64


def text_from(data):
    return data.ConsumeUnicodeNoSurrogates(data.ConsumeIntInRange(0, 60))


def spliced(data, text):
    start = data.ConsumeIntInRange(0, len(text))
    return text[:start] + text_from(data) + text[start + data.ConsumeIntInRange(0, 20) :]


def fuzz_splitter(data):
    chunks = [data.ConsumeBytes(data.ConsumeIntInRange(0, 100)) for _ in range(8)]
    expected, splitter = b"".join(chunks).split(b"\n"), LineSplitter(LINE_LIMIT)
    try:
        lines = [line for chunk in chunks for line in splitter.feed(chunk)]
    except LineTooLong:
        assert max(map(len, expected)) > LINE_LIMIT
    else:
        assert [*lines, b"".join(splitter.flush())] == expected
        assert max(map(len, expected)) <= LINE_LIMIT


def fuzz_probe(data):
    probe, output = data.PickValueInList(PROBE_RUNS)
    damaged = ProbeOutput(spliced(data, output["stdout"]), spliced(data, output["stderr"]), 0)
    assert_sendable(plain(probe.parse(damaged)))


def damage(data, steps):
    index = data.ConsumeIntInRange(1, len(steps))
    lines = [n for n, step in enumerate(steps) if "stdout" in step]
    if not lines:
        return [*steps[:index], {"stdout": text_from(data)}, *steps[index:]]
    chosen = data.PickValueInList(lines)
    message = steps[chosen]["stdout"]
    match data.ConsumeIntInRange(0, 5):
        case 0:
            return [*steps[:chosen], *steps[chosen + 1 :]]
        case 1:
            return [*steps[:index], steps[chosen], *steps[index:]]
        case 2:
            return [*steps[:index], {"stderr": text_from(data)}, *steps[index:]]
        case 3:
            return replaced(steps, (chosen, "stdout"), spliced(data, line_of(message).decode()))
        case kind:
            path = data.PickValueInList([(), *paths_in(message)])
            value = data.PickValueInList(ODD_VALUES) if kind == 4 else text_from(data)
            return replaced(steps, (chosen, "stdout", *path), value)


def fuzz_driver(data):
    provider, fixture = data.PickValueInList(RUNS)
    steps = fixture["steps"]
    for _ in range(data.ConsumeIntInRange(1, 6)):
        steps = damage(data, steps)
    assert_sendable(survive(provider, fixture["request"], steps))


def fuzz(raw):
    data = atheris.FuzzedDataProvider(raw)
    data.PickValueInList([fuzz_splitter, fuzz_probe, fuzz_driver, fuzz_driver, fuzz_driver])(data)


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
