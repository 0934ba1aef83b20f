"""Finding a reason in error text: the last resort, for a CLI that gives no structured cause.

Only a CLI's error messages come here, never the model's answer, which may talk of anything.
"""

import re

from agentnave.domain.failure import Failure, Reason

_SEARCHED_CHARS = 4000

# The first match wins, so the more specific wording comes first.
_WORDINGS = tuple(
    (reason, re.compile(pattern, re.IGNORECASE))
    for reason, pattern in (
        (
            Reason.CLI_MISMATCH,
            r"(unknown|unrecognized|unexpected|invalid) (option|argument|flag|(sub)?command)"
            r"|flag provided but not defined|method not found",
        ),
        (
            Reason.SESSION_NOT_FOUND,
            r"no (conversation|rollout|previous sessions?) found|invalid session id"
            r"|(session|conversation|thread)\b.{0,80}\bnot found",
        ),
        (
            Reason.QUOTA_EXHAUSTED,
            r"usage limit|quota (reached|exceeded|exhausted)|exceeded your .{0,20}quota"
            r"|exhausted your|insufficient[_ ](quota|credit|balance)|hit your .{0,20}limit"
            r"|credits? balance is too low|out of credits",
        ),
        (
            Reason.NOT_SIGNED_IN,
            r"not (logged|signed) in|not authenticated|unauthenticated|unauthorized"
            r"|authentication[_ ](required|failed|error)|login required|/login\b"
            r"|(invalid|incorrect|missing)[_ ](x-)?api[_ -]key|api key (is missing|not valid)",
        ),
        (Reason.RATE_LIMITED, r"rate[_ -]?limit|too many requests|resource[_ ]exhausted"),
        (
            Reason.MODEL_NOT_FOUND,
            r"model_not_found|requested entity was not found|(unknown|invalid|unsupported) model"
            r"|model\b.{0,120}\b(not found|does not exist|not supported)",
        ),
        (Reason.LIMIT_REACHED, r"max(imum)?[_ ]turns|context (window|length)|prompt is too long"),
        (
            Reason.PROVIDER_UNAVAILABLE,
            r"overloaded|service unavailable|bad gateway|internal server error|fetch failed"
            r"|connection (refused|reset|error)|econn(refused|reset)|enotfound|waiting for network",
        ),
    )
)
_STATUS = re.compile(r"(?:^|\b(?:status|code|http|error)\W{0,3})([45]\d\d)\b", re.IGNORECASE)
_DELAY = re.compile(
    r"(?:resets?|retry|try again)(?: in| after|-after:?)\s*((?:[\d.]{1,12} ?[a-z]{0,8}[ ,]{0,2})+)",
    re.IGNORECASE,
)
_DELAY_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[dhms]|)", re.IGNORECASE)
_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1, "ms": 0.001, "milli": 0.001}


def reason_for_status(status: int | None) -> Reason:
    """The reason behind a model API's HTTP status."""
    if status is not None and 500 <= status < 600:
        return Reason.PROVIDER_UNAVAILABLE
    return {
        401: Reason.NOT_SIGNED_IN,
        402: Reason.QUOTA_EXHAUSTED,
        404: Reason.MODEL_NOT_FOUND,
        429: Reason.RATE_LIMITED,
    }.get(status or 0, Reason.UNKNOWN)


def failure_from(
    message: str, *, status: int | None = None, reason: Reason | None = None
) -> Failure:
    """Classify an error. A structured `reason` or `status` outranks the wording.

    The exception is a spent quota, which APIs send with the same status as a passing rate limit.
    """
    text = message[-_SEARCHED_CHARS:]
    worded = next((found for found, pattern in _WORDINGS if pattern.search(text)), None)
    if reason in (None, Reason.UNKNOWN):
        reason = reason_for_status(status)
    if reason is Reason.UNKNOWN:
        quoted = _STATUS.search(text)
        reason = worded or reason_for_status(int(quoted[1]) if quoted else None)
    if reason is Reason.RATE_LIMITED and worded is Reason.QUOTA_EXHAUSTED:
        reason = Reason.QUOTA_EXHAUSTED
    return Failure(reason, message, retry_after_seconds=_delay_in(text))


def _delay_in(text: str) -> float | None:
    phrase = _DELAY.search(text)
    parts = _DELAY_PART.findall(phrase[1]) if phrase else []
    return sum(float(number) * _UNIT_SECONDS[unit.lower()] for number, unit in parts) or None
