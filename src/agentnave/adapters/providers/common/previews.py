"""Shows an approver what an edit would write."""

from collections.abc import Iterable


def preview_of(changes: Iterable[tuple[str, str]]) -> str:
    """Each change is an old text, which may be empty, and the text that replaces it.

    The lines that both start or end with are left out, so that a cut preview still has the change.
    """
    lines: list[str] = []
    for old_text, new_text in changes:
        old, new = old_text.splitlines(), new_text.splitlines()
        start = _common_lines(old, new)
        end = _common_lines(old[start:][::-1], new[start:][::-1])
        lines += (f"-{line}" for line in old[start : len(old) - end])
        lines += (f"+{line}" for line in new[start : len(new) - end])
    return "\n".join(lines)


def _common_lines(old: list[str], new: list[str]) -> int:
    differing = (n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))
