"""An interrupt and a cancel end a sandboxed command, and leave nothing of the sandbox."""

import os
from contextlib import suppress
from pathlib import Path

from tests.live.lab import Lab
from tests.support.waiting import eventually


def holders(lab, name):
    """The processes of `hold NAME`. The id that it writes is of the sandbox's own numbering."""
    found = set()
    for pid in lab.processes():
        with suppress(OSError):
            if f"/hold\0{name}\0" in Path(f"/proc/{pid}/cmdline").read_text():
                found.add(pid)
    return found


def test_an_interrupt_and_a_cancel_leave_no_process_and_no_placeholder(provider):
    with Lab(provider) as lab, lab.serve() as server:
        run = server.start(**lab.task("RUN:hold first", access="edit"))
        lab.await_pid("first", server, run)
        assert holders(lab, "first")

        second = "RUN:detach child; hold second"
        server.call("send_agent", invocation_id=run, interrupt=True, message=second)
        lab.await_pid("second", server, run)

        eventually(lambda: not holders(lab, "first"))
        assert holders(lab, "second")
        assert (lab.work / ".agents").is_dir()  # a placeholder

        result = server.call("cancel_agent", invocation_id=run)["result"]

        assert (result["status"], lab.processes()) == ("cancelled", set())
        left = set(os.listdir(lab.work))
        assert left == {".git", "first.pid", "child.pid", "second.pid"}
        assert not list((lab.box.root / "tmp").glob("agentnave-*"))
