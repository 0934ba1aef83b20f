"""The keeper: the program that stands between the server and one CLI, and outlives neither.

It is started as `python -I -S` here, and shipped as source to other machines, so this package

- uses the standard library alone, and imports its own modules relatively;
- runs on Python 3.8;
- stays clear of slow imports (`typing`, `enum`, `re`, `json`, `subprocess`) on its usual path;
- knows no driver and no provider's protocol.

`main` is the entry point. `machine`, `environment`, `scratch`, `tree`, `stopping` and `signals`
know nothing of the lifeline, so that another entry point can use them.
"""

TITLE = "agentnave-keeper"
"""The last word of every keeper's command line, by which a nested server knows its depth."""

MARKER = "AGENTNAVE_INVOCATION"


class Refusal(Exception):
    """An order that this machine cannot carry out."""

    def __init__(self, problem: str, hint: "str | None" = None, *, missing: bool = False) -> None:
        super().__init__(problem)
        self.hint = hint
        self.missing = missing
        """Whether the trouble is that the program is not installed."""
