"""What the providers' `Tui` classes share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from agentnave.adapters.providers.common.arguments import as_plain_text
from agentnave.adapters.providers.common.error_text import failure_from
from agentnave.application.ports.launcher import FilePattern
from agentnave.application.ports.tui import Paste, Stroke
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.provider import Abilities, Interrupt, Profile
from agentnave.domain.request import Request

PROMPT_BYTES = 32_000
"""A prompt is one argument, of at most 128 KiB, and the picture of a control byte takes three."""

_PICTURES = {
    **{code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"},
    0x7F: 0x2421,
    **dict.fromkeys(range(0x80, 0xA0), 0xFFFD),
}


def inert(text: str) -> str:
    """Makes text safe to type: control characters become pictures, and commands become text.

    The space at the end closes any completion menu, which would otherwise take the Enter key.
    """
    return as_plain_text(text.replace("\r\n", "\n").translate(_PICTURES)) + " "


def in_terminal(
    headless: Profile, interrupt: Interrupt, *print_only: str, budgets: Iterable[str]
) -> Profile:
    """The profile of a provider's TUI, which lacks the `print_only` options.

    It cannot switch model in place, because a TUI would save that choice in the user's settings.
    """
    return replace(
        headless,
        options={key: kind for key, kind in headless.options.items() if key not in print_only},
        abilities=Abilities(interrupt=interrupt),
        prompt_bytes=PROMPT_BYTES,
        budgets=frozenset(budgets),
        launch_budgets=frozenset(),
    )


def filled_lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n") if line.strip()]


def describe_dialog(lines: Sequence[str], kinds: Sequence[tuple[str, str]]) -> str:
    """A dialog as `kind: words`. Its kind is that of the first pattern that matches."""
    words = " / ".join(filter(None, (line.strip(" ┃│╌─") for line in lines)))
    kind = next((kind for kind, pattern in kinds if re.search(pattern, words, re.I)), "dialog")
    return f"{kind}: {words}"


class BaseTui:
    interrupt_keys: Sequence[str] = ("Escape",)
    # With an empty box, C-c would quit. BSpace leaves shell mode.
    clear_keys: Sequence[str] = ("x", "C-c", "BSpace")
    signals_turns = True
    signals_interrupts = True

    def __init__(self, extra_args: Sequence[str], environ: Mapping[str, str]) -> None:
        self.extra_args = tuple(extra_args)
        self.environ = environ
        """The server's, from which a window's comes."""

    def takes_prompt(self, request: Request) -> bool:
        return True

    def typed(self, text: str) -> Sequence[Stroke]:
        return [Paste(inert(text))]

    def own_signals(self, title: str, session_id: str | None) -> FilePattern | None:
        return None

    def why_it_left(self, last_words: str) -> Failure | None:
        failure = failure_from(last_words.strip()[-500:])
        if "No saved session found" in last_words:
            return replace(failure, reason=Reason.SESSION_NOT_FOUND)
        return None if failure.reason is Reason.UNKNOWN else failure
