"""After an upgrade under a running server, whatever breaks gives the advice to restart."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import agentnave
from agentnave.adapters.posix.installation import RESTART_ADVICE

SERVER = """
import anyio, json, os, shutil, subprocess, sys
from agentnave.adapters.json_schema.checker import JsonSchemaChecker
from agentnave.adapters.posix import installation
from agentnave.adapters.posix.launcher import PosixLauncher
from agentnave.adapters.posix.python_command import python_command
from agentnave.adapters.remote.launcher import RemoteLauncher
from agentnave.application.ports.launcher import LaunchSpec, Program

async def advice(call):
    try:
        await call
    except Exception as error:
        return getattr(getattr(error, "failure", error), "hint", None) or str(error)

async def main():
    environ = {"PATH": sys.argv[2]}
    local = PosixLauncher(environ=environ)
    remote = RemoteLauncher(name="far", prefix=["/usr/bin/env"], environ=environ)
    true = Program("stand_in", "/usr/bin/true"), LaunchSpec(), None, "id"
    seen = {"before": installation.restart_advice()}
    exec(sys.argv[1])
    seen |= {
        "keeper": await advice(local.launch(*true)),
        "remote": await advice(remote.launch(*true)),
        "schema": await advice(JsonSchemaChecker().check_schema({})),
        "answer": await advice(JsonSchemaChecker().mismatch({}, "1")),
    }
    hook = subprocess.run(python_command("agentnave.gone"), capture_output=True, text=True)
    seen["hook"] = hook.stderr
    await local.aclose()
    await remote.aclose()
    print(json.dumps(seen))

anyio.run(main)
"""
REMOVE = "shutil.rmtree('agentnave')"
REPLACE = """
for name in ("posix/keeper/main.py", "json_schema/worker.py"):
    open(f"agentnave/adapters/{name}", "w").write("import a_new_dependency")
"""


def run_server(tmp_path, change):
    package = Path(agentnave.__file__).parent
    shutil.copytree(package, tmp_path / "agentnave", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "python3").symlink_to(os.path.realpath(sys.executable))
    return json.loads(
        subprocess.check_output([sys.executable, "-c", SERVER, change, tmp_path], cwd=tmp_path)
    )


@pytest.mark.parametrize("change", [REMOVE, REPLACE], ids=["removed", "replaced"])
def test_what_breaks_advises_a_restart_and_a_remote_still_works(tmp_path, change):
    seen = run_server(tmp_path, change)

    assert (seen.pop("before"), seen.pop("remote")) == (None, None)
    for text in seen.values():
        assert RESTART_ADVICE in text
        assert "retry" not in text.lower()


def test_a_change_that_breaks_nothing_refuses_nothing(tmp_path):
    seen = run_server(tmp_path, "os.utime('agentnave/version.py', (0, 0))")

    assert [seen[part] for part in ("keeper", "remote", "schema", "answer")] == [None] * 4
