"""Git's worktree commands fail if they overlap, so AgentNave's never do."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from agentnave.adapters.workspace.repositories import Repositories
from tests.support.repositories import repository
from tests.support.workspace import registered

# Git's own race lasts for microseconds. This one fails at any overlap.
_GIT = """#!/bin/sh
case " $* " in *" worktree "*)
    mkdir '{busy}' || exit 9; trap "rmdir '{busy}'" EXIT; sleep 0.05
esac
'{git}' "$@"
"""


def test_worktrees_are_added_and_removed_one_at_a_time(tmp_path):
    repository(project := tmp_path / "project", "file")
    (shim := tmp_path / "bin/git").parent.mkdir()
    shim.write_text(_GIT.format(busy=tmp_path / "busy", git=shutil.which("git")))
    shim.chmod(0o755)
    environ = {"PATH": f"{shim.parent}:{os.defpath}", "HOME": str(tmp_path)}

    def add(number):
        git, path = Repositories(environ), str(tmp_path / f"copy{number}")
        git.add_worktree(str(project), path, git.head(str(project)))
        if number % 2:
            shutil.rmtree(path)
            git.forget_worktree(str(project), path)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(4)))

    assert sorted(map(os.path.basename, registered(project))) == ["copy0", "copy2"]
