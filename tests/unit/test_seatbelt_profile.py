"""What the profile says about files. Only a Mac can show that Seatbelt reads it the same way."""

import json
import os
import re
import sys

import pytest

from agentnave.adapters.posix.keeper.sandbox.rules import Rules, is_within
from agentnave.adapters.posix.keeper.sandbox.seatbelt import profile
from agentnave.adapters.posix.keeper.scratch import Scratch, new_path
from agentnave.adapters.posix.sandbox import KeeperSandbox
from agentnave.application.ports.sandbox import SandboxSpec

_FILE_RULE = re.compile(r'\((allow|deny) ((?:file-\S+ )+)\((subpath|literal|regex) (".*")\)\)')
_MATCHES = {
    "subpath": lambda given, path: is_within(path, given),
    "literal": str.__eq__,
    "regex": re.search,
}


def allowed(text, path):
    """Of `read` and `write`. Everything starts readable, and the last rule that matches counts."""
    found = {"read"}
    for verdict, operations, kind, given in _FILE_RULE.findall(text):
        if _MATCHES[kind](json.loads(given), str(path)):
            named = set(re.findall(r"file-(read|write)\*", operations))
            found = found | named if verdict == "allow" else found - named
    return found


@pytest.fixture
def home(tmp_path):
    home = tmp_path.resolve() / 'a "home" (1)'
    for name in (".ssh", "tmp"):
        (home / name).mkdir(parents=True)
    return home


def profile_for(home, writable, temp):
    spec = SandboxSpec(tuple(map(str, writable)), network=False, can_ask=False)
    given = KeeperSandbox(None).rules_for(spec)
    return profile(Rules(given, {"HOME": str(home)}, str(home), str(temp)))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("src/a.py", {"read", "write"}),
        (".github/workflow.md", {"read", "write"}),
        ("../beside", {"read"}),
        (".git/config", {"read"}),
        ("deep/er/.GIT/hooks/a", {"read"}),
        (".zshrc", {"read"}),
        (".ssh/id", set()),
        ("tmp/agentnave-0a1b/1/tmp/own", {"read", "write"}),
        ("tmp/agentnave-0a1b/2/policy", {"read"}),
        ("tmp/agentnave-tmux-501/socket/window/launch", {"read"}),
    ],
)
def test_in_a_writable_home(home, path, expected):
    text = profile_for(home, [home], home / "tmp/agentnave-0a1b/1/tmp")

    assert allowed(text, os.path.normpath(home / path)) == expected


def test_a_runs_copy_of_a_clis_folder_is_hidden_like_the_original(home, monkeypatch):
    (theirs := home / ".copilot").mkdir()
    (theirs / "config.json").write_text("{}")
    scratch = Scratch(new_path({"TMPDIR": str(home / "tmp")}))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        copy = scratch.copy_of(str(theirs), (), ())
    text = profile_for(home, [], scratch.folder())

    assert os.listdir(copy) == ["config.json"]
    assert [allowed(text, f"{folder}/config.json") for folder in (theirs, copy)] == [set(), set()]
    assert allowed(text, scratch.file("policy", "")) == {"read"}
