"""A path means the same through a link, in another case and in another Unicode form."""

import os
from unicodedata import normalize

import pytest

from agentnave.adapters.posix.keeper import Refusal
from agentnave.adapters.posix.keeper.machine import ThisMachine
from agentnave.domain.access import Access
from agentnave.domain.permissions import Decision, Grant, decide
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths

STORED, OTHER = normalize("NFD", "Café"), normalize("NFC", "cafÉ")


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve()
    (root / "private" / STORED / "Src").mkdir(parents=True)
    (root / "link").symlink_to("private")
    return root


@pytest.fixture
def like_apfs(root, monkeypatch):
    """Below `root`, names are looked up without regard to case or form."""
    listdir = os.listdir

    def stored(path):
        if not isinstance(path, str) or not path.startswith(f"{root}/"):
            return path
        folder, name = os.path.split(path)
        folder = stored(folder)
        names = {normalize("NFD", each).casefold(): each for each in listdir(folder)}
        return f"{folder}/{names.get(normalize('NFD', name).casefold(), name)}"

    for name in ("lstat", "stat", "listdir", "readlink", "access"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda p, *a, real=real, **k: real(stored(p), *a, **k))


def decision(cwd, path, **grant):
    machine = ThisMachine({}, {})
    cwd = machine.resolve_directory(cwd)[0]
    call = ToolCall("Write", ToolKind.EDIT, paths=spelt_paths([path]))
    return decide(call.resolved_by(machine.real_path, cwd), Grant(Access.EDIT, cwd, **grant))


def test_cwd_gets_its_stored_spelling_and_counts_as_inside_an_allowed_root(root, like_apfs):
    machine = ThisMachine({}, {}, allowed_roots=[f"{root}/PRIVATE/{OTHER.upper()}"])

    assert (
        machine.resolve_directory(f"{root}/Link/{OTHER}/src")[0] == f"{root}/private/{STORED}/Src"
    )
    with pytest.raises(Refusal, match="outside AGENTNAVE_ALLOWED_ROOTS"):
        machine.resolve_directory(f"{root}/Private")


def test_an_edit_is_inside_cwd_however_either_is_spelt(root, like_apfs):
    spellings = (f"{root}/private/{STORED}", f"{root}/link/{STORED}", f"{root}/LINK/{OTHER}")

    for cwd in spellings:
        for folder in spellings:
            assert decision(cwd, f"{folder}/src/New/a.py") is Decision.ALLOW
            assert decision(cwd, f"{folder}/.GIT/config") is Decision.DENY
        assert decision(cwd, f"{root}/link/a.py") is Decision.DENY


def test_a_private_path_that_does_not_exist_yet_is_closed_in_every_spelling(root):
    cwd = f"{root}/private/{STORED}/Src"

    assert decision(cwd, f"{cwd}/{OTHER}/key") is Decision.ALLOW
    assert decision(cwd, f"{cwd}/{OTHER}/key", off_limits=(f"{cwd}/{STORED}",)) is Decision.DENY


def test_where_spelling_matters_a_similar_name_is_another_folder(root):
    if (root / "PRIVATE").exists():
        pytest.skip("this file system ignores case")
    (root / "PRIVATE").mkdir()

    assert decision(f"{root}/private", f"{root}/PRIVATE/a.py") is Decision.DENY
    assert decision(f"{root}/PRIVATE", f"{root}/PRIVATE/a.py") is Decision.ALLOW
