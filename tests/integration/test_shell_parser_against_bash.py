"""Whatever the parser calls plain, bash runs as exactly those words, and writes no file."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentnave.adapters.shell_parser import parts_of

# With no PATH, every command ends up in this handler. Bash 3, as on macOS, does not have it.
RECORDER = """set -f; command_not_found_handle() { printf '%s\\0' "$@" $'\\1' >&9; }; eval "$1" """
PIECES = [
    *("x", "y", " ", " ", " ", "\t", "\n", ";", "&&", "'", '"', "\\", "#", "=", "-", "2", "*", "é"),
    *("'a b'", '"a b"', "''", '"\\""', '"\\a"', "$", "`", "(", ")", "{", "}", "!", "<", ">", "&"),
    *(" 2>&1", " >/dev/null", "[", "]", "@{u}", "%", ","),
]
BASH = shutil.which("bash")


def words_run_by_bash(command, folder):
    script = f"exec 9>&1 >/dev/null; PATH=/none; {RECORDER}"
    done = subprocess.run([BASH, "-c", script, "bash", command], cwd=folder, capture_output=True)
    calls = done.stdout.decode().split("\1\0")[:-1]
    return tuple(tuple(call.split("\0")[:-1]) for call in calls)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    if not BASH or words_run_by_bash("x 'a b'", folder) != (("x", "a b"),):
        pytest.skip("needs bash 4")
    return folder


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_bash_agrees(folder, rest):
    command = f"x {rest}"
    parts = parts_of(command)

    if parts and all(part[0] in ("x", "y") for part in parts):
        assert (words_run_by_bash(command, folder), os.listdir(folder)) == (parts, [])
