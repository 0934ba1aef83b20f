"""Damaging transcripts, for the property tests and the fuzzer."""

import copy
import json

from agentnave.domain.failure import Exit
from tests.support.transcripts import Playback

ODD_VALUES = [None, True, -1, 0, 10**400, 1e308, float("nan"), "", "\ud800", [], [[]], [{}], {}]


def paths_in(value, prefix=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*prefix, key)
            yield from paths_in(value[key], (*prefix, key))


def replaced(value, path, new):
    if not path:
        return new
    changed = copy.copy(value)
    changed[path[0]] = replaced(value[path[0]], path[1:], new)
    return changed


def survive(provider, request, steps):
    """The result of steps that may no longer fit together. Controls keep to the port's rules."""
    playback = Playback(provider, request).play(steps[:1])
    for step in steps[1:]:
        control = step.get("call", [None])[0]
        if control and (control == "begin_turn") != bool(playback.progress.turn_end):
            break
        playback.play([step])
    playback.exit(Exit(1))
    return playback.result()


def assert_sendable(reply):
    """Strict JSON in UTF-8: no NaN, no infinity and no half of a surrogate pair."""
    assert json.loads(json.dumps(reply, allow_nan=False, ensure_ascii=False).encode()) == reply
