"""The trial that decides whether the sandbox works. It must fail closed."""

import os
import sys

import pytest

from agentnave.adapters.posix.sandbox import KeeperSandbox
from tests.support.launching import script
from tests.support.sandboxed import working_sandbox

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap")]

REFUSED = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
CONFINES_NOTHING = """#!/bin/bash
mapfile -d '' options <&6
for i in "${!options[@]}"; do
  [ "${options[i]}" = --setenv ] && export "${options[i + 1]}=${options[i + 2]}"
  [ "${options[i]}" = --chdir ] && cd "${options[i + 1]}"
done
until [ "$1" = -- ]; do shift; done; shift; exec "$@"
"""
WITHOUT = """#!/bin/sh
for word; do shift; [ "$word" = {option} ] || set -- "$@" "$word"; done; exec {real} "$@"
"""
WITHOUT_LAYERS = """#!/bin/sh
cat <&6 >"$0.mounts"
if grep -qa -e --tmp-overlay "$0.mounts"; then touch "$0.refused"; exit 1; fi
exec {real} "$@" 6<"$0.mounts"
"""


async def problem_with(site, bwrap):
    await working_sandbox(site.launcher())
    real = os.path.realpath(site.bin / "bwrap")
    (site.bin / "bwrap").unlink()
    if bwrap:
        script(site.bin / "bwrap", bwrap.replace("{real}", real))
    report = await KeeperSandbox(site.launcher()).report()
    assert (report.mechanism is None) == bool(report.problem)
    assert os.listdir(site.tmp) == []
    return report.problem


@pytest.mark.parametrize(
    ("bwrap", "words"),
    [
        (None, "install the package bubblewrap"),
        (REFUSED, "setting up uid map: Permission denied); "),
        (CONFINES_NOTHING, "did not confine"),
        (WITHOUT.replace("{option}", "--unshare-net"), "did not confine"),
    ],
)
async def test_a_sandbox_that_does_not_hold_is_not_used(site, bwrap, words):
    assert words in await problem_with(site, bwrap)


async def test_a_bubblewrap_without_layers_still_works(site):
    assert await problem_with(site, WITHOUT_LAYERS) is None
    assert (site.bin / "bwrap.refused").exists()


async def test_it_is_tried_once(site):
    sandbox = await working_sandbox(site.launcher())

    (site.bin / "bwrap").unlink()

    assert (await sandbox.report()).mechanism == "bubblewrap"
