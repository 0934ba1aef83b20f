"""What `python -m tests.rig drift` makes of a CLI's runs, and of the live suite's report."""

import pytest

from tests.rig.clis import PINS, pin_of
from tests.rig.drift import check, differences, failures_in
from tests.support.transcripts import load


def as_recorded(name):
    fixture = load("codex", name)
    return {"steps": fixture["steps"], "result": fixture["expected"]}


def test_runs_like_the_fixtures_have_not_drifted():
    runs = {name: as_recorded(name) for name in ("answer", "matrix_limit", "matrix_429")}

    assert differences("codex", runs) == []


def test_a_changed_cell_a_new_label_and_a_stuck_scenario_are_reported():
    ending = {"method": "turn/completed", "params": {"turn": {"status": "paused"}}}
    runs = {
        "steer": {"problem": "did not finish"},
        "matrix_429": as_recorded("matrix_401"),
        "answer": {"steps": [{"stdout": ending}, {"stdin": {"method": "ours"}}]},
    }

    assert differences("codex", runs) == [
        "scenario steer: did not finish",
        "matrix cell 429: rate_limited -> not_signed_in",
        "in no fixture: status=paused",
    ]


@pytest.mark.parametrize(
    ("outcomes", "found"),
    [
        (["", "<skipped/>"], []),
        (["", "<failure/>", "<error/>"], ["test fails: file::t1", "test fails: file::t2"]),
        (["<skipped/>"], ["the live suite ran no test"]),
        ([], ["the live suite ran no test"]),
    ],
)
def test_a_failed_test_is_named_and_a_suite_that_ran_nothing_does_not_pass(outcomes, found):
    cases = (
        f'<testcase classname="file" name="t{n}">{outcome}</testcase>'
        for n, outcome in enumerate(outcomes)
    )

    assert failures_in(f"<testsuite>{''.join(cases)}</testsuite>") == found


def test_a_version_can_be_chosen_for_one_provider_alone(monkeypatch):
    monkeypatch.setenv("RIG_VERSION", "0.160.0")
    monkeypatch.setenv("RIG_VERSION_OF", "codex")

    assert (pin_of("codex").version, pin_of("claude")) == ("0.160.0", PINS["claude"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody"], "unknown: nobody"),
        (["--version", "1.2.3"], "name the one provider"),
        (["--version", "../x"], "is not pinned, oldest"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause, capsys):
    with pytest.raises(SystemExit):
        check(arguments)

    assert cause in capsys.readouterr().err
