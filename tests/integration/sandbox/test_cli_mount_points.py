"""The empty folders that a CLI's own sandbox leaves are removed, and nothing else is."""

import os
import sys

import pytest

from agentnave.adapters.posix.keeper.sandbox.placeholders import CliClaim

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap needs them")

NAMES = (".agents", ".aws", ".codex")


def test_only_a_folder_that_is_new_and_empty_goes(tmp_path):
    (tmp_path / ".aws").mkdir()
    claim = CliClaim(str(tmp_path), NAMES)
    for name in (".agents", ".codex", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / ".codex/config.toml").touch()

    claim.release()

    assert sorted(os.listdir(tmp_path)) == [".aws", ".codex", "other"]


def test_it_stays_until_the_last_run_in_the_folder_ends(tmp_path):
    first = CliClaim(str(tmp_path), NAMES)
    (tmp_path / ".codex").mkdir()
    second = CliClaim(str(tmp_path), NAMES)

    first.release()
    assert os.listdir(tmp_path) == [".codex"]

    second.release()
    assert os.listdir(tmp_path) == []
