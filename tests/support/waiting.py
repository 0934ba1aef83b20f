"""Waiting for something that happens in another process."""

import subprocess
import time
from pathlib import Path


def eventually(condition, timeout=60):
    """The first truthy value of `condition()`. The time-out only keeps a failure from hanging."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never came true: {condition}"
        time.sleep(0.02)
    return value


def is_alive(pid):
    """A zombie counts as dead: it runs nothing."""
    if not Path("/proc/self/stat").exists():
        listing = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True)
        return listing.stdout.strip()[:1] not in (b"", b"Z")
    try:
        stat = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:
        return False
    return stat.rpartition(b")")[2].split()[0] not in (b"Z", b"X")
