"""`--check-provider`, on one of the rig's CLIs: the other suites cover the rest of them."""

import os
import subprocess

from tests.live.lab import server_environment
from tests.support.server import COMMAND


def check(lab, reply, **settings):
    return subprocess.run(
        [*COMMAND, "--check-provider", lab.provider],
        input=reply,
        env=server_environment(lab.box, **settings),
        cwd=lab.box.root,
        capture_output=True,
        text=True,
    )


def test_the_contract_runs_only_after_a_yes_and_leaves_no_folder(shared_lab):
    lab = shared_lab("claude")
    roots = lab.folder("roots")
    lab.model.requests.clear()

    declined = check(lab, "")
    assert (declined.returncode, declined.stdout, lab.model.requests) == (1, "", [])
    assert "spends tokens" in declined.stderr

    from_home = os.path.relpath(roots, server_environment(lab.box)["HOME"])
    done = check(lab, "yes\n", ALLOWED_ROOTS=f"/only/on/a/remote,~/{from_home}")
    assert done.stdout.endswith("13 passed, 0 failed, 0 unproven, 0 skipped.\n"), done
    assert done.returncode == 0
    assert [path.name for path in roots.iterdir()] == [".git"]
