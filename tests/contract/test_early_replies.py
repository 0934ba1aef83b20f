"""An early reply is the one that the SDK would give, whatever the settings and the client."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp.types.version import KNOWN_PROTOCOL_VERSIONS

from agentnave.adapters.mcp.early.replies import EarlyReplies
from agentnave.adapters.mcp.offer import Offer
from agentnave.adapters.providers.registry import BUILT_IN
from agentnave.domain.access import LEVELS
from agentnave.domain.overview import Overview
from agentnave.settings import FIXED, NAMED, PER_PROVIDER, TOOLSETS, Settings, read_settings
from tests.support.early import CLIENT, IF_STALE, line_of, opening_lines, sdk_replies
from tests.support.server import HANDSHAKE, STATELESS

DEFAULT = Offer(Settings(), Overview())
ERAS = (HANDSHAKE, STATELESS)
SEEDED = settings(derandomize=True, deadline=None, database=None)


def some_of(names):
    return st.lists(st.sampled_from(names), unique=True)


# A path's `{}` is the test's folder.
VALUES = {
    "EXCLUDED_PROVIDERS": some_of(BUILT_IN).map(",".join),
    "MAX_ACCESS": st.sampled_from([str(level) for level in LEVELS]),
    "TOOLSETS": some_of(TOOLSETS).map(",".join),
    "MAX_OUTPUT_CHARS": st.sampled_from(["2000", "9000", "1000000"]),
    "GUIDANCE_CODEX": st.sampled_from(["model x", 'prüfe "$VERSION" ${x} {y} \U0001f600']),
} | {
    name: st.just(value)
    for name, value in {
        "APPROVER": "user",
        "SANDBOX": "off",
        "ALLOW_COMMANDS": "git diff",
        "MAX_WAIT_SECONDS": "5",
        "ALLOWED_ROOTS": "{}",
        "MAX_CONCURRENT": "1",
        "MAX_DEPTH": "2",
        "KEEP_WARM_SECONDS": "5",
        "WITHHOLD_ENV": "MY_TOKEN",
        "STATE_DIR": "{}/state",
        "KEEP_RUNS": "5",
        "KEEP_DAYS": "1",
        "WORKTREE_DIR": "{}/worktrees",
        "WORKTREE_SETUP": "true",
        "TMUX_SOCKET": "{}/tmux",
        "WATCH": "switch",
        "TERMINAL": "emulator",
        "HOST_COMMAND": "true",
        "BIN_CLAUDE": "{}/claude",
        "ARGS_CLAUDE": "--verbose",
        "ACP_OWN": "own --acp",
        "ACP_ANOTHER": "another",
        "AUTH_OWN": "key",
        "REMOTE_FAR": "carrier",
        "REMOTE_AWAY": "carrier",
    }.items()
}
CAPABILITIES = {
    "roots": {"listChanged": True},
    "elicitation": {"form": {}, "url": {}},
    "sampling": {"tools": {}, "context": {}},
    "experimental": {"codex/auth-change": {}},
    "extensions": {"io.modelcontextprotocol/tasks": {}, "ui": {"mimeTypes": ["text/html"]}},
    "tasks": {"list": {}, "requests": {"elicitation": {"create": {}}}},
}
WHOLE_CLIENT = CLIENT | {
    "title": "Tests",
    "description": "A host",
    "websiteUrl": "https://example.com",
    "icons": [{"src": "data:,", "mimeType": "image/png", "sizes": ["any"], "theme": "dark"}],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("early")


def answered_early(offer, folder, lines):
    """The ids of the requests that get an early reply, once each is found equal to the SDK's."""
    replies, answered = EarlyReplies(offer), {}
    for line in lines:
        if (reply := replies.answer(line)) is None:
            break
        if reply:
            answered[line] = json.loads(reply)
    if answered:
        assert list(answered.values()) == sdk_replies(offer, folder, answered), IF_STALE
    return [reply["id"] for reply in answered.values()]


def ids_of(lines):
    return [message["id"] for message in map(json.loads, lines) if "id" in message]


