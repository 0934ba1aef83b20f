"""Finds the reason for a failure in a CLI's error text, when no structured cause settles it.

Pass only a CLI's error messages, never the model's answer, which may talk about anything. The real
texts behind these patterns are in tests/contract/error_texts.py. Add one there with each pattern.
"""

import re

from agentnave.adapters.providers.common.retry_time import delay_in, moment_in
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.text import start_and_end

LONG_WAIT_SECONDS = 600
"""A rate limit that lasts longer than this counts as a spent quota: waiting for it is no use."""

_SEARCHED_CHARS = 8000


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


# The first match wins, so the more specific wording comes first.
_WORDINGS = tuple(
    (reason, _pattern(text))
    for reason, text in (
        (
            Reason.CLI_MISMATCH,
            r"(unknown|unrecognized|unexpected) (option|argument|flag|(sub)?command)"
            r"|invalid (option|flag|(sub)?command|argument:? ['\"`-])"
            r"|flags? provided but not defined|method not found|requires a newer version of",
        ),
        (
            Reason.SESSION_NOT_FOUND,
            r"no (conversation|rollout|previous sessions?) found|invalid session id"
            r"|(session|conversation|thread)\b((?!\bmodel\b).){0,80}\bnot found",
        ),
        (
            Reason.QUOTA_EXHAUSTED,
            r"(?<!not your )usage limit|quota (reached|exceeded|exhausted)|free usage exceeded"
            r"|exceeded your .{0,20}quota|exhausted your|hit your (?!rate).{0,20}limit"
            r"|insufficient[_ ](quota|credit|balance)|credits? balance is too low"
            r"|out of (extra usage|(usage )?credits)|used all available credits|使用量已超出",
        ),
        (
            Reason.NOT_SIGNED_IN,
            r"not (logged|signed) in|not authenticated|unauthenticated|unauthorized"
            r"|authentication[_ ](required|failed|error)|login required|(?<![\w/])/login\b"
            r"|please (log|sign) in|sign(ing)? in again|token could not be refreshed"
            r"|failed to refresh token|token refresh failed"
            r"|(invalid|incorrect|missing)[_ ](x-)?api[_ -]key|api key (is missing|not valid)",
        ),
        (
            Reason.RATE_LIMITED,
            r"rate[_ -]?limit|too many requests|resource[_ ](has been )?exhausted"
            r"|temporarily limiting requests",
        ),
        (
            Reason.MODEL_NOT_FOUND,
            r"model_?not_?found|requested entity was not found|(unknown|invalid|unsupported) model"
            r"|model\b(?! metadata).{0,120}\b(not found|(does|may) not exist|not supported)",
        ),
        (
            Reason.LIMIT_REACHED,
            r"max(imum)?[_ ]turns|context (window|length|too long)|prompt is too long"
            r"|maximum prompt length|token count .{0,20}exceeds the maximum"
            r"|exceeds the model.s prompt budget",
        ),
        (
            Reason.REFUSED,
            r"content management policy|content_policy_violation|model declined to respond",
        ),
        (
            Reason.PROVIDER_UNAVAILABLE,
            r"overloaded|service unavailable|bad gateway|internal server error|fetch failed"
            r"|connection (refused|reset|error)|econn(refused|reset)|enotfound|waiting for network"
            r"|stream disconnected before completion|request timed out|no such host"
            r"|timeout awaiting response|no capacity available",
        ),
    )
)
# The account itself is refused. That needs a person, but signing in again would not help.
_REFUSED_ACCOUNTS = (
    (
        _pattern(r"no longer supported for Gemini Code Assist"),
        "Google refuses personal accounts in Gemini CLI. Use antigravity, or ask the user to "
        "switch Gemini CLI to an API key.",
    ),
    (
        _pattern(
            r"disabled organization|organization has been disabled|verify your account"
            r"|account ineligible|oauth_org_not_allowed|account_on_hold|verification_required"
        ),
        "The provider refuses this account. Show the user the message, or use another provider.",
    ),
    (
        _pattern(r"cloud_credential_error"),
        "Ask the user to renew the cloud credentials that the CLI uses, or use another provider.",
    ),
)
# Google words a limit per minute and a limit per day alike, and names a short delay for both.
_GOOGLE_QUOTA = _pattern(
    r"exceeded your current quota|exhausted your capacity|quota exceeded for (quota )?metric"
)
_PER_MINUTE = _pattern(r"per ?minute")
_PER_DAY_OR_NONE = _pattern(r"per ?day|daily|limit: 0\b")

