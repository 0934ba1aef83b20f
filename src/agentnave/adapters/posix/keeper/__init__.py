"""The keeper: a small program that runs one CLI for the server, and ends all that the CLI started.

It is started with `python -I -S` on this machine, and sent as source to remote ones. So this
package

- uses only the standard library, and imports its own modules relatively;
- runs on Python 3.8;
- avoids slow imports (`typing`, `enum`, `re`, `json`, `subprocess`) on its usual path;
- knows nothing of drivers or of any provider's protocol.

There are three entry points: `main` for a local run, `remote_main` for a run on another machine,
and `pane` for a run in a terminal window.
"""

TITLE = "agentnave-keeper"
"""The last argument of every keeper. A nested server counts it among its ancestors."""

MARKER = "AGENTNAVE_INVOCATION"
"""The variable that holds the run's id, in the CLI and in every process that inherits it."""


class Refusal(Exception):
    """This machine cannot do what the server asked. The message is for the caller."""

    def __init__(self, problem: str, hint: "str | None" = None, *, missing: bool = False) -> None:
        super().__init__(problem)
        self.hint = hint
        self.missing = missing
        """Whether the trouble is that the program is not installed."""
