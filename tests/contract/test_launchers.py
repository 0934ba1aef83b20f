import shlex
import sys

import pytest

from agentnave.adapters.fake.launcher import FakeLauncher
from agentnave.adapters.posix.clock import SystemClock
from agentnave.domain.failure import Exit
from tests.support import imitated_mac, launching

pytest.register_assert_rewrite("tests.contract.launcher_suite")

from tests.contract.launcher_suite import ABSENT, MachineContract, PortContract  # noqa: E402

# Like `ssh`, it prints a banner and hands its words to a shell as one line.
REPARSING = ("sh", "-c", 'echo Welcome; echo Notice >&2; eval "$*"', "sh")
BUILDERS = {
    "subreaper": launching.local,
    "portable": launching.portable,
    "remote": launching.through(),
    "remote-shell": launching.through(*REPARSING, quote=shlex.quote),
}


class TestRealLaunchers(MachineContract):
    @pytest.fixture(params=BUILDERS)
    async def site(self, request, tmp_path):
        async with launching.Site(tmp_path, BUILDERS[request.param]) as site:
            yield site


@pytest.mark.skipif(sys.platform != "linux", reason="the imitation is made from /proc")
class TestOnAnImitatedMac(MachineContract):
    @pytest.fixture
    async def site(self, tmp_path, monkeypatch):
        async with launching.Site(tmp_path, launching.local) as site:
            interpreter = imitated_mac.interpreter(site.root, ps="refused")
            monkeypatch.setattr(sys, "executable", interpreter)
            (site.root / "parents-wait").touch()
            yield site


def act_out(process):
    """The tiny programs that the port's contract uses, on the fake."""
    name = process.spec.args[-1]
    if name == "echo":
        process.on_input = process.print
    elif name == "deaf":
        process.print(b"[]\n")
    elif name == "fail":
        process.print(b"out")
        process.print(b"err", to_stderr=True)
        process.end(Exit(code=3))


class TestFakeLauncher(PortContract):
    @pytest.fixture
    def site(self, tmp_path):
        missing = {ABSENT.executable, str(tmp_path.resolve() / "nowhere")}
        return launching.Site(
            tmp_path, lambda _: FakeLauncher(act_out, missing=missing, clock=SystemClock())
        )
