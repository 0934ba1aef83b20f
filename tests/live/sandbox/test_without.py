"""With no sandbox, `read_only` and `edit` run no command, and everything says why."""

import subprocess

import pytest

from tests.live.lab import Lab, server_environment, verdict
from tests.live.sandbox.steps import DENIED
from tests.support.server import COMMAND

CAUSE = "AGENTNAVE_SANDBOX is off"


@pytest.mark.oldest
def test_with_the_sandbox_off_only_a_cli_with_its_own_runs_commands(provider):
    with Lab(provider, permissive=True) as lab, lab.serve(SANDBOX="off") as server:
        steps = f"WRITE:{lab.work}/edited", "RUN:mark ran", "SAY:tried"

        result = server.run(**lab.task(*steps, access="edit"))

        if lab.profile.has_own_sandbox:
            assert verdict(result) == ("succeeded", None)
            assert result["changed_files"] == ["edited", "ran"]
            return
        assert (verdict(result), result["changed_files"]) == (DENIED, ["edited"])
        assert 'access "ask"' in result["error"]["hint"]
        assert [CAUSE in warning for warning in result["warnings"]] == [True]


@pytest.mark.usefixtures("pinned_clis")
def test_the_listing_and_the_check_give_the_cause():
    with Lab("claude") as lab, lab.serve(SANDBOX="off") as server:
        listed = server.call("list_providers", provider="claude")
        env = server_environment(lab.box, SANDBOX="off")
        checked = subprocess.run([*COMMAND, "--check"], env=env, capture_output=True, text=True)

    levels = listed["providers"][0]["access"]
    assert levels["read_only"]["commands"] == levels["edit"]["commands"] == "no"
    assert CAUSE in listed["sandbox"]
    assert f"cause: {CAUSE}" in checked.stdout
