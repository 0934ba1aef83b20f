"""The diff of a whole run, through the real server, however the run ends."""

import shlex
import sys

import pytest

from tests.support.repositories import contents, git, write
from tests.support.standin import standin_env
from tests.support.waiting import eventually

EDIT = "write('dirty', 'theirs'); write('new', 'x')"


@pytest.mark.parametrize("remote", [None, "far"])
@pytest.mark.parametrize("ending", ["succeeded", "cancelled", "timed_out"])
def test_the_diff_reverses_the_run(serve, tmp_path, remote, ending):
    variables = [f"{name}={value}" for name, value in standin_env(tmp_path).items()]
    (tmp_path / "bin/python3").symlink_to(sys.executable)
    server = serve(REMOTE_FAR=shlex.join(["/usr/bin/env", "-i", *variables]))
    git(server.work, "init", "-q")
    write(server.work, "mine\n", "dirty")
    earlier = contents(server.work)

    options = {"remote": remote} if remote else {}
    options |= {"timeout_seconds": 3} if ending == "timed_out" else {}
    run = server.begin(EDIT if ending == "succeeded" else f"{EDIT}; hang()", **options)
    eventually((server.work / "new").exists)
    if ending == "cancelled":
        server.call("cancel_agent", invocation_id=run)
    result = server.result(run)

    assert (result["status"], result["changed_files"]) == (ending, ["dirty", "new"])
    page = server.call("read_agent", invocation_id=run, view="diff")
    git(server.work, "apply", "-R", text=page["text"])
    assert contents(server.work) == earlier