_OTHER_PARTY = _pattern(
    r"\bMCP (server|client|startup|error|tool)|\brmcp::"
    r"|\bhooks?\b.{0,40}\b(failed|error|blocked|exited)|(blocked|denied) by .{0,20}\bhook"
    r"|^(?-i:fatal|remote): |\bgit (clone|fetch|pull|push|ls-remote)\b"
    r"|proxy authentication|proxyconnect|tunneling socket|CONNECT tunnel"
)
_OTHER_PARTY_HINT = (
    "This error comes from an MCP server, a hook, Git or a proxy, and not from the provider. "
    "Ask the user to fix what the message names, or use another provider."
)
_STATUS = _pattern(r"(?:^|\b(?:status|code|http|error|rejected)\W{0,5})([45]\d\d)\b")
_FROM_AN_API = _pattern(rf"{_STATUS.pattern}|invalid_request_error")
_NEEDS_A_NEWER_CLI = _pattern(r"requires a newer version of")


def reason_for_status(status: int | None) -> Reason:
    """The reason behind a model API's HTTP status."""
    if status is not None and 500 <= status < 600:
        return Reason.PROVIDER_UNAVAILABLE
    return {
        401: Reason.NOT_SIGNED_IN,
        402: Reason.QUOTA_EXHAUSTED,
        404: Reason.MODEL_NOT_FOUND,
        413: Reason.LIMIT_REACHED,
        429: Reason.RATE_LIMITED,
    }.get(status or 0, Reason.UNKNOWN)


def failure_from(
    message: str,
    *,
    status: int | None = None,
    reason: Reason | None = None,
    retry_after: float | None = None,
) -> Failure:
    """Classify an error. What the CLI reported as data outranks what its text says.

    `status` is the model API's HTTP status, and `retry_after` is in seconds. There are two
    exceptions. APIs send a spent quota under many statuses, so its wording outranks any status.
    And a rate limit that lasts over `LONG_WAIT_SECONDS` is a spent quota.
    """
    text = _providers_part(start_and_end(message, _SEARCHED_CHARS))
    delay = delay_in(text) if retry_after is None else retry_after
    worded = _reason_in(text, delay)
    # A model API that rejects an argument says nothing about the CLI's own flags.
    is_from_api = status is not None or _FROM_AN_API.search(text)
    if worded is Reason.CLI_MISMATCH and is_from_api and not _NEEDS_A_NEWER_CLI.search(text):
        worded = Reason.UNKNOWN
    if reason is None or reason is Reason.UNKNOWN:
        reason = reason_for_status(status)
        if reason is Reason.UNKNOWN or worded is Reason.QUOTA_EXHAUSTED:
            reason = worded

    is_long_wait = (delay or 0) > LONG_WAIT_SECONDS
    if reason is Reason.RATE_LIMITED and (worded is Reason.QUOTA_EXHAUSTED or is_long_wait):
        reason = Reason.QUOTA_EXHAUSTED
    if _GOOGLE_QUOTA.search(text) and _PER_DAY_OR_NONE.search(text) and not is_long_wait:
        delay = None  # A retry after that delay would fail again.

    hint = _OTHER_PARTY_HINT if reason is Reason.UNKNOWN and message.strip() and not text else None
    if reason in (Reason.UNKNOWN, Reason.NOT_SIGNED_IN):
        for pattern, advice in _REFUSED_ACCOUNTS:
            if pattern.search(text):
                return Failure(Reason.NOT_SIGNED_IN, message, hint=advice)
    return Failure(reason, message, delay, moment_in(text), hint)


def _reason_in(text: str, delay: float | None) -> Reason:
    """The reason by the text alone: by its wording, or else by an HTTP status that it quotes."""
    worded = next((found for found, pattern in _WORDINGS if pattern.search(text)), Reason.UNKNOWN)
    if worded is Reason.QUOTA_EXHAUSTED and _GOOGLE_QUOTA.search(text):
        is_brief = delay is not None or _PER_MINUTE.search(text)
        if is_brief and not _PER_DAY_OR_NONE.search(text):
            return Reason.RATE_LIMITED
    # Words such as "stream disconnected" often only wrap the real error.
    if worded in (Reason.UNKNOWN, Reason.PROVIDER_UNAVAILABLE) and (quoted := _STATUS.search(text)):
        by_status = reason_for_status(int(quoted[1]))
        return worded if by_status is Reason.UNKNOWN else by_status
    return worded


def _providers_part(text: str) -> str:
    """The text without the errors of other parties, such as an MCP server's 401.

    Such an error runs from the sentence that names the party to the end of the line. It goes on
    in the next line if that is indented, or if the line before it ends with a colon.
    """
    kept: list[str] = []
    is_others = expects_more = False
    for line in text.splitlines():
        is_others = is_others and (expects_more or line[:1].isspace())
        expects_more = line.rstrip().endswith(":")
        if not is_others and (named := _OTHER_PARTY.search(line)):
            is_others = True
            kept.append(line[: named.start()].rpartition(". ")[0])
        elif not is_others:
            kept.append(line)
    return "\n".join(kept).strip()
