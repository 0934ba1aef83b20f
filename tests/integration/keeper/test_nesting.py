"""Depth is the number of keepers above, whatever became of the environment."""

import sys
from pathlib import Path

import pytest

from agentnave.adapters.posix.nesting import nesting_depth
from agentnave.application.ports.launcher import Program
from tests.support import launching

pytestmark = pytest.mark.anyio

DEPTH = "from agentnave.adapters.posix.nesting import nesting_depth; print(nesting_depth({}))"
ONE_LEVEL_MORE = f"""
import anyio, pathlib, sys
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from tests.support import launching

async def main():
    async with launching.Site(pathlib.Path.cwd(), launching.local) as site:
        print(await site.run(launching.Program("stand_in", sys.executable), "-c", {DEPTH!r}))

anyio.run(main)
"""


@pytest.mark.parametrize("build", [launching.local, launching.through()], ids=["local", "remote"])
async def test_each_keeper_above_counts_once_with_an_emptied_environment(tmp_path, build):
    # These tests may themselves be run by a subagent.
    base = nesting_depth({})
    emptied = Program("stand_in", "/usr/bin/env")

    async with launching.Site(tmp_path, build) as site:
        depths = [
            int(await site.run(emptied, "-i", sys.executable, "-c", code)) - base
            for code in (DEPTH, ONE_LEVEL_MORE)
        ]

    assert depths == [1, 2]


def test_the_marker_alone_counts_as_one_level():
    assert nesting_depth({"AGENTNAVE_INVOCATION": "any"}) == max(1, nesting_depth({}))