def test_every_setting_of_a_server_on_stdio_is_tried_here():
    tried = {name if name in FIXED else name.partition("_")[0] for name in VALUES}
    assert tried == {*FIXED, *PER_PROVIDER, *NAMED} - {"HTTP", "HTTP_TOKEN"}, "Add it to VALUES"


@settings(SEEDED, max_examples=60)
@given(
    chosen=st.fixed_dictionaries({name: st.just("") | value for name, value in VALUES.items()}),
    not_installed=some_of(BUILT_IN).map(tuple),
    no_sandbox=st.sampled_from([None, "bwrap is not on PATH"]),
    version=st.just(STATELESS) | st.sampled_from(KNOWN_PROTOCOL_VERSIONS),
    capabilities=some_of(list(CAPABILITIES)),
    client=st.sampled_from([CLIENT, WHOLE_CLIENT]),
)
def test_all_that_a_host_first_asks_is_answered_as_by_the_sdk(
    folder, chosen, not_installed, no_sandbox, version, capabilities, client
):
    environ = {f"AGENTNAVE_{key}": text.replace("{}", str(folder)) for key, text in chosen.items()}
    offer = Offer(read_settings(environ), Overview(not_installed, no_sandbox))
    lines = opening_lines(version, {name: CAPABILITIES[name] for name in capabilities}, client)
    expected = ids_of(lines)
    if chosen["STATE_DIR"] or "terminal" in chosen["TOOLSETS"]:
        del expected[expected.index("resources/list") :]

    assert answered_early(offer, folder, lines) == expected


def altered(value):
    """Copies of a JSON value, each with one part missing, added, or of another type."""
    yield from (None, True, 1, 1.5, "x", [1], {}, {"x": 1})
    if isinstance(value, list):
        yield from ([other] for other in altered(value[0]))
    elif isinstance(value, dict):
        yield value | {"x": 1}
        for key, item in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from (value | {key: other} for other in altered(item))


@pytest.mark.parametrize("era", ERAS)
def test_a_damaged_first_request_is_answered_as_by_the_sdk_or_left_to_it(folder, era):
    whole = json.loads(opening_lines(era, CAPABILITIES, WHOLE_CLIENT)[0])
    lines = {json.dumps(each).encode() for each in altered(whole)}

    answered = [line for line in sorted(lines) if answered_early(DEFAULT, folder, [line])]

    assert 0 < len(answered) < len(lines) / 2


HELLO, DISCOVER = (opening_lines(era)[0] for era in ERAS)
NESTED = json.loads('{"a":' * 210 + "{}" + "}" * 210)


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param([line_of(1, "tools/list")], id="a list before the handshake"),
        pytest.param([HELLO, HELLO], id="a second handshake"),
        pytest.param([HELLO, DISCOVER], id="stateless after a handshake"),
        pytest.param([DISCOVER, HELLO], id="a handshake after stateless"),
        pytest.param([DISCOVER, line_of(1, "tools/list")], id="no envelope"),
        pytest.param([DISCOVER, DISCOVER.replace(b"server/discover", b"ping")], id="no such ping"),
        pytest.param([HELLO, line_of(1, "tools/list", {"cursor": "x"})], id="a cursor"),
        pytest.param([HELLO, line_of(1, "tools/call", {"name": "list_agents"})], id="a call"),
        pytest.param(opening_lines("2099-01-01")[:1], id="an unknown handshake"),
        pytest.param([DISCOVER.replace(b"2026", b"2099")], id="an unknown stateless version"),
        pytest.param([HELLO, line_of("\ud800", "ping")], id="half a character"),
        pytest.param([HELLO.replace(b"tests", b"\xff")], id="not UTF-8"),
        pytest.param([HELLO.decode().encode("utf-16")], id="UTF-16"),
        pytest.param(opening_lines(HANDSHAKE, {"extensions": NESTED})[:1], id="too deep"),
        pytest.param([b"[" + HELLO + b"]"], id="a batch"),
        pytest.param([HELLO[:-9]], id="cut short"),
    ],
)
def test_only_the_sdk_answers(lines):
    replies = EarlyReplies(DEFAULT)
    *before, last = map(replies.answer, lines)
    assert (all(before), last) == (True, None)
