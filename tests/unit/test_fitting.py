import json

from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agentnave.adapters.mcp.core.fitting import fit
from agentnave.adapters.mcp.core.reply_schemas import RUN
from agentnave.adapters.mcp.tool import encode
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


@given(st.lists(reports, min_size=1, max_size=4), st.integers(SMALLEST_REPLY_CHARS - 200, 20000))
def test_any_reports_fit_any_room_and_keep_to_the_schema(reports, room):
    entries = fit(reports, room)
    assert len(encode(entries)) <= room
    Draft202012Validator(RUN).validate(json.loads(encode(entries[0])))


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
