"""Prefixes of whole words, such as `git diff`, that name the commands which need no approval."""

import re
import shlex
from collections.abc import Iterable, Sequence

from agentnave.domain import limits

Words = tuple[str, ...]
"""One simple command of a list or a pipeline, with its quotes removed."""

_NOT_A_WORD = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff;&|<>()$`*?\\]|^\s*\w+=")


def words_of(prefix: str) -> Words:
    """Raises `ValueError`, with a message that can follow the prefix's name."""
    if len(prefix) > limits.PREFIX_CHARS:
        raise ValueError(f"is longer than {limits.PREFIX_CHARS} characters")
    if _NOT_A_WORD.search(prefix):
        raise ValueError(
            'must be only the first words of one command, such as "git diff", '
            "with no wildcard, variable or operator"
        )
    try:
        words = tuple(shlex.split(prefix))
    except ValueError:
        raise ValueError("has a quote that is not closed") from None
    if any(word.endswith(",") for word in words):
        raise ValueError("is several prefixes; give each as an item of its own")
    if not (words and words[0]):
        raise ValueError("is blank")
    return words


def cover(prefixes: Iterable[str], parts: Sequence[Words]) -> bool:
    """Whether each part starts with one of the prefixes. With no parts, none is covered."""
    starts = [words_of(prefix) for prefix in prefixes] if parts else []
    return bool(parts) and all(any(part[: len(s)] == s for s in starts) for part in parts)
