"""What the tests of the sandbox on real CLIs share."""

import sys

from tests.live.lab import server_environment
from tests.support.server import COMMAND, Server

DENIED = ("blocked", "permission_denied")
ORDINARY_USER = 1000


def serve_as(lab, uid, variables):
    """The rig may lie in root's own HOME, so an ordinary user is made by a user namespace.

    Such a user has no capabilities, and is the owner of the lab's files.
    """
    mapping = ("--user", f"--map-user={uid}", f"--map-group={uid}")
    command = (*(("/usr/bin/unshare", *mapping) if uid else ()), *COMMAND)
    return Server(server_environment(lab.box) | variables, command=command, cwd=lab.box.root)


def outputs_heard(lab):
    """What the model got back for each call since its requests were last cleared."""
    return [request.tool_outputs[-1] for request in lab.model.requests[1:]]


def run_steps(lab, server, steps, **arguments):
    """The result of one run, and each step's output."""
    lab.model.requests.clear()
    result = server.run(**lab.task(*steps, "SAY:tried", **arguments))
    outputs = outputs_heard(lab)
    print(result, *zip(steps, outputs, strict=False), sep="\n", file=sys.stderr)  # for a failure
    assert (result["output"], len(outputs)) == ("tried", len(steps))
    return result, outputs


def running(*commands):
    return [f"RUN:{command}" for command in commands]
