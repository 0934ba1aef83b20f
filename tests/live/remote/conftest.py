import os
from pathlib import Path

import pytest

from tests.live.remote.sshd import SSHD, running_sshd

pytest.register_assert_rewrite("tests.contract.launcher_suite")


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    if not SSHD:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("These tests need Debian's openssh-server and openssh-client.")
    uid_map = Path("/proc/self/uid_map")
    if uid_map.exists() and uid_map.read_text().split()[::2] == ["0", "1"]:
        pytest.skip("sshd cannot drop privileges in a user namespace: run this as the real root.")
    with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server
