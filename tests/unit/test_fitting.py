import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agentnave.adapters.mcp import fitting
from agentnave.adapters.mcp.core.wait_agents import ManyRunsReply
from agentnave.adapters.mcp.reply import Reply, encode
from agentnave.adapters.mcp.schema import output_schema
from agentnave.domain.events import ApprovalRequested
from agentnave.domain.result import Error, ErrorCode, Report, Result, Snapshot, Status
from agentnave.settings import SMALLEST_REPLY_CHARS

texts = st.builds(lambda text, times: text * times, st.text(max_size=4), st.integers(0, 3000))
lists = st.builds(lambda text, times: (text,) * times, texts, st.integers(0, 40))
results = st.builds(
    Result,
    st.just(Status.FAILED),
    st.just("claude"),
    texts,
    st.just("s" * 36),
    st.just(1),
    error=st.builds(Error, st.just(ErrorCode.PROVIDER_ERROR), texts, st.just("Retry."), texts),
    structured_json=st.none() | texts.map(encode),
    denied_tools=lists,
    changed_files=lists,
    earlier_outputs=lists,
    warnings=lists,
)
approvals = st.builds(ApprovalRequested, st.just("1"), st.just("Bash"), texts)
reports = st.builds(Report, st.just("i" * 36), result=results) | st.builds(
    Report,
    st.just("i" * 36),
    st.builds(Snapshot, st.just("running"), st.just(1), approval=approvals),
)


def finished(output="", **fields):
    return Report("id", result=Result(Status.SUCCEEDED, "claude", output, "s", 1, **fields))


def sent(reply, room):
    return fitting.fit(type(reply), reply.as_json(), room)


def fit(reports, room):
    """The finished entries of the `wait_agents` reply about these reports."""
    return sent(ManyRunsReply.of_reports(reports, room), room)["finished"]


@given(st.lists(reports, min_size=1, max_size=4), st.integers(SMALLEST_REPLY_CHARS - 200, 20000))
def test_any_reports_fit_any_room_and_keep_to_the_schema(reports, room):
    reply = sent(ManyRunsReply.of_reports(reports, room), room)
    assert len(encode(reply)) <= room
    assert reply["finished"] or reply["running"]
    Draft202012Validator(output_schema(ManyRunsReply)).validate(json.loads(encode(reply)))


def test_short_outputs_stay_whole_and_long_ones_share_what_is_left():
    short, long, longer = (
        e["result"] for e in fit([*map(finished, ["a", "b" * 9000, "c" * 99000])], 5000)
    )
    assert (short["output"], "output_truncated" in short) == ("a", False)
    assert long["output"].count("b") == longer["output"].partition("…")[0].count("c") > 2000
    assert long["output_truncated"]
    assert long["output"].endswith('of 9000 characters; read_agent(view="output") has all]')


def test_structured_output_outlasts_the_text_and_is_never_cut():
    value = ["x"] * 500
    (kept,) = fit([finished("y" * 9000, structured_json=encode(value))], 3000)
    assert kept["result"]["structured_output"] == value
    (dropped,) = fit([finished("y" * 9000, structured_json=encode(value))], 2000)
    assert "structured_output" not in dropped["result"]
    assert 'read_agent(view="structured_output")' in dropped["result"]["warnings"][0]


def test_entries_are_left_out_last():
    assert len(fit([finished("x" * 9000)] * 40, 20000)) == 40
    assert 40 < len(fit([finished("x" * 9000)] * 400, 20000)) < 400


def test_the_smallest_structured_outputs_are_kept_first():
    values = [["x"] * count for count in (600, 300, 300, 300)]
    entries = fit([finished(structured_json=encode(value)) for value in values], 4000)
    assert ["structured_output" in e["result"] for e in entries] == [False, True, True, False]


VALUE = {"items": [f"é{number}" for number in range(300)]}
DUPLICATES = [encode(VALUE), json.dumps(VALUE, indent=2), f"```json\n{json.dumps(VALUE)}\n```\n"]


@pytest.mark.parametrize("text", DUPLICATES, ids=["same", "indented", "fenced"])
def test_text_that_only_repeats_structured_output_goes_quietly_when_room_is_short(text):
    report = finished(text, structured_json=encode(VALUE))
    roomy, tight, tighter = (fit([report], room)[0]["result"] for room in (20000, 3000, 2000))

    assert (roomy["output"], roomy["structured_output"]) == (text, VALUE)
    assert (tight["output"], tight["structured_output"]) == ("", VALUE)
    assert not {"output_truncated", "warnings"} & tight.keys()
    assert (tighter["output"], "output_truncated" in tighter) == ("", False)
    assert tighter["warnings"] == [
        'structured_output did not fit; read it with read_agent(view="structured_output").'
    ]


@pytest.mark.parametrize(
    "text",
    [f"Beware: {DUPLICATES[0]}", f"{DUPLICATES[2]}Beware.", encode(VALUE | {"more": 1})],
    ids=["prose before", "prose after", "another value"],
)
def test_text_that_says_more_than_structured_output_gets_its_cut_mark(text):
    (entry,) = fit([finished(text, structured_json=encode(VALUE))], 3000)
    result = entry["result"]
    assert (result["structured_output"], result["output_truncated"]) == (VALUE, True)
    assert result["output"].endswith('read_agent(view="output") has all]')


class Step(Reply):
    command: str


class Undeclared(Reply):
    id: str
    text: str
    names: tuple[str, ...]
    steps: list[Step]
    table: dict[str, int]


def test_fields_that_declare_no_rule_are_cut_and_say_so():
    whole = Undeclared(
        id="i" * 36,
        text="t" * 9000,
        names=("name",) * 2000,
        steps=[Step(command="ls")] * 2000,
        table={str(number): number for number in range(2000)},
    )
    reply = sent(whole, 2000)

    assert len(encode(reply)) <= 2000
    assert reply["id"] == whole.id
    assert reply["text"].endswith(" of 9000 characters]")
    assert all(reply[name] for name in ("names", "steps", "table"))
    assert reply["warnings"] == [
        f"{name} shows {len(reply[name])} of 2000." for name in ("names", "steps", "table")
    ]
    Draft202012Validator(output_schema(Undeclared)).validate(reply)
