"""`--check-provider`, on one of the rig's CLIs: the other suites cover the rest of them."""

import os
import shlex
import subprocess

from tests.live.lab import server_environment
from tests.support.manual import example
from tests.support.server import COMMAND


def check(lab, reply, **settings):
    """Gives the ended command, and the report that it wrote."""
    line = example("providers", "Checking your own CLI and account")
    line = line.replace("agentnave-mcp", shlex.join(COMMAND)).replace("antigravity", lab.provider)
    env, root = server_environment(lab.box, **settings), lab.box.root
    ended = subprocess.run(
        ["sh", "-c", line], input=reply, env=env, cwd=root, capture_output=True, text=True
    )
    return ended, (root / "report.txt").read_text()


def test_the_contract_runs_only_after_a_yes_and_leaves_no_folder(shared_lab):
    lab = shared_lab("claude")
    roots = lab.folder("roots")
    lab.model.requests.clear()

    declined, report = check(lab, "")
    assert (declined.returncode, report, lab.model.requests) == (1, "", [])
    assert "spends tokens" in declined.stderr

    from_home = os.path.relpath(roots, server_environment(lab.box)["HOME"])
    done, report = check(lab, "yes\n", ALLOWED_ROOTS=f"/only/on/a/remote,~/{from_home}")
    assert report.endswith("13 passed, 0 failed, 0 unproven, 0 skipped.\n"), (report, done)
    assert done.returncode == 0
    assert [path.name for path in roots.iterdir()] == [".git"]
