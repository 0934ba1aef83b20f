"""Each real CLI meets each misbehaviour of the model, with the outcome that the manual shows."""

import pytest

from tests.live.lab import follow_up
from tests.rig.clis import PINS, pin_of
from tests.support.matrix import HTTP_ERRORS, REPLIES, STALL_SECONDS
from tests.support.transcripts import load


def stalls(lab, case):
    return lab.traits.own_endings.get(case.name) == "keeps trying"


def run_alone(lab, case):
    limit = {"timeout_seconds": STALL_SECONDS} if stalls(lab, case) else {}
    return lab.run(*case.steps, access="full", **limit)


def fits(lab, case, result):
    """The pinned version must do as recorded. Another may give any outcome that is right."""
    accepted = {case.outcome_of(load(lab.provider, case.fixture)["expected"])}
    if pin_of(lab.provider) != PINS[lab.provider]:
        accepted |= set(case.right)
    return case.outcome_of(result) in accepted


def as_parameter(case):
    marks = [pytest.mark.oldest] if case.name in ("limit_once", "drop") else []
    return pytest.param(case, id=case.name, marks=marks)


@pytest.mark.parametrize("case", list(map(as_parameter, REPLIES)))
def test_a_reply_that_goes_wrong(lab, case):
    result = run_alone(lab, case)

    assert fits(lab, case, result), (case.outcome_of(result), result)


@pytest.mark.every_cli
def test_each_http_error_gives_its_reason_and_keeps_the_session(lab):
    wrong = {}
    with lab.serve_warm() as server:
        run = server.start(**lab.task("SAY:so far so good"))
        session_id = server.result(run)["session_id"]
        for case in HTTP_ERRORS:
            if stalls(lab, case) or (lab.traits.compacts_at_413 and "HTTP:413" in case.steps):
                result = run_alone(lab, case)
            else:
                run = follow_up(server, run, "ANEW", *case.steps)
                result = server.result(run)
                assert result["session_id"] == session_id
            assert (result["output"], bool(result["error"]["hint"])) == ("", True), result
            if not fits(lab, case, result):
                wrong[case.name] = case.outcome_of(result), result["error"]["message"]

    assert wrong == {}
