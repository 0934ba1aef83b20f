"""The scripted model misbehaves as it is told to, on each API. No CLI is needed to see that."""

import http.client
import json
from contextlib import closing

import pytest

from tests.rig import ScriptedModel

# For each API: its words for a usual end, a token limit, a content filter, and thinking.
WORDS = {
    "messages": ('"end_turn"', '"max_tokens"', '"refusal"', "thinking_delta"),
    "responses": ("response.completed", '"max_output_tokens"', '"content_filter"', "summary_text"),
    "chat/completions": ('"stop"', '"length"', '"content_filter"', "reasoning_content"),
    "models/m:streamGenerateContent": ('"STOP"', '"MAX_TOKENS"', '"SAFETY"', '"thought": true'),
}


@pytest.fixture(params=WORDS)
def api(request):
    return request.param


@pytest.fixture
def ask(api):
    """Sends a script in a request that each of the APIs can read. Returns the response and body."""

    def ask(*steps):
        prompt, tool = "\n".join(steps), {"name": "Bash"}
        messages = [{"role": "user", "content": prompt, "parts": [{"text": prompt}]}]
        body = dict.fromkeys(("messages", "input", "contents"), messages)
        tools = [{"type": "function", "function": tool, "functionDeclarations": [tool], **tool}]
        body |= {"model": "m", "stream": True, "tools": tools}
        with closing(http.client.HTTPConnection(model.url.removeprefix("http://"))) as connection:
            connection.request("POST", f"/claude/{api}", json.dumps(body))
            response = connection.getresponse()
            return response, response.read().decode()

    with ScriptedModel() as model:
        yield ask


def test_each_ending_has_its_own_word_and_a_dropped_stream_has_none(api, ask):
    usual, limit, filtered, _ = WORDS[api]
    endings = {
        "SAY:xxyy": [usual],
        "LIMIT:xxyy": [limit],
        "FILTER:xxyy": [filtered],
        "FINISH:odd\nSAY:xxyy": ['"odd"'],
        "DROP:xxyy": [],
    }
    for script, expected in endings.items():
        _, text = ask(script)
        assert '"xx"' in text and '"yy"' in text
        assert [word for word in (usual, limit, filtered, '"odd"') if word in text] == expected


def test_a_cut_stream_breaks_after_its_text(ask):
    with pytest.raises(http.client.IncompleteRead) as broken:
        ask("CUT:xxyy")
    assert b'"yy"' in broken.value.partial


def test_a_step_is_taken_so_many_times_and_its_modifiers_end_with_it(api, ask):
    usual, limit, _, thinking = WORDS[api]
    steps = ("THINK:hmm", "TIMES:2", "LIMIT:first", "SAY:second")
    replies = [ask(*steps)[1] for _ in range(3)]
    seen = [(limit in text, thinking in text, usual in text) for text in replies]
    assert seen == [(True, True, False), (True, True, False), (False, False, True)]


def test_a_tool_step_whose_output_was_lost_can_be_kept_from_running_again(ask):
    assert ['"Bash"' in ask("RUN:true")[1] for _ in range(2)] == [True, True]
    assert ['"Bash"' in ask("TIMES:1", "RUN:true")[1] for _ in range(2)] == [True, False]


def test_the_narration_and_the_token_count_can_be_chosen(api, ask):
    _, text = ask("NARRATE:xxyy", "TOKENS:31000", "RUN:true")
    assert text.index('"yy"') < text.index('"Bash"')
    assert ("30970" if api == "messages" else "31000") in text  # that API counts the cache apart


def test_a_failure_has_the_chosen_retry_time_text_and_body(ask):
    response, text = ask("HTTP:429")
    assert (response.status, response.getheader("Retry-After")) == (429, None)
    response, text = ask("RETRY_AFTER:7", "HEADER:x-why:full", "ERROR_TEXT:slow down", "HTTP:429")
    assert (response.getheader("Retry-After"), response.getheader("x-why")) == ("7", "full")
    assert json.loads(text)["error"]["message"] == "slow down"
    response, text = ask("ERROR_BODY:<html>", "HTTP:502")
    assert (response.status, text) == (502, "<html>")


def test_a_modifier_before_the_wrong_step_is_a_bad_script(ask):
    response, text = ask("RETRY_AFTER:7", "SAY:hello")
    assert (response.status, "RETRY_AFTER does not apply" in text) == (400, True)
