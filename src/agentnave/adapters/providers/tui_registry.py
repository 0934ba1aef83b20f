"""The providers that can run in a terminal."""

from collections.abc import Callable, Mapping, Sequence

from agentnave.adapters.providers.antigravity.tui import AntigravityTui
from agentnave.adapters.providers.claude.tui import ClaudeTui
from agentnave.adapters.providers.codex.tui import CodexTui
from agentnave.adapters.providers.opencode.tui import OpenCodeTui
from agentnave.application.ports.tui import Tui
from agentnave.domain.errors import InvalidRequest

TUIS: Mapping[str, Callable[[Sequence[str]], Tui]] = {
    "antigravity": AntigravityTui,
    "claude": ClaudeTui,
    "codex": CodexTui,
    "opencode": OpenCodeTui,
}


def build_tui(name: str, extra_args: Sequence[str] = ()) -> Tui:
    if name not in TUIS:
        raise InvalidRequest(
            f"{name} cannot run in a terminal; use start_agent, or one of {', '.join(TUIS)}"
        )
    return TUIS[name](extra_args)
