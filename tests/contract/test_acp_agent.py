"""What the protocol leaves open, for an agent that has no driver. The shapes are real agents'."""

import pytest

from agentnave.adapters.providers.channels.acp.usage import tokens_in
from agentnave.domain.events import Retrying
from agentnave.domain.usage import Usage
from tests.contract.acp_peer import Peer

SUCCEEDED = ("succeeded", None)
UNAUTHORISED = "Error: Authentication failed with provider at http://host/v1 (HTTP 401)."
RETRY = "Info: Response was interrupted due to a server error. Retrying..."


def agent(name="unheard-of", session=None, **fields):
    greeting = {"protocolVersion": 1, "agentInfo": {"name": name}}
    greeting["agentCapabilities"] = {"loadSession": True}
    replies = {"initialize": greeting, "session/new": {"sessionId": "ours", **(session or {})}}
    until = fields.pop("until", "session/prompt")
    return Peer(**fields).shake_hands(replies, until)


def counts(requests):
    figures = {"inputTokens": 100, "cachedReadTokens": 30, "outputTokens": 20, "totalTokens": 120}
    return {name: count * requests for name, count in figures.items()}


def tokens(requests):
    figures = {"input_tokens": 70, "cached_input_tokens": 30, "output_tokens": 20}
    return {name: count * requests for name, count in figures.items()} if requests else {}


def use_tool(peer, *said_meanwhile):
    peer.update("tool_call", toolCallId="call", kind="read", status="pending")
    for text in said_meanwhile:
        peer.say(text)
    peer.update("tool_call_update", toolCallId="call", status="completed")


@pytest.mark.parametrize(
    ("name", "chunks", "usage", "verdict"),
    [
        ("unheard-of", [UNAUTHORISED], {}, ("blocked", "not_signed_in")),
        ("unheard-of", ["Error: 429 slow down"], {}, ("failed", "rate_limited")),
        ("unheard-of", ["Error: 400 bad field"], {}, ("failed", "unknown")),
        ("Copilot", ["half an ans", "Error: it broke"], {}, ("failed", "unknown")),
        ("unheard-of", [UNAUTHORISED], counts(1), SUCCEEDED),
        ("Copilot", [UNAUTHORISED], counts(1), SUCCEEDED),
        ("unheard-of", [UNAUTHORISED, " So says the log."], {}, SUCCEEDED),
        ("unheard-of", ["The log says: ", UNAUTHORISED], {}, SUCCEEDED),
        ("Copilot", ["Error", ": 429"], {}, SUCCEEDED),
        ("Copilot", ["Info: the whole answer"], {}, SUCCEEDED),
    ],
)
def test_an_error_sent_as_speech_fails_but_the_models_words_are_kept(name, chunks, usage, verdict):
    peer = agent(name)
    for chunk in chunks:
        peer.say(chunk)
    peer.end(usage=usage)

    assert peer.verdict() == verdict
    if verdict == SUCCEEDED:
        assert peer.result()["output"] == "".join(chunks)


def test_tokens_that_were_spent_before_the_error_do_not_excuse_it():
    after_a_tool, after_a_turn = agent("Copilot"), agent("Copilot")
    use_tool(after_a_tool)
    after_a_turn.say("One.")
    after_a_turn.end(usage=counts(1))
    after_a_turn.call("begin_turn", "again")
    for peer in (after_a_tool, after_a_turn):
        peer.say(UNAUTHORISED)
        peer.end(usage=counts(1))

        assert peer.verdict() == ("blocked", "not_signed_in")


def test_an_unrecognised_error_from_an_unknown_agent_is_a_warning():
    peer = agent()
    peer.say("Error: the test of line 4 fails.")
    peer.end()

    assert peer.verdict() == SUCCEEDED
    assert "looks like an error" in peer.result()["warnings"][0]


@pytest.mark.parametrize("name", ["Copilot", "unheard-of"])
def test_notices_and_abandoned_attempts_are_not_joined_to_the_answer(name):
    peer = agent(name)
    use_tool(peer, "Info: /box/work/a", "Warning: the disk is nearly full")
    for chunk in ("The an", RETRY, "The an", "swer."):
        peer.say(chunk)
    peer.end()

    assert peer.result()["output"] == "The answer."
    assert peer.result()["warnings"] == ["The agent says: Warning: the disk is nearly full"]
    assert peer.reported(Retrying) == [Retrying("provider_unavailable", 1)]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (counts(1), Usage(None, None, 70, 30, 20)),
        (counts(1) | {"inputTokens": 70}, Usage(None, None, 70, 30, 20)),
        (counts(1) | {"thoughtTokens": 5}, Usage(None, None, 70, 30, 20)),
        (counts(1) | {"thoughtTokens": 5, "totalTokens": 125}, Usage(None, None, 70, 30, 25)),
        ({"inputTokens": 5, "outputTokens": 7}, Usage(None, None, 5, None, 7)),
        (counts(1) | {"totalTokens": None}, None),
        (counts(1) | {"totalTokens": 999}, None),
        (counts(0), None),
    ],
)
def test_the_total_shows_what_a_count_includes(usage, expected):
    assert tokens_in(usage) == expected


