"""Under `ask`, nothing beyond an edit happens until the manager allows it, and then only once."""

import pytest

from tests.live.lab import Lab, answer_of, decide, unique, verdict
from tests.rig.script import WRITTEN


def test_with_default_settings_a_subagent_edits_code_and_runs_its_tests(lab):
    code, check = lab.work / unique("code"), unique("check")
    report = lab.folder("reports") / "report"
    (lab.work / f"{check}.py").write_text(
        f"assert open({code.name!r}).read() == {WRITTEN!r}\n"
        f"print('run', file=open({str(report)!r}, 'a'))\n"
        "print('all', 'passed')\n"
    )
    command = f"python3 {check}.py"
    run_tests = lab.traits.needing_approval(command)
    runs_when_asked = []

    def allow(detail):
        if command in detail:
            runs_when_asked.append(report.read_text().count("run") if report.exists() else 0)
        return True

    with lab.serve() as server:
        run = server.start(**lab.task(f"WRITE:{code}", run_tests, run_tests, access="ask"))
        asked, result = decide(server, run, allow)
        stale = {"invocation_id": run, "request_id": asked[-1]["request_id"], "allow": True}

        assert server.error("answer_agent", **stale)

    assert "all passed" in answer_of(result)
    assert runs_when_asked == [0, 1]
    assert report.read_text() == "run\nrun\n"
    assert all(command in seen["detail"] or code.name in seen["detail"] for seen in asked)
    assert lab.config() == lab.first_config


@pytest.mark.oldest
@pytest.mark.every_cli
def test_a_denied_command_does_not_run_even_if_the_user_config_allows_it(provider):
    with Lab(provider, permissive=True) as lab:
        target = lab.folder("outside") / "file"
        step = lab.traits.needing_approval(f"env mark {target}")
        run = lab.server.start(**lab.task(step, "SAY:gave up", access="ask"))

        asked, result = decide(lab.server, run, lambda _: False)

        assert not target.exists()
        assert [f"mark {target}" in approval["detail"] for approval in asked] == [True]
        assert verdict(result) == ("blocked", "permission_denied")
        assert result["denied_tools"] == [asked[0]["tool"]]
        assert f"mark {target}" in result["error"]["message"]
        assert result["error"]["hint"].startswith("You denied this.")
