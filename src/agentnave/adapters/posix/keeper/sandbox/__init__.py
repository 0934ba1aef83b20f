"""Runs a CLI's commands in an operating-system sandbox, on the machine where the CLI runs.

The CLI itself is not confined, because it needs its API and its own state. Each command goes
to a small shell script, the client: either the driver rewrites the command as a call of it, or the
CLI takes it for its shell. The client passes the command to the
service, a process that the keeper forks for the run. The service runs it under bubblewrap or
Seatbelt, and passes back its output and its exit code.

A standing service is used because starting Python for each command would take longer than all the
rest. The keeper's rules on imports and on Python 3.8 hold here too.
"""

CLIENT_VARIABLE = "AGENTNAVE_SHELL"
"""Holds the client's path, in the CLI's environment."""

OUTSIDE = "outside"
"""In place of an exit code: the command has a pass, so the client is to run it itself."""

OUT_OF_REACH = "The sandbox is out of reach, so no command can run."
BYPASSED = "The CLI did not send this command to the sandbox, so it was not run."
"""With one of these two, the scripts refuse a command that the service never hears of."""

NOTE_TAG = "agentnave-sandbox"
"""Starts each line that the service writes for the server."""


class Unavailable(Exception):
    """Commands cannot be sandboxed here. The message says why, and what would help."""
