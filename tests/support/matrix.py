"""Every way in which a model's reply can go wrong, and what a run must make of each.

The live suite runs these cases on the real CLIs, the recorder keeps each as a fixture named
`matrix_<case>`, and docs/verdicts.md shows the outcomes.
"""

from dataclasses import dataclass

FIRST, SECOND = "FIRST-HALF", "SECOND-HALF"
SIXTEEN_DAYS = 1382400
STALL_SECONDS = 20
"""How long a CLI may go on waiting or retrying, in a case in which it never gives up."""


@dataclass(frozen=True)
class Misbehaviour:
    name: str
    title: str
    steps: tuple[str, ...]
    right: tuple[str, ...]
    """The outcomes that are true, in the words of `outcome_of`."""

    @property
    def fixture(self):
        return f"matrix_{self.name}"

    def outcome_of(self, result):
        """A result in a few words: a cell of the manual's table."""
        error, output = result.get("error") or {}, result.get("output") or ""
        if result["status"] in ("timed_out", "cancelled"):
            return "keeps trying"
        if error:
            has_time = error.get("retry_after_seconds") is not None
            extra = " + time" if has_time else " + text" if FIRST in output else ""
            return f"{error['reason']}{extra}"
        if result.get("warnings"):
            return "warning"
        parts = [part for part in (FIRST, SECOND) for _ in range(output.count(part))]
        is_whole = parts == [FIRST, SECOND] and any(SECOND in step for step in self.steps)
        return "whole answer" if is_whole else "no sign"


def _failures(*reasons):
    return (*reasons, *(f"{reason} + text" for reason in reasons))


_BROKEN = (*_failures("provider_unavailable"), "warning")
_WHOLE = f"SAY:{FIRST} {SECOND}"

REPLIES = (
    Misbehaviour(
        "limit_once",
        "Token limit; the rest comes if asked for",
        ("TIMES:1", f"LIMIT:{FIRST}", f"SAY:{SECOND}"),
        ("whole answer", "limit_reached + text"),
    ),
    Misbehaviour("limit", "Token limit, always", (f"LIMIT:{FIRST}",), ("limit_reached + text",)),
    Misbehaviour("filter", "Content filter", (f"FILTER:{FIRST}",), _failures("refused")),
    Misbehaviour(
        "drop_once",
        "No finish reason, once",
        ("TIMES:1", f"DROP:{FIRST}", _WHOLE),
        ("whole answer", *_BROKEN),
    ),
    Misbehaviour("drop", "No finish reason, always", (f"DROP:{FIRST}",), _BROKEN),
    Misbehaviour(
        "cut_once",
        "Connection cut, once",
        ("TIMES:1", f"CUT:{FIRST}", _WHOLE),
        ("whole answer", *_BROKEN),
    ),
    Misbehaviour("cut", "Connection cut, always", (f"CUT:{FIRST}",), _BROKEN),
    Misbehaviour(
        "new_finish",
        "A finish reason that nobody knows",
        ("FINISH:brand_new", f"SAY:{FIRST}"),
        (*_failures("unknown"), *_BROKEN),
    ),
    Misbehaviour("empty", "Empty reply", ("EMPTY",), ("empty_answer",)),
    Misbehaviour("thinking", "Thinking only", ("THINK:hmm", "EMPTY"), ("empty_answer",)),
    Misbehaviour(
        "text_then_tool",
        "Text, a tool call, then nothing",
        (f"NARRATE:{FIRST}", "RUN:true", "EMPTY"),
        ("empty_answer + text",),
    ),
)

_REASONS = {
    400: ("unknown",),
    401: ("not_signed_in",),
    402: ("quota_exhausted",),
    403: ("not_signed_in", "unknown"),
    404: ("model_not_found",),
    413: ("limit_reached",),
    429: ("rate_limited",),
    500: ("provider_unavailable",),
    503: ("provider_unavailable",),
    529: ("provider_unavailable",),
}


def _http_errors():
    for status, reasons in _REASONS.items():
        step, with_time = f"HTTP:{status}", tuple(f"{reason} + time" for reason in reasons)
        yield Misbehaviour(f"{status}", f"HTTP {status}", (step,), reasons)
        yield Misbehaviour(
            f"{status}_soon",
            f"HTTP {status}, retry in 1 s",
            ("RETRY_AFTER:1", step),
            (*reasons, *with_time),
        )
    yield Misbehaviour(
        "429_late",
        "HTTP 429, retry in 16 days",
        (f"RETRY_AFTER:{SIXTEEN_DAYS}", "HTTP:429"),
        ("quota_exhausted + time",),
    )


HTTP_ERRORS = tuple(_http_errors())
MATRIX = (*REPLIES, *HTTP_ERRORS)
