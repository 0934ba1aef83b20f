"""Finds the model's own command in the `bash -lc COMMAND` that Codex reports."""

import re

# The model can name the shell, so one that it could have written must not pass for a wrapping.
_WRAPPING = re.compile(
    r"(?:/usr|/usr/local|/opt/homebrew|/run/current-system/sw)?/bin/(?:bash|sh|zsh) -l?c "
)
# Not `shlex`: between double quotes it keeps a backslash before `$`, which a shell drops.
_PIECE = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\(.)|([^\s'"\\]++)""", re.DOTALL)
_ESCAPE = re.compile(r'\\([$`"\\])')


def unwrapped(wrapped: str) -> str:
    """Empty unless it is a system shell with exactly one word to run."""
    if not (wrapping := _WRAPPING.match(wrapped)):
        return ""
    parts: list[str] = []
    place = wrapping.end()
    while piece := _PIECE.match(wrapped, place):
        single, double, escaped, plain = piece.groups("")
        parts.append(single or escaped or plain or _ESCAPE.sub(r"\1", double))
        place = piece.end()
    return "".join(parts) if place == len(wrapped) else ""