@pytest.mark.parametrize(
    ("name", "turns", "fields", "requests"),
    [
        ("unheard-of", [(False, 1)], {}, 1),
        ("unheard-of", [(True, 2)], {}, None),
        ("unheard-of", [(False, 1), (False, 2)], {}, None),
        ("unheard-of", [(False, 5)], {"session_id": "ours"}, None),
        ("@mistralai/mistral-vibe", [(True, 2), (False, 3)], {}, 3),
        ("@mistralai/mistral-vibe", [(True, 2), (False, 1)], {}, None),
        ("@mistralai/mistral-vibe", [(False, 5)], {"session_id": "ours"}, None),
        ("Kilo", [(False, 1), (False, 1)], {"session_id": "ours"}, 2),
        ("Kilo", [(False, 1), (True, 1)], {}, None),
    ],
)
def test_usage_is_exact_or_absent(name, turns, fields, requests):
    peer = agent(name, **fields)
    for number, (uses_tool, reported) in enumerate(turns):
        if number:
            peer.call("begin_turn", "again")
        if uses_tool:
            use_tool(peer)
        peer.end(usage=counts(reported))

    assert peer.usage() == tokens(requests)


def test_counts_that_come_with_each_request_are_added_up():
    peer = agent("qwen-code")
    for _ in range(2):
        peer.say("", _meta={"usage": counts(1)})
    peer.end()

    assert peer.usage() == tokens(2)


def models(current):
    choices = [{"value": f"$runtime|openai|{name}(openai)", "name": name} for name in ("m1", "m2")]
    choices.append({"value": "big-3.5", "name": "Big 3.5"})
    value = choices[current]["value"]
    return {
        "configOptions": [
            {"id": "brain", "category": "model", "currentValue": value, "options": choices}
        ]
    }


def test_a_model_goes_by_its_real_name_and_can_change_between_turns():
    peer = agent(session=models(0))
    assert peer.result()["model"] == "m1"

    peer = agent(session=models(0), options={"model": "m2"})
    peer.end()
    assert peer.progress.facts.model == "m2"

    peer.call("begin_turn", "again", "big-3.5")
    peer.shake_hands()

    chosen = [(p["configId"], p["value"]) for p in peer.params_of("session/set_config_option")]
    assert chosen == [("brain", "$runtime|openai|m2(openai)"), ("brain", "big-3.5")]
    assert peer.result()["model"] == "big-3.5"


@pytest.mark.parametrize(
    ("session", "method", "reply"),
    [
        (models(0), "session/set_config_option", {"error": {"code": -32602}}),
        (models(0), "session/set_config_option", {"result": models(0)}),
        ({}, "session/set_model", {"error": {"code": -32601}}),
    ],
)
def test_no_prompt_goes_to_another_model_than_the_one_asked_for(session, method, reply):
    peer = agent(session=session, options={"model": "m9"}, until=method)
    peer.reply(method, **reply)

    assert (peer.verdict(), peer.params_of("session/prompt")) == (("failed", "model_not_found"), [])


@pytest.mark.parametrize(
    ("description", "chosen"),
    [("Requires approval for tool executions", ["ask"]), ("Get answers and explanations", [])],
)
def test_a_mode_named_ask_counts_only_if_it_is_about_approval(description, chosen):
    session = {
        "configOptions": [
            {"id": "mode", "options": [{"value": "ask", "description": description}]}
        ],
        "modes": {"availableModes": [{"id": "ask", "description": description}]},
    }
    peer = agent(session=session, access="ask")

    assert [params["value"] for params in peer.params_of("session/set_config_option")] == chosen
    assert peer.params_of("session/set_mode") == []


def test_only_the_operators_setting_sends_authenticate_and_the_hint_names_it():
    methods = [{"id": "stored"}, {"id": "interactive", "type": "terminal"}]
    greeting = {"initialize": {"protocolVersion": 1, "authMethods": methods}}
    unset = Peer().shake_hands(greeting, until="session/new")
    unset.reply("session/new", error={"code": -32000, "message": "Authentication required"})
    told = Peer(auth_method="stored").shake_hands(greeting)

    assert unset.params_of("authenticate") == []
    assert unset.result()["error"]["hint"].endswith("AGENTNAVE_AUTH_GUEST set to one of: stored.")
    assert [sent["method"] for sent in told.sent][1:3] == ["authenticate", "session/new"]
    assert told.params_of("authenticate") == [{"methodId": "stored"}]


@pytest.mark.parametrize(("name", "cancels"), [("unheard-of", 1), ("gemini-cli", 0)])
def test_a_stop_is_preceded_by_a_cancel_unless_that_would_erase_the_turn(name, cancels):
    conversation = agent(name).conversation

    assert conversation.cancel_before_stop() == bool(cancels)
    assert conversation.take_input().count(b"session/cancel") == cancels
