"""Reads from an error's text when the provider will take requests again."""

import re
from datetime import datetime, timedelta, timezone

_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_NUMBER = r"\d{1,12}(?:\.\d{1,12})?"
_UNIT = r"(?:ms|milliseconds?|d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)(?![a-z])"
_PART = re.compile(rf"({_NUMBER})\s?({_UNIT})", re.IGNORECASE)
_DURATION = re.compile(
    r"(?:(?:resets?|retry|try again)\s+(?:in|after)|retryDelay)\W{1,8}"
    rf"((?:{_NUMBER}\s?{_UNIT}(?:[\s,]{{0,2}}(?:and )?)){{1,4}})",
    re.IGNORECASE,
)
_HEADER = re.compile(rf"retry[-_ ]after(-ms)?\W{{1,8}}({_NUMBER})", re.IGNORECASE)
_EPOCH = re.compile(r"limit reached\|(\d{10})\b")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC([+-]\d\d?) 重置")


def delay_in(text: str) -> float | None:
    """The seconds to wait, from "try again in 2 days 17 hours" or "retry-after: 30"."""
    if phrase := _DURATION.search(text):
        parts = _PART.findall(phrase[1].lower())
        return sum(float(number) * _seconds_in(unit) for number, unit in parts)
    if header := _HEADER.search(text):
        return float(header[2]) / (1000 if header[1] else 1)
    return None


def moment_in(text: str) -> float | None:
    """When a limit resets, in seconds since the epoch.

    A time of day alone, such as "resets 3pm", is not read, because drivers have no clock.
    """
    if epoch := _EPOCH.search(text):
        return float(epoch[1])
    if not (date := _DATE.search(text)):
        return None
    try:
        zone = timezone(timedelta(hours=int(date[2])))
        return datetime.fromisoformat(date[1]).replace(tzinfo=zone).timestamp()
    except ValueError:
        return None


def _seconds_in(unit: str) -> float:
    return _UNIT_SECONDS["ms" if unit.startswith(("ms", "milli")) else unit[0]]
